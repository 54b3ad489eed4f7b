/* The upkeep of managed tables: compaction, erasure, retention, garbage collection and repair. Any number of
 * threads and processes may run these at once. A job whose commit conflicts with another plans again. Every
 * `report` may be NULL, except that of needle_lake_verify(). */
#ifndef NEEDLE_UPKEEP_H
#define NEEDLE_UPKEEP_H

#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    NEEDLE_COMPACT_FINAL = 1 /* leave each partition as a single sorted run, cold or not */
};

typedef struct {
    size_t struct_size;
    const char *table; /* NULL: every table */
    const needle_hooks *hooks;
    uint64_t memory_bytes; /* default 1 GiB */
    uint64_t threads;      /* default: every core */
    uint64_t flags;        /* NEEDLE_COMPACT_* */
} needle_compact_options;

/* Compacts tables. It applies retention, rewrites the parts that have masked rows, and merges sorted runs
 * until no merge is due. It also rewrites the parts that still hold a dropped column or lack checksums.
 *
 * A part that cannot be read does not fail the call: its sorted run is left unmerged, and the other work goes
 * on. Reports `ok`, `commits`, `conflicts`, `parts_read`, `parts_written`, `rows_written`, `bytes_read`,
 * `bytes_written`, `masked_parts_rewritten`, `seconds`, and `problems`, each with `table`, `error` and a
 * `message` that names the part.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_compact(needle_lake *lake, const needle_compact_options *opts,
                                             char **report, needle_error *err);

typedef struct {
    size_t struct_size;
    const char *table; /* a view, or a table for all of its views; NULL: every view */
    const needle_hooks *hooks;
    uint64_t memory_bytes; /* default 1 GiB */
    uint64_t threads;      /* default: every core */
} needle_materialize_options;

/* Brings materialized views up to date, which makes reading them cheaper and changes no answer. A partition
 * that cannot be read is left behind, as in compaction. Reports `ok`, `commits`, `conflicts`, `rows_read` of
 * sources, `parts_written`, `rows_written`, `bytes_written`, `seconds` and `problems`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_materialize(needle_lake *lake, const needle_materialize_options *opts,
                                                 char **report, needle_error *err);

/* Erases one lookup key in a namespace. One commit hides its rows, and the dead letters that name it, from
 * every reader. Compaction and garbage collection then destroy them. Rows committed later are new data.
 * A `key` whose `data` is NULL is NEEDLE_EINVAL. `namespace_id` may be {NULL, 0} in a table where a key is
 * its own namespace, and `hooks` may be NULL. Reports as needle_lake_receipt() does.
 * If a part is too damaged to be searched, the rows in the other parts are hidden, and the call fails with no
 * receipt: salvage the part, and erase again. Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_erase_key(needle_lake *lake, const char *table, needle_text namespace_id,
                                               needle_text key, const needle_hooks *hooks, char **report,
                                               needle_error *err);

/* Erases all of a namespace's rows in a table, as needle_lake_erase_key() does for one key. It also removes
 * the namespace's logical tables over that table and its retention period.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_erase_namespace(needle_lake *lake, const char *table,
                                                     needle_text namespace_id, const needle_hooks *hooks,
                                                     char **report, needle_error *err);

/* What to erase. It needs `table`, and a namespace, a key, or both. A key alone is enough only in a table
 * whose lookup key is its packing key. */
typedef struct {
    size_t struct_size;
    const char *table;
    needle_text namespace_id; /* {NULL, 0}: not given */
    needle_text key;          /* likewise, and then the whole namespace goes */
    const needle_hooks *hooks;
} needle_erase_options;

