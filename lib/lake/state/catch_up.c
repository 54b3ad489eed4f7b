/* Changes are gathered from the catalog first and applied afterwards, so that readers never wait for a lock
 * while the catalog answers. */
#include "lake/state/catch_up.h"

#include <assert.h>
#include <pthread.h>

#include "base/memory.h"
#include "base/system.h"
#include "catalog/change_feed.h"
#include "catalog/table_load.h"
#include "lake/state/live_parts.h"
#include "lake/state/missed_erasures.h"
#include "lake/state/sidecar_pool.h"
#include "lake/state/state.h"
#include "lake/state/view_cursors.h"

enum { PURGED_AT_ONCE = 1024 };

/* One change to a table: a new definition, a new or newly masked part, a removed part, or a view's cursors.
 * If none of those is set, the table was dropped. */
typedef struct {
    int64_t table_id;
    needle__table_def *table;
    needle__live_part *part;
    char *removed_name;
    int64_t removed_id;
    uint64_t masked_rows; /* of the part as it arrived */
    needle__buf cursors;
} change;

typedef struct {
    change *items;
    size_t count, capacity;
} change_list;

static change *add_change(change_list *list, int64_t table_id)
{
    if (!NEEDLE__GROW(list->items, list->capacity, list->count + 1))
        return NULL;
    list->items[list->count] = (change){.table_id = table_id};
    return &list->items[list->count++];
}

static void on_start(void *context)
{
    change_list *list = context;
    for (; list->count > 0; list->count--) {
        needle__live_part_release(list->items[list->count - 1].part);
        needle__table_release(list->items[list->count - 1].table);
        free(list->items[list->count - 1].removed_name);
        needle__buf_release(&list->items[list->count - 1].cursors);
    }
}

static needle_status on_table(void *context, int64_t id, const char *json, needle_error *err)
{
    change *c = add_change(context, id);
    if (!c)
        return needle__no_memory(err);
    return json ? needle__table_load(id, json, &c->table, err) : NEEDLE_OK;
}

static uint64_t masked_rows(const needle__part *part)
{
    return needle__row_ranges_rows((needle__row_ranges){part->mask, part->mask_count});
}

