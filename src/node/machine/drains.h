/* GPUs, or the whole machine, on which nothing new is to start. Each drain is a small file that
 * holds its reason, so it needs no daemon and no lock. An empty file is no drain.
 *
 *     machine, UUID        somebody asked for it
 *     UUID.xid-BOOT        the card had a fatal Xid; the next boot ends it
 *     UUID.failing-UID     that user's jobs fail on it; the file's date is when it ends
 *
 * Root's are in the system directory, and bind all users. A user's are among that user's files. */
#pragma once

#include "node/machine/state.h"

enum {
    LONGEST_DRAIN_REASON = 200
};

struct uids {
    LIST(int64_t);
};

/* Replaces `machine->drains` with those in force. A job's own lot is never drained. */
void drains_read(struct machine *machine);
void drains_free(struct drains *drains);
/* Leaves those that the system daemon heeds. */
void drains_keep_roots(struct drains *drains);

/* The one that keeps this user's jobs off a GPU, or with ON_HOST off the machine; or NULL. */
const struct drain *drain_on(const struct machine *machine, size_t card, int64_t uid);
/* Adds the uids of the users whose jobs are kept off a GPU for failing there. */
void drains_list_failing(const struct machine *machine, size_t card, struct uids *uids);
/* Takes the drained cards out of `demand`. False if the job must wait for an end to some drain. */
bool drains_admit(const struct machine *machine, int64_t uid, struct demand *demand);
/* In that case, "waiting, since GPU 2 is drained: new fan"; otherwise NULL. */
char *drains_explain(const struct machine *machine, int64_t uid, struct demand demand);

/* Where the drains that bind this user are. The last two are NULL for root. */
struct drain_directories {
    char *system, *own, *samplers;
};

/* For the sampler, which has only its environment and the path of its page to go by. */
struct drain_directories drain_directories_of_sampler(const char *sampler_path);
void drain_directories_free(struct drain_directories *directories);
/* Reads the drains in a `struct drain_directories`, and returns the cards that they cover. */
card_set drains_find_cards(const void *directories, const struct sample *sample);

/* `uuid` is NULL for the machine. */
bool drain_manually(const struct machine *machine, const char *uuid, const char *reason,
                    struct error *err);
bool drain_for_failures(const struct machine *machine, const char *uuid, int64_t uid,
                        int64_t until_ms, const char *reason, struct error *err);
xid_handler drain_for_xid;
bool drain_remove(const struct drain *drain, struct error *err);
