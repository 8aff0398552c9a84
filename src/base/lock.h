/* Locks that belong to an open file description. Headers before glibc 2.20 lack them. */
#pragma once

#include <fcntl.h>

#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif
