#include "node/machine/drains.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "node/machine/capacity.h"

#define DIRECTORY "drains"
#define MACHINE "machine"
#define XID ".xid-"
#define FAILING ".failing-"

/* A user's drains are per host, not per allocation, and are kept where tmp cleaners do not go. */
static struct drain_directories find_directories(const struct settings *settings, const char *top,
                                                 const char *sampler_path)
{
    struct drain_directories directories = {path_join(or_empty(settings->system_dir), DIRECTORY)};
    if (geteuid() == 0)
        return directories;
    AUTO_FREE char *host = short_host_name();
    directories.own = text_format("%s/" DIRECTORY "-%u-%s", top, geteuid(), host);
    directories.samplers = text_format("%s." DIRECTORY, sampler_path);
    return directories;
}

static struct drain_directories directories_of_machine(const struct machine *machine)
{
    AUTO_FREE char *top = path_directory(or_empty(machine->home.state));
    return find_directories(&machine->settings, top, or_empty(machine->sampler_path));
}

struct drain_directories drain_directories_of_sampler(const char *sampler_path)
{
    AUTO(strings) env = {0};
    AUTO(settings) settings = {0};
    AUTO(error) ignored = {0};
    strings_add_all(&env, environ);
    settings_load(&settings, &env, &ignored);
    AUTO_FREE char *top = home_top(&env);
    return find_directories(&settings, top, sampler_path);
}

void drain_directories_free(struct drain_directories *directories)
{
    free(directories->system);
    free(directories->own);
    free(directories->samplers);
}

static char *own_directory(const struct machine *machine)
{
    AUTO(drain_directories) directories = directories_of_machine(machine);
    return text_copy(directories.own ? directories.own : directories.system);
}

/* False if it is not the name of a drain that is still in force. */
static bool parse_name(const char *name, const struct stat *status, struct drain *drain)
{
    const char *suffix = name + strcspn(name, ".");
    if (text_after(suffix, XID)) {
        drain->kind = DRAIN_XID;
        AUTO_FREE char *boot = boot_id();
        return text_equal(text_after(suffix, XID), boot);
    }
    if (text_after(suffix, FAILING)) {
        drain->kind = DRAIN_FAILING;
        return text_to_integer(text_after(suffix, FAILING), 0, UINT32_MAX, &drain->uid) &&
               status->st_mtim.tv_sec > wall_ms() / 1000;
    }
    return !*suffix;
}

static void read_drain(const char *directory, const char *name, int64_t owner,
                       struct drains *drains)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    struct drain drain = {.by_root = owner == 0};
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        !parse_name(name, &status, &drain) ||
        status.st_uid != (drain.kind == DRAIN_FAILING ? drain.uid : owner))
        return;
    char text[LONGEST_DRAIN_REASON + 1] = "";
    if (read(fd, text, sizeof text - 1) <= 0)
        return;
    drain.uuid = text_equal(name, MACHINE) ? NULL : text_slice(name, strcspn(name, "."));
    drain.reason = text_trimmed(text);
    drain.path = text_copy(path);
    *LIST_ADD(drains) = drain;
}

static void read_directory(const char *directory, int64_t owner, struct drains *drains)
{
    AUTO(strings) names = {0};
    list_directory(directory, &names);
    FOR_EACH(name, &names)
        read_drain(directory, *name, owner, drains);
}

static void read_directories(const struct drain_directories *directories, struct drains *drains)
{
    read_directory(directories->system, 0, drains);
    if (!directories->own)
        return;
    read_directory(directories->own, geteuid(), drains);
    read_directory(directories->samplers, geteuid(), drains);
}

void drains_read(struct machine *machine)
{
    drains_free(&machine->drains);
    if (machine->enclosure.ledger_prefix)
        return;
    AUTO(drain_directories) directories = directories_of_machine(machine);
    read_directories(&directories, &machine->drains);
}

static void drain_free(struct drain *drain)
{
    free(drain->uuid);
    free(drain->reason);
    free(drain->path);
}

/* Root's drains are read first, so they are at the start of the list. */
void drains_keep_system_only(struct drains *drains)
{
    while (drains->count && !drains->items[drains->count - 1].by_root)
        drain_free(&drains->items[--drains->count]);
}

void drains_free(struct drains *drains)
{
    FOR_EACH(drain, drains)
        drain_free(drain);
    free(drains->items);
    *drains = (struct drains){0};
}

static bool covers(const struct drain *drain, const struct sample *sample, size_t card)
{
    if (!drain->uuid || card == ON_HOST)
        return !drain->uuid;
    const struct gpu *gpu = &sample->gpus[card];
    return text_equal(drain->uuid, gpu->uuid) ||
           text_equal(drain->uuid, sample->gpus[gpu->parent].uuid);
}

static const struct drain *find_drain(const struct drains *drains, const struct sample *sample,
                                      size_t card, int64_t uid)
{
    const struct drain *found = NULL;
    FOR_EACH(drain, drains)
        if ((drain->kind != DRAIN_FAILING || drain->uid == uid) && covers(drain, sample, card) &&
            (!found || !found->uuid))
            found = drain; /* a card's own drain is more informative than the machine's */
    return found;
}

