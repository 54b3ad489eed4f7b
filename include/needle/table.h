/* Making a lake, and defining its tables. Specs and changes are JSON objects, which docs/tables.md describes.
 * Every `report` may be NULL. */
#ifndef NEEDLE_TABLE_H
#define NEEDLE_TABLE_H

#include <needle/auth.h>
#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes a lake at `location`, which is a folder or a postgres:// URI, unless a lake is already there. The
 * lake's data goes below `store_uri`, which no other lake may use. If `location` is a folder, a NULL
 * `store_uri` keeps the data in that folder too. Fails with NEEDLE_EEXISTS if the lake exists with another
 * store. Reports `created`, `id` and `store`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_init(const char *location, const char *store_uri,
                                          const needle_lake_options *opts, char **report, needle_error *err);

enum {
    NEEDLE_TABLE_IF_MISSING = 1 /* leave a table of this name as it is, provided that it has the same keys */
};

/* Makes a table, or if the spec has a `source`, a materialized view (docs/views.md). Fails with
 * NEEDLE_EEXISTS if the name is taken. Reports as needle_table_describe() does. If NEEDLE_TABLE_IF_MISSING
 * leaves an existing table as it is, `differs` names the members of the spec, defaults included, that the
 * table does not match.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_table_create(needle_lake *lake, const char *spec, uint32_t flags,
                                             char **report, needle_error *err);

/* Adds, renames, drops or widens columns, adds or drops dimensions, or changes settings, without rewriting
 * any data. Reports as needle_table_describe() does.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_table_alter(needle_lake *lake, const char *table, const char *changes,
                                            char **report, needle_error *err);

/* Removes a table. Garbage collection then destroys its parts.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_table_drop(needle_lake *lake, const char *table, needle_error *err);

/* Reports the table's spec with its defaults, and `num_parts`, `num_rows` and `bytes`. With `table` NULL, it
 * reports a list of all tables under `tables`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_table_describe(needle_lake *lake, const char *table, char **report,
                                               needle_error *err);

/* Lists the `tables` that a scope, which may be NULL, may read in a namespace, whose `data` may be NULL. Each
 * has its `name`, `kind` ("table" or "view"), `key_columns` and `time_column`. A `timeout_ms` of 0 sets no
 * limit. Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_tables(needle_lake *lake, const needle_scope *scope,
                                            needle_text namespace_id, uint64_t timeout_ms, char **report,
                                            needle_error *err);

/* Lists a table's live parts. The report has the `seq` of the last commit that it reflects, and `parts`, in
 * order of partition and id. Each part has `id`, `path`, `rows`, `bytes`, `level`, `partition`, `added_seq`,
 * and `masked_rows`, which counts its rows that are erased but still stored.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_table_parts(needle_lake *lake, const char *table, char **report,
                                            needle_error *err);

/* Reports the `tables` that a namespace sees. Each has its `name`, the physical `table`, `logical`, and
 * `columns`, each with its `name`, `source` and `type`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_namespace_describe(needle_lake *lake, needle_text namespace_id, char **report,
                                                   needle_error *err);

/* Gives a namespace a logical table, which is the namespace's own name for a physical table and its columns,
 * or replaces that definition. `spec` has the logical table's `name`, the physical `table`, and optionally
 * `columns`. Each column is a name, or an object with a `name` and its `source`. A spec whose `table` is null
 * removes the logical table.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_namespace_define(needle_lake *lake, needle_text namespace_id,
                                                 const char *spec, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
