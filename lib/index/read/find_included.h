/* Leading hits to the index's included columns, so that their rows are read from there and not from the
 * lake. */
#ifndef NEEDLE_INDEX_READ_FIND_INCLUDED_H
#define NEEDLE_INDEX_READ_FIND_INCLUDED_H

#include "index/read/snapshot.h"

/* What a lookup by key reads. */
typedef struct {
    const needle__bytes *keys; /* canonical */
    needle__hits *hits;        /* for each key, from needle__snapshot_find() */
    size_t key_count;
    const size_t *columns; /* positions in the table's schema */
    size_t column_count;
} needle__included_request;

/* Replaces each hit for which the index includes all the rows and columns. Any other hit stays as it is. What
 * the new hits point to lives in `arena` and in the snapshot. */
needle_status needle__snapshot_find_included(const needle__snapshot *snapshot,
                                             const needle__included_request *request, needle__arena *arena,
                                             const needle__control *control, needle_error *err);

#endif
