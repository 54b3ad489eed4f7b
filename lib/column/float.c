/* Prints a float as the shortest decimal text that reads back as the same float.
 *
 * The value and the midpoints to its two neighbours are scaled exactly to integers of about 18 digits.
 * Digits are then dropped while a number still lies between the midpoints. Ordinary magnitudes scale
 * within 128 bits, and the others use a small arbitrary-precision integer. */
#include "base/memory.h"
#include "column/scalar.h"

typedef unsigned __int128 uint128;

enum { BIG_LIMBS = 18, FIVES_PER_LIMB = 27, FIVES_IN_128_BITS = 31 };

typedef struct {
    uint64_t floor;
    bool exact;
} scaled;

static uint128 power_of_five(int exponent)
{
    int low = NEEDLE__MIN(exponent, 19), high = exponent - low;
    return (uint128)(needle__powers_of_ten[low] >> low) * (needle__powers_of_ten[high] >> high);
}

static scaled scale_big(uint64_t value, int twos, int fives)
{
    uint64_t limbs[BIG_LIMBS + 1] = {0};
    int up = NEEDLE__MAX(twos, 0), down = up - twos, used = up / 64 + 2;
    bool exact = true;
    limbs[up / 64] = value << up % 64;
    limbs[up / 64 + 1] = (uint64_t)((uint128)value << up % 64 >> 64);
    for (int left = fives; left > 0; left -= FIVES_PER_LIMB) {
        uint128 factor = power_of_five(NEEDLE__MIN(left, FIVES_PER_LIMB)), carry = 0;
        used++;
        for (int i = 0; i < used; i++, carry >>= 64) {
            carry += limbs[i] * factor;
            limbs[i] = (uint64_t)carry;
        }
    }
    for (int left = -fives; left > 0; left -= FIVES_PER_LIMB) {
        uint128 divisor = power_of_five(NEEDLE__MIN(left, FIVES_PER_LIMB)), rest = 0;
        for (int i = used; i-- > 0; rest %= divisor) {
            rest = rest << 64 | limbs[i];
            limbs[i] = (uint64_t)(rest / divisor);
        }
        exact &= rest == 0;
    }
    for (int i = 0; i < down / 64; i++)
        exact &= limbs[i] == 0;
    uint128 top = (uint128)limbs[down / 64 + 1] << 64 | limbs[down / 64];
    return (scaled){(uint64_t)(top >> down % 64), exact && top >> down % 64 << down % 64 == top};
}

/* value * 2^binary * 10^decimal, for a value below 2^56. */
static inline scaled scale(uint64_t value, int binary, int decimal)
{
    int twos = binary + decimal;
    if (decimal < 0 || decimal > FIVES_IN_128_BITS || twos > 0)
        return scale_big(value, twos, decimal);
    uint128 product = value * power_of_five(decimal);
    return (scaled){(uint64_t)(product >> -twos), product >> -twos << -twos == product};
}

/* The digits of mantissa * 2^binary, to be multiplied by ten to the power *decimal. Below a power of two the
 * neighbour is `nearer`. */
static uint64_t shortest(uint64_t mantissa, int binary, bool nearer, int *decimal)
{
    binary -= 2;
    int power = 1 - (binary * 315653 >> 20); /* makes one unit 10 to 100; 315653 / 2^20 is log10(2) */
    scaled below = scale(mantissa * 4 - (nearer ? 1 : 2), binary, power);
    scaled above = scale(mantissa * 4 + 2, binary, power);
    scaled middle = scale(mantissa * 4, binary, power);
    bool even = mantissa % 2 == 0; /* a midpoint reads back as the even neighbour */
    uint64_t low = below.floor + !(below.exact && even), high = above.floor - (above.exact && !even);
    int dropped = 0;
    for (; (low + 9999) / 10000 <= high / 10000; dropped += 4) {
        low = (low + 9999) / 10000;
        high /= 10000;
    }
    for (; (low + 9) / 10 <= high / 10; dropped++) {
        low = (low + 9) / 10;
        high /= 10;
    }
    uint64_t unit = needle__powers_of_ten[dropped], digits = middle.floor / unit, rest = middle.floor % unit;
    digits += rest * 2 > unit || (rest * 2 == unit && (!middle.exact || digits % 2 == 1));
    *decimal = dropped - power;
    return NEEDLE__MIN(NEEDLE__MAX(digits, low), high);
}

static char *put_text(char *out, const char *text)
{
    return mempcpy(out, text, strlen(text));
}

static char *put_notation(char *out, uint64_t digits, int exponent)
{
    int count = (int)(needle__put_uint(out, digits) - out), whole = count + exponent;
    if (whole < -3 || whole > 16) {
        out = needle__put_decimal(out, needle__wide_from(digits), count - 1);
        return needle__put_int(put_text(out, whole > 0 ? "e+" : "e"), whole - 1);
    }
    if (exponent < 0)
        return needle__put_decimal(out, needle__wide_from(digits), -exponent);
    return put_text(needle__put_digits(out + count, 0, (size_t)exponent), ".0");
}

char *needle__put_float(char *out, const uint8_t *value, size_t width)
{
    static const int fraction_bits_by_width[] = {[2] = 10, [4] = 23, [8] = 52};
    int fraction_bits = fraction_bits_by_width[width], bits = (int)width * 8;
    int top = (1 << (bits - 1 - fraction_bits)) - 1;
    uint64_t word = 0, lead = UINT64_C(1) << fraction_bits;
    memcpy(&word, value, width);
    uint64_t fraction = word & (lead - 1);
    int biased = (int)(word >> fraction_bits & (uint64_t)top), exponent;
    if (biased == top && fraction != 0)
        return put_text(out, "NaN");
    if (word >> (bits - 1))
        *out++ = '-';
    if (biased == top || (biased == 0 && fraction == 0))
        return put_text(out, biased ? "Infinity" : "0.0");
    uint64_t digits =
        shortest(biased ? fraction | lead : fraction, NEEDLE__MAX(biased, 1) - top / 2 - fraction_bits,
                 fraction == 0 && biased > 1, &exponent);
    return put_notation(out, digits, exponent);
}
