/* Finds the minimum and maximum of some values, for Parquet's statistics, in the order that their logical
 * type defines. */
#ifndef NEEDLE_PARQUET_WRITE_BOUNDS_H
#define NEEDLE_PARQUET_WRITE_BOUNDS_H

#include "parquet/write/shred.h"

enum { NEEDLE__BOUND_MAX = 64 }; /* bytes; longer values are cut short */

/* The bounds of the values seen so far. {0} has seen none. */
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

/* Widens `bounds` to include the values from `first` up to `end`. If their dictionary `indices` are given,
 * each distinct value is compared only once: a value is skipped if its item of `seen` equals `stamp`, and
 * otherwise that item is set to `stamp`. */
void needle__out_bounds_add(needle__out_bounds *bounds, const needle__out_leaf *leaf,
                            const needle__out_values *values, size_t first, size_t end,
                            const uint32_t *indices, uint32_t *seen, uint32_t stamp);

/* Gives the bounds in their stored form. Returns false if the values have no bounds that can be stored. */
bool needle__out_bounds_store(const needle__out_bounds *bounds, const needle__out_leaf *leaf,
                              const needle__out_values *values, needle__out_bound *min,
                              needle__out_bound *max);

/* Changes a prefix, and may shorten it, so that it follows all values that start with it. Returns false if no
 * prefix does. */
bool needle__out_raise_prefix(uint8_t *bytes, size_t *size, bool text);

int needle__out_bounds_compare(const needle__out_leaf *leaf, needle__bytes a, needle__bytes b);

#endif
