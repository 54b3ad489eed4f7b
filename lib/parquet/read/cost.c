#include "parquet/read/cost.h"

#include "base/memory.h"

enum {
    SAMPLED_PAGES = 4,
    SAMPLED_RANGES = 64,
    VALUE_NS = 4,
    RANGE_NS = 50,
    READ_NS = 700,           /* of one small read from the page cache */
    WORTH_A_PROBE_NS = 20000 /* of the block cache */
};

/* The wanted rows of one page. */
typedef struct {
    uint64_t rows;
    uint64_t ranges;
    double reach; /* the share of the page that lies before the end of the last row */
} demand;

/* Reading, checking and decompressing all of a page. Bytes that did not shrink are only copied. */
static double whole_page_ns(const needle__page *page)
{
    double stored = page->stored_size, raw = page->raw_size;
    if (stored > raw * 0.95)
        return stored * 0.2;
    bool slow = page->codec == NEEDLE__CODEC_GZIP || page->codec == NEEDLE__CODEC_BROTLI;
    return (stored * 0.7 + raw * 0.2) * (slow ? 4 : 1);
}

/* Whether the values lie in several blocks that are decompressed alone, and not in one stream. The levels of
 * a version 2 page come before the values, in raw blocks. */
static bool has_independent_blocks(needle__page_ref ref)
{
    size_t last = ref.page->block_count - 1;
    if (last == 0 || needle__block_continues(ref, last))
        return false;
    return needle__block_kind_of(&ref.blocks[last]) == NEEDLE__BLOCK_SNAPPY ||
           needle__block_kind_of(&ref.blocks[last - 1]) != NEEDLE__BLOCK_RAW;
}

static bool is_cached(needle__page_ref ref, const needle__page_input *input)
{
    needle__cache_key key = input->key;
    key.offset = ref.page->offset + ref.blocks[0].stored_offset;
    return input->cache && needle__cache_holds(input->cache, &key);
}

static double page_ns(needle__page_ref ref, demand d, const needle__page_input *input)
{
    const needle__page *page = ref.page;
    double whole = whole_page_ns(page);
    double share = (double)d.rows / NEEDLE__MAX(page->entries, 1);
    needle__block_kind kind = needle__block_kind_of(&ref.blocks[page->block_count - 1]);
    if (kind == NEEDLE__BLOCK_RAW)
        return NEEDLE__MIN(whole, whole * share + (double)d.ranges * READ_NS) + READ_NS;
    if (has_independent_blocks(ref))
        share += (double)d.ranges * 0.6 / page->block_count;
    else
        share = d.reach + 0.5 / page->block_count;
    double ns = whole * NEEDLE__MIN(share, 1) + READ_NS;
    return ns > WORTH_A_PROBE_NS && is_cached(ref, input) ? 0 : ns;
}

/* Indices fall anywhere in a dictionary, so the highest of n lies n / (n + 1) of the way through it. */
static double dictionary_ns(const needle__leaf_map *map, const needle__page *user, uint64_t rows,
                            const needle__page_input *input)
{
    needle__page_ref ref;
    if (user->encoding != NEEDLE__ENCODING_RLE_DICTIONARY || user->values == 0 ||
        needle__map_dictionary(map, user, &ref, NULL) != NEEDLE_OK)
        return 0;
    return page_ns(ref, (demand){0, rows, (double)rows / (double)(rows + 1)}, input);
}

/* Passes the rows from *row on that lie in a page. */
static demand pass_page(const needle__page *page, needle__row_ranges rows, size_t *range, uint64_t *row)
{
    uint64_t page_end = page->first_row + page->rows;
    demand d = {0};
    while (*range < rows.count && *row < page_end && d.ranges < SAMPLED_RANGES) {
        uint64_t range_end = rows.items[*range].first + rows.items[*range].count;
        uint64_t end = NEEDLE__MIN(range_end, page_end);
        d.rows += end - *row;
        d.ranges++;
        d.reach = (double)(end - page->first_row) / NEEDLE__MAX(page->rows, 1);
        *row = end;
        if (end == range_end && ++*range < rows.count)
            *row = rows.items[*range].first;
    }
    return d;
}

/* The first few pages stand for all. */
uint64_t needle__read_cost(const needle__leaf_map *map, needle__row_ranges rows, uint64_t row_count,
                           const needle__page_input *input)
{
    double ns = 0;
    uint64_t sampled_rows = 0;
    uint64_t row = rows.count > 0 ? rows.items[0].first : 0;
    const needle__page *last = NULL;
    for (size_t range = 0, pages = 0; range < rows.count && pages < SAMPLED_PAGES; pages++) {
        needle__page_ref ref;
        if (needle__map_page(map, needle__map_find_row(map, row), &ref, NULL) != NEEDLE_OK)
            break;
        demand d = pass_page(ref.page, rows, &range, &row);
        if (ref.page != last)
            ns += page_ns(ref, d, input);
        if (!last || last->detail != ref.page->detail)
            ns += dictionary_ns(map, ref.page, d.rows, input);
        ns += (double)(d.rows * VALUE_NS + d.ranges * RANGE_NS);
        sampled_rows += d.rows;
        last = ref.page;
    }
    ns *= (double)row_count / (double)NEEDLE__MAX(sampled_rows, 1);
    return (uint64_t)NEEDLE__MIN(ns, 1e15);
}
