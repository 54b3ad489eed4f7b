/* Checks the operand types of each operator, and works out the type of its result. */
#include "base/memory.h"
#include "expr/compiler.h"

enum { INT64_DIGITS = 18 };

static needle__term *apply_in(needle__compiler *b, char symbol, const needle__field *operands,
                              const needle__field *result, needle__term *left, needle__term *right)
{
    needle__term *args[2] = {needle__compile_cast(b, left, operands, true),
                             needle__compile_cast(b, right, operands, true)};
    return needle__compile_apply(b, result->type == NEEDLE__FLOAT ? needle__op_real : needle__op_exact,
                                 symbol, result, args, 2);
}

/* DuckDB gives up digits, and checks for overflow instead, to stay within 64 bits or else within 128. */
static needle__term *decimal_arithmetic(needle__compiler *b, char symbol, needle__term *left,
                                        needle__term *right)
{
    needle__field x = needle__as_decimal(&left->type), y = needle__as_decimal(&right->type);
    int32_t scale = symbol == '*' ? x.scale + y.scale : NEEDLE__MAX(x.scale, y.scale);
    int32_t wanted =
        symbol == '*' ? x.precision + y.precision
                      : NEEDLE__MAX(x.precision - x.scale, y.precision - y.scale) + scale + (symbol != '%');
    bool narrow = NEEDLE__MAX(x.precision, y.precision) <= INT64_DIGITS && symbol != '%' &&
                  (symbol != '*' || scale < INT64_DIGITS);
    needle__field type =
        needle__decimal_type(NEEDLE__MIN(wanted, narrow ? INT64_DIGITS : NEEDLE__EXPR_DIGITS), scale);
    if (scale > NEEDLE__EXPR_DIGITS)
        return needle__refuse(b, NEEDLE_EINVAL, "a product would have more than %d digits after the point",
                              NEEDLE__EXPR_DIGITS);
    if (symbol == '*')
        return needle__compile_apply(b, needle__op_exact, symbol, &type, (needle__term *[]){left, right}, 2);
    if (symbol == '%' && wanted > type.precision)
        type = needle__float64_type;
    return apply_in(b, symbol, &type, &type, left, right);
}

static bool is_days(const needle__term *node)
{
    return node->type.type == NEEDLE__INT && node->type.width <= 4;
}

static const needle__field *date_arithmetic(char symbol, const needle__term *left, const needle__term *right)
{
    bool first = left->type.type == NEEDLE__DATE, second = right->type.type == NEEDLE__DATE;
    if (first && second && symbol == '-')
        return &needle__int64_type;
    if (first && is_days(right) && (symbol == '+' || symbol == '-'))
        return &left->type;
    return second && is_days(left) && symbol == '+' ? &right->type : NULL;
}

static needle__term *typed(needle__compiler *b, needle__term *node, const needle__field *type)
{
    return node && node->type.type == NEEDLE__NULL ? needle__compile_cast(b, node, type, false) : node;
}

needle__term *needle__compile_arithmetic(needle__compiler *b, char symbol, needle__term *left,
                                         needle__term *right)
{
    if (b->status != NEEDLE_OK)
        return NULL;
    left = typed(b, left, needle__is_numeric(&right->type) ? &right->type : &needle__int32_type);
    if (!left)
        return NULL;
    right = typed(b, right, needle__is_numeric(&left->type) ? &left->type : &needle__int32_type);
    if (!right)
        return NULL;
    needle__term *args[2] = {left, right};
    const needle__field *of_dates = date_arithmetic(symbol, left, right);
    if (of_dates)
        return needle__compile_apply(b, needle__op_exact, symbol, of_dates, args, 2);
    if (!needle__is_numeric(&left->type) || !needle__is_numeric(&right->type))
        return needle__refuse_types(b, symbol == 'd' ? "//" : (char[]){symbol, '\0'}, args, 2, "");
    needle__field type = needle__common_number(left, right);
    if ((symbol == '/' && type.type != NEEDLE__FLOAT) || (symbol == 'd' && type.type == NEEDLE__DECIMAL))
        type = needle__float64_type;
    return type.type == NEEDLE__DECIMAL ? decimal_arithmetic(b, symbol, left, right)
                                        : apply_in(b, symbol, &type, &type, left, right);
}

needle__term *needle__compile_sign(needle__compiler *b, char symbol, needle__term *node)
{
    node = typed(b, node, &needle__int64_type);
    if (b->status != NEEDLE_OK)
        return NULL;
    if (!needle__is_numeric(&node->type))
        return needle__refuse_types(b, "a sign", &node, 1, "");
    if (symbol == '+' || !node->is_literal)
        return needle__compile_apply(b, symbol == '+' ? needle__op_same : needle__op_negate, 0, &node->type,
                                     &node, 1);
    needle__op_negate(node, &node->value, NULL);
    if (node->type.type == NEEDLE__DECIMAL && node->type.scale == 0 && node->value.exact == INT64_MIN)
        node->type = needle__int64_type;
    return node;
}

needle__term *needle__compile_join(needle__compiler *b, needle__term *left, needle__term *right)
{
    if (b->status != NEEDLE_OK)
        return NULL;
    bool binary = left->type.type == NEEDLE__BINARY && right->type.type == NEEDLE__BINARY;
    const needle__field *type = binary ? &left->type : &needle__utf8_type;
    needle__term *args[2] = {needle__compile_cast(b, left, type, false),
                             needle__compile_cast(b, right, type, false)};
    return needle__compile_apply(b, needle__op_join, 0, type, args, 2);
}

