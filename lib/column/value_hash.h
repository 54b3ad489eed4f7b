/* Hashing the values of columns, whatever the widths of their numbers. Lakes store sums of these hashes. */
#ifndef NEEDLE_COLUMN_VALUE_HASH_H
#define NEEDLE_COLUMN_VALUE_HASH_H

#include "base/hash.h"
#include "column/column.h"

static inline uint64_t needle__hash_number(uint64_t number, uint64_t seed)
{
    return needle__hash(&number, sizeof number, seed);
}

uint64_t needle__value_hash(const needle__column *column, size_t row, uint64_t seed);

#endif
