#include "column/convert.h"

#include <assert.h>
#include <math.h>

#include "base/utf8.h"
#include "column/scalar.h"

static bool store_float(double value, const needle__field *to, uint8_t *out)
{
    needle__float_store(value, to->width, out);
    if (to->width == sizeof value)
        return true;
    needle__column stored = needle__scalar_column(to, out);
    return isnan(value) || needle__column_float(&stored, 0) == value;
}

/* A float becomes a decimal by way of its shortest spelling, so 0.1 fits decimal(9,2). It becomes an integer
 * only if it has no fraction. */
static bool convert_float(const needle__column *from, size_t row, const needle__field *to, uint8_t *out)
{
    double number = needle__column_float(from, row);
    if (to->type == NEEDLE__FLOAT)
        return store_float(number, to, out);
    needle__wide value;
    if (to->type == NEEDLE__DECIMAL) {
        char text[NEEDLE__SCALAR_TEXT];
        needle_text spelled = {text, (size_t)(needle__put_scalar(text, from, row) - text)};
        return !needle__read_exact(spelled, to->scale, true, &value) && needle__wide_store(&value, to, out);
    }
    if (!(number >= -0x1p63 && number < 0x1p63) || (double)(int64_t)number != number)
        return false;
    value = needle__wide_from((int64_t)number);
    return needle__wide_store(&value, to, out);
}

/* A decimal fits a float that is spelled with the same digits. */
static bool decimal_to_float(const needle__column *from, size_t row, const needle__field *to, uint8_t *out)
{
    char text[NEEDLE__SCALAR_TEXT];
    uint8_t back[NEEDLE__WIDE_BYTES];
    needle_text spelled = {text, (size_t)(needle__put_scalar(text, from, row) - text)};
    needle__column stored = needle__scalar_column(to, out);
    return !needle__read_float(spelled, to->width, out) && convert_float(&stored, 0, from->field, back) &&
           memcmp(back, needle__column_value(from, row).next, from->field->width) == 0;
}

static bool integer_to_float(const needle__column *from, size_t row, const needle__field *to, uint8_t *out)
{
    needle__wide value = needle__wide_load(from, row);
    double size = (double)value.limbs[0];
    return size < 0x1p64 && (uint64_t)size == value.limbs[0] &&
           store_float(value.negative ? -size : size, to, out);
}

/* Converts between integers, decimals and counts of time, which differ only in their unit. */
static bool rescale(const needle__column *from, size_t row, const needle__field *to, int32_t digits,
                    uint8_t *out)
{
    needle__wide value = needle__wide_load(from, row);
    if (from->field->type == NEEDLE__DATE)
        needle__wide_multiply(&value, NEEDLE__DAY_SECONDS, 0);
    if (!needle__wide_rescale(&value, digits))
        return false;
    if (to->type == NEEDLE__DATE && needle__wide_divide(&value, NEEDLE__DAY_SECONDS) != 0)
        return false;
    return needle__wide_store(&value, to, out);
}

/* Each function named "..._rows" writes the converted values to `out`, and returns how many rows converted. A
 * null row holds zeros, before and after. */
static size_t rescale_rows(const needle__column *from, const needle__field *to, uint8_t *out)
{
    size_t width = to->width, rows = from->length;
    int32_t digits = needle__wide_scale(to) - needle__wide_scale(from->field);
    for (size_t row = 0; row < rows; row++, out += width) {
        if (needle__column_is_null(from, row))
            memset(out, 0, width);
        else if (!rescale(from, row, to, digits, out))
            return row;
    }
    return rows;
}

typedef bool convert_fn(const needle__column *from, size_t row, const needle__field *to, uint8_t *out);

static inline size_t convert_rows(convert_fn *convert, const needle__column *from, const needle__field *to,
                                  uint8_t *out)
{
    size_t width = to->width, rows = from->length;
    for (size_t row = 0; row < rows; row++, out += width) {
        if (needle__column_is_null(from, row))
            memset(out, 0, width);
        else if (!convert(from, row, to, out))
            return row;
    }
    return rows;
}

static size_t widen_integer_rows(const needle__column *from, size_t width, uint8_t *out)
{
    for (size_t row = 0; row < from->length; row++, out += width)
        memcpy(out, &(int64_t){needle__column_int(from, row)}, width);
    return from->length;
}

static size_t widen_float_rows(const needle__column *from, size_t width, uint8_t *out)
{
    for (size_t row = 0; row < from->length; row++, out += width)
        needle__float_store(needle__column_float(from, row), width, out);
    return from->length;
}

/* Whether every value of `from` is an integer that `to` holds unchanged, so that none needs a check. */
static bool is_integer_widening(const needle__field *from, const needle__field *to)
{
    switch (from->type) {
    case NEEDLE__INT:
        return (to->type == NEEDLE__INT || to->type == NEEDLE__DURATION) && to->width >= from->width;
    case NEEDLE__UINT:
        return (to->type == NEEDLE__INT || to->type == NEEDLE__UINT) && to->width > from->width;
    case NEEDLE__DURATION:
        return to->type == NEEDLE__INT && to->width == from->width;
    default:
        return false;
    }
}

static size_t convert_number_rows(const needle__column *from, const needle__field *to, uint8_t *out)
{
    const needle__field *field = from->field;
    if (is_integer_widening(field, to))
        return widen_integer_rows(from, to->width, out);
    if (field->type == NEEDLE__FLOAT && to->type == NEEDLE__FLOAT && to->width >= field->width)
        return widen_float_rows(from, to->width, out);
    if (field->type == NEEDLE__FLOAT)
        return convert_rows(convert_float, from, to, out);
    if (to->type != NEEDLE__FLOAT)
        return rescale_rows(from, to, out);
    if (field->type == NEEDLE__DECIMAL)
        return convert_rows(decimal_to_float, from, to, out);
    return convert_rows(integer_to_float, from, to, out);
}

/* Appends to a column of variable length. Bytes that become text must be valid UTF-8. */
static needle_status convert_bytes(needle__column *column, const needle__column *from, size_t *converted,
                                   needle_error *err)
{
    bool must_check = needle__field_is_text(column->field) && !needle__field_is_text(from->field);
    int32_t *ends;
    NEEDLE__TRY(needle__column_grow_offsets(column, from->length, from->data.size, &ends, err));
    size_t row = 0;
    for (; row < from->length; row++) {
        needle__bytes value =
            needle__column_is_null(from, row) ? (needle__bytes){0} : needle__column_value(from, row);
        if (must_check && !needle__utf8_valid(value.next, value.left))
            break;
        needle__buf_append(&column->data, value.next, value.left);
        ends[row + 1] = ends[row] + (int32_t)value.left;
    }
    *converted = row;
    return needle__buf_status(&column->data, err);
}

needle_status needle__convert_values(needle__column *column, const needle__column *from, size_t *converted,
                                     needle_error *err)
{
    const needle__field *to = column->field;
    *converted = 0;
    if (needle__field_is_bytes(to))
        return convert_bytes(column, from, converted, err);
    uint8_t *out = needle__buf_extend(&column->data, from->length * to->width);
    if (!out)
        return needle__no_memory(err);
    if (to->type >= NEEDLE__FIXED) {
        assert(from->field->width == to->width);
        memcpy(out, from->data.data, from->length * to->width);
        *converted = from->length;
    } else {
        *converted = convert_number_rows(from, to, out);
    }
    return NEEDLE_OK;
}
