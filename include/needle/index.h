/* Building, opening and maintaining an index over Parquet files that Needle never changes. An index maps each
 * key to the rows that hold it. It consists of fragments, each written by one build or compaction, and a
 * registry that lists the current fragments. */
#ifndef NEEDLE_INDEX_H
#define NEEDLE_INDEX_H

#include <needle/core.h>
#include <needle/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open index. Any number of threads may share it. */
typedef struct needle_index needle_index;

enum {
    /* Leave out Parquet files that cannot be read, and list them under `skipped_files`. Not for tables. */
    NEEDLE_BUILD_SKIP_BAD_FILES = 1,
    /* Store every key whole, so that no lookup reads the lake to confirm a digest. The index remembers it. */
    NEEDLE_BUILD_WHOLE_KEYS = 2
};

/* What an index holds. The first build stores these settings. A later build may leave any of them out. If it
 * gives a different value, it fails with NEEDLE_EINVAL and names the setting. It may add dimensions. */
typedef struct {
    size_t struct_size;
    /* Each is "a", "a.b" inside a struct, a list or JSON, or "EXPRESSION AS NAME". A list gives a row each of
     * its elements as a key. Several make a compound key. */
    const char *const *key_columns;
    size_t key_column_count;
    const char *time_column; /* NULL: the column named "timestamp", if there is one */
    /* Aggregates kept for each key and file, such as "sum(ms),max(score) AS best". "" keeps the standard
     * ones; NULL keeps only the row count. */
    const char *covering;
    const char *const *dimensions; /* as a key column; ":sorted" after one serves ranges and prefixes too */
    size_t dimension_count;
    /* What an integer time column counts since 1970: "s", "ms", "us" or "ns". NULL: milliseconds, and a
     * number that is only plausible in another unit is NEEDLE_EINVAL. An index that has none may be given
     * one. */
    const char *epoch_unit;
    /* "name:type", such as "day:date", for a column of Hive folders or one that files store less exactly. A
     * later build may declare more columns, or another type. Not for tables. */
    const char *const *column_types;
    size_t column_type_count;
    uint64_t flags; /* NEEDLE_BUILD_* */
    /* Top-level columns of which the index keeps a copy, clustered by key. A lookup by key that needs no
     * other column reads no lake file. A later build may give another list, which replaces this one. NULL
     * keeps the stored list, and an empty list that is not NULL removes it. */
    const char *const *include;
    size_t include_count;
} needle_index_spec;

/* The options of any job that changes an index. */
typedef struct {
    size_t struct_size;
    needle_store *store;
    const needle_hooks *hooks;
    uint64_t memory_bytes; /* work beyond this spills to disk; default 1 GiB */
    uint64_t threads;      /* default: every core */
    const char *fragment;  /* the name of the fragment to write; default: a generated one */
} needle_job_options;

/* Builds the index at `root`, or brings it up to date with `data`, which lists folders, globs, files or URIs.
 * A single item may be the folder of a Delta table or a Hadoop Iceberg table, whose newest version is then
 * indexed. With no `data`, it uses the list or the table of the last build.
 *
 * It scans only new and changed files, publishes all or nothing, and then merges small fragments if many have
 * piled up. Fails with NEEDLE_ECONFLICT if another
 * writer holds the index or published first. `report` may be NULL; it gives `changed`, `files_scanned`,
 * `files_moved`, `files_dropped`, `files_unchanged`, `files_skipped`, `rows`, `null_keys`, `fragment`,
 * `seconds`, and the fields of needle_index_stats().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_build(const char *root, const char *const *data, size_t data_count,
                                            const needle_index_spec *spec, const needle_job_options *opts,
                                            char **report, needle_error *err);

/* Merges all fragments into one, in bounded memory. `report` may be NULL; it gives `changed`,
 * `fragments_merged`, `fragment`, `seconds`, and the fields of needle_index_stats().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_compact(const char *root, const needle_job_options *opts, char **report,
                                              needle_error *err);

enum {
    NEEDLE_FORGET_CHECK = 1 /* also report `files_holding_key`: the lake files in which its rows remain */
};

