/* Builds the commits that only hide rows, for erasure and retention. Such a commit widens the masks of some
 * parts, and drops the parts that have no visible row left. */
#ifndef NEEDLE_LAKE_MAINTENANCE_MASKING_H
#define NEEDLE_LAKE_MAINTENANCE_MASKING_H

#include "index/format/posting.h"
#include "lake/state/pin.h"

/* The rows that a search of a part found. Masks only widen, so the number of visible rows identifies the mask
 * that the part had then. */
typedef struct {
    int64_t part;
    uint64_t visible_rows;
    needle__row_ranges rows;
} needle__found_rows;

/* Parts to drop and masks to widen, gathered for one commit. {0} is empty. */
typedef struct {
    needle__arena arena;
    int64_t *dropped;
    size_t dropped_count, dropped_capacity;
    needle__mask *masks;
    size_t mask_count, mask_capacity;
    uint64_t rows;
    needle__found_rows *findings; /* the first `recalled` items are from before a restart, and are sorted */
    size_t finding_count, finding_capacity, recalled;
} needle__masking;

needle_status needle__masking_drop_part(needle__masking *h, const needle__part *part, needle_error *err);

/* Hides a tenant's rows in a part or, with `lookup_key`, only that key's rows. A part that has no row left is
 * dropped, and a part that holds nothing else is dropped without being opened. If the sidecar is damaged, the
 * Parquet file is searched instead. */
needle_status needle__masking_hide_rows(needle__masking *h, const needle__pinned *pinned,
                                        needle__live_part *part, needle__bytes packing_key,
                                        const needle__bytes *lookup_key, const needle__control *control,
                                        needle_error *err);

/* Commits the masks and the drops. `commit` supplies the commit's other members. */
needle_status needle__masking_commit(needle__masking *h, needle_lake *lake, needle__commit commit,
                                     uint64_t *seq, const needle__control *control, needle_error *err);

/* Forgets the masks and the drops, for another attempt to hide the same key. That attempt opens only the
 * parts that have changed. */
void needle__masking_restart(needle__masking *h);
void needle__masking_release(needle__masking *h);

#endif
