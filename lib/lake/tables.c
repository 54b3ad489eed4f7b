/* The public calls that create, alter, drop and describe tables and views. */
#include <needle/table.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "catalog/define.h"
#include "catalog/table_spec.h"
#include "catalog/view.h"
#include "catalog/view_spec.h"
#include "expr/expr.h"
#include "lake/read/logical_tables.h"
#include "lake/views/plan.h"

enum { ALTER_ATTEMPTS = 20 };

static const needle__part_filter no_parts = {.no_parts = true};

static needle_status check_arguments(const needle_lake *lake, const void *argument, char **report,
                                     needle_error *err)
{
    if (report)
        *report = NULL;
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    return argument ? NEEDLE_OK : needle__fail(err, NEEDLE_EINVAL, "no table was named");
}

/* The stored spec, in which `tenant_scoped` says what holds today. The caller releases *out. */
static needle_status effective_spec(const needle__pinned *pinned, json_t **out, needle_error *err)
{
    NEEDLE__TRY(needle__spec_parse(pinned->table->json, "the table", out, err));
    json_t *open = json_boolean(needle__logical_tables_open_to_tenants(pinned->lake, pinned->table));
    return json_object_set_new(*out, "tenant_scoped", open) == 0 ? NEEDLE_OK : needle__no_memory(err);
}

/* Leaves its object open. */
static needle_status write_spec(const needle__pinned *pinned, needle__buf *out, needle_error *err)
{
    const char *text = pinned->table->json;
    char *rewritten = NULL;
    if (pinned->table->tenant_scoped != needle__logical_tables_open_to_tenants(pinned->lake, pinned->table)) {
        json_t *spec = NULL;
        if (effective_spec(pinned, &spec, err) == NEEDLE_OK)
            text = rewritten = json_dumps(spec, JSON_COMPACT);
        json_decref(spec);
        if (!rewritten)
            return needle__no_memory(err);
    }
    needle__json_next(out, NULL);
    needle__buf_append(out, text, strlen(text) - 1);
    free(rewritten);
    return NEEDLE_OK;
}

static needle_status describe_one(needle_lake *lake, const char *name, needle__buf *out, needle_error *err)
{
    needle__pinned pinned;
    uint64_t rows = 0, bytes = 0, behind = 0;
    NEEDLE__TRY(needle__lake_pin(lake, name, 0, NULL, &pinned, NULL, err));
    needle_status st = pinned.table->view
                           ? needle__view_plan_count_behind(lake, pinned.table->id, &behind, NULL, err)
                           : NEEDLE_OK;
    for (size_t i = 0; i < pinned.part_count; i++) {
        const needle__part *part = &pinned.parts[i]->info;
        rows += needle__part_visible_rows(part);
        bytes += part->identity.size;
    }
    if (st == NEEDLE_OK)
        st = write_spec(&pinned, out, err);
    needle__json_uint(out, "num_parts", pinned.part_count);
    needle__json_uint(out, "num_rows", rows);
    needle__json_uint(out, "bytes", bytes);
    if (pinned.table->view)
        needle__json_uint(out, "partitions_behind", behind);
    needle__json_close(out, '}');
    needle__pinned_release(&pinned);
    return st;
}

static needle_status describe_all(needle_lake *lake, needle__buf *out, needle_error *err)
{
    needle__table_def **tables;
    size_t count;
    needle_status st = needle__lake_pin_tables(lake, &tables, &count, NULL, err);
    needle__buf_text(out, "{\"tables\":[");
    for (size_t i = 0; i < count; i++) {
        if (st == NEEDLE_OK)
            st = describe_one(lake, tables[i]->name, out, err);
        st = st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* dropped meanwhile */
        needle__table_release(tables[i]);
    }
    needle__buf_text(out, "]}");
    free((void *)tables);
    return st;
}

needle_status needle_table_describe(needle_lake *lake, const char *table, char **report, needle_error *err)
{
    NEEDLE__TRY(check_arguments(lake, "", report, err));
    needle__buf json = {0};
    needle_status st = table ? describe_one(lake, table, &json, err) : describe_all(lake, &json, err);
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    return st;
}

static bool same_column(const needle__table_def *a, ptrdiff_t in_a, const needle__table_def *b,
                        ptrdiff_t in_b)
{
    return in_a < 0 || in_b < 0 ? in_a == in_b
                                : strcmp(a->schema.children[in_a].name, b->schema.children[in_b].name) == 0;
}

/* Whether the table has each wanted column, with its type and expression. It may have more. */
static bool has_columns(const needle__table_def *t, const needle__table_def *wanted)
{
    for (size_t i = 0; i < wanted->schema.child_count; i++) {
        const needle__field *column = &wanted->schema.children[i];
        ptrdiff_t found = needle__field_find(&t->schema, column->name);
        if (found < 0 || !needle__field_same(&t->schema.children[found], column, NEEDLE__BY_NAME))
            return false;
        const needle__column_def *has = &t->columns[found], *asks = &wanted->columns[i];
        if (has->kind != asks->kind ||
            (has->expression && strcmp(has->expression->text, asks->expression->text) != 0))
            return false;
    }
    return true;
}

