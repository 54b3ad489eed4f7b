#include "query/select/order.h"

#include "base/memory.h"
#include "query/bounds.h"
#include "query/cursor/row_hash.h"
#include "query/filter.h"
#include "query/select/paging.h"

enum { SURPLUS_ROWS = 65536, SURPLUS_BYTES = 16 << 20 }; /* held before a trim is worth its copy */

typedef struct {
    uint64_t place; /* rises in the order asked for */
    uint32_t row;
    bool null;
} placed_row;

/* The state of one pass over the held rows. */
typedef struct {
    needle_query *q;
    needle__answer *answer;
    const needle__column *times; /* NULL in stored order, where all rows count as one tie */
    uint32_t *picks;
    size_t count;
    needle__buf scratch;
} picker;

static needle__row_time time_of(const picker *p, size_t row)
{
    return needle__time_of_row(p->q, p->times, row);
}

/* A view's aggregates change as its source grows, so its rows are known by their groups. */
static uint64_t hash_of(picker *p, size_t row)
{
    const needle_query *q = p->q;
    size_t group_keys = q->provider.group_key_count, count = group_keys ? group_keys : q->paging.hashed;
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        size_t slot = group_keys ? (size_t)needle__shape_find(&q->shape, i) : i;
        hash += needle__row_hash(&q->held.children[slot], row, q->provider.table->match, &p->scratch);
    }
    return hash >> (64 - NEEDLE__MARK_BITS);
}

/* Each row may be asked about only once, since equal rows are counted off. */
static bool has_passed(picker *p, size_t row)
{
    const needle__position *after = p->answer->after;
    if (after->kind == NEEDLE__IN_FILE) {
        bool in_page = p->count < NEEDLE__MIN(p->answer->quota, p->q->rows_left);
        return needle__file_position_meet(p->answer, hash_of(p, row), in_page);
    }
    int order = needle__time_order(p->q, time_of(p, row), after->time);
    if (order != 0 || after->kind == NEEDLE__PAST_TIME)
        return order <= 0;
    uint64_t hash = hash_of(p, row);
    return hash < after->floor || needle__marks_meet(after->marks, hash, true);
}

static int compare_rows(const void *left, const void *right)
{
    const placed_row *a = left, *b = right;
    if (a->null != b->null)
        return a->null - b->null;
    return a->place != b->place ? (a->place > b->place) - (a->place < b->place)
                                : (a->row > b->row) - (a->row < b->row);
}

static void sort_picks(uint32_t *picks, placed_row *rows, size_t count)
{
    qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < count; i++)
        picks[i] = rows[i].row;
}

static void sort_by_time(const picker *p, placed_row *rows)
{
    uint64_t flip = p->times->field->type == NEEDLE__UINT ? 0 : (uint64_t)1 << 63;
    flip ^= p->q->options.order == NEEDLE_ORDER_DESC ? UINT64_MAX : 0;
    for (size_t i = 0; i < p->count; i++) {
        bool null = needle__column_is_null(p->times, p->picks[i]);
        uint64_t place = null ? 0 : (uint64_t)needle__column_int(p->times, p->picks[i]) ^ flip;
        rows[i] = (placed_row){place, p->picks[i], null};
    }
    sort_picks(p->picks, rows, p->count);
}

static bool are_tied(const picker *p, size_t pick, size_t other)
{
    return needle__time_order(p->q, time_of(p, p->picks[pick]), time_of(p, p->picks[other])) == 0;
}

static size_t tie_end(const picker *p, size_t pick)
{
    size_t end = pick + 1;
    while (end < p->count && are_tied(p, pick, end))
        end++;
    return end;
}

/* The cursor's position, if it lies in the tie of this pick; otherwise NULL. */
static const needle__position *position_in_tie(const picker *p, size_t pick)
{
    const needle__position *after = p->answer->after;
    bool inside = needle__paging_kind(p->answer) == NEEDLE__IN_TIE &&
                  needle__time_order(p->q, time_of(p, p->picks[pick]), after->time) == 0;
    return inside ? after : NULL;
}

