/* Brings the scene up to date from the machine, the daemon and the logs. */
#pragma once

#include <sys/stat.h>

#include "queue/client/client.h"
#include "ui/top/node_watch.h"
#include "ui/top/scene.h"

/* Open `client`, and leave the rest zero. */
struct watch {
    struct client client;
    size_t bounded_gpus; /* how many there were when `offered` was found */
    card_set offered;
    int64_t gpus_due_ms;
    struct node_watch nodes;
    struct stat journal; /* the store's, as it was at the last question */
    bool is_current;     /* that question was answered */
};

void watch_free(struct watch *watch);

/* watch_gpus.c. Each call adds to the histories. */
void watch_gpus(struct watch *watch, struct scene *scene, int64_t patience_ms);

/* watch_queue.c. `rows` is the most that a list can show. It starts no daemon. */
void watch_queue(struct watch *watch, struct scene *scene, int rows);
/* Whether the queue can have changed. A question would keep an idle daemon from leaving. */
bool watch_queue_is_stale(const struct watch *watch, const struct scene *scene);
/* These start one if need be, and say in the scene's notice how it went. */
void watch_start_daemon(struct watch *watch, struct scene *scene);
void watch_change(struct watch *watch, struct scene *scene, struct change change);

/* watch_log.c */
void watch_log(struct scene *scene, int columns);
/* Adds the rows that a terminal so wide would show for a program's output. */
void log_rows(const char *data, size_t size, int columns, struct strings *rows);
