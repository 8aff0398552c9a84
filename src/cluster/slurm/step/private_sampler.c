#include "cluster/slurm/step/private_sampler.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cluster/slurm/step/messages.h"
#include "node/sampler/page.h"

enum {
    REAP_TRIES = 500,
    REAP_PAUSE_US = 1000
};

static bool skip_starting_sampler(void)
{
    return true;
}

bool private_sampler_open(struct private_sampler *sampler, const char *directory, struct error *err)
{
    AUTO_FREE char *stem = text_format("%s/sample-%d", directory, getpid());
    AUTO_FREE char *path = text_format("%s.v%d", stem, PAGE_VERSION);
    bool opened = sampler_open(&sampler->sampler, stem, err);
    unlink(path);
    sampler->sampler.is_nameless = true;
    sampler->sampler.delegate = skip_starting_sampler;
    return opened;
}

/* Taking a card out of service is for the cluster's own health checks. */
static void ignore_xid(const char *sampler_path, const char *uuid, int xid)
{
    (void)sampler_path, (void)uuid, (void)xid;
}

void private_sampler_start(struct private_sampler *sampler)
{
    pid_t parent = getpid();
    if ((sampler->child <= 0 || waitpid(sampler->child, NULL, WNOHANG)) &&
        (sampler->child = fork()) == 0) {
        close(STEP_SOCKET_FD);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent)
            sampler_serve(&sampler->sampler, &(struct sampler_hooks){ignore_xid});
        _exit(EXIT_SUCCESS);
    }
}

void private_sampler_free(struct private_sampler *sampler)
{
    /* One that is stuck in the driver is not waited for. */
    if (sampler->child > 1 && kill(sampler->child, SIGKILL) == 0)
        for (int i = 0; i < REAP_TRIES && !waitpid(sampler->child, NULL, WNOHANG); i++)
            pause_us(REAP_PAUSE_US);
    sampler->child = 0;
    sampler_free(&sampler->sampler);
    sample_free(&sampler->sample);
}
