#include "lake/state/freeze.h"

#include "base/memory.h"
#include "column/key.h"
#include "lake/state/catch_up.h"
#include "lake/state/state.h"
#include "lake/state/view_cursors.h"

static needle_status copy_table(needle__live_parts *from, needle_text tenant, needle__live_parts *to,
                                needle_error *err)
{
    const needle__field *field = &from->table->schema.children[from->table->packing_key];
    to->table = needle__table_retain(from->table);
    to->view_cursors = needle__view_cursors_retain(from->view_cursors);
    if (!tenant.data)
        return needle__live_parts_copy(from, NULL, to, err);
    needle__buf key = {0};
    needle_status st = needle__key_parse(&field, 1, tenant, &key, NULL);
    if (st == NEEDLE_OK)
        st = needle__live_parts_copy(from, &(needle__bytes){key.data, key.size}, to, NULL);
    needle__buf_release(&key);
    /* With a key of another type, the table holds nothing of this namespace. */
    return st == NEEDLE_ENOMEM ? needle__no_memory(err) : NEEDLE_OK;
}

static bool is_among(const needle__live_parts *table_parts, const int64_t *ids, size_t id_count)
{
    if (!ids)
        return true;
    for (size_t i = 0; i < id_count; i++) {
        if (ids[i] == table_parts->table->id)
            return true;
    }
    return false;
}

static needle_status copy_state(needle__lake_state *from, needle_text tenant, const int64_t *ids,
                                size_t id_count, needle__lake_state *to, needle_error *err)
{
    bool maps = false;
    pthread_rwlock_rdlock(&from->lock);
    for (size_t i = 0; tenant.data && i < from->table_count; i++)
        maps |=
            is_among(&from->tables[i], ids, id_count) && needle__live_parts_wants_map(&from->tables[i], 1);
    if (maps) {
        pthread_rwlock_unlock(&from->lock);
        pthread_rwlock_wrlock(&from->lock);
    }
    to->seq = from->seq;
    to->committed_ms = from->committed_ms;
    to->tables = needle__calloc(ids ? id_count : from->table_count, sizeof *to->tables);
    needle_status st = to->tables ? NEEDLE_OK : needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < from->table_count; i++) {
        if (!is_among(&from->tables[i], ids, id_count))
            continue;
        st = maps ? needle__live_parts_map(&from->tables[i], err) : NEEDLE_OK;
        if (st == NEEDLE_OK)
            st = copy_table(&from->tables[i], tenant, &to->tables[to->table_count++], err);
    }
    pthread_rwlock_unlock(&from->lock);
    return st;
}

needle_status needle__lake_freeze(needle_lake *lake, needle_text tenant, const int64_t *ids, size_t id_count,
                                  needle_lake **out, const needle__control *control, needle_error *err)
{
    *out = NULL;
    NEEDLE__TRY(needle__lake_catch_up(lake, true, control, err));
    needle_lake *frozen = needle__malloc(sizeof *frozen);
    if (!frozen)
        return needle__no_memory(err);
    *frozen = (needle_lake){.references = 1,
                            .catalog = lake->catalog,
                            .store = lake->store,
                            .cache = lake->cache,
                            .state = needle__lake_state_new(),
                            .sidecars = lake->sidecars,
                            .origin = needle__lake_retain(lake)};
    needle_status st = frozen->state ? copy_state(lake->state, tenant, ids, id_count, frozen->state, err)
                                     : needle__no_memory(err);
    if (st == NEEDLE_OK)
        *out = frozen;
    else
        needle_lake_close(frozen);
    return st;
}
