#include "lake/write/view_check.h"

#include "base/memory.h"
#include "catalog/computed.h"
#include "catalog/view.h"
#include "lake/state/pin.h"

typedef struct {
    const needle__table_def *table;
    needle__arena *arena;
    needle__buf fields;      /* of needle__field: the aliases */
    needle__buf expressions; /* of const needle__expr *: one for each */
} guard;

/* An expression that fails where `value` does, among the rows that pass `filter`, which may be NULL. */
static needle_status spell_test(const guard *g, const needle__expr *filter, const needle__expr *value,
                                needle__buf *text, needle_error *err)
{
    if (filter) {
        needle__buf_text(text, "CASE WHEN CAST((");
        NEEDLE__TRY(needle__expr_respell(filter, &g->table->schema, text, err));
        needle__buf_text(text, "\n) AS BOOLEAN) THEN ");
    }
    needle__buf_text(text, "(");
    NEEDLE__TRY(needle__expr_respell(value, &g->table->schema, text, err));
    needle__buf_text(text, filter ? "\n) IS NULL END" : "\n) IS NULL");
    return needle__buf_status(text, err);
}

static needle_status add_alias(guard *g, const char *view, const char *column, const needle__expr *test,
                               needle_error *err)
{
    char *name = needle__format("%s.%s", view, column);
    needle__field field = test->type;
    field.name = name ? needle__arena_text(g->arena, name) : NULL;
    field.id = -1 - (int32_t)(g->fields.size / sizeof field); /* which no column has */
    field.has_id = true;
    free(name);
    bool added = field.name && needle__buf_append(&g->fields, &field, sizeof field) &&
                 needle__buf_append(&g->expressions, (const void *)&test, sizeof(needle__expr *));
    return added ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status add_test(guard *g, const char *view, const char *column, const needle__expr *filter,
                              const needle__expr *value, needle_error *err)
{
    if (!value || value->lenient || !value->fallible)
        return NEEDLE_OK;
    needle__buf text = {0};
    const needle__expr *test = NULL;
    needle_status st = spell_test(g, filter, value, &text, NULL);
    const char *kept = st == NEEDLE_OK ? needle__arena_text(g->arena, needle__buf_string(&text)) : NULL;
    needle__buf_release(&text);
    if (st == NEEDLE_OK)
        st =
            kept ? needle__expr_compile(g->arena, kept, &g->table->schema, NULL, &test, NULL) : NEEDLE_ENOMEM;
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    /* Otherwise the view reads a column that is newer than the writer's table, or is at a limit of size. */
    return st == NEEDLE_OK ? add_alias(g, view, column, test, err) : NEEDLE_OK;
}

static needle_status add_view(guard *g, const needle__table_def *table, needle_error *err)
{
    const needle__view_def *view = table->view;
    NEEDLE__TRY(add_test(g, table->name, "filter", NULL, view->filter, err));
    for (size_t i = 0; i < table->schema.child_count; i++)
        NEEDLE__TRY(add_test(g, table->name, table->schema.children[i].name, view->filter,
                             view->columns[i].expression, err));
    return NEEDLE_OK;
}

static needle_status extend(const guard *g, const needle__table_def **out, needle_error *err)
{
    const needle__table_def *table = g->table;
    const needle__expr *const *tests = (const needle__expr *const *)g->expressions.data;
    size_t own = table->schema.child_count, added = g->fields.size / sizeof(needle__field);
    needle__table_def *copy = needle__arena_alloc(g->arena, 1, sizeof *copy);
    needle__field *fields = needle__arena_alloc(g->arena, own + added, sizeof *fields);
    needle__column_def *defs = needle__arena_alloc(g->arena, own + added, sizeof *defs);
    size_t *computed = needle__arena_alloc(g->arena, table->computed_count + added, sizeof *computed);
    if (!copy || !fields || !defs || !computed)
        return needle__no_memory(err);
    memcpy(fields, table->schema.children, own * sizeof *fields);
    memcpy(fields + own, g->fields.data, g->fields.size);
    memcpy(defs, table->columns, own * sizeof *defs);
    for (size_t i = 0; table->computed_count == 0 && i < own; i++)
        defs[i].stored = i;
    for (size_t i = 0; i < table->computed_count; i++)
        computed[i] = table->computed[i];
    for (size_t i = 0; i < added; i++) {
        defs[own + i] = (needle__column_def){.kind = NEEDLE__COLUMN_ALIAS, .expression = tests[i]};
        computed[table->computed_count + i] = own + i;
    }
    *copy = *table;
    copy->schema.children = fields;
    copy->schema.child_count += added;
    copy->columns = defs;
    copy->computed = computed;
    copy->computed_count += added;
    needle__computed_mark_roles(copy);
    *out = copy;
    return NEEDLE_OK;
}

needle_status needle__view_check_extend(needle_lake *lake, const needle__table_def *table,
                                        needle__arena *arena, const needle__table_def **out,
                                        const needle__control *control, needle_error *err)
{
    guard g = {.table = table, .arena = arena};
    needle__table_def **views;
    size_t count;
    *out = table;
    needle_status st = needle__lake_pin_views(lake, table->id, &views, &count, control, err);
    for (size_t i = 0; i < count; i++) {
        if (st == NEEDLE_OK)
            st = add_view(&g, views[i], err);
        needle__table_release(views[i]);
    }
    free((void *)views);
    if (st == NEEDLE_OK && g.fields.size > 0)
        st = extend(&g, out, err);
    needle__buf_release(&g.fields);
    needle__buf_release(&g.expressions);
    return st;
}
