#include "lake/views/plan.h"

#include <assert.h>

#include "base/memory.h"
#include "catalog/view.h"
#include "index/format/posting.h"
#include "lake/read/part_hits.h"
#include "lake/state/part_stats.h"
#include "lake/state/view_cursors.h"

needle_status needle__view_plan_pin(needle_lake *lake, int64_t view_id, const needle__part_filter *filter,
                                    needle__view_state *out, const needle__control *control,
                                    needle_error *err)
{
    needle__part_filter again = filter ? *filter : (needle__part_filter){0};
    again.with_keys = true;
    *out = (needle__view_state){0};
    do { /* until no other thread has caught up between the two */
        needle__view_plan_unpin(out);
        NEEDLE__TRY(needle__lake_pin(lake, NULL, view_id, &again, &out->view, control, err));
        again.as_is = true;
        NEEDLE__TRY(needle__lake_pin(lake, NULL, out->view.table->view->source_id, &again, &out->source,
                                     control, err));
    } while (out->view.seq != out->source.seq);
    return NEEDLE_OK;
}

void needle__view_plan_unpin(needle__view_state *state)
{
    needle__pinned_release(&state->view);
    needle__pinned_release(&state->source);
}

static bool add_partition(int64_t **list, size_t *count, size_t *capacity, int64_t partition)
{
    if (*count > 0 && (*list)[*count - 1] == partition)
        return true;
    if (!needle__grow((void *)list, capacity, *count + 1, sizeof **list))
        return false;
    (*list)[(*count)++] = partition;
    return true;
}

