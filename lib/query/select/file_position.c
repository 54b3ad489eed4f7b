#include "query/select/file_position.h"

#include "base/hash.h"
#include "base/memory.h"

enum { HISTORY_KEYS = 16 };     /* the most keys of a query that keeps histories */
enum { DIGESTED_ROWS = 65536 }; /* of one page; a larger result is a download, which hashing would slow */

static const needle__position *position_in_file(const needle__answer *answer)
{
    return answer->after && answer->after->kind == NEEDLE__IN_FILE ? answer->after : NULL;
}

/* The low half names the file, and the high half disguises a row's number. The file's checksum keeps a caller
 * from testing a guess at its path. */
static XXH128_hash_t hash_file(const needle__hit *hit)
{
    const needle__mapped_file *file = &needle__hit_origin(hit)->file;
    XXH128_hash_t hash = XXH3_128bits_withSeed(file->uri, strlen(file->uri),
                                               needle__map_file_checksum(file->map) + file->identity.size);
    hash.low64 = NEEDLE__MAX(hash.low64 >> (64 - NEEDLE__MARK_BITS), 1);
    return hash;
}

static bool has_its_files(const needle__answer *answer)
{
    const needle__position *after = answer->after;
    size_t found = 0;
    for (size_t i = 0; i < answer->hits.count; i++) {
        uint64_t hash = hash_file(&answer->hits.items[i]).low64;
        found += hash == after->file || needle__marks_find(after->marks, hash);
    }
    return found == after->marks.count + (after->file != 0);
}

static needle_status expired(needle_query *q, needle_error *err)
{
    q->failed_plainly = true;
    return needle__fail(err, NEEDLE_EINVAL,
                        "the cursor has expired, because the rows of its pages have been reordered or "
                        "deleted; start again, with an order by time to get cursors that never expire");
}

static bool has_digest(needle_query *q, needle__answer *answer)
{
    if (!answer->digest)
        answer->digest = needle__arena_alloc(&q->arena, 1, sizeof *answer->digest);
    return answer->digest != NULL;
}

