#include "lake/state/pin.h"

#include <assert.h>
#include <inttypes.h>

#include "base/memory.h"
#include "catalog/view.h"
#include "lake/state/catch_up.h"
#include "lake/state/state.h"
#include "lake/state/view_cursors.h"

static needle_status pin_parts(needle__live_parts *table_parts, const needle__part_filter *filter,
                               needle__pinned *out, needle_error *err)
{
    needle__part_list parts = {0};
    needle_status st = NEEDLE_OK;
    if (filter->packing_keys) {
        out->key_ends = needle__calloc(filter->packing_key_count, sizeof *out->key_ends);
        st = out->key_ends ? NEEDLE_OK : needle__no_memory(err);
        for (size_t k = 0; st == NEEDLE_OK && k < filter->packing_key_count; k++) {
            st = needle__live_parts_find(table_parts, &filter->packing_keys[k], &parts, err);
            out->key_ends[k] = parts.count;
        }
    } else if (!filter->no_parts) {
        st = needle__live_parts_find(table_parts, NULL, &parts, err);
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
    if (!filter->as_is || (with_keys && !needle__lake_has_keys(lake)))
        NEEDLE__TRY(needle__lake_catch_up(lake, with_keys, control, err));
    assert(!with_keys || needle__lake_has_keys(lake));

    needle_status st = NEEDLE_OK;
    pthread_rwlock_rdlock(&state->lock);
    needle__live_parts *table_parts = needle__lake_state_find(state, name, id);
    if (table_parts && filter->packing_keys &&
        needle__live_parts_wants_map(table_parts, filter->packing_key_count)) {
        pthread_rwlock_unlock(&state->lock);
        pthread_rwlock_wrlock(&state->lock);
        table_parts = needle__lake_state_find(state, name, id);
        st = table_parts ? needle__live_parts_map(table_parts, err) : st;
    }
    if (table_parts && st == NEEDLE_OK) {
        *out = (needle__pinned){.lake = needle__lake_retain(lake),
                                .table = needle__table_retain(table_parts->table),
                                .seq = state->seq,
                                .committed_ms = state->committed_ms,
                                .view_cursors = needle__view_cursors_retain(table_parts->view_cursors)};
        st = pin_parts(table_parts, filter, out, err);
    }
    pthread_rwlock_unlock(&state->lock);

    if (!table_parts && name)
        return needle__fail(err, NEEDLE_ENOTFOUND, "the lake has no table \"%s\"", name);
    if (!table_parts)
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
    needle__view_cursors_release(pinned->view_cursors);
    needle__table_release(pinned->table);
    needle_lake_close(pinned->lake);
    *pinned = (needle__pinned){0};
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
    NEEDLE__TRY(needle__lake_catch_up(lake, false, control, err));
    pthread_rwlock_rdlock(&state->lock);
    *out = (needle__table_def **)needle__calloc(state->table_count, sizeof(needle__table_def *));
    for (size_t i = 0; *out && i < state->table_count; i++) {
        needle__table_def *table = state->tables[i].table;
        if (source_id == 0 || (table->view && table->view->source_id == source_id))
            (*out)[(*count)++] = needle__table_retain(table);
    }
    pthread_rwlock_unlock(&state->lock);
    if (!*out)
        return needle__no_memory(err);
    qsort((void *)*out, *count, sizeof(needle__table_def *), compare_names);
    return NEEDLE_OK;
}

needle_status needle__lake_pin_tables(needle_lake *lake, needle__table_def ***out, size_t *count,
                                      const needle__control *control, needle_error *err)
{
    return list_tables(lake, 0, out, count, control, err);
}

needle_status needle__lake_pin_views(needle_lake *lake, int64_t source_id, needle__table_def ***out,
                                     size_t *count, const needle__control *control, needle_error *err)
{
    return list_tables(lake, source_id, out, count, control, err);
}

needle__live_part *needle__pinned_part(const needle__pinned *pinned, int64_t id)
{
    for (size_t i = 0; i < pinned->part_count; i++) {
        if (pinned->parts[i]->info.id == id)
            return pinned->parts[i];
    }
    return NULL;
}
