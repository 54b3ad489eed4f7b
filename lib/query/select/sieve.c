#include "query/select/sieve.h"

#include <assert.h>

#include "base/memory.h"
#include "query/bounds.h"
#include "query/filter.h"
#include "query/inner.h"
#include "query/recount_rows.h"
#include "query/select/paging.h"
#include "query/select/units.h"
#include "query/wave.h"

enum {
    MOST_MATCHES = 1 << 20,    /* that a sieve holds; a larger result is filtered as it streams */
    ROUND_ROWS = 4 << 20,      /* for all answers together */
    MANY_KEYS = 32,            /* share so many pages that a second round would decode them all again */
    FEW_COLUMNS = 5,           /* cost many keys little more than reading their times twice */
    ROUND_TRIP_BYTES = 1 << 20 /* a store sends about this much in the time of a round trip */
};

/* The progress of one answer. */
typedef struct {
    needle__answer *answer;
    needle__pieces pieces;
    bool *touched; /* for each hit */
    uint64_t read;
    uint64_t matched;
    size_t round_end; /* where its pieces end in those of the round */
} candidate;

typedef struct needle__sieve {
    candidate *candidates;
    size_t count;
    size_t capacity;
    uint64_t rows;     /* of all pieces */
    uint64_t returned; /* the most of those that the query needs */
    uint64_t piece_count;
    bool remote;
    bool overlapping; /* zones alone do not put the rows nearly in order */
    bool timed;       /* it reads the time column, as the first of `columns` */
    needle__columns columns;

    needle_query *inner; /* NULL between rounds */
    needle__pieces round;
    size_t next_piece;
    size_t next_candidate;
    needle__buf matches;
} sieve;

void needle__sieve_close(sieve *s)
{
    if (!s)
        return;
    needle_query_close(s->inner);
    for (size_t i = 0; i < s->count; i++)
        free(s->candidates[i].pieces.items);
    free(s->candidates);
    free(s->round.items);
    needle__buf_release(&s->matches);
    free(s);
}

static bool is_sorted(const needle_query *q)
{
    return q->options.order != NEEDLE_ORDER_STORED;
}

static bool may_sieve(const needle_query *q)
{
    if (q->recounting || q->key_filter || q->options.goal == NEEDLE_PLAN_FEWEST_ROUNDS)
        return false;
    return q->filter ? needle__filter_columns(q).count > 0 : is_sorted(q) && q->paging.on;
}

/* Whether some piece is longer than a zone, or overlaps more than its two neighbours on a side. */
static bool overlap_widely(const needle__pieces *pieces)
{
    int64_t reached = INT64_MIN;
    for (size_t i = 0; i < pieces->count; i++) {
        if (i >= 3)
            reached = NEEDLE__MAX(reached, pieces->items[i - 3].last);
        if (pieces->items[i].rows > NEEDLE__ZONE_ROWS || pieces->items[i].first <= reached)
            return true;
    }
    return false;
}

needle_status needle__sieve_offer(needle_query *q, needle__answer *answer, const needle__pieces *pieces,
                                  needle_error *err)
{
    if (pieces->count == 0 || !may_sieve(q))
        return NEEDLE_OK;
    if (!q->sieve)
        q->sieve = needle__calloc(1, sizeof *q->sieve);
    sieve *s = q->sieve;
    if (!s || !NEEDLE__GROW(s->candidates, s->capacity, s->count + 1))
        return needle__no_memory(err);
    needle__pieces copy = {needle__malloc(pieces->count * sizeof *copy.items), pieces->count, pieces->count};
    if (!copy.items)
        return needle__no_memory(err);
    memcpy(copy.items, pieces->items, pieces->count * sizeof *copy.items);
    s->candidates[s->count++] = (candidate){.answer = answer, .pieces = copy};

    uint64_t rows = 0;
    for (size_t i = 0; i < pieces->count; i++)
        rows += pieces->items[i].rows;
    s->rows += rows;
    s->returned += NEEDLE__MIN(rows, needle__answer_wants(answer));
    s->piece_count += pieces->count;
    s->overlapping |= is_sorted(q) && rows > needle__answer_wants(answer) && overlap_widely(pieces);
    s->remote |= !needle__uri_is_local(pieces->items->hit->file.uri);
    return NEEDLE_OK;
}

