/* Scanning many files in parallel, with checkpoints.
 *
 * A long scan works in rounds. Each round but the last ends by writing its builder as a checkpoint, which
 * is a fragment that no registry names. At the end all checkpoints are merged into the last round's
 * builder, including those that an interrupted build left behind. */
#ifndef NEEDLE_INDEX_BUILD_PARALLEL_SCAN_H
#define NEEDLE_INDEX_BUILD_PARALLEL_SCAN_H

#include "index/build/diff.h"

/* Scans files into a new builder, where they are numbered by their positions. If `resumed` is not NULL,
 * the scan writes checkpoints, and counts the files that earlier checkpoints supplied. Close *out also
 * after a failure. */
needle_status needle__update_scan(needle__update *update, needle_store *store,
                                  const needle__pending_file *files, size_t count, uint64_t *resumed,
                                  needle__builder **out, needle_error *err);

/* Writes a checkpoint of `count` files without deletes, which row indexers gave to `builder` while the files
 * were written. The next build takes from it those that the source has by then. */
needle_status needle__update_checkpoint(needle__update *update, needle__builder *builder, size_t count,
                                        needle_error *err);

#endif
