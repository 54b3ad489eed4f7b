/* Builds nodes and casts, and finds the common type of several values. */
#include "base/memory.h"
#include "expr/compiler.h"

enum { MOST_NODES = 100000 };

const needle__field needle__bool_type = {.type = NEEDLE__BOOL};
const needle__field needle__int32_type = {.type = NEEDLE__INT, .width = 4};
const needle__field needle__int64_type = {.type = NEEDLE__INT, .width = 8};
const needle__field needle__float32_type = {.type = NEEDLE__FLOAT, .width = 4};
const needle__field needle__float64_type = {.type = NEEDLE__FLOAT, .width = 8};
const needle__field needle__utf8_type = {.type = NEEDLE__UTF8};
const needle__field needle__json_type = {.type = NEEDLE__JSON};
const needle__field needle__timestamp_type = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6};

void *needle__compile_alloc(needle__compiler *b, size_t count, size_t size)
{
    void *memory = b->status == NEEDLE_OK ? needle__arena_alloc(b->arena, count, size) : NULL;
    return memory ? memory : needle__refuse(b, NEEDLE_ENOMEM, "out of memory");
}

bool needle__type_is_known(const needle__field *type)
{
    switch (type->type) {
    case NEEDLE__UINT:
    case NEEDLE__TIME:
    case NEEDLE__DURATION:
    case NEEDLE__INTERVAL:
    case NEEDLE__FIXED:
    case NEEDLE__MAP:
        return false;
    default:
        return type->width <= 16;
    }
}

needle__field needle__operand_type(const needle__field *column)
{
    enum { UINT64_DIGITS = 20 };
    if (column->type == NEEDLE__UINT && column->width == 8)
        return needle__decimal_type(UINT64_DIGITS, 0);
    if (column->type == NEEDLE__UINT)
        return (needle__field){.type = NEEDLE__INT, .width = column->width * 2};
    if (column->type == NEEDLE__FLOAT && column->width == 2)
        return needle__float32_type;
    return column->type == NEEDLE__FIXED ? (needle__field){.type = NEEDLE__BINARY} : *column;
}

needle__term *needle__compile_term(needle__compiler *b, needle__term_kind kind, const needle__field *type,
                                   needle__term *const *args, size_t count)
{
    needle__term *node = needle__compile_alloc(b, 1, sizeof *node);
    needle__term **copy = needle__compile_alloc(b, count + 1, sizeof(needle__term *));
    if (!node || !copy)
        return NULL;
    *node = (needle__term){
        .kind = kind, .type = *type, .args = copy, .arg_count = count, .depth = 1, .weight = 1, .slots = 1};
    bool all_at_once = kind == NEEDLE__TERM_APPLY || kind == NEEDLE__TERM_TRY || kind == NEEDLE__TERM_CONCAT;
    for (size_t i = 0; i < count; i++) {
        copy[i] = args[i];
        node->depth = NEEDLE__MAX(node->depth, args[i]->depth + 1);
        node->weight += args[i]->weight;
        node->slots = NEEDLE__MAX(node->slots, args[i]->slots + (all_at_once ? i : 2));
    }
    if (node->depth > NEEDLE__EXPR_MAX_DEPTH)
        return needle__refuse(b, NEEDLE_ELIMIT, "the expression nests deeper than the limit of %d levels",
                              NEEDLE__EXPR_MAX_DEPTH);
    if (node->weight > MOST_NODES)
        return needle__refuse(b, NEEDLE_ELIMIT, "the expression takes more than the limit of %d operations",
                              MOST_NODES);
    return needle__type_is_known(type) ? node : needle__refuse_types(b, "an expression", &node, 1, "");
}

needle__term *needle__compile_apply(needle__compiler *b, needle__operation *apply, int variant,
                                    const needle__field *type, needle__term *const *args, size_t count)
{
    needle__term *node = needle__compile_term(b, NEEDLE__TERM_APPLY, type, args, count);
    if (node) {
        node->apply = apply;
        node->variant = variant;
    }
    return node;
}

needle__term *needle__compile_literal(needle__compiler *b, const needle__field *type, needle__value value)
{
    needle__term *node = needle__compile_term(b, NEEDLE__TERM_CONSTANT, type, NULL, 0);
    if (node) {
        node->value = value;
        node->is_null = type->type == NEEDLE__NULL;
        node->is_literal = true;
    }
    return node;
}

