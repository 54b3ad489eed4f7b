/* The stored form of a snapshot and its name mapping. An index keeps it, so that the next build reads only
 * the commits that are new:
 *
 *     format version, mapping, folder, version, time, witness, its size, time and tag, protocol, metadata,
 * files
 *
 * and for each file:
 *
 *     whether it lies below the folder, its path from there or its URI, size, partition values, storage type,
 *     and for a vector its text, offset, size and rows
 *
 * Numbers are varints, and strings end in a NUL. The protocol and the metadata are JSON. */
#ifndef NEEDLE_SOURCE_DELTA_MEMO_H
#define NEEDLE_SOURCE_DELTA_MEMO_H

#include "column/field.h"
#include "source/delta/snapshot.h"

/* `snapshot` is settled. */
needle_status needle__delta_memo_write(const char *folder, const needle__delta_snapshot *snapshot,
                                       const needle__field *mapping, needle__buf *out, needle_error *err);

/* `mapping` lives in `arena`, and `snapshot` borrows from `memo`. If the table lay in another folder then,
 * the snapshot gets only its version. */
needle_status needle__delta_memo_read(needle__arena *arena, needle__bytes memo, const char *folder,
                                      needle__delta_snapshot *snapshot, needle__field *mapping,
                                      needle_error *err);

#endif
