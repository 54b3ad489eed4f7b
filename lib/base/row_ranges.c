#include "base/row_ranges.h"

#include "base/memory.h"
#include <assert.h>

size_t needle__row_ranges_join(needle__row_range *row_ranges, size_t count)
{
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        assert(row_ranges[i].first >= row_ranges[last].first);
        if (row_ranges[i].first > row_ranges[last].first + row_ranges[last].count)
            row_ranges[++last] = row_ranges[i];
        else
            row_ranges[last].count = NEEDLE__MAX(
                row_ranges[last].count, row_ranges[i].first + row_ranges[i].count - row_ranges[last].first);
    }
    return count > 0 ? last + 1 : 0;
}

static int compare_row_ranges(const void *left, const void *right)
{
    const needle__row_range *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

size_t needle__row_ranges_order(needle__row_range *row_ranges, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (row_ranges[i].first < row_ranges[i - 1].first) {
            qsort(row_ranges, count, sizeof *row_ranges, compare_row_ranges);
            break;
        }
    }
    return needle__row_ranges_join(row_ranges, count);
}

size_t needle__row_ranges_seek(needle__row_ranges row_ranges, uint64_t row)
{
    size_t low = 0, high = row_ranges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (row_ranges.items[middle].first + row_ranges.items[middle].count <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t needle__row_ranges_subtract(needle__row_ranges row_ranges, needle__row_ranges mask,
                                   needle__row_range *out, size_t room)
{
    assert(!out || row_ranges.count == 0 ||
           out != row_ranges.items); /* a split range would overwrite the next */
    size_t count = 0;
    for (size_t i = 0; i < row_ranges.count; i++) {
        uint64_t row = row_ranges.items[i].first, end = row + row_ranges.items[i].count;
        for (size_t at = needle__row_ranges_seek(mask, row); row < end; at++) {
            bool cut = at < mask.count && mask.items[at].first < end;
            uint64_t stop = cut ? mask.items[at].first : end;
            if (stop > row && count < room)
                out[count] = (needle__row_range){row, stop - row};
            count += stop > row;
            row = cut ? NEEDLE__MAX(row, stop + mask.items[at].count) : end;
        }
    }
    return count;
}

/* A mask in a mapped file may change between the two passes, so the second keeps to the room of the first. */
bool needle__row_ranges_hide(needle__row_ranges *row_ranges, needle__row_ranges mask, needle__arena *arena)
{
    if (mask.count == 0 || row_ranges->count == 0)
        return true;
    size_t count = needle__row_ranges_subtract(*row_ranges, mask, NULL, 0);
    needle__row_range *left = needle__arena_alloc(arena, count, sizeof *left);
    if (!left)
        return false;
    needle__row_ranges_subtract(*row_ranges, mask, left, count);
    *row_ranges = (needle__row_ranges){left, count};
    return true;
}

uint64_t needle__row_ranges_rows(needle__row_ranges row_ranges)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < row_ranges.count; i++)
        rows += row_ranges.items[i].count;
    return rows;
}

bool needle__row_ranges_are_ordered(needle__row_ranges row_ranges)
{
    uint64_t end = 0;
    for (size_t i = 0; i < row_ranges.count; i++) {
        if (row_ranges.items[i].first < end || row_ranges.items[i].count == 0)
            return false;
        end = row_ranges.items[i].first + row_ranges.items[i].count;
    }
    return true;
}
