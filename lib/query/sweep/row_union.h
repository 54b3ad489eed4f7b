/* The union of the rows that several units want of one file, and the place of each unit's rows in it.
 *
 * Where the rows are dense, a bitmap over the file's rows orders them, and counting its bits gives a row's
 * place. Where they are sparse, their ranges are sorted and searched. {0} is an empty union, and it keeps
 * its buffers from file to file. */
#ifndef NEEDLE_QUERY_SWEEP_ROW_UNION_H
#define NEEDLE_QUERY_SWEEP_ROW_UNION_H

#include "query/query_internal.h"

typedef struct {
    needle__buf ranges; /* needle__row_range; they rise and do not touch */
    needle__buf bitmap; /* uint64 words; empty if the rows are sparse */
    needle__buf before; /* uint32: the rows before each word of the bitmap, or else before each range */
    uint32_t rows;
} needle__row_union;

/* Makes the union of `count` units of one file, which `chosen` names among `units`. Together they must have
 * fewer than 2^32 rows. Returns false when out of memory. */
bool needle__row_union_make(needle__row_union *set, const needle__unit *units, const uint32_t *chosen,
                            size_t count);

static inline needle__row_ranges needle__row_union_ranges(const needle__row_union *set)
{
    return (needle__row_ranges){(const needle__row_range *)set->ranges.data,
                                set->ranges.size / sizeof(needle__row_range)};
}

/* For each row of one of those units, writes `base` plus the number of the union's rows before it. */
void needle__row_union_places(const needle__row_union *set, const needle__unit *unit, uint32_t base,
                              uint32_t *places);

void needle__row_union_release(needle__row_union *set);

#endif
