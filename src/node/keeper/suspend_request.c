#include "node/keeper/suspend_request.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

static const struct field card_limit_fields[] = {FIELD(1, card_limit, mib), {0}};

static const struct field bidding_fields[] = {
    FIELD(1, bidding, number),
    FIELD(2, bidding, wish),
    FIELD(3, bidding, for_job),
    FIELD(4, bidding, for_cards),
    FIELD(5, bidding, others_mib),
    FIELD(6, bidding, cpus),
    FIELD(7, bidding, mem_mib),
    LIST_FIELD(8, bidding, cards, card_limit_fields),
    {0},
};

struct biddings {
    LIST(struct bidding);
};

struct envelope {
    struct biddings all;
};

/* The tag is one of the record's. */
static const struct field envelope_fields[] = {LIST_FIELD(9, envelope, all, bidding_fields), {0}};

bool bidding_write(const char *record_path, const struct bidding *bidding, struct error *err)
{
    AUTO(buffer) bytes = {0};
    pack(envelope_fields, &(struct envelope){{(struct bidding *)bidding, 1}}, &bytes);
    AUTO_CLOSE int fd = open(record_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return (fd >= 0 && fd_write_all(fd, bytes.data, bytes.size)) ||
           error_system(err, "cannot write %s", record_path);
}

void bidding_read(int record_fd, struct bidding *bidding)
{
    struct envelope envelope = {0};
    AUTO(buffer) bytes = {0};
    AUTO(error) ignored = {0};
    bidding_free(bidding);
    if (lseek(record_fd, 0, SEEK_SET) == 0 && fd_read_all(record_fd, INT32_MAX, &bytes, &ignored))
        unpack(envelope_fields, bytes.data, bytes.size, &envelope, &ignored);
    if (envelope.all.count)
        pack_copy(bidding_fields, &envelope.all.items[envelope.all.count - 1], bidding);
    pack_release(envelope_fields, &envelope);
}

void bidding_free(struct bidding *bidding)
{
    pack_release(bidding_fields, bidding);
    *bidding = (struct bidding){0};
}
