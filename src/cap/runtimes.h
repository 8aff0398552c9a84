/* Docker and Podman start a container's processes outside the job. So a job's calls of them go to a
 * wrapper, which is gpulot under another name. Its first argument is the program that was meant. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* It is installed beside the library. */
#define RUNTIME_WRAPPER "gpulot-container"

/* The directories in which execvp() looks. */
static inline const char *search_path(void)
{
    const char *path = getenv("PATH");
    return path ? path : "/bin:/usr/bin";
}

/* Whether a program with this path or name is to be started through the wrapper. */
static inline bool is_container_runtime(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return strcmp(name, "docker") == 0 || strcmp(name, "podman") == 0 ||
           strcmp(name, "docker-compose") == 0;
}
