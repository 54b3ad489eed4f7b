#include "query/select/units.h"

#include <assert.h>

#include "base/memory.h"
#include "query/bounds.h"

enum { UNIT_ROWS = 32768, UNIT_BYTES = 16 << 20, USUAL_EXPANSION = 8, FEW_HITS = 16 };

/* The pieces of one hit. */
typedef struct {
    const needle__piece *pieces;
    size_t count;
    int64_t first;
    int64_t last;
    size_t group;
    bool sure;
} choice;

static choice choice_at(const needle__piece *pieces, const needle__piece *end)
{
    choice c = {pieces, 0, INT64_MAX, INT64_MIN, 0, true};
    for (const needle__piece *piece = pieces; piece < end && piece->hit == pieces->hit; piece++) {
        c.count++;
        c.first = NEEDLE__MIN(c.first, piece->first);
        c.last = NEEDLE__MAX(c.last, piece->last);
        c.sure &= piece->sure;
    }
    return c;
}

/* The file's average row says how many fit the memory that one unit may take. */
static uint64_t unit_rows(const needle_query *q, const needle__hit *hit)
{
    uint64_t room =
        q->provider.memory_bytes ? NEEDLE__MIN(q->provider.memory_bytes / 2, UNIT_BYTES) : UNIT_BYTES;
    uint64_t rows = room / USUAL_EXPANSION / (hit->file.identity.size / NEEDLE__MAX(hit->file.rows, 1) + 1);
    return NEEDLE__MIN(rows + 1, UNIT_ROWS);
}

/* Counts the row ranges that a piece has rows of, and gives the rows that the last has after it. */
static size_t count_ranges(const needle__piece *piece, uint64_t *spare)
{
    size_t count = 0;
    uint64_t covered = 0;
    while (covered < piece->skip + piece->rows)
        covered += piece->row_range[count++].count;
    *spare = covered - piece->skip - piece->rows;
    return count;
}

static size_t copy_ranges(const needle__piece *piece, needle__row_range *out)
{
    uint64_t spare;
    size_t count = count_ranges(piece, &spare);
    memcpy(out, piece->row_range, count * sizeof *out);
    out[0] = (needle__row_range){out[0].first + piece->skip, out[0].count - piece->skip};
    out[count - 1].count -= spare;
    return count;
}

/* Makes one piece of several, with row ranges of its own. */
static needle_status join(needle_query *q, const choice *c, needle__piece *out, needle_error *err)
{
    size_t count = 0;
    uint64_t spare;
    *out = (needle__piece){.hit = c->pieces->hit};
    for (size_t i = 0; i < c->count; i++) {
        count += count_ranges(&c->pieces[i], &spare);
        out->rows += c->pieces[i].rows;
    }
    needle__row_range *row_ranges = needle__arena_alloc(&q->arena, count, sizeof *row_ranges);
    if (!row_ranges)
        return needle__no_memory(err);
    for (size_t i = 0, done = 0; i < c->count; i++)
        done += copy_ranges(&c->pieces[i], row_ranges + done);
    needle__row_ranges_join(row_ranges, count);
    out->row_range = row_ranges;
    return NEEDLE_OK;
}

static needle_status add_unit(needle_query *q, needle__unit unit, const needle__piece *piece,
                              needle_error *err)
{
    uint64_t spare;
    unit.rows = piece->rows;
    unit.row_ranges = piece->row_range;
    unit.range_count = count_ranges(piece, &spare);
    if (spare > 0 || piece->skip > 0) {
        needle__row_range *cut = needle__arena_alloc(&q->arena, unit.range_count, sizeof *cut);
        if (!cut)
            return needle__no_memory(err);
        copy_ranges(piece, cut);
        unit.row_ranges = cut;
    }
    if (!NEEDLE__GROW(q->units, q->unit_capacity, q->unit_count + 1))
        return needle__no_memory(err);
    assert(needle__unit_is_consistent(&unit) && unit.rows <= UNIT_ROWS);
    q->units[q->unit_count++] = unit;
    return NEEDLE_OK;
}

static needle_status add_choice(needle_query *q, needle__answer *answer, const choice *c, bool ends_group,
                                needle_error *err)
{
    needle__piece rest = *c->pieces;
    if (c->count > 1)
        NEEDLE__TRY(join(q, c, &rest, err));
    /* Aggregates are recounted from the rows of filtered units, so those include rows that are sure. */
    bool recounted = rest.hit->covering && !needle__query_all_match(q, answer, rest.hit);
    bool hashed = needle__answer_is_hashed(answer) || needle__answer_rows_ahead(answer) > 0;
    needle__unit unit = {.answer = answer, .hit = rest.hit};
    unit.filtered = hashed || (!q->sieved && (!c->sure || recounted));
    for (uint64_t most = unit_rows(q, rest.hit); rest.rows > 0;) {
        needle__piece part = rest;
        part.rows = NEEDLE__MIN(rest.rows, most);
        needle__piece_advance(&rest, part.rows);
        unit.ends_group = ends_group && rest.rows == 0;
        NEEDLE__TRY(add_unit(q, unit, &part, err));
    }
    return NEEDLE_OK;
}

static int by_first(const void *left, const void *right)
{
    const choice *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static int by_group_and_path(const void *left, const void *right)
{
    const choice *a = left, *b = right;
    return a->group != b->group ? (a->group > b->group) - (a->group < b->group)
                                : (a->pieces > b->pieces) - (a->pieces < b->pieces);
}

static void form_groups(choice *choices, size_t count)
{
    qsort(choices, count, sizeof *choices, by_first);
    int64_t reached = choices[0].last;
    for (size_t i = 1; i < count; i++) {
        choices[i].group = choices[i - 1].group + (choices[i].first > reached);
        reached = NEEDLE__MAX(reached, choices[i].last);
    }
    qsort(choices, count, sizeof *choices, by_group_and_path);
}

static needle_status add_sorted(needle_query *q, needle__answer *answer, needle__piece *pieces, size_t count,
                                needle_error *err)
{
    choice few[FEW_HITS], *choices = few;
    size_t most = NEEDLE__MIN(count, answer->hits.count), used = 0;
    if (most > FEW_HITS && !(choices = needle__calloc(most, sizeof *choices)))
        return needle__no_memory(err);
    needle__pieces_sort_stored(pieces, count);
    for (size_t done = 0; done < count; done += choices[used++].count)
        choices[used] = choice_at(pieces + done, pieces + count);
    if (used > 1)
        form_groups(choices, used);

    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < used; i++)
        st = add_choice(q, answer, &choices[i], i + 1 == used || choices[i + 1].group != choices[i].group,
                        err);
    if (choices != few)
        free(choices);
    return st;
}

needle_status needle__units_add(needle_query *q, needle__answer *answer, needle__piece *pieces, size_t count,
                                needle_error *err)
{
    if (q->options.order != NEEDLE_ORDER_STORED)
        return add_sorted(q, answer, pieces, count, err);
    for (size_t done = 0; done < count;) {
        choice c = choice_at(pieces + done, pieces + count);
        NEEDLE__TRY(add_choice(q, answer, &c, true, err));
        done += c.count;
    }
    return NEEDLE_OK;
}
