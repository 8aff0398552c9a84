/* Which cards a cluster's GPU type or constraint means. */

#include "node/machine/gpu_types.h"

#include "unit.h"

enum {
    RTX_3090 = 1,
    A100_40 = 2,
    A100_80 = 4,
    A40 = 8,
    ALL = 15
};

static const struct sample sample = {
    .gpu_count = 4,
    .gpus = {{.name = "NVIDIA GeForce RTX 3090", .total_mib = 24576},
             {.name = "NVIDIA A100-PCIE-40GB", .total_mib = 40960},
             {.name = "NVIDIA A100-SXM4-80GB", .total_mib = 81920},
             {.name = "NVIDIA A40", .total_mib = 46068}},
};

static void constraints_name_models_and_sizes(void **state)
{
    (void)state;
    static const struct {
        const char *constraint;
        card_set cards;
    } rows[] = {
        {"a100", A100_40 | A100_80},
        {"RTX3090", RTX_3090},
        {"rtx_3090*2", RTX_3090},
        {"GPU_SKU:A100_PCIE", A100_40},
        {"a100_80gb", A100_80},
        {"a100-40", A100_40 | A100_80},
        {"gpu80", A100_80},
        {"gpu141", A100_80},
        {"vram48", A100_80 | A40},
        {"GPU_MEM:32GB", ALL & ~RTX_3090},
        {"volta32gb", ALL & ~RTX_3090},
        {"v100-32g", ALL & ~RTX_3090},
        {"32gb", ALL & ~RTX_3090},
        {"v100|a40", A40},
        {"ib&a100&gpu80", A100_80},
        {"gpu48&(a100|rtx3090)", A100_80},
        {"[a40|rtx3090]", A40 | RTX_3090},
        {"big", A40},
        {"a10", 0},
        {"h100", 0},
        {"skylake|avx512", 0},
        {"256gb", 0},
        {"mem64gb", 0},
        {"ib100g", 0},
        {"((((((((((((a40", A40},
        {")&|", 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        if (cards_of_constraint(&sample, "big:A40", ALL, rows[i].constraint) != rows[i].cards)
            fail_msg("%s", rows[i].constraint);
}

static void the_setting_comes_before_names_and_its_star_after_them(void **state)
{
    (void)state;
    const char *setting = "a40:3090, v100:pcie, V100:a40, *:sxm4";
    assert_int_equal(cards_of_type(&sample, setting, ALL, "a40"), RTX_3090);
    assert_int_equal(cards_of_type(&sample, setting, ALL, "v100"), A100_40 | A40);
    assert_int_equal(cards_of_type(&sample, setting, ALL, "a100"), A100_40 | A100_80);
    assert_int_equal(cards_of_type(&sample, setting, ALL, "p100"), A100_80);
    assert_int_equal(cards_of_type(&sample, NULL, ALL, "p100"), 0);
    assert_int_equal(cards_of_type(&sample, "any", ALL, "p100"), ALL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constraints_name_models_and_sizes),
        cmocka_unit_test(the_setting_comes_before_names_and_its_star_after_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
