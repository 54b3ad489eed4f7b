/* Encodes values as canonical keys, whose bytes key_form.h describes. */
#include "column/key.h"

#include <math.h>

#include "column/key_form.h"
#include "column/scalar.h"

enum { NUMBER_ROOM = 1 + NEEDLE__WIDE_BYTES + NEEDLE__MAX_DIGITS / 2 + 1, INT64_DIGITS = 18 };

static needle__type family(const needle__field *field)
{
    switch (field->type) {
    case NEEDLE__UINT:
    case NEEDLE__DECIMAL:
        return NEEDLE__INT;
    case NEEDLE__DATE:
        return NEEDLE__TIMESTAMP;
    default:
        return needle__key_is_bytes(field) ? NEEDLE__BINARY : field->type;
    }
}

bool needle__key_compatible(const needle__field *a, const needle__field *b)
{
    needle__field common;
    if (needle__field_is_nested(a) || needle__field_is_nested(b))
        return false;
    if (a->type == NEEDLE__NULL || b->type == NEEDLE__NULL)
        return true;
    return family(a) == family(b) && (family(a) != NEEDLE__BINARY || needle__field_common(a, b, &common));
}

/* Stores a whole word, of which the result keeps only the part that counts. */
static inline uint8_t *put_floor(uint8_t *out, uint64_t bits, bool negative)
{
    uint64_t plain = negative ? ~bits : bits;
    unsigned size = plain ? (unsigned)(71 - __builtin_clzll(plain)) / 8 : 0;
    uint64_t word = __builtin_bswap64(bits << ((64 - size * 8) & 63));
    *out = (uint8_t)(negative ? NEEDLE__KEY_NEGATIVE - size : NEEDLE__KEY_POSITIVE + size);
    memcpy(out + 1, &word, sizeof word);
    return out + 1 + size;
}

static uint8_t *drop_trailing_zeros(const uint8_t *digits, uint8_t *end)
{
    while (end > digits && end[-1] == 1)
        end--;
    return end;
}

static uint8_t *put_scaled(uint8_t *out, int64_t value, int32_t scale)
{
    uint64_t rest;
    int64_t whole = needle__floor_divide(value, (int64_t)needle__powers_of_ten[scale], &rest);
    size_t count = (size_t)(scale + 1) / 2;
    out = put_floor(out, (uint64_t)whole, whole < 0);
    rest *= scale % 2 ? 10 : 1;
    for (size_t i = count; i-- > 0; rest /= 100)
        out[i] = (uint8_t)(rest % 100 + 1);
    return drop_trailing_zeros(out, out + count);
}

static uint8_t *put_decimal(uint8_t *out, needle__wide value, int32_t scale)
{
    if (scale <= INT64_DIGITS && needle__wide_is_small(&value) && value.limbs[0] <= INT64_MAX)
        return put_scaled(out, value.negative ? -(int64_t)value.limbs[0] : (int64_t)value.limbs[0], scale);
    /* As in two's complement, the digits of -x are those of x - 1, each taken from the highest. */
    if (value.negative)
        needle__wide_decrement(&value);
    uint8_t digits[NEEDLE__MAX_DIGITS / 2];
    size_t count = (size_t)(scale + 1) / 2, size = NEEDLE__WIDE_BYTES;
    for (size_t i = count; i-- > 0;) {
        uint64_t base = scale % 2 && i == count - 1 ? 10 : 100, digit = needle__wide_divide(&value, base);
        digits[i] = (uint8_t)((value.negative ? base - 1 - digit : digit) * (100 / base) + 1);
    }
    const uint8_t *whole = (const uint8_t *)value.limbs;
    while (size > 0 && whole[size - 1] == 0)
        size--;
    *out++ = (uint8_t)(value.negative ? NEEDLE__KEY_NEGATIVE - size : NEEDLE__KEY_POSITIVE + size);
    while (size-- > 0)
        *out++ = value.negative ? (uint8_t)~whole[size] : whole[size];
    return drop_trailing_zeros(out, mempcpy(out, digits, count));
}

static uint8_t *put_float(uint8_t *out, double value)
{
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t bits = needle__load64(&value);
    if (value == 0)
        bits = 0;
    else if (isnan(value))
        bits = UINT64_C(0x7ff8) << 48;
    bits = __builtin_bswap64(bits & sign ? ~bits : bits | sign);
    return mempcpy(out, &bits, sizeof bits);
}

static uint8_t *put_number(uint8_t *out, const needle__column *column, size_t row)
{
    const needle__field *field = column->field;
    if (field->type == NEEDLE__DECIMAL)
        return put_decimal(out, needle__wide_load(column, row), field->scale);
    int64_t value = needle__column_int(column, row);
    if (field->type >= NEEDLE__TIME)
        return put_scaled(out, value, field->scale);
    value *= field->type == NEEDLE__DATE ? NEEDLE__DAY_SECONDS : 1;
    return put_floor(out, (uint64_t)value, value < 0 && field->type != NEEDLE__UINT);
}

void needle__key_put_bytes(needle__bytes bytes, bool last, needle__buf *out)
{
    const uint8_t *zero;
    while (!last && bytes.left > 0 && (zero = memchr(bytes.next, 0, bytes.left)) != NULL) {
        size_t size = (size_t)(zero - bytes.next) + 1;
        needle__buf_append(out, bytes.next, size);
        needle__buf_byte(out, NEEDLE__KEY_ESCAPE);
        bytes = (needle__bytes){zero + 1, bytes.left - size};
    }
    needle__buf_append(out, bytes.next, bytes.left);
    if (!last)
        needle__buf_append(out, "\0", 2);
}

void needle__key_put_value(const needle__column *column, size_t row, bool last, needle__buf *out)
{
    if (needle__key_is_bytes(column->field)) {
        needle__key_put_bytes(needle__column_value(column, row), last, out);
        return;
    }
    if (!needle__buf_reserve(out, NUMBER_ROOM))
        return;
    uint8_t *p = out->data + out->size;
    if (column->field->type == NEEDLE__BOOL) {
        *p++ = needle__bit(column->data.data, row);
    } else if (column->field->type == NEEDLE__FLOAT) {
        p = put_float(p, needle__column_float(column, row));
    } else {
        p = put_number(p, column, row);
        *p = 0;
        p += !last;
    }
    out->size = (size_t)(p - out->data);
}

bool needle__key_encode(const needle__column *const *parts, size_t part_count, size_t row, needle__buf *out)
{
    if (part_count == 1 && parts[0]->null_count == 0 && needle__field_is_bytes(parts[0]->field)) {
        needle__bytes value = needle__column_value(parts[0], row);
        needle__buf_append(out, value.next, value.left);
        return true;
    }
    for (size_t i = 0; i < part_count; i++) {
        if (needle__column_is_null(parts[i], row))
            return false;
    }
    for (size_t i = 0; i < part_count; i++)
        needle__key_put_value(parts[i], row, i + 1 == part_count, out);
    return true;
}
