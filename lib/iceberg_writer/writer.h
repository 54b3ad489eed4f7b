/* Commits changes to an Iceberg table of format version 2 or 3, through a REST catalog or to a Hadoop folder.
 *
 * A writer holds the table as it was when the writer was opened, which is its base. The caller plans from the
 * base, writes its files, and commits once. To plan again it opens another writer. The writer deletes only
 * metadata files of its own, and only when it is sure that no commit names them. */
#ifndef NEEDLE_ICEBERG_WRITER_WRITER_H
#define NEEDLE_ICEBERG_WRITER_WRITER_H

#include "iceberg_writer/manifest_reader.h"
#include "iceberg_writer/snapshot.h"

typedef struct {
    needle_iceberg_table options;
    needle_store *store;
    needle__ice_version base;
    bool amended;
} needle__ice_writer;

/* Loads a table, and writes nothing. Commits go to `table->branch`, or to main. NEEDLE_EUNSUPPORTED names a
 * feature that the writer lacks. Column types are not judged here, but by the code that rewrites rows.
 * `store` may be NULL. `control` and the strings of `table` must outlive the writer. Close it after a failure
 * too; {0} may be closed. */
needle_status needle__ice_writer_open(needle__ice_writer *writer, const needle_iceberg_table *table,
                                      needle_store *store, const needle__control *control, needle_error *err);
void needle__ice_writer_close(needle__ice_writer *writer);

/* For a Hadoop table that has one owner: replaces the base's metadata document, which the next commit then
 * stores. That commit conflicts with any other. Takes `document`, which may be NULL for lack of memory. */
needle_status needle__ice_writer_amend(needle__ice_writer *writer, json_t *document, needle_error *err);

/* Opens a writer on a Hadoop table that its first commit will create. Otherwise like the two above. */
needle_status needle__ice_writer_create(needle__ice_writer *writer, const char *location, json_t *document,
                                        needle_store *store, const needle__control *control,
                                        needle_error *err);

typedef struct {
    int64_t snapshot_id;
    int64_t sequence;
    /* Whatever the status: the commit may have landed, or may still land, so the added files must stay. */
    bool unsure;
} needle__ice_outcome;

/* Commits one snapshot. If others have committed since the base, the change goes on top of theirs, provided
 * that the removed files are still live and the same deletes apply to them. Otherwise the status is
 * NEEDLE_ECONFLICT, as it also is for a change of files that removes no data file, or removes deletes that
 * may reach several. A lost reply is resolved by reloading.
 */
needle_status needle__ice_commit(const needle__ice_writer *writer, const needle__ice_change *change,
                                 needle__ice_outcome *out, needle_error *err);

/* Stores an amended document with no new snapshot. */
needle_status needle__ice_commit_document(const needle__ice_writer *writer, needle_error *err);

#endif
