#include "lake/read/key_scope.h"

#include <needle/tenant.h>

#include "auth/scope.h"
#include "base/hash.h"
#include "catalog/view.h"
#include "index/read/snapshot.h"
#include "lake/read/logical_tables.h"

static const needle__part_filter at_hand = {.no_parts = true, .as_is = true};

static uint64_t hash_name(const char *name, uint64_t seed)
{
    return needle__hash(name, strlen(name), seed);
}

static void add_name(needle__key_names *names, uint64_t name)
{
    if (!names->any)
        names->name = name;
    names->any = true;
    names->mixed = names->mixed || names->name != name;
}

static bool is_paired(const needle__table_def *table)
{
    return table->packing_key != table->lookup_key;
}

/* A view counts as its source, whatever it calls the column. */
static void add_table(needle__key_sets *sets, needle_lake *lake, const needle__table_def *table)
{
    needle__pinned source = {0};
    if (table->view && !table->view->keeps_lookup_key)
        return;
    if (table->view &&
        needle__lake_pin(lake, NULL, table->view->source_id, &at_hand, &source, NULL, NULL) == NEEDLE_OK)
        table = source.table;
    add_name(is_paired(table) ? &sets->paired : &sets->unpaired,
             hash_name(table->schema.children[table->lookup_key].name, 0));
    needle__pinned_release(&source);
}

static needle_status add_all_tables(needle_lake *lake, needle__key_column_names *names,
                                    const needle__control *control, needle_error *err)
{
    needle__table_def **tables;
    size_t count;
    NEEDLE__TRY(needle__lake_pin_tables(lake, &tables, &count, control, err));
    for (size_t i = 0; i < count; i++) {
        add_table(&names->all, lake, tables[i]);
        if (needle__logical_tables_open_to_tenants(lake, tables[i]))
            add_table(&names->tenant_scoped, lake, tables[i]);
        needle__table_release(tables[i]);
    }
    free((void *)tables);
    return NEEDLE_OK;
}

/* As of the state at hand, or later. A frozen lake takes that of its origin, which all its queries share. */
static needle_status summarize_key_columns(needle_lake *lake, bool as_is, needle__key_column_names *out,
                                           const needle__control *control, needle_error *err)
{
    needle__key_column_names_cache *cache = &lake->key_column_names;
    uint64_t defined_seq = needle__lake_defined_seq(lake);
    pthread_mutex_lock(&cache->lock);
    *out = cache->latest;
    pthread_mutex_unlock(&cache->lock);
    if (out->defined_seq == defined_seq)
        return NEEDLE_OK;
    if (as_is)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the lake's tables have changed");

    *out = (needle__key_column_names){.defined_seq = defined_seq};
    NEEDLE__TRY(add_all_tables(lake, out, control, err));
    pthread_mutex_lock(&cache->lock);
    cache->latest = *out;
    pthread_mutex_unlock(&cache->lock);
    return NEEDLE_OK;
}

static needle_status add_logical_tables(needle_lake *lake, needle_text namespace_id, needle__key_sets *sets,
                                        const needle__control *control, needle_error *err)
{
    needle__arena arena = {0};
    needle__logical_table *given;
    size_t count;
    needle_status st =
        needle__logical_table_list(lake->catalog, namespace_id, &arena, &given, &count, control, err);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        needle__pinned pinned;
        if (needle__lake_pin(lake, NULL, given[i].table_id, &at_hand, &pinned, NULL, NULL) == NEEDLE_OK)
            add_table(sets, lake, pinned.table);
        needle__pinned_release(&pinned);
    }
    needle__arena_release(&arena);
    return st;
}

/* The key columns of the lake's tables that a scope could reach. */
static needle_status find_reachable_keys(needle_lake *lake, const needle_scope *scope, bool as_is,
                                         needle__key_sets *out, const needle__control *control,
                                         needle_error *err)
{
    needle__key_column_names names;
    lake = lake->origin ? lake->origin : lake;
    NEEDLE__TRY(summarize_key_columns(lake, as_is, &names, control, err));
    if (!scope->spec.namespace_id.data) {
        *out = (needle__key_sets){.unpaired = names.all.unpaired};
        return NEEDLE_OK;
    }
    *out = names.tenant_scoped;
    if (out->paired.any && !names.all.paired.mixed) /* no logical table can change the outcome */
        return NEEDLE_OK;
    if (as_is)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "only the catalog knows the namespace's tables");
    return add_logical_tables(lake, scope->spec.namespace_id, out, control, err);
}

/* Within a namespace, a key is one of its members if any table has members, and so is not the namespace. */
static needle__key_names *meant(needle__key_sets *sets)
{
    return sets->paired.any ? &sets->paired : &sets->unpaired;
}

static needle_status refuse(needle_error *err)
{
    return needle__fail(err, NEEDLE_EFORBIDDEN,
                        "the scope's key could be a key of several tables, whose key columns have different "
                        "names; the scope must list its \"tables\"");
}

static bool needs_check(const needle_scope *scope)
{
    return scope && scope->spec.key.data && !scope->spec.tables;
}

needle_status needle__key_scope_admit(const needle_scope *scope, const needle__pinned *pinned, bool as_is,
                                      const needle__control *control, needle_error *err)
{
    needle__key_sets sets;
    if (!needs_check(scope))
        return NEEDLE_OK;
    NEEDLE__TRY(find_reachable_keys(pinned->lake, scope, as_is, &sets, control, err));
    add_table(&sets, pinned->lake, pinned->table);
    if (meant(&sets)->mixed || (sets.paired.any && !is_paired(pinned->table)))
        return refuse(err);
    return NEEDLE_OK;
}

/* It covers each part of a compound key, and each step to a nested one. */
static uint64_t hash_index_key(needle_index *index)
{
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    const needle__table *table = needle__snapshot_table(snapshot);
    uint64_t hash = 0;
    for (size_t k = 0; k < table->key_count; k++) {
        const needle__field *field = table->schema;
        if (table->key_is_derived) {
            hash = hash_name(table->key_sources[k].definition->text, hash);
            continue;
        }
        for (size_t step = 0; step < table->keys[k].depth; step++) {
            field = &field->children[table->keys[k].steps[step]];
            hash = hash_name(field->name, hash);
        }
    }
    needle__snapshot_release(snapshot);
    return hash;
}

needle_status needle_scope_check_tables(const needle_scope *scope, needle_lake *lake,
                                        needle_index *const *indexes, size_t index_count, needle_error *err)
{
    needle__key_sets sets = {0};
    if (!needs_check(scope))
        return NEEDLE_OK;
    if (lake) {
        needle__pinned none; /* no table has the id 0, so this only catches up */
        needle_status st =
            needle__lake_pin(lake, NULL, 0, &(needle__part_filter){.no_parts = true}, &none, NULL, err);
        needle__pinned_release(&none);
        if (st != NEEDLE_OK && st != NEEDLE_ENOTFOUND)
            return st;
        NEEDLE__TRY(find_reachable_keys(lake, scope, false, &sets, NULL, err));
    }
    for (size_t i = 0; !scope->spec.namespace_id.data && i < index_count; i++) {
        if (!indexes || !indexes[i])
            return needle__fail(err, NEEDLE_EINVAL, "an index is NULL");
        add_name(&sets.unpaired, hash_index_key(indexes[i]));
    }
    return meant(&sets)->mixed ? refuse(err) : NEEDLE_OK;
}
