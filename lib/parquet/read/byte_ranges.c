#include "parquet/read/byte_ranges.h"

#include <assert.h>

#include "base/memory.h"
#include "parquet/encoding/levels.h"
#include "parquet/encoding/values.h"
#include "parquet/map/checksum.h"

typedef struct {
    needle__range_planner *planner;
    needle__page_ref ref;
    bool whole;
    needle_error *err;
} page_plan;

static bool is_cached(needle__range_planner *planner, needle__page_ref ref, size_t block)
{
    assert(block < ref.page->block_count);
    needle__cache_key key = planner->key;
    key.offset = ref.page->offset + ref.blocks[block].stored_offset;
    needle__cached *cached = planner->cache ? needle__cache_find(planner->cache, &key) : NULL;
    if (cached)
        planner->keep(planner, &key, cached);
    return cached != NULL;
}

/* Whether the cache will take a whole chain. The rows of one plan count as one miss. */
static bool cache_wants_chain(const page_plan *p, size_t first)
{
    needle__range_planner *planner = p->planner;
    needle__cache_key key = planner->key;
    key.offset = p->ref.page->offset + p->ref.blocks[first].stored_offset;
    if (!planner->cache || key.offset == planner->refused_chain)
        return false;
    size_t end = needle__block_end(p->ref, needle__chain_last(p->ref, first));
    bool wanted = needle__cache_wants(planner->cache, &key, end - p->ref.blocks[first].raw_offset);
    planner->refused_chain = wanted ? 0 : key.offset;
    return wanted;
}

/* Reports a chain from its first block up to raw offset `end`, or all of it for the cache. */
static needle_status plan_chain(const page_plan *p, size_t first, size_t end)
{
    const needle__block *blocks = p->ref.blocks;
    size_t last = first;
    bool whole = cache_wants_chain(p, first);
    while (needle__block_continues(p->ref, last + 1) && (whole || blocks[last + 1].raw_offset < end))
        last++;
    size_t start = blocks[first].stored_offset;
    size_t stop = (size_t)blocks[last].stored_offset + needle__block_size(&blocks[last]);
    return p->planner->range(p->planner, p->ref.page->offset + start, NEEDLE__MAX(stop, start) - start,
                             p->err);
}

/* Reports the blocks that hold some raw bytes. If `exact`, the reader asks only for the extents of those
 * bytes. */
static needle_status plan_raw(const page_plan *p, size_t start, size_t end, bool exact)
{
    const needle__page *page = p->ref.page;
    if (start >= end)
        return NEEDLE_OK;
    for (size_t b = needle__chain_first(p->ref, NEEDLE__BLOCK_SEARCH(p->ref, raw_offset, start));
         b < page->block_count && p->ref.blocks[b].raw_offset < end; b = needle__chain_last(p->ref, b) + 1) {
        const needle__block *block = &p->ref.blocks[b];
        size_t skipped = 0, size = needle__block_size(block);
        if (is_cached(p->planner, p->ref, b))
            continue;
        if (p->whole)
            return p->planner->range(p->planner, page->offset, page->stored_size, p->err);
        if (needle__block_continues(p->ref, b + 1)) {
            NEEDLE__TRY(plan_chain(p, b, end));
            continue;
        }
        if (needle__block_kind_of(block) == NEEDLE__BLOCK_RAW && !p->planner->cache) {
            skipped = NEEDLE__MAX(start, block->raw_offset) - block->raw_offset;
            size = exact ? NEEDLE__MIN(size, end - block->raw_offset) : size;
            needle__extents_cover(page, needle__block_size(block), &skipped, &size);
        }
        assert(size <= needle__block_size(block));
        if (size > skipped)
            NEEDLE__TRY(p->planner->range(p->planner, page->offset + block->stored_offset + skipped,
                                          size - skipped, p->err));
    }
    return NEEDLE_OK;
}

