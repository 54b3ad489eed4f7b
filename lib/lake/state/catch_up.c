/* Readers catch up before they pin. Changes are gathered from the catalog first and applied afterwards, so
 * that readers never wait on a lock while it answers. */
#include "lake/state/catch_up.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/memory.h"
#include "base/system.h"
#include "catalog/view.h"
#include "column/key.h"
#include "lake/state/live_parts.h"
#include "lake/state/sidecar.h"
#include "lake/state/view_cursors.h"

struct needle__lake_state {
    pthread_mutex_t following;   /* held by the one thread that catches up */
    int64_t nonce;               /* of commit `seq`; guarded by `following` */
    _Atomic uint64_t checked_ns; /* when the catalog was last seen to hold nothing newer */
    _Atomic uint64_t expired_ns; /* a check that began before this does not count */
    _Atomic uint64_t seq;
    _Atomic uint64_t defined_seq;
    atomic_bool has_keys;  /* see needle__part_filter */
    pthread_rwlock_t lock; /* guards the rest, and changes to `seq` and `has_keys` */
    int64_t committed_ms;
    needle__live_parts *rosters;
    size_t roster_count, roster_capacity;
};

/* One of: a new definition; a new or newly masked part; a removed part; a view's cursors; with none of these,
 * a dropped table.
 */
typedef struct {
    int64_t table_id;
    needle__table_def *table;
    needle__live_part *part;
    char *removed_name;
    int64_t removed_id;
    needle__buf cursors;
} change;

typedef struct {
    change *items;
    size_t count, capacity;
} change_list;

needle__lake_state *needle__lake_state_new(void)
{
    needle__lake_state *state = needle__calloc(1, sizeof *state);
    if (state) {
        state->following = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        state->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    }
    return state;
}

static void clear(needle__lake_state *state)
{
    while (state->roster_count > 0)
        needle__live_parts_release(&state->rosters[--state->roster_count]);
    state->seq = 0;
    state->nonce = 0;
    state->checked_ns = 0;
}

void needle__lake_state_free(needle__lake_state *state)
{
    if (!state)
        return;
    clear(state);
    free(state->rosters);
    free(state);
}

needle__live_part *needle__live_part_retain(needle__live_part *part)
{
    atomic_fetch_add_explicit(&part->references, 1, memory_order_relaxed);
    return part;
}

void needle__live_part_release(needle__live_part *part)
{
    if (part && atomic_fetch_sub(&part->references, 1) == 1)
        free(part);
}

static const void *place(uint8_t **next, const void *data, size_t size)
{
    *next += size;
    return size > 0 ? memcpy(*next - size, data, size) : *next;
}

/* A part and all that it points to, in one allocation. */
static needle__live_part *copy_part(const needle__part *from)
{
    size_t mask_size = from->mask_count * sizeof *from->mask, name_size = strlen(from->name) + 1;
    needle__live_part *part =
        needle__malloc(sizeof *part + mask_size + name_size + from->first_key.left + from->last_key.left +
                       from->spans.left + from->packing_keys.left);
    if (!part)
        return NULL;
    atomic_init(&part->references, 1);
    part->info = *from;
    uint8_t *next = (uint8_t *)(part + 1);
    part->info.mask = place(&next, from->mask, mask_size);
    part->info.name = place(&next, from->name, name_size);
    needle__bytes *spans[] = {&part->info.first_key, &part->info.last_key, &part->info.spans,
                              &part->info.packing_keys};
    for (size_t i = 0; i < NEEDLE__COUNT(spans); i++)
        spans[i]->next = place(&next, spans[i]->next, spans[i]->left);
    return part;
}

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

static needle_status on_part(void *context, const needle__part *part, needle_error *err)
{
    change *c = add_change(context, part->table_id);
    if (c)
        c->part = copy_part(part);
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
    return c && needle__view_progress_note(&c->cursors, cursor) ? NEEDLE_OK : needle__no_memory(err);
}

static needle__live_parts *find_roster(const needle__lake_state *state, const char *name, int64_t id)
{
    for (size_t i = 0; i < state->roster_count; i++) {
        const needle__table_def *table = state->rosters[i].table;
        if (name ? strcmp(table->name, name) == 0 : table->id == id)
            return &state->rosters[i];
    }
    return NULL;
}

/* Leaves in `c` what the change has displaced. */
static needle_status apply(needle__lake_state *state, change *c, needle_error *err)
{
    needle__live_parts *roster = find_roster(state, NULL, c->table_id);
    if (c->table && !roster) {
        if (!NEEDLE__GROW(state->rosters, state->roster_capacity, state->roster_count + 1))
            return needle__no_memory(err);
        roster = memset(&state->rosters[state->roster_count++], 0, sizeof *roster);
    }
    if (!roster)
        return NEEDLE_OK;
    if (c->table) {
        needle__table_def *old = roster->table;
        roster->table = c->table;
        c->table = old;
    } else if (c->part) {
        return needle__live_parts_put(roster, c->part, &c->part, err);
    } else if (c->cursors.size > 0) {
        return needle__view_progress_apply(&roster->progress, needle__buf_bytes(&c->cursors), err);
    } else if (c->removed_name) {
        c->part = needle__live_parts_take(roster, c->removed_id);
    } else {
        needle__live_parts_release(roster);
        memmove(roster, &state->rosters[--state->roster_count], sizeof *roster);
    }
    return NEEDLE_OK;
}

