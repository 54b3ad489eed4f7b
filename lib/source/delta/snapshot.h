/* A snapshot is the state of a Delta table at one version: its protocol, its metadata and its live files. It
 * is made by applying the actions of the log in order ("Action Reconciliation"). */
#ifndef NEEDLE_SOURCE_DELTA_SNAPSHOT_H
#define NEEDLE_SOURCE_DELTA_SNAPSHOT_H

#include "base/arena.h"
#include "source/formats/hash_map.h"
#include "source/formats/json.h"
#include "store/store.h"

typedef struct {
    const char *folder; /* normalized */
    needle_store *store;
    const needle__control *control;
    const char *indexed_id; /* the id that the table had when it was last indexed, or NULL */
} needle__delta_table;

/* "Deletion Vector Descriptor Schema". The first three members identify the vector. */
typedef struct {
    char storage;     /* 'u', 'i' or 'p'; 0 if the file has no vector */
    const char *text; /* pathOrInlineDv */
    uint64_t offset;
    uint64_t size;
    uint64_t rows;
} needle__delta_vector;

typedef struct {
    const char *uri;
    uint64_t size;
    /* For each partition value that is not null, its column's physical name and its text, both sized. */
    needle__bytes values;
    needle__delta_vector vector;
    bool foreign; /* `uri` is as the log has it, and names no place that Needle can read */
    bool removed;
} needle__delta_file;

typedef struct {
    needle__arena arena;
    int64_t version;
    int64_t timestamp_ms;
    json_t *protocol; /* the bodies of the newest such actions */
    json_t *metadata;
    bool had_indexed_id; /* at this version or an earlier one: REPLACE TABLE gives a new id in the same log */
    needle__delta_file *files;
    size_t file_count, file_capacity;
    needle__hash_map places; /* from a URI to its position in `files` */
    /* The file of the log that holds this version, by which a later build knows that the log is the same. */
    const char *witness;
    needle__identity witness_identity;
} needle__delta_snapshot;

/* Adds a file, or replaces the one of its URI. The snapshot borrows what `file` points to. */
needle_status needle__delta_snapshot_add(needle__delta_snapshot *snapshot, const needle__delta_file *file,
                                         needle_error *err);

/* Removes the file of this URI, unless it has another vector. */
void needle__delta_snapshot_remove(needle__delta_snapshot *snapshot, const needle__delta_file *file);

/* Leaves only the live files, in order of URI. No file may be added or removed afterwards. */
void needle__delta_snapshot_settle(needle__delta_snapshot *snapshot);

void needle__delta_snapshot_release(needle__delta_snapshot *snapshot); /* leaves {0} */

/* Resolves a path of the log, which is a URI with escapes, and may be relative to `folder`. */
needle_status needle__delta_resolve(needle__arena *arena, const char *folder, const char *path,
                                    const char **out, needle_error *err);

#endif
