/* What CUDA_VISIBLE_DEVICES does. These experiments make no context on any card. */

#include "probe.h"

enum {
    UUID_PREFIX_LENGTH = 12
};

static void answer_with_list(const char *name, const char *pattern, ...) PRINTF(2, 3);

static void answer_with_list(const char *name, const char *pattern, ...)
{
    AUTO_FREE char *list = FORMAT_ARGUMENTS(pattern);
    setenv("CUDA_VISIBLE_DEVICES", list, 1);
    answer(name, "%s", start_cuda());
}

static void empty_list(void)
{
    answer_with_list("visible.empty", "%s", "");
    unsigned count = 0;
    NEED_ML(nvmlInit_v2);
    NEED_ML(nvmlDeviceGetCount_v2, &count);
    answer_yes_no("visible.ignored_by_nvml", count > 0);
}

static void minus_one(void)
{
    answer_with_list("visible.minus_one", "-1");
}

static void past_the_last_card(void)
{
    answer_with_list("visible.past_the_last_card", "%u", card->count);
}

static void same_card_twice(void)
{
    answer_with_list("visible.same_card_twice", "0,0");
}

static void good_then_bad(void)
{
    answer_with_list("visible.good_then_bad_entry", "0,%u", card->count + 8);
}

static void bad_then_good(void)
{
    answer_with_list("visible.bad_then_good_entry", "%u,0", card->count + 8);
}

static void by_uuid(void)
{
    answer_with_list("visible.uuid", "%s", card->uuid);
    answer_with_list("visible.emptied_after_init", "%s", "");
}

static void by_uuid_prefix(void)
{
    answer_with_list("visible.uuid_prefix", "%.*s", UUID_PREFIX_LENGTH, card->uuid);
}

const struct experiment visibility_experiments[] = {
    {empty_list, {"visible.empty", "visible.ignored_by_nvml"}},
    {minus_one, {"visible.minus_one"}},
    {past_the_last_card, {"visible.past_the_last_card"}},
    {same_card_twice, {"visible.same_card_twice"}},
    {good_then_bad, {"visible.good_then_bad_entry"}},
    {bad_then_good, {"visible.bad_then_good_entry"}},
    {by_uuid, {"visible.uuid", "visible.emptied_after_init"}},
    {by_uuid_prefix, {"visible.uuid_prefix"}},
    {0},
};
