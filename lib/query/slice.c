#include "query/slice.h"

#include <assert.h>

#include "base/memory.h"
#include "parquet/format/format.h"

enum { SLICE_BYTES = 8 << 20, FEW_ROWS = 64 /* not worth a guess */, OFFSET_BYTES = 4 };

/* What a value takes in a batch even if it is null. */
static uint64_t slot_bytes(const needle__field *field)
{
    uint64_t bytes = field->width > 0 ? field->width : OFFSET_BYTES;
    for (size_t i = 0; field->type == NEEDLE__STRUCT && i < field->child_count; i++)
        bytes += slot_bytes(&field->children[i]);
    return bytes;
}

/* The stored size of the pages that hold a row, and the row's share of it. */
typedef struct {
    double pages;
    double row;
} stored_bytes;

/* Returns the decoded bytes of an average row of the page that holds `row`, and adds its stored bytes. A
 * damaged map is left for the read to report. */
static uint64_t leaf_bytes(const needle__mapped_file *file, size_t leaf, uint64_t row, stored_bytes *stored)
{
    needle__leaf_map map;
    needle__page_ref ref, dictionary;
    if (needle__map_leaf(file->map, leaf, &map, NULL) != NEEDLE_OK ||
        needle__map_page(&map, needle__map_find_row(&map, row), &ref, NULL) != NEEDLE_OK)
        return 0;
    stored->pages += ref.page->stored_size;
    stored->row += (double)ref.page->stored_size / NEEDLE__MAX(ref.page->rows, 1);
    uint64_t bytes =
        NEEDLE__MAX(ref.page->raw_size, (uint64_t)ref.page->entries * file->schema->leaves[leaf].width);
    if (ref.page->encoding == NEEDLE__ENCODING_RLE_DICTIONARY &&
        needle__map_dictionary(&map, ref.page, &dictionary, NULL) == NEEDLE_OK)
        bytes = NEEDLE__MAX(bytes, (uint64_t)ref.page->values * dictionary.page->raw_size /
                                       NEEDLE__MAX(dictionary.page->values, 1));
    return bytes / NEEDLE__MAX(ref.page->rows, 1);
}

needle__row_cost needle__slice_row_cost(needle_query *q, const needle__unit *unit, uint64_t row)
{
    const needle__mapped_file *file = &unit->hit->file;
    const needle__origin *origins = needle__shape_bind(&q->shape, file->schema);
    needle__row_cost cost = {0};
    stored_bytes stored = {0};
    for (size_t i = 0; i < q->shape.slot_count; i++) {
        uint64_t bytes = origins[i].kind == NEEDLE__FROM_KEY ? unit->answer->text.size : 0;
        if (origins[i].kind == NEEDLE__FROM_FILE || origins[i].kind == NEEDLE__FROM_CAST) {
            const needle__node *node = &file->schema->node.children[origins[i].index];
            for (size_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++)
                bytes += leaf_bytes(file, leaf, row, &stored);
        }
        cost.decoded += NEEDLE__MAX(bytes, slot_bytes(&q->shape.work.children[i]));
    }
    cost.stored = (uint64_t)stored.row + 1;
    cost.page_rows = stored.row > 0 ? (uint64_t)(stored.pages / stored.row) : 0;
    return cost;
}

uint64_t needle__slice_rows(const needle_query *q, uint64_t row_bytes)
{
    uint64_t room =
        q->provider.memory_bytes ? NEEDLE__MIN(q->provider.memory_bytes / 2, SLICE_BYTES) : SLICE_BYTES;
    return room / (row_bytes + 1) + 1;
}

uint64_t needle__slice_first_rows(needle_query *q, const needle__unit *unit)
{
    if (unit->rows <= FEW_ROWS || q->is_pass) /* the units of a pass are cut to size already */
        return unit->rows;
    return needle__slice_rows(q, needle__slice_row_cost(q, unit, unit->row_ranges->first).decoded);
}

needle_status needle__slice_cut(needle_query *q, const needle__unit *unit, uint64_t skip, uint64_t rows,
                                needle__unit *slice, needle_error *err)
{
    assert(skip < unit->rows && rows > 0);
    *slice = *unit;
    slice->rows = NEEDLE__MIN(rows, unit->rows - skip);
    slice->ends_group &= skip + slice->rows == unit->rows;
    if (slice->rows == unit->rows)
        return NEEDLE_OK;

    const needle__row_range *row_range = unit->row_ranges;
    for (; skip >= row_range->count; row_range++)
        skip -= row_range->count;
    q->slice_ranges.size = 0;
    for (uint64_t left = slice->rows; left > 0; row_range++, skip = 0) {
        needle__row_range part = {row_range->first + skip, NEEDLE__MIN(row_range->count - skip, left)};
        if (!needle__buf_append(&q->slice_ranges, &part, sizeof part))
            return needle__no_memory(err);
        left -= part.count;
    }
    slice->row_ranges = (const needle__row_range *)q->slice_ranges.data;
    slice->range_count = q->slice_ranges.size / sizeof *slice->row_ranges;
    assert(needle__unit_is_consistent(slice));
    return NEEDLE_OK;
}
