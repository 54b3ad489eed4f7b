/* Sets of rows of one file. A row range is consecutive rows, and a set is a list of row ranges in rising
 * order that do not overlap. Postings, masks and hits all hold their rows in this form. */
#ifndef NEEDLE_BASE_ROW_RANGES_H
#define NEEDLE_BASE_ROW_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct {
    uint64_t first; /* counted from 0 over the whole file */
    uint64_t count; /* at least 1 */
} needle__row_range;

typedef struct {
    const needle__row_range *items;
    size_t count;
} needle__row_ranges;

/* Joins ranges that touch or overlap. They must be in order of their first rows. Returns how many remain. */
size_t needle__row_ranges_join(needle__row_range *row_ranges, size_t count);

/* Makes a set of any ranges, by sorting and joining them. Returns how many remain. */
size_t needle__row_ranges_order(needle__row_range *row_ranges, size_t count);

/* The position of the first range that ends after `row`. */
size_t needle__row_ranges_seek(needle__row_ranges row_ranges, uint64_t row);

/* Counts the ranges that the rows of `row_ranges` outside `mask` make, and writes up to `room` of them. */
size_t needle__row_ranges_subtract(needle__row_ranges row_ranges, needle__row_ranges mask,
                                   needle__row_range *out, size_t room);

/* Replaces *row_ranges by its rows outside `mask`, which may live in `arena`. False when out of memory. */
bool needle__row_ranges_hide(needle__row_ranges *row_ranges, needle__row_ranges mask, needle__arena *arena);

/* The number of rows in the set. */
uint64_t needle__row_ranges_rows(needle__row_ranges row_ranges);

/* For assertions: whether the ranges are in rising order, and none is empty or overlaps another. */
bool needle__row_ranges_are_ordered(needle__row_ranges row_ranges);

#endif
