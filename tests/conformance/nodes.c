/* The device nodes: hiding them, locking them, and which of them the driver holds open. */

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "node/fence/fence.h"
#include "node/fence/namespace.h"
#include "probe.h"

enum {
    LOCK_LENGTH = 5,
    LOCK_SPACING = 16,
};

static const char *device_dir(void)
{
    const char *directory = or_empty(getenv("GPULOT_DEVICE_DIR"));
    return *directory ? directory : "/dev";
}

static char *own_node_name(void)
{
    if (card->minor < 0)
        untried("the card has no node of its own");
    return text_format("nvidia%d", card->minor);
}

static bool is_card_node(const char *name)
{
    const char *number = text_after(name, "nvidia");
    return number && isdigit((unsigned char)*number);
}

/* Hiding, by the same code as gpulot's fence */

static void hide_cards(bool by_landlock, bool keep_own)
{
    AUTO_FREE char *own = own_node_name();
    AUTO(strings) names = {0};
    AUTO(strings) nodes = {0};
    list_directory(device_dir(), &names);
    FOR_EACH(name, &names)
        if (is_card_node(*name) && !(keep_own && text_equal(*name, own)))
            strings_take(&nodes, path_join(device_dir(), *name));
    AUTO(error) err = {0};
    AUTO(ruleset) ruleset = {0};
    if (by_landlock ? !ruleset_make(&ruleset, &nodes, &err) || !hide_by_landlock(&ruleset, &err)
                    : !hide_by_namespace(&nodes, &err))
        untried("%s", err.message);
    unsetenv("CUDA_VISIBLE_DEVICES");
}

static void answer_nvml_count(const char *name)
{
    unsigned count = 0;
    nvmlReturn_t result = ML(nvmlInit_v2);
    if (result == NVML_SUCCESS)
        result = ML(nvmlDeviceGetCount_v2, &count);
    if (result == NVML_SUCCESS)
        answer(name, "%u device%s", count, plural(count));
    else
        answer(name, "error %d", result);
}

static void all_hidden_by_landlock(void)
{
    hide_cards(true, false);
    answer("hidden.landlock_cuda", "%s", start_cuda());
    answer_nvml_count("hidden.landlock_nvml");
}

static void all_hidden_by_mounts(void)
{
    hide_cards(false, false);
    answer("hidden.mount_cuda", "%s", start_cuda());
    answer_nvml_count("hidden.mount_nvml");
}

static void other_cards_hidden(void)
{
    need_several_cards();
    hide_cards(geteuid() != 0, true);
    answer("hidden.other_cards_cuda", "%s", start_cuda());
    answer_nvml_count("hidden.other_cards_nvml");
    AUTO_FREE char *first = uuid_of_device(0);
    answer_yes_no("hidden.remaining_card_is_device_0", text_equal(first, card->uuid));
}

/* Locks */

static char *locked_node;

/* The ledger's locks start at 2^60, so this is never taken for a claim. The pid of the
 * experiment keeps two probes apart. */
static struct flock lock_of(pid_t experiment)
{
    return (struct flock){.l_type = F_WRLCK,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)experiment * LOCK_SPACING,
                          .l_len = LOCK_LENGTH};
}

