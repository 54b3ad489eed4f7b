/* Loads a view's definition from its stored spec, and checks that a change to the source leaves the view
 * valid. */
#include "catalog/view.h"

#include <strings.h>

#include "base/memory.h"
#include "catalog/type_name.h"

enum { SUM_DIGITS = 38 };

json_t *needle__view_items(json_t *spec)
{
    json_t *groups = json_object_get(spec, "group_by"), *aggregates = json_object_get(spec, "aggregates");
    json_t *items = json_array();
    if (json_array_extend(items, groups ? groups : json_object_get(spec, "columns")) == 0 &&
        (!aggregates || json_array_extend(items, aggregates) == 0))
        return items;
    json_decref(items);
    return NULL;
}

json_t *needle__view_typed_columns(const json_t *columns)
{
    json_t *copy = json_deep_copy(columns);
    for (size_t i = 0; i < json_array_size(copy); i++)
        json_object_del(json_array_get(copy, i), "expression");
    return copy;
}

static needle_status find_function(const json_t *name, needle__view_function *out, needle_error *err)
{
    static const char *const names[] = {"", "count", "sum", "min", "max", "avg"};
    *out = NEEDLE__VIEW_VALUE;
    for (size_t i = 1; json_is_string(name) && i < NEEDLE__COUNT(names); i++) {
        if (strcasecmp(json_string_value(name), names[i]) == 0)
            *out = (needle__view_function)i;
    }
    return !name || *out != NEEDLE__VIEW_VALUE
               ? NEEDLE_OK
               : needle__fail(err, NEEDLE_EINVAL, "its function must be count, sum, min, max or avg");
}

static needle_status find_type(const needle__view_column *column, needle__field *type, needle_error *err)
{
    *type = (needle__field){.name = "", .type = NEEDLE__INT, .width = sizeof(int64_t), .nullable = true};
    if (column->function == NEEDLE__VIEW_COUNT)
        return NEEDLE_OK;
    const needle__field *of = &column->expression->type;
    if (!needle__view_uses_exact_sum(column)) {
        *type = *of;
        return column->function != NEEDLE__VIEW_VALUE && needle__field_is_nested(of)
                   ? needle__fail(err, NEEDLE_EINVAL, "a list or a struct has no least or greatest value")
                   : NEEDLE_OK;
    }
    if (of->type != NEEDLE__INT && of->type != NEEDLE__FLOAT && of->type != NEEDLE__DECIMAL)
        return needle__fail(err, NEEDLE_EINVAL, "only numbers can be summed or averaged, and \"%s\" is none",
                            column->expression->text);
    if (column->function == NEEDLE__VIEW_AVG || of->type == NEEDLE__FLOAT) {
        type->type = NEEDLE__FLOAT;
    } else if (of->type == NEEDLE__DECIMAL) {
        *type = *of;
        type->precision = SUM_DIGITS;
    }
    return NEEDLE_OK;
}

needle_status needle__view_compile(needle__arena *arena, const json_t *item, const needle__field *inputs,
                                   bool lenient, needle__view_column *out, needle__field *type,
                                   needle_error *err)
{
    const char *text = json_string_value(json_object_get(item, "expression"));
    *out = (needle__view_column){0};
    needle_status st = find_function(json_object_get(item, "function"), &out->function, err);
    if (st == NEEDLE_OK && text)
        st = needle__expr_load(arena, text, inputs, NULL, lenient, &out->expression, err);
    else if (st == NEEDLE_OK && (out->function != NEEDLE__VIEW_COUNT || json_object_get(item, "expression")))
        st = needle__fail(err, NEEDLE_EINVAL, "it needs an \"expression\", as text");
    if (st == NEEDLE_OK)
        st = find_type(out, type, err);
    if (st == NEEDLE_OK)
        return st;
    const char *name = json_string_value(json_object_get(item, "name"));
    return needle__error_prefix(err, st, "column \"%s\"", name ? name : "");
}

needle_status needle__view_compile_filter(needle__arena *arena, const json_t *spec,
                                          const needle__field *inputs, bool lenient, const needle__expr **out,
                                          needle_error *err)
{
    const json_t *filter = json_object_get(spec, "filter");
    *out = NULL;
    if (!filter || json_is_null(filter))
        return NEEDLE_OK;
    needle_status st =
        json_is_string(filter)
            ? needle__expr_load(arena, json_string_value(filter), inputs, NULL, lenient, out, err)
            : needle__fail(err, NEEDLE_EINVAL, "it must be an expression, as text");
    if (*out && st == NEEDLE_OK && (*out)->type.type != NEEDLE__BOOL)
        st = needle__fail(err, NEEDLE_EINVAL, "it must be true or false, as a comparison is");
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "filter");
}

