/* The least and greatest of some values, in the order that their logical type defines. */
#ifndef NEEDLE_PARQUET_WRITE_BOUNDS_H
#define NEEDLE_PARQUET_WRITE_BOUNDS_H

#include "parquet/write/shred.h"

enum { NEEDLE__BOUND_MAX = 64 }; /* longer values are cut short */

/* {0} bounds nothing. */
typedef struct {
    uint32_t min, max; /* positions among the chunk's values */
    bool any;
    bool nan; /* readers disagree on where NaN sorts, so no bounds are written then */
} needle__out_bounds;

/* A bound as it is stored. */
typedef struct {
    uint8_t bytes[NEEDLE__BOUND_MAX];
    size_t size;
    bool exact;
} needle__out_bound;

/* Widens `bounds` to the values from `first` up to `end`. With their dictionary `indices`, it skips each
 * whose item of `seen` equals `stamp`, and sets that for the others. */
void needle__out_bounds_add(needle__out_bounds *bounds, const needle__out_leaf *leaf,
                            const needle__out_values *values, size_t first, size_t end,
                            const uint32_t *indices, uint32_t *seen, uint32_t stamp);

/* False if the values have no bounds that can be stored. */
bool needle__out_bounds_store(const needle__out_bounds *bounds, const needle__out_leaf *leaf,
                              const needle__out_values *values, needle__out_bound *min,
                              needle__out_bound *max);

int needle__out_bounds_compare(const needle__out_leaf *leaf, needle__bytes a, needle__bytes b);

#endif
