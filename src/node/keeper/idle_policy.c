#include "node/keeper/idle_policy.h"

void idle_set_policy(struct keeper *keeper, struct idle_policy policy)
{
    keeper->outcome->idleness.policy = policy;
    if (idle_policy_in_force(policy).seconds)
        watchdog_track_use(&keeper->watchdog);
}
