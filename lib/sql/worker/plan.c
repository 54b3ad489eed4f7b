#include "sql/worker/plan.h"

#include "base/memory.h"
#include "sql/worker/lanes.h"
#include "sql/worker/tokens.h"

typedef needle__plan_column column;
typedef needle__plan_output output;

typedef struct needle__plan_cte {
    size_t index;
    output columns;
    struct needle__plan_cte *next;
} cte;

/* Each gives a value of its first argument, or with `least` and `greatest` of any. */
static const char *const choosing_functions[] = {
    "min",     "max",          "first",        "last",   "any_value", "arbitrary", "mode",   "arg_min",
    "arg_max", "arg_min_null", "arg_max_null", "argmin", "argmax",    "min_by",    "max_by", NULL};
static const char *const choosing_windows[] = {"WINDOW_LAG",        "WINDOW_LEAD",      "WINDOW_FIRST_VALUE",
                                               "WINDOW_LAST_VALUE", "WINDOW_NTH_VALUE", NULL};

static bool is_among(const char *text, const char *const *names)
{
    for (; text && *names; names++) {
        if (strcmp(text, *names) == 0)
            return true;
    }
    return false;
}

static bool member_is_among(const json_t *node, const char *member, const char *const *names)
{
    return is_among(json_string_value(json_object_get(node, member)), names);
}

bool needle__plan_says(const json_t *node, const char *member, const char *text)
{
    return member_is_among(node, member, NEEDLE__NAMES(text));
}

static size_t number_of(const json_t *value)
{
    return json_is_string(value) ? strtoull(json_string_value(value), NULL, 10) : SIZE_MAX;
}

static size_t length_of(const json_t *node, const char *member)
{
    return json_array_size(json_object_get(node, member));
}

static const json_t *item_of(const json_t *node, const char *member, size_t place)
{
    return json_array_get(json_object_get(node, member), place);
}

/* DuckDB 2 lists the operands of every expression as `children`, and 1.5 names some. */
const json_t *needle__plan_operand(const json_t *expression, size_t place)
{
    static const char *const names[][3] = {{"left", "right"}, {"input", "lower", "upper"}, {"child"}};
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++) {
        if (json_object_get(expression, names[i][0]))
            return place < NEEDLE__COUNT(names[i]) && names[i][place]
                       ? json_object_get(expression, names[i][place])
                       : NULL;
    }
    return item_of(expression, "children", place);
}

bool needle__plan_is_integer(const json_t *type)
{
    return member_is_among(type, "id",
                           NEEDLE__NAMES("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT",
                                         "UINTEGER", "UBIGINT"));
}

const char *needle__plan_function_name(const json_t *expression)
{
    const json_t *qualified = json_object_get(expression, "qname");
    if (qualified)
        return json_string_value(item_of(qualified, "path", length_of(qualified, "path") - 1));
    return json_string_value(json_object_get(expression, "name"));
}

const column *needle__plan_referred(const json_t *expression, const output *input)
{
    size_t index = number_of(json_object_get(expression, "index"));
    return needle__plan_says(expression, "type", "BOUND_REF") && index < input->count ? &input->items[index]
                                                                                      : NULL;
}

/* A column that holds the values of two others. */
static column either(column a, column b)
{
    if (a.is_constant || b.is_constant)
        return (column){.type = a.is_constant ? b.type : a.type,
                        .is_constant = a.is_constant && b.is_constant};
    return (column){.type = a.type && b.type && needle__field_same(a.type, b.type, NEEDLE__BY_NAME) ? a.type
                                                                                                    : NULL};
}

