/* A managed lake: tables of open Parquet that many tenants share, under a transactional catalog. A tenant, or
 * namespace, is one value of a table's packing key. */
#ifndef NEEDLE_LAKE_H
#define NEEDLE_LAKE_H

#include <needle/core.h>
#include <needle/query.h>
#include <needle/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open lake. Any number of threads may share it, and any number of processes may open the same lake. */
typedef struct needle_lake needle_lake;

enum {
    NEEDLE_LAKE_NO_CACHE = 1 /* keep no bytes of parts from one lookup to the next */
};

typedef struct {
    size_t struct_size;
    needle_store *store;
    uint64_t cache_bytes; /* bound on cached blocks of parts; default 64 MiB */
    uint64_t flags;       /* NEEDLE_LAKE_* */

    /* How old a state a read may use without asking the catalog. With 0, it sees every commit at once. */
    uint64_t max_staleness_ms;
} needle_lake_options;

/* Opens the lake at `location`: a folder, or a postgres:// URI. Open queries keep what they need, so they may
 * outlive it. Fails with NEEDLE_ENOTFOUND if none was made there, or NEEDLE_EVERSION.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_lake_open(const char *location, const needle_lake_options *opts,
                                          needle_lake **out, needle_error *err);

/* Ownership: takes `lake`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_lake_close(needle_lake *lake);

enum {
    NEEDLE_TAKE_OVER_ALLOW_MISSING = 1 /* go ahead though the store lacks live parts */
};

typedef struct {
    size_t struct_size;
    needle_store *store;
    uint64_t flags; /* NEEDLE_TAKE_OVER_* */
} needle_take_over_options;

/* A store is owned by one catalog. Through a copy of that catalog, or one restored from an older backup,
 * every write and every deletion fails with NEEDLE_ESTOREACCESS. This makes the catalog at `location` the
 * owner, and every other can then only read. `store_uri` is where the store has been moved or copied to, or
 * NULL if it has not; after a move, open handles fail with NEEDLE_ESTALE. Fails with NEEDLE_ENOTFOUND if the
 * store lacks a live part, and NEEDLE_EEXISTS if it is another lake's. `report` may be NULL; it gives `id`,
 * `store`, `seq`, `parts`, `parts_missing`, `parts_unknown` and `commits_lost`. Ownership: the caller frees
 * *report. Threads: any. */
NEEDLE_API needle_status needle_lake_take_over(const char *location, const char *store_uri,
                                               const needle_take_over_options *opts, char **report,
                                               needle_error *err);

/* Checks that the catalog and the store answer.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_lake_ping(needle_lake *lake, uint64_t timeout_ms, needle_error *err);

/* For monitoring. Reports `id`, `store`, `head` and `cursors` as needle_cursor_list() does; this handle's
 * `commits`, `conflicts`, `pool` (`connections`, `busy`, `limit`) and `cache` (`capacity`, `bytes`, `hits`,
 * `misses`); and `tables`, each with `name`, `parts`, `rows`, `bytes`, and those for each of its `levels`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_stats(needle_lake *lake, uint64_t timeout_ms, char **report,
                                           needle_error *err);

/* needle_index_lookup() on the table that `opts` names: a physical one, or with a namespace, also a logical
 * one of that namespace. Where its lookup and packing keys differ, it needs a namespace, from `opts` or the
 * scope. Rows come key by key, then by time partition, commit and row number.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_lake_lookup(needle_lake *lake, const needle_text *keys, size_t key_count,
                                            const needle_query_options *opts, needle_query **out,
                                            needle_error *err);

/* A query for all of the table that the namespace and scope in `opts` may see, reported as one key, null. It
 * reads only the asked columns of those rows, and lists no store.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_lake_scan(needle_lake *lake, const needle_query_options *opts,
                                          needle_query **out, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
