#include "query/sweep/stretch.h"

#include <assert.h>

#include "base/memory.h"
#include "query/sweep/sweep_state.h"

enum {
    STORED_BYTES = 128 << 20, /* which is what Spark puts in a row group */
    SAMPLE_ROWS = 256,        /* between two looks at the size of a row */
    ALIGN_ROUNDS = 4
};

/* The first row of the file that would take a stretch of `rest` over a bound, or UINT64_MAX. */
static uint64_t find_bound(needle_query *pass, const needle__unit *rest, needle__row_cost *cost)
{
    uint64_t decoded = 0, stored = 0, unsampled = 0, passed = 0;
    for (size_t r = 0; r < rest->range_count; r++) {
        uint64_t row = rest->row_ranges[r].first, end = row + rest->row_ranges[r].count;
        stored += NEEDLE__MIN(row - passed, cost->page_rows) * cost->stored;
        passed = end;
        while (row < end) {
            if (unsampled >= SAMPLE_ROWS) {
                *cost = needle__slice_row_cost(pass, rest, row);
                unsampled = 0;
            }
            uint64_t count = NEEDLE__MIN(end - row, SAMPLE_ROWS);
            uint64_t room = (NEEDLE__SWEEP_BYTES - decoded) / (cost->decoded + 1);
            if (room < count || stored > STORED_BYTES)
                return NEEDLE__MAX(row + NEEDLE__MIN(room, count), rest->row_ranges->first + 1);
            decoded += count * cost->decoded;
            stored += count * cost->stored;
            unsampled += count;
            row += count;
        }
    }
    return UINT64_MAX;
}

/* The earliest row at which a page starts that holds `row`. */
static uint64_t page_start(const needle__mapped_file *file, uint64_t row)
{
    uint64_t start = row;
    for (size_t leaf = 0; leaf < file->schema->node.leaf_count; leaf++) {
        needle__leaf_map map;
        if (needle__map_leaf(file->map, leaf, &map, NULL) != NEEDLE_OK)
            continue;
        size_t page = needle__map_find_row(&map, row);
        if (page < map.page_count)
            start = NEEDLE__MIN(start, map.pages[page].first_row);
    }
    return start;
}

/* Moves a bound back to a row at which all columns start a page, if there is one after `earliest`. */
static uint64_t align(const needle__mapped_file *file, uint64_t bound, uint64_t earliest)
{
    uint64_t row = bound;
    for (size_t round = 0; round < ALIGN_ROUNDS && row > earliest; round++) {
        uint64_t start = page_start(file, row);
        if (start == row)
            return row;
        row = start;
    }
    return bound;
}

/* Moves the rows of `rest` before `bound` into a unit. */
static needle_status cut(needle_query *pass, needle__unit *rest, needle__row_range *ranges, uint64_t bound,
                         needle_error *err)
{
    needle__unit unit = *rest;
    size_t whole = needle__row_ranges_seek((needle__row_ranges){ranges, rest->range_count}, bound);
    bool split = whole < rest->range_count && ranges[whole].first < bound;
    unit.range_count = whole + split;
    if (split) {
        needle__row_range *own = needle__arena_copy(&pass->arena, ranges, unit.range_count * sizeof *ranges);
        if (!own)
            return needle__no_memory(err);
        own[whole].count = bound - own[whole].first;
        ranges[whole] = (needle__row_range){bound, ranges[whole].count - own[whole].count};
        unit.row_ranges = own;
    }
    unit.rows = needle__row_ranges_rows((needle__row_ranges){unit.row_ranges, unit.range_count});
    assert(needle__unit_is_consistent(&unit));
    if (!NEEDLE__GROW(pass->units, pass->unit_capacity, pass->unit_count + 1))
        return needle__no_memory(err);
    pass->units[pass->unit_count++] = unit;
    rest->row_ranges += whole;
    rest->range_count -= whole;
    return NEEDLE_OK;
}

needle_status needle__stretch_add_all(needle_query *pass, needle__answer *answer, const needle__hit *hit,
                                      needle__row_ranges rows, needle__row_cost cost, needle_error *err)
{
    needle__row_range *ranges = needle__arena_copy(&pass->arena, rows.items, rows.count * sizeof *ranges);
    if (!ranges)
        return needle__no_memory(err);
    needle__unit rest = {.answer = answer, .hit = hit, .row_ranges = ranges, .range_count = rows.count};
    while (rest.range_count > 0) {
        uint64_t first = rest.row_ranges->first, bound = find_bound(pass, &rest, &cost);
        if (bound != UINT64_MAX)
            bound = align(&hit->file, bound, first + (bound - first) / 4);
        NEEDLE__TRY(cut(pass, &rest, ranges + (rows.count - rest.range_count), bound, err));
    }
    return NEEDLE_OK;
}