static bool is_ordered_by_hash(const picker *p, size_t first, size_t end)
{
    const needle__position *after = position_in_tie(p, first);
    if (after && (after->floor > 0 || after->marks.count + end - first > NEEDLE__MOST_MARKED_ROWS))
        return true;
    return p->q->paging.continued && end - first > NEEDLE__MOST_MARKED_ROWS;
}

static void sort_long_ties(picker *p, placed_row *rows)
{
    for (size_t first = 0, end; first < p->count; first = end) {
        end = tie_end(p, first);
        if (!is_ordered_by_hash(p, first, end))
            continue;
        for (size_t i = first; i < end; i++)
            rows[i] = (placed_row){hash_of(p, p->picks[i]), p->picks[i], false};
        sort_picks(p->picks + first, rows + first, end - first);
    }
}

/* Whether rows are paged by their times and values, and not by their files. */
static bool pages_by_time(const needle_query *q)
{
    return q->options.order != NEEDLE_ORDER_STORED || (q->provider.is_view && q->paging.on);
}

static needle_status choose_rows(picker *p, bool timed, needle_error *err)
{
    needle_query *q = p->q;
    if (q->held.length > UINT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "a key has more than the limit of 2^32 rows to sort at once");
    NEEDLE__TRY(needle__filter_held(q, p->answer, timed, err));
    q->picks.size = q->next_pick = 0;
    if (!needle__buf_reserve(&q->picks, q->held.length * sizeof(uint32_t)))
        return needle__no_memory(err);
    p->picks = (uint32_t *)q->picks.data;
    if (q->options.order != NEEDLE_ORDER_STORED)
        p->times = needle__column_at(&q->held, &q->shape.time);

    bool continued = needle__paging_at_time(p->answer) || needle__answer_rows_ahead(p->answer) > 0;
    for (size_t row = 0; row < q->held.length; row++) {
        p->picks[p->count] = (uint32_t)row;
        p->count += q->matches.data[row] && !(continued && row >= q->trimmed_rows && has_passed(p, row));
    }
    q->picks.size = p->count * sizeof *p->picks;
    q->matches.size = q->trimmed_rows = 0;
    if (!pages_by_time(q) || p->count < 2)
        return NEEDLE_OK;

    placed_row *rows = needle__calloc(p->count, sizeof *rows);
    if (!rows)
        return needle__no_memory(err);
    if (p->times)
        sort_by_time(p, rows);
    if (q->paging.continued)
        sort_long_ties(p, rows);
    free(rows);
    return NEEDLE_OK;
}

/* Notes that the page ends after the first `count` picks. They hold the whole of their last tie, or at least
 * one more of its rows. */
static needle_status end_page(picker *p, size_t count, needle_error *err)
{
    NEEDLE__TRY(needle__paging_end_at(p->q, p->answer, time_of(p, p->picks[count - 1]), err));
    if (count == p->count || !are_tied(p, count - 1, count))
        return NEEDLE_OK;

    size_t first = count - 1;
    while (first > 0 && are_tied(p, first - 1, first))
        first--;
    const needle__position *after = position_in_tie(p, first);
    size_t own = count - first, earlier = after ? after->marks.count : 0;
    needle__page_mark *marks = needle__arena_alloc(&p->q->arena, own + earlier, sizeof *marks);
    if (!marks)
        return needle__no_memory(err);
    for (size_t i = 0; i < own; i++)
        marks[i] = (needle__page_mark){.hash = hash_of(p, p->picks[first + i]), .count = 1};
    for (size_t i = 0; i < earlier; i++)
        marks[own + i] = after->marks.items[i];
    needle__position *position = p->answer->reached;
    position->kind = NEEDLE__IN_TIE;
    if (is_ordered_by_hash(p, first, tie_end(p, first)))
        position->floor = marks[own - 1].hash;
    position->marks = needle__marks_order(marks, own + earlier, position->floor);
    return NEEDLE_OK;
}

