#include "query/recheck.h"

#include "base/memory.h"

static int by_uri(const void *left, const void *right)
{
    return strcmp(((const needle__read *)left)->uri, ((const needle__read *)right)->uri);
}

needle_status needle__recheck_files(needle_query *q, needle__traffic *traffic, needle_error *err)
{
    size_t most = q->unit_count - q->next_unit, count = 0, distinct = 0;
    needle__read *reads = needle__calloc(most + 1, sizeof *reads + 1);
    if (!reads)
        return needle__no_memory(err);
    uint8_t *bytes = (uint8_t *)(reads + most + 1);
    for (size_t i = 0; i < most; i++) {
        const needle__mapped_file *file = &q->units[q->next_unit + i].hit->file;
        if (!needle__uri_is_local(file->uri))
            reads[count++] = (needle__read){file->uri, &file->identity, 0, 1, bytes + i};
    }
    qsort(reads, count, sizeof *reads, by_uri);
    for (size_t i = 0; i < count; i++) {
        if (distinct == 0 || by_uri(&reads[distinct - 1], &reads[i]) != 0)
            reads[distinct++] = reads[i];
    }
    needle__control control = q->control;
    control.uncached = true;
    needle_status st = needle__store_read(q->provider.store, reads, distinct, traffic, &control, err);
    free(reads);
    return st;
}
