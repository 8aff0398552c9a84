/* The kernel driver's files. `directory` is where the device nodes are, normally /dev; /proc/driver
 * is looked for beside it. */
#pragma once

#include "base/text.h"
#include "nvidia/gpu.h"
#include "nvidia/names.h"

/* How the path of a MIG instance's node starts, within `directory`. */
#define CAPABILITY_NODE_PREFIX "nvidia-caps/nvidia-cap"

enum {
    NO_MINOR = -1
};

char *nvidia_node_path(const char *directory, int64_t minor);
/* The minor number in the name of a card's node, or NO_MINOR for any other name or path. */
int64_t nvidia_minor_of_name(const char *path);
/* The same, but it also recognizes a node under another name, by its device number. */
int64_t nvidia_minor_of_file(const char *path);
/* How many cards have a node, whether or not this process may open it. */
size_t nvidia_count_nodes(const char *directory);
/* False on WSL, where one node leads to every GPU, so that no kernel fence can separate them. */
bool nvidia_has_card_nodes(const char *directory);
/* Adds the paths of the capability nodes of a card's MIG instances, except those of GPU instance
 * `id`. Returns false, with errno, if descriptors or memory ran out. */
bool nvidia_list_other_instance_nodes(const char *directory, int64_t minor, int64_t id,
                                      struct strings *nodes);
/* Adds those of GPU instance `id` itself that exist: its own, and then its compute instances'. */
void nvidia_list_instance_nodes(const char *directory, int64_t minor, int64_t id,
                                struct strings *nodes);

/* These use the kernel driver's own list of cards, which includes those that a cgroup hides. The
 * second fills in only their names, minor numbers and `partitioned`, and returns false if there is
 * no list. */
size_t nvidia_count_all_cards(const char *directory);
bool nvidia_read_all_cards(const char *directory, struct sample *cards);
