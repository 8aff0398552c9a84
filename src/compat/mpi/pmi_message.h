/* The wire formats of PMI. A message is a list of NAME=VALUE fields, the first of which is `cmd`.
 *
 *     version 1:  cmd=get kvsname=world key=port\n
 *     version 2:  21    cmd=kvs-get;key=port;         six characters of length; ";;" means ";"
 */
#pragma once

#include "base/text.h"

enum {
    LONGEST_PMI_MESSAGE_BYTES = 65536
};

enum pmi_read_result {
    PMI_MESSAGE_READ,
    PMI_MESSAGE_INCOMPLETE,
    PMI_MESSAGE_INVALID
};

/* Moves the first message of `input` into `fields`, where env_get() finds them. */
enum pmi_read_result pmi_message_read(int version, struct buffer *input, struct strings *fields);
void pmi_message_write(int version, const struct strings *fields, struct buffer *output);
