/* Brings a snapshot to the newest version of the log, by reading as little of the log as possible. */
#ifndef NEEDLE_SOURCE_DELTA_REPLAY_H
#define NEEDLE_SOURCE_DELTA_REPLAY_H

#include "source/delta/snapshot.h"

/* `snapshot` is {0}, or an earlier one of this folder. If the log still holds that version and all commits
 * after it, only those commits are read. Otherwise the snapshot starts anew, from the newest checkpoint. The
 * result is settled. Release it also after a failure. */
needle_status needle__delta_replay(const needle__delta_table *table, needle__delta_snapshot *snapshot,
                                   needle_error *err);

#endif
