/* The device nodes: whether they take the ledger's locks, and how they can be hidden. */

#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timed_child.h"
#include "node/fence/fence.h"
#include "nvidia/devices.h"
#include "ui/doctor/internal.h"

/* The host's nodes are on devtmpfs, even when bind-mounted. Any other node is a container's own. */
#define FIRST_NODE "/dev/" CARD_NODE_PREFIX "0"

static bool is_private_node(const char *node)
{
    struct stat status;
    if (!node || stat(node, &status) < 0 || !S_ISCHR(status.st_mode))
        return false;
    AUTO_FREE char *mounts = file_text("/proc/self/mountinfo");
    AUTO_FREE char *device = text_format(" %u:%u ", major(status.st_dev), minor(status.st_dev));
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(mounts), "\n");
    FOR_EACH(line, &lines)
        if (strstr(*line, device) && strstr(*line, " - devtmpfs "))
            return false;
    return lines.count;
}

/* Takes a waitlist slot as a test. A ticket that is never renewed has no effect on other jobs. */
static int try_locks(void *node)
{
    enum {
        VALUE = 12345
    };
    struct ledger ledger = {0};
    struct claim claim;
    struct error err = {0};
    if (!ledger_open_node(&ledger, node, &err) ||
        ledger_take_slot(&ledger, TICKET_SINCE, SLOTS, VALUE, &claim, &err) != CLAIM_MADE ||
        cell_read(ledger.fd, TICKET_SINCE, claim.slot) != VALUE) {
        printf("%s", err.message ? err.message : "a lock on it cannot be seen");
        return EXIT_FAILURE;
    }
    fputs(ledger.path, stdout);
    return EXIT_SUCCESS;
}

static void list_nodes(const struct machine *machine, struct strings *nodes)
{
    const char *directory = machine->settings.device_dir;
    strings_take(nodes, path_join(directory, CONTROL_NODE));
    for (size_t i = 0; i < machine->sample.card_count; i++)
        if (!machine->sample.gpus[i].lost)
            strings_take(nodes, nvidia_node_path(directory, machine->sample.gpus[i].minor));
}

void check_ledger(struct checkup *checkup)
{
    AUTO(strings) nodes = {0};
    if (!checkup->has_settings || !checkup->machine.sample.gpu_count)
        return;
    list_nodes(&checkup->machine, &nodes);
    size_t findings = checkup->findings.count;
    FOR_EACH(node, &nodes) {
        AUTO(timed_child) child = timed_child_run(try_locks, *node, checkup->timeout_ms);
        if (child.status)
            add_finding(checkup, "ledger", BROKEN,
                        "every user of a GPU needs to read and write its node; see `ls -l "
                        "/dev/" CARD_NODE_PREFIX "*`",
                        "no claim can be made on %s: %s", *node,
                        child.status == CHILD_TIMED_OUT ? "it does not open" : child.output);
        else if (!text_equal(child.output, *node))
            add_finding(checkup, "ledger", LIMITED,
                        "check that all users of the GPUs share that directory (no PrivateTmp or "
                        "pam_namespace)",
                        "%s is missing, has no driver or takes no locks, so %s is used instead",
                        *node, child.output);
        else if (is_private_node(*node))
            add_finding(
                checkup, "ledger", LIMITED,
                "bind the host's nodes into the container (-v " FIRST_NODE ":" FIRST_NODE
                ", and so "
                "on), or give it GPUs that nobody else uses",
                "%s is this container's own, so jobs outside count only by the memory that they "
                "use, and two jobs may be given the same memory",
                *node);
        if (checkup->findings.count > findings)
            return;
    }
    add_finding(checkup, "ledger", WORKS, NULL, "locks work on %zu nodes in %s", nodes.count,
                checkup->machine.settings.device_dir);
}

void check_fences(struct checkup *checkup)
{
    const char *directory = checkup->machine.settings.device_dir;
    AUTO(strings) nodes = {0};
    AUTO(strings) working = {0};
    AUTO(strings) failures = {0};
    if (!checkup->has_settings || !checkup->machine.sample.gpu_count)
        return;
    fence_other_nodes(directory, NULL, 0, &nodes);
    struct fence_order order =
        fence_order(NULL, geteuid() == 0, &(struct strings){0}, &(struct buffer){0});
    for (size_t i = 0; nodes.count && i < order.count; i++) {
        if (order.items[i] == FENCE_ENVIRONMENT)
            continue;
        AUTO(timed_child) child = fence_run_trial(order.items[i], &nodes, checkup->timeout_ms);
        strings_add(child.status ? &failures : &working,
                    child.status ? child.output : fence_level_name(order.items[i]));
    }
    AUTO_FREE char *why = strings_join(&failures, "; ");
    if (working.count)
        add_finding(checkup, "fence", WORKS, NULL, "%s hides GPUs%s%s%s%s", working.items[0],
                    working.count > 1 ? ", and so does " : "", or_empty(working.items[1]),
                    *why ? "; " : "", why);
    else
        add_finding(
            checkup, "fence", checkup->machine.sample.gpu_count > 1 ? LIMITED : WORKS,
            checkup->machine.sample.gpu_count == 1 ? NULL
            : nodes.count ? "use Linux 5.19 or later with landlock in lsm=, allow user namespaces, "
                            "or have root run `gpulot daemon system`"
                          : "have jobs keep LD_PRELOAD and GPULOT_LOT",
            "only the environment fence works, which a job escapes by clearing its environment: %s",
            nodes.count ? why : "the GPUs have no nodes of their own, as on WSL");
}
