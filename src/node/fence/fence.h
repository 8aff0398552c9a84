/* The fence hides other GPUs' device nodes from a job, so that the driver finds the job's own
 * GPUs and no others, whatever CUDA_VISIBLE_DEVICES says.
 *
 * No method is probed beforehand. The keeper forks, and the child enters the first level that
 * fence_order() gives; if that fails, the child is thrown away and the next level gets a new one.
 * So a machine where the first choice works pays for nothing else. */
#pragma once

#include "node/fence/choice.h"
#include "node/fence/landlock.h"

/* Adds the paths of the GPU nodes in `directory` that this process could open, but for those
 * with one of the job's minor numbers. With none to hide, a job needs no fence. False, with errno,
 * if a shortage kept it from looking. */
bool fence_other_nodes(const char *directory, const int *minors, size_t minor_count,
                       struct strings *nodes);

/* Likewise the capability nodes of a card's MIG instances, but for the GPU instance with this id.
 */
bool fence_other_instances(const char *directory, int64_t minor, int64_t id, struct strings *nodes);

/* Hides the nodes from this process, which must have one thread, and from all that it starts.
 * Checks that they are hidden. After a failure the process is fit only to report it and exit. */
bool fence_enter(enum fence_level level, const struct strings *nodes, struct error *err);
/* Whether fence_enter() would succeed. This process is left as it was. */
bool fence_try_in_child(enum fence_level level, const struct strings *nodes, struct error *err);

/* For a process of gpulot's own, with one thread: hides every card but the one with this node, by
 * the first level that works. If none does, it leaves the process as it was. */
void fence_enter_best(const char *node);

struct fence {
    enum fence_level level;
    struct strings nodes;
    struct ruleset ruleset;
};

/* fence_enter() in two steps. The first takes a zeroed fence, or one from an earlier call, of which
 * it keeps what still holds. The second allocates nothing unless it fails. */
bool fence_prepare(struct fence *fence, enum fence_level level, const struct strings *nodes,
                   struct error *err);
bool fence_enter_prepared(const struct fence *fence, struct error *err);
void fence_free(struct fence *fence);
