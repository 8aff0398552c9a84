/* Adds the variables that preload the library to an environment, or removes them. The keeper uses
 * this for a job's first process, and the library for each later one. Nothing here allocates or
 * locks, so it can run between vfork and exec. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The library's file name. A link to it has a name that ends the same way. */
#define CAP_LIBRARY "libgpulot-cap.so"
/* Set for one command, it makes that command run without the library. */
#define NO_PRELOAD_VARIABLE "GPULOT_NO_PRELOAD"
/* The path of the running job's record, by which gpulot knows that it is inside a job. */
#define RECORD_VARIABLE "GPULOT_RECORD"

/* Changes to an environment: "NAME=VALUE" to set a variable and "NAME" to unset it, each followed
 * by a NUL. As with snprintf, `size` counts on when the room runs out; the caller then starts
 * again with at least that capacity. */
struct env_changes {
    char *data;
    size_t capacity;
    size_t size;
};

/* The change after `change`, the first if that is NULL, and NULL at the end. */
const char *env_changes_next(const struct env_changes *changes, const char *change);

/* The variable's value in `env`, which may be NULL, or NULL if it is not set. Of several, this is
 * the last, which is the one that the dynamic linker takes. */
const char *env_value(char *const env[], const char *name);
/* Whether `env` sets NO_PRELOAD_VARIABLE to something other than 0. */
bool asks_for_no_preload(char *const env[]);

/* The functions below add nothing to `changes` where `env` is right already. */

/* Gives the variable that value, or unsets it if `value` is NULL. */
void change_variable(struct env_changes *changes, char *const env[], const char *name,
                     const char *value);
/* Puts `library` first in LD_PRELOAD, unless it is there. The user's own entries stay. */
void change_to_preload(struct env_changes *changes, char *const env[], const char *library);
/* Makes Apptainer and Singularity pass the library and `lots`, a value of GPULOT_LOT, into their
 * containers. Does nothing if a path has a character that their list of binds cannot hold. */
void change_to_preload_in_containers(struct env_changes *changes, char *const env[],
                                     const char *library, const char *lots);
/* Undoes the two functions above. GPULOT_LOT itself stays. */
void change_to_no_preload(struct env_changes *changes, char *const env[]);
