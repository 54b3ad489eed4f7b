/* The folder of a published table, and the steps that keep its version hint and the catalog's record in line
 * with its newest metadata file. */
#ifndef NEEDLE_LAKE_PUBLISH_FOLDER_H
#define NEEDLE_LAKE_PUBLISH_FOLDER_H

#include "iceberg_writer/writer.h"
#include "lake/publish/publishing.h"

/* What a snapshot's summary says of the lake. */
#define NEEDLE__SUMMARY_SEQ "needle.seq"
#define NEEDLE__SUMMARY_NONCE "needle.nonce"
#define NEEDLE__SUMMARY_LAST_PART "needle.last-part" /* the highest id of any part published so far */
#define NEEDLE__SUMMARY_VERSION "needle.version"     /* of the metadata file that added the snapshot */

typedef struct {
    needle_lake *lake;
    needle__records records;
    const char *uri;
    needle__publication table; /* read after the metadata, so it is at least as new */
    needle__ice_writer writer; /* the caller closes it, after a failure too */
    int64_t version;           /* of the writer's base; 0, with no writer, if nothing is published yet */
} needle__published_folder;

/* Only sets the first three members, and the table's id. */
needle_status needle__published_locate(needle__published_folder *out, needle_lake *lake, needle__records r,
                                       int64_t table_id, needle_error *err);

/* NEEDLE_ECONFLICT asks for another try. */
needle_status needle__published_load(needle__published_folder *folder, needle_error *err);

/* It lives in the arena of the records. NULL when out of memory. */
const char *needle__published_metadata_uri(const needle__published_folder *folder, int64_t version);

/* Announces a version that exists, and that shows the commit `seq`. NEEDLE_ECONFLICT if that version came too
 * late to count. */
needle_status needle__published_announce(needle__published_folder *folder, int64_t version, uint64_t seq,
                                         needle_error *err);

/* A number in a snapshot's summary, or 0. */
int64_t needle__published_number(const json_t *snapshot, const char *name);

/* The N of a path that ends in "/vN.metadata.json", or 0. */
int64_t needle__published_version_of(const char *path);

/* Lists the URIs of all the folder's files, each with a NUL after it. */
needle_status needle__published_list(const needle__published_folder *folder, needle__buf *out,
                                     needle_error *err);
needle_status needle__published_remove(const needle__published_folder *folder, const char *uri,
                                       needle_error *err);

/* Adds the remedy to the error of a table whose metadata does not fit the lake. */
needle_status needle__published_broken(const needle__published_folder *folder, needle_status st,
                                       needle_error *err);

#endif