static needle_status list_columns(needle_query *q, needle_error *err)
{
    needle__columns inputs = needle__filter_columns(q);
    size_t *columns = needle__arena_alloc(&q->arena, inputs.count + 1, sizeof *columns), count = 0;
    if (!columns)
        return needle__no_memory(err);
    bool timed = q->sieve->timed = q->bounded || !q->filter || q->sieve->overlapping;
    if (timed)
        columns[count++] = q->provider.table->time->steps[0];
    for (size_t i = 0; i < inputs.count; i++) {
        if (!timed || inputs.items[i] != columns[0])
            columns[count++] = inputs.items[i];
    }
    q->sieve->columns = (needle__columns){columns, count};
    return NEEDLE_OK;
}

static needle_status outweighs_round_trip(needle_query *q, bool *out, needle_error *err)
{
    needle__byte_ranges ranges = {0};
    needle_status st = NEEDLE_OK;
    uint64_t bytes = 0;
    for (size_t i = 0; st == NEEDLE_OK && i < q->unit_count && bytes < ROUND_TRIP_BYTES; i++) {
        ranges.count = 0;
        st = needle__query_use_map(q, q->units[i].hit, err);
        if (st == NEEDLE_OK)
            st = needle__read_wave_ranges(q, &q->units[i], NULL, &ranges, NULL, err);
        for (size_t k = 0; k < ranges.count; k++)
            bytes += ranges.items[k].size;
    }
    free(ranges.items);
    *out = bytes >= ROUND_TRIP_BYTES;
    return st;
}

/* Without a filter, a sieve pays only where zones leave far more rows than the limit, spread over many pages.
 */
static bool leaves_surplus(const needle_query *q)
{
    const sieve *s = q->sieve;
    if (s->count >= MANY_KEYS && q->shape.work.child_count <= FEW_COLUMNS)
        return false;
    bool spread = s->piece_count > 3 * s->count || s->rows > s->count * 4 * NEEDLE__ZONE_ROWS;
    return spread && s->rows >= 4 * s->returned;
}

needle_status needle__sieve_decide(needle_query *q, needle_error *err)
{
    sieve *s = q->sieve;
    if (!s)
        return NEEDLE_OK;
    NEEDLE__TRY(list_columns(q, err));
    bool other_columns = q->shape.work.child_count > s->columns.count;
    bool pays = s->returned <= MOST_MATCHES && (other_columns || s->returned < s->rows) &&
                (q->filter || leaves_surplus(q));
    bool remote = q->options.goal == NEEDLE_PLAN_AUTO ? s->remote : q->options.goal == NEEDLE__PLAN_AS_REMOTE;
    if (pays && remote)
        NEEDLE__TRY(outweighs_round_trip(q, &pays, err));
    if (!pays) {
        needle__sieve_close(s);
        q->sieve = NULL;
    }
    return NEEDLE_OK;
}

/* A round reads what should fill the page at the rate of matches so far. Its first page is decompressed whole
 * anyway, and on a store it costs a round trip, so it never reads very few rows. */
static uint64_t round_rows(const sieve *s, const candidate *c)
{
    uint64_t most = NEEDLE__MAX(ROUND_ROWS / s->count, NEEDLE__ZONE_ROWS);
    uint64_t wanted = needle__answer_wants(c->answer);
    if (s->count >= MANY_KEYS || wanted >= most)
        return most;
    uint64_t sure = 0, growth = s->remote ? 16 : 4, least = s->remote ? 128 : 32;
    for (size_t i = 0; i < c->pieces.count; i++)
        sure += c->pieces.items[i].sieved && c->pieces.items[i].sure ? c->pieces.items[i].rows : 0;
    uint64_t missing = wanted + 1 - NEEDLE__MIN(sure, wanted), rows = 2 * missing;
    if (c->read > 0) {
        uint64_t expected = missing * (c->read / (c->matched + 1) + 1) * (s->remote ? 8 : 5) / 4;
        rows = NEEDLE__MAX(NEEDLE__MIN(expected, growth * c->read), c->read / 2);
    }
    return NEEDLE__MIN(NEEDLE__MAX(rows, least), most);
}

/* Moves the first unread rows of an answer to the round. When sorting, part of a piece would rule nothing
 * out. */
