/* Grows, truncates and copies columns. Each append fills in the values first and commits the rows last. */
#include "column/column.h"

#include <math.h>

#include "base/memory.h"

needle_status needle__column_init(needle__column *column, const needle__field *field, needle_error *err)
{
    *column = (needle__column){.field = field};
    if (field->child_count == 0)
        return NEEDLE_OK;
    column->children = needle__calloc(field->child_count, sizeof *column->children);
    needle_status st = column->children ? NEEDLE_OK : needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < field->child_count; i++)
        st = needle__column_init(&column->children[i], &field->children[i], err);
    if (st != NEEDLE_OK)
        needle__column_release(column);
    return st;
}

static size_t child_count(const needle__column *column)
{
    return column->children ? column->field->child_count : 0;
}

void needle__column_clear(needle__column *column)
{
    column->length = column->null_count = 0;
    column->validity.size = column->offsets.size = column->data.size = 0;
    column->validity.failed = column->offsets.failed = column->data.failed = false;
    for (size_t i = 0; i < child_count(column); i++)
        needle__column_clear(&column->children[i]);
}

void needle__column_release(needle__column *column)
{
    for (size_t i = 0; i < child_count(column); i++)
        needle__column_release(&column->children[i]);
    free(column->children);
    free(column->validity.data);
    free(column->offsets.data);
    free(column->data.data);
    *column = (needle__column){0};
}

void needle__column_truncate(needle__column *column, size_t length)
{
    if (length == 0)
        needle__column_clear(column);
    if (length == 0 || length > column->length)
        return;
    if (column->field->type == NEEDLE__NULL) {
        column->null_count = length;
    } else if (column->null_count > 0) {
        size_t cut = column->length - length;
        column->null_count -= cut - needle__bits_count(column->validity.data, length, cut);
        needle__bits_truncate(&column->validity, column->null_count > 0 ? length : 0);
    }
    column->length = length;
    size_t items = length;
    if (needle__column_has_offsets(column)) {
        items = (size_t)needle__column_offsets(column)[length];
        column->offsets.size = (length + 1) * sizeof(int32_t);
    }
    if (column->field->type == NEEDLE__BOOL)
        needle__bits_truncate(&column->data, length);
    else
        column->data.size = needle__field_is_bytes(column->field) ? items : length * column->field->width;
    for (size_t i = 0; i < child_count(column); i++)
        needle__column_truncate(&column->children[i], items);
}

size_t needle__column_bytes(const needle__column *column)
{
    size_t bytes = column->validity.size + column->offsets.size + column->data.size;
    for (size_t i = 0; i < child_count(column); i++)
        bytes += needle__column_bytes(&column->children[i]);
    return bytes;
}

int64_t needle__column_int(const needle__column *column, size_t row)
{
    const uint8_t *p = column->data.data + row * column->field->width;
    bool is_signed = column->field->type != NEEDLE__UINT;
    switch (column->field->width) {
    case 8:
        return (int64_t)needle__load64(p);
    case 4:
        return is_signed ? (int64_t)(int32_t)needle__load32(p) : (int64_t)needle__load32(p);
    case 2:
        return is_signed ? (int16_t)(p[0] | p[1] << 8) : p[0] | p[1] << 8;
    case 1:
        return is_signed ? (int8_t)p[0] : p[0];
    default:
        return needle__bit(column->data.data, row);
    }
}

static double from_half(unsigned bits)
{
    int exponent = (int)(bits >> 10 & 31);
    unsigned fraction = bits & 1023;
    double size;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    else
        size = exponent ? ldexp(fraction + 1024, exponent - 25) : ldexp(fraction, -24);
    return bits & 0x8000 ? -size : size;
}

double needle__column_float(const needle__column *column, size_t row)
{
    const uint8_t *p = column->data.data + row * column->field->width;
    if (column->field->width == 2)
        return from_half(p[0] | (unsigned)p[1] << 8);
    if (column->field->width == 4) {
        float single;
        memcpy(&single, p, sizeof single);
        return single;
    }
    double value;
    memcpy(&value, p, sizeof value);
    return value;
}

const needle__column *needle__column_at(const needle__column *batch, const needle__path *path)
{
    for (size_t i = 0; i < path->depth; i++)
        batch = &batch->children[path->steps[i]];
    return batch;
}

/* A column has no validity bitmap before its first null. */
static bool start_validity(needle__column *column)
{
    return column->null_count > 0 || needle__bits_fill(&column->validity, 0, true, column->length);
}

static needle_status count_rows(needle__column *column, bool ok, size_t count, size_t nulls,
                                needle_error *err)
{
    if (!ok)
        return needle__no_memory(err);
    column->length += count;
    column->null_count += nulls;
    return NEEDLE_OK;
}

