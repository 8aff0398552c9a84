/* A forked child cannot use its parent's GPU memory, so each file resets its state in the child. */
#pragma once

typedef void fork_reset(void);

/* Has `reset` called in every child that is forked after lots_open(). It must not read state that
 * another thread may have been changing at the moment of the fork. The linker collects these
 * pointers in one section, so registering costs nothing when a program starts. */
#define RESET_AFTER_FORK(reset) \
    __attribute__((used, section("fork_resets"))) static fork_reset *const reset##_entry = reset
