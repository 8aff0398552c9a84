/* What a key does to the scene: a pure function. */
#pragma once

#include "ui/top/scene.h"

/* Any other key is its byte. */
enum key {
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 0x1b,
    PRESS_BACKSPACE = 0x7f,
    PRESS_UP = 0x100,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
};

/* What is left for the caller to do. */
struct effect {
    bool quit;
    bool needs_queue;  /* the scene asks for other jobs than it has */
    bool needs_daemon; /* the user wants one, whatever there is to show */
    struct change change;
};

/* `rows` is what draw_top() last returned. */
struct effect scene_press(struct scene *scene, int key, int rows);