static needle_status take_pieces(const needle_query *q, candidate *c, needle_error *err)
{
    sieve *s = q->sieve;
    uint64_t room = round_rows(s, c);
    size_t kept = 0;
    for (size_t i = 0; i < c->pieces.count; i++) {
        needle__piece rest = c->pieces.items[i];
        if (!rest.sieved && room > 0) {
            needle__piece part = rest;
            part.rows = NEEDLE__MIN(rest.rows, is_sorted(q) ? ROUND_ROWS : room);
            room -= NEEDLE__MIN(room, part.rows);
            needle__piece_advance(&rest, part.rows);
            NEEDLE__TRY(needle__pieces_add(&s->round, part, err));
        }
        if (rest.rows > 0)
            c->pieces.items[kept++] = rest;
    }
    c->pieces.count = kept;
    c->round_end = s->round.count;
    return NEEDLE_OK;
}

static needle_status open_inner(needle_query *q, needle_error *err)
{
    sieve *s = q->sieve;
    NEEDLE__TRY(needle__inner_open(q, s->count, &s->inner, err));
    needle_query *inner = s->inner;
    inner->sieved = true; /* so that no unit is filtered */
    NEEDLE__TRY(needle__shape_init(&inner->shape, &inner->arena, q->provider.table, s->columns,
                                   (needle__columns){0}, false, err));
    for (size_t i = 0, first = 0; i < s->count; first = s->candidates[i++].round_end) {
        const needle__answer *outer = s->candidates[i].answer;
        needle__piece *pieces = s->round.items + first;
        size_t count = s->candidates[i].round_end - first;
        inner->answers[i] = (needle__answer){
            .text = outer->text, .key = outer->key, .hits = outer->hits, .quota = UINT64_MAX};
        needle__pieces_sort_stored(pieces, count);
        NEEDLE__TRY(needle__units_add(inner, &inner->answers[i], pieces, count, err));
    }
    return NEEDLE_OK;
}

/* A file counts as touched even if the query reads no more of it. */
static void count_files(candidate *c)
{
    for (size_t i = 0; c->touched && i < c->pieces.count; i++)
        c->touched[c->pieces.items[i].hit - c->answer->hits.items] = false;
    for (size_t i = 0; c->touched && i < c->answer->hits.count; i++)
        c->answer->files_touched += c->touched[i];
}

static needle_status finish(needle_query *q, needle_error *err)
{
    sieve *s = q->sieve;
    const needle__table *table = q->provider.table;
    needle__columns output = {q->shape.columns, q->shape.output.child_count};
    if (q->filter)
        NEEDLE__TRY(
            needle__shape_init(&q->shape, &q->arena, table, output, (needle__columns){0}, is_sorted(q), err));
    q->sieved = true;
    q->unit_count = 0;
    for (candidate *c = s->candidates; c < s->candidates + s->count; c++) {
        count_files(c);
        NEEDLE__TRY(needle__units_add(q, c->answer, c->pieces.items, c->pieces.count, err));
    }
    needle__sieve_close(s);
    q->sieve = NULL;
    return NEEDLE_OK;
}

needle_query *needle__sieve_round(needle_query *q)
{
    return q->sieve && q->sieve->inner ? q->sieve->inner : q;
}

needle_status needle__sieve_reader(needle_query *q, needle_query **out, needle_error *err)
{
    sieve *s = q->sieve;
    if (s && !s->inner) {
        s->round.count = s->next_piece = s->next_candidate = 0;
        for (size_t i = 0; i < s->count; i++)
            NEEDLE__TRY(take_pieces(q, &s->candidates[i], err));
        NEEDLE__TRY(s->round.count > 0 ? open_inner(q, err) : finish(q, err));
    }
    *out = needle__sieve_round(q);
    (*out)->own_io = q->own_io;
    return NEEDLE_OK;
}

/* A place in the round's pieces. */
typedef struct {
    size_t piece;
    size_t candidate;
} walk;

static candidate *candidate_at(const sieve *s, walk *w)
{
    while (w->piece >= s->candidates[w->candidate].round_end)
        w->candidate++;
    return &s->candidates[w->candidate];
}

static void check_bounds(const needle_query *q, const needle__column *times, uint8_t *matches)
{
    const sieve *s = q->sieve;
    walk w = {s->next_piece, s->next_candidate};
    for (size_t row = 0; row < times->length; w.piece++) {
        const needle__answer *answer = candidate_at(s, &w)->answer;
        size_t end = row + NEEDLE__MIN(s->round.items[w.piece].rows, times->length - row);
        for (; row < end; row++)
            matches[row] = needle__bounds_pass(q, answer, needle__time_of_row(q, times, row));
    }
}

