#include "sql/worker/long_decimals.h"

#include "sql/worker/plan.h"
#include "sql/worker/scan.h"
#include "sql/worker/vector.h"

/* clang-format off */
static const char *const harmless_nodes[] = {
    "LOGICAL_PROJECTION", "LOGICAL_UNNEST", "LOGICAL_AGGREGATE_AND_GROUP_BY", "LOGICAL_WINDOW", "LOGICAL_DISTINCT",
    "OPERATOR_CAST", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "OPERATOR_COALESCE", "CASE_EXPR", "BOUND_UNNEST",
    "WINDOW_LAG", "WINDOW_LEAD", "WINDOW_FIRST_VALUE", "WINDOW_LAST_VALUE", "WINDOW_NTH_VALUE", "WINDOW_ROW_NUMBER",
    NULL};
static const char *const harmless_functions[] = {
    "count", "first", "last", "any_value", "arbitrary", "list", "array_agg", "list_value", "struct_pack",
    "struct_extract", "struct_extract_at", "array_extract", "list_extract", "map_extract_value", "map_keys",
    "map_values", "len", "length", "array_length", "cardinality", NULL};
/* clang-format on */

/* The column whose marker is anywhere in a type; NULL if there is none. */
static const char *marked_column(json_t *type)
{
    const char *text = json_string_value(type), *column = NULL;
    if (text && strncmp(text, NEEDLE__DUCK_MARKER, strlen(NEEDLE__DUCK_MARKER)) == 0)
        return text + strlen(NEEDLE__DUCK_MARKER);
    for (size_t i = 0; !column && i < json_array_size(type); i++)
        column = marked_column(json_array_get(type, i));
    for (void *at = json_object_iter(type); !column && at; at = json_object_iter_next(type, at))
        column = marked_column(json_object_iter_value(at));
    return column;
}

static bool is_harmless(const json_t *node)
{
    const char *function = needle__plan_function_name(node);
    for (const char *const *name = harmless_functions; function && *name; name++) {
        if (strcmp(function, *name) == 0)
            return true;
    }
    for (const char *const *name = harmless_nodes; *name; name++) {
        if (needle__plan_says(node, "type", *name))
            return true;
    }
    return json_object_get(node, "then_expr") != NULL;
}

/* Another value that joins a long decimal's, as in a UNION, may spell the same number differently. */
static bool casts_a_value(const json_t *node)
{
    const json_t *constant = json_object_get(needle__plan_operand(node, 0), "value");
    return needle__plan_says(node, "type", "OPERATOR_CAST") &&
           !json_is_true(json_object_get(constant, "is_null"));
}

/* The first long decimal that is used as text at or below a node; NULL if there is none. */
static const char *misused_column(json_t *node, bool has_harmless_parent)
{
    const char *column = NULL;
    for (size_t i = 0; !column && i < json_array_size(node); i++)
        column = misused_column(json_array_get(node, i), has_harmless_parent);
    if (!json_is_object(node))
        return column;
    if (!has_harmless_parent || casts_a_value(node)) {
        json_t *type = json_object_get(node, "return_type");
        column = marked_column(type ? type : json_object_get(node, "target_type"));
    }
    bool harmless = is_harmless(node);
    for (void *at = json_object_iter(node); !column && at; at = json_object_iter_next(node, at))
        column = misused_column(json_object_iter_value(at), harmless);
    return column;
}

needle_status needle__duck_long_decimals_check(duck_connection *connection,
                                               const needle__duck_statement *statement, needle_error *err)
{
    const needle__field *scanned = needle__duck_scan_take_long_decimal();
    if (!scanned)
        return NEEDLE_OK;
    size_t references;
    json_t *plan = needle__duck_plan(connection, statement, false, &references);
    /* There is no plan if a function or a comparison does not take the marker type. */
    const char *column = plan ? misused_column(plan, false) : scanned->name;
    needle_status st = NEEDLE_OK;
    if (column)
        st = needle__fail(
            err, NEEDLE_EINVAL,
            "column \"%s\" has decimals of more than 38 digits with a fraction, which DuckDB cannot "
            "compare, sort or compute with: cast it to DOUBLE, a shorter DECIMAL or VARCHAR first",
            column);
    json_decref(plan);
    return st;
}
