/* The sampler does not read an idle card that it has released, so `top` would miss a program that
 * starts there outside gpulot. This notices that such a card's node is opened, without opening it.
 */
#pragma once

#include "node/machine/machine.h"

/* Starts as zeros. */
struct node_watch {
    bool is_open;
    int fd;           /* of inotify */
    card_set watched; /* the cards that are released, and neither drained nor lost */
    int64_t due_ms;   /* when to inspect them; 0 if there is no reason to */
    int64_t inspected_ms;
    bool is_inspecting;
};

/* Call it after each look at the machine. Soon after something has opened one of those cards, it
 * has the next look inspect them. */
void node_watch_check(struct node_watch *watch, struct machine *machine);
void node_watch_free(struct node_watch *watch);
