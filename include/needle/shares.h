/* Building one index on many machines, under Spark or any other scheduler:
 *
 *     needle_shares_plan()      once             finds what to scan, and cuts it into shares
 *     needle_shares_scan()      for each share   reads its files, and writes their postings aside
 *     needle_shares_merge()     for each range   merges one range of key hashes from all shares
 *     needle_shares_publish()   once             adds the merged ranges to the index as one fragment
 *
 * The steps hand each other small JSON messages, and may run in any process that reaches the index's root. A
 * scan or a merge may be repeated, also at the same time: each attempt writes an object of its own, and only
 * the attempt whose message is passed on counts. A step fails with NEEDLE_ECONFLICT if another writer has
 * published since the plan. */
#ifndef NEEDLE_SHARES_H
#define NEEDLE_SHARES_H

#include <needle/index.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Plans a build. It takes `root`, `data` and `spec` as needle_index_build() does. `shares` and `ranges` are
 * upper bounds; 0 chooses by the size of the data. In *plan, `shares` and `ranges` are the numbers of scans
 * and of merges to run, and are both 0 if there is nothing to scan. `files` and `bytes` measure the input.
 * Ownership: the caller frees *plan. Threads: any. */
NEEDLE_API needle_status needle_shares_plan(const char *root, const char *const *data, size_t data_count,
                                            const needle_index_spec *spec, size_t shares, size_t ranges,
                                            const needle_job_options *opts, char **plan, needle_error *err);

/* Scans the files of one share. `share` counts from 0.
 * Ownership: the caller frees *scanned. Threads: any. */
NEEDLE_API needle_status needle_shares_scan(const char *plan, size_t share, const needle_job_options *opts,
                                            char **scanned, needle_error *err);

/* Merges one range of key hashes from all shares. `range` counts from 0. `scanned` holds one message for each
 * share, in any order.
 * Ownership: the caller frees *merged. Threads: any. */
NEEDLE_API needle_status needle_shares_merge(const char *plan, size_t range, const char *const *scanned,
                                             size_t scanned_count, const needle_job_options *opts,
                                             char **merged, needle_error *err);

/* Publishes the merged ranges as one fragment. `merged` holds one message for each range, in any order. Call
 * this even when there was nothing to scan, because files may have been deleted. `report` may be NULL, and is
 * that of needle_index_build().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_shares_publish(const char *plan, const char *const *merged,
                                               size_t merged_count, const needle_job_options *opts,
                                               char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
