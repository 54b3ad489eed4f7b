#include "lake/read/table_list.h"

#include <needle/table.h>

#include "auth/scope.h"
#include "base/json.h"
#include "base/memory.h"
#include "lake/read/access.h"
#include "lake/read/logical_tables.h"

needle_status needle__table_list_names(needle_lake *lake, needle_text namespace_id, needle__arena *arena,
                                       needle__buf *names, const needle__control *control, needle_error *err)
{
    needle__table_def **tables;
    size_t count;
    if (namespace_id.data)
        return needle__logical_tables_visible_names(lake, namespace_id, arena, names, control, err);
    NEEDLE__TRY(needle__lake_pin_tables(lake, &tables, &count, control, err));
    for (size_t i = 0; i < count; i++) {
        const char *name = needle__arena_text(arena, tables[i]->name);
        names->failed |= !name;
        needle__buf_append(names, (const void *)&name, sizeof name);
        needle__table_release(tables[i]);
    }
    free((void *)tables);
    return needle__buf_status(names, err);
}

static void write_table(const char *name, const needle__access *access, needle__buf *json)
{
    const needle__field *columns = access->schema.children;
    needle__json_open(json, NULL, '{');
    needle__json_text(json, "name", name);
    needle__json_text(json, "kind", access->pinned.table->view ? "view" : "table");
    needle__json_open(json, "key_columns", '[');
    if (access->lookup_key >= 0)
        needle__json_text(json, NULL, columns[access->lookup_key].name);
    needle__json_close(json, ']');
    needle__json_text(json, "time_column", access->time >= 0 ? columns[access->time].name : NULL);
    needle__json_close(json, '}');
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* A table is listed if a lookup in it would be admitted. */
static needle_status write_tables(needle_lake *lake, needle__access_request request, needle__arena *arena,
                                  const needle__buf *list, needle__buf *json, const needle__control *control,
                                  needle_error *err)
{
    const char **names = (const char **)(void *)list->data;
    size_t count = list->size / sizeof *names;
    if (count > 1)
        qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcmp(names[i - 1], names[i]) == 0)
            continue;
        needle__access access;
        request.table = names[i];
        needle_status st = needle__access_resolve(lake, &request, arena, &access, control, err);
        if (st == NEEDLE_OK)
            write_table(names[i], &access, json);
        needle__pinned_release(&access.pinned);
        if (st != NEEDLE_EFORBIDDEN && st != NEEDLE_ENOTFOUND && st != NEEDLE_EINVAL)
            NEEDLE__TRY(st);
    }
    return NEEDLE_OK;
}

needle_status needle_lake_tables(needle_lake *lake, const needle_scope *scope, needle_text namespace_id,
                                 uint64_t timeout_ms, char **report, needle_error *err)
{
    needle__control control;
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(lake, err);
    NEEDLE__TRY(needle__text_check(namespace_id, "the namespace", err));
    NEEDLE__TRY(needle__control_init(&control, NULL, timeout_ms, err));
    needle__access_request request = {scope, NEEDLE_ACTION_READ, NULL, namespace_id};
    needle__arena arena = {0};
    needle__buf names = {0}, json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_open(&json, "tables", '[');
    if (scope && scope->spec.namespace_id.data)
        namespace_id = scope->spec.namespace_id;
    needle_status st = needle__table_list_names(lake, namespace_id, &arena, &names, &control, err);
    if (st == NEEDLE_OK)
        st = write_tables(lake, request, &arena, &names, &json, &control, err);
    needle__json_close(&json, ']');
    needle__json_close(&json, '}');
    if (st == NEEDLE_OK)
        st = needle__buf_finish(&json, report, err);
    else if (needle__scope_confined(scope)) /* a fault of the catalog names its place */
        needle__error_set(err, st, "the tables could not be read");
    needle__buf_release(&json);
    needle__buf_release(&names);
    needle__arena_release(&arena);
    return st;
}
