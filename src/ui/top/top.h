/* The two ways to run `top`. `watch` has an open client. */
#pragma once

#include "ui/top/watch.h"

/* terminal.c: until the user quits. Fails if the terminal cannot show it. */
bool top_interact(struct watch *watch, int64_t interval_ms, struct error *err);
/* once.c: one frame, as plain text. */
void top_print(struct watch *watch);
