#include "column/value_hash.h"

uint64_t needle__value_hash(const needle__column *column, size_t row, uint64_t seed)
{
    if (needle__column_is_null(column, row))
        return needle__hash("", 0, ~seed);
    switch (column->field->type) {
    case NEEDLE__BOOL:
        return needle__hash_number(needle__bit(column->data.data, row), seed);
    case NEEDLE__INT:
        return needle__hash_number((uint64_t)needle__column_int(column, row), seed);
    case NEEDLE__FLOAT:
        return needle__hash(&(double){needle__column_float(column, row)}, sizeof(double), seed);
    case NEEDLE__STRUCT:
        for (size_t i = 0; i < column->field->child_count; i++)
            seed = needle__value_hash(&column->children[i], row, seed);
        return seed;
    case NEEDLE__LIST:
    case NEEDLE__MAP: {
        const int32_t *offsets = needle__column_offsets(column);
        seed = needle__hash_number((uint64_t)(offsets[row + 1] - offsets[row]), seed);
        for (int32_t item = offsets[row]; item < offsets[row + 1]; item++)
            seed = needle__value_hash(column->children, (size_t)item, seed);
        return seed;
    }
    default: {
        needle__bytes value = needle__column_value(column, row);
        return needle__hash(value.next, value.left, seed);
    }
    }
}