const struct drain *drain_on(const struct machine *machine, size_t card, int64_t uid)
{
    return find_drain(&machine->drains, &machine->sample, card, uid);
}

card_set drains_find_cards(const void *directories, const struct sample *sample)
{
    AUTO(drains) drains = {0};
    read_directories(directories, &drains);
    card_set cards = 0;
    for (size_t card = 0; card < sample->card_count; card++)
        if (find_drain(&drains, sample, card, geteuid()))
            cards |= card_bit(card);
    return cards;
}

void drains_list_failing(const struct machine *machine, size_t card, struct uids *uids)
{
    FOR_EACH(drain, &machine->drains)
        if (drain->kind == DRAIN_FAILING && covers(drain, &machine->sample, card))
            *LIST_ADD(uids) = drain->uid;
}

/* Narrows `demand`, and returns a card (or ON_HOST) whose drain it must wait for, or -1. */
static int64_t find_obstacle(const struct machine *machine, int64_t uid, struct demand *demand)
{
    if (!machine->drains.count)
        return -1;
    if (drain_on(machine, ON_HOST, uid))
        return ON_HOST;
    struct room room;
    survey_capacity(machine, &room);
    int64_t open = 0, first_drained = -1;
    for (size_t i = 0; i < room.card_count; i++) {
        const struct card_room *card = &room.cards[i];
        bool is_suitable = demand->allowed & card_bit(i) && card->working &&
                           card->usable_mib >= demand->gpu_mem_mib;
        bool drained = drain_on(machine, i, uid);
        if (drained)
            demand->allowed &= ~card_bit(i);
        if (is_suitable && drained && first_drained < 0)
            first_drained = (int64_t)i;
        open += is_suitable && !drained;
    }
    return open < demand->gpus ? first_drained : -1;
}

bool drains_restrict_demand(const struct machine *machine, int64_t uid, struct demand *demand)
{
    return find_obstacle(machine, uid, demand) < 0;
}

char *drains_explain(const struct machine *machine, int64_t uid, struct demand demand)
{
    int64_t card = find_obstacle(machine, uid, &demand);
    if (card < 0)
        return NULL;
    const struct drain *drain = drain_on(machine, (size_t)card, uid);
    AUTO_FREE char *what =
        card == ON_HOST ? text_copy("the machine") : text_format("GPU %" PRId64, card);
    return text_format("waiting, since %s is drained%s%s", what, *drain->reason ? ": " : "",
                       drain->reason);
}

/* The file appears atomically, and is readable by all whatever the umask. It belongs to `uid`, so
 * that a user can empty one that root's daemon made for that user. */
static bool write_drain(const char *directory, const char *name, const char *reason, int64_t uid,
                        int64_t date_ms, struct error *err)
{
    mode_t mask = umask(022);
    bool made = make_directories(directory, 0755, err);
    umask(mask);
    if (!made)
        return false;
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_FREE char *temporary = path_join(directory, ".draft-XXXXXX");
    AUTO_FREE char *line = text_format("%s\n", reason);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    struct timespec dates[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = date_ms / 1000}};
    if (fd >= 0 && fd_write_all(fd, line, strlen(line)) && futimens(fd, dates) == 0 &&
        fchmod(fd, 0644) == 0 && fchown(fd, (uid_t)uid, (gid_t)-1) == 0 && fsync(fd) == 0 &&
        rename(temporary, path) == 0)
        return true;
    error_system(err, "cannot write %s", path);
    if (fd >= 0)
        unlink(temporary);
    return false;
}

bool drain_manually(const struct machine *machine, const char *uuid, const char *reason,
                    struct error *err)
{
    AUTO_FREE char *directory = own_directory(machine);
    return write_drain(directory, uuid ? uuid : MACHINE, reason, geteuid(), wall_ms(), err);
}

bool drain_for_failures(const struct machine *machine, const char *uuid, int64_t uid,
                        int64_t until_ms, const char *reason, struct error *err)
{
    AUTO_FREE char *directory = own_directory(machine);
    AUTO_FREE char *name = text_format("%s" FAILING "%" PRId64, uuid, uid);
    return write_drain(directory, name, reason, uid, until_ms, err);
}

void drain_for_xid(const char *sampler_path, const char *uuid, int xid)
{
    AUTO(error) ignored = {0};
    AUTO(drain_directories) directories = drain_directories_of_sampler(sampler_path);
    const char *directory = directories.samplers ? directories.samplers : directories.system;
    AUTO_FREE char *boot = boot_id();
    AUTO_FREE char *name = text_format("%s" XID "%s", uuid, boot);
    AUTO_FREE char *reason = text_format("the driver reported Xid %d, a GPU fault", xid);
    write_drain(directory, name, reason, geteuid(), wall_ms(), &ignored);
}

bool drain_remove(const struct drain *drain, struct error *err)
{
    return unlink(drain->path) == 0 || errno == ENOENT || truncate(drain->path, 0) == 0 ||
           error_system(err, "cannot remove %s", drain->path);
}
