#include "compat/mpi/pmix_process.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "compat/mpi/pmix.h"

enum {
    OLDEST_VERSION = 3
};

struct server {
    const struct pmix_step *step;
    int fd;
    void *library;
    sem_t registered;
    int registration_status;
};

/* This process exits soon after it has used these, so they are never freed. */
struct info_list {
    LIST(pmix_info_t);
};

#define PMIX(name, ...) ((__typeof__(&(name)))function(server, #name))(__VA_ARGS__)

PRINTF(3, 4)
static void report(const struct server *server, enum pmix_report kind, const char *pattern, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(pattern);
    AUTO_FREE char *datagram = text_format("%c%s", kind, text);
    send(server->fd, datagram, strlen(datagram), MSG_NOSIGNAL);
}

static _Noreturn void fail(const struct server *server, const char *why)
{
    report(server, PMIX_REPORT_FAILED, "%s", why);
    _exit(EXIT_FAILURE);
}

static void *function(const struct server *server, const char *name)
{
    void *address = dlsym(server->library, name);
    if (!address)
        fail(server, dlerror());
    return address;
}

static void check(const struct server *server, int status, const char *call)
{
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        fail(server, text_format("%s of %s failed with %s", call, server->step->library,
                                 PMIX(PMIx_Error_string, status)));
}

/* The library calls these in a thread of its own. `object` is the struct server. */

static int on_connected(const pmix_proc_t *task, void *object, pmix_op_cbfunc_t done, void *context)
{
    report(object, PMIX_REPORT_INIT, "%" PRIu32, task->rank);
    (void)done, (void)context;
    return PMIX_OPERATION_SUCCEEDED;
}

static int on_finalized(const pmix_proc_t *task, void *object, pmix_op_cbfunc_t done, void *context)
{
    report(object, PMIX_REPORT_FINALIZE, "%" PRIu32, task->rank);
    if (done)
        done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
}

static int on_abort(const pmix_proc_t *task, void *object, int status, const char *message,
                    pmix_proc_t *targets, size_t count, pmix_op_cbfunc_t done, void *context)
{
    (void)message, (void)targets, (void)count;
    report(object, PMIX_REPORT_ABORT, "%" PRIu32 " %d", task->rank, status);
    if (done)
        done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
}

/* All tasks are on this node, so what they have put is already all that there is to collect. */
static int on_fence(const pmix_proc_t *tasks, size_t task_count, const pmix_info_t *info,
                    size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                    void *context)
{
    (void)tasks, (void)task_count, (void)info, (void)info_count;
    done(PMIX_SUCCESS, data, size, context, NULL, NULL);
    return PMIX_SUCCESS;
}

static void on_registered(int status, void *context)
{
    struct server *server = context;
    server->registration_status = status;
    sem_post(&server->registered);
}

static void await_registration(struct server *server, int status, const char *call)
{
    check(server, status, call);
    if (status == PMIX_SUCCESS && sem_wait(&server->registered) == 0)
        check(server, server->registration_status, call);
}

static pmix_value_t *add_info(struct info_list *list, const char *key, uint16_t type)
{
    pmix_info_t *info = LIST_ADD(list);
    snprintf(info->key, sizeof info->key, "%s", key);
    info->value.type = type;
    return &info->value;
}

static void add_text(struct info_list *list, const char *key, const char *text)
{
    add_info(list, key, PMIX_STRING)->data.string = text;
}

/* `keys` has spaces between its names. */
static void add_numbers(struct info_list *list, const char *keys, uint16_t type, int64_t number)
{
    AUTO(strings) names = {0};
    strings_split(&names, keys, " ");
    FOR_EACH(key, &names) {
        pmix_value_t *value = add_info(list, *key, type);
        if (type == PMIX_UINT16)
            value->data.uint16 = (uint16_t)number;
        else
            value->data.uint32 = (uint32_t)number;
    }
}

static void load_library(struct server *server)
{
    /* The library reads the machine's layout through hwloc, whose plugins would open the GPUs and
     * look for X servers. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    setenv("HWLOC_COMPONENTS", "-gl,-opencl,-cuda,-nvml,-rsmi,-levelzero", 1);
    /* Its shared-memory tables differ between versions, and the tasks may have another one. */
    setenv("PMIX_MCA_gds", "hash", 1);
    if (!(server->library = dlopen(server->step->library, RTLD_NOW | RTLD_GLOBAL)))
        fail(server, dlerror());
    const char *version = PMIX(PMIx_Get_version);
    if (strtol(version + strcspn(version, "0123456789"), NULL, 10) < OLDEST_VERSION)
        fail(server, text_format("%s is version %s, and %d is the oldest that works",
                                 server->step->library, version, OLDEST_VERSION));
}