needle__term *needle__compile_compare(needle__compiler *b, int outcomes, needle__term *left,
                                      needle__term *right)
{
    needle__term *args[2] = {left, right};
    needle__compile_common(b, "a comparison", true, args, 2);
    return needle__compile_apply(b, needle__op_compare, outcomes, &needle__bool_type, args, 2);
}

needle__term *needle__compile_between(needle__compiler *b, needle__term *args[3])
{
    needle__compile_common(b, "BETWEEN", true, args, 3);
    needle__term *ends[2] = {needle__compile_compare(b, NEEDLE__GREATER | NEEDLE__EQUAL, args[0], args[1]),
                             needle__compile_compare(b, NEEDLE__LESS | NEEDLE__EQUAL, args[0], args[2])};
    return needle__compile_term(b, NEEDLE__TERM_AND, &needle__bool_type, ends, 2);
}

static needle__term *condition(needle__compiler *b, const char *what, needle__term *node)
{
    if (b->status != NEEDLE_OK)
        return NULL;
    if (node->type.type != NEEDLE__BOOL && node->type.type != NEEDLE__NULL)
        return needle__refuse_types(b, what, &node, 1, ", only a condition");
    return needle__compile_cast(b, node, &needle__bool_type, false);
}

needle__term *needle__compile_not(needle__compiler *b, needle__term *node)
{
    node = condition(b, "NOT", node);
    return needle__compile_apply(b, needle__op_not, 0, &needle__bool_type, &node, 1);
}

/* Gives NEEDLE__NO_ESCAPE for none, and -1 for one that cannot serve. */
static int escape_of(const needle__term *escape)
{
    if (!escape)
        return NEEDLE__NO_ESCAPE;
    if (!escape->is_literal || escape->type.type != NEEDLE__UTF8 || escape->value.bytes.left > 1)
        return -1;
    return escape->value.bytes.left > 0 ? *escape->value.bytes.next : NEEDLE__NO_ESCAPE;
}

needle__term *needle__compile_like(needle__compiler *b, bool any_case, needle__term *args[3])
{
    if (b->status != NEEDLE_OK)
        return NULL;
    for (size_t i = 0; i < 2; i++) {
        if (!needle__field_is_text(&args[i]->type) && args[i]->type.type != NEEDLE__NULL)
            return needle__refuse_types(b, any_case ? "ILIKE" : "LIKE", args, 2, ", only text");
    }
    int escape = escape_of(args[2]);
    if (escape < 0)
        return needle__refuse(b, NEEDLE_EINVAL, "ESCAPE takes one ASCII character in quotes");
    for (size_t i = 0; any_case && i < 2; i++)
        args[i] = needle__compile_named(b, "lower", &args[i], 1);
    if (any_case && escape >= 'A' && escape <= 'Z')
        escape += 'a' - 'A';
    return needle__compile_apply(b, needle__op_like, escape, &needle__bool_type, args, 2);
}

needle__term *needle__compile_is_null(needle__compiler *b, needle__term *node)
{
    return needle__compile_term(b, NEEDLE__TERM_IS_NULL, &needle__bool_type, &node, 1);
}

needle__term *needle__compile_is_truth(needle__compiler *b, needle__term *node, bool truth)
{
    node = condition(b, truth ? "IS TRUE" : "IS FALSE", node);
    needle__term *args[2] = {truth ? node : needle__compile_not(b, node),
                             needle__compile_literal(b, &needle__bool_type, (needle__value){0})};
    return needle__compile_named(b, "coalesce", args, 2);
}

needle__term *needle__compile_is_distinct(needle__compiler *b, needle__term *left, needle__term *right)
{
    const int unequal = NEEDLE__LESS | NEEDLE__GREATER;
    needle__term *args[2] = {needle__compile_compare(b, unequal, left, right),
                             needle__compile_compare(b, unequal, needle__compile_is_null(b, left),
                                                     needle__compile_is_null(b, right))};
    return needle__compile_named(b, "coalesce", args, 2);
}

static needle__term *build_case(needle__compiler *b, needle__term **args, size_t count)
{
    size_t branches = count / 2;
    needle__term **results = needle__compile_alloc(b, branches + 1, sizeof(needle__term *));
    if (!results)
        return NULL;
    results[0] = args[count - 1]; /* DuckDB begins with the type of ELSE */
    for (size_t i = 0; i < branches; i++)
        results[i + 1] = args[2 * i + 1];
    if (!needle__compile_common(b, "CASE", false, results, branches + 1))
        return NULL;
    args[count - 1] = results[0];
    for (size_t i = 0; i < branches; i++) {
        args[2 * i] = condition(b, "WHEN", args[2 * i]);
        args[2 * i + 1] = results[i + 1];
    }
    return needle__compile_term(b, NEEDLE__TERM_CASE, &results[0]->type, args, count);
}

needle__term *needle__compile_list(needle__compiler *b, needle__term_kind kind, needle__term **args,
                                   size_t count)
{
    if (kind == NEEDLE__TERM_CASE)
        return build_case(b, args, count);
    if (kind == NEEDLE__TERM_IN)
        needle__compile_common(b, "IN", true, args, count);
    for (size_t i = 0; kind != NEEDLE__TERM_IN && i < count; i++)
        args[i] = condition(b, kind == NEEDLE__TERM_AND ? "AND" : "OR", args[i]);
    return needle__compile_term(b, kind, &needle__bool_type, args, count);
}