/* Goes back to the start, with all rows of the history still to be met, or else with a replay. */
static needle_status rewind_position(needle_query *q, needle__answer *answer, needle_error *err)
{
    const needle__position *after = answer->after;
    needle__position start = {.kind = NEEDLE__IN_FILE,
                              .history = after->history,
                              .ahead = after->history,
                              .rows_ahead = needle__marks_total(after->history),
                              .returned = after->returned,
                              .digest = after->digest};
    if (after->history.count == 0) {
        if (after->returned == 0 ||
            __builtin_add_overflow(q->paging.offset, after->returned, &start.rows_ahead))
            return expired(q, err);
        if (!has_digest(q, answer))
            return needle__no_memory(err);
        answer->digest->to_replay = start.rows_ahead;
    }
    answer->after = needle__arena_copy(&q->arena, &start, sizeof start);
    return answer->after ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status start_digest(needle_query *q, needle__answer *answer, needle_error *err)
{
    const needle__position *after = position_in_file(answer);
    uint64_t rows = NEEDLE__MIN(answer->quota, answer->hit_rows);
    /* With a filter or time bounds, the index does not tell which key max_rows will cut short. */
    bool may_be_cut =
        answer->hit_rows > rows || (q->options.max_rows && (q->filter || q->key_filter || q->bounded));
    if ((after && after->returned == 0) || !may_be_cut || rows == 0 ||
        rows > DIGESTED_ROWS - q->paging.digested)
        return NEEDLE_OK;
    if (!has_digest(q, answer))
        return needle__no_memory(err);
    answer->digest->adding = true;
    q->paging.digested += rows;
    return NEEDLE_OK;
}

static needle_status start_history(needle_query *q, needle__answer *answer, needle_error *err)
{
    const needle__position *after = position_in_file(answer);
    needle__marks earlier = after ? after->history : (needle__marks){0};
    bool whole = after ? earlier.count > 0 : answer->skip == 0;
    bool may_be_cut = answer->hit_rows > answer->quota || q->answer_count > 1;
    if (!whole || !may_be_cut || q->answer_count > HISTORY_KEYS ||
        answer->quota > NEEDLE__MOST_MARKED_ROWS - needle__marks_total(earlier))
        return NEEDLE_OK;
    needle__position *position = needle__arena_alloc(&q->arena, 1, sizeof *position);
    needle__page_mark *items = needle__arena_alloc(&q->arena, earlier.count + answer->quota, sizeof *items);
    if (!position || !items)
        return needle__no_memory(err);
    for (size_t i = 0; i < earlier.count; i++)
        items[i] = earlier.items[i];
    *position = (needle__position){.kind = NEEDLE__IN_FILE, .history = {items, earlier.count}};
    answer->reached = position;
    return NEEDLE_OK;
}

needle_status needle__file_position_begin(needle_query *q, needle__answer *answer, needle_error *err)
{
    const needle__position *after = position_in_file(answer);
    bool awaits_replay = after && after->file == 0 && after->history.count == 0;
    if (awaits_replay || (after && !has_its_files(answer)))
        NEEDLE__TRY(rewind_position(q, answer, err));
    NEEDLE__TRY(start_digest(q, answer, err));
    return start_history(q, answer, err);
}

/* The hash of a row is a sum over its columns, so a plain sum would not notice values that changed rows. */
static uint64_t scramble(uint64_t hash)
{
    return needle__hash(&hash, sizeof hash, 0);
}

void needle__file_position_add(needle__answer *answer, uint64_t hash)
{
    needle__marks *history = needle__answer_history(answer);
    if (history)
        history->items[history->count++] = (needle__page_mark){.hash = hash, .count = 1};
    if (answer->digest)
        answer->digest->sum += scramble(hash);
}

bool needle__file_position_meet(needle__answer *answer, uint64_t hash, bool in_page)
{
    needle__digest *digest = answer->digest;
    if (!digest || digest->to_replay == 0)
        return needle__marks_meet(answer->after->ahead, hash, in_page);
    if (digest->to_replay-- <= answer->after->returned) /* the offset's rows come first, and have no digest */
        digest->replayed += scramble(hash);
    return true;
}

needle_status needle__file_position_check(needle_query *q, const needle__answer *answer, bool ended,
                                          needle_error *err)
{
    const needle__position *after = answer->after;
    if (!answer->digest || !after || after->rows_ahead == 0 || after->ahead.count > 0)
        return NEEDLE_OK;
    if (answer->digest->to_replay > 0)
        return ended && !answer->truncated ? expired(q, err) : NEEDLE_OK;
    return answer->digest->replayed == after->digest ? NEEDLE_OK : expired(q, err);
}

uint64_t needle__file_position_rows(const needle__answer *answer, const needle__hit *hit, bool *current)
{
    XXH128_hash_t hash = hash_file(hit);
    *current = hash.low64 == answer->after->file;
    if (!*current)
        return needle__marks_find(answer->after->marks, hash.low64) ? hit->rows : 0;
    const needle__hit *origin = needle__hit_origin(hit);
    uint64_t last = answer->after->row - hash.high64, passed = 0;
    for (size_t i = 0; i < origin->range_count && origin->row_ranges[i].first <= last; i++)
        passed += NEEDLE__MIN(origin->row_ranges[i].count - 1, last - origin->row_ranges[i].first) + 1;
    return passed;
}

needle_status needle__paging_end_in(needle_query *q, const needle__unit *slice, uint64_t rows,
                                    needle_error *err)
{
    needle__answer *answer = slice->answer;
    const needle__row_range *row_range = slice->row_ranges;
    for (; rows > row_range->count; row_range++)
        rows -= row_range->count;
    if (!answer->reached)
        answer->reached = needle__arena_alloc(&q->arena, 1, sizeof *answer->reached);
    if (!answer->reached)
        return needle__no_memory(err);
    /* The rest of the position is made with the cursor, which few callers ask for. */
    answer->reached->kind = NEEDLE__IN_FILE;
    answer->reached->row = row_range->first + rows - 1;
    answer->reached_hit = slice->hit;
    return NEEDLE_OK;
}

/* A page reads on in the file of its cursor, and then takes the files that have not passed in their order. */
static needle__marks list_passed_files(const needle__answer *answer, uint64_t last_file,
                                       needle__page_mark *items)
{
    const needle__position *after = position_in_file(answer);
    bool moved_on = !after || after->file != last_file;
    const needle__hit *end = after ? answer->hits.items + answer->hits.count : answer->reached_hit;
    size_t count = 0;
    for (const needle__hit *hit = answer->hits.items; hit < end; hit++) {
        uint64_t hash = hash_file(hit).low64;
        bool passed_before = after && needle__marks_find(after->marks, hash);
        bool passed_here = moved_on && (hit < answer->reached_hit || (after && hash == after->file));
        if (passed_before || passed_here)
            items[count++] = (needle__page_mark){.hash = hash, .count = 1};
    }
    return needle__marks_order(items, count, 0);
}

static needle__marks list_unspent(needle__marks ahead, needle__page_mark *items)
{
    size_t count = 0;
    for (size_t i = 0; i < ahead.count; i++) {
        const needle__page_mark *mark = &ahead.items[i];
        if (mark->spent < mark->count)
            items[count++] = (needle__page_mark){.hash = mark->hash, .count = mark->count - mark->spent};
    }
    return (needle__marks){items, count};
}

const needle__position *needle__file_position_finish(const needle__answer *answer, needle__arena *arena)
{
    needle__marks history = answer->reached->history;
    needle__marks ahead = position_in_file(answer) ? answer->after->ahead : (needle__marks){0};
    needle__position *position = needle__arena_alloc(arena, 1, sizeof *position);
    needle__page_mark *items =
        needle__arena_alloc(arena, history.count + ahead.count + answer->hits.count, sizeof *items);
    if (!position || !items)
        return NULL;
    for (size_t i = 0; i < history.count; i++)
        items[i] = history.items[i];
    XXH128_hash_t last = hash_file(answer->reached_hit);
    *position = (needle__position){
        .kind = NEEDLE__IN_FILE,
        .file = last.low64,
        .row = needle__hit_origin_row(answer->reached_hit, answer->reached->row) + last.high64,
        .history = needle__marks_order(items, history.count, 0),
        .ahead = list_unspent(ahead, items + history.count),
        .marks = list_passed_files(answer, last.low64, items + history.count + ahead.count)};
    if (answer->digest && answer->digest->adding) {
        const needle__position *after = position_in_file(answer);
        position->returned = answer->rows + (after ? after->returned : 0);
        position->digest = answer->digest->sum + (after ? after->digest : 0);
    }
    return position;
}
