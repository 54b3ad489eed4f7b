#include "query/sweep/row_union.h"

#include <assert.h>

#include "base/memory.h"

enum { WORD_BITS = 64, WORDS_A_RANGE = 16 /* passing this many words costs less than sorting one range */ };

static void set_bits(uint64_t *words, needle__row_range range)
{
    for (uint64_t row = range.first, end = row + range.count; row < end;) {
        uint64_t count = NEEDLE__MIN(end - row, WORD_BITS - row % WORD_BITS);
        words[row / WORD_BITS] |= UINT64_MAX >> (WORD_BITS - count) << row % WORD_BITS;
        row += count;
    }
}

/* `ranges` has room for them all. */
static void read_bitmap(needle__row_union *set, size_t word_count)
{
    const uint64_t *words = (const uint64_t *)set->bitmap.data;
    needle__row_range *ranges = (needle__row_range *)set->ranges.data;
    uint32_t *before = (uint32_t *)set->before.data;
    size_t count = 0;
    for (size_t i = 0; i < word_count; i++) {
        before[i] = set->rows;
        for (uint64_t word = words[i]; word != 0; word &= word - 1) {
            uint64_t row = i * WORD_BITS + (uint64_t)__builtin_ctzll(word);
            if (count > 0 && ranges[count - 1].first + ranges[count - 1].count == row)
                ranges[count - 1].count++;
            else
                ranges[count++] = (needle__row_range){row, 1};
            set->rows++;
        }
    }
    set->ranges.size = count * sizeof *ranges;
}

static bool unite_dense(needle__row_union *set, const needle__unit *units, const uint32_t *chosen,
                        size_t count, size_t word_count)
{
    if (!needle__buf_zeros(&set->bitmap, word_count * sizeof(uint64_t)) ||
        !needle__buf_extend(&set->before, word_count * sizeof(uint32_t)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const needle__unit *unit = &units[chosen[i]];
        for (size_t r = 0; r < unit->range_count; r++)
            set_bits((uint64_t *)set->bitmap.data, unit->row_ranges[r]);
    }
    read_bitmap(set, word_count);
    return true;
}

static bool unite_sparse(needle__row_union *set, const needle__unit *units, const uint32_t *chosen,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const needle__unit *unit = &units[chosen[i]];
        needle__buf_append(&set->ranges, unit->row_ranges, unit->range_count * sizeof *unit->row_ranges);
    }
    needle__row_range *ranges = (needle__row_range *)set->ranges.data;
    size_t range_count = needle__row_ranges_order(ranges, set->ranges.size / sizeof *ranges);
    set->ranges.size = range_count * sizeof *ranges;
    uint32_t *before = (uint32_t *)needle__buf_extend(&set->before, range_count * sizeof *before);
    if (!before)
        return false;
    for (size_t r = 0; r < range_count; r++) {
        before[r] = set->rows;
        set->rows += (uint32_t)ranges[r].count;
    }
    return true;
}

bool needle__row_union_make(needle__row_union *set, const needle__unit *units, const uint32_t *chosen,
                            size_t count)
{
    size_t range_count = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const needle__unit *unit = &units[chosen[i]];
        const needle__row_range *last = &unit->row_ranges[unit->range_count - 1];
        range_count += unit->range_count;
        end = NEEDLE__MAX(end, last->first + last->count);
    }
    set->ranges.size = set->bitmap.size = set->before.size = 0;
    set->rows = 0;
    if (!needle__buf_reserve(&set->ranges, range_count * sizeof(needle__row_range)))
        return false;
    uint64_t word_count = end / WORD_BITS + 1;
    if (word_count <= range_count * WORDS_A_RANGE)
        return unite_dense(set, units, chosen, count, word_count);
    return unite_sparse(set, units, chosen, count);
}

static uint32_t place_of(const needle__row_union *set, uint64_t row)
{
    const uint32_t *before = (const uint32_t *)set->before.data;
    if (set->bitmap.size > 0) {
        uint64_t word = ((const uint64_t *)set->bitmap.data)[row / WORD_BITS];
        uint64_t earlier = word & (((uint64_t)1 << row % WORD_BITS) - 1);
        return before[row / WORD_BITS] + (uint32_t)__builtin_popcountll(earlier);
    }
    needle__row_ranges ranges = needle__row_union_ranges(set);
    size_t at = needle__row_ranges_seek(ranges, row);
    assert(at < ranges.count && ranges.items[at].first <= row);
    return before[at] + (uint32_t)(row - ranges.items[at].first);
}

void needle__row_union_places(const needle__row_union *set, const needle__unit *unit, uint32_t base,
                              uint32_t *places)
{
    for (size_t r = 0; r < unit->range_count; r++) {
        uint32_t first = base + place_of(set, unit->row_ranges[r].first);
        for (uint32_t i = 0; i < unit->row_ranges[r].count; i++)
            *places++ = first + i;
    }
}

void needle__row_union_release(needle__row_union *set)
{
    needle__buf_release(&set->ranges);
    needle__buf_release(&set->bitmap);
    needle__buf_release(&set->before);
}