/* Writes the member `differs`: what a spec asks for, or leaves at its default, and the table lacks. */
static needle_status list_differences(const needle__pinned *pinned, const needle__table_def *wanted,
                                      needle__buf *out, needle_error *err)
{
    json_t *has = NULL, *asks = NULL, *value;
    const needle__table_def *t = pinned->table;
    const char *name;
    needle_status st = effective_spec(pinned, &has, err);
    if (st == NEEDLE_OK)
        st = needle__spec_parse(wanted->json, "the spec", &asks, err);
    json_object_del(asks, NEEDLE__VIEW_SCOPED_ALONE);
    needle__buf_text(out, ",\"differs\":[");
    json_object_foreach(asks, name, value)
    {
        bool same = strcmp(name, "columns") == 0 && !t->view
                        ? has_columns(t, wanted)
                        : strcmp(name, "next_id") == 0 || strcmp(name, "format_version") == 0 ||
                              strcmp(name, "inputs") == 0 || json_equal(value, json_object_get(has, name));
        if (!same)
            needle__json_text(out, NULL, name);
    }
    needle__json_close(out, ']');
    json_decref(has);
    json_decref(asks);
    return st;
}

static needle_status describe_existing(const needle__pinned *pinned, const needle__table_def *wanted,
                                       needle__buf *out, needle_error *err)
{
    NEEDLE__TRY(describe_one(pinned->lake, pinned->table->name, out, err));
    NEEDLE__TRY(needle__buf_status(out, err));
    out->size--; /* its closing brace */
    NEEDLE__TRY(list_differences(pinned, wanted, out, err));
    needle__json_close(out, '}');
    return NEEDLE_OK;
}

/* NEEDLE_ENOTFOUND if there is no table of the name. */
static needle_status check_existing(needle_lake *lake, const needle__table_def *wanted, char **report,
                                    needle_error *err)
{
    needle__pinned pinned;
    NEEDLE__TRY(needle__lake_pin(lake, wanted->name, 0, &no_parts, &pinned, NULL, err));
    const needle__table_def *t = pinned.table;
    bool same = same_column(t, (ptrdiff_t)t->packing_key, wanted, (ptrdiff_t)wanted->packing_key) &&
                same_column(t, (ptrdiff_t)t->lookup_key, wanted, (ptrdiff_t)wanted->lookup_key) &&
                same_column(t, t->time, wanted, wanted->time);
    needle__buf json = {0};
    needle_status st = NEEDLE_OK;
    if (!t->view != !wanted->view)
        st =
            needle__fail(err, NEEDLE_EEXISTS, "\"%s\" exists, and is %s view", t->name, t->view ? "a" : "no");
    else if (!same)
        st = needle__fail(err, NEEDLE_EEXISTS,
                          "table \"%s\" exists, with another packing key, lookup key or time column",
                          wanted->name);
    else if (report)
        st = describe_existing(&pinned, wanted, &json, err);
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    needle__pinned_release(&pinned);
    return st;
}

/* What a spec asks for, if a view of its name and source exists and it reads only that view's inputs, which
 * the source may have renamed since. Otherwise NULL. */
static needle__table_def *declared_again(json_t *spec, const needle__pinned *source)
{
    const char *name = json_string_value(json_object_get(spec, "name"));
    needle__table_def *wanted = NULL;
    needle__pinned view = {0};
    if (name && needle__lake_pin(source->lake, name, 0, &no_parts, &view, NULL, NULL) == NEEDLE_OK &&
        view.table->view && view.table->view->source_id == source->table->id)
        (void)needle__view_spec_redeclare(spec, view.table, source->table, &wanted, NULL);
    needle__pinned_release(&view);
    return wanted;
}

/* A view is declared anew against a source that another has altered. */
static needle_status define_view(needle_lake *lake, json_t *spec, needle__table_def **out, needle_error *err)
{
    const char *source = json_string_value(json_object_get(spec, "source"));
    needle_status st =
        source ? NEEDLE_ECONFLICT : needle__fail(err, NEEDLE_EINVAL, "source must name a table");
    for (int attempt = 0; st == NEEDLE_ECONFLICT && attempt < ALTER_ATTEMPTS; attempt++) {
        needle__pinned pinned;
        needle__table_release(*out);
        *out = NULL;
        needle__lake_invalidate(lake);
        NEEDLE__TRY(needle__lake_pin(lake, source, 0, &no_parts, &pinned, NULL, err));
        *out = declared_again(spec, &pinned);
        st = *out ? needle__fail(err, NEEDLE_EEXISTS, "the lake has a table \"%s\" already", (*out)->name)
                  : needle__view_spec_define(spec, pinned.table, out, err);
        if (st == NEEDLE_OK)
            st = needle__catalog_define(lake->catalog, NULL, *out, pinned.seq, NULL, err);
        needle__pinned_release(&pinned);
    }
    return st;
}

