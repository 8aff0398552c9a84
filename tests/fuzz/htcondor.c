/* Any bytes, as a slot's ClassAd, give a sound grant or an error; and any bytes, written into an ad
 * as a string, stay one string. */

#include "cluster/htcondor/slot.h"
#include "fuzz.h"

static void check_quoting(const char *text)
{
    AUTO(buffer) written = {0};
    AUTO(classad) ad = {0};
    AUTO(error) err = {0};
    classad_add_string(&written, "Text", text);
    require(classad_parse(written.data, written.size, &ad, &err) && ad.count == 1);
    AUTO_FREE char *back = classad_string(&ad, "Text");
    AUTO_FREE char *printable = text_printable(text);
    require(back);
    require(text_equal(back, printable) || printable[strlen(printable) - 1] == '\\');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(classad) ad = {0};
    AUTO(slot_grant) grant = {0};
    AUTO(error) err = {0};
    require(classad_parse((const char *)data, size, &ad, &err) || err.message);
    FOR_EACH(attribute, &ad) {
        int64_t count = 0;
        require(!classad_count(&ad, attribute->name, &count, &err) ||
                (count >= 0 && count <= INT32_MAX));
        free(classad_string(&ad, attribute->name));
    }
    error_free(&err);
    if (slot_grant_read(&ad, &grant, &err))
        require(grant.gpu_mem_mib >= 0 && (!grant.gpu_mem_mib || grant.uuids.count));
    else
        require(err.message);
    AUTO_FREE char *text = text_slice((const char *)data, size);
    check_quoting(text);
    return 0;
}
