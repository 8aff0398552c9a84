/* Which directory of a home belongs to this host.
 *
 * A host keeps the directory that it first had, whatever it is called later, and two hosts never
 * get the same one. Neither a name nor a machine id can promise that alone: names change and
 * repeat, and machine ids are cloned with disk images. So the home has a record of several facts
 * about each host that uses it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Any of these may be NULL or empty if it is not known. */
struct host_facts {
    char *name;
    char *boot;               /* see boot_id() */
    char *token;              /* a random word that is kept on the host's local disk */
    char *machine_id;         /* a hash of it */
    char *temporary;          /* the device and inode of /var/tmp, which differ in containers */
    struct strings addresses; /* of its network cards; only read for a home on a network */
};

enum host_match {
    OTHER_HOST,
    SAME_NAME, /* and nothing says that it is another host */
    SAME_HOST
};

/* Whether a host's record describes the host that has the facts in `now`. */
enum host_match host_compare(const struct host_facts *recorded, const struct host_facts *now);

struct host_query {
    const char *top;       /* the directory that holds those of all hosts */
    const char *temporary; /* the user's directory in /var/tmp, which need not exist yet */
    const char *boot;
    bool (*is_shared)(const char *top); /* whether other machines can mount it */
    /* Whether this host has used `top`/`name`, for a directory from before there were records. */
    bool (*was_used)(const struct host_query *query, const char *name);
};

/* Returns the name of this host's directory in `top`, which it does not create. Returns NULL only
 * if descriptors or memory have run out. Unless the host has been rebooted or renamed since the
 * last call, this reads two symbolic links, and only one of them is in the home. */
char *host_directory_name(const struct host_query *query, struct error *err);
