/* Publishing managed tables as Iceberg tables, over the same Parquet files. In a library built without
 * NEEDLE_WITH_ICEBERG or NEEDLE_WITH_WRITER, publishing a table fails with NEEDLE_EUNSUPPORTED. */
#ifndef NEEDLE_PUBLISH_H
#define NEEDLE_PUBLISH_H

#include <needle/core.h>
#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    NEEDLE_PUBLISH_STOP = 1 /* delete the table's Iceberg metadata, and publish it no more */
};

typedef struct {
    size_t struct_size;
    const needle_hooks *hooks;
    uint64_t format_version; /* 2 or 3; default: that of the published table, or 2 for a new one */
    uint64_t flags;          /* NEEDLE_PUBLISH_* */
} needle_publish_options;

/* Brings a table's Iceberg metadata up to the lake's newest commit, and creates it the first time. Reports
 * `table`, `location`, `metadata_location`, `format_version`, `snapshot` (its id as text), `seq`,
 * `committed`, `parts_added`, `parts_removed`, `parts_masked` and `columns_left_out`. With
 * NEEDLE_PUBLISH_STOP it reports `table`, `location` and `stopped`.
 *
 * With `table` NULL, it does that for each published table that has changed, and reports `tables`, `ok`, and
 * `problems` as compaction does. After a failure, readers see the table as it was, or as it now is.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_publish(needle_lake *lake, const char *table,
                                             const needle_publish_options *opts, char **report,
                                             needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