/* Gives a row the place of its time. Returns false if that lies before the cursor. */
static bool place_row(const needle_query *q, const needle__answer *answer, needle__row_time time,
                      needle__piece *row)
{
    row->timely = true;
    if (is_sorted(q))
        row->first = row->last = needle__place_of_time(q, time);
    if (!needle__paging_at_time(answer))
        return true;
    int order = needle__time_order(q, time, answer->after->time);
    row->timely = order > 0;
    return order > 0 || (order == 0 && answer->after->kind == NEEDLE__IN_TIE);
}

/* Adds the first row of `rest`, which matches. Without its time, it keeps the places of its zone. */
static needle_status keep_row(const needle_query *q, candidate *c, const needle__piece *rest,
                              needle__row_time time, needle_error *err)
{
    needle__piece row = *rest;
    if (q->sieve->timed && !place_row(q, c->answer, time, &row))
        return NEEDLE_OK;
    row.rows = 1;
    row.sieved = true;
    row.sure = row.timely;
    c->matched++;
    needle__piece *last = c->pieces.count > 0 ? &c->pieces.items[c->pieces.count - 1] : NULL;
    if (!last || !last->sieved || last->hit != row.hit || last->row_range != row.row_range ||
        last->skip + last->rows != row.skip || last->first != row.first || last->last != row.last ||
        last->sure != row.sure)
        return needle__pieces_add(&c->pieces, row, err);
    last->rows++;
    return NEEDLE_OK;
}

static needle_status note_read(needle_query *q, candidate *c, const needle__hit *hit, uint64_t rows,
                               uint64_t matched, needle_error *err)
{
    if (!c->touched)
        c->touched = needle__arena_alloc(&q->arena, c->answer->hits.count, sizeof *c->touched);
    if (!c->touched)
        return needle__no_memory(err);
    c->touched[hit - c->answer->hits.items] = !hit->origin;
    c->read += rows;
    if (!hit->covering)
        return needle__recount_add(q, c->answer, hit, rows, matched, err);
    c->answer->judged += rows;
    return NEEDLE_OK;
}

static needle_status keep_matches(needle_query *q, const needle__column *times, const uint8_t *matches,
                                  size_t rows, needle_error *err)
{
    sieve *s = q->sieve;
    walk w = {s->next_piece, s->next_candidate};
    for (size_t row = 0; row < rows;) {
        candidate *c = candidate_at(s, &w);
        needle__piece *rest = &s->round.items[w.piece];
        uint64_t count = NEEDLE__MIN(rest->rows, rows - row), matched = 0;
        for (size_t end = row + count; row < end; row++) {
            if (matches[row])
                NEEDLE__TRY(keep_row(q, c, rest, needle__time_of_row(q, times, row), err));
            matched += matches[row];
            needle__piece_advance(rest, 1);
        }
        NEEDLE__TRY(note_read(q, c, rest->hit, count, matched, err));
        w.piece += rest->rows == 0;
    }
    s->next_piece = w.piece;
    s->next_candidate = w.candidate;
    return NEEDLE_OK;
}

static void end_round(needle_query *q)
{
    sieve *s = q->sieve;
    assert(s->next_piece == s->round.count);
    for (size_t i = 0; i < s->count; i++) {
        needle__traffic_add(&s->candidates[i].answer->traffic, &s->inner->answers[i].traffic);
        needle__pieces_prune(q, s->candidates[i].answer, &s->candidates[i].pieces);
    }
    needle_query_close(s->inner);
    s->inner = NULL;
}

needle_status needle__sieve_take(needle_query *q, needle_error *err)
{
    sieve *s = q->sieve;
    needle__column *batch = &s->inner->out;
    if (batch->length == 0) {
        end_round(q);
        return NEEDLE_OK;
    }
    s->matches.size = 0;
    uint8_t *matches = needle__buf_extend(&s->matches, batch->length);
    if (!matches)
        return needle__no_memory(err);
    memset(matches, 1, batch->length);
    const needle__column *times = NULL;
    if (s->timed) {
        needle__path path = *q->provider.table->time;
        path.steps[0] = 0;
        times = needle__column_at(batch, &path);
        check_bounds(q, times, matches);
    }
    NEEDLE__TRY(needle__filter_apply(q, &s->inner->shape, batch, 0, matches, err));
    NEEDLE__TRY(keep_matches(q, times, matches, batch->length, err));
    needle__column_clear(batch);
    s->inner->answer_rows_count = 0;
    return NEEDLE_OK;
}