static needle_status follow(needle_lake *lake, bool with_keys, const needle__control *control,
                            needle_error *err)
{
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
    if (st == NEEDLE_OK) {
        pthread_rwlock_wrlock(&state->lock);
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
            clear(state); /* half a commit must not be seen; the next reader starts again */
        }
        pthread_rwlock_unlock(&state->lock);
    }
    /* Also a part that was never seen live here, since uploading one caches it. */
    for (size_t i = 0; i < changes.count; i++) {
        const change *c = &changes.items[i];
        if (c->removed_name)
            needle__lake_forget_part(lake, c->removed_id, c->removed_name);
        else if (c->part && !follower.every_part) /* a takeover may have given it another identity */
            needle__sidecar_pool_drop(lake->sides, c->part->info.id);
    }
    on_start(&changes);
    free(changes.items);
    return st;
}

bool needle__lake_has_keys(const needle_lake *lake)
{
    return lake->origin || lake->state->has_keys;
}

uint64_t needle__lake_defined_seq(const needle_lake *lake)
{
    return lake->state->defined_seq;
}

static needle_status catch_up(needle_lake *lake, bool with_keys, const needle__control *control,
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
        behind ? NEEDLE_OK : needle__catalog_changed(lake->catalog, state->seq, &behind, control, err);
    if (st == NEEDLE_OK && behind) {
        pthread_mutex_lock(&state->following);
        st = follow(lake, with_keys, control, err);
        pthread_mutex_unlock(&state->following);
    }
    if (st == NEEDLE_OK && now != 0)
        state->checked_ns = now;
    return st;
}

void needle__lake_invalidate(needle_lake *lake)
{
    uint64_t now = needle__monotonic_ns(), last = lake->state->expired_ns;
    while (last < now && !atomic_compare_exchange_weak(&lake->state->expired_ns, &last, now))
        continue;
}

static needle_status pin_parts(needle__live_parts *roster, const needle__part_filter *filter,
                               needle__pinned *out, needle_error *err)
{
    needle__part_list parts = {0};
    needle_status st = NEEDLE_OK;
    if (filter->packing_keys) {
        out->key_ends = needle__calloc(filter->packing_key_count, sizeof *out->key_ends);
        st = out->key_ends ? NEEDLE_OK : needle__no_memory(err);
        for (size_t k = 0; st == NEEDLE_OK && k < filter->packing_key_count; k++) {
            st = needle__live_parts_find(roster, &filter->packing_keys[k], &parts, err);
            out->key_ends[k] = parts.count;
        }
    } else if (!filter->no_parts) {
        st = needle__live_parts_find(roster, NULL, &parts, err);
    }
    out->parts = parts.items;
    out->part_count = parts.count;
    return st;
}

needle_status needle__lake_pin(needle_lake *lake, const char *name, int64_t id,
                               const needle__part_filter *filter, needle__pinned *out,
                               const needle__control *control, needle_error *err)
{
    static const needle__part_filter everything;
    needle__lake_state *state = lake->state;
    filter = filter ? filter : &everything;
    *out = (needle__pinned){0};
    bool with_keys = filter->with_keys || filter->packing_keys;
    if (!filter->as_is || (with_keys && !state->has_keys))
        NEEDLE__TRY(catch_up(lake, with_keys, control, err));

    needle_status st = NEEDLE_OK;
    pthread_rwlock_rdlock(&state->lock);
    needle__live_parts *roster = find_roster(state, name, id);
    if (roster && filter->packing_keys && needle__live_parts_wants_map(roster, filter->packing_key_count)) {
        pthread_rwlock_unlock(&state->lock);
        pthread_rwlock_wrlock(&state->lock);
        roster = find_roster(state, name, id);
        st = roster ? needle__live_parts_map(roster, err) : st;
    }
    if (roster && st == NEEDLE_OK) {
        *out = (needle__pinned){.lake = needle__lake_retain(lake),
                                .table = needle__table_retain(roster->table),
                                .seq = state->seq,
                                .committed_ms = state->committed_ms,
                                .progress = needle__view_progress_retain(roster->progress)};
        st = pin_parts(roster, filter, out, err);
    }
    pthread_rwlock_unlock(&state->lock);

    if (!roster && name)
        return needle__fail(err, NEEDLE_ENOTFOUND, "the lake has no table \"%s\"", name);
    if (!roster)
        return needle__fail(err, NEEDLE_ENOTFOUND, "table number %" PRId64 " has been dropped", id);
    if (st != NEEDLE_OK)
        needle__pinned_release(out);
    return st;
}