static column evaluate(const json_t *expression, const output *input)
{
    const column *referred = needle__plan_referred(expression, input);
    const char *function = needle__plan_function_name(expression);
    const json_t *first = needle__plan_operand(expression, 0);
    column result = {.is_constant = true};
    if (referred)
        return *referred;
    if (needle__plan_says(expression, "type", "VALUE_CONSTANT"))
        return result;
    if (needle__plan_says(expression, "type", "OPERATOR_CAST"))
        return (column){.is_constant = evaluate(first, input).is_constant};
    if (is_among(function, choosing_functions) || member_is_among(expression, "type", choosing_windows))
        return either(result, evaluate(first, input));
    if (needle__plan_says(expression, "type", "CASE_EXPR")) {
        for (size_t i = 0; i < length_of(expression, "case_checks"); i++)
            result = either(
                result, evaluate(json_object_get(item_of(expression, "case_checks", i), "then_expr"), input));
        return either(result, evaluate(json_object_get(expression, "else_expr"), input));
    }
    if (!needle__plan_says(expression, "type", "OPERATOR_COALESCE") &&
        !is_among(function, NEEDLE__NAMES("least", "greatest")))
        return (column){0};
    for (size_t i = 0; i < length_of(expression, "children"); i++)
        result = either(result, evaluate(item_of(expression, "children", i), input));
    return result;
}

static void *allocate(needle__plan_walk *walk, size_t count, size_t size)
{
    void *memory = needle__arena_alloc(&walk->arena, count, size);
    if (!memory)
        needle__lane_fail_for_memory();
    return memory;
}

static output unknown_columns(needle__plan_walk *walk, size_t count)
{
    return (output){.items = allocate(walk, count, sizeof(column)), .count = count};
}

static output evaluate_all(needle__plan_walk *walk, const json_t *node, const char *member,
                           const output *input)
{
    output out = unknown_columns(walk, length_of(node, member));
    for (size_t i = 0; i < out.count; i++)
        out.items[i] = evaluate(item_of(node, member, i), input);
    return out;
}

static output side_by_side(needle__plan_walk *walk, output left, output right)
{
    if (!left.items || !right.items)
        return (output){0};
    output out = unknown_columns(walk, left.count + right.count);
    memcpy(out.items, left.items, left.count * sizeof(column));
    memcpy(out.items + left.count, right.items, right.count * sizeof(column));
    return out;
}

/* A map lists the columns that an operator keeps. An empty one keeps all. */
static output project(needle__plan_walk *walk, const json_t *node, const char *map, output input)
{
    if (length_of(node, map) == 0)
        return input;
    output out = unknown_columns(walk, length_of(node, map));
    out.chain = input.chain;
    for (size_t i = 0; i < out.count; i++) {
        size_t index = number_of(item_of(node, map, i));
        if (index < input.count)
            out.items[i] = input.items[index];
    }
    return out;
}

static output follow_get(needle__plan_walk *walk, const json_t *node)
{
    needle__plan_scan scan = {.rows = NEEDLE__DUCK_ALL_ROWS, .next = walk->scans};
    output out = unknown_columns(walk, length_of(node, "column_indexes"));
    scan.table = needle__duck_stood_for(node, &scan.reference);
    if (!scan.table)
        return side_by_side(walk, project(walk, node, "projection_ids", out),
                            unknown_columns(walk, length_of(node, "projected_input")));
    for (size_t i = 0; i < out.count; i++) {
        size_t index = number_of(json_object_get(item_of(node, "column_indexes", i), "index"));
        if (index < scan.table->schema.child_count)
            out.items[i].type = out.items[i].column = &scan.table->schema.children[index];
    }
    out.chain = walk->scans = allocate(walk, 1, sizeof scan);
    *out.chain = scan;
    return project(walk, node, "projection_ids", out);
}

/* DuckDB turns a long IN list into a join that adds a column of marks. */
static output follow_mark_join(needle__plan_walk *walk, const json_t *node, output left)
{
    const json_t *condition = item_of(node, "conditions", 0), *right = item_of(node, "children", 1);
    const json_t *lists = json_object_get(json_object_get(right, "collection"), "values");
    const column *tested = needle__plan_referred(json_object_get(condition, "left"), &left);
    output mark = unknown_columns(walk, 1);
    bool is_list = needle__plan_says(node, "type", "LOGICAL_COMPARISON_JOIN") &&
                   length_of(node, "conditions") == 1 &&
                   needle__plan_says(condition, "comparison", "COMPARE_EQUAL") &&
                   needle__plan_says(json_object_get(condition, "right"), "type", "BOUND_REF") &&
                   needle__plan_says(right, "type", "LOGICAL_CHUNK_GET") && json_array_size(lists) == 1;
    if (is_list && tested && !tested->among)
        *mark.items = (column){.column = tested->column, .among = json_array_get(lists, 0)};
    output out = side_by_side(walk, project(walk, node, "left_projection_map", left), mark);
    out.chain = is_list ? left.chain : NULL;
    return out;
}

