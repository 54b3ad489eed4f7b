/* Changing a managed table in one atomic commit. A table is stored as parts, which are Parquet files that
 * never change. A commit adds rows, removes parts, or does both in order to replace parts.
 *
 * Writers take no lock. If another writer has changed the parts that a commit depends on, the commit fails
 * with NEEDLE_ECONFLICT, and the caller plans it again. In a build without NEEDLE_WITH_WRITER, adding rows
 * fails with NEEDLE_EUNSUPPORTED. */
#ifndef NEEDLE_COMMIT_H
#define NEEDLE_COMMIT_H

#include <needle/arrow.h>
#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A commit that is being prepared. One thread at a time may use it. Once a call has failed, every later call
 * fails too. */
typedef struct needle_commit needle_commit;

enum {
    NEEDLE_COMMIT_EXCLUSIVE = 1 /* conflict if any part of the table has changed since `base` */
};

typedef struct {
    size_t struct_size;
    /* Up to 512 bytes of UTF-8. A commit whose id has landed in this table changes nothing. It succeeds if it
     * has the same rows, in any order, and removes the same parts; otherwise it fails with NEEDLE_EINVAL. */
    const char *id;
    /* The `seq` of the state that this was planned from, as needle_table_parts() reports it. A part that has
     * been removed or had rows erased since cannot be removed. Default: the state at needle_commit_open(),
     * and a commit that adds rows then cannot remove a part that has any erased rows. */
    uint64_t base;
    uint64_t flags;            /* NEEDLE_COMMIT_* */
    uint64_t memory_bytes;     /* rows beyond this spill to disk; default 256 MiB */
    uint64_t threads;          /* default: every core */
    const needle_hooks *hooks; /* copied; its context must live as long as the commit */
    const char *epoch_unit;    /* as in needle_ingest_options */
} needle_commit_options;

/* Starts a commit, which may outlive `lake`.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_commit_open(needle_lake *lake, const char *table,
                                            const needle_commit_options *opts, needle_commit **out,
                                            needle_error *err);

/* Adds rows in any order. Columns are matched by name, and a missing column is null. NEEDLE_EINVAL names an
 * unknown column, a null key, or a value that its column cannot hold exactly.
 * Ownership: takes `rows`, also on failure. Threads: one at a time for each commit. */
NEEDLE_API needle_status needle_commit_add(needle_commit *commit, struct ArrowArrayStream *rows,
                                           needle_error *err);

/* Removes parts of the table, by their `id` in needle_table_parts().
 * Ownership: borrows only. Threads: one at a time for each commit. */
NEEDLE_API needle_status needle_commit_remove(needle_commit *commit, const int64_t *parts, size_t count,
                                              needle_error *err);

/* Writes the rows as parts, and makes the whole commit visible at once. After NEEDLE_EUNAVAILABLE the commit
 * may or may not have taken effect, so make it again with the same id. After any other failure it has not
 * taken effect. `report` may be NULL. It gives `seq`, `id` and `repeated`, and counts what this call did in
 * `rows`, `parts_added` and `parts_removed`.
 * Ownership: the caller frees *report. Threads: one at a time for each commit. */
NEEDLE_API needle_status needle_commit_publish(needle_commit *commit, char **report, needle_error *err);

/* Discards the commit, and all that it has uploaded, unless it was published.
 * Ownership: takes `commit`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_commit_close(needle_commit *commit);

#ifdef __cplusplus
}
#endif
#endif
