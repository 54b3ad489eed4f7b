/* Parses numbers from text, and prints integers and decimals. Nothing here depends on the locale. */
#include <math.h>

#include "base/memory.h"
#include "column/scalar.h"

char *needle__put_digits(char *out, uint64_t value, size_t digits)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    size_t left = digits;
    for (; left >= 2; left -= 2, value /= 100)
        memcpy(out + left - 2, pairs + value % 100 * 2, 2);
    if (left > 0)
        out[0] = (char)('0' + value % 10);
    return out + digits;
}

char *needle__put_uint(char *out, uint64_t value)
{
    size_t guess = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */
    return needle__put_digits(out, value, guess + ((value | 1) >= needle__powers_of_ten[guess]));
}

char *needle__put_int(char *out, int64_t value)
{
    if (value < 0)
        *out++ = '-';
    return needle__put_uint(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static char *put_wide(char *out, needle__wide value)
{
    if (needle__wide_is_small(&value))
        return needle__put_uint(out, value.limbs[0]);
    uint64_t low = needle__wide_divide(&value, needle__powers_of_ten[19]);
    return needle__put_digits(put_wide(out, value), low, 19);
}

char *needle__put_decimal(char *out, needle__wide value, int32_t scale)
{
    if (value.negative)
        *out++ = '-';
    size_t digits = (size_t)(put_wide(out, value) - out), after = (size_t)scale;
    if (after == 0)
        return out + digits;
    if (digits <= after) {
        memmove(out + after + 1 - digits, out, digits);
        memset(out, '0', after + 1 - digits);
        digits = after + 1;
    }
    memmove(out + digits - after + 1, out + digits - after, after);
    out[digits - after] = '.';
    return out + digits + 1;
}

/* A number as its significant digits, which may have a point among them, times a power of ten. */
typedef struct {
    const char *first;
    const char *end;
    int64_t exponent;
    bool negative;
    bool has_exponent;
} numeral;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool take_sign(const char **p, const char *end)
{
    return *p < end && (**p == '-' || **p == '+') && *(*p)++ == '-';
}

static bool scan_exponent(const char *p, const char *end, int64_t *exponent)
{
    bool negative = take_sign(&p, end);
    const char *first = p;
    int64_t value = 0;
    for (; p < end && is_digit(*p); p++)
        value = NEEDLE__MIN(value * 10 + (*p - '0'), INT64_C(1) << 50);
    *exponent += negative ? -value : value;
    return p > first && p == end;
}

static bool scan_numeral(needle_text text, numeral *out)
{
    const char *p = text.data, *end = p + text.size, *point = NULL;
    *out = (numeral){.negative = take_sign(&p, end)};
    out->first = p;
    for (; p < end && (is_digit(*p) || (*p == '.' && !point)); p++)
        point = *p == '.' ? p : point;
    if (p - out->first == (point != NULL))
        return false;
    out->exponent = point ? point + 1 - p : 0;
    for (out->end = p; out->end > out->first && (out->end[-1] == '0' || out->end[-1] == '.'); out->end--)
        out->exponent += out->end[-1] == '0';
    while (out->first < out->end && (*out->first == '0' || *out->first == '.'))
        out->first++;
    out->has_exponent = p < end;
    return p == end || ((*p == 'e' || *p == 'E') && scan_exponent(p + 1, end, &out->exponent));
}

/* The digits as one integer, if there are few enough for that. */
static bool short_digits(const numeral *number, ptrdiff_t most, uint64_t *out)
{
    if (number->end - number->first > most)
        return false;
    *out = 0;
    for (const char *p = number->first; p < number->end; p++)
        *out = *p == '.' ? *out : *out * 10 + (uint64_t)(*p - '0');
    return true;
}

const char *needle__read_exact(needle_text text, int32_t scale, bool exponent, needle__wide *out)
{
    numeral number;
    *out = (needle__wide){0};
    if (!scan_numeral(text, &number) || (number.has_exponent && !exponent))
        return exponent ? "expected a number" : "expected an integer";
    if (number.first == number.end)
        return NULL;
    if (number.exponent + scale < 0)
        return scale ? "too many digits after the point" : "it has a fraction";
    out->negative = number.negative;
    bool done = short_digits(&number, 19, &out->limbs[0]);
    for (const char *p = number.first; !done && p < number.end; p++) {
        if (*p != '.' && !needle__wide_multiply(out, 10, (uint64_t)(*p - '0')))
            return "out of range";
    }
    return needle__wide_rescale(out, number.exponent + scale) ? NULL : "out of range";
}

static uint16_t to_half(double value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0;
    double size = fabs(value);
    if (isnan(value) || size >= 65520)
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    /* The leading bit, and a carry out of the fraction, both add to the exponent's field. */
    return (uint16_t)(sign |
                      (((unsigned)(exponent + 14) << 10) + (unsigned)rint(ldexp(size, 10 - exponent))));
}

void needle__float_store(double value, size_t width, uint8_t *out)
{
    if (width == 2)
        memcpy(out, &(uint16_t){to_half(value)}, width);
    else if (width == 4)
        memcpy(out, &(float){(float)value}, width);
    else
        memcpy(out, &value, sizeof value);
}

static bool read_special(needle_text text, double *value)
{
    static const char *const words[] = {"nan", "inf", "infinity"};
    const char *p = text.data, *end = p + text.size;
    bool negative = take_sign(&p, end);
    for (size_t i = 0; i < NEEDLE__COUNT(words); i++) {
        size_t same = 0;
        while (p + same < end && words[i][same] && (p[same] | 0x20) == words[i][same])
            same++;
        if (p + same == end && !words[i][same]) {
            double infinity = negative ? -INFINITY : INFINITY;
            *value = i == 0 ? NAN : infinity;
            return true;
        }
    }
    return false;
}

/* Hands strtod() digits and an exponent but no point, the only part that a locale changes. */
static double nearest(const numeral *number, size_t width)
{
    enum { DECISIVE_DIGITS = 770 }; /* no tie between two doubles has more */
    char text[DECISIVE_DIGITS + 32] = "0", *out = text + 1;
    int64_t exponent = number->exponent;
    for (const char *p = number->first; p < number->end; p++) {
        if (*p == '.')
            continue;
        if (out - text <= DECISIVE_DIGITS) {
            *out++ = *p;
        } else {
            out[-1] = '1';
            exponent++;
        }
    }
    *out++ = 'e';
    *needle__put_int(out, exponent) = '\0';
    double size = width == 4 ? strtof(text, NULL) : strtod(text, NULL);
    return number->negative ? -size : size;
}

/* Where the digits and the power of ten are both exact as doubles, one operation rounds correctly. */
static bool nearest_at_once(const numeral *number, double *out)
{
    uint64_t digits;
    if (number->exponent < -19 || number->exponent > 19 || !short_digits(number, 15, &digits))
        return false;
    double power = (double)needle__powers_of_ten[llabs(number->exponent)];
    double size = number->exponent < 0 ? (double)digits / power : (double)digits * power;
    *out = number->negative ? -size : size;
    return true;
}

const char *needle__read_float(needle_text text, size_t width, uint8_t *out)
{
    numeral number;
    double value;
    if (!scan_numeral(text, &number)) {
        if (!read_special(text, &value))
            return "expected a number";
        needle__float_store(value, width, out);
        return NULL;
    }
    if (width == sizeof value && nearest_at_once(&number, &value)) {
        needle__float_store(value, width, out);
        return NULL;
    }
    needle__float_store(nearest(&number, width), width, out);
    needle__field field = {.type = NEEDLE__FLOAT, .width = (uint32_t)width};
    needle__column stored = needle__scalar_column(&field, out);
    value = needle__column_float(&stored, 0);
    return isinf(value) || (value == 0 && number.first < number.end) ? "out of range" : NULL;
}
