/* On a host: answers a struct host_question. */
#pragma once

#include "base/error.h"

/* Reads the question at `path`, and writes the report beside it. */
bool host_answer(const char *path, struct error *err);
