#include "query/select/pieces.h"

#include <assert.h>

#include "base/memory.h"
#include "query/bounds.h"
#include "query/recount_rows.h"
#include "query/select/paging.h"

enum { FEW_INCLUDED_ROWS = 256 }; /* share a frame or two, so that to skip some of them saves nothing */

needle_status needle__pieces_add(needle__pieces *pieces, needle__piece piece, needle_error *err)
{
    if (!NEEDLE__GROW(pieces->items, pieces->capacity, pieces->count + 1))
        return needle__no_memory(err);
    pieces->items[pieces->count++] = piece;
    return NEEDLE_OK;
}

uint64_t needle__pieces_sure_rows(const needle__pieces *pieces)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < pieces->count; i++)
        rows += pieces->items[i].sure ? pieces->items[i].rows : 0;
    return rows;
}

static int by_stored_place(const void *left, const void *right)
{
    const needle__piece *a = left, *b = right;
    if (a->hit != b->hit)
        return a->hit > b->hit ? 1 : -1;
    uint64_t x = a->row_range->first + a->skip, y = b->row_range->first + b->skip;
    return (x > y) - (x < y);
}

static int by_first(const void *left, const void *right)
{
    const needle__piece *a = left, *b = right;
    if (a->first != b->first)
        return a->first > b->first ? 1 : -1;
    return by_stored_place(a, b);
}

static int by_last(const void *left, const void *right)
{
    const needle__piece *a = left, *b = right;
    return (a->last > b->last) - (a->last < b->last);
}

/* Most lists are short, and in order already. */
static inline void sort(needle__piece *pieces, size_t count, int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        if (compare(&pieces[i - 1], &pieces[i]) > 0) {
            qsort(pieces, count, sizeof *pieces, compare);
            return;
        }
    }
}

void needle__pieces_sort_stored(needle__piece *pieces, size_t count)
{
    sort(pieces, count, by_stored_place);
}

static void drop_leading(needle__pieces *pieces, size_t count)
{
    pieces->count -= count;
    if (count > 0)
        memmove(pieces->items, pieces->items + count, pieces->count * sizeof *pieces->items);
}

static void skip_stored(needle__answer *answer, needle__pieces *pieces)
{
    size_t dropped = 0;
    while (answer->skip > 0 && dropped < pieces->count && pieces->items[dropped].sure) {
        needle__piece *piece = &pieces->items[dropped];
        uint64_t rows = NEEDLE__MIN(answer->skip, piece->rows);
        answer->skip -= rows;
        needle__piece_advance(piece, rows);
        dropped += piece->rows == 0;
    }
    drop_leading(pieces, dropped);
}

/* Pieces whose places overlap can be skipped only together. */
static void skip_sorted(needle__answer *answer, needle__pieces *pieces)
{
    size_t dropped = 0;
    uint64_t rows = 0;
    int64_t reached = INT64_MIN;
    for (size_t i = 0; i < pieces->count && pieces->items[i].sure; i++) {
        rows += pieces->items[i].rows;
        reached = NEEDLE__MAX(reached, pieces->items[i].last);
        if (rows > answer->skip)
            break;
        if (i + 1 == pieces->count || pieces->items[i + 1].first > reached) {
            answer->skip -= rows;
            rows = 0;
            dropped = i + 1;
        }
    }
    drop_leading(pieces, dropped);
}

/* Both take pieces whose sure rows are at least the `wanted` ones. */
static void limit_stored(needle__pieces *pieces, uint64_t wanted)
{
    size_t kept = 0;
    for (; wanted > 0; kept++) {
        needle__piece *piece = &pieces->items[kept];
        if (!piece->sure)
            continue;
        piece->rows = NEEDLE__MIN(piece->rows, wanted);
        wanted -= piece->rows;
    }
    pieces->count = kept;
}

