/* Waiting for an index to move on from a snapshot that names a file which has vanished. */
#ifndef NEEDLE_INDEX_READ_CATCH_UP_H
#define NEEDLE_INDEX_READ_CATCH_UP_H

#include "index/read/snapshot.h"

/* If a newer snapshot could mend `failure`, refreshes the handle, and waits while a follower is expected to
 * publish. Returns whether the handle has left `stale` before the control's deadline. */
bool needle__index_catch_up(needle_index *index, needle__snapshot *stale, needle_status failure,
                            const needle__control *control);

#endif
