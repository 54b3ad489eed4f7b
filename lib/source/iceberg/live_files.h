/* Lists the data and delete files that are live in one snapshot. The table's history is never replayed, so
 * rollbacks and expired snapshots need no special care. */
#ifndef NEEDLE_SOURCE_ICEBERG_LIVE_FILES_H
#define NEEDLE_SOURCE_ICEBERG_LIVE_FILES_H

#include "source/formats/table_path.h"
#include "source/iceberg/manifest.h"
#include "store/store.h"

/* A table and the way to its files. */
typedef struct {
    needle__ice_metadata metadata;
    needle_store *store;
    const needle__control *control;
} needle__ice_table;

typedef struct {
    needle__buf memo; /* every manifest's packed form; the entries borrow from it */
    needle__ice_entry *data;
    size_t data_count;
    needle__ice_entry *deletes;
    size_t delete_count;
} needle__ice_live_files;

/* Reads the manifests that `memo`, from an earlier call, lacks. Release `out` after a failure too. */
needle_status needle__ice_live_files_load(const needle__ice_table *table, needle__bytes memo,
                                          needle__ice_live_files *out, needle_error *err);
void needle__ice_live_files_release(needle__ice_live_files *files);

/* Appends the whole file at a path that metadata gives. */
needle_status needle__ice_fetch(const needle__ice_table *table, const char *path, needle__buf *out,
                                needle_error *err);

#endif
