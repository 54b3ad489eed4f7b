/* Guesses from the file map how long the cursor will take over some rows of a leaf. The guess decides whether
 * a read is worth sharing among threads, and in which order, so it is cheap and may be off by a few times. */
#ifndef NEEDLE_PARQUET_READ_COST_H
#define NEEDLE_PARQUET_READ_COST_H

#include "base/row_ranges.h"
#include "parquet/page/window.h"

/* Returns nanoseconds. A damaged map costs nothing here, and is left for the cursor to report. */
uint64_t needle__read_cost(const needle__leaf_map *map, needle__row_ranges rows, uint64_t row_count,
                           const needle__page_input *input);

#endif
