#include "core/job/idle.h"

#include <strings.h>

#include "core/job/units.h"

enum {
    USUAL_IDLE_SECONDS = 30 * 60
};

const struct field idle_policy_fields[] = {
    FIELD(1, idle_policy, seconds),
    FIELD(2, idle_policy, action),
    {0},
};

const struct field idleness_fields[] = {
    STRUCT_FIELD(1, idleness, policy, idle_policy_fields),
    FIELD(2, idleness, since_ms),
    FIELD(3, idleness, earlier_ms),
    FIELD(4, idleness, stretches),
    FIELD(5, idleness, stretches_over),
    STRUCT_FIELD(6, idleness, parking, suspension_fields),
    FIELD(7, idleness, parks),
    FIELD(8, idleness, wakes),
    FIELD(9, idleness, ended_job),
    {0},
};

const char *idle_action_name(int64_t action)
{
    static const char *const names[] = {
        [IDLE_WARN] = "warn", [IDLE_PARK] = "park", [IDLE_END] = "end"};
    return action > 0 && action <= IDLE_END ? names[action] : NULL;
}

bool idle_policy_read_time(struct idle_policy *policy, const char *text, struct error *err)
{
    int64_t seconds;
    if (!parse_duration(text, &seconds, err))
        return false;
    policy->seconds = seconds ? seconds : IDLE_NEVER;
    return true;
}

bool idle_policy_read_action(struct idle_policy *policy, const char *text, struct error *err)
{
    for (int64_t action = IDLE_WARN; action <= IDLE_END; action++) {
        if (strcasecmp(text, idle_action_name(action)) == 0) {
            policy->action = action;
            return true;
        }
    }
    return error_set(err, "'%s' is not warn, park or end", text);
}

struct idle_policy idle_policy_or(struct idle_policy policy, struct idle_policy defaults)
{
    /* Whoever names an action wants it, even where the default is to do nothing. */
    if (policy.action && defaults.seconds == IDLE_NEVER)
        defaults.seconds = 0;
    return (struct idle_policy){policy.seconds ? policy.seconds : defaults.seconds,
                                policy.action ? policy.action : defaults.action};
}

struct idle_policy idle_policy_in_force(struct idle_policy policy)
{
    if (policy.seconds < 0 || (!policy.seconds && !policy.action))
        return (struct idle_policy){0};
    policy.seconds = smaller(policy.seconds, LONGEST_SECONDS);
    return idle_policy_or(policy, (struct idle_policy){USUAL_IDLE_SECONDS, IDLE_WARN});
}

static bool is_idle(const struct idleness *idleness)
{
    return idleness->stretches > idleness->stretches_over;
}

int64_t idleness_current_ms(const struct idleness *idleness, int64_t now_ms)
{
    return is_idle(idleness) ? larger(now_ms - idleness->since_ms, 0) : 0;
}

int64_t idleness_total_ms(const struct idleness *idleness, int64_t now_ms)
{
    return idleness->earlier_ms + idleness_current_ms(idleness, now_ms);
}

char *idleness_describe(const struct idleness *idleness, int64_t now_ms)
{
    const struct suspension *parking = &idleness->parking;
    if (parking->phase == SUSPENSION_LEAVING)
        return text_copy("being parked");
    if (parking->phase == SUSPENSION_RETURNING)
        return text_copy("waking");
    if (parking->phase == SUSPENSION_AWAY && idleness->wakes == idleness->parks)
        return text_copy("parked, and waiting for room to wake");
    if (parking->phase == SUSPENSION_AWAY)
        return text_format("parked for %s, until its next CUDA call",
                           duration_label(larger(now_ms - parking->since_ms, 0) / 1000).text);
    if (!is_idle(idleness))
        return NULL;
    bool failed = parking->problem && parking->last_failed == parking->last_handled;
    return text_format("idle for %s%s%s",
                       duration_label(idleness_current_ms(idleness, now_ms) / 1000).text,
                       failed ? "; not parked, since " : "", failed ? parking->problem : "");
}
