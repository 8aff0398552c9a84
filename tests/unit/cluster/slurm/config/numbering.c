/* Which card each of Slurm's numbers stands for. */

#include <inttypes.h>

#include "cluster/slurm/config/numbering.h"
#include "files.h"
#include "nvidia/devices.h"
#include "unit.h"

/* In PCI order the minors are 2, 0, 3, 1, and the second and third cards are of another type. */
static void put_driver_list(const char *directory)
{
    const char *const addresses[] = {"0000:0a:00.0", "0000:1b:00.0", "0000:c1:00.0",
                                     "0001:00:00.0"};
    const int minors[] = {2, 0, 3, 1};
    for (size_t i = 0; i < COUNT(minors); i++) {
        AUTO_FREE char *name = text_format("proc/driver/nvidia/gpus/%s/information", addresses[i]);
        AUTO_FREE char *text = text_format("Model: \t\t NVIDIA %s\nBus Location: \t %s\n"
                                           "Device Minor: \t %d\n",
                                           i % 3 ? "L4" : "H100 PCIe", addresses[i], minors[i]);
        put(directory, name, text);
    }
    put(directory, "dev/nvidiactl", "");
}

/* `expected` is MINOR/SHARDS for each number. */
static void check(const char *slurm, const char *gres, const char *expected)
{
    char directory[] = "/tmp/gpulot-numbering.XXXXXX";
    assert_non_null(mkdtemp(directory));
    put(directory, "slurm.conf", slurm);
    put(directory, "gres.conf", gres);
    put_driver_list(directory);
    AUTO_FREE char *path = path_join(directory, "slurm.conf");
    AUTO_FREE char *devices = path_join(directory, "dev");
    AUTO_FREE struct sample *cards = allocate(1, sizeof *cards);
    AUTO(error) err = {0};
    AUTO(site) site = {0};
    bool read = nvidia_read_all_cards(devices, cards) && site_read(&site, path, "n2", &err);
    remove_tree(directory);
    assert_true(read);

    AUTO(numbering) numbering = {0};
    AUTO(buffer) found = {0};
    numbering_find(&site, cards, &numbering);
    FOR_EACH(device, &numbering)
        buffer_printf(&found, "%s%" PRId64 "/%" PRId64, found.size ? " " : "", device->minor,
                      device->shards);
    assert_string_equal(or_empty(found.data), expected);
}

TEST(listed_devices_keep_their_order_up_to_the_promised_count)
{
    const char *gres = "Name=gpu File=/dev/nvidia3\nName=gpu File=/dev/nvidia[0-2]";
    check("NodeName=n[1-3] Gres=gpu:4", gres, "3/0 0/0 1/0 2/0");
    check("NodeName=n[1-3] Gres=gpu:2", gres, "3/0 0/0");
    check("NodeName=n[1-3] Gres=gpu", gres, "3/0");
    check("NodeName=n[1-3]", gres, "");
    check("NodeName=other Gres=gpu:1", gres, "3/0 0/0 1/0 2/0");
}

TEST(types_come_in_the_order_of_slurm_conf)
{
    check("NodeName=n2 Gres=gpu:B:no_consume:1,nic:2,gpu:a:2(S:0)",
          "Name=gpu Type=a File=/dev/nvidia[0,2]\nName=gpu Type=b File=/dev/nvidia1",
          "1/0 0/0 2/0");
}

TEST(lines_for_other_nodes_do_not_count)
{
    check("NodeName=DEFAULT Gres=gpu:1\nNodeName=n1 Gres=gpu:3\nNodeName=DEFAULT CPUs=2\n"
          "NodeName=n2\nNodeName=DEFAULT Gres=gpu:2",
          "AutoDetect=nvml\nNodeName=n1 Name=gpu File=/dev/nvidia0\n"
          "NodeName=n[2-3] AutoDetect=off Name=gpu File=/dev/nvidia[1-2]",
          "1/0");
}

TEST(autodetect_takes_the_first_device_files_and_sorts_them_as_nvml)
{
    check("NodeName=n2 Gres=gpu:4", "AutoDetect=nvml", "2/0 0/0 3/0 1/0");
    check("NodeName=n2 Gres=gpu:3", "AutoDetect=nvml", "2/0 0/0 1/0");
    check("NodeName=n2 Gres=gpu:h100_pcie:2,gpu:l4:1", "AutoDetect=nvml", "2/0 0/0 1/0");
    check("NodeName=n2 Gres=gpu:2", "AutoDetect=nvml\nName=gpu File=/dev/nvidia[1,3]", "3/0 1/0");
}

TEST(shards_are_dealt_out_or_listed_by_card)
{
    check("NodeName=n2 Gres=gpu:3,shard:11", "Name=gpu File=/dev/nvidia[0-2]", "0/3 1/4 2/4");
    check("NodeName=n2 Gres=gpu:1,shard:1K", "Name=gpu File=/dev/nvidia0", "0/1024");
    check("NodeName=n2 Gres=gpu:3,shard:8",
          "Name=gpu File=/dev/nvidia[0-2]\nName=shard Count=8 File=/dev/nvidia[1-2]",
          "0/0 1/4 2/4");
}

TEST(a_mig_instance_is_one_device_and_another_vendors_has_no_minor)
{
    check("NodeName=n2 Gres=gpu:3",
          "Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap[21-22]\n"
          "Name=gpu File=/dev/dri/renderD128\nName=gpu File=/dev/nvidia1",
          "0/0 -1/0 1/0");
}

TEST(the_drivers_list_tells_which_cards_have_mig_instances)
{
    char directory[] = "/tmp/gpulot-numbering.XXXXXX";
    assert_non_null(mkdtemp(directory));
    put_driver_list(directory);
    put(directory, "proc/driver/nvidia/capabilities/gpu3/mig/gi1/access", "");
    AUTO_FREE char *devices = path_join(directory, "dev");
    AUTO_FREE struct sample *cards = allocate(1, sizeof *cards);
    bool read = nvidia_read_all_cards(devices, cards);
    remove_tree(directory);
    assert_true(read);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(cards->gpus[i].partitioned, i == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listed_devices_keep_their_order_up_to_the_promised_count),
        cmocka_unit_test(types_come_in_the_order_of_slurm_conf),
        cmocka_unit_test(lines_for_other_nodes_do_not_count),
        cmocka_unit_test(autodetect_takes_the_first_device_files_and_sorts_them_as_nvml),
        cmocka_unit_test(shards_are_dealt_out_or_listed_by_card),
        cmocka_unit_test(a_mig_instance_is_one_device_and_another_vendors_has_no_minor),
        cmocka_unit_test(the_drivers_list_tells_which_cards_have_mig_instances),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
