/* Rewriting a dataset into a layout made for lookups, which every Parquet reader still reads.
 *
 *     sorted            sorted by key and time, with small pages
 *     zstd-frames       a page holds many ZSTD frames, cut between keys (the default)
 *     row-groups        small row groups, so that one request fetches a key; for object stores
 *     one-page-per-key  page boundaries at every key
 *     aligned           each frame starts on a 4 KiB boundary
 *     interleaved       all of a key's columns also lie together; stores every page twice
 *     cogrouped         one row per key, with its rows as a list of structs in `events`
 *     blob              one row per key, with its rows as a JSON array in `events`
 *
 * In a build without NEEDLE_WITH_WRITER both calls fail with NEEDLE_EUNSUPPORTED. */
#ifndef NEEDLE_PREPARE_H
#define NEEDLE_PREPARE_H

#include <needle/arrow.h>
#include <needle/core.h>
#include <needle/index.h>
#include <needle/store.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* Bring the output of an earlier call up to date. Only the Hive folders whose input files, schema or
     * options have changed are written again. Without a `mode`, the output keeps its own. */
    NEEDLE_PREPARE_UPDATE = 1
};

typedef struct {
    size_t struct_size;
    needle_store *store;
    const needle_hooks *hooks;
    const char *mode;  /* see above */
    const char *codec; /* as in needle_writer_options; "zstd-frames" and "aligned" need ZSTD */
    int64_t level;
    const char *index;     /* where to build an index of the output in the same pass; NULL: build none */
    uint64_t memory_bytes; /* sorting beyond this spills to disk; default 1 GiB */
    uint64_t threads;      /* default: every core */
    uint64_t file_bytes;   /* start another file, between keys, once one is this large; default 1 GiB */
    const char *temp_dir;  /* for spills; default: beside a local output, or else $TMPDIR or /var/tmp */
    /* Columns of a stream or of the files to turn into Hive folders, outermost first. */
    const char *const *partition_columns;
    size_t partition_column_count;
    uint64_t flags; /* NEEDLE_PREPARE_* */
} needle_prepare_options;

/* Sorts `data` (folders, globs, files or URIs) by the key and time columns of `spec`, and writes it below
 * `out`, keeping Hive folders. The other fields of `spec` apply to the index, if one is built. The input is
 * never changed.
 *
 * Fails with NEEDLE_EEXISTS if `out` holds anything, and with NEEDLE_EINVAL if `out` overlaps the input. A
 * local `out` appears whole or not at all. On an object store, `out` holds an unreadable "UNFINISHED.parquet"
 * until it is whole.
 *
 * With NEEDLE_PREPARE_UPDATE, NEEDLE_EEXISTS means that `out` holds Parquet files that prepare did not write.
 * After any failure, `out` holds its earlier rows, or the new rows, or unreadable files
 * "UNFINISHED-*.parquet" that the next update removes.
 *
 * `report` may be NULL; it gives `out`, `mode`, `input_files`, `input_bytes`, `rows`,
 * `files`, `bytes`, `spilled_bytes`, `partitions_written`, `partitions_unchanged`, `files_removed`,
 * `skipped_files`, `seconds`, and with an index the report of needle_index_build() under `index`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_prepare_files(const char *const *data, size_t data_count, const char *out,
                                              const needle_index_spec *spec,
                                              const needle_prepare_options *opts, char **report,
                                              needle_error *err);

/* Does what needle_prepare_files() does, for a stream of rows in any order. It cannot update.
 * Ownership: takes `rows`, also on failure; the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_prepare_arrow(struct ArrowArrayStream *rows, const char *out,
                                              const needle_index_spec *spec,
                                              const needle_prepare_options *opts, char **report,
                                              needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
