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

bool private_sampler_open(struct private_sampler *sampler, const char *directory, struct error *err)
{
    AUTO_FREE char *stem = text_format("%s/sample-%d", directory, getpid());
    AUTO_FREE char *path = text_format("%s.v%d", stem, PAGE_VERSION);
    bool opened = sampler_open(&sampler->sampler, stem, err);
    unlink(path);
    sampler->sampler.is_private = true;
    return opened;
}

void private_sampler_start(struct private_sampler *sampler)
{
    pid_t parent = getpid();
    if ((sampler->child <= 0 || waitpid(sampler->child, NULL, WNOHANG)) &&
        (sampler->child = fork()) == 0) {
        close(STEP_SOCKET_FD);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* No hook for Xids: the cluster's own health checks take cards out of service. */
        if (getppid() == parent)
            sampler_serve(&sampler->sampler, &(struct sampler_hooks){0});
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
