#include "sql/visible_tables.h"

#include <needle/tenant.h>
#include <strings.h>

#include "auth/scope.h"
#include "base/json.h"
#include "base/memory.h"
#include "catalog/view.h"
#include "index/read/snapshot_internal.h"
#include "lake/read/access.h"
#include "lake/read/table_list.h"
#include "lake/state/freeze.h"
#include "query/lookup.h"
#include "query/query.h"

enum { GUESSED_ROWS = 1000 }; /* of one key in an index, or of one tenant in a part */

static const char *const hits_names[] = {"hits", "needle_lookup"};

/* A fault of the catalog would name its place to a tenant. */
static needle_status screen_fault(const needle__visible_tables *visible, needle_status st, needle_error *err)
{
    bool telling = st != NEEDLE_OK && st != NEEDLE_EINVAL && st != NEEDLE_EFORBIDDEN &&
                   st != NEEDLE_ECANCELLED && st != NEEDLE_ETIMEOUT && st != NEEDLE_ENOMEM;
    if (!telling || !needle__scope_confined(visible->options->scope))
        return st;
    needle__control_log(visible->control, NEEDLE_LOG_WARNING, "%s", err->message);
    return needle__fail(err, st, "the tables could not be read");
}

/* Checks a lookup against the scope, and reads no row. */
static needle_status try_lookup(const needle__visible_tables *visible, needle__snapshot *snapshot,
                                const char *name, const needle_text *key, needle_error *err)
{
    needle_query_options asked = {.struct_size = sizeof asked,
                                  .flags = NEEDLE_QUERY_COVERING_ONLY,
                                  .hooks = &visible->control->hooks,
                                  .scope = visible->options->scope,
                                  .table = name};
    needle_query *trial;
    if (!visible->lake)
        asked.namespace_id = visible->options->namespace_id;
    NEEDLE__TRY(needle__snapshot_lookup(snapshot, key, key != NULL, &asked, &trial, err));
    needle_query_close(trial);
    return NEEDLE_OK;
}

/* An operator who names a namespace sees exactly what its tenant would. */
static needle_status confine(needle__visible_tables *visible, needle_text namespace_id, needle_error *err)
{
    needle_scope_spec spec = visible->scope ? visible->scope->spec : (needle_scope_spec){0};
    spec.struct_size = sizeof spec;
    spec.flags = NEEDLE_SCOPE_READ;
    spec.namespace_id = namespace_id;
    NEEDLE__TRY(needle_scope_open(&spec, &visible->own_scope, err));
    visible->scope = visible->own_scope;
    return NEEDLE_OK;
}

static needle_text namespace_of(const needle__visible_tables *visible)
{
    return visible->scope ? visible->scope->spec.namespace_id : (needle_text){0};
}

/* A scope that has a key and no namespace reaches the tables in which that key is the tenant. */
static needle_text tenant_of(const needle__visible_tables *visible)
{
    return visible->scope && !namespace_of(visible).data ? visible->scope->spec.key : namespace_of(visible);
}

static needle_status open_lake(needle__visible_tables *visible, needle_error *err)
{
    needle_text asked = visible->options->namespace_id;
    if (!asked.data)
        return NEEDLE_OK;
    if (!needle__scope_confined(visible->scope))
        return confine(visible, asked, err);
    needle_text own = tenant_of(visible);
    if (own.size != asked.size || memcmp(own.data, asked.data, own.size) != 0)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the namespace is not that of the scope");
    return NEEDLE_OK;
}

static needle_status check_indexes(const needle_sql_options *opts, needle_error *err)
{
    for (size_t i = 0; i < opts->index_count; i++) {
        if (!opts->indexes || !opts->indexes[i].name || !opts->indexes[i].name[0] || !opts->indexes[i].index)
            return needle__fail(err, NEEDLE_EINVAL, "index %zu of the query is NULL, or has no name", i + 1);
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(opts->indexes[earlier].name, opts->indexes[i].name) == 0)
                return needle__fail(err, NEEDLE_EINVAL, "two indexes are named \"%s\"",
                                    opts->indexes[i].name);
        }
    }
    return NEEDLE_OK;
}

/* A key means one thing only if every table that it could reach has the same key column. */
static needle_status check_key_scope(const needle__visible_tables *visible, needle_index *hits,
                                     needle_error *err)
{
    const needle_sql_options *opts = visible->options;
    needle_index **indexes = (needle_index **)needle__calloc(opts->index_count + 1, sizeof(needle_index *));
    if (!indexes)
        return needle__no_memory(err);
    for (size_t i = 0; i < opts->index_count; i++)
        indexes[i] = opts->indexes[i].index;
    indexes[opts->index_count] = hits;
    needle_status st = needle_scope_check_tables(opts->scope, visible->lake, indexes,
                                                 opts->index_count + (hits != NULL), err);
    free((void *)indexes);
    return screen_fault(visible, st, err);
}

