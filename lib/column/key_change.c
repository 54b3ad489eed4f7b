/* Finds the next row at which the key changes, by comparing the stored bytes of the key columns. */
#include "base/memory.h"
#include "column/key.h"

/* How many of the first `size` bytes agree. It reads whole words, for which a buffer's slack leaves room. */
static inline size_t common_prefix(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (size_t i = 0; i < size; i += 8) {
        uint64_t difference = needle__load64(a + i) ^ needle__load64(b + i);
        if (difference) {
            i += (size_t)__builtin_ctzll(difference) / 8;
            return i < size ? i : size;
        }
    }
    return size;
}

static size_t bits_next_change(const uint8_t *bits, size_t row, size_t end)
{
    uint64_t same = needle__bit(bits, row) ? UINT64_MAX : 0;
    for (size_t i = row; i < end; i = i / 8 * 8 + 64) {
        uint64_t difference = (needle__load64(bits + i / 8) ^ same) >> i % 8;
        if (difference) {
            i += (size_t)__builtin_ctzll(difference);
            return i < end ? i : end;
        }
    }
    return end;
}

static size_t bytes_next_change(const needle__column *column, size_t row, size_t end)
{
    const int32_t *offsets = needle__column_offsets(column);
    const uint8_t *data = column->data.data;
    int32_t size = offsets[row + 1] - offsets[row];
    size_t i = row + 1;
    if (size >= 8 && size <= 16) { /* two words that may overlap, held in registers */
        uint64_t head = needle__load64(data + offsets[row]), tail = needle__load64(data + offsets[i] - 8);
        while (i < end && offsets[i + 1] - offsets[i] == size &&
               needle__load64(data + offsets[i + 1] - 8) == tail && needle__load64(data + offsets[i]) == head)
            i++;
        return i;
    }
    while (i < end && offsets[i + 1] - offsets[i] == size &&
           (size == 0 || common_prefix(data + offsets[row], data + offsets[i], (size_t)size) == (size_t)size))
        i++;
    return i;
}

static size_t values_next_change(const needle__column *column, size_t row, size_t end)
{
    size_t width = column->field->width;
    if (needle__field_is_bytes(column->field))
        return bytes_next_change(column, row, end);
    if (column->field->type == NEEDLE__BOOL)
        return bits_next_change(column->data.data, row, end);
    if (width == 0)
        return end;
    /* Values are equal for as long as the data equals itself, shifted by one value. */
    const uint8_t *first = column->data.data + row * width;
    size_t same = common_prefix(first, first + width, (end - row - 1) * width);
    return row + 1 + (width & (width - 1) ? same / width : same >> __builtin_ctzll(width));
}

static size_t part_next_change(const needle__column *column, size_t row, size_t end)
{
    if (column->null_count == 0)
        return values_next_change(column, row, end);
    if (column->field->type == NEEDLE__NULL)
        return end;
    if (needle__bit(column->validity.data, row))
        end = values_next_change(column, row, end);
    return bits_next_change(column->validity.data, row, end);
}

size_t needle__key_next_change(const needle__column *const *parts, size_t part_count, size_t row)
{
    size_t length = parts[0]->length;
    if (part_count == 1)
        return part_next_change(parts[0], row, length);
    /* Windows that double keep a column that seldom changes from being scanned to its next change again
     * each time that another column changes. */
    for (size_t window = 4;; window *= 2) {
        size_t limit = length - row > window ? row + window : length, end = limit;
        for (size_t i = part_count; i-- > 0;)
            end = part_next_change(parts[i], row, end);
        if (end < limit || end == length)
            return end;
        row = end - 1;
    }
}