/* Rows `first` up to `end`, counted within the page. */
static needle_status plan_page(const page_plan *p, const needle__leaf *leaf, size_t first, size_t end)
{
    const needle__page *page = p->ref.page;
    assert(first < end && end <= page->rows);
    assert(page->block_count > 0); /* needle__map_page() has checked the page */
    size_t bits = needle__plain_bits(leaf), body = page->body;
    bool leveled = needle__levels_needed(leaf, page);
    if (leveled)
        NEEDLE__TRY(plan_raw(p, 0, body, true));
    if (page->values == 0)
        return NEEDLE_OK;

    if (!leveled && page->encoding == NEEDLE__ENCODING_PLAIN && bits > 0)
        return plan_raw(p, body + first * bits / 8, body + (end * bits + 7) / 8, true);
    if (!leveled && page->encoding == NEEDLE__ENCODING_BYTE_STREAM_SPLIT) {
        for (size_t k = 0; k < leaf->width; k++)
            NEEDLE__TRY(plan_raw(p, body + k * page->values + first, body + k * page->values + end, true));
        return NEEDLE_OK;
    }
    if (!(page->flags & NEEDLE__PAGE_POINTS))
        return plan_raw(p, body, page->raw_size, false);

    /* A point in a row that repeats may stand after some of the row's values. */
    size_t from = 0;
    if (leaf->max_rep == 0)
        from = NEEDLE__BLOCK_SEARCH(p->ref, row, first);
    else if (first > 0)
        from = NEEDLE__BLOCK_SEARCH(p->ref, row, first - 1);
    size_t after = NEEDLE__BLOCK_SEARCH(p->ref, row, end - 1) + 1;
    return plan_raw(p, p->ref.blocks[from].entry,
                    after < page->block_count ? p->ref.blocks[after].entry : page->raw_size, false);
}

static needle_status plan_dictionary(needle__range_planner *planner, const needle__leaf *leaf,
                                     const needle__leaf_map *map, const needle__page *user, uint64_t rows,
                                     needle_error *err)
{
    needle__page_ref ref;
    if (!user)
        return NEEDLE_OK;
    assert(user->encoding == NEEDLE__ENCODING_RLE_DICTIONARY && rows > 0);
    NEEDLE__TRY(needle__map_dictionary(map, user, &ref, err));
    for (size_t b = 0; b < ref.page->block_count; b = needle__chain_last(ref, b) + 1) {
        if (!is_cached(planner, ref, b))
            return planner->dictionary(planner, leaf, ref, rows, err);
    }
    return NEEDLE_OK;
}

needle_status needle__byte_ranges_of_rows(needle__range_planner *planner, const needle__leaf *leaf,
                                          const needle__leaf_map *map, const needle__row_range *row_ranges,
                                          size_t range_count, needle_error *err)
{
    assert(!planner->cache || planner->keep);
    const needle__page *user = NULL; /* of the last dictionary met */
    uint64_t dictionary_rows = 0;
    for (size_t r = 0; r < range_count; r++) {
        uint64_t start = row_ranges[r].first, end = start + row_ranges[r].count;
        for (size_t i = needle__map_find_row(map, start);
             i < map->page_count && map->pages[i].first_row < end; i++) {
            page_plan p = {.planner = planner, .err = err};
            NEEDLE__TRY(needle__map_page(map, i, &p.ref, err));
            const needle__page *page = p.ref.page;
            size_t first = NEEDLE__MAX(start, page->first_row) - page->first_row,
                   last = NEEDLE__MIN(end - page->first_row, page->rows);
            if (last <= first)
                continue;
            p.whole = needle__page_read_whole(p.ref, last - first);
            NEEDLE__TRY(plan_page(&p, leaf, first, last));
            if (page->encoding != NEEDLE__ENCODING_RLE_DICTIONARY || page->values == 0)
                continue;
            if (user && user->detail != page->detail) {
                NEEDLE__TRY(plan_dictionary(planner, leaf, map, user, dictionary_rows, err));
                dictionary_rows = 0;
            }
            user = page;
            dictionary_rows += last - first;
        }
    }
    return plan_dictionary(planner, leaf, map, user, dictionary_rows, err);
}
