/* This file also has the public calls that define and describe a namespace's logical tables. */
#include "lake/read/logical_tables.h"

#include <needle/table.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"
#include "catalog/spec.h"
#include "catalog/view.h"
#include "lake/read/report.h"
#include "lake/state/pin.h"
#include "query/spelling.h"

bool needle__logical_tables_open_to_tenants(needle_lake *lake, const needle__table_def *table)
{
    if (!table->tenant_scoped || !table->view || table->view->scoped_alone)
        return table->tenant_scoped;
    needle__pinned source;
    needle__part_filter filter = {.no_parts = true, .as_is = true};
    bool open =
        needle__lake_pin(lake, NULL, table->view->source_id, &filter, &source, NULL, NULL) == NEEDLE_OK &&
        source.table->tenant_scoped;
    needle__pinned_release(&source);
    return open;
}

static needle_status add_column(const needle__table_def *physical, json_t *item, needle__logical_table *table,
                                needle_error *err)
{
    static const char *const known[] = {"name", "source", NULL};
    const char *name = json_string_value(json_is_string(item) ? item : json_object_get(item, "name"));
    const char *source =
        json_object_get(item, "source") ? json_string_value(json_object_get(item, "source")) : name;
    if (!name || !*name || !source)
        return needle__fail(err, NEEDLE_EINVAL,
                            "each column of a logical table is a name, or has a \"name\" and a \"source\"");
    NEEDLE__TRY(needle__spec_check_members(item, known, "a logical column", err));
    ptrdiff_t found = needle__field_find(&physical->schema, source);
    if (found < 0)
        return needle__field_missing(&physical->schema, source, err);
    for (size_t i = 0; i < table->column_count; i++) {
        if (strcasecmp(table->columns[i].name, name) == 0)
            return needle__fail(err, NEEDLE_EINVAL, "two columns are named \"%s\", or differ only in case",
                                name);
    }
    table->columns[table->column_count++] =
        (struct needle__logical_column){name, physical->schema.children[found].id};
    return NEEDLE_OK;
}

/* With no list, it gets the columns that the table has now, and none that are added later. */
static needle_status choose_columns(const needle__table_def *physical, json_t *list,
                                    needle__logical_table *table, needle_error *err)
{
    size_t count = list ? json_array_size(list) : physical->schema.child_count;
    if (count == 0)
        return needle__fail(err, NEEDLE_EINVAL, "a logical table's columns must be a list of at least one");
    table->table_id = physical->id;
    table->columns = needle__calloc(count, sizeof *table->columns);
    if (!table->columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (list)
            NEEDLE__TRY(add_column(physical, json_array_get(list, i), table, err));
        else
            table->columns[table->column_count++] = (struct needle__logical_column){
                physical->schema.children[i].name, physical->schema.children[i].id};
    }
    return NEEDLE_OK;
}

/* NEEDLE_EINVAL unless the text is the one spelling of a value of the table's packing key. */
static needle_status check_spelling(const needle__table_def *physical, needle_text text, needle_error *err)
{
    const needle__field *field = &physical->schema.children[physical->packing_key];
    needle__buf key = {0};
    needle_status st = needle__key_parse_exact(&field, 1, text, &key, err);
    needle__buf_release(&key);
    return st;
}

/* One of a namespace's tables: `logical` is NULL for a tenant-scoped one. */
typedef struct {
    const needle__table_def *physical;
    const needle__logical_table *logical;
} seen_table;

typedef struct {
    needle_lake *lake;
    needle_text namespace_id;
    needle__arena *arena;
    const needle__control *control;
    needle_status (*visit)(void *context, const seen_table *table, needle_error *err);
    void *context;
    needle__logical_table *given;
    size_t given_count;
} walker;

static needle_status walk_table(const walker *w, const needle__table_def *physical, needle_error *err)
{
    needle_status st = check_spelling(physical, w->namespace_id, NULL);
    if (st != NEEDLE_OK) /* with a key of another type, the table holds nothing of this namespace */
        return st == NEEDLE_ENOMEM ? needle__no_memory(err) : NEEDLE_OK;
    if (needle__logical_tables_open_to_tenants(w->lake, physical))
        NEEDLE__TRY(w->visit(w->context, &(seen_table){physical, NULL}, err));
    for (size_t i = 0; i < w->given_count; i++) {
        if (w->given[i].table_id == physical->id)
            NEEDLE__TRY(w->visit(w->context, &(seen_table){physical, &w->given[i]}, err));
    }
    return NEEDLE_OK;
}

/* Visits all that a namespace sees. "007" is a namespace of a table of text, and of no table of integers. */
static needle_status walk(walker w, needle_error *err)
{
    needle__table_def **tables;
    size_t count;
    NEEDLE__TRY(needle__logical_table_list(w.lake->catalog, w.namespace_id, w.arena, &w.given, &w.given_count,
                                           w.control, err));
    needle_status st = needle__lake_pin_tables(w.lake, &tables, &count, w.control, err);
    for (size_t i = 0; i < count; i++) {
        if (st == NEEDLE_OK)
            st = walk_table(&w, tables[i], err);
        needle__table_release(tables[i]);
    }
    free((void *)tables);
    return st;
}

needle_status needle__logical_tables_find(needle_lake *lake, needle_text namespace_id, const char *name,
                                          needle__arena *arena, needle__logical_table *out,
                                          const needle__control *control, needle_error *err)
{
    needle__logical_table *given;
    size_t count;
    *out = (needle__logical_table){0};
    NEEDLE__TRY(needle__logical_table_list(lake->catalog, namespace_id, arena, &given, &count, control, err));
    for (size_t i = 0; i < count; i++) {
        if (strcmp(given[i].name, name) == 0)
            *out = given[i];
    }
    return NEEDLE_OK;
}