needle_status needle__view_plan_list_behind(const needle__view_state *state, int64_t **out, size_t *count,
                                            needle_error *err)
{
    const needle__view_cursors *view_cursors = state->view.view_cursors;
    size_t capacity = 0, next = 0, cursors = view_cursors ? view_cursors->count : 0;
    bool listed = true;
    *out = NULL;
    *count = 0;
    for (size_t i = 0; i <= state->source.part_count; i++) {
        const needle__part *part = i < state->source.part_count ? &state->source.parts[i]->info : NULL;
        for (; next < cursors && (!part || view_cursors->items[next].partition <= part->partition); next++) {
            if (view_cursors->items[next].lost.left > 0)
                listed &= add_partition(out, count, &capacity, view_cursors->items[next].partition);
        }
        if (part && part->sorted_run > needle__view_cursors_find(view_cursors, part->partition).seq)
            listed &= add_partition(out, count, &capacity, part->partition);
    }
    return listed ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__view_plan_count_behind(needle_lake *lake, int64_t view_id, uint64_t *count,
                                             const needle__control *control, needle_error *err)
{
    needle__view_state state;
    int64_t *partitions = NULL;
    size_t behind = 0;
    needle_status st = needle__view_plan_pin(lake, view_id, NULL, &state, control, err);
    if (st == NEEDLE_OK)
        st = needle__view_plan_list_behind(&state, &partitions, &behind, err);
    *count += behind;
    free(partitions);
    needle__view_plan_unpin(&state);
    return st;
}

/* Some pinned parts, in order of partition. */
typedef struct {
    needle__live_part *const *items;
    size_t count;
} part_array;

typedef struct {
    const needle__view_state *state;
    const needle__bytes *tenant; /* NULL: all */
    bool advancing;
    needle__view_plan *plan;
    const needle__control *control;
    needle__buf key;

    /* The tenants of the current partition that are computed afresh: all, or those listed, in order. */
    bool all_lost;
    needle__bytes *lost;
    size_t lost_count, lost_capacity;
    needle__row_range *row_ranges;
    size_t range_count, range_capacity;
} planner;

static int compare_keys(const void *left, const void *right)
{
    return needle__bytes_compare(*(const needle__bytes *)left, *(const needle__bytes *)right);
}

static needle_status list_lost(planner *p, needle__bytes list, needle_error *err)
{
    for (p->key.size = 0; !p->all_lost && needle__part_stats_next_key(&list, &p->key);) {
        if (p->tenant) {
            p->all_lost = needle__bytes_compare(*p->tenant, needle__buf_bytes(&p->key)) == 0;
            continue;
        }
        const uint8_t *copy = needle__arena_copy(&p->plan->arena, p->key.data, p->key.size);
        if (!copy || !NEEDLE__GROW(p->lost, p->lost_capacity, p->lost_count + 1))
            return needle__no_memory(err);
        p->lost[p->lost_count++] = (needle__bytes){copy, p->key.size};
    }
    if (p->lost_count > 1)
        qsort(p->lost, p->lost_count, sizeof *p->lost, compare_keys);
    NEEDLE__TRY(needle__buf_status(&p->key, err));
    return p->all_lost || list.left == 0
               ? NEEDLE_OK
               : needle__fail(err, NEEDLE_ECORRUPT, "the catalog's record of the view \"%s\" is damaged",
                              p->state->view.table->name);
}

static bool is_lost(const planner *p)
{
    needle__bytes key = needle__buf_bytes(&p->key);
    return bsearch(&key, p->lost, p->lost_count, sizeof key, compare_keys) != NULL;
}

/* Whether some, and whether all, of a part's tenants are lost. */
static needle_status weigh(planner *p, const needle__part *part, bool *some, bool *all, needle_error *err)
{
    *some = p->all_lost;
    *all = p->all_lost || p->lost_count > 0;
    p->key.size = 0;
    for (needle__bytes list = part->packing_keys;
         p->lost_count > 0 && needle__part_stats_next_key(&list, &p->key);) {
        bool lost = is_lost(p);
        *some |= lost;
        *all &= lost;
    }
    return needle__buf_status(&p->key, err);
}

/* Sets `row_ranges` to the visible rows of a part's lost tenants, in rising order. */
static needle_status find_lost_rows(planner *p, const needle__pinned *pinned, needle__live_part *part,
                                    needle_error *err)
{
    p->key.size = p->range_count = 0;
    for (needle__bytes list = part->info.packing_keys; needle__part_stats_next_key(&list, &p->key);) {
        needle__row_ranges found = {0};
        if (is_lost(p))
            NEEDLE__TRY(needle__part_hits_find_rows(pinned, part, needle__buf_bytes(&p->key), NULL,
                                                    &p->plan->arena, &found.items, &found.count, p->control,
                                                    err));
        if (!NEEDLE__GROW(p->row_ranges, p->range_capacity, p->range_count + found.count))
            return needle__no_memory(err);
        for (size_t i = 0; i < found.count; i++)
            p->row_ranges[p->range_count++] = found.items[i];
    }
    p->range_count = p->range_count > 0 ? needle__row_ranges_order(p->row_ranges, p->range_count) : 0;
    return needle__buf_status(&p->key, err);
}

static needle_status add_part(needle__part_list *list, needle__live_part *part, needle_error *err)
{
    if (!needle__grow((void *)&list->items, &list->capacity, list->count + 1, sizeof(needle__live_part *)))
        return needle__no_memory(err);
    list->items[list->count++] = part;
    return NEEDLE_OK;
}

/* Adds a copy of a source's part that shows only the lost tenants, or of a view's that shows only the others.
 */
static needle_status add_masked(planner *p, const needle__pinned *pinned, needle__live_part *part,
                                needle_error *err)
{
    bool of_view = pinned->table->view != NULL;
    NEEDLE__TRY(find_lost_rows(p, pinned, part, err));
    needle__live_part *copy = needle__arena_alloc(&p->plan->arena, 1, sizeof *copy);
    needle__row_range *mask = needle__arena_alloc(&p->plan->arena, p->range_count + 1, sizeof *mask);
    if (!copy || !mask)
        return needle__no_memory(err);
    needle__row_ranges whole = {&(needle__row_range){0, part->info.rows}, 1},
                       lost = {p->row_ranges, p->range_count};
    copy->info = part->info;
    copy->info.mask = mask;
    copy->info.mask_count =
        of_view ? lost.count : needle__row_ranges_subtract(whole, lost, mask, lost.count + 1);
    for (size_t i = 0; of_view && i < lost.count; i++)
        mask[i] = lost.items[i];
    assert(needle__part_mask_is_valid(mask, copy->info.mask_count, copy->info.rows));
    return add_part(of_view ? &p->plan->results : &p->plan->rows, copy, err);
}

static needle_status plan_partition(planner *p, int64_t partition, part_array results, part_array rows,
                                    needle_error *err)
{
    /* A cursor tells which rows of the source are new only in the state that it was read from. */
    assert(p->state->view.seq == p->state->source.seq);
    assert(p->state->view.table->view->source_id == p->state->source.table->id);
    needle__view_cursor cursor = needle__view_cursors_find(p->state->view.view_cursors, partition);
    bool some, all;
    p->all_lost = false;
    p->lost_count = 0;
    for (size_t i = 0; i < rows.count; i++)
        p->all_lost |=
            rows.items[i]->info.first_sorted_run <= cursor.seq && rows.items[i]->info.sorted_run > cursor.seq;
    NEEDLE__TRY(list_lost(p, cursor.lost, err));
    for (size_t i = 0; i < results.count; i++) {
        NEEDLE__TRY(weigh(p, &results.items[i]->info, &some, &all, err));
        if (some || !p->advancing)
            NEEDLE__TRY(add_part(some ? &p->plan->outdated : &p->plan->results, results.items[i], err));
        if (some && !all)
            NEEDLE__TRY(add_masked(p, &p->state->view, results.items[i], err));
    }
    for (size_t i = 0; i < rows.count; i++) {
        NEEDLE__TRY(weigh(p, &rows.items[i]->info, &some, &all, err));
        if (all || rows.items[i]->info.sorted_run > cursor.seq)
            NEEDLE__TRY(add_part(&p->plan->rows, rows.items[i], err));
        else if (some)
            NEEDLE__TRY(add_masked(p, &p->state->source, rows.items[i], err));
    }
    return NEEDLE_OK;
}

static part_array parts_of(const needle__pinned *pinned, size_t nth)
{
    if (pinned->part_count == 0 || !pinned->key_ends)
        return (part_array){pinned->parts, pinned->part_count};
    size_t first = nth > 0 ? pinned->key_ends[nth - 1] : 0;
    return (part_array){pinned->parts + first, pinned->key_ends[nth] - first};
}

/* Moves past the parts up to the end of a partition, and gives those that are in it. */
static part_array take_partition(part_array *from, int64_t partition)
{
    part_array taken = {0};
    for (; from->count > 0 && from->items[0]->info.partition <= partition; from->items++, from->count--) {
        if (from->items[0]->info.partition == partition && taken.count++ == 0)
            taken.items = from->items;
    }
    return taken;
}

static needle_status finish(planner *p, needle_status st)
{
    needle__buf_release(&p->key);
    free(p->lost);
    free(p->row_ranges);
    return st;
}

needle_status needle__view_plan_read(const needle__view_state *state, const needle__bytes *tenant, size_t nth,
                                     needle__view_plan *plan, const needle__control *control,
                                     needle_error *err)
{
    planner p = {.state = state, .tenant = tenant, .plan = plan, .control = control};
    part_array results = parts_of(&state->view, nth), rows = parts_of(&state->source, nth);
    needle_status st = NEEDLE_OK;
    while (st == NEEDLE_OK && rows.count > 0) { /* where the source has no rows, no result counts */
        int64_t partition = rows.items[0]->info.partition;
        st = plan_partition(&p, partition, take_partition(&results, partition),
                            take_partition(&rows, partition), err);
    }
    return finish(&p, st);
}

needle_status needle__view_plan_advance(const needle__view_state *state, int64_t partition,
                                        needle__view_plan *plan, const needle__control *control,
                                        needle_error *err)
{
    planner p = {.state = state, .advancing = true, .plan = plan, .control = control};
    part_array results = parts_of(&state->view, 0), rows = parts_of(&state->source, 0);
    return finish(&p, plan_partition(&p, partition, take_partition(&results, partition),
                                     take_partition(&rows, partition), err));
}

void needle__view_plan_release(needle__view_plan *plan)
{
    needle__arena_release(&plan->arena);
    free((void *)plan->results.items);
    free((void *)plan->rows.items);
    free((void *)plan->outdated.items);
    *plan = (needle__view_plan){0};
}