static void limit_sorted(needle__pieces *pieces, uint64_t wanted)
{
    int64_t threshold = INT64_MIN; /* the wanted rows all lie at or before this place */
    sort(pieces->items, pieces->count, by_last);
    for (const needle__piece *piece = pieces->items; wanted > 0; piece++) {
        wanted -= piece->sure ? NEEDLE__MIN(piece->rows, wanted) : 0;
        threshold = piece->last;
    }
    size_t kept = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        if (pieces->items[i].first <= threshold)
            pieces->items[kept++] = pieces->items[i];
    }
    pieces->count = kept;
    sort(pieces->items, pieces->count, by_first);
}

void needle__pieces_prune(const needle_query *q, needle__answer *answer, needle__pieces *pieces)
{
    bool sorting = q->options.order != NEEDLE_ORDER_STORED;
    sort(pieces->items, pieces->count, by_first);
    if (answer->skip > 0)
        (sorting ? skip_sorted : skip_stored)(answer, pieces);

    uint64_t wanted = needle__answer_wants(answer), sure = needle__pieces_sure_rows(pieces);
    answer->truncated |= sure > wanted;
    if (answer->truncated && answer->quota == 0)
        pieces->count = 0;
    else if (answer->truncated && sure >= wanted)
        (sorting ? limit_sorted : limit_stored)(pieces, wanted);
}

/* Fills in what its times tell of a piece. Returns false if it lies before the cursor. */
static bool place(const needle_query *q, const needle__answer *answer, needle__time_bounds times,
                  needle__piece *piece)
{
    piece->timely = needle__bounds_pass_all(q, answer, times);
    piece->sure = piece->timely && !needle__query_filters(q, piece->hit);
    if (q->options.order == NEEDLE_ORDER_STORED)
        return true;
    int64_t low = needle__place_of_ms(q, times.min_ms), high = needle__place_of_ms(q, times.max_ms);
    piece->first = NEEDLE__MIN(low, high);
    piece->last = NEEDLE__MAX(low, high);
    if (times.min_ms > times.max_ms)
        piece->first = piece->last = INT64_MAX;
    if (times.nulls && !answer->bounded)
        piece->last = INT64_MAX;
    if (!needle__paging_at_time(answer))
        return true;
    int64_t cursor = needle__place_of_time(q, answer->after->time);
    piece->timely &= piece->first > cursor;
    piece->sure &= piece->timely;
    return piece->last >= cursor;
}

static needle_status add_hits(const needle_query *q, const needle__answer *answer, needle__pieces *out,
                              needle_error *err)
{
    bool in_file = needle__paging_kind(answer) == NEEDLE__IN_FILE;
    for (size_t i = 0; i < answer->hits.count; i++) {
        const needle__hit *hit = &answer->hits.items[i];
        assert(hit->rows == needle__row_ranges_rows((needle__row_ranges){hit->row_ranges, hit->range_count}));
        needle__piece piece = {.hit = hit, .row_range = hit->row_ranges, .rows = hit->rows};
        if (in_file) {
            bool current;
            needle__piece_advance(&piece, needle__file_position_rows(answer, hit, &current));
            piece.first = current ? -1 : 0;
        }
        if (piece.rows > 0 && place(q, answer, needle__hit_times(hit), &piece))
            NEEDLE__TRY(needle__pieces_add(out, piece, err));
    }
    return NEEDLE_OK;
}

/* How many of a piece's first rows lie before the file's row `end`. */
static uint64_t rows_before(const needle__piece *piece, uint64_t end)
{
    uint64_t rows = 0;
    for (const needle__row_range *r = piece->row_range; rows < piece->skip + piece->rows; r++) {
        if (r->first + r->count > end)
            return NEEDLE__MIN(rows + (end - NEEDLE__MIN(r->first, end)) - piece->skip, piece->rows);
        rows += r->count;
    }
    return piece->rows;
}

/* The same rows as they lie in the lake's file, whose map has the zones. */
static needle__piece in_origin(const needle__piece *piece)
{
    const needle__hit *hit = piece->hit, *origin = hit->origin;
    if (!origin)
        return *piece;
    needle__row_ranges earlier = {hit->row_ranges, (size_t)(piece->row_range - hit->row_ranges)};
    needle__piece same = {.hit = origin, .row_range = origin->row_ranges, .rows = origin->rows};
    needle__piece_advance(&same, needle__row_ranges_rows(earlier) + piece->skip);
    same.rows = piece->rows;
    return same;
}