static void start_server(struct server *server)
{
    static pmix_server_module_t callbacks = {on_connected, on_finalized, on_abort, on_fence};
    struct info_list info = {0};
    add_text(&info, "pmix.srvr.tmpdir", server->step->directory);
    add_text(&info, "pmix.sys.tmpdir", server->step->directory);
    check(server, PMIX(PMIx_server_init, &callbacks, info.items, info.count), "PMIx_server_init");
}

static void describe_task(struct info_list *world, int64_t rank, const char *host)
{
    struct info_list task = {0};
    add_numbers(&task, "pmix.rank pmix.grank pmix.apprank", PMIX_PROC_RANK, rank);
    add_numbers(&task, "pmix.lrank pmix.nrank", PMIX_UINT16, rank);
    add_numbers(&task, "pmix.nodeid pmix.appnum", PMIX_UINT32, 0);
    add_text(&task, "pmix.hname", host);
    pmix_data_array_t *array = allocate(1, sizeof *array);
    *array = (pmix_data_array_t){PMIX_INFO, task.count, task.items};
    add_info(world, "pmix.pdata", PMIX_DATA_ARRAY)->data.darray = array;
}

static void register_world(struct server *server)
{
    const struct pmix_step *step = server->step;
    char host[HOST_NAME_MAX + 1] = "", *node_map = NULL, *task_map = NULL;
    gethostname(host, HOST_NAME_MAX);
    AUTO(buffer) ranks = {0};
    for (int64_t rank = 0; rank < step->tasks; rank++)
        buffer_printf(&ranks, "%s%" PRId64, rank ? "," : "", rank);
    check(server, PMIX(PMIx_generate_regex, host, &node_map), "PMIx_generate_regex");
    check(server, PMIX(PMIx_generate_ppn, ranks.data, &task_map), "PMIx_generate_ppn");

    struct info_list info = {0};
    add_text(&info, "pmix.jobid", step->name);
    add_text(&info, "pmix.tmpdir", step->directory);
    add_text(&info, "pmix.nsdir", step->directory);
    add_numbers(&info, "pmix.univ.size pmix.job.size pmix.max.size pmix.local.size pmix.node.size",
                PMIX_UINT32, step->tasks);
    add_numbers(&info, "pmix.job.napps", PMIX_UINT32, 1);
    add_numbers(&info, "pmix.lldr", PMIX_PROC_RANK, 0);
    add_text(&info, "pmix.lpeers", ranks.data);
    add_text(&info, "pmix.nmap", node_map);
    add_text(&info, "pmix.pmap", task_map);
    for (int64_t rank = 0; rank < step->tasks; rank++)
        describe_task(&info, rank, host);
    await_registration(server,
                       PMIX(PMIx_server_register_nspace, step->name, (int)step->tasks, info.items,
                            info.count, on_registered, server),
                       "PMIx_server_register_nspace");
}

static void register_task(struct server *server, int64_t rank)
{
    pmix_proc_t task = {.rank = (uint32_t)rank};
    snprintf(task.nspace, sizeof task.nspace, "%s", server->step->name);
    await_registration(server,
                       PMIX(PMIx_server_register_client, &task, geteuid(), getegid(), server,
                            on_registered, server),
                       "PMIx_server_register_client");
    char **env = NULL;
    check(server, PMIX(PMIx_server_setup_fork, &task, &env), "PMIx_server_setup_fork");
    for (char **assignment = env; assignment && *assignment; assignment++)
        report(server, PMIX_REPORT_VARIABLE, "%s", *assignment);
    report(server, PMIX_REPORT_TASK, "%" PRId64, rank);
}

void pmix_process_run(const struct pmix_step *step, int fd)
{
    struct server *server = &(struct server){step, fd};
    prctl(PR_SET_NAME, PMIX_PROCESS_NAME);
    sem_init(&server->registered, 0, 0);
    load_library(server);
    start_server(server);
    register_world(server);
    for (int64_t rank = 0; rank < step->tasks; rank++)
        register_task(server, rank);
    recv(fd, &(char){0}, 1, 0);
    /* This also removes the files that dead tasks have left in /dev/shm. */
    PMIX(PMIx_server_finalize);
    _exit(EXIT_SUCCESS);
}