needle__term *needle__refuse_types(needle__compiler *b, const char *what, needle__term *const *args,
                                   size_t count, const char *advice)
{
    needle__buf types = {0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            needle__buf_text(&types, i + 1 < count ? ", " : " and ");
        needle__field_describe(&args[i]->type, &types);
    }
    (void)needle__refuse(b, NEEDLE_EINVAL, "%s cannot take %s%s", what, needle__buf_string(&types), advice);
    needle__buf_release(&types);
    return NULL;
}

static needle__term *refuse_cast(needle__compiler *b, const needle__term *node, const char *verb,
                                 const needle__field *to, const char *advice)
{
    needle__buf text = {0};
    if (node->is_literal && node->type.type == NEEDLE__UTF8)
        needle__buf_printf(&text, "'%.100s'", (const char *)node->value.bytes.next);
    else if (node->is_literal)
        needle__value_spell(&node->type, &node->value, &text);
    else
        needle__field_describe(&node->type, &text);
    needle__buf_printf(&text, " cannot be %s ", verb);
    needle__field_describe(to, &text);
    (void)needle__refuse(b, NEEDLE_EINVAL, "%s%s", needle__buf_string(&text), advice);
    needle__buf_release(&text);
    return NULL;
}

/* Where the cast fails, it is left to fail for each row that needs it. */
static needle__term *cast_constant(needle__compiler *b, needle__term *node, const needle__field *to,
                                   bool operand)
{
    needle__term *cast = needle__compile_term(b, NEEDLE__TERM_CONSTANT, to, NULL, 0);
    if (!cast)
        return NULL;
    needle__scratch scratch = {.room = (size_t)NEEDLE__EXPR_MAX_BYTES * 8, .lenient = b->lenient};
    needle__value *value = &cast->value;
    *value = node->value;
    cast->is_null = node->is_null || !needle__value_cast(&node->type, to, value, &scratch);
    if (!cast->is_null && (needle__field_is_bytes(to) || to->type == NEEDLE__UUID)) {
        value->bytes.next = needle__arena_copy(b->arena, value->bytes.next, value->bytes.left);
        scratch.no_memory |= !value->bytes.next;
    }
    if (scratch.no_memory || scratch.spelling.failed || scratch.unescaped.failed)
        cast = needle__refuse(b, NEEDLE_ENOMEM, "out of memory");
    else if (cast->is_null && !node->is_null && node->is_literal && !operand)
        cast = refuse_cast(b, node, "cast to", to, "");
    else if (cast->is_null && !node->is_null && !scratch.gave_null && !b->lenient)
        cast = needle__compile_apply(b, needle__op_cast, 0, to, &node, 1);
    needle__scratch_release(&scratch);
    return cast;
}

static bool same_type(const needle__field *a, const needle__field *b)
{
    return needle__field_same(a, b, NEEDLE__BY_NAME) && a->utc == b->utc;
}

needle__term *needle__compile_cast(needle__compiler *b, needle__term *node, const needle__field *to,
                                   bool operand)
{
    if (b->status != NEEDLE_OK)
        return NULL;
    if (!node->is_literal && same_type(&node->type, to))
        return node;
    if (!needle__castable(&node->type, to))
        return refuse_cast(b, node, "cast to", to, "");
    if (node->kind == NEEDLE__TERM_CONSTANT && (node->is_literal || !needle__field_is_bytes(to)))
        return cast_constant(b, node, to, operand);
    return needle__compile_apply(b, needle__op_cast, 0, to, &node, 1);
}

needle__term *needle__compile_try_cast(needle__compiler *b, needle__term *node, const needle__field *to)
{
    needle__term *cast = needle__compile_cast(b, node, to, true);
    if (cast && cast != node && cast->kind == NEEDLE__TERM_APPLY)
        cast->tried = true;
    return cast;
}

static bool is_open(const needle__term *node)
{
    return node->type.type == NEEDLE__NULL || (node->is_literal && node->type.type == NEEDLE__UTF8);
}

static bool of_one_kind(const needle__field *a, const needle__field *b)
{
    return (a->type == b->type && !needle__field_is_nested(a)) ||
           (needle__is_numeric(a) && needle__is_numeric(b)) ||
           (needle__is_instant(a) && needle__is_instant(b)) ||
           (needle__field_is_text(a) && needle__field_is_text(b));
}

