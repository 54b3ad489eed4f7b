/* Opening and reading a managed lake. A lake holds tables of ordinary Parquet files that many tenants share,
 * and a transactional catalog that lists those files. Each table is ordered by its packing key. A namespace
 * is one value of that key, and holds the rows of one tenant. */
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
    uint64_t cache_bytes; /* bound on cached rows and blocks of parts; default 64 MiB */
    uint64_t flags;       /* NEEDLE_LAKE_* */

    /* How old a state a read may use without asking the catalog. With 0, it sees every commit at once. */
    uint64_t max_staleness_ms;
} needle_lake_options;

/* Opens the lake at `location`: a folder, or a postgres:// URI. Open queries keep what they need, so they may
 * outlive it. Fails with NEEDLE_ENOTFOUND if no lake was made there, and with NEEDLE_EVERSION if its format
 * is too new.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_lake_open(const char *location, const needle_lake_options *opts,
                                          needle_lake **out, needle_error *err);

/* Closes a lake.
 * Ownership: takes `lake`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_lake_close(needle_lake *lake);

enum {
    NEEDLE_TAKE_OVER_ALLOW_MISSING = 1 /* go ahead though the store lacks live parts */
};

typedef struct {
    size_t struct_size;
    needle_store *store;
    uint64_t flags; /* NEEDLE_TAKE_OVER_* */
} needle_take_over_options;

/* Makes the catalog at `location` the owner of its store, after which every other catalog can only read.
 *
 * A store is owned by one catalog. Through a copy of that catalog, or through a catalog that was restored
 * from an older backup, every write and every deletion fails with NEEDLE_ESTOREACCESS until this is called.
 *
 * `store_uri` is where the store has been moved or copied to, or NULL if it has not. After a move, open
 * handles fail with NEEDLE_ESTALE. The call fails with NEEDLE_ENOTFOUND if the store lacks a live part, and
 * with NEEDLE_EEXISTS if the store belongs to another lake. `report` may be NULL; it gives `id`, `store`,
 * `seq`, `parts`, `parts_missing`, `parts_unknown` and `commits_lost`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_take_over(const char *location, const char *store_uri,
                                               const needle_take_over_options *opts, char **report,
                                               needle_error *err);

/* Checks that the catalog and the store answer.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_lake_ping(needle_lake *lake, uint64_t timeout_ms, needle_error *err);

/* Gives a lake's statistics, for monitoring. The report has:
 * - `id` and `store`, and `head` and `cursors` as needle_cursor_list() gives them;
 * - for this handle, `commits`, `conflicts`, `pool` (`connections`, `busy`, `limit`) and `cache` (`capacity`,
 *   `bytes`, `hits`, `misses`);
 * - `tables`, each with `name`, `parts`, `rows` and `bytes`, and the same counts for each of its `levels`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_stats(needle_lake *lake, uint64_t timeout_ms, char **report,
                                           needle_error *err);

/* Starts a lookup in the table that `opts` names, as needle_index_lookup() does in an index. The table is a
 * physical table or, if a namespace is given, may be a logical table of that namespace. If the table's lookup
 * key differs from its packing key, the lookup needs a namespace, from `opts` or from the scope. Rows come
 * key by key, then by time partition, commit and row number.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_lake_lookup(needle_lake *lake, const needle_text *keys, size_t key_count,
                                            const needle_query_options *opts, needle_query **out,
                                            needle_error *err);

/* Starts a query for all the rows of a table that the namespace and the scope in `opts` may see. Its report
 * has a single key, which is null. It reads only the requested columns of those rows, and never lists the
 * store.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_lake_scan(needle_lake *lake, const needle_query_options *opts,
                                          needle_query **out, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
