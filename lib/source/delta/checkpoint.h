/* Reads a checkpoint, which holds the whole state of a table at one version ("Checkpoints"). Its rows become
 * the JSON that a commit would hold, so that actions.h serves both. */
#ifndef NEEDLE_SOURCE_DELTA_CHECKPOINT_H
#define NEEDLE_SOURCE_DELTA_CHECKPOINT_H

#include "source/delta/log_listing.h"

/* Fills an empty snapshot from the parts of one checkpoint, and from its sidecar files. */
needle_status needle__delta_checkpoint_load(const needle__delta_table *table,
                                            const needle__delta_log_file *parts, size_t part_count,
                                            needle__delta_snapshot *snapshot, needle_error *err);

#endif