/* Does what needle_lake_erase_key() does if a key is given, and otherwise what needle_lake_erase_namespace()
 * does. Prefer those calls, with which a key that was left out by mistake cannot erase a namespace.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_erase(needle_lake *lake, const needle_erase_options *opts, char **report,
                                           needle_error *err);

/* Reports how far an erasure has come: `id`, `table`, `state` ("hidden", "rewritten" or "destroyed"), `rows`,
 * `hidden_at`, `rewritten_at`, `destroyed_at`, `held_by`, `dead_letters_expire_at` and
 * `dead_letters_kept_seconds`. For a lake in a bucket it asks the store, and `bucket` gives its `versioning`
 * and on GCS or Azure its `soft_delete`. `warnings` has a sentence if no row matched, and one for each way in
 * which the bucket or a Postgres catalog may keep what was deleted. The report names no key. With an `id` of
 * 0, it lists all erasures that are not yet destroyed under `erasures`. Ownership: the caller frees *report.
 * Threads: any. */
NEEDLE_API needle_status needle_lake_receipt(needle_lake *lake, uint64_t id, char **report,
                                             needle_error *err);

/* Gives a namespace a retention period, such as "30d", that is no longer than its table's. NULL or "none"
 * gives the namespace its table's period. The unit "m" is NEEDLE_EINVAL: minutes are "min", and months are
 * given in days.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_namespace_set_retention(needle_lake *lake, const char *table,
                                                        needle_text namespace_id, const char *period,
                                                        needle_error *err);

/* Applies retention now, to one table, or to all if `table` is NULL. Compaction and garbage collection apply
 * it too. Reports `parts_expired`, `parts_masked` and `rows_expired`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_expire(needle_lake *lake, const char *table, const needle_hooks *hooks,
                                            char **report, needle_error *err);

enum {
    NEEDLE_GC_NO_GRACE = 1,  /* a grace period of 0 */
    NEEDLE_GC_RECONCILE = 2, /* also list the store, for parts that the catalog does not know */
    NEEDLE_GC_DRY_RUN = 4    /* change nothing, and list what would go under `objects` */
};

typedef struct {
    size_t struct_size;
    const needle_hooks *hooks;
    uint64_t flags;          /* NEEDLE_GC_* */
    uint64_t grace_seconds;  /* for which a removed part stays, for queries in flight; default 900 */
    uint64_t upload_seconds; /* of silence, after which a writer is given up; default 3600 */
    uint64_t cursor_seconds; /* for which a cursor may stall before it is dropped; default 7 days */
} needle_gc_options;

/* Collects garbage: applies retention, and deletes removed parts and abandoned uploads. It deletes no part
 * whose removal some cursor has yet to read. Reports `parts_deleted`, `bytes_deleted`, `parts_waiting`,
 * `uploads_swept`, `strays_deleted`, `cursors_expired`, `erasures_destroyed`, and the fields of
 * needle_lake_expire().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_gc(needle_lake *lake, const needle_gc_options *opts, char **report,
                                        needle_error *err);

/* A scheduler that keeps a lake in shape, as the daemon does. It runs each of its jobs when the lake has new
 * commits, and also at an interval, because partitions go cold and rows expire with time alone. A job that
 * fails is tried again after a pause that doubles from 250 ms to 30 s. A damaged part and a read-only
 * Postgres catalog count as failures. */
typedef struct needle_upkeep needle_upkeep;

enum {
    NEEDLE_UPKEEP_COMPACT = 1,     /* needle_lake_compact() */
    NEEDLE_UPKEEP_MATERIALIZE = 2, /* needle_lake_materialize() */
    NEEDLE_UPKEEP_GC = 4           /* needle_lake_gc() */
};

typedef struct {
    size_t struct_size;
    uint64_t jobs;               /* NEEDLE_UPKEEP_*; 0: all of them */
    const needle_hooks *hooks;   /* copied; its context must live as long as the scheduler */
    uint64_t interval_ms;        /* the longest time between two passes of a job; default 60,000 */
    uint64_t memory_bytes;       /* for compaction and for views; default 1 GiB */
    uint64_t threads;            /* default: every core */
    const needle_gc_options *gc; /* copied, except for its hooks; NULL: the defaults */
} needle_upkeep_options;

