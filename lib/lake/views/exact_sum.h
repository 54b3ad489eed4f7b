/* Exact sums, so that a view's result is the same however its rows were batched, folded and ordered.
 *
 * A total is a two's complement integer that is too wide to overflow. Its unit is the last digit of an
 * integer or a decimal. For floats the unit is 2^-1074, of which every finite float is a multiple.
 *
 * A part stores a total as a varint of the number of values, a byte of flags (1: a NaN was added, 2: +inf, 4:
 * -inf), a varint of the number of low bytes that are 0, and then the other bytes, lowest first. High bytes
 * that only repeat the sign are left out. The format_version of the view's spec covers this encoding. */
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

/* Adds a stored total. Returns false if the bytes are not a valid total. */
bool needle__exact_sum_merge(needle__exact_sum *total, const needle__field *of, needle__bytes stored);

void needle__exact_sum_store(const needle__exact_sum *total, const needle__field *of, needle__buf *out);

/* Writes a total of at least one value as type `as`, or returns false if that type cannot hold it. A sum of
 * floats is rounded once, to the nearest float. */
bool needle__exact_sum_value(const needle__exact_sum *total, const needle__field *of, const needle__field *as,
                             uint8_t *out);
double needle__exact_sum_mean(const needle__exact_sum *total, const needle__field *of);

#endif
