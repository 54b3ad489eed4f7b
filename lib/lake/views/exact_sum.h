/* Exact sums, so that a result is the same however its rows were batched, folded and ordered.
 *
 * A total is an integer in two's complement, too wide to overflow. It counts the last digit of an integer or
 * a decimal, or for floats 2^-1074, of which every finite one is a multiple. In a part it is stored as a
 * varint of the number of values, a byte of flags (1: a NaN was added, 2: +inf, 4: -inf), a varint of the
 * number of low bytes that are 0, and then its other bytes, lowest first, less those at the top that repeat
 * its sign. The format_version of the view's spec covers this form. */
#ifndef NEEDLE_LAKE_VIEWS_EXACT_SUM_H
#define NEEDLE_LAKE_VIEWS_EXACT_SUM_H

#include "column/column.h"

enum { NEEDLE__EXACT_LIMBS = 4, NEEDLE__FLOAT_LIMBS = 34 };

/* All zeros is a total of nothing. */
typedef struct {
    uint64_t count;
    uint64_t flags;
    uint64_t limbs[]; /* the lowest first */
} needle__exact_sum;

/* Each function takes `of`, the type of the values that are added. */
static inline size_t needle__exact_sum_limbs(const needle__field *of)
{
    return of->type == NEEDLE__FLOAT ? NEEDLE__FLOAT_LIMBS : NEEDLE__EXACT_LIMBS;
}

static inline size_t needle__exact_sum_size(const needle__field *of)
{
    return sizeof(needle__exact_sum) + needle__exact_sum_limbs(of) * sizeof(uint64_t);
}

/* Adds a value that is not null. */
void needle__exact_sum_add(needle__exact_sum *total, const needle__column *values, size_t row);

/* Adds a stored total; false if the bytes are none. */
bool needle__exact_sum_merge(needle__exact_sum *total, const needle__field *of, needle__bytes stored);

void needle__exact_sum_store(const needle__exact_sum *total, const needle__field *of, needle__buf *out);

/* Writes the value of a total of at least one, as a sum of type `as`; false if that cannot hold it. A sum of
 * floats is rounded once, to the nearest. */
bool needle__exact_sum_value(const needle__exact_sum *total, const needle__field *of, const needle__field *as,
                             uint8_t *out);
double needle__exact_sum_mean(const needle__exact_sum *total, const needle__field *of);

#endif