/* An outer join keeps the unmatched rows of one side or both, so only its other side can be pruned. */
static void report_matches(needle__plan_walk *walk, const json_t *node, output left, output right)
{
    if (!walk->on_match || !needle__plan_says(node, "type", "LOGICAL_COMPARISON_JOIN"))
        return;
    bool prunes_left = member_is_among(node, "join_type",
                                       NEEDLE__NAMES("INNER", "SEMI", "RIGHT_SEMI", "RIGHT", "RIGHT_ANTI"));
    bool prunes_right =
        member_is_among(node, "join_type", NEEDLE__NAMES("INNER", "SEMI", "RIGHT_SEMI", "LEFT", "ANTI"));
    for (size_t i = 0; i < length_of(node, "conditions"); i++) {
        const json_t *condition = item_of(node, "conditions", i);
        const json_t *of_left = json_object_get(condition, "left");
        const json_t *of_right = json_object_get(condition, "right");
        if (!needle__plan_says(condition, "comparison", "COMPARE_EQUAL"))
            continue;
        if (prunes_left && left.chain)
            walk->on_match(walk, &(needle__plan_match){left, right, of_left, of_right});
        if (prunes_right && right.chain)
            walk->on_match(walk, &(needle__plan_match){right, left, of_right, of_left});
    }
}

static output follow_join(needle__plan_walk *walk, const json_t *node, output left, output right)
{
    if (needle__plan_says(node, "join_type", "MARK"))
        return follow_mark_join(walk, node, left);
    report_matches(walk, node, left, right);
    left = project(walk, node, "left_projection_map", left);
    right = project(walk, node, "right_projection_map", right);
    if (member_is_among(node, "join_type", NEEDLE__NAMES("SEMI", "ANTI")))
        right = unknown_columns(walk, 0);
    if (member_is_among(node, "join_type", NEEDLE__NAMES("RIGHT_SEMI", "RIGHT_ANTI")))
        left = unknown_columns(walk, 0);
    return side_by_side(walk, left, right);
}

static output follow_set_operation(needle__plan_walk *walk, const json_t *node, output first)
{
    output out = side_by_side(walk, first, unknown_columns(walk, 0));
    for (size_t child = 1; child < length_of(node, "children"); child++) {
        output other = needle__plan_follow(walk, item_of(node, "children", child));
        for (size_t i = 0; i < out.count; i++)
            out.items[i] = either(out.items[i], i < other.count ? other.items[i] : (column){0});
    }
    return out;
}

static output unchained(output columns)
{
    columns.chain = NULL;
    columns.is_listed = false;
    return columns;
}

static void define_cte(needle__plan_walk *walk, const json_t *node, output columns)
{
    cte *defined = allocate(walk, 1, sizeof *defined);
    *defined = (cte){number_of(json_object_get(node, "table_index")), unchained(columns), walk->ctes};
    walk->ctes = defined;
}

static output follow_leaf(needle__plan_walk *walk, const json_t *node)
{
    for (const cte *c = walk->ctes; c && needle__plan_says(node, "type", "LOGICAL_CTE_REF"); c = c->next) {
        if (c->index == number_of(json_object_get(node, "cte_index")))
            return c->columns;
    }
    size_t count = length_of(node, "chunk_types");
    if (needle__plan_says(node, "type", "LOGICAL_DUMMY_SCAN"))
        count = 1;
    return count > 0 ? unknown_columns(walk, count) : (output){0};
}

/* The value of an expression that is a constant; otherwise NULL. */
static const json_t *constant_of(const json_t *expression)
{
    return needle__plan_says(expression, "type", "VALUE_CONSTANT") ? json_object_get(expression, "value")
                                                                   : NULL;
}

static output follow_values(needle__plan_walk *walk, const json_t *node)
{
    output out = unknown_columns(walk, length_of(node, "expr_types"));
    size_t rows = length_of(node, "expressions");
    out.is_listed = true;
    for (size_t i = 0; i < out.count; i++) {
        const json_t **values = (const json_t **)allocate(walk, rows, sizeof(json_t *));
        size_t row = 0;
        while (row < rows &&
               (values[row] = constant_of(json_array_get(item_of(node, "expressions", row), i))))
            row++;
        if (row == rows)
            out.items[i] = (column){.values = values, .value_count = rows};
    }
    return out;
}

