/* Commits changes to an Iceberg table of format version 2 or 3, through a REST catalog or to a Hadoop folder.
 *
 * A writer holds the table as it was when the writer was opened, which is its base. The caller plans from the
 * base, writes its files, and commits once. To plan again it opens another writer. The writer deletes only
 * metadata files of its own, and only when it is sure that no commit names them. */
#ifndef NEEDLE_ICEBERG_WRITER_WRITER_H
#define NEEDLE_ICEBERG_WRITER_WRITER_H

#include "iceberg_writer/file.h"
#include "source/iceberg/catalog.h"
#include "source/iceberg/live_files.h"

/* The table at one moment. */
typedef struct {
    needle__arena arena;
    needle__ice_catalog catalog; /* `metadata` is the whole document */
    needle__ice_table table;     /* its store may write the table's files */
    int format_version;
    const char *location; /* as the metadata spells it */
} needle__ice_version;

typedef struct {
    needle_iceberg_table options;
    needle_store *store;
    needle__ice_version base;
} needle__ice_writer;

/* Loads a table, and writes nothing. Commits go to `table->branch`, or to main. NEEDLE_EUNSUPPORTED names a
 * feature that the writer lacks. Column types are not judged here, but by the code that rewrites rows.
 * `store` may be NULL. `control` and the strings of `table` must outlive the writer. Close it after a failure
 * too; {0} may be closed. */
needle_status needle__ice_writer_open(needle__ice_writer *writer, const needle_iceberg_table *table,
                                      needle_store *store, const needle__control *control, needle_error *err);
void needle__ice_writer_close(needle__ice_writer *writer);

/* A table property, or NULL. */
const char *needle__ice_property(const needle__ice_version *version, const char *name);

/* Makes up the path of a new data or delete file that ends in `suffix`, as manifests will spell it.
 * needle__table_path() turns it into a URI. The caller frees *out. Any thread may call it. */
needle_status needle__ice_new_path(const needle__ice_version *version, const char *suffix, char **out,
                                   needle_error *err);

/* `file` lives until the function returns. Its sequence number and first row id are already inherited. */
typedef needle_status (*needle__ice_file_fn)(void *context, const needle__ice_file *file, needle_error *err);

/* Visits each live data file and delete file. */
needle_status needle__ice_each_file(const needle__ice_version *version, needle__ice_file_fn visit,
                                    void *context, needle_error *err);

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
} needle__ice_change;

typedef struct {
    int64_t snapshot_id;
    int64_t sequence;
    /* Whatever the status: the commit may have landed, or may still land, so the added files must stay. */
    bool unsure;
} needle__ice_outcome;

/* Commits one snapshot. If others have committed since the base, the change goes on top of theirs, provided
 * that the removed files are still live and the same deletes apply to them. Otherwise the status is
 * NEEDLE_ECONFLICT, as it also is for a change that removes nothing. A lost reply is resolved by reloading. */
needle_status needle__ice_commit(const needle__ice_writer *writer, const needle__ice_change *change,
                                 needle__ice_outcome *out, needle_error *err);

/* Writes a file that deletes `rows` of the data file `data`: position deletes in version 2, and a deletion
 * vector in version 3. `path` is the new file's. *out lives in `arena`, and borrows from `path` and `data`. */
needle_status needle__ice_deletes_write(const needle__ice_version *version, const char *path,
                                        const needle__ice_entry *data, needle__row_ranges rows,
                                        needle__arena *arena, needle__ice_file *out, needle_error *err);

#endif
