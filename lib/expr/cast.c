/* Evaluates SQL's casts. Casts between floats and decimals take DuckDB's steps, so that they round as
 * DuckDB does. */
#include <math.h>

#include "expr/compiler.h"

static const double real_tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                   1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
                                   1e20, 1e21, 1e22, 1e23, 1e24, 1e25, 1e26, 1e27, 1e28, 1e29,
                                   1e30, 1e31, 1e32, 1e33, 1e34, 1e35, 1e36, 1e37, 1e38};

static bool counts(const needle__field *type)
{
    return needle__is_numeric(type) || type->type == NEEDLE__BOOL;
}

bool needle__castable(const needle__field *from, const needle__field *to)
{
    if (from->type == NEEDLE__NULL)
        return true;
    if (needle__field_is_nested(from) || needle__field_is_nested(to))
        return false;
    return from->type == to->type || needle__field_is_text(from) || needle__field_is_text(to) ||
           (counts(from) && counts(to)) || (needle__is_instant(from) && needle__is_instant(to)) ||
           (from->type == NEEDLE__UUID && to->type == NEEDLE__BINARY) ||
           (from->type == NEEDLE__BINARY && to->type == NEEDLE__UUID);
}

static double narrow(double value, const needle__field *type)
{
    return type->width == 4 ? (float)value : value;
}

static double whole_to_real(__int128 value, const needle__field *from, const needle__field *to)
{
    if (from->type != NEEDLE__DECIMAL || from->precision <= 18)
        return to->width == 4 ? (float)(int64_t)value : (double)(int64_t)value;
    uint64_t low = (uint64_t)value;
    int64_t high = (int64_t)(value >> 64);
    return narrow(high == -1 ? -(double)~low - 1 : (double)low + (double)high * 0x1p64, to);
}

static double exact_to_real(__int128 value, const needle__field *from, const needle__field *to)
{
    if (from->scale == 0)
        return whole_to_real(value, from, to);
    __int128 unit = needle__ten_to(from->scale), lossless = (__int128)1 << (to->width == 4 ? 24 : 53);
    double divisor = narrow(real_tens[from->scale], to);
    if (value <= lossless && value >= -lossless)
        return narrow((double)(int64_t)value / divisor, to);
    return narrow(whole_to_real(value / unit, from, to) +
                      narrow(whole_to_real(value % unit, from, to) / divisor, to),
                  to);
}

/* A half goes to the even integer, but away from zero in a decimal. */
static bool real_to_exact(const needle__field *from, const needle__field *to, needle__value *value)
{
    double whole =
        to->type == NEEDLE__INT ? nearbyint(value->real) : round(value->real * real_tens[to->scale]);
    if (!(fabs(whole) < real_tens[to->type == NEEDLE__INT ? 19 : to->precision]))
        return false;
    value->exact = (__int128)narrow(whole, from);
    return needle__exact_fits(value->exact, to);
}

static bool convert_number(const needle__field *from, const needle__field *to, needle__value *value)
{
    bool real = from->type == NEEDLE__FLOAT;
    if (to->type == NEEDLE__BOOL) {
        value->exact = real ? value->real != 0 : value->exact != 0;
        return true;
    }
    if (to->type == NEEDLE__FLOAT) {
        bool finite = !real || isfinite(value->real);
        value->real = real ? narrow(value->real, to) : exact_to_real(value->exact, from, to);
        return !finite || isfinite(value->real);
    }
    if (real)
        return real_to_exact(from, to, value);
    if (to->scale < from->scale)
        value->exact = needle__divide_rounding(value->exact, needle__ten_to(from->scale - to->scale));
    else if (__builtin_mul_overflow(value->exact, needle__ten_to(to->scale - from->scale), &value->exact))
        return false;
    return needle__exact_fits(value->exact, to);
}

static bool convert_instant(const needle__field *from, const needle__field *to, needle__value *value)
{
    int64_t rest;
    if (from->scale == 9 && to->scale == 9)
        return true;
    if (from->type == NEEDLE__DATE)
        value->exact *= NEEDLE__DAY_MICROS;
    else if (from->scale == 9)
        value->exact = value->exact / 1000 - (value->exact % 1000 < 0);
    if (to->scale == 9)
        value->exact *= 1000;
    else if (to->type == NEEDLE__DATE)
        value->exact = needle__micros_days(value->exact, &rest);
    else if (to->scale == 3)
        value->exact = needle__divide_rounding(value->exact, 1000) * 1000;
    return needle__exact_fits(value->exact, to);
}

static bool from_json(const needle__field *to, needle__value *value, needle__scratch *scratch)
{
    needle__field type;
    return needle__json_scalar(value, &type, scratch) && needle__castable(&type, to) &&
           needle__value_cast(&type, to, value, scratch);
}

bool needle__value_cast(const needle__field *from, const needle__field *to, needle__value *value,
                        needle__scratch *scratch)
{
    if (needle__field_is_text(from) && (to->type == NEEDLE__UTF8 || to->type == from->type))
        return true;
    if (from->type == NEEDLE__UTF8)
        return to->type == NEEDLE__JSON ? needle__json_check(value->bytes, scratch)
                                        : needle__value_read(to, value, scratch);
    if (from->type == NEEDLE__JSON)
        return from_json(to, value, scratch);
    if (needle__field_is_text(to)) {
        if (to->type == NEEDLE__JSON)
            needle__json_spell(from, value, scratch);
        else
            needle__value_spell(from, value, &scratch->spelling);
        return needle__scratch_keep(scratch, value);
    }
    if (counts(from))
        return convert_number(from, to, value);
    if (needle__is_instant(from))
        return convert_instant(from, to, value);
    return to->type == NEEDLE__BINARY || value->bytes.left == to->width;
}

bool needle__op_cast(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    return needle__value_cast(&node->args[0]->type, &node->type, args, scratch);
}
