#include "parquet/read/cursor.h"

#include <inttypes.h>

#include "base/memory.h"

void needle__cursor_close(needle__cursor *c)
{
    needle__page_loader_close(&c->loader);
    needle__page_loader_close(&c->dictionary.loader);
    c->indices.size = 0;
}

void needle__cursor_open(needle__cursor *c, const needle__leaf *leaf, const needle__leaf_map *map,
                         needle__page_input *input)
{
    needle__cursor_close(c);
    c->leaf = leaf;
    c->map = *map;
    c->input = input;
}

void needle__cursor_release(needle__cursor *c)
{
    needle__page_loader_release(&c->loader);
    needle__levels_release(&c->levels);
    needle__values_release(&c->values);
    needle__dictionary_release(&c->dictionary);
    needle__buf_release(&c->indices);
}

size_t needle__cursor_memory(const needle__cursor *c)
{
    const needle__dictionary *d = &c->dictionary;
    return c->loader.raw.capacity + c->loader.stored.capacity + c->levels.rep.bytes.capacity +
           c->levels.def.bytes.capacity + c->values.lengths.capacity + c->values.previous.capacity +
           c->indices.capacity + d->loader.raw.capacity + d->loader.stored.capacity + d->data.capacity +
           d->ends.capacity + d->order.capacity;
}

/* Says which page a fault in the file's bytes lies in. Other failures are not about the page. */
static needle_status blame(needle_status st, const needle__page *page, const char *kind, needle_error *err)
{
    if (st == NEEDLE_ECORRUPT)
        return needle__error_prefix(err, st, "the %s at byte %" PRIu64, kind, page->offset);
    return st;
}

/* Indices wait until a page of another kind, or the end, so that scattered rows share one dictionary pass. */
static needle_status look_up_indices(needle__cursor *c, needle__sink sink, needle_error *err)
{
    size_t count = c->indices.size / sizeof(uint32_t);
    if (count == 0)
        return NEEDLE_OK;
    c->indices.size = 0;
    needle_status st =
        needle__dictionary_gather(&c->dictionary, (uint32_t *)c->indices.data, count, sink, err);
    return blame(st, c->dictionary.loader.ref.page, "dictionary page", err);
}

/* Reads the page's part of some rows, which are counted from its first. */
static needle_status read_page(needle__cursor *c, needle__page_ref ref, size_t first, size_t rows,
                               needle__level_lists *levels, needle__sink sink, size_t *values,
                               needle_error *err)
{
    if (c->loader.ref.page != ref.page || first < c->levels.row) {
        NEEDLE__TRY(needle__encoding_check(c->leaf, ref.page->encoding, err));
        needle__page_loader_open(&c->loader, c->input, ref, needle__page_read_whole(ref, rows), false);
        needle__values_open(&c->values, c->leaf, ref, &c->loader.window);
        NEEDLE__TRY(needle__levels_open(&c->levels, c->leaf, ref.page, &c->loader.window, err));
    }
    NEEDLE__TRY(needle__levels_advance(&c->levels, first - c->levels.row, NULL, err));
    size_t start = c->levels.value;
    NEEDLE__TRY(needle__levels_advance(&c->levels, rows, levels, err));
    size_t count = c->levels.value - start;
    *values += count;
    if (count == 0)
        return NEEDLE_OK;
    if (ref.page->encoding != NEEDLE__ENCODING_RLE_DICTIONARY)
        return needle__values_read(&c->values, start, count, sink, err);
    uint32_t *indices = (uint32_t *)needle__buf_extend(&c->indices, count * sizeof *indices);
    return indices ? needle__values_indices(&c->values, start, count, indices, err) : needle__no_memory(err);
}

/* Makes the dictionary of the page about to be read, or none, the one that waiting indices refer to. With
 * bytes of the last one still missing it carries on, so that one pass names all that is missing. */
static needle_status switch_dictionary(needle__cursor *c, const needle__page *page, needle__sink sink,
                                       bool *missing, needle_error *err)
{
    needle__page_ref ref = {0};
    if (page && page->encoding == NEEDLE__ENCODING_RLE_DICTIONARY && page->values > 0)
        NEEDLE__TRY(needle__map_dictionary(&c->map, page, &ref, err));
    if (ref.page && ref.page == c->dictionary.loader.ref.page)
        return NEEDLE_OK;
    needle_status st = look_up_indices(c, sink, err);
    *missing |= st == NEEDLE__NEED_MORE;
    if (ref.page)
        needle__dictionary_open(&c->dictionary, c->leaf, c->input, ref);
    return st == NEEDLE__NEED_MORE ? NEEDLE_OK : st;
}

static needle_status read_row_ranges(needle__cursor *c, const needle__row_range *row_ranges,
                                     size_t range_count, needle__level_lists *levels, needle__sink sink,
                                     size_t *values, needle_error *err)
{
    bool missing = false;
    for (size_t r = 0; r < range_count; r++) {
        uint64_t start = row_ranges[r].first, end = start + row_ranges[r].count;
        for (size_t p = needle__map_find_row(&c->map, start);
             p < c->map.page_count && c->map.pages[p].first_row < end; p++) {
            needle__page_ref ref;
            NEEDLE__TRY(needle__map_page(&c->map, p, &ref, err));
            uint64_t first = NEEDLE__MAX(start, ref.page->first_row),
                     last = NEEDLE__MIN(end, ref.page->first_row + ref.page->rows);
            if (last <= first)
                continue;
            NEEDLE__TRY(switch_dictionary(c, ref.page, sink, &missing, err));
            needle_status st =
                read_page(c, ref, first - ref.page->first_row, last - first, levels, sink, values, err);
            NEEDLE__TRY(blame(st, ref.page, "page", err));
        }
    }
    NEEDLE__TRY(switch_dictionary(c, NULL, sink, &missing, err));
    return missing ? NEEDLE__NEED_MORE : NEEDLE_OK;
}

needle_status needle__cursor_read(needle__cursor *c, const needle__row_range *row_ranges, size_t range_count,
                                  needle__level_lists *levels, needle__sink sink, size_t *values,
                                  needle_error *err)
{
    *values = 0;
    needle_status st = read_row_ranges(c, row_ranges, range_count, levels, sink, values, err);
    if (st != NEEDLE_OK)
        needle__cursor_close(c);
    return st;
}
