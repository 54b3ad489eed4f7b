#include "parquet/encoding/levels.h"

#include "base/memory.h"
#include "parquet/encoding/bits.h"

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "its levels are damaged");
}

/* The deprecated BIT_PACKED encoding packs from the most significant bit. It is restated a byte a level. */
static void widen_bit_packed(const uint8_t *bits, unsigned width, size_t count, uint8_t *out)
{
    for (size_t i = 0, bit = 0; i < count; i++) {
        out[i] = 0;
        for (unsigned k = 0; k < width; k++, bit++)
            out[i] = (uint8_t)(out[i] << 1 | (bits[bit / 8] >> (7 - bit % 8) & 1));
    }
}

static needle_status open_stream(needle__level_stream *s, const needle__page *page, needle__window *window,
                                 size_t start, size_t end, unsigned max, bool bit_packed, needle_error *err)
{
    unsigned width = 32 - (unsigned)__builtin_clz(max);
    const uint8_t *bytes;
    if (!bit_packed && !(page->flags & NEEDLE__PAGE_V2))
        start += sizeof(uint32_t);
    if (start >= end || (bit_packed && ((size_t)page->entries * width + 7) / 8 > end - start))
        return damaged(err);
    NEEDLE__TRY(needle__window_need(window, start, end - start, &bytes, err));

    s->bytes.size = 0;
    uint8_t *copy = needle__buf_extend(&s->bytes, bit_packed ? page->entries : end - start);
    if (!copy)
        return needle__no_memory(err);
    if (bit_packed)
        widen_bit_packed(bytes, width, page->entries, copy);
    else
        memcpy(copy, bytes, end - start);
    s->window = needle__window_over(copy, s->bytes.size);
    needle__hybrid_start(&s->hybrid, &s->window, bit_packed ? 8 : width, 0, bit_packed ? page->entries : 0);
    return NEEDLE_OK;
}

needle_status needle__levels_open(needle__levels *l, const needle__leaf *leaf, const needle__page *page,
                                  needle__window *window, needle_error *err)
{
    l->leaf = leaf;
    l->page = page;
    l->has_def = leaf->max_def > 0 && page->values < page->entries;
    l->row = l->entry = l->value = l->ahead_next = l->ahead_count = 0;
    if (!needle__levels_needed(leaf, page))
        return NEEDLE_OK;

    const uint8_t *both; /* asked for at once, so that they take one read */
    NEEDLE__TRY(needle__window_need(window, 0, l->has_def ? page->body : page->def_start, &both, err));
    if (leaf->max_rep > 0)
        NEEDLE__TRY(open_stream(&l->rep, page, window, 0, page->def_start, leaf->max_rep,
                                page->flags & NEEDLE__PAGE_REP_BIT_PACKED, err));
    if (l->has_def)
        NEEDLE__TRY(open_stream(&l->def, page, window, page->def_start, page->body, leaf->max_def,
                                page->flags & NEEDLE__PAGE_DEF_BIT_PACKED, err));
    return NEEDLE_OK;
}

void needle__levels_release(needle__levels *levels)
{
    needle__buf_release(&levels->rep.bytes);
    needle__buf_release(&levels->def.bytes);
}

static needle_status make_room(needle__buf *list, size_t count, uint8_t **room, needle_error *err)
{
    if (list->size + count > NEEDLE__MAX_COLUMN_ENTRIES)
        return needle__fail(err, NEEDLE_ELIMIT, "a row holds more than the limit of %d list items",
                            NEEDLE__MAX_COLUMN_ENTRIES);
    *room = needle__buf_extend(list, count);
    return *room ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status append(needle__buf *list, const uint32_t *levels, size_t count, uint32_t max,
                            needle_error *err)
{
    uint8_t *room;
    uint32_t highest = 0;
    NEEDLE__TRY(make_room(list, count, &room, err));
    for (size_t i = 0; i < count; i++) {
        room[i] = (uint8_t)levels[i];
        highest = NEEDLE__MAX(highest, levels[i]);
    }
    return highest <= max ? NEEDLE_OK : damaged(err);
}

/* Counts the entries of the next rows. The entry at the position starts a row whatever its level, since a
 * page may begin inside one. */
static needle_status pass_repetitions(needle__levels *l, size_t rows, needle__buf *out, size_t *entries,
                                      needle_error *err)
{
    size_t left = l->page->entries - l->entry, starts = 0;
    for (*entries = 0; *entries < left;) {
        if (l->ahead_next == l->ahead_count) {
            l->ahead_next = 0;
            l->ahead_count = NEEDLE__MIN(left - *entries, NEEDLE__COUNT(l->ahead));
            NEEDLE__TRY(needle__hybrid_read(&l->rep.hybrid, l->ahead, l->ahead_count, err));
        }
        const uint32_t *levels = l->ahead + l->ahead_next;
        size_t ready = l->ahead_count - l->ahead_next, taken = ready;
        starts += *entries == 0 && levels[0] != 0;
        size_t zeros = needle__bits()->count_equal(levels, ready, 0);
        if (starts + zeros <= rows)
            starts += zeros;
        else
            for (taken = 0; levels[taken] != 0 || starts++ < rows;)
                taken++;
        if (out)
            NEEDLE__TRY(append(out, levels, taken, l->leaf->max_rep, err));
        l->ahead_next += taken;
        *entries += taken;
        if (taken < ready)
            break;
    }
    return NEEDLE_OK;
}

static needle_status pass_definitions(needle__levels *l, size_t entries, needle__buf *out, size_t *values,
                                      needle_error *err)
{
    uint32_t levels[512], max = l->leaf->max_def;
    *values = l->has_def ? 0 : entries;
    if (!out)
        return l->has_def ? needle__hybrid_count(&l->def.hybrid, entries, max, values, err) : NEEDLE_OK;
    if (!l->has_def) {
        uint8_t *room;
        NEEDLE__TRY(make_room(out, entries, &room, err));
        memset(room, (int)max, entries);
        return NEEDLE_OK;
    }
    for (size_t step; entries > 0; entries -= step) {
        step = NEEDLE__MIN(entries, NEEDLE__COUNT(levels));
        NEEDLE__TRY(needle__hybrid_read(&l->def.hybrid, levels, step, err));
        NEEDLE__TRY(append(out, levels, step, max, err));
        *values += needle__bits()->count_equal(levels, step, max);
    }
    return NEEDLE_OK;
}

needle_status needle__levels_advance(needle__levels *l, size_t rows, needle__level_lists *out,
                                     needle_error *err)
{
    size_t entries = rows, values;
    if (rows == 0)
        return NEEDLE_OK;
    if (l->leaf->max_rep > 0)
        NEEDLE__TRY(pass_repetitions(l, rows, out ? &out->rep : NULL, &entries, err));
    NEEDLE__TRY(pass_definitions(l, entries, out ? &out->def : NULL, &values, err));
    l->row += rows;
    l->entry += entries;
    l->value += values;
    return l->entry <= l->page->entries && l->value <= l->page->values ? NEEDLE_OK : damaged(err);
}
