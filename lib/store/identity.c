/* Compares identities, and words the errors that all kinds of store share. */
#include <inttypes.h>

#include "store/store.h"
#include "store/uri.h"

#define REMEDY "; index it again"

bool needle__identity_equal(const needle__identity *a, const needle__identity *b)
{
    if (a->size != b->size)
        return false;
    if (a->mtime_ns == NEEDLE__ANY_TIME || b->mtime_ns == NEEDLE__ANY_TIME)
        return true;
    return a->tag[0] || b->tag[0] ? strcmp(a->tag, b->tag) == 0 : a->mtime_ns == b->mtime_ns;
}

needle_status needle__fail_stale(const char *uri, const needle__identity *expect,
                                 const needle__identity *found, needle_error *err)
{
    needle__uri_label label = needle__uri_show(uri);
    if (!found)
        return needle__fail(err, NEEDLE_ESTALE, "%s: stale: the file is gone; update the index", label.text);
    if (found->size != expect->size)
        return needle__fail(err, NEEDLE_ESTALE,
                            "%s: stale: the file's size changed from %" PRIu64 " to %" PRIu64 " bytes" REMEDY,
                            label.text, expect->size, found->size);
    return needle__fail(err, NEEDLE_ESTALE, "%s: stale: the file's %s changed" REMEDY, label.text,
                        expect->tag[0] ? "version" : "modification time");
}

needle_status needle__fail_past_end(const needle__read *read, uint64_t size, needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT,
                        "%s: the file ends at byte %" PRIu64 ", before the %zu bytes wanted from %" PRIu64,
                        needle__uri_show(read->uri).text, size, read->size, read->offset);
}

needle_status needle__fail_conflict(const char *uri, needle_error *err)
{
    return needle__fail(err, NEEDLE_ECONFLICT, "%s: another writer wrote it first; try again", uri);
}