static needle_status release_picker(picker *p, needle_status st, needle_error *err)
{
    st = st == NEEDLE_OK ? needle__buf_status(&p->scratch, err) : st;
    needle__buf_release(&p->scratch);
    return st;
}

needle_status needle__order_pick(needle_query *q, needle__answer *answer, const needle__unit *slice,
                                 needle_error *err)
{
    picker p = {.q = q, .answer = answer};
    needle_status st = choose_rows(&p, !slice || needle__unit_needs_time(q, slice), err);
    uint64_t allowed = NEEDLE__MIN(answer->quota, q->rows_left);
    if (st == NEEDLE_OK)
        st = needle__file_position_check(q, answer, false, err);
    bool hashed = st == NEEDLE_OK && needle__answer_is_hashed(answer);
    for (uint64_t i = answer->skip; hashed && i < p.count && i - answer->skip < allowed; i++)
        needle__file_position_add(answer, hash_of(&p, p.picks[i]));
    if (st == NEEDLE_OK && allowed > 0 && answer->skip < p.count && allowed <= p.count - answer->skip) {
        size_t count = answer->skip + allowed;
        if (!slice || pages_by_time(q))
            st = end_page(&p, count, err);
        else
            st = needle__paging_end_in(q, slice, p.picks[count - 1] + 1, err);
    }
    q->picks_answer = answer;
    return release_picker(&p, st, err);
}

/* The held rows that decide the page: its own, one more to show that it is cut short, and after a cursor
 * enough to show that its last tie is long. Returns SIZE_MAX if that is more than are held. */
static size_t deciding_rows(const needle_query *q, const needle__answer *answer)
{
    uint64_t allowed = NEEDLE__MIN(answer->quota, q->rows_left);
    if (allowed >= q->held.length || answer->skip >= q->held.length)
        return SIZE_MAX;
    return answer->skip + allowed + 1 + (q->paging.continued ? NEEDLE__MOST_MARKED_ROWS : 0);
}

static needle_status keep_first(picker *p, size_t count, needle_error *err)
{
    needle_query *q = p->q;
    needle__column best = {0};
    count = NEEDLE__MIN(count, p->count);
    needle_status st = needle__column_init(&best, &q->shape.work, err);
    if (st == NEEDLE_OK)
        st = needle__column_append_rows(&best, &q->held, p->picks, count, err);
    needle__column_release(&q->held);
    q->held = best;
    q->matches.size = q->trimmed_rows = count;
    memset(q->matches.data, 1, count);
    return st;
}

needle_status needle__order_trim(needle_query *q, needle__answer *answer, needle_error *err)
{
    size_t wanted = deciding_rows(q, answer);
    if (q->held.length / 2 < wanted ||
        (q->held.length < wanted * 2 + SURPLUS_ROWS && needle__column_bytes(&q->held) < SURPLUS_BYTES))
        return NEEDLE_OK;
    picker p = {.q = q, .answer = answer};
    needle_status st = choose_rows(&p, true, err);
    return release_picker(&p, st == NEEDLE_OK ? keep_first(&p, wanted, err) : st, err);
}

needle_status needle__order_derived(needle_query *q, needle__answer *answer, bool *ended, needle_error *err)
{
    bool first_are_best = q->options.order == NEEDLE_ORDER_STORED && !q->paging.continued;
    if (!*ended && q->paging.on && first_are_best) {
        size_t matching = 0;
        NEEDLE__TRY(needle__filter_held(q, answer, true, err));
        for (size_t row = 0; row < q->held.length; row++)
            matching += q->matches.data[row];
        *ended = matching >= deciding_rows(q, answer);
    }
    if (!*ended && pages_by_time(q))
        return needle__order_trim(q, answer, err);
    return needle__order_pick(q, answer, NULL, err);
}