typedef struct {
    needle__arena *arena;
    needle__buf *names;
} lister;

static needle_status add_name(void *context, const seen_table *table, needle_error *err)
{
    lister *l = context;
    const char *name =
        needle__arena_text(l->arena, table->logical ? table->logical->name : table->physical->name);
    return name && needle__buf_append(l->names, (const void *)&name, sizeof name) ? NEEDLE_OK
                                                                                  : needle__no_memory(err);
}

needle_status needle__logical_tables_visible_names(needle_lake *lake, needle_text namespace_id,
                                                   needle__arena *arena, needle__buf *names,
                                                   const needle__control *control, needle_error *err)
{
    return walk((walker){.lake = lake, namespace_id, arena, control, add_name, &(lister){arena, names}}, err);
}

static needle_status report_table(void *context, const seen_table *table, needle_error *err)
{
    needle__buf *json = context, type = {0};
    const needle__logical_table *logical = table->logical;
    const needle__field *schema = &table->physical->schema;
    needle__json_open(json, NULL, '{');
    needle__json_text(json, "name", logical ? logical->name : table->physical->name);
    needle__json_text(json, "table", table->physical->name);
    needle__json_bool(json, "logical", logical != NULL);
    needle__json_open(json, "columns", '[');
    for (size_t i = 0; i < (logical ? logical->column_count : schema->child_count); i++) {
        needle__field wanted = {.name = "", .id = logical ? logical->columns[i].id : 0, .has_id = true};
        ptrdiff_t found = logical ? needle__field_pair(schema, &wanted, NEEDLE__BY_ID) : (ptrdiff_t)i;
        if (found < 0)
            continue;
        type.size = 0;
        needle__field_describe(&schema->children[found], &type);
        needle__json_open(json, NULL, '{');
        needle__json_text(json, "name", logical ? logical->columns[i].name : schema->children[i].name);
        needle__json_text(json, "source", schema->children[found].name);
        needle__json_text(json, "type", needle__buf_string(&type));
        needle__json_close(json, '}');
    }
    needle__buf_text(json, "]}");
    json->failed |= type.failed;
    needle__buf_release(&type);
    return needle__buf_status(json, err);
}

needle_status needle_namespace_describe(needle_lake *lake, needle_text namespace_id, char **report,
                                        needle_error *err)
{
    needle__arena arena = {0};
    needle__buf json = {0};
    NEEDLE__TRY(needle__lake_report_begin(lake, report, err));
    if (!namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "the namespace is NULL");
    needle__buf_text(&json, "{\"tables\":[");
    needle_status st = walk((walker){.lake = lake, namespace_id, &arena, NULL, report_table, &json}, err);
    needle__json_close(&json, ']');
    needle__arena_release(&arena);
    return needle__lake_report_end(&json, st, report, err);
}

static needle_status check_name_is_free(needle_lake *lake, const char *name, needle_error *err)
{
    needle__pinned pinned;
    needle_status st =
        needle__lake_pin(lake, name, 0, &(needle__part_filter){.no_parts = true}, &pinned, NULL, err);
    if (st == NEEDLE_OK && needle__logical_tables_open_to_tenants(lake, pinned.table))
        st = needle__fail(err, NEEDLE_EEXISTS,
                          "every namespace has a table \"%s\" already, which is tenant-scoped", name);
    needle__pinned_release(&pinned);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

static needle_status define(needle_lake *lake, needle_text namespace_id, json_t *spec, needle_error *err)
{
    static const char *const known[] = {"name", "table", "columns", NULL};
    needle__logical_table table = {.name = json_string_value(json_object_get(spec, "name"))};
    json_t *source = json_object_get(spec, "table");
    NEEDLE__TRY(needle__spec_check_members(spec, known, "a logical table", err));
    NEEDLE__TRY(needle__spec_check_name(table.name, err));
    if (json_is_null(source))
        return needle__logical_table_put(lake->catalog, namespace_id, &table, NULL, err);
    if (!json_is_string(source))
        return needle__fail(err, NEEDLE_EINVAL, "a logical table needs the \"table\" that it lies over");
    NEEDLE__TRY(check_name_is_free(lake, table.name, err));

    needle__pinned pinned;
    needle_status st = needle__lake_pin(lake, json_string_value(source), 0,
                                        &(needle__part_filter){.no_parts = true}, &pinned, NULL, err);
    if (st == NEEDLE_OK)
        st = check_spelling(pinned.table, namespace_id, err);
    if (st == NEEDLE_OK)
        st = choose_columns(pinned.table, json_object_get(spec, "columns"), &table, err);
    if (st == NEEDLE_OK)
        st = needle__logical_table_put(lake->catalog, namespace_id, &table, NULL, err);
    free(table.columns);
    needle__pinned_release(&pinned);
    return st;
}

needle_status needle_namespace_define(needle_lake *lake, needle_text namespace_id, const char *text,
                                      needle_error *err)
{
    json_t *spec;
    if (!lake || !namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "the lake or the namespace is NULL");
    needle_status st = needle__spec_parse(text, "the logical table's spec", &spec, err);
    if (st == NEEDLE_OK)
        st = define(lake, namespace_id, spec, err);
    json_decref(spec);
    return st;
}