needle_status needle__column_commit(needle__column *column, const uint8_t *valid, size_t count,
                                    needle_error *err)
{
    if (column->field->type == NEEDLE__NULL)
        return count_rows(column, true, count, count, err);
    if (!valid || !memchr(valid, 0, count)) {
        bool ok =
            column->null_count == 0 || needle__bits_fill(&column->validity, column->length, true, count);
        return count_rows(column, ok, count, 0, err);
    }
    bool ok = start_validity(column) && needle__bits_pack(&column->validity, column->length, valid, count);
    size_t nulls = ok ? count - needle__bits_count(column->validity.data, column->length, count) : 0;
    return count_rows(column, ok, count, nulls, err);
}

needle_status needle__column_commit_bits(needle__column *column, const uint8_t *valid, size_t first,
                                         size_t count, needle_error *err)
{
    size_t nulls = valid ? count - needle__bits_count(valid, first, count) : 0;
    if (nulls == 0 || column->field->type == NEEDLE__NULL)
        return needle__column_commit(column, NULL, count, err);
    bool ok =
        start_validity(column) && needle__bits_append(&column->validity, column->length, valid, first, count);
    return count_rows(column, ok, count, nulls, err);
}

needle_status needle__column_grow_offsets(needle__column *column, size_t count, size_t items, int32_t **out,
                                          needle_error *err)
{
    needle__buf *offsets = &column->offsets;
    size_t extra = (count + (offsets->size == 0)) * sizeof(int32_t);
    if (count > SIZE_MAX / 8 || !needle__buf_reserve(offsets, extra))
        return needle__no_memory(err);
    int32_t *ends = (int32_t *)(void *)offsets->data;
    if (offsets->size == 0)
        ends[0] = 0;
    else
        ends += offsets->size / sizeof *ends - 1;
    if (items > (size_t)(INT32_MAX - ends[0]))
        return needle__fail(err, NEEDLE_ELIMIT, "one batch of column \"%s\" would exceed 2 GiB",
                            column->field->name);
    offsets->size += count > 0 ? extra : 0;
    *out = ends;
    return NEEDLE_OK;
}

needle_status needle__column_append_offsets(needle__column *column, const needle__column *from,
                                            needle_error *err)
{
    int32_t *ends;
    NEEDLE__TRY(needle__column_grow_offsets(column, from->length, from->children->length, &ends, err));
    for (size_t i = 1; i <= from->length; i++)
        ends[i] = ends[0] + needle__column_offsets(from)[i];
    return NEEDLE_OK;
}

/* Adds `count` rows of `size` bytes or items each. */
static needle_status even_offsets(needle__column *column, size_t count, size_t size, needle_error *err)
{
    int32_t *ends;
    size_t items = size > 0 && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    NEEDLE__TRY(needle__column_grow_offsets(column, count, items, &ends, err));
    for (size_t i = 0; i < count; i++)
        ends[i + 1] = ends[i] + (int32_t)size;
    return NEEDLE_OK;
}

static uint8_t *extend_values(needle__column *column, size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : needle__buf_extend(&column->data, bytes);
}

needle_status needle__column_append_nulls(needle__column *column, size_t count, needle_error *err)
{
    const needle__field *field = column->field;
    if (count == 0 || field->type == NEEDLE__NULL)
        return count_rows(column, true, count, count, err);
    bool ok = true;
    if (needle__column_has_offsets(column)) {
        NEEDLE__TRY(even_offsets(column, count, 0, err));
    } else if (field->type == NEEDLE__STRUCT) {
        for (size_t i = 0; i < field->child_count; i++)
            NEEDLE__TRY(needle__column_append_nulls(&column->children[i], count, err));
    } else if (field->type == NEEDLE__BOOL) {
        ok = needle__bits_fill(&column->data, column->length, false, count);
    } else {
        uint8_t *out = extend_values(column, count, field->width);
        ok = out && memset(out, 0, count * field->width);
    }
    ok = ok && start_validity(column) && needle__bits_fill(&column->validity, column->length, false, count);
    return count_rows(column, ok, count, count, err);
}

needle_status needle__column_append_value(needle__column *column, needle__bytes value, size_t count,
                                          needle_error *err)
{
    if (count == 0)
        return NEEDLE_OK;
    if (column->field->type == NEEDLE__BOOL) {
        if (!needle__bits_fill(&column->data, column->length, value.next[0] != 0, count))
            return needle__no_memory(err);
        return needle__column_commit(column, NULL, count, err);
    }
    if (needle__field_is_bytes(column->field))
        NEEDLE__TRY(even_offsets(column, count, value.left, err));
    uint8_t *out = extend_values(column, count, value.left);
    if (!out)
        return needle__no_memory(err);
    if (value.left > 0)
        memcpy(out, value.next, value.left);
    for (size_t done = value.left, total = count * value.left; done < total; done *= 2)
        memcpy(out + done, out, NEEDLE__MIN(done, total - done));
    return needle__column_commit(column, NULL, count, err);
}

