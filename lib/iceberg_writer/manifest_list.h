/* Reads and writes manifest lists with every field, so that a manifest can pass to a new snapshot unread. */
#ifndef NEEDLE_ICEBERG_WRITER_MANIFEST_LIST_H
#define NEEDLE_ICEBERG_WRITER_MANIFEST_LIST_H

#include "iceberg_writer/version.h"

/* The `status` of a manifest's entry. */
typedef enum {
    NEEDLE__ICE_EXISTING = 0,
    NEEDLE__ICE_ADDED = 1,
    NEEDLE__ICE_DELETED = 2,
    NEEDLE__ICE_STATUSES
} needle__ice_status;

/* A number that the list leaves out is NEEDLE__ICE_UNKNOWN. */
typedef struct {
    needle__ice_manifest manifest;
    int64_t min_sequence;
    int64_t snapshot_id; /* that added the manifest */
    int64_t files[NEEDLE__ICE_STATUSES];
    int64_t rows[NEEDLE__ICE_STATUSES];
    int64_t first_row_id;
    needle__bytes ranges; /* the Avro of `partitions` */
} needle__ice_listed;

typedef struct {
    needle__ice_listed *items;
    size_t count, capacity;
} needle__ice_list;

/* Reads the list at `path`. Its strings live in `arena`. The caller frees `out->items`, after a failure too.
 */
needle_status needle__ice_list_load(const needle__ice_table *table, const char *path, needle__arena *arena,
                                    needle__ice_list *out, needle_error *err);

/* Whether the list gives every count that format version 2 requires. */
bool needle__ice_listed_is_counted(const needle__ice_listed *listed);

/* Makes the file's bytes, which the caller releases. `snapshot` is the JSON of the list's snapshot. */
needle_status needle__ice_list_encode(const needle__ice_list *list, int format_version,
                                      const json_t *snapshot, needle__buf *out, needle_error *err);

#endif
