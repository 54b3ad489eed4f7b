/* Deciding where a merge's parts end.
 *
 * `packed` fills each to the target size, and `separated` also ends one at each tenant. `by_size` packs, but
 * gives a tenant that would fill a quarter of a file its own. Sizes are judged in rows, from the inputs'
 * bytes a row, since a part's true size shows only as its row groups are written. */
#ifndef NEEDLE_LAKE_MAINTENANCE_PLACEMENT_H
#define NEEDLE_LAKE_MAINTENANCE_PLACEMENT_H

#include "lake/maintenance/compaction_picker.h"
#include "lake/state/pin.h"
#include "lake/write/part_write.h"

typedef struct {
    const needle__pinned *pinned;
    const needle__merge_plan *plan;
    needle__part_writer *writer;
    const needle__control *control;
    size_t packing_key; /* its position in a batch */
    uint64_t file_rows; /* that fill a part */
    uint64_t rows;      /* in the current part */
    bool alone;         /* the current tenant has parts of its own */
    bool started;
    needle__buf tenant; /* the last row's */
    needle__buf key;
    needle__column slice;
} needle__part_placer;

/* The arguments must outlive it. Release it also after a failure. */
needle_status needle__placement_init(needle__part_placer *p, const needle__pinned *pinned,
                                     const needle__merge_plan *plan, needle__part_writer *writer,
                                     const needle__control *control, needle_error *err);
needle_status needle__placement_add(needle__part_placer *p, const needle__column *batch, needle_error *err);
void needle__placement_release(needle__part_placer *p);

#endif
