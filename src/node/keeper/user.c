#include "node/keeper/user.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "node/keeper/exit_codes.h"
#include "node/keeper/job_cgroups.h"

bool user_take_ids(const struct launch *launch, struct error *err)
{
    const struct account *account = &launch->context.account;
    uid_t uid = (uid_t)account->uid;
    gid_t gid = (gid_t)account->gid;
    /* Not dumpable: the user may signal it, but not reach the daemon's record through it. */
    if (setgroups(account->groups.size / sizeof gid, (void *)account->groups.data) < 0 ||
        setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, 0) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_system(err, "cannot become user %u", uid);
    return true;
}

bool user_become(struct keeper *keeper, struct error *err)
{
    struct launch *launch = keeper->launch;
    AUTO(home) home = {0};
    if (!user_take_ids(launch, err) || !home_open(&home, &launch->context.env, NULL, err))
        return false;
    text_replace(&launch->local_dir, text_copy(home.local));
    text_replace(&launch->sampler_path, home_sampler_path(&home, launch->device_dir));
    return true;
}

bool user_borrow_root(const struct launch *launch, struct error *err)
{
    if (!launch->by_system)
        return true;
    if (seteuid(0) < 0)
        return error_system(err, "cannot act as root");
    FOR_EACH(cgroup, &launch->cgroups)
        if (!cgroup_add_process(*cgroup, 0, err))
            return false;
    return true;
}

void user_give_up_root(const struct launch *launch)
{
    uid_t uid = (uid_t)launch->context.account.uid;
    if (launch->by_system && setresuid(uid, uid, uid) < 0)
        _exit(EXIT_KEEPER_FAILED);
}
