/* Lists the functions that an expression may call, with the types that they take and return. */
#include "base/memory.h"
#include "expr/compiler.h"
#include "expr/lex.h"

struct needle__function {
    const char *name;
    size_t fewest, most; /* arguments */
    needle__term *(*build)(needle__compiler *b, const needle__function *function, needle__term **args,
                           size_t count);
    needle__operation *apply;
    const needle__field *result;
};

static bool is_text(const needle__term *node)
{
    return needle__field_is_text(&node->type) || node->type.type == NEEDLE__NULL;
}

/* Text, and then any integers. */
static needle__term *on_text(needle__compiler *b, const needle__function *function, needle__term **args,
                             size_t count)
{
    bool fits = is_text(args[0]);
    for (size_t i = 1; i < count; i++)
        fits &= args[i]->type.type == NEEDLE__INT || args[i]->type.type == NEEDLE__NULL;
    return fits ? needle__compile_apply(b, function->apply, 0, function->result, args, count)
                : needle__refuse_types(b, function->name, args, count, "");
}

static needle__term *length(needle__compiler *b, const needle__function *function, needle__term **args,
                            size_t count)
{
    return args[0]->type.type == NEEDLE__LIST
               ? needle__compile_apply(b, needle__op_same, 0, function->result, args, 1)
               : on_text(b, function, args, count);
}

static needle__term *on_texts(needle__compiler *b, const needle__function *function, needle__term **args,
                              size_t count)
{
    return is_text(args[0]) && is_text(args[1])
               ? needle__compile_apply(b, function->apply, 0, function->result, args, count)
               : needle__refuse_types(b, function->name, args, count, "");
}

static needle__term *list_contains(needle__compiler *b, const needle__function *function, needle__term **args,
                                   size_t count)
{
    if (args[0]->type.type != NEEDLE__LIST || args[0]->kind != NEEDLE__TERM_COLUMN)
        return needle__refuse_types(b, function->name, args, count, ", only a list and a value");
    needle__field item_type = needle__operand_type(args[0]->type.children);
    needle__term *pair[2] = {needle__compile_term(b, NEEDLE__TERM_COLUMN, &item_type, NULL, 0), args[1]};
    if (!needle__compile_common(b, function->name, true, pair, 2))
        return NULL;
    args[1] = pair[1];
    return needle__compile_term(b, NEEDLE__TERM_LIST_CONTAINS, function->result, args, count);
}

static needle__term *contains(needle__compiler *b, const needle__function *function, needle__term **args,
                              size_t count)
{
    return (args[0]->type.type == NEEDLE__LIST ? list_contains : on_texts)(b, function, args, count);
}

static needle__term *concat(needle__compiler *b, const needle__function *function, needle__term **args,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        args[i] = needle__compile_cast(b, args[i], function->result, false);
    return needle__compile_term(b, NEEDLE__TERM_CONCAT, function->result, args, count);
}

static needle__term *coalesce(needle__compiler *b, const needle__function *function, needle__term **args,
                              size_t count)
{
    return needle__compile_common(b, function->name, false, args, count)
               ? needle__compile_term(b, NEEDLE__TERM_COALESCE, &args[0]->type, args, count)
               : NULL;
}

static needle__term *attempt(needle__compiler *b, const needle__function *function, needle__term **args,
                             size_t count)
{
    (void)function;
    if (args[0]->kind == NEEDLE__TERM_COLUMN && needle__field_is_nested(&args[0]->type))
        return args[0];
    return needle__compile_term(b, NEEDLE__TERM_TRY, &args[0]->type, args, count);
}

static needle__term *date_trunc(needle__compiler *b, const needle__function *function, needle__term **args,
                                size_t count)
{
    if (!is_text(args[0]) || (!needle__is_instant(&args[1]->type) && args[1]->type.type != NEEDLE__NULL))
        return needle__refuse_types(b, function->name, args, count, ", only a unit and a date or timestamp");
    bool literal = args[0]->is_literal && !args[0]->is_null;
    int unit = literal ? needle__time_unit(args[0]->value.bytes) : -1;
    if (unit < 0)
        return needle__refuse(
            b, NEEDLE_EINVAL,
            "date_trunc cannot truncate to %.100s; the units are 'microsecond', 'millisecond', 'second', "
            "'minute', 'hour', 'day', 'week', 'month', 'quarter', 'year', 'decade', 'century' and "
            "'millennium'",
            literal ? (const char *)args[0]->value.bytes.next : "a computed unit");
    needle__field type = args[1]->type.type == NEEDLE__TIMESTAMP ? args[1]->type : *function->result;
    type.scale = NEEDLE__MIN(type.scale, function->result->scale);
    needle__term *instant = needle__compile_cast(b, args[1], &type, false);
    return needle__compile_apply(b, function->apply, unit, &type, &instant, 1);
}