/* What one step did. The caller sets `struct_size`. */
typedef struct {
    size_t struct_size;
    uint64_t wait_ms;       /* until the next step is due */
    uint64_t parts_read;    /* by compaction */
    uint64_t parts_written; /* by compaction */
    uint64_t parts_deleted; /* by garbage collection */
    uint64_t uploads_swept; /* abandoned uploads that garbage collection deleted */
} needle_upkeep_result;

/* Makes a scheduler, which starts no thread and does no work until it is stepped or run. `opts` may be NULL.
 * Ownership: the caller closes *out, before it closes `lake`. Threads: any. */
NEEDLE_API needle_status needle_upkeep_open(needle_lake *lake, const needle_upkeep_options *opts,
                                            needle_upkeep **out, needle_error *err);

/* Runs the jobs that are due, for a program that has an event loop or timers of its own. If a job fails, the
 * others still run, and the call returns the first failure. It fills *result in either case.
 * Ownership: borrows only. Threads: one at a time for each scheduler. */
NEEDLE_API needle_status needle_upkeep_step(needle_upkeep *upkeep, needle_upkeep_result *result,
                                            needle_error *err);

/* Steps and sleeps until the `cancelled` hook returns nonzero, and then returns NEEDLE_ECANCELLED. A job's
 * failure goes to the `log` hook as a warning, and does not end the call.
 * Ownership: borrows only. Threads: one at a time for each scheduler. */
NEEDLE_API needle_status needle_upkeep_run(needle_upkeep *upkeep, needle_error *err);

/* Closes a scheduler. It accepts NULL.
 * Ownership: takes `upkeep`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_upkeep_close(needle_upkeep *upkeep);

/* Reports what upkeep has to do: `backlog_parts` and `backlog_bytes` that are due for compaction,
 * `write_amplification` over the last 10,000 commits, `pending_erasures`, `oldest_erasure_seconds`,
 * `garbage_parts`, `garbage_bytes`, `view_partitions_behind`, `parts_without_checksums` and
 * `parts_with_dropped_columns`. Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_backlog(needle_lake *lake, uint64_t timeout_ms, char **report,
                                             needle_error *err);

/* Checks that the Parquet file and the sidecar of every live part exist and have the right size. With
 * NEEDLE_VERIFY_DEEP it checks every byte of them. The call succeeds even if it finds problems. Reports `ok`,
 * `parts_checked`, `bytes_checked` and `problems`, with `error`, `table`, `part`, `path` and `message` for
 * each object. It changes nothing. `hooks` may be NULL.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_verify(needle_lake *lake, uint32_t flags, const needle_hooks *hooks,
                                            char **report, needle_error *err);

enum {
    NEEDLE_SALVAGE_DROP = 1,   /* give up all rows of `part`, if it is damaged */
    NEEDLE_SALVAGE_DRY_RUN = 2 /* change nothing, and report what would be lost */
};

typedef struct {
    size_t struct_size;
    const char *table; /* with its views and dead letters; NULL: every table */
    const char *part;  /* a part's name, its id in decimal, or the path of its object; NULL: every part */
    const needle_hooks *hooks;
    uint64_t memory_bytes; /* default 1 GiB */
    uint64_t threads;      /* default: every core */
    uint64_t flags;        /* NEEDLE_SALVAGE_* */
} needle_salvage_options;

/* Checks every byte of the parts, and replaces each damaged part by its rows that can be proved right. The
 * other rows are lost permanently. Erased rows stay erased, and views are computed again. Reports `ok`,
 * `dry_run`, `parts_checked`, `rows_kept`, `rows_lost`, `problems` as compaction does, and `parts`, each with
 * `table`, `part`, `rows_kept`, `rows_lost` and an `action`: "rewritten", "dropped" or "recomputed".
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_lake_salvage(needle_lake *lake, const needle_salvage_options *opts,
                                             char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