needle__term *needle__compile_assignment(needle__compiler *b, needle__term *node, const needle__field *to)
{
    if (b->status != NEEDLE_OK)
        return NULL;
    bool tried = node->kind == NEEDLE__TERM_TRY || node->tried;
    if (is_open(node) || node->type.type == NEEDLE__JSON || of_one_kind(&node->type, to) ||
        same_type(&node->type, to))
        return tried ? needle__compile_try_cast(b, node, to) : needle__compile_cast(b, node, to, false);
    return refuse_cast(b, node, "used as", to, needle__castable(&node->type, to) ? " without a CAST" : "");
}

needle__field needle__as_decimal(const needle__field *type)
{
    static const int32_t digits[] = {[1] = 3, [2] = 5, [4] = 10, [8] = 19};
    return type->type == NEEDLE__INT ? needle__decimal_type(digits[type->width], 0) : *type;
}

static bool adapts_to(const needle__term *node, const needle__term *other)
{
    return node->is_literal && !other->is_literal && needle__exact_fits(node->value.exact, &other->type);
}

static needle__field common_decimal(const needle__field *a, const needle__field *b, bool keep_scale)
{
    needle__field x = needle__as_decimal(a), y = needle__as_decimal(b);
    int32_t scale = NEEDLE__MAX(x.scale, y.scale);
    int32_t whole = NEEDLE__MAX(x.precision - x.scale, y.precision - y.scale);
    if (whole + scale <= NEEDLE__EXPR_DIGITS)
        return needle__decimal_type(whole + scale, scale);
    return needle__decimal_type(NEEDLE__EXPR_DIGITS,
                                keep_scale || a->type != b->type ? scale : NEEDLE__EXPR_DIGITS - whole);
}

needle__field needle__common_number(const needle__term *left, const needle__term *right)
{
    const needle__field *a = &left->type, *b = &right->type;
    if (a->type == NEEDLE__FLOAT || b->type == NEEDLE__FLOAT)
        return a->type != NEEDLE__FLOAT || (b->type == NEEDLE__FLOAT && b->width > a->width) ? *b : *a;
    if (a->type == NEEDLE__DECIMAL || b->type == NEEDLE__DECIMAL)
        return common_decimal(a, b, false);
    if (adapts_to(left, right))
        return *b;
    return adapts_to(right, left) || a->width >= b->width ? *a : *b;
}

/* Widens `all`, which stands for the nodes so far, to hold `node` too. */
static bool widen(needle__term *all, const needle__term *node, bool comparing)
{
    const needle__field *a = &all->type, *b = &node->type;
    if (is_open(node) && a->type != NEEDLE__NULL)
        return true;
    if (is_open(all)) {
        *all = *node;
        return true;
    }
    needle__field type = *a;
    if (!of_one_kind(a, b)) {
        if (!comparing || (a->type != NEEDLE__JSON && b->type != NEEDLE__JSON))
            return false;
        type = a->type == NEEDLE__JSON ? *b : *a;
    } else if (needle__is_numeric(a)) {
        type = needle__common_number(all, node);
        type = comparing && type.type == NEEDLE__DECIMAL ? common_decimal(a, b, true) : type;
    } else if (b->type == NEEDLE__TIMESTAMP) {
        type = *b;
        type.scale = NEEDLE__MAX(a->scale, b->scale);
        type.utc |= a->utc;
    } else if (b->type == NEEDLE__JSON) {
        type = *b;
    }
    *all = (needle__term){.type = type};
    return true;
}

bool needle__compile_common(needle__compiler *b, const char *what, bool comparing, needle__term **nodes,
                            size_t count)
{
    needle__term all = {.type = {.type = NEEDLE__NULL}};
    for (size_t i = 0; b->status == NEEDLE_OK && i < count; i++) {
        if (needle__field_is_nested(&nodes[i]->type))
            needle__refuse_types(b, what, &nodes[i], 1, "");
        else if (!widen(&all, nodes[i], comparing))
            needle__refuse_types(b, what, (needle__term *[]){&all, nodes[i]}, 2,
                                 " together; CAST one of them");
    }
    if (all.type.type == NEEDLE__TIMESTAMP && comparing && all.type.scale < 6)
        all.type.scale = 6; /* so that text with microseconds is not rounded to the unit of a column */
    for (size_t i = 0; i < count; i++)
        nodes[i] = needle__compile_cast(b, nodes[i], &all.type, false);
    return b->status == NEEDLE_OK;
}
