#include "parquet/write/small_groups.h"

#include <assert.h>

#include "base/memory.h"
#include "base/system.h"

enum {
    USUAL_RATIO = 3,  /* of rows in memory to their stored size */
    LARGEST_RATIO = 8 /* a lookup decodes much of a group, however small it is stored */
};

typedef struct {
    const needle__small_groups *groups;
    const needle__out_rows *rows;
} encoding;

static size_t slice_bytes(const needle__column *column, size_t first, size_t end)
{
    const needle__field *field = column->field;
    size_t bytes = (end - first + 7) / 8;
    if (first == end)
        return 0;
    if (needle__column_has_offsets(column)) {
        bytes += (end - first) * sizeof(int32_t);
        first = (size_t)needle__column_offsets(column)[first];
        end = (size_t)needle__column_offsets(column)[end];
    }
    if (needle__field_is_bytes(field))
        return bytes + end - first;
    if (!column->children)
        return bytes + (end - first) * field->width;
    for (size_t i = 0; i < field->child_count; i++)
        bytes += slice_bytes(&column->children[i], first, end);
    return bytes;
}

static size_t target_bytes(const needle__small_groups *groups)
{
    const needle__layout *layout = &groups->opts->layout;
    return NEEDLE__MAX(layout->group_bytes, layout->chunk_bytes * groups->plan->leaf_count);
}

static void drop_groups(needle__small_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        for (size_t leaf = 0; leaf < groups->plan->leaf_count; leaf++)
            needle__out_chunk_release(&groups->items[i].chunks[leaf]);
        free(groups->items[i].chunks);
    }
    groups->count = 0;
}

/* Returns the group that starts at `key`: as many keys as fit in `bytes`, and at least one. */
static needle__small_group next_group(const needle__out_rows *rows, size_t key, size_t bytes)
{
    size_t row = key > 0 ? rows->ends[key - 1] : 0;
    size_t low = key + 1, high = rows->end_count;
    while (low < high) {
        size_t middle = high - (high - low) / 2;
        if (slice_bytes(rows->batch, row, rows->ends[middle - 1]) <= bytes)
            low = middle;
        else
            high = middle - 1;
    }
    return (needle__small_group){key, low, row, rows->ends[low - 1] - row, NULL};
}

static needle_status cut_groups(needle__small_groups *groups, const needle__out_rows *rows, size_t most,
                                bool last, needle_error *err)
{
    needle__out_rows whole_keys = *rows;
    if (!last && rows->end_count > 1) /* the last key may go on in the next rows */
        whole_keys.end_count--;
    drop_groups(groups);
    for (size_t key = 0; key < whole_keys.end_count && groups->count < most;) {
        needle__small_group group = next_group(&whole_keys, key, groups->column_bytes);
        key = group.end_key;
        if (key == whole_keys.end_count && groups->count > 0 && !last)
            break;
        if (!NEEDLE__GROW(groups->items, groups->capacity, groups->count + 1))
            return needle__no_memory(err);
        group.chunks = needle__calloc(groups->plan->leaf_count, sizeof *group.chunks);
        if (!group.chunks)
            return needle__no_memory(err);
        groups->items[groups->count++] = group;
    }
    assert(groups->count > 0);
    return NEEDLE_OK;
}

static needle_status encode_group(void *context, size_t number, size_t worker, needle_error *err)
{
    const encoding *e = context;
    const needle__small_group *group = &e->groups->items[number];
    const needle__out_plan *plan = e->groups->plan;
    NEEDLE__TRY(needle__control_check(e->groups->opts->control, err));

    needle__column batch = {0};
    needle__out_rows rows = *e->rows;
    rows.end_count = group->end_key - group->first_key;
    uint32_t *ends = needle__calloc(rows.end_count, sizeof *ends);
    if (!ends)
        return needle__no_memory(err);
    for (size_t i = 0; i < rows.end_count; i++)
        ends[i] = e->rows->ends[group->first_key + i] - (uint32_t)group->first_row;
    rows.ends = ends;
    needle_status st = NEEDLE_OK;
    if (group->rows < e->rows->batch->length) {
        rows.batch = &batch;
        st = needle__column_init(&batch, &plan->root, err);
        if (st == NEEDLE_OK)
            st = needle__column_append_slice(&batch, e->rows->batch, group->first_row, group->rows, err);
    }
    for (size_t leaf = 0; st == NEEDLE_OK && leaf < plan->leaf_count; leaf++)
        st = needle__out_chunk_encode(&rows, &plan->leaves[leaf], &e->groups->workers[worker],
                                      &group->chunks[leaf], err);
    needle__column_release(&batch);
    free(ends);
    return st;
}

static size_t stored_bytes(const needle__small_groups *groups, const needle__small_group *group)
{
    size_t bytes = 0;
    for (size_t leaf = 0; leaf < groups->plan->leaf_count; leaf++)
        bytes += group->chunks[leaf].stored.size;
    return bytes;
}

/* Sizes the next groups by those from `first` up to `end`. */
static void learn_ratio(needle__small_groups *groups, const needle__out_rows *rows, size_t first, size_t end)
{
    const needle__small_group *final = &groups->items[end - 1];
    size_t held = slice_bytes(rows->batch, groups->items[first].first_row, final->first_row + final->rows);
    size_t stored = 1;
    for (size_t i = first; i < end; i++)
        stored += stored_bytes(groups, &groups->items[i]);
    size_t target = target_bytes(groups);
    groups->column_bytes = NEEDLE__MIN(target * held / stored + 1, target * LARGEST_RATIO);
}

/* Returns the largest group that is far over its size and could be cut, or else the number of groups. */
static size_t find_oversized(const needle__small_groups *groups)
{
    size_t found = groups->count, largest = target_bytes(groups) / 2 * 3;
    for (size_t i = 0; i < groups->count; i++) {
        const needle__small_group *group = &groups->items[i];
        size_t bytes = stored_bytes(groups, group);
        if (group->end_key - group->first_key > 1 && bytes > largest) {
            found = i;
            largest = bytes;
        }
    }
    return found;
}

static needle_status cut_and_encode(needle__small_groups *groups, const needle__out_rows *rows, size_t most,
                                    bool last, needle_error *err)
{
    encoding context = {groups, rows};
    NEEDLE__TRY(cut_groups(groups, rows, most, last, err));
    return needle__parallel(groups->count, groups->opts->threads, encode_group, &context, err);
}

needle_status needle__small_groups_encode(needle__small_groups *groups, const needle__out_rows *rows,
                                          bool last, needle_error *err)
{
    size_t most = SIZE_MAX;
    if (groups->column_bytes == 0) { /* the first group is a trial for the others */
        groups->column_bytes = target_bytes(groups) * USUAL_RATIO;
        most = 1;
    }
    NEEDLE__TRY(cut_and_encode(groups, rows, most, last, err));
    size_t oversized = find_oversized(groups);
    if (oversized < groups->count) {
        learn_ratio(groups, rows, oversized, oversized + 1);
        NEEDLE__TRY(cut_and_encode(groups, rows, most, last, err));
    }
    learn_ratio(groups, rows, 0, groups->count);
    return NEEDLE_OK;
}

void needle__small_groups_release(needle__small_groups *groups)
{
    drop_groups(groups);
    free(groups->items);
}
