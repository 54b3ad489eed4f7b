/* Computes the statistics of a column chunk, and encodes its ColumnIndex. The field ids are those of
 * parquet.thrift. */
#include "parquet/write/chunk.h"

enum { UNORDERED = 0, ASCENDING = 1, DESCENDING = 2 };

static needle__bytes bytes_of(const needle__out_bound *bound)
{
    return (needle__bytes){bound->bytes, bound->size};
}

/* Readers search the stored bounds, so the order is that of those. -1 if a page with values has none. */
static int boundary_order(const needle__out_leaf *leaf, const needle__out_values *values,
                          const needle__out_page *pages, size_t count)
{
    bool rising = true, falling = true, started = false;
    needle__out_bound last[2], next[2];
    for (size_t i = 0; i < count; i++) {
        if (!pages[i].bounds.any)
            continue;
        if (!needle__out_bounds_store(&pages[i].bounds, leaf, values, &next[0], &next[1]))
            return -1;
        for (size_t side = 0; side < 2; side++) {
            int order =
                started ? needle__out_bounds_compare(leaf, bytes_of(&last[side]), bytes_of(&next[side])) : 0;
            rising &= order <= 0;
            falling &= order >= 0;
            last[side] = next[side];
        }
        started = true;
    }
    if (rising)
        return ASCENDING;
    return falling ? DESCENDING : UNORDERED;
}

static void emit_column_index(needle__emitter *t, const needle__out_leaf *leaf,
                              const needle__out_values *values, const needle__out_page *pages, size_t count,
                              int order)
{
    needle__emit_begin(t, 0);
    needle__emit_list(t, 1, NEEDLE__EMIT_BOOL, count);
    for (size_t i = 0; i < count; i++)
        needle__emit_bool(t, 0, !pages[i].bounds.any);
    for (int side = 0; side < 2; side++) {
        needle__emit_list(t, 2 + side, NEEDLE__EMIT_BINARY, count);
        for (size_t i = 0; i < count; i++) {
            needle__out_bound bounds[2];
            bool any = needle__out_bounds_store(&pages[i].bounds, leaf, values, &bounds[0], &bounds[1]);
            needle__emit_binary(t, 0, bounds[side].bytes, any ? bounds[side].size : 0);
        }
    }
    needle__emit_i32(t, 4, order);
    needle__emit_list(t, 5, NEEDLE__EMIT_I64, count);
    for (size_t i = 0; i < count; i++)
        needle__emit_i64(t, 0, pages[i].nulls);
    needle__emit_end(t);
}

void needle__out_statistics(const needle__layout *layout, const needle__out_leaf *leaf,
                            needle__out_worker *worker, needle__out_chunk *chunk)
{
    const needle__out_values *values = &worker->shredded.values;
    size_t skip = chunk->encoding == NEEDLE__ENCODING_RLE_DICTIONARY, count = chunk->page_count - skip;
    const needle__out_page *pages = chunk->pages + skip;

    needle__out_bounds all = {0};
    for (size_t i = 0; i < count; i++) {
        const needle__out_bounds *page = &pages[i].bounds;
        if (!page->any)
            continue;
        needle__out_bounds_add(&all, leaf, values, page->min, page->min + 1, NULL, NULL, 0);
        needle__out_bounds_add(&all, leaf, values, page->max, page->max + 1, NULL, NULL, 0);
    }
    chunk->entries = worker->shredded.entry_count;
    chunk->nulls = chunk->entries - values->count;
    chunk->bounded = needle__out_bounds_store(&all, leaf, values, &chunk->min, &chunk->max);

    if (!needle__layout_has_page_indexes(layout))
        return;
    int order = boundary_order(leaf, values, pages, count);
    if (order < 0)
        return;
    needle__emitter_open(&worker->emitter);
    emit_column_index(&worker->emitter, leaf, values, pages, count, order);
    needle__emitter_drain(&worker->emitter, &chunk->column_index);
}
