#include "parquet/mapping/seek_points.h"

#include "base/memory.h"
#include "parquet/encoding/values.h"

enum { LONG_RUN = 4096 }; /* bytes of a packed run inside a block, past which the point goes into the run */

typedef struct {
    needle__page *page;
    needle__block *blocks;
    uint8_t *states;
    size_t next; /* the first block that has no point yet */
} point_finder;

static bool pending(const point_finder *f)
{
    return f->next < f->page->block_count;
}

/* The next place where decoding can start. It becomes the point of each block that begins by then. */
static inline void add_point(point_finder *f, size_t entry, size_t value, uint64_t state)
{
    for (; pending(f) && f->blocks[f->next].raw_offset <= entry; f->next++) {
        f->blocks[f->next].entry = (uint32_t)entry;
        f->blocks[f->next].value = (uint32_t)value;
        memcpy(f->states + f->next * sizeof state, &state, sizeof state);
        f->page->flags |= state ? NEEDLE__PAGE_STATES : 0;
    }
}

static needle_status past_end(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "its values run past its end");
}

static needle_status find_in_fixed(point_finder *f, size_t bits, needle_error *err)
{
    const needle__page *page = f->page;
    if ((unsigned __int128)page->values * bits > (uint64_t)(page->raw_size - page->body) * 8)
        return past_end(err);
    while (pending(f)) {
        size_t inside = NEEDLE__MAX(f->blocks[f->next].raw_offset, page->body) - page->body,
               value = (inside * 8 + bits - 1) / bits;
        if (value >= page->values)
            break;
        add_point(f, page->body + value * bits / 8, value, 0);
    }
    return NEEDLE_OK;
}

static needle_status find_in_byte_arrays(point_finder *f, const uint8_t *raw, needle_error *err)
{
    size_t offset = f->page->body, size = f->page->raw_size, values = f->page->values;
    for (size_t value = 0; value < values;) {
        if (offset + sizeof(uint32_t) > size)
            return past_end(err);
        add_point(f, offset, value, 0);
        size_t stop =
            NEEDLE__MIN(pending(f) ? f->blocks[f->next].raw_offset : size, size - sizeof(uint32_t) + 1);
        for (; offset < stop && value < values; value++)
            offset += sizeof(uint32_t) + needle__load32(raw + offset);
    }
    return offset <= size ? NEEDLE_OK : past_end(err);
}

/* A packed run can be entered at any group of eight values, given the number left in it. */
static void find_in_packed_run(point_finder *f, const needle__hybrid *h, size_t value)
{
    size_t start = h->bit / 8;
    while (pending(f) && (size_t)f->blocks[f->next].raw_offset + LONG_RUN < h->next_header) {
        size_t groups = (NEEDLE__MAX(f->blocks[f->next].raw_offset, start) - start + h->width - 1) / h->width;
        if (value + groups * 8 >= f->page->values)
            break;
        add_point(f, start + groups * h->width, value + groups * 8, h->left - groups * 8);
    }
}

static needle_status find_in_hybrid(point_finder *f, needle__window *raw, needle_error *err)
{
    needle__hybrid h;
    needle__hybrid_start(&h, raw, f->page->bit_width, f->blocks[0].entry, 0);
    add_point(f, h.next_header, 0, 0);
    for (size_t value = 0; value < f->page->values && h.width > 0 && pending(f); value += h.left) {
        add_point(f, h.next_header, value, 0);
        NEEDLE__TRY(needle__hybrid_next_run(&h, err));
        if (h.packed)
            find_in_packed_run(f, &h, value);
    }
    return NEEDLE_OK;
}

static needle_status find_in_delta(point_finder *f, needle__window *raw, needle_error *err)
{
    needle__delta d;
    NEEDLE__TRY(needle__delta_start(&d, raw, f->page->body, err));
    f->page->detail = d.shape;
    add_point(f, f->page->body, 0, 0);
    for (size_t value = 0, step = 1; value + step < f->page->values && pending(f);
         step = needle__delta_block_values(&d)) {
        NEEDLE__TRY(needle__delta_read(&d, NULL, 0, step, err));
        value += step;
        add_point(f, d.offset, value, d.last);
    }
    return NEEDLE_OK;
}

/* Gives each point the row of its value. */
static needle_status place_rows(const needle__leaf *leaf, const point_finder *f, needle__window *raw,
                                needle__levels *levels, needle_error *err)
{
    const needle__page *page = f->page;
    NEEDLE__TRY(needle__levels_open(levels, leaf, page, raw, err));
    for (size_t b = 0; b < page->block_count; b++) {
        needle__block *block = &f->blocks[b];
        if (block->value == 0 || block->value == page->values) {
            block->row = block->value ? page->rows : 0;
            continue;
        }
        /* Pass the row that holds the value. Without repetition a row holds one at most, so we can leap. */
        while (levels->value <= block->value && levels->row < page->rows)
            NEEDLE__TRY(needle__levels_advance(levels, leaf->max_rep ? 1 : block->value - levels->value + 1,
                                               NULL, err));
        block->row = (uint32_t)levels->row - 1;
    }
    return NEEDLE_OK;
}

needle_status needle__seek_points_find(const needle__leaf *leaf, needle__page *page, needle__window *raw,
                                       needle__buf *blocks, needle__levels *levels, needle_error *err)
{
    size_t plain_size = blocks->size;
    if (page->values == 0)
        return NEEDLE_OK;
    if (!needle__buf_zeros(blocks, needle__state_slots(page->block_count) * sizeof(needle__block)))
        return needle__no_memory(err);
    point_finder f = {page, (needle__block *)blocks->data, blocks->data + plain_size, 0};

    if (page->encoding == NEEDLE__ENCODING_PLAIN && needle__plain_bits(leaf) > 0)
        NEEDLE__TRY(find_in_fixed(&f, needle__plain_bits(leaf), err));
    else if (page->encoding == NEEDLE__ENCODING_PLAIN)
        NEEDLE__TRY(find_in_byte_arrays(&f, raw->data, err));
    else if (page->encoding == NEEDLE__ENCODING_RLE || page->encoding == NEEDLE__ENCODING_RLE_DICTIONARY)
        NEEDLE__TRY(find_in_hybrid(&f, raw, err));
    else if (page->encoding == NEEDLE__ENCODING_DELTA_BINARY_PACKED)
        NEEDLE__TRY(find_in_delta(&f, raw, err));

    if (f.next > 0) {
        add_point(&f, page->raw_size, page->values, 0); /* for the blocks in which no value starts */
        page->flags |= NEEDLE__PAGE_POINTS;
        NEEDLE__TRY(place_rows(leaf, &f, raw, levels, err));
    }
    if (!(page->flags & NEEDLE__PAGE_STATES))
        blocks->size = plain_size;
    return NEEDLE_OK;
}
