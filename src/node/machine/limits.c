#include "node/machine/limits.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "core/job/socket_name.h"
#include "core/job/units.h"

#define LIMITS_FILE "limits"

enum {
    REFRESH_MS = 1000,
    LARGEST_FILE_BYTES = 16 << 20,
};

static const struct field user_value_fields[] = {
    FIELD(1, user_value, uid),
    FIELD(2, user_value, value),
    {0},
};

static const struct field user_limit_fields[] = {
    FIELD(1, user_limit, usual),
    LIST_FIELD(2, user_limit, exceptions, user_value_fields),
    {0},
};

static const struct field user_limits_fields[] = {
    STRUCT_FIELD(1, user_limits, max_gpus, user_limit_fields),
    STRUCT_FIELD(2, user_limits, max_running, user_limit_fields),
    STRUCT_FIELD(3, user_limits, max_cpus, user_limit_fields),
    STRUCT_FIELD(4, user_limits, max_mem, user_limit_fields),
    STRUCT_FIELD(5, user_limits, max_time, user_limit_fields),
    {0},
};

static const struct field published_fields[] = {
    FIELD(1, published_limits, device_dir),
    STRUCT_FIELD(2, published_limits, limits, user_limits_fields),
    LIST_FIELD(3, published_limits, ranks, user_value_fields),
    {0},
};

void published_limits_free(struct published_limits *published)
{
    pack_release(published_fields, published);
    *published = (struct published_limits){0};
}

/* The socket stays while the daemon is down, and is removed to do away with the daemon. */
static bool read_published(struct machine *machine, const char *directory)
{
    AUTO_FREE char *socket = path_join(directory, SOCKET_NAME);
    AUTO_FREE char *path = path_join(directory, LIMITS_FILE);
    AUTO(buffer) bytes = {0};
    AUTO(error) err = {0};
    if (file_exists(socket) && !file_read(path, LARGEST_FILE_BYTES, &bytes, &err) &&
        is_shortage(err.number))
        return true; /* what was read before still holds */
    published_limits_free(&machine->published);
    /* A simulated machine is not bound by the limits of the real one. */
    if (bytes.size && unpack(published_fields, bytes.data, bytes.size, &machine->published, &err) &&
        text_equal(machine->published.device_dir, machine->settings.device_dir))
        return true;
    published_limits_free(&machine->published);
    return false;
}

void limits_refresh(struct machine *machine)
{
    const struct settings *settings = &machine->settings;
    if (machine->serves_all_users || monotonic_ms() < machine->published_due_ms)
        return;
    machine->published_due_ms = monotonic_ms() + REFRESH_MS;
    if (!read_published(machine, settings->admin_system_dir) &&
        !text_equal(settings->system_dir, settings->admin_system_dir))
        read_published(machine, settings->system_dir);
}

bool limits_publish(struct machine *machine, const struct user_values *ranks, struct error *err)
{
    const struct settings *settings = &machine->settings;
    AUTO_FREE char *path = path_join(settings->system_dir, LIMITS_FILE);
    AUTO(buffer) bytes = {0};
    AUTO(buffer) old = {0};
    pack(published_fields,
         &(struct published_limits){settings->device_dir, settings->limits, *ranks}, &bytes);
    published_limits_free(&machine->published);
    return unpack(published_fields, bytes.data, bytes.size, &machine->published, err) &&
           ((file_read(path, LARGEST_FILE_BYTES, &old, err) && old.size == bytes.size &&
             memcmp(old.data, bytes.data, old.size) == 0) ||
            file_replace(path, &bytes, 0644, err));
}

const struct user_limits *limits_in_force(const struct machine *machine)
{
    static const struct user_limits none;
    if (machine->serves_all_users)
        return &machine->settings.limits;
    return machine->enclosure.ledger_prefix || machine->allocation.name
               ? &none
               : &machine->published.limits;
}

int64_t limits_rank(const struct machine *machine, int64_t uid)
{
    return user_limit_of(&(struct user_limit){0, machine->published.ranks}, uid);
}

static bool is_set(const struct user_limit *limit)
{
    return limit->usual || limit->exceptions.count;
}

bool limits_bind(const struct machine *machine)
{
    const struct user_limits *limits = limits_in_force(machine);
    return is_set(&limits->max_gpus) || is_set(&limits->max_running) || is_set(&limits->max_cpus) ||
           is_set(&limits->max_mem);
}

void limits_shrink_lot(const struct machine *machine, struct demand *demand)
{
    int64_t most = user_limit_of(&limits_in_force(machine)->max_gpus, uid_of_owner(demand->owner));
    double gpus = most ? holding_of_demand(machine, demand).gpus : 0;
    if (gpus > (double)most)
        demand->gpu_mem_mib = (int64_t)((double)(demand->gpu_mem_mib * most) / gpus);
}

