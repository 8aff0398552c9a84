/* The questions that fill a screen, at a cost that does not grow with the queue. */
#pragma once

#include "queue/daemon/internal.h"

answerer answer_summary; /* summary.c */
answerer answer_browse;  /* browse.c */
