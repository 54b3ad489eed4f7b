/* Writes the manifests and the manifest list of a new snapshot. A manifest that the change leaves alone is
 * reused. The others are rewritten, with their removed files marked as deleted, which is how other writers
 * learn of a conflict. */
#ifndef NEEDLE_ICEBERG_WRITER_SNAPSHOT_H
#define NEEDLE_ICEBERG_WRITER_SNAPSHOT_H

#include "iceberg_writer/file.h"
#include "iceberg_writer/version.h"

typedef struct {
    const char *operation; /* "append", "replace", "overwrite" or "delete" */
    /* Position deletes with a `target` replace all those that name only that data file. */
    const needle__ice_file *added;
    size_t added_count;
    /* Live files of the base; `content`, `path` and a vector's `target` count. The position deletes that name
     * only a removed data file go with it, and need not be listed. */
    const needle__ice_entry *removed;
    size_t removed_count;
    const char *const *summary; /* more for the snapshot's summary: names and values alternate */
    size_t summary_count;       /* of pairs */
    bool merge_manifests;       /* small manifests are merged once there are many */
    bool purge_deleted;         /* no entry that an earlier snapshot marked as deleted is carried over */
} needle__ice_change;

/* Gives the snapshot's JSON, which the caller drops. Appends the path of each file that it may have written
 * to `written`, with a NUL after it. NEEDLE_ECONFLICT if a removed file is not live in `parent`. */
needle_status needle__ice_snapshot_write(const needle__ice_version *parent, const needle__ice_change *change,
                                         int64_t snapshot_id, needle__buf *written, json_t **out,
                                         needle_error *err);

#endif
