#include "sql/reach.h"

#include <needle/tenant.h>

#include "auth/scope.h"
#include "base/memory.h"
#include "lake/access.h"
#include "lake/namespaces.h"
#include "query/query.h"

static needle_status make_room(needle__sql_reach *reach, size_t tables, needle_error *err)
{
    size_t most = tables + NEEDLE__SQL_INFORMATION_TABLES;
    reach->tables = needle__arena_alloc(&reach->arena, most, sizeof *reach->tables);
    reach->origins = needle__arena_alloc(&reach->arena, most, sizeof *reach->origins);
    return reach->tables && reach->origins ? NEEDLE_OK : needle__no_memory(err);
}

static ptrdiff_t top_level(const needle__path *path)
{
    return path && path->depth == 1 ? (ptrdiff_t)path->steps[0] : -1;
}

needle_status needle__sql_reach_index(needle__sql_reach *reach, needle_index *index, needle_text key,
                                      const needle_sql_options *opts, const needle__control *control,
                                      needle_error *err)
{
    static const char *const names[] = {"hits", "needle_lookup"};
    needle_query_options asked = {.struct_size = sizeof asked,
                                  .flags = NEEDLE_QUERY_COVERING_ONLY,
                                  .hooks = &control->hooks,
                                  .scope = opts->scope,
                                  .table = opts->table,
                                  .namespace_id = opts->namespace_id};
    needle_query *trial; /* refuses a key that is bad or outside the scope, whatever the statement reads */
    if (!index)
        return needle__fail(err, NEEDLE_EINVAL, "the index is NULL");
    *reach = (needle__sql_reach){.snapshot = needle__snapshot_acquire(index),
                                 .key = key,
                                 .served_name = opts->table,
                                 .scope = opts->scope};
    NEEDLE__TRY(needle__snapshot_lookup(reach->snapshot, &key, 1, &asked, &trial, err));
    needle_query_close(trial);

    const needle__table *table = needle__snapshot_table(reach->snapshot);
    NEEDLE__TRY(make_room(reach, NEEDLE__COUNT(names), err));
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++) {
        reach->tables[i] =
            (needle__sql_table){"main", names[i], *table->schema, -1, top_level(table->time), 1};
        reach->origins[i].cheapest = table->key_count > 0 ? table->keys->steps[0] : 0;
        reach->table_count++;
    }
    needle__sql_information_add(reach);
    return NEEDLE_OK;
}

/* An operator who names a namespace sees exactly what its tenant would. */
static needle_status confine(needle__sql_reach *reach, needle_text namespace_id, needle_error *err)
{
    needle_scope_spec spec = reach->scope ? reach->scope->spec : (needle_scope_spec){0};
    spec.struct_size = sizeof spec;
    spec.flags = NEEDLE_SCOPE_READ;
    spec.namespace_id = namespace_id;
    NEEDLE__TRY(needle_scope_open(&spec, &reach->own_scope, err));
    reach->scope = reach->own_scope;
    return NEEDLE_OK;
}

static needle_status list_all(needle__sql_reach *reach, needle__buf *names, const needle__control *control,
                              needle_error *err)
{
    needle__table_def **tables;
    size_t count;
    NEEDLE__TRY(needle__lake_tables(reach->lake, &tables, &count, control, err));
    for (size_t i = 0; i < count; i++) { /* the frozen lake keeps each alive */
        needle__buf_append(names, (const void *)&tables[i]->name, sizeof tables[i]->name);
        needle__table_release(tables[i]);
    }
    free((void *)tables);
    return needle__buf_status(names, err);
}

