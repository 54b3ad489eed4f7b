/* Rewriting the data files of an Iceberg table in place: to lay them out for lookups, or to erase keys. Both
 * calls commit snapshots to the table, and neither deletes a file that a snapshot names. Tables of format
 * version 2 and 3 are supported. In a library built without NEEDLE_WITH_ICEBERG or NEEDLE_WITH_WRITER, each
 * call fails with NEEDLE_EUNSUPPORTED. */
#ifndef NEEDLE_ICEBERG_REWRITE_H
#define NEEDLE_ICEBERG_REWRITE_H

#include <needle/iceberg.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    NEEDLE_ICEBERG_DRY_RUN = 1 /* report what would be rewritten, and write nothing */
};

typedef struct {
    size_t struct_size;
    needle_store *store;
    const needle_hooks *hooks;
    uint64_t memory_bytes; /* sorting beyond this spills to disk; default 1 GiB */
    uint64_t threads;      /* default: every core */
    uint64_t flags;        /* NEEDLE_ICEBERG_* */
    /* NULL, or an index of the table, which is brought up to date in the same pass. Optimizing creates it if
     * need be. Erasing needs it to exist, and asks it which files hold the keys. */
    const char *index;

    /* The rest is only for optimizing. */
    const char *where;                /* an expression over the partition fields; default: all partitions */
    const char *const *partition_ids; /* only these, by the `id` that a report gives them */
    size_t partition_id_count;
    uint64_t file_bytes;  /* start another file, between keys, at this size; default: the table's target */
    const char *temp_dir; /* for spills; default: $TMPDIR or /var/tmp */
} needle_iceberg_rewrite_options;

/* Sorts each partition by the key and time columns of `spec`, writes it in the layout "row-groups", and
 * commits the files as a `replace`. Deletes are applied. A file that has that layout and no deletes stays.
 * The other fields of `spec` apply to the index. A partition that another commit changes meanwhile is planned
 * again.
 *
 * NEEDLE_EUNSUPPORTED names a feature of the table, before anything is written. NEEDLE_ECONFLICT means that
 * other writers won too often. After any failure the table has the same rows, and some partitions may be
 * done.
 *
 * `report` may be NULL; it gives `dry_run`, `changed`, `snapshot_id`, `key_types`, `commits`, `conflicts`,
 * `files_rewritten`, `bytes_rewritten`, `files_written`, `bytes_written`, `rows_written`,
 * `delete_files_dropped`, `files_skipped`, `spilled_bytes`, `seconds`, and `partitions`, each with `id`,
 * `partition`, `files` and `bytes`. With an index, the report of needle_iceberg_index() is under `index`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_iceberg_optimize(const needle_iceberg_table *table,
                                                 const needle_index_spec *spec,
                                                 const needle_iceberg_rewrite_options *opts, char **report,
                                                 needle_error *err);

/* Rewrites the data files that hold any of `keys` without those rows, and commits. That includes files in
 * which a delete only hides the rows. Only the key columns of `spec` count. It fails as
 * needle_iceberg_optimize() does.
 *
 * Older snapshots keep their files until the table's owner expires them. `report` may be NULL; it has the
 * fields of needle_iceberg_optimize() up to `delete_files_dropped`, and `keys`, `rows_erased`, `files` (those
 * rewritten), `files_read`, `seconds`, `index`, `gone` (no snapshot holds the keys), `snapshots_holding_key`,
 * `branches_holding_key`, `tags_holding_key`, `delete_files_holding_key`, and `steps`: what to run so that
 * the keys are gone. Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_iceberg_erase(const needle_iceberg_table *table,
                                              const needle_index_spec *spec, const needle_text *keys,
                                              size_t key_count, const needle_iceberg_rewrite_options *opts,
                                              char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