static int open_locked_node(void)
{
    int fd = open(locked_node, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        untried("the node cannot be opened: %s", strerror(errno));
    return fd;
}

static void hold_lock(void)
{
    struct flock lock = lock_of(getppid());
    if (fcntl(open_locked_node(), F_OFD_SETLK, &lock) < 0)
        answer("lock.refusal", "%s", strerror(errno));
}

static void try_locks(const char *node, const char *name)
{
    locked_node = path_join(device_dir(), node);
    struct helper *holder = start_helper(hold_lock, NULL);
    int fd = open_locked_node();
    struct flock wanted = lock_of(getpid()), found = wanted;
    bool seen = fcntl(fd, F_OFD_GETLK, &found) == 0 && found.l_type == F_WRLCK &&
                found.l_len == LOCK_LENGTH;
    bool excludes = fcntl(fd, F_OFD_SETLK, &wanted) < 0 && (errno == EAGAIN || errno == EACCES);
    kill_and_reap(helper_pid(holder));
    bool dropped = fcntl(fd, F_OFD_SETLK, &wanted) == 0;
    answer(name, "%s, %s, %s", seen ? "seen by others" : "not seen by others",
           excludes ? "exclusive" : "not exclusive",
           dropped ? "dropped at death" : "not to be had after the holder's death");
}

static void locks(void)
{
    AUTO_FREE char *own = own_node_name();
    answer("lock.refusal", "none");
    try_locks(own, "lock.on_card_node");
    try_locks("nvidiactl", "lock.on_control_node");
}

/* Open descriptors */

struct open_nodes {
    bool control, own_card, other_cards, uvm;
    bool survive_exec; /* some of them lack FD_CLOEXEC */
};

static struct open_nodes find_open_nodes(void)
{
    struct open_nodes nodes = {0};
    AUTO_FREE char *own = own_node_name();
    AUTO(strings) descriptors = {0};
    list_directory("/proc/self/fd", &descriptors);
    FOR_EACH(descriptor, &descriptors) {
        AUTO_FREE char *link = path_join("/proc/self/fd", *descriptor);
        char target[PATH_MAX] = "";
        int64_t fd;
        if (!text_to_integer(*descriptor, STDERR_FILENO + 1, INT_MAX, &fd) ||
            readlink(link, target, sizeof target - 1) < 0 ||
            !text_after(path_base(target), "nvidia"))
            continue;
        const char *name = path_base(target);
        nodes.control |= text_equal(name, "nvidiactl");
        nodes.uvm |= text_equal(name, "nvidia-uvm");
        nodes.own_card |= text_equal(name, own);
        nodes.other_cards |= is_card_node(name) && !text_equal(name, own);
        nodes.survive_exec |= !(fcntl((int)fd, F_GETFD) & FD_CLOEXEC);
    }
    return nodes;
}

static void answer_card_open(const char *name)
{
    answer_yes_no(name, find_open_nodes().own_card);
}

/* Only a card's own node stands in the way of a reset, so the simulator imitates no others. */
static void answer_open_nodes(const char *name)
{
    struct open_nodes nodes = find_open_nodes();
    AUTO_FREE char *list = text_format("%s%s%s", nodes.control ? " control" : "",
                                       nodes.own_card ? " card" : "", nodes.uvm ? " uvm" : "");
    answer(name, "%s", *list ? list + 1 : "none");
}

static void nodes_held_by_nvml(void)
{
    NEED_ML(nvmlInit_v2);
    answer_card_open("open.card_after_nvml_init");
    bool others_after_init = find_open_nodes().other_cards;
    nvmlDevice_t handle = NULL;
    NEED_ML(nvmlDeviceGetHandleByUUID, card->uuid, &handle);
    NEED_ML(nvmlDeviceGetMemoryInfo, handle, &(nvmlMemory_t){0});
    answer_card_open("open.card_after_nvml_query");
    answer_open_nodes("figure.nodes_open_for_nvml");
    NEED_ML(nvmlShutdown);
    answer_card_open("open.card_after_nvml_shutdown");
    need_several_cards();
    answer_yes_no("open.other_cards_after_nvml_init", others_after_init);
}

static void nodes_held_by_nvml_without_attaching(void)
{
    NEED_ML(nvmlInitWithFlags, NVML_INIT_FLAG_NO_ATTACH);
    answer_card_open("open.no_attach_card_after_init");
    NEED_ML(nvmlDeviceGetCount_v2, &(unsigned){0});
    answer_card_open("open.no_attach_card_after_count");
    NEED_ML(nvmlDeviceGetHandleByPciBusId_v2, card->bus_id, &(nvmlDevice_t){0});
    answer_card_open("open.no_attach_card_after_handle");
    need_several_cards();
    answer_yes_no("open.no_attach_other_cards", find_open_nodes().other_cards);
}

static void nodes_held_by_cuda(void)
{
    open_cuda();
    answer_card_open("open.card_after_cuda_init");
    open_context();
    answer_card_open("open.card_with_context");
    answer_open_nodes("figure.nodes_open_for_cuda");
    answer_yes_no("open.kept_across_exec", find_open_nodes().survive_exec);
    need_several_cards();
    answer_yes_no("open.other_cards_with_context", find_open_nodes().other_cards);
}

const struct experiment node_experiments[] = {
    {all_hidden_by_landlock, {"hidden.landlock_cuda", "hidden.landlock_nvml"}},
    {all_hidden_by_mounts, {"hidden.mount_cuda", "hidden.mount_nvml"}},
    {other_cards_hidden,
     {"hidden.other_cards_cuda", "hidden.other_cards_nvml", "hidden.remaining_card_is_device_0"}},
    {locks, {"lock.refusal", "lock.on_card_node", "lock.on_control_node"}},
    {nodes_held_by_nvml,
     {"open.card_after_nvml_init", "open.card_after_nvml_query", "open.card_after_nvml_shutdown",
      "open.other_cards_after_nvml_init", "figure.nodes_open_for_nvml"}},
    {nodes_held_by_nvml_without_attaching,
     {"open.no_attach_card_after_init", "open.no_attach_card_after_count",
      "open.no_attach_card_after_handle", "open.no_attach_other_cards"}},
    {nodes_held_by_cuda,
     {"open.card_after_cuda_init", "open.card_with_context", "open.kept_across_exec",
      "open.other_cards_with_context", "figure.nodes_open_for_cuda"}},
    {0},
};
