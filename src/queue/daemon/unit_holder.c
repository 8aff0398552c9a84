#include "queue/daemon/unit_holder.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/signals.h"

void unit_holder_serve(void)
{
    prctl(PR_SET_NAME, UNIT_HOLDER_NAME);
    signals_reset();
    fd_write_all(STDOUT_FILENO, "", 1);
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
}
