/* Finding the live parts whose objects are missing or damaged. It changes nothing, and takes no lock: a part
 * that fails its check is damaged only if it is still live afterwards. */
#ifndef NEEDLE_LAKE_MAINTENANCE_VERIFY_H
#define NEEDLE_LAKE_MAINTENANCE_VERIFY_H

#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"

typedef struct {
    needle__table_def *table;
    needle__live_part *part;
    needle_error *problems[2]; /* for each needle__part_object; NULL: it is sound */
} needle__checked_part;

typedef struct {
    needle_lake *lake;
    const needle__control *control;
    bool deep;        /* read every byte, rather than only look for the objects */
    const char *only; /* NULL, or a part's id, or text that holds its name, such as its path */
    size_t threads;

    /* The result. */
    needle__checked_part *damaged;
    size_t damaged_count, damaged_capacity;
    uint64_t parts_checked, bytes_checked;
} needle__lake_verify;

/* The caller releases the check, also after a failure. */
needle_status needle__lake_verify_run(needle__lake_verify *check, const needle__table_set *tables,
                                      needle_error *err);
void needle__lake_verify_release(needle__lake_verify *check);

#endif
