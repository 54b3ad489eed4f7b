#include "query/cursor/row_hash.h"

#include "base/hash.h"
#include "column/key_form.h"
#include "column/names.h"

static uint64_t hash_value(const needle__column *column, size_t row, uint64_t seed, needle__match match,
                           needle__buf *scratch)
{
    if (needle__column_is_null(column, row))
        return 0;
    if (needle__field_is_bytes(column->field)) {
        needle__bytes value = needle__column_value(column, row);
        return needle__hash(value.next, value.left, seed);
    }
    if (!needle__field_is_nested(column->field)) {
        scratch->size = 0;
        needle__key_put_value(column, row, true, scratch);
        return needle__hash(scratch->data, scratch->size, seed);
    }

    uint64_t hash = 0;
    if (column->field->type == NEEDLE__STRUCT) {
        for (size_t i = 0; i < column->field->child_count; i++)
            hash += needle__row_hash(&column->children[i], row, match, scratch);
    } else {
        const int32_t *offsets = needle__column_offsets(column);
        for (int32_t item = offsets[row]; item < offsets[row + 1]; item++) {
            uint64_t own = hash_value(column->children, (size_t)item, 0, match, scratch);
            hash = needle__hash(&own, sizeof own, hash);
        }
    }
    return needle__hash(&hash, sizeof hash, seed);
}

uint64_t needle__row_hash(const needle__column *column, size_t row, needle__match match, needle__buf *scratch)
{
    const needle__field *field = column->field;
    bool by_id = match == NEEDLE__BY_ID && field->has_id;
    return hash_value(column, row, by_id ? (uint64_t)field->id : needle__name_hash(field->name), match,
                      scratch);
}
