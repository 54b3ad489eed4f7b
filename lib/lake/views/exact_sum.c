#include "lake/views/exact_sum.h"

#include <math.h>

#include "column/wide.h"

enum { HAS_NAN = 1, HAS_PLUS_INFINITY = 2, HAS_MINUS_INFINITY = 4, ALL_FLAGS = 7 };
enum { FRACTION_BITS = 52, TOP_EXPONENT = 0x7ff, LOWEST_POWER = -1074 };

/* Adds a signed number at the first of `count` limbs. */
static void add_at(uint64_t *limbs, size_t count, __int128 value)
{
    unsigned __int128 low;
    memcpy(&low, limbs, sizeof low);
    int carry = __builtin_add_overflow(low, (unsigned __int128)value, &low) - (value < 0);
    memcpy(limbs, &low, sizeof low);
    for (size_t i = 2; carry != 0 && i < count; i++)
        carry = carry > 0 ? ++limbs[i] == 0 : -(limbs[i]-- == 0);
}

static void add_float(needle__exact_sum *total, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t digits = bits & (((uint64_t)1 << FRACTION_BITS) - 1),
             exponent = bits >> FRACTION_BITS & TOP_EXPONENT;
    if (exponent == TOP_EXPONENT) {
        if (digits)
            total->flags |= HAS_NAN;
        else
            total->flags |= value > 0 ? HAS_PLUS_INFINITY : HAS_MINUS_INFINITY;
        return;
    }
    digits |= (uint64_t)(exponent > 0) << FRACTION_BITS;
    size_t shift = exponent - (exponent > 0);
    __int128 size = (__int128)digits << shift % 64;
    add_at(total->limbs + shift / 64, NEEDLE__FLOAT_LIMBS - shift / 64, value < 0 ? -size : size);
}

void needle__exact_sum_add(needle__exact_sum *total, const needle__column *values, size_t row)
{
    __int128 value;
    total->count++;
    if (values->field->type == NEEDLE__FLOAT) {
        add_float(total, needle__column_float(values, row));
        return;
    }
    if (values->field->type == NEEDLE__DECIMAL)
        memcpy(&value, needle__column_value(values, row).next, sizeof value);
    else
        value = needle__column_int(values, row);
    add_at(total->limbs, NEEDLE__EXACT_LIMBS, value);
}

bool needle__exact_sum_merge(needle__exact_sum *total, const needle__field *of, needle__bytes stored)
{
    uint64_t limbs[NEEDLE__FLOAT_LIMBS], count, zeros;
    size_t size = needle__exact_sum_limbs(of) * sizeof *limbs;
    const uint8_t *flags;
    if (!needle__bytes_varint(&stored, &count) || count == 0 || !needle__bytes_take(&stored, 1, &flags) ||
        *flags > ALL_FLAGS || !needle__bytes_varint(&stored, &zeros) || zeros > size ||
        stored.left > size - zeros)
        return false;
    total->count += count;
    total->flags |= *flags;
    if (stored.left == 0)
        return true;
    memset(limbs, stored.next[stored.left - 1] >> 7 ? 0xff : 0, size);
    memset(limbs, 0, zeros);
    memcpy((uint8_t *)limbs + zeros, stored.next, stored.left);
    unsigned __int128 carried = 0;
    for (size_t i = zeros / sizeof *limbs; i < size / sizeof *limbs; i++) {
        carried = (carried >> 64) + total->limbs[i] + limbs[i];
        total->limbs[i] = (uint64_t)carried;
    }
    return true;
}

void needle__exact_sum_store(const needle__exact_sum *total, const needle__field *of, needle__buf *out)
{
    const uint8_t *bytes = (const uint8_t *)total->limbs;
    size_t first = 0, end = needle__exact_sum_limbs(of) * sizeof *total->limbs;
    while (first < end && bytes[first] == 0)
        first++;
    while (end > first + 1 && bytes[end - 1] == (bytes[end - 2] >> 7 ? 0xff : 0))
        end--;
    needle__buf_varint(out, total->count);
    needle__buf_byte(out, (uint8_t)total->flags);
    needle__buf_varint(out, first);
    needle__buf_append(out, bytes + first, end - first);
}

/* Writes a total's size, and says whether it is negative. */
static bool take_size(const needle__exact_sum *total, size_t count, uint64_t *out)
{
    bool negative = total->limbs[count - 1] >> 63, carry = negative;
    for (size_t i = 0; i < count; i++)
        carry =
            __builtin_add_overflow(negative ? ~total->limbs[i] : total->limbs[i], (uint64_t)carry, &out[i]);
    return negative;
}

/* The total is the result times 2^*power, but that any bits below its highest 64 only set the last of those.
 * Rounding that to a double gives what rounding the whole would. */
static __int128 take_top(const needle__exact_sum *total, const needle__field *of, int *power)
{
    uint64_t size[NEEDLE__FLOAT_LIMBS];
    size_t top = needle__exact_sum_limbs(of);
    bool negative = take_size(total, top--, size);
    while (top > 0 && size[top] == 0)
        top--;
    uint64_t bits = size[top];
    *power = of->type == NEEDLE__FLOAT ? LOWEST_POWER : 0;
    if (top > 0) {
        int room = __builtin_clzll(bits);
        unsigned __int128 both = ((unsigned __int128)bits << 64 | size[top - 1]) << room;
        bits = (uint64_t)(both >> 64) | ((uint64_t)both != 0);
        for (size_t i = 0; i + 1 < top; i++)
            bits |= size[i] != 0;
        *power += (int)top * 64 - room;
    }
    return negative ? -(__int128)bits : bits;
}

static double flagged(const needle__exact_sum *total)
{
    if (total->flags == HAS_PLUS_INFINITY)
        return INFINITY;
    return total->flags == HAS_MINUS_INFINITY ? -INFINITY : NAN;
}

bool needle__exact_sum_value(const needle__exact_sum *total, const needle__field *of, const needle__field *as,
                             uint8_t *out)
{
    if (of->type != NEEDLE__FLOAT) {
        needle__wide wide;
        wide.negative = take_size(total, NEEDLE__EXACT_LIMBS, wide.limbs);
        return needle__wide_store(&wide, as, out);
    }
    int power;
    double top = (double)take_top(total, of, &power), sum = total->flags ? flagged(total) : ldexp(top, power);
    memcpy(out, &sum, sizeof sum);
    return total->flags || isfinite(sum);
}

double needle__exact_sum_mean(const needle__exact_sum *total, const needle__field *of)
{
    if (total->flags)
        return flagged(total);
    int power;
    long double top = (long double)take_top(total, of, &power), divisor = (long double)total->count;
    for (int32_t i = 0; of->type == NEEDLE__DECIMAL && i < of->scale; i++)
        divisor *= 10;
    return (double)ldexpl(top / divisor, power);
}
