/* Keeping an index current. A follower polls the index's source, which is plain files or a Delta or Iceberg
 * table, and publishes what has changed. Any number of followers, in any processes, may share one index. */
#ifndef NEEDLE_FOLLOW_H
#define NEEDLE_FOLLOW_H

#include <needle/iceberg.h>
#include <needle/index.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct needle_follower needle_follower;

typedef struct {
    size_t struct_size;
    /* The source, as needle_index_build() or needle_iceberg_index() takes it. With neither, it is the source
     * that the index remembers. */
    const char *const *data;
    size_t data_count;
    const needle_iceberg_table *table;
    const needle_index_spec *spec; /* may be NULL if the index exists */
    needle_store *store;
    uint64_t interval_ms; /* from one poll to the next; default 2,000 */
    /* How long plain files must stay as they are before a change is published; default 2,000. A merged file
     * whose inputs are still there is held back for up to 300 times as long. */
    uint64_t settle_ms;
    uint64_t memory_bytes; /* these two as in needle_job_options */
    uint64_t threads;
} needle_follow_options;

/* Makes a follower of the index at `root`, and reads nothing yet. The index is built if it is missing.
 * Ownership: the caller closes *out, and keeps `data`, `table` and `spec` alive until then. Threads: any. */
NEEDLE_API needle_status needle_follower_open(const char *root, const needle_follow_options *opts,
                                              needle_follower **out, needle_error *err);

/* Closes a follower.
 * Ownership: takes `follower`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_follower_close(needle_follower *follower);

/* Polls until it has published a change, and reports as needle_index_build() does. The first call also
 * returns once it finds the index up to date. Call it in a loop, until `hooks` makes it fail with
 * NEEDLE_ECANCELLED.
 *
 * It logs other failures and tries again, unless they show that the options are wrong: NEEDLE_EINVAL before
 * the first success, or a source that cannot be found or used to build a missing index. `hooks` and `report`
 * may be NULL. Ownership: the caller frees *report. Threads: one at a time. */
NEEDLE_API needle_status needle_follower_next(needle_follower *follower, const needle_hooks *hooks,
                                              char **report, needle_error *err);

/* Polls once, for a caller that has a scheduler of its own, and returns any failure. *report is NULL if the
 * source is unchanged or has not settled, or if another writer holds the index. `report` may be NULL.
 * Ownership: the caller frees *report. Threads: as needle_follower_next(), and not during it. */
NEEDLE_API needle_status needle_follower_poll(needle_follower *follower, const needle_hooks *hooks,
                                              char **report, needle_error *err);

/* Reports `polls`, `updates`, `failures`, `error` (that of the last poll, or null), `files_skipped`,
 * `current` (whether the last poll left nothing to publish) and `lag_seconds`. The lag is 0 while the index
 * is current and polls are on time. Otherwise it is the time since the index was last known to match its
 * source. Ownership: the caller frees *report. Threads: any, also during the calls above. */
NEEDLE_API needle_status needle_follower_stats(needle_follower *follower, char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