/* The caller releases *out, also after a failure. */
static needle_status define_new(needle_lake *lake, const char *text, needle__table_def **out,
                                needle_error *err)
{
    json_t *spec;
    *out = NULL;
    needle_status st = needle__spec_parse(text, "the table's spec", &spec, err);
    if (st == NEEDLE_OK && json_object_get(spec, "source"))
        st = define_view(lake, spec, out, err);
    else if (st == NEEDLE_OK && (st = needle__table_spec_define(text, out, err)) == NEEDLE_OK)
        st = needle__catalog_define(lake->catalog, NULL, *out, 0, NULL, err);
    json_decref(spec);
    return st;
}

needle_status needle_table_create(needle_lake *lake, const char *spec, uint32_t flags, char **report,
                                  needle_error *err)
{
    needle__table_def *table;
    NEEDLE__TRY(check_arguments(lake, spec, report, err));
    NEEDLE__TRY(needle__flags_check(flags, NEEDLE_TABLE_IF_MISSING, err));
    needle_status st = define_new(lake, spec, &table, err);
    needle__lake_invalidate(lake);
    if (st == NEEDLE_EEXISTS && table && flags & NEEDLE_TABLE_IF_MISSING)
        st = check_existing(lake, table, report, err);
    else if (st == NEEDLE_OK && report)
        st = needle_table_describe(lake, table->name, report, err);
    needle__table_release(table);
    return st;
}

static needle_status check_views(const needle__pinned *source, const needle__table_def *next,
                                 needle_error *err)
{
    needle__table_def **views;
    size_t count;
    needle_status st = needle__lake_pin_views(source->lake, source->table->id, &views, &count, NULL, err);
    for (size_t i = 0; i < count; i++) {
        if (st == NEEDLE_OK)
            st = needle__view_check_source(views[i], source->table, next, err);
        needle__table_release(views[i]);
    }
    free((void *)views);
    return st;
}

static needle_status apply_changes(const needle__pinned *pinned, const char *changes, needle__table_def **out,
                                   needle_error *err)
{
    const needle__view_def *view = pinned->table->view;
    if (!view)
        return needle__table_spec_alter(pinned->table, changes, out, err);
    needle__pinned source;
    NEEDLE__TRY(needle__lake_pin(pinned->lake, NULL, view->source_id, &no_parts, &source, NULL, err));
    needle_status st = needle__view_spec_alter(pinned->table, source.table, changes, out, err);
    needle__pinned_release(&source);
    return st;
}

/* Before a source closes: a view that was opened on its own, in an earlier closed time, closes too. */
static needle_status tie_views(const needle__pinned *source, needle_error *err)
{
    needle__table_def **views;
    size_t count;
    bool tied = false;
    needle_status st = needle__lake_pin_views(source->lake, source->table->id, &views, &count, NULL, err);
    for (size_t i = 0; i < count; i++) {
        needle__table_def *next = NULL;
        if (st == NEEDLE_OK && views[i]->view->scoped_alone)
            st = needle__view_spec_alter(views[i], source->table, "{\"tenant_scoped\":true}", &next, err);
        if (next)
            st = needle__catalog_define(source->lake->catalog, views[i], next, source->seq, NULL, err);
        tied = tied || next;
        needle__table_release(next);
        needle__table_release(views[i]);
    }
    free((void *)views);
    if (st == NEEDLE_OK && tied) /* so that the caller plans again from these commits */
        st = needle__fail(err, NEEDLE_ECONFLICT, "the views of \"%s\" have changed", source->table->name);
    return st;
}

/* With `changes` NULL, drops the table. Changes are applied anew to a definition that another has altered. */
static needle_status redefine(needle_lake *lake, const char *name, const char *changes, needle_error *err)
{
    needle_status st = NEEDLE_ECONFLICT;
    for (int attempt = 0; st == NEEDLE_ECONFLICT && attempt < ALTER_ATTEMPTS; attempt++) {
        needle__pinned pinned;
        needle__table_def *next = NULL;
        st = needle__lake_pin(lake, name, 0, &no_parts, &pinned, NULL, err);
        if (st == NEEDLE_OK && changes)
            st = apply_changes(&pinned, changes, &next, err);
        if (st == NEEDLE_OK)
            st = check_views(&pinned, next, err);
        if (st == NEEDLE_OK && next && pinned.table->tenant_scoped && !next->tenant_scoped)
            st = tie_views(&pinned, err);
        if (st == NEEDLE_OK && (!next || strcmp(next->json, pinned.table->json) != 0))
            st = needle__catalog_define(lake->catalog, pinned.table, next, pinned.seq, NULL, err);
        needle__lake_invalidate(lake);
        needle__table_release(next);
        needle__pinned_release(&pinned);
    }
    return st;
}

needle_status needle_table_alter(needle_lake *lake, const char *table, const char *changes, char **report,
                                 needle_error *err)
{
    NEEDLE__TRY(check_arguments(lake, table, report, err));
    NEEDLE__TRY(redefine(lake, table, changes ? changes : "", err));
    return report ? needle_table_describe(lake, table, report, err) : NEEDLE_OK;
}

needle_status needle_table_drop(needle_lake *lake, const char *table, needle_error *err)
{
    NEEDLE__TRY(check_arguments(lake, table, NULL, err));
    return redefine(lake, table, NULL, err);
}