static needle__term *json_extract(needle__compiler *b, const needle__function *function, needle__term **args,
                                  size_t count)
{
    const needle__term *path = args[1];
    if (!is_text(args[0]) || (path->type.type != NEEDLE__UTF8 && path->type.type != NEEDLE__INT))
        return needle__refuse_types(b, function->name, args, count, ", only JSON or text, and a path");
    if (!path->is_literal)
        return needle__refuse(b, NEEDLE_EINVAL, "the path of %s must be a literal, such as '$.a[0]'",
                              function->name);
    needle__term *node = needle__compile_apply(b, function->apply, 0, function->result, args, 1);
    if (node)
        b->status = needle__json_path(b->arena, path, node, b->err);
    return b->status == NEEDLE_OK ? node : NULL;
}

static const needle__function functions[] = {
    {"lower", 1, 1, on_text, needle__op_lower, &needle__utf8_type},
    {"upper", 1, 1, on_text, needle__op_upper, &needle__utf8_type},
    {"length", 1, 1, length, needle__op_length, &needle__int64_type},
    {"substr", 2, 3, on_text, needle__op_substr, &needle__utf8_type},
    {"substring", 2, 3, on_text, needle__op_substr, &needle__utf8_type},
    {"concat", 1, SIZE_MAX, concat, NULL, &needle__utf8_type},
    {"starts_with", 2, 2, on_texts, needle__op_starts_with, &needle__bool_type},
    {"ends_with", 2, 2, on_texts, needle__op_ends_with, &needle__bool_type},
    {"contains", 2, 2, contains, needle__op_contains, &needle__bool_type},
    {"list_contains", 2, 2, list_contains, NULL, &needle__bool_type},
    {"coalesce", 1, SIZE_MAX, coalesce, NULL, NULL},
    {"try", 1, 1, attempt, NULL, NULL},
    {"date_trunc", 2, 2, date_trunc, needle__op_date_trunc, &needle__timestamp_type},
    {"json_extract", 2, 2, json_extract, needle__op_json_extract, &needle__json_type},
    {"json_extract_string", 2, 2, json_extract, needle__op_json_extract, &needle__utf8_type},
};

bool needle__function_varies(const char *name)
{
    static const char *const names[] = {"now",
                                        "today",
                                        "random",
                                        "uuid",
                                        "uuidv4",
                                        "uuidv7",
                                        "gen_random_uuid",
                                        "nextval",
                                        "current_date",
                                        "current_time",
                                        "current_timestamp",
                                        "get_current_timestamp",
                                        "localtimestamp"};
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++) {
        if (needle__same_word((needle__bytes){(const uint8_t *)name, strlen(name)}, names[i]))
            return true;
    }
    return false;
}

const needle__function *needle__function_find(needle__compiler *b, const char *name)
{
    for (size_t i = 0; i < NEEDLE__COUNT(functions); i++) {
        if (needle__same_word((needle__bytes){(const uint8_t *)name, strlen(name)}, functions[i].name))
            return &functions[i];
    }
    const char *why = needle__function_varies(name) ? "not deterministic" : "unknown";
    (void)needle__refuse(
        b, NEEDLE_EINVAL,
        "the function %.100s() is %s; an expression may use lower, upper, length, substr, concat, "
        "starts_with, ends_with, contains, list_contains, coalesce, try, date_trunc, json_extract and "
        "json_extract_string",
        name, why);
    return NULL;
}

needle__term *needle__compile_call(needle__compiler *b, const needle__function *function, needle__term **args,
                                   size_t count)
{
    if (count >= function->fewest && count <= function->most)
        return function->build(b, function, args, count);
    bool few = count < function->fewest;
    size_t bound = few ? function->fewest : function->most;
    const char *qualifier = "";
    if (function->fewest != function->most)
        qualifier = few ? "at least " : "at most ";
    return needle__refuse(b, NEEDLE_EINVAL, "%s takes %s%zu argument%s, not %zu", function->name, qualifier,
                          bound, bound == 1 ? "" : "s", count);
}

needle__term *needle__compile_named(needle__compiler *b, const char *name, needle__term **args, size_t count)
{
    return b->status == NEEDLE_OK ? needle__compile_call(b, needle__function_find(b, name), args, count)
                                  : NULL;
}