needle_status needle__visible_tables_open(needle__visible_tables *visible, needle_lake *lake,
                                          needle_index *index, needle_text key,
                                          const needle_sql_options *opts, const needle__control *control,
                                          needle_error *err)
{
    *visible = (needle__visible_tables){.options = opts,
                                        .control = control,
                                        .lake = lake,
                                        .scope = opts->scope,
                                        .hits = index ? needle__snapshot_acquire(index) : NULL,
                                        .key = key,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    NEEDLE__TRY(check_indexes(opts, err));
    if (opts->scope && !(opts->scope->spec.flags & NEEDLE_SCOPE_READ))
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the scope does not allow reading");
    NEEDLE__TRY(check_key_scope(visible, index, err));
    if (lake)
        return screen_fault(visible, open_lake(visible, err), err);
    if (index) /* a key that is bad or outside the scope is refused, whatever the statement reads */
        return screen_fault(visible, try_lookup(visible, visible->hits, opts->table, &key, err), err);
    if (opts->namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "an index has no namespaces; only the tables of a lake do");
    return NEEDLE_OK;
}

void needle__visible_tables_release(needle__visible_tables *visible)
{
    for (size_t i = 0; i < visible->table_count; i++)
        needle__snapshot_release(visible->tables[i]->snapshot);
    free((void *)visible->tables);
    needle_lake_close(visible->frozen);
    needle__snapshot_release(visible->hits);
    needle_scope_close(visible->own_scope);
    needle__arena_release(&visible->arena);
}

void needle__visible_tables_owner(const needle__visible_tables *visible, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    if (visible->scope)
        needle__scope_write_claims(visible->scope, out);
    needle__json_bool(out, "named by the operator", visible->own_scope != NULL);
    if (visible->lake)
        needle__json_text(out, "lake", needle__catalog_id(visible->lake->catalog));
    if (visible->hits) {
        needle__json_text(out, "hits", visible->hits->index_root->root);
        for (size_t i = 0; i < visible->key.size; i++)
            needle__buf_printf(out, "%02x", (uint8_t)visible->key.data[i]);
    }
    for (size_t i = 0; i < visible->options->index_count; i++) {
        needle__snapshot *snapshot = needle__snapshot_acquire(visible->options->indexes[i].index);
        needle__json_text(out, "index", snapshot->index_root->root);
        needle__snapshot_release(snapshot);
    }
}

static ptrdiff_t top_level(const needle__path *path)
{
    return path && path->depth == 1 ? (ptrdiff_t)path->steps[0] : -1;
}

/* Takes the reference to the snapshot. */
static needle__sql_table describe_index(needle__snapshot *snapshot, const char *name, needle__sql_route route)
{
    const needle__table *stored = needle__snapshot_table(snapshot);
    needle__sql_table table = {.name = name,
                               .route = route,
                               .schema = *stored->schema,
                               .key = -1,
                               .time = top_level(stored->time),
                               .time_unit_ns = stored->time_unit_ns,
                               .cheapest = stored->key_count > 0 ? stored->keys->steps[0] : 0,
                               .key_part_count = stored->key_count,
                               .rows = GUESSED_ROWS,
                               .snapshot = snapshot};
    for (size_t i = 0; i < stored->key_count; i++)
        table.key_parts[i] = stored->keys[i].field;
    if (route == NEEDLE__SQL_INDEX && stored->key_count == 1)
        table.key = top_level(stored->keys);
    return table;
}

/* DuckDB can be made to show its estimates, so a tenant's counts only its parts, and not their rows. */
static needle_status guess_rows(const needle__visible_tables *visible, const needle__access *a,
                                uint64_t *rows, needle_error *err)
{
    needle__part_filter filter = {.as_is = true};
    needle__pinned pinned;
    if (a->tenant_text.data) {
        filter.packing_keys = &a->tenant;
        filter.packing_key_count = 1;
    }
    NEEDLE__TRY(
        needle__lake_pin(visible->lake, NULL, a->pinned.table->id, &filter, &pinned, visible->control, err));
    for (size_t i = 0; i < pinned.part_count; i++)
        *rows += a->tenant_text.data ? GUESSED_ROWS : pinned.parts[i]->info.rows;
    needle__pinned_release(&pinned);
    return NEEDLE_OK;
}

static needle_status describe_stored(const needle__visible_tables *visible, const needle__access *a,
                                     const char *name, needle__arena *arena, needle__sql_table *out,
                                     needle_error *err)
{
    const needle__table_def *stored = a->pinned.table;
    bool paired = stored->packing_key != stored->lookup_key;
    *out = (needle__sql_table){
        .name = needle__arena_text(arena, name),
        .route = paired && !a->tenant_text.data ? NEEDLE__SQL_BY_TENANT : NEEDLE__SQL_BY_LOOKUP,
        .key = -1,
        .time = a->time,
        .cheapest = (size_t)NEEDLE__MAX(a->packing_key >= 0 ? a->packing_key : a->time, 0),
        .is_view = stored->view != NULL,
        .stored_ids = {stored->id, stored->view ? stored->view->source_id : stored->id}};
    if (!out->name || !needle__field_copy(arena, &a->schema, &out->schema))
        return needle__no_memory(err);
    if (!a->tenant_text.data)
        out->key = a->packing_key;
    else if (paired && !a->key_text.data)
        out->key = a->lookup_key;
    if (a->lookup_key >= 0)
        out->key_parts[out->key_part_count++] = &out->schema.children[a->lookup_key];
    return guess_rows(visible, a, &out->rows, err);
}

/* The three that follow take the exact name, and leave out->name NULL if they find nothing. */
static needle_status find_in_lake(const needle__visible_tables *visible, const char *name,
                                  needle__arena *arena, needle__sql_table *out, needle_error *err)
{
    needle__access access;
    needle__access_request request = {visible->scope, NEEDLE_ACTION_READ, name, {0}};
    needle_status st = needle__access_resolve(visible->lake, &request, arena, &access, visible->control, err);
    if (st == NEEDLE_OK && access.schema.child_count > 0)
        st = describe_stored(visible, &access, name, arena, out, err);
    needle__pinned_release(&access.pinned);
    return st == NEEDLE_EFORBIDDEN || st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

static needle_status find_index(const needle__visible_tables *visible, const char *name,
                                needle__sql_table *out, needle_error *err)
{
    for (size_t i = 0; i < visible->options->index_count; i++) {
        const needle_sql_index *named = &visible->options->indexes[i];
        if (strcmp(named->name, name) != 0)
            continue;
        needle__snapshot *snapshot = needle__snapshot_acquire(named->index);
        needle_status st = try_lookup(visible, snapshot, name, NULL, err);
        if (st == NEEDLE_OK)
            *out = describe_index(snapshot, named->name, NEEDLE__SQL_INDEX);
        else
            needle__snapshot_release(snapshot);
        return st == NEEDLE_EFORBIDDEN ? NEEDLE_OK : st;
    }
    return NEEDLE_OK;
}

static needle_status find_exactly(const needle__visible_tables *visible, const char *name,
                                  needle__arena *arena, needle__sql_table *out, needle_error *err)
{
    *out = (needle__sql_table){0};
    for (size_t i = 0; visible->hits && i < NEEDLE__COUNT(hits_names); i++) {
        if (strcmp(hits_names[i], name) == 0)
            *out = describe_index(needle__snapshot_retain(visible->hits), hits_names[i], NEEDLE__SQL_HITS);
    }
    if (visible->lake)
        NEEDLE__TRY(find_in_lake(visible, name, arena, out, err));
    return out->name ? NEEDLE_OK : find_index(visible, name, out, err);
}

static void add_name(needle__buf *names, const char *name)
{
    names->failed |= !name;
    needle__buf_append(names, (const void *)&name, sizeof name);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Visits the tables in order of name: all, or those whose name is `like` in any case. */
static needle_status walk(const needle__visible_tables *visible, const char *like, needle__sql_visit_fn visit,
                          void *context, needle_error *err)
{
    needle__arena arena = {0};
    needle__buf list = {0};
    for (size_t i = 0; visible->hits && i < NEEDLE__COUNT(hits_names); i++)
        add_name(&list, hits_names[i]);
    for (size_t i = 0; i < visible->options->index_count; i++)
        add_name(&list, visible->options->indexes[i].name);
    needle_status st = NEEDLE_OK;
    if (visible->lake)
        st = needle__table_list_names(visible->lake, namespace_of(visible), &arena, &list, visible->control,
                                      err);
    if (st == NEEDLE_OK)
        st = needle__buf_status(&list, err);

    const char **names = (const char **)(void *)list.data;
    size_t count = list.size / sizeof *names;
    if (st == NEEDLE_OK && count > 1)
        qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        if ((i > 0 && strcmp(names[i - 1], names[i]) == 0) || (like && strcasecmp(like, names[i]) != 0))
            continue;
        needle__sql_table table;
        st = find_exactly(visible, names[i], &arena, &table, err);
        if (st == NEEDLE_OK && table.name)
            st = visit(context, &table, err);
        needle__snapshot_release(table.snapshot);
    }
    needle__buf_release(&list);
    needle__arena_release(&arena);
    return st;
}

needle_status needle__visible_tables_walk(const needle__visible_tables *visible, needle__sql_visit_fn visit,
                                          void *context, needle_error *err)
{
    return screen_fault(visible, walk(visible, NULL, visit, context, err), err);
}

static needle_status note_spelling(void *context, const needle__sql_table *table, needle_error *err)
{
    needle__buf *spelling = context;
    if (spelling->size > 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the tables \"%s\" and \"%s\" differ only in case: spell one exactly",
                            needle__buf_string(spelling), table->name);
    needle__buf_text(spelling, table->name);
    return needle__buf_status(spelling, err);
}

static needle_status find_in_any_case(needle__visible_tables *visible, const char *name,
                                      needle__sql_table *out, needle_error *err)
{
    NEEDLE__TRY(find_exactly(visible, name, &visible->arena, out, err));
    if (out->name)
        return NEEDLE_OK;
    needle__buf spelling = {0};
    needle_status st = walk(visible, name, note_spelling, &spelling, err);
    if (st == NEEDLE_OK && spelling.size > 0)
        st = find_exactly(visible, needle__buf_string(&spelling), &visible->arena, out, err);
    needle__buf_release(&spelling);
    return st;
}

/* The lock is held. Takes the table's reference to its snapshot. */
static needle_status keep(needle__visible_tables *visible, needle__sql_table *table,
                          const needle__sql_table **out, needle_error *err)
{
    table->id = visible->table_count;
    needle__sql_table *kept = needle__arena_copy(&visible->arena, table, sizeof *table);
    if (!kept || !NEEDLE__GROW(visible->tables, visible->table_capacity, visible->table_count + 1)) {
        needle__snapshot_release(table->snapshot);
        return needle__no_memory(err);
    }
    *out = visible->tables[visible->table_count++] = kept;
    return NEEDLE_OK;
}

needle_status needle__visible_tables_find(needle__visible_tables *visible, const char *name,
                                          const needle__sql_table **out, needle_error *err)
{
    needle__sql_table table;
    *out = NULL;
    pthread_mutex_lock(&visible->lock);
    needle_status st = find_in_any_case(visible, name, &table, err);
    if (st == NEEDLE_OK && table.name)
        st = keep(visible, &table, out, err);
    pthread_mutex_unlock(&visible->lock);
    return screen_fault(visible, st, err);
}

needle_status needle__visible_tables_add(needle__visible_tables *visible, needle__sql_table *table,
                                         const needle__sql_table **out, needle_error *err)
{
    pthread_mutex_lock(&visible->lock);
    needle_status st = keep(visible, table, out, err);
    pthread_mutex_unlock(&visible->lock);
    return st;
}

const needle__sql_table *needle__visible_tables_table(needle__visible_tables *visible, uint64_t id)
{
    pthread_mutex_lock(&visible->lock);
    const needle__sql_table *table = id < visible->table_count ? visible->tables[id] : NULL;
    pthread_mutex_unlock(&visible->lock);
    return table;
}

static needle_status freeze(needle__visible_tables *visible, needle_error *err)
{
    needle__buf ids = {0};
    if (visible->freezes_all)
        return needle__lake_freeze(visible->lake, tenant_of(visible), NULL, 0, &visible->frozen,
                                   visible->control, err);
    for (size_t i = 0; i < visible->table_count; i++) {
        if (visible->tables[i]->route <= NEEDLE__SQL_BY_TENANT)
            needle__buf_append(&ids, visible->tables[i]->stored_ids, sizeof visible->tables[i]->stored_ids);
    }
    needle_status st = needle__buf_status(&ids, err);
    if (st == NEEDLE_OK)
        st = needle__lake_freeze(visible->lake, tenant_of(visible), (const int64_t *)(const void *)ids.data,
                                 ids.size / sizeof(int64_t), &visible->frozen, visible->control, err);
    needle__buf_release(&ids);
    return st;
}

needle_status needle__visible_tables_freeze(needle__visible_tables *visible, needle_lake **out,
                                            needle_error *err)
{
    pthread_mutex_lock(&visible->lock);
    needle_status st = visible->frozen ? NEEDLE_OK : freeze(visible, err);
    *out = visible->frozen;
    pthread_mutex_unlock(&visible->lock);
    return screen_fault(visible, st, err);
}
