/* A view's cursors and losses (catalog/view_records.h), as one state of the lake has them. It never changes:
 * a commit makes another. NULL is a view that has done nothing yet. */
#ifndef NEEDLE_LAKE_STATE_VIEW_CURSORS_H
#define NEEDLE_LAKE_STATE_VIEW_CURSORS_H

#include <stdatomic.h>

#include "base/buf.h"
#include "catalog/follow.h"

typedef struct needle__view_progress {
    atomic_size_t references;
    size_t count;
    size_t lost_bytes;
    needle__view_cursor cursors[]; /* by partition */
} needle__view_progress;

needle__view_progress *needle__view_progress_retain(needle__view_progress *progress); /* accepts NULL */
void needle__view_progress_release(needle__view_progress *progress);                  /* accepts NULL */

/* A partition that has none stands at 0. */
needle__view_cursor needle__view_progress_find(const needle__view_progress *progress, int64_t partition);

/* Appends a cursor to `news`, in the order in which a follower of the catalog gets them. */
bool needle__view_progress_note(needle__buf *news, const needle__view_cursor *cursor);

/* Replaces *progress by one that has the news. */
needle_status needle__view_progress_apply(needle__view_progress **progress, needle__bytes news,
                                          needle_error *err);

#endif