/* Hides keys from every reader of this index, permanently. The Parquet files are unchanged. `report` may be
 * NULL; it gives `keys` and `rows_hidden`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_forget(const char *root, const needle_text *keys, size_t key_count,
                                             uint32_t flags, const needle_job_options *opts, char **report,
                                             needle_error *err);

enum {
    NEEDLE_INDEX_NO_CACHE = 1, /* keep no lake bytes from one lookup to the next */
    NEEDLE_INDEX_FULL = 2,     /* read and check the whole index first */
    /* Only needle_index_refresh() moves the handle. Otherwise a lookup that meets a changed or vanished file
     * before it has given any row refreshes the handle, waits for a follower if there is one, and runs again.
     */
    NEEDLE_INDEX_PINNED = 4
};

typedef struct {
    size_t struct_size;
    needle_store *store;
    uint64_t cache_bytes;   /* bound on cached rows and blocks of lake files; default 64 MiB */
    uint64_t flags;         /* NEEDLE_INDEX_* */
    const char *mirror_dir; /* where a remote index is mirrored; default: under the user's cache folder */
} needle_index_options;

/* Opens the index at `root`. Open queries keep what they need, so they may outlive it. Fails with
 * NEEDLE_ENOTFOUND, NEEDLE_ECORRUPT or NEEDLE_EVERSION.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_index_open(const char *root, const needle_index_options *opts,
                                           needle_index **out, needle_error *err);

/* Closes an index.
 * Ownership: takes `index`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_index_close(needle_index *index);

/* Moves to the newest published state, while queries in flight finish on the old state. After a failure the
 * handle goes on serving the old state. *changed says whether there was a newer state; `changed` may be NULL.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_index_refresh(needle_index *index, int *changed, needle_error *err);

/* For a caller whose own work has failed with NEEDLE_ESTALE: asks the index's followers to poll at once.
 * *expected says whether it is worth waiting for needle_index_refresh() to find a newer state. That is so
 * while a follower runs, for up to 30 seconds. A `timeout_ms` of 0 sets no limit on asking.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_index_ask_followers(needle_index *index, uint64_t timeout_ms, int *expected,
                                                    needle_error *err);

/* Checks that the index can be served, for a readiness probe. It fails unless the store has the registry, and
 * at least one of a few of the indexed files. It asks for at most five objects' sizes, and does not judge
 * their contents. A `timeout_ms` of 0 sets no limit.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_index_ping(needle_index *index, uint64_t timeout_ms, needle_error *err);

/* Gives an index's statistics. The report has `num_keys`, `num_entries`, `num_files`, `num_rows`,
 * `num_fragments`, `fragments`, `index_bytes`, `included_bytes`, `lake_bytes`, `files_without_checksums`,
 * `skipped_files`, `as_of`, the settings and the schema. `num_keys` and `num_entries` are upper bounds where
 * `counts_exact` is false. Of the indexed files, it reads only the keys of rows that share a digest.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_stats(needle_index *index, char **report, needle_error *err);

/* Describes an index's settings. The report has only `key_columns`, `key_types`, `time_column`, `epoch_unit`,
 * `covering`, `dimensions`, `include` and `schema`. It counts nothing and reads nothing, whereas
 * needle_index_stats() may pass over all postings. Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_describe(needle_index *index, char **report, needle_error *err);

/* Draws up to `count` different keys, about uniformly, and reports them as text under `keys`. Keys that
 * the index stores as digests are read from the lake.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_sample(needle_index *index, size_t count, uint64_t seed, char **report,
                                             needle_error *err);

enum {
    NEEDLE_VERIFY_DEEP = 1 /* also check every byte of the index and of the lake, and sample rows */
};

/* Checks that each indexed file still has the size, time and tag that the index recorded. The call succeeds
 * even if it finds problems. The report gives `ok`, `files_checked`, `bytes_checked`,
 * `files_without_checksums`, `rows_sampled` and `problems`, each with `error`, `path` and `message`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_verify(needle_index *index, uint32_t flags, const needle_hooks *hooks,
                                             char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