static needle_status on_part(void *context, const needle__part *part, needle_error *err)
{
    change *c = add_change(context, part->table_id);
    if (c) {
        c->part = needle__live_part_new(part);
        c->masked_rows = masked_rows(part);
    }
    return c && c->part ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status on_removed(void *context, int64_t table_id, int64_t part, const char *name,
                                needle_error *err)
{
    change *c = add_change(context, table_id);
    if (!c || !(c->removed_name = needle__strdup(name)))
        return needle__no_memory(err);
    c->removed_id = part;
    return NEEDLE_OK;
}

static needle_status on_view_cursor(void *context, int64_t view_id, const needle__view_cursor *cursor,
                                    needle_error *err)
{
    change_list *list = context;
    bool goes_on = list->count > 0 && list->items[list->count - 1].table_id == view_id &&
                   list->items[list->count - 1].cursors.size > 0;
    change *c = goes_on ? &list->items[list->count - 1] : add_change(list, view_id);
    return c && needle__view_cursors_note(&c->cursors, cursor) ? NEEDLE_OK : needle__no_memory(err);
}

/* Leaves in `c` what the change has displaced. */
static needle_status apply(needle__lake_state *state, change *c, needle_error *err)
{
    needle__live_parts *table_parts = needle__lake_state_find(state, NULL, c->table_id);
    if (c->table && !table_parts) {
        if (!NEEDLE__GROW(state->tables, state->table_capacity, state->table_count + 1))
            return needle__no_memory(err);
        table_parts = memset(&state->tables[state->table_count++], 0, sizeof *table_parts);
    }
    if (!table_parts)
        return NEEDLE_OK;
    if (c->table) {
        needle__table_def *old = table_parts->table;
        table_parts->table = c->table;
        c->table = old;
    } else if (c->part) {
        return needle__live_parts_put(table_parts, c->part, &c->part, err);
    } else if (c->cursors.size > 0) {
        return needle__view_cursors_apply(&table_parts->view_cursors, needle__buf_bytes(&c->cursors), err);
    } else if (c->removed_name) {
        c->part = needle__live_parts_take(table_parts, c->removed_id);
    } else {
        needle__live_parts_release(table_parts);
        memmove(table_parts, &state->tables[--state->table_count], sizeof *table_parts);
    }
    return NEEDLE_OK;
}

/* Whether a new version of a part hides rows that the version which it displaced did not. */
static bool masks_more(const change *c, const needle__live_part *displaced)
{
    return displaced && c->masked_rows > masked_rows(&displaced->info);
}

/* Also drops a removed part that was never seen live here, since uploading one caches it. */
static void drop_cached(needle_lake *lake, const change_list *changes, uint64_t seq, bool every_part)
{
    const char *names[PURGED_AT_ONCE];
    size_t count = 0;
    for (const change *c = changes->items; c && c < changes->items + changes->count; c++) {
        if (c->removed_name)
            needle__sidecar_pool_drop(lake->sidecars, c->removed_id);
        else if (c->part && !every_part) /* a takeover may have given it another identity */
            needle__sidecar_pool_drop(lake->sidecars, c->part->info.id);
        if (c->removed_name || masks_more(c, c->part))
            names[count++] = c->removed_name ? c->removed_name : c->part->info.name;
        if (count == PURGED_AT_ONCE) {
            needle__lake_purge_parts(lake, seq, names, count);
            count = 0;
        }
    }
    needle__lake_purge_parts(lake, seq, names, count);
}

/* Takes the changes of a first reading, which list every live part. */
static void drop_missed(needle_lake *lake, const change_list *changes, const needle__control *control)
{
    const char **clean = (const char **)needle__calloc(changes->count, sizeof(char *));
    size_t count = 0;
    for (size_t i = 0; clean && i < changes->count; i++) {
        const change *c = &changes->items[i];
        if (c->part && c->masked_rows == 0)
            clean[count++] = c->part->info.name;
    }
    needle__lake_purge_missed(lake, clean, count, control);
    free((void *)clean);
}

static needle_status follow(needle_lake *lake, bool with_keys, const needle__control *control,
                            needle_error *err)
{
    assert(!lake->origin); /* a frozen lake stays at its commit */
    needle__lake_state *state = lake->state;
    change_list changes = {0};
    needle__catalog_follower follower = {&changes,
                                         on_start,
                                         on_table,
                                         on_part,
                                         on_removed,
                                         on_view_cursor,
                                         .with_keys = with_keys || state->has_keys,
                                         .every_part = with_keys && !state->has_keys};
    needle__catalog_point point = {.seq = state->seq, .nonce = state->nonce};
    needle_status st = needle__catalog_follow(lake->catalog, &point, &follower, control, err);
    if (st == NEEDLE_OK && state->seq == 0)
        drop_missed(lake, &changes, control);
    if (st == NEEDLE_OK) {
        pthread_rwlock_wrlock(&state->lock);
        assert(point.seq >= state->seq); /* commits are applied in order */
        for (size_t i = 0; st == NEEDLE_OK && i < changes.count; i++) {
            const change *c = &changes.items[i];
            if (!c->part && !c->removed_name && c->cursors.size == 0)
                state->defined_seq = point.seq;
            st = apply(state, &changes.items[i], err);
        }
        state->committed_ms = point.ms;
        if (st == NEEDLE_OK) {
            state->seq = point.seq;
            state->nonce = point.nonce;
            state->has_keys = follower.with_keys;
        } else {
            needle__lake_state_clear(
                state); /* half a commit must not be seen; the next reader starts again */
        }
        pthread_rwlock_unlock(&state->lock);
    }
    drop_cached(lake, &changes, point.seq, follower.every_part);
    on_start(&changes);
    free(changes.items);
    return st;
}

needle_status needle__lake_catch_up(needle_lake *lake, bool with_keys, const needle__control *control,
                                    needle_error *err)
{
    needle__lake_state *state = lake->state;
    if (lake->origin)
        return NEEDLE_OK;
    uint64_t now = lake->max_staleness_ns ? needle__monotonic_ns() : 0, checked = state->checked_ns;
    bool behind = with_keys && !state->has_keys;
    if (!behind && checked > state->expired_ns && now < checked + lake->max_staleness_ns)
        return NEEDLE_OK;
    needle_status st =
        behind ? NEEDLE_OK : needle__change_feed_has_moved(lake->catalog, state->seq, &behind, control, err);
    if (st == NEEDLE_OK && behind) {
        pthread_mutex_lock(&state->following);
        st = follow(lake, with_keys, control, err);
        pthread_mutex_unlock(&state->following);
    }
    if (st == NEEDLE_OK && now != 0)
        state->checked_ns = now;
    return st;
}