needle_status needle__column_append_slice(needle__column *column, const needle__column *from, size_t first,
                                          size_t count, needle_error *err)
{
    if (count == 0)
        return NEEDLE_OK;
    const needle__field *field = column->field;
    size_t start = first, items = count;
    if (needle__column_has_offsets(column)) {
        const int32_t *source = needle__column_offsets(from) + first;
        int32_t *ends;
        start = (size_t)source[0];
        items = (size_t)source[count] - start;
        NEEDLE__TRY(needle__column_grow_offsets(column, count, items, &ends, err));
        int32_t shift = ends[0] - source[0];
        for (size_t i = 1; i <= count; i++)
            ends[i] = source[i] + shift;
    }
    for (size_t i = 0; i < field->child_count; i++)
        NEEDLE__TRY(needle__column_append_slice(&column->children[i], &from->children[i], start, items, err));
    size_t width = needle__field_is_bytes(field) ? 1 : field->width;
    bool ok = true;
    if (field->type == NEEDLE__BOOL)
        ok = needle__bits_append(&column->data, column->length, from->data.data, first, count);
    else if (width > 0 && items > 0)
        ok = needle__buf_append(&column->data, from->data.data + start * width, items * width);
    if (!ok)
        return needle__no_memory(err);
    return needle__column_commit_bits(column, from->null_count ? from->validity.data : NULL, first, count,
                                      err);
}

static bool gather_bits(needle__buf *bitmap, size_t length, const uint8_t *bits, const uint32_t *rows,
                        size_t count)
{
    if (!needle__bits_fill(bitmap, length, false, count))
        return false;
    uint8_t *out = bitmap->data;
    for (size_t i = 0; i < count; i++)
        out[(length + i) / 8] |= (uint8_t)(needle__bit(bits, rows[i]) << (length + i) % 8);
    return true;
}

static inline void gather_width(uint8_t *out, const uint8_t *in, const uint32_t *rows, size_t count,
                                size_t width)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, in + rows[i] * width, width);
}

static bool gather_fixed(needle__column *column, const uint8_t *in, const uint32_t *rows, size_t count)
{
    size_t width = column->field->width;
    uint8_t *out = extend_values(column, count, width);
    if (!out)
        return false;
    if (width == 8)
        gather_width(out, in, rows, count, 8);
    else if (width == 4)
        gather_width(out, in, rows, count, 4);
    else if (width > 0)
        gather_width(out, in, rows, count, width);
    return true;
}

static needle_status gather_ranges(needle__column *column, const needle__column *from, const uint32_t *rows,
                                   size_t count, needle_error *err)
{
    enum { SHORT_COPY = 32, AHEAD = 16 }; /* bytes, within a buffer's slack; rows to prefetch */
    const int32_t *source = needle__column_offsets(from);
    size_t items = 0;
    for (size_t i = 0; i < count; i++)
        items += (size_t)(source[rows[i] + 1] - source[rows[i]]);
    int32_t *ends;
    NEEDLE__TRY(needle__column_grow_offsets(column, count, items, &ends, err));
    if (!column->children && !needle__buf_extend(&column->data, items))
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t start = (size_t)source[rows[i]], size = (size_t)source[rows[i] + 1] - start;
        ends[i + 1] = ends[i] + (int32_t)size;
        if (from->data.data && i + AHEAD < count)
            __builtin_prefetch(from->data.data + source[rows[i + AHEAD]]);
        if (column->children)
            NEEDLE__TRY(needle__column_append_slice(column->children, from->children, start, size, err));
        else if (size > SHORT_COPY)
            memcpy(column->data.data + ends[i], from->data.data + start, size);
        else if (size > 0)
            memcpy(column->data.data + ends[i], from->data.data + start, SHORT_COPY);
    }
    return NEEDLE_OK;
}

needle_status needle__column_append_rows(needle__column *column, const needle__column *from,
                                         const uint32_t *rows, size_t count, needle_error *err)
{
    const needle__field *field = column->field;
    if (count == 0 || field->type == NEEDLE__NULL)
        return count_rows(column, true, count, count, err);
    bool ok = true;
    if (needle__column_has_offsets(column)) {
        NEEDLE__TRY(gather_ranges(column, from, rows, count, err));
    } else if (field->type == NEEDLE__STRUCT) {
        for (size_t i = 0; i < field->child_count; i++)
            NEEDLE__TRY(
                needle__column_append_rows(&column->children[i], &from->children[i], rows, count, err));
    } else if (field->type == NEEDLE__BOOL) {
        ok = gather_bits(&column->data, column->length, from->data.data, rows, count);
    } else {
        ok = gather_fixed(column, from->data.data, rows, count);
    }
    size_t nulls = 0;
    for (size_t i = 0; from->null_count > 0 && i < count; i++)
        nulls += !needle__bit(from->validity.data, rows[i]);
    if (ok && nulls == 0)
        return needle__column_commit(column, NULL, count, err);
    ok = ok && start_validity(column) &&
         gather_bits(&column->validity, column->length, from->validity.data, rows, count);
    return count_rows(column, ok, count, nulls, err);
}
