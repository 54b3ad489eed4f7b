/* A view's cursors and losses (catalog/view_records.h) in one state of the lake. The set never changes: a
 * commit makes a new set. NULL stands for a view that has done nothing yet. */
#ifndef NEEDLE_LAKE_STATE_VIEW_CURSORS_H
#define NEEDLE_LAKE_STATE_VIEW_CURSORS_H

#include <stdatomic.h>

#include "base/buf.h"
#include "catalog/follow.h"

typedef struct needle__view_cursors {
    atomic_size_t references;
    size_t count;
    size_t lost_bytes;
    needle__view_cursor items[]; /* by partition */
} needle__view_cursors;

needle__view_cursors *needle__view_cursors_retain(needle__view_cursors *view_cursors); /* accepts NULL */
void needle__view_cursors_release(needle__view_cursors *view_cursors);                 /* accepts NULL */

/* Returns a partition's cursor. A partition without a cursor stands at 0. */
needle__view_cursor needle__view_cursors_find(const needle__view_cursors *view_cursors, int64_t partition);

/* Appends a changed cursor to `changes`. Cursors must come in the order in which a follower of the catalog
 * receives them. */
bool needle__view_cursors_note(needle__buf *changes, const needle__view_cursor *cursor);

/* Replaces *view_cursors by a new set that includes the changes. */
needle_status needle__view_cursors_apply(needle__view_cursors **view_cursors, needle__bytes changes,
                                         needle_error *err);

#endif
