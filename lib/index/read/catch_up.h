/* Waiting for an index to move on from a snapshot that names a file which has vanished. */
#ifndef NEEDLE_INDEX_READ_CATCH_UP_H
#define NEEDLE_INDEX_READ_CATCH_UP_H

#include "index/read/snapshot.h"

/* A handle, and the snapshot of it that failed work has used. */
typedef struct {
    needle_index *index;
    needle__snapshot *snapshot;
} needle__stale_handle;

/* If a newer snapshot could mend the failure *st, refreshes the handles that are not pinned, and waits while
 * a follower is expected to publish. Returns whether any handle has left its snapshot before the control's
 * deadline. If none has
 * because the index could not be read, that becomes the failure. */
bool needle__index_catch_up(const needle__stale_handle *handles, size_t count, const needle__control *control,
                            needle_status *st, needle_error *err);

#endif
