/* Decides where the output of a merge is cut into parts, by the table's setting `placement`.
 *
 * `packed` fills each part to the target size. `separated` also starts a new part for each tenant. `by_size`
 * packs, but a tenant that would fill a quarter of a part gets parts of its own. Sizes are estimated in rows,
 * from the inputs' bytes per row, since a part's true size shows only as its row groups are written. */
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
    size_t packing_key; /* the packing key's position in a batch */
    uint64_t file_rows; /* how many rows fill a part */
    uint64_t rows;      /* how many rows the current part has */
    bool alone;         /* the current tenant has parts of its own */
    bool started;
    needle__buf tenant; /* the packing key of the last row */
    needle__buf key;
    needle__column slice;
} needle__part_placer;

/* The arguments must outlive the placer. Release the placer also after a failure. */
needle_status needle__placement_init(needle__part_placer *p, const needle__pinned *pinned,
                                     const needle__merge_plan *plan, needle__part_writer *writer,
                                     const needle__control *control, needle_error *err);
needle_status needle__placement_add(needle__part_placer *p, const needle__column *batch, needle_error *err);
void needle__placement_release(needle__part_placer *p);

#endif
