/* Evaluates arithmetic and comparisons on single values. */
#include <math.h>

#include "column/wide.h"
#include "expr/term.h"

__int128 needle__ten_to(int32_t power)
{
    return power < 20 ? (__int128)needle__powers_of_ten[power]
                      : (__int128)needle__powers_of_ten[19] * needle__powers_of_ten[power - 19];
}

bool needle__exact_fits(__int128 value, const needle__field *type)
{
    if (type->type == NEEDLE__DECIMAL)
        return value < needle__ten_to(type->precision) && value > -needle__ten_to(type->precision);
    __int128 bound = (__int128)1 << (type->width * 8 - 1);
    if (type->type == NEEDLE__TIMESTAMP && type->scale != 6) /* one in nanoseconds is never stored */
        bound *= 1000;
    return value >= -bound && value < bound;
}

__int128 needle__divide_rounding(__int128 value, __int128 divisor)
{
    __int128 rest = value % divisor;
    return value / divisor + (rest >= divisor - rest) - (-rest >= divisor + rest);
}

/* Decimals come with the scale that the result needs, so their digits are treated as integers. */
bool needle__op_exact(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    __int128 a = args[0].exact, b = args[1].exact, *out = &args[0].exact;
    bool overflow = false;
    if (node->variant == '+')
        overflow = __builtin_add_overflow(a, b, out);
    else if (node->variant == '-')
        overflow = __builtin_sub_overflow(a, b, out);
    else if (node->variant == '*')
        overflow = __builtin_mul_overflow(a, b, out);
    else if (b == 0)
        return needle__give_null(scratch);
    else if (b == -1 && !needle__exact_fits(-a, &node->type))
        return false;
    else
        *out = node->variant == '%' ? a % b : a / b;
    return !overflow && needle__exact_fits(*out, &node->type);
}

/* A double has the digits to give each of these for two floats with one rounding. */
bool needle__op_real(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    double a = args[0].real, b = args[1].real, result;
    if (node->variant == '+')
        result = a + b;
    else if (node->variant == '-')
        result = a - b;
    else if (node->variant == '*')
        result = a * b;
    else
        result = node->variant == '%' ? fmod(a, b) : a / b;
    args[0].real = node->type.width == 4 ? (float)result : result;
    return node->variant != 'd' || b != 0 || needle__give_null(scratch);
}

bool needle__op_negate(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    (void)scratch;
    if (node->type.type == NEEDLE__FLOAT) {
        args->real = -args->real;
        return true;
    }
    args->exact = -args->exact;
    return needle__exact_fits(args->exact, &node->type);
}

bool needle__op_not(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    (void)node, (void)scratch;
    args->exact = !args->exact;
    return true;
}

/* NaN equals itself, and is above every number. */
int needle__value_order(const needle__field *type, const needle__value *a, const needle__value *b)
{
    if (needle__field_is_bytes(type) || type->type == NEEDLE__UUID)
        return needle__bytes_compare(a->bytes, b->bytes);
    if (type->type != NEEDLE__FLOAT)
        return (a->exact > b->exact) - (a->exact < b->exact);
    if (isnan(a->real) || isnan(b->real))
        return (isnan(a->real) != 0) - (isnan(b->real) != 0);
    return (a->real > b->real) - (a->real < b->real);
}

bool needle__op_compare(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    int order = needle__value_order(&node->args[0]->type, &args[0], &args[1]);
    (void)scratch;
    int outcome = NEEDLE__EQUAL;
    if (order != 0)
        outcome = order < 0 ? NEEDLE__LESS : NEEDLE__GREATER;
    args->exact = (node->variant & outcome) != 0;
    return true;
}