static needle_status read_inputs(needle__arena *arena, const json_t *list, needle__field *out,
                                 needle_error *err)
{
    *out = (needle__field){.name = "",
                           .type = NEEDLE__STRUCT,
                           .child_count = json_array_size(list),
                           .children = needle__arena_alloc(arena, json_array_size(list), sizeof *out)};
    for (size_t i = 0; out->children && i < out->child_count; i++) {
        const char *name, *type;
        int32_t id;
        if (json_unpack(json_array_get(list, i), "{s:s,s:s,s:i}", "name", &name, "type", &type, "id", &id) !=
            0)
            return needle__fail(err, NEEDLE_EINVAL, "an input needs a name, a type and an id");
        out->children[i] = (needle__field){.name = needle__arena_text(arena, name), .nullable = true};
        if (!out->children[i].name)
            return needle__no_memory(err);
        NEEDLE__TRY(needle__type_parse(arena, &type, &out->children[i], err));
        id &= INT32_MAX / 2;
        needle__type_number(&out->children[i], &id);
    }
    return out->children ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status read_columns(needle__table_def *t, needle__view_def *view, const json_t *items,
                                  needle_error *err)
{
    size_t count = t->schema.child_count;
    needle__view_column *columns = needle__arena_alloc(&t->arena, count, sizeof *columns);
    t->stored.children = needle__arena_copy(&t->arena, t->schema.children, count * sizeof(needle__field));
    view->columns = columns;
    if (!items || !columns || !t->stored.children)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        needle__field type = {0}, *stored = &t->stored.children[i];
        NEEDLE__TRY(needle__view_compile(&t->arena, json_array_get(items, i), &view->inputs,
                                         t->lenient_below_id > 0, &columns[i], &type, err));
        bool aggregate = view->key_count > 0 && i >= view->key_count;
        if (!needle__field_same(&type, stored, NEEDLE__BY_NAME) ||
            aggregate != (columns[i].function != NEEDLE__VIEW_VALUE))
            return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is not what its expression gives",
                                stored->name);
        if (needle__view_uses_exact_sum(&columns[i]))
            *stored = (needle__field){.name = stored->name,
                                      .type = NEEDLE__BINARY,
                                      .id = stored->id,
                                      .has_id = true,
                                      .nullable = true};
    }
    return NEEDLE_OK;
}

needle_status needle__view_load(needle__table_def *t, json_t *spec, needle_error *err)
{
    needle__view_def *view = needle__arena_alloc(&t->arena, 1, sizeof *view);
    if (!view)
        return needle__no_memory(err);
    t->view = view;
    view->source_id = json_integer_value(json_object_get(spec, "source_id"));
    view->key_count = NEEDLE__MIN(json_array_size(json_object_get(spec, "group_by")), t->schema.child_count);
    view->keeps_lookup_key = json_is_true(json_object_get(spec, "keeps_lookup_key"));
    view->scoped_alone = json_is_true(json_object_get(spec, NEEDLE__VIEW_SCOPED_ALONE));
    NEEDLE__TRY(read_inputs(&t->arena, json_object_get(spec, "inputs"), &view->inputs, err));
    NEEDLE__TRY(needle__view_compile_filter(&t->arena, spec, &view->inputs, t->lenient_below_id > 0,
                                            &view->filter, err));
    json_t *items = needle__view_items(spec);
    needle_status st = read_columns(t, view, items, err);
    json_decref(items);
    return st;
}

/* Marks, in `used`, the columns that computed ones among them are computed from. */
static void add_origins(const needle__table_def *source, bool *used)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < source->schema.child_count; i++) {
            const needle__expr *expression = used[i] ? source->columns[i].expression : NULL;
            for (size_t k = 0; expression && k < expression->input_count; k++) {
                grew |= !used[expression->inputs[k]];
                used[expression->inputs[k]] = true;
            }
        }
    }
}

needle_status needle__view_check_source(const needle__table_def *view, const needle__table_def *source,
                                        const needle__table_def *next, needle_error *err)
{
    if (!next)
        return needle__fail(err, NEEDLE_EINVAL,
                            "table \"%s\" is the source of the view \"%s\"; drop that first", source->name,
                            view->name);
    const needle__field *columns = source->schema.children, *changed = NULL;
    bool *used = needle__calloc(source->schema.child_count, sizeof *used);
    if (!used)
        return needle__no_memory(err);
    for (size_t i = 0; i < source->schema.child_count; i++)
        used[i] = needle__field_pair(&view->view->inputs, &columns[i], NEEDLE__BY_ID) >= 0;
    add_origins(source, used);
    for (size_t i = 0; !changed && i < source->schema.child_count; i++) {
        ptrdiff_t now = used[i] ? needle__field_pair(&next->schema, &columns[i], NEEDLE__BY_ID) : 0;
        if (used[i] &&
            (now < 0 || !needle__field_same(&columns[i], &next->schema.children[now], NEEDLE__BY_ID)))
            changed = &columns[i];
    }
    free(used);
    return changed
               ? needle__fail(err, NEEDLE_EINVAL,
                              "the view \"%s\" depends on column \"%s\", which therefore cannot be dropped "
                              "or widened; drop the view first",
                              view->name, changed->name)
               : NEEDLE_OK;
}

needle_status needle__view_refuse_writes(const needle__table_def *table, needle_error *err)
{
    return table->view
               ? needle__fail(err, NEEDLE_EINVAL,
                              "\"%s\" is a view, whose rows follow from its source; change that instead",
                              table->name)
               : NEEDLE_OK;
}