static needle_status add_zones(needle_query *q, needle__answer *answer, needle__piece rest,
                               const needle__zones *zones, needle__pieces *out, needle_error *err)
{
    const needle__hit *hit = rest.hit;
    for (needle__piece stored = in_origin(&rest); rest.rows > 0;) {
        uint64_t row = stored.row_range->first + stored.skip, zone = row / zones->zone_rows;
        if (row >= stored.hit->file.rows)
            return needle__fail(err, NEEDLE_ECORRUPT, "the index names a row past the end of its file");
        needle__time_bounds times = needle__zone_bounds(zones, zone);
        times.min_ms = NEEDLE__MAX(times.min_ms, hit->min_ms);
        times.max_ms = NEEDLE__MIN(times.max_ms, hit->max_ms);
        times.nulls &= hit->null_times;
        needle__piece piece = rest;
        piece.rows = rows_before(&stored, (zone + 1) * zones->zone_rows);
        needle__piece_advance(&stored, piece.rows);
        needle__piece_advance(&rest, piece.rows);

        if (!needle__bounds_pass_some(q, answer, times))
            NEEDLE__TRY(needle__recount_add(q, answer, hit, piece.rows, 0, err));
        else if (!place(q, answer, times, &piece))
            continue;
        else if (q->recounting && piece.sure && !hit->covering)
            NEEDLE__TRY(needle__recount_add(q, answer, hit, piece.rows, piece.rows, err));
        else
            NEEDLE__TRY(needle__pieces_add(out, piece, err));
    }
    return NEEDLE_OK;
}

static needle_status split_piece(needle_query *q, needle__answer *answer, needle__piece piece,
                                 needle__pieces *out, needle_error *err)
{
    needle__zones zones;
    const needle__hit *origin = needle__hit_origin(piece.hit);
    if (piece.hit->origin && piece.rows <= FEW_INCLUDED_ROWS)
        return needle__pieces_add(out, piece, err);
    NEEDLE__TRY(needle__query_use_map(q, origin, err));
    NEEDLE__TRY(needle__zones_find(origin->file.map, origin->file.rows, &zones, err));
    return zones.zone_rows ? add_zones(q, answer, piece, &zones, out, err)
                           : needle__pieces_add(out, piece, err);
}

/* Whether the places of rows within their files could rule some of them out. */
static bool places_matter(const needle_query *q, const needle__answer *answer, const needle__pieces *pieces)
{
    if (q->options.order == NEEDLE_ORDER_STORED)
        return false;
    uint64_t rows = 0;
    for (size_t i = 0; i < pieces->count; i++)
        rows += pieces->items[i].rows;
    return answer->skip > 0 || rows > answer->quota || needle__paging_at_time(answer);
}

needle_status needle__pieces_find(needle_query *q, needle__answer *answer, needle__pieces *out,
                                  needle_error *err)
{
    out->count = 0;
    if (needle__paging_kind(answer) == NEEDLE__AT_END)
        return NEEDLE_OK;
    if (q->paging.on && q->options.order == NEEDLE_ORDER_STORED && !q->provider.is_view)
        NEEDLE__TRY(needle__file_position_begin(q, answer, err));
    NEEDLE__TRY(add_hits(q, answer, out, err));
    needle__pieces_prune(q, answer, out);
    bool split_all = places_matter(q, answer, out);
    if (!split_all && !answer->bounded)
        return NEEDLE_OK;

    size_t whole_count = out->count;
    for (size_t i = 0; i < whole_count; i++) {
        needle__piece piece = out->items[i];
        if (split_all || !needle__bounds_pass_all(q, answer, needle__hit_times(piece.hit)))
            NEEDLE__TRY(split_piece(q, answer, piece, out, err));
        else
            NEEDLE__TRY(needle__pieces_add(out, piece, err));
    }
    drop_leading(out, whole_count);
    needle__pieces_prune(q, answer, out);
    return NEEDLE_OK;
}
