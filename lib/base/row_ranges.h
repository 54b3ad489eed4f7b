/* Sets of rows of one file, as runs in rising order that do not overlap. */
#ifndef NEEDLE_BASE_ROW_RANGES_H
#define NEEDLE_BASE_ROW_RANGES_H

#include <stdint.h>

typedef struct {
    uint64_t first; /* counted from 0 over the whole file */
    uint64_t count; /* at least 1 */
} needle__row_range;

#endif