static needle_status add_table(needle__sql_reach *reach, const char *name, const needle__access *a,
                               const needle__control *control, needle_error *err)
{
    needle__sql_table *table = &reach->tables[reach->table_count];
    needle__sql_origin *origin = &reach->origins[reach->table_count++];
    bool paired = a->pinned.table->packing_key != a->pinned.table->lookup_key;
    *table = (needle__sql_table){"main", name, a->schema, -1, a->time, 0};
    origin->route = paired && !a->tenant_text.data ? NEEDLE__SQL_BY_TENANT : NEEDLE__SQL_BY_LOOKUP;
    origin->is_view = a->pinned.table->view != NULL;
    origin->cheapest = (size_t)NEEDLE__MAX(a->packing_key >= 0 ? a->packing_key : a->time, 0);
    if (!a->tenant_text.data)
        table->key = a->packing_key;
    else if (paired && !a->key_text.data)
        table->key = a->lookup_key;

    needle__pinned all;
    NEEDLE__TRY(needle__lake_pin(reach->lake, NULL, a->pinned.table->id, NULL, &all, control, err));
    for (size_t i = 0; i < all.part_count; i++)
        table->rows += all.parts[i]->info.rows;
    needle__pinned_release(&all);
    return NEEDLE_OK;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static needle_status add_tables(needle__sql_reach *reach, const char **names, size_t count,
                                const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(make_room(reach, count, err));
    if (count > 1)
        qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcmp(names[i - 1], names[i]) == 0)
            continue;
        needle__access access;
        needle__access_request request = {reach->scope, NEEDLE_ACTION_READ, names[i], {0}};
        needle_status st =
            needle__access_resolve(reach->lake, &request, &reach->arena, &access, control, err);
        if (st == NEEDLE_OK && access.schema.child_count > 0)
            st = add_table(reach, names[i], &access, control, err);
        needle__pinned_release(&access.pinned);
        if (st != NEEDLE_OK && st != NEEDLE_EFORBIDDEN)
            return st;
    }
    return NEEDLE_OK;
}

/* "007" is the namespace 7 only if every table in reach takes it so. */
static needle_status check_namespace(needle__sql_reach *reach, needle_text own, needle_text asked,
                                     const needle__control *control, needle_error *err)
{
    if (!asked.data || (own.size == asked.size && memcmp(own.data, asked.data, own.size) == 0))
        return NEEDLE_OK;
    needle_status st = reach->table_count > 0 ? NEEDLE_OK : NEEDLE_EFORBIDDEN;
    for (size_t i = 0; st == NEEDLE_OK && i < reach->table_count; i++) {
        needle__access access;
        needle__access_request request = {reach->scope, NEEDLE_ACTION_READ, reach->tables[i].name, asked};
        st = needle__access_resolve(reach->lake, &request, &reach->arena, &access, control, err);
        needle__pinned_release(&access.pinned);
    }
    return st == NEEDLE_EFORBIDDEN ? needle__fail(err, st, "the namespace is not that of the scope") : st;
}

needle_status needle__sql_reach_lake(needle__sql_reach *reach, needle_lake *lake,
                                     const needle_sql_options *opts, const needle__control *control,
                                     needle_error *err)
{
    *reach = (needle__sql_reach){.scope = opts->scope};
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    NEEDLE__TRY(needle_scope_check_tables(opts->scope, lake, NULL, 0, err));
    if (opts->scope && !(opts->scope->spec.flags & NEEDLE_SCOPE_READ))
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the scope does not allow reading");
    if (opts->namespace_id.data && !needle__scope_confined(opts->scope))
        NEEDLE__TRY(confine(reach, opts->namespace_id, err));

    needle_text namespace_id = reach->scope ? reach->scope->spec.namespace_id : (needle_text){0};
    needle_text tenant = reach->scope && !namespace_id.data ? reach->scope->spec.key : namespace_id;
    NEEDLE__TRY(needle__lake_freeze(lake, tenant, &reach->lake, control, err));
    needle__buf names = {0};
    needle_status st = namespace_id.data ? needle__namespace_list(reach->lake, namespace_id, &reach->arena,
                                                                  &names, control, err)
                                         : list_all(reach, &names, control, err);
    if (st == NEEDLE_OK)
        st = add_tables(reach, (const char **)(void *)names.data, names.size / sizeof(char *), control, err);
    needle__buf_release(&names);
    if (st == NEEDLE_OK && tenant.data)
        st = check_namespace(reach, tenant, opts->namespace_id, control, err);
    if (st == NEEDLE_OK)
        needle__sql_information_add(reach);
    return st;
}

void needle__sql_reach_release(needle__sql_reach *reach)
{
    needle_lake_close(reach->lake);
    needle__snapshot_release(reach->snapshot);
    needle_scope_close(reach->own_scope);
    needle__arena_release(&reach->arena);
}
