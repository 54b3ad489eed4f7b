/* Reads a part from its Parquet file alone, for when its sidecar is damaged. Only the pages' CRCs and the
 * catalog's record of the part can then prove the rows right. */
#ifndef NEEDLE_LAKE_READ_PART_SCAN_H
#define NEEDLE_LAKE_READ_PART_SCAN_H

#include "index/format/posting.h"
#include "lake/state/lake.h"
#include "lake/state/pin.h"
#include "parquet/scan.h"

/* Opens the file, and returns NEEDLE_ECORRUPT unless its footer agrees with the catalog. The caller closes
 * *out, also after a failure. */
needle_status needle__part_scan_open(const needle__pinned *pinned, const needle__part *part,
                                     needle__scan **out, const needle__control *control, needle_error *err);

/* Does what needle__part_hits_find_rows() does, by reading the key columns. */
needle_status needle__part_scan_find(const needle__pinned *pinned, const needle__part *part,
                                     needle__bytes packing_key, const needle__bytes *lookup_key,
                                     needle__arena *arena, needle__row_ranges *out,
                                     const needle__control *control, needle_error *err);

#endif