/* The same part of the user's memory as the job has of the user's CPUs. */
static int64_t mem_for_cpus(const struct machine *machine, int64_t cpus, int64_t most_mib)
{
    int64_t most_cpus = tighter_limit(
        machine->settings.cpus, user_limit_of(&limits_in_force(machine)->max_cpus, geteuid()));
    return smaller(most_mib, machine->settings.mem_mib) * smaller(cpus, most_cpus) /
           larger(most_cpus, 1);
}

void limits_complete_request(const struct machine *machine, struct request *request)
{
    const struct settings *settings = &machine->settings;
    const struct user_limits *limits = limits_in_force(machine);
    int64_t most_seconds = user_limit_of(&limits->max_time, geteuid());
    int64_t most_mib = user_limit_of(&limits->max_mem, geteuid());
    bool lacks_time = request->time_seconds == UNSET;
    /* An amount that is too small to be enforced would get past the limit. */
    bool lacks_mem =
        request->mem_mib == UNSET || (most_mib && !is_real_host_memory(request->mem_mib));
    if (request->max_per_gpu == UNSET)
        request->max_per_gpu = settings->max_per_gpu;
    request_complete(request, settings->default_gpu_mem_mib);
    if (machine->enclosure.ledger_prefix) /* the job around it has had the defaults */
        return;
    if (lacks_time)
        request->time_seconds = tighter_limit(settings->default_time_seconds, most_seconds);
    if (lacks_mem && most_mib && !is_real_host_memory(settings->default_mem_mib))
        request->mem_mib =
            larger(mem_for_cpus(machine, request->cpus, most_mib), LEAST_REAL_HOST_MIB);
    else if (lacks_mem)
        request->mem_mib = tighter_limit(settings->default_mem_mib, most_mib);
}

static bool is_over(double held, double more, const struct user_limit *limit, int64_t uid)
{
    int64_t most = user_limit_of(limit, uid);
    return most && more > 0 && held + more > (double)most + 1e-9;
}

bool limits_check_request(const struct machine *machine, int64_t uid, const struct request *request,
                          struct error *err)
{
    const struct user_limits *limits = limits_in_force(machine);
    struct demand demand = demand_of(request, 0);
    int64_t gpus = user_limit_of(&limits->max_gpus, uid);
    int64_t cpus = user_limit_of(&limits->max_cpus, uid);
    int64_t mib = user_limit_of(&limits->max_mem, uid);
    int64_t seconds = user_limit_of(&limits->max_time, uid);
    if (gpus && is_over(0, holding_of_demand(machine, &demand).gpus, &limits->max_gpus, uid))
        return error_set(err, "asks for more than the %" PRId64 " GPU%s that max_gpus allows you",
                         gpus, plural(gpus));
    if (cpus && request->cpus > cpus)
        return error_set(err, "asks for %" PRId64 " CPUs; max_cpus allows you --cpus %" PRId64,
                         request->cpus, cpus);
    if (mib && (request->mem_mib > mib || !is_real_host_memory(request->mem_mib)))
        return error_set(err, "asks for %s host memory; max_mem allows you --mem %" PRId64 "M",
                         request->mem_mib > mib ? "too much" : "unlimited", mib);
    if (seconds && (request->time_seconds > seconds || !request->time_seconds))
        return error_set(err, "asks for %s; max_time allows you --time %s",
                         request->time_seconds ? duration_label(request->time_seconds).text
                                               : "unlimited time",
                         duration_label(seconds).text);
    return true;
}

const char *limits_exceeded(const struct machine *machine, int64_t uid, struct holding held,
                            struct holding more)
{
    const struct user_limits *limits = limits_in_force(machine);
    if (is_over((double)held.jobs, (double)more.jobs, &limits->max_running, uid))
        return "max_running";
    if (is_over(held.gpus, more.gpus, &limits->max_gpus, uid))
        return "max_gpus";
    if (is_over((double)held.cpus, (double)more.cpus, &limits->max_cpus, uid))
        return "max_cpus";
    return is_over((double)held.mem_mib, (double)more.mem_mib, &limits->max_mem, uid) ? "max_mem"
                                                                                      : NULL;
}

const char *limits_reached(struct machine *machine, const struct demand *demand)
{
    int64_t uid = uid_of_owner(demand->owner);
    if (!limits_bind(machine))
        return NULL;
    AUTO(holders) holders = {0};
    holders_read(machine, &holders);
    return limits_exceeded(machine, uid, holders_sum(&holders, uid),
                           holding_of_demand(machine, demand));
}
