/* A view's cursors and losses (catalog/view_records.h), as one state of the lake has them. It never changes:
 * a commit makes another. NULL is a view that has done nothing yet. */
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

/* A partition that has none stands at 0. */
needle__view_cursor needle__view_cursors_find(const needle__view_cursors *view_cursors, int64_t partition);

/* Appends a cursor to `news`, in the order in which a follower of the catalog gets them. */
bool needle__view_cursors_note(needle__buf *changes, const needle__view_cursor *cursor);

/* Replaces *progress by one that has the news. */
needle_status needle__view_cursors_apply(needle__view_cursors **view_cursors, needle__bytes changes,
                                         needle_error *err);

#endif