static output follow_unnest(needle__plan_walk *walk, const json_t *node, output input)
{
    output added = evaluate_all(walk, node, "expressions", &input);
    for (size_t i = 0; i < added.count; i++) {
        const json_t *list = constant_of(needle__plan_operand(item_of(node, "expressions", i), 0));
        const json_t *items = json_object_get(json_object_get(list, "value"), "children");
        if (!json_is_array(items) && !json_is_true(json_object_get(list, "is_null")))
            continue;
        column *unnested = &added.items[i];
        unnested->value_count = json_array_size(items);
        unnested->values = (const json_t **)allocate(walk, unnested->value_count, sizeof(json_t *));
        for (size_t k = 0; k < unnested->value_count; k++)
            unnested->values[k] = json_array_get(items, k);
    }
    output out = side_by_side(walk, input, added);
    out.is_listed = needle__plan_says(item_of(node, "children", 0), "type", "LOGICAL_DUMMY_SCAN");
    return out;
}

static output follow_filter(needle__plan_walk *walk, const json_t *node, output input)
{
    for (size_t i = 0; walk->on_condition && input.chain && i < length_of(node, "expressions"); i++)
        walk->on_condition(item_of(node, "expressions", i), &input);
    return project(walk, node, "projection_map", input);
}

static output follow_aggregate(needle__plan_walk *walk, const json_t *node, output input)
{
    output groups = evaluate_all(walk, node, "groups", &input);
    output values = side_by_side(walk, groups, evaluate_all(walk, node, "expressions", &input));
    return side_by_side(walk, values, unknown_columns(walk, length_of(node, "grouping_functions")));
}

output needle__plan_follow(needle__plan_walk *walk, const json_t *plan)
{
#define IS(...) member_is_among(plan, "type", NEEDLE__NAMES(__VA_ARGS__))
    output first = {0}, last = {0};
    if (length_of(plan, "children") > 0)
        first = needle__plan_follow(walk, item_of(plan, "children", 0));
    if (IS("LOGICAL_MATERIALIZED_CTE", "LOGICAL_RECURSIVE_CTE"))
        define_cte(walk, plan, first);
    if (IS("LOGICAL_UNION", "LOGICAL_EXCEPT", "LOGICAL_INTERSECT", "LOGICAL_RECURSIVE_CTE"))
        return follow_set_operation(walk, plan, first);
    for (size_t i = 1; i < length_of(plan, "children"); i++)
        last = needle__plan_follow(walk, item_of(plan, "children", i));

    if (IS("LOGICAL_GET"))
        return follow_get(walk, plan);
    if (IS("LOGICAL_FILTER"))
        return follow_filter(walk, plan, first);
    if (IS("LOGICAL_PROJECTION")) {
        output out = evaluate_all(walk, plan, "expressions", &first);
        out.chain = first.chain;
        out.is_listed = first.is_listed;
        return out;
    }
    if (IS("LOGICAL_AGGREGATE_AND_GROUP_BY"))
        return follow_aggregate(walk, plan, first);
    if (IS("LOGICAL_EXPRESSION_GET"))
        return follow_values(walk, plan);
    if (IS("LOGICAL_UNNEST"))
        return follow_unnest(walk, plan, first);
    if (IS("LOGICAL_WINDOW"))
        return side_by_side(walk, first, evaluate_all(walk, plan, "expressions", &first));
    if (IS("LOGICAL_ORDER_BY", "LOGICAL_LIMIT", "LOGICAL_TOP_N", "LOGICAL_DISTINCT", "LOGICAL_SAMPLE"))
        return unchained(project(walk, plan, "projections", first));
    if (IS("LOGICAL_MATERIALIZED_CTE"))
        return unchained(last);
    if (json_object_get(plan, "join_type") || IS("LOGICAL_CROSS_PRODUCT", "LOGICAL_POSITIONAL_JOIN"))
        return follow_join(walk, plan, first, last);
    return follow_leaf(walk, plan);
#undef IS
}
