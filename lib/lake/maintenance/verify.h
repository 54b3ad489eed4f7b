/* Finds the live parts whose objects are missing or damaged. It changes nothing and takes no lock, so a part
 * that fails its check counts as damaged only if it is still live afterwards. */
#ifndef NEEDLE_LAKE_MAINTENANCE_VERIFY_H
#define NEEDLE_LAKE_MAINTENANCE_VERIFY_H

#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"

typedef struct {
    needle__table_def *table;
    needle__live_part *part;
    needle_error *problems[2]; /* indexed by needle__part_object; NULL if that object is sound */
} needle__checked_part;

typedef struct {
    needle_lake *lake;
    const needle__control *control;
    bool deep; /* read every byte, rather than only look for the objects */
    /* If set, checks only the part that has this id, or whose name is in this text, such as a path. */
    const char *only;
    size_t threads;

    /* The result. */
    needle__checked_part *damaged;
    size_t damaged_count, damaged_capacity;
    uint64_t parts_checked, bytes_checked;
} needle__lake_verify;

/* Checks the tables' parts. The caller releases `check`, also after a failure. */
needle_status needle__lake_verify_run(needle__lake_verify *check, const needle__table_set *tables,
                                      needle_error *err);
void needle__lake_verify_release(needle__lake_verify *check);

#endif