void needle__pinned_release(needle__pinned *pinned)
{
    for (size_t i = 0; i < pinned->part_count; i++)
        needle__live_part_release(pinned->parts[i]);
    free((void *)pinned->parts);
    free(pinned->key_ends);
    needle__view_progress_release(pinned->progress);
    needle__table_release(pinned->table);
    needle_lake_close(pinned->lake);
    *pinned = (needle__pinned){0};
}

static needle_status copy_roster(needle__live_parts *from, needle_text tenant, needle__live_parts *to,
                                 needle_error *err)
{
    const needle__field *field = &from->table->schema.children[from->table->packing_key];
    to->table = needle__table_retain(from->table);
    to->progress = needle__view_progress_retain(from->progress);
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

static bool is_among(const needle__live_parts *roster, const int64_t *ids, size_t id_count)
{
    for (size_t i = 0; i < id_count; i++) {
        if (ids[i] == roster->table->id)
            return true;
    }
    return !ids;
}

static needle_status copy_state(needle__lake_state *from, needle_text tenant, const int64_t *ids,
                                size_t id_count, needle__lake_state *to, needle_error *err)
{
    bool maps = false;
    pthread_rwlock_rdlock(&from->lock);
    for (size_t i = 0; tenant.data && i < from->roster_count; i++)
        maps |=
            is_among(&from->rosters[i], ids, id_count) && needle__live_parts_wants_map(&from->rosters[i], 1);
    if (maps) {
        pthread_rwlock_unlock(&from->lock);
        pthread_rwlock_wrlock(&from->lock);
    }
    to->seq = from->seq;
    to->committed_ms = from->committed_ms;
    to->rosters = needle__calloc(ids ? id_count : from->roster_count, sizeof *to->rosters);
    needle_status st = to->rosters ? NEEDLE_OK : needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < from->roster_count; i++) {
        if (!is_among(&from->rosters[i], ids, id_count))
            continue;
        st = maps ? needle__live_parts_map(&from->rosters[i], err) : NEEDLE_OK;
        if (st == NEEDLE_OK)
            st = copy_roster(&from->rosters[i], tenant, &to->rosters[to->roster_count++], err);
    }
    pthread_rwlock_unlock(&from->lock);
    return st;
}

needle_status needle__lake_freeze(needle_lake *lake, needle_text tenant, const int64_t *ids, size_t id_count,
                                  needle_lake **out, const needle__control *control, needle_error *err)
{
    *out = NULL;
    NEEDLE__TRY(catch_up(lake, true, control, err));
    needle_lake *frozen = needle__malloc(sizeof *frozen);
    if (!frozen)
        return needle__no_memory(err);
    *frozen = (needle_lake){.references = 1,
                            .catalog = lake->catalog,
                            .store = lake->store,
                            .cache = lake->cache,
                            .state = needle__lake_state_new(),
                            .sides = lake->sides,
                            .origin = needle__lake_retain(lake)};
    needle_status st = frozen->state ? copy_state(lake->state, tenant, ids, id_count, frozen->state, err)
                                     : needle__no_memory(err);
    if (st == NEEDLE_OK)
        *out = frozen;
    else
        needle_lake_close(frozen);
    return st;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(needle__table_def *const *)left)->name, (*(needle__table_def *const *)right)->name);
}

/* With a `source_id`, only the views of that table. */
static needle_status list_tables(needle_lake *lake, int64_t source_id, needle__table_def ***out,
                                 size_t *count, const needle__control *control, needle_error *err)
{
    needle__lake_state *state = lake->state;
    *out = NULL;
    *count = 0;
    NEEDLE__TRY(catch_up(lake, false, control, err));
    pthread_rwlock_rdlock(&state->lock);
    *out = (needle__table_def **)needle__calloc(state->roster_count, sizeof(needle__table_def *));
    for (size_t i = 0; *out && i < state->roster_count; i++) {
        needle__table_def *table = state->rosters[i].table;
        if (source_id == 0 || (table->view && table->view->source_id == source_id))
            (*out)[(*count)++] = needle__table_retain(table);
    }
    pthread_rwlock_unlock(&state->lock);
    if (!*out)
        return needle__no_memory(err);
    qsort((void *)*out, *count, sizeof(needle__table_def *), compare_names);
    return NEEDLE_OK;
}

needle_status needle__lake_tables(needle_lake *lake, needle__table_def ***out, size_t *count,
                                  const needle__control *control, needle_error *err)
{
    return list_tables(lake, 0, out, count, control, err);
}

needle_status needle__lake_views(needle_lake *lake, int64_t source_id, needle__table_def ***out,
                                 size_t *count, const needle__control *control, needle_error *err)
{
    return list_tables(lake, source_id, out, count, control, err);
}
