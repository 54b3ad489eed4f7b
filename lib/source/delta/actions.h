/* Applies the actions of commits and checkpoints to a snapshot. Actions and members that a reader does not
 * need are ignored, change data files among them. */
#ifndef NEEDLE_SOURCE_DELTA_ACTIONS_H
#define NEEDLE_SOURCE_DELTA_ACTIONS_H

#include "source/delta/snapshot.h"

typedef struct {
    const needle__delta_table *table;
    needle__delta_snapshot *snapshot;
    /* NULL for a commit. For a checkpoint, an array that collects its sidecar actions. */
    json_t *sidecars;
} needle__delta_target;

/* `action` is an object whose member names the kind of action. */
needle_status needle__delta_apply(const needle__delta_target *target, const json_t *action,
                                  needle_error *err);

/* Applies a file that has an action on each line. */
needle_status needle__delta_apply_lines(const needle__delta_target *target, needle__bytes text,
                                        needle_error *err);

#endif
