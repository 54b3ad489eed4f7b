#include "query/paging.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "query/cursor_format.h"

bool needle__paging_wanted(const needle_query_options *o)
{
    return o->after || o->limit || o->max_rows || o->flags & NEEDLE_QUERY_HAS_LIMIT;
}

static uint64_t mix_number(uint64_t hash, __int128 number)
{
    return needle__hash(&number, sizeof number, hash);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return text ? needle__hash(text, strlen(text), hash) : hash + 1;
}

static uint64_t mix_column(uint64_t hash, const needle__table *table, const needle__field *field)
{
    return table->match == NEEDLE__BY_ID ? mix_number(hash, field->id) : mix_text(hash, field->name);
}

/* An index has a name only where a daemon serves it, and a cursor is good in any interface. */
static uint64_t fingerprint_options(const needle_query *q)
{
    const needle_query_options *o = &q->options;
    const needle__table *table = q->provider.table;
    const char *texts[] = {q->provider.immutable ? o->table : NULL, o->where, o->dimension, o->range_start,
                           o->range_end};
    uint64_t numbers[] = {o->order, o->min_count, o->flags & NEEDLE_QUERY_PREFIX, o->column_count};
    uint64_t hash = mix_number(needle__hash(numbers, sizeof numbers, 0), q->since_ns);
    for (size_t i = 0; i < NEEDLE__COUNT(texts); i++)
        hash = mix_text(hash, texts[i]);
    for (size_t i = 0; i < o->column_count; i++)
        hash = mix_column(hash, table, &q->shape.output.children[i]);
    for (size_t i = 0; i < table->key_count; i++)
        hash = mix_column(hash, table, table->keys[i].field);
    needle_text tenant = table->tenant ? table->tenant->text : o->namespace_id;
    return tenant.data ? needle__hash(tenant.data, tenant.size, hash) : hash;
}

static uint64_t fingerprint_keys(const needle_query *q, const needle__answer *first, size_t count)
{
    uint64_t hash = q->paging.fingerprint;
    for (const needle__answer *answer = first; answer < first + count; answer++)
        hash = mix_number(needle__hash(answer->key.next, answer->key.left, hash), answer->until_ns);
    return hash;
}

/* A table whose columns have ids may gain a column that has a value in old rows, so the hash of a row keeps
 * to the columns of the first page. In plain files a new column is null in old rows. */
static uint32_t digest_columns(const needle_query *q, uint64_t count)
{
    const needle__table *table = q->provider.table;
    uint64_t hash = 0;
    for (size_t i = 0; table->match == NEEDLE__BY_ID && i < count && i < q->shape.output.child_count; i++)
        hash = mix_column(hash, table, &q->shape.output.children[i]);
    return (uint32_t)hash;
}

static needle_status adopt_cursor(needle_query *q, const needle__paging *given,
                                  needle__position *const *positions, needle_error *err)
{
    if (q->options.offset != 0 && q->options.offset != given->offset)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the cursor belongs to another query, whose offset was %" PRIu64
                            "; a cursor already lies past the offset, so leave it out",
                            given->offset);
    bool in_tie = false, by_time = q->options.order != NEEDLE_ORDER_STORED || q->provider.is_view;
    for (size_t i = 0; i < q->answer_count; i++) {
        needle__answer *answer = &q->answers[i];
        answer->after = positions[i];
        in_tie |= positions[i]->kind == NEEDLE__IN_TIE;
        if (by_time ? positions[i]->kind == NEEDLE__IN_FILE : needle__paging_at_time(answer))
            return needle__fail(err, NEEDLE_EINVAL, "the cursor belongs to another query");
    }
    q->paging.continued = true;
    q->paging.offset = given->offset;
    if (!in_tie || q->provider.table->match != NEEDLE__BY_ID)
        return NEEDLE_OK;
    if (digest_columns(q, given->hashed) != given->columns)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the table has lost or moved a column since the cursor was made; start again "
                            "without the cursor");
    q->paging.hashed = NEEDLE__MIN(given->hashed, q->paging.hashed);
    q->paging.columns = given->columns;
    return NEEDLE_OK;
}

needle_status needle__paging_begin(needle_query *q, needle_error *err)
{
    q->paging = (needle__paging){.on = needle__paging_wanted(&q->options), .offset = q->options.offset};
    if (!q->paging.on)
        return NEEDLE_OK;
    q->paging.fingerprint = fingerprint_options(q);
    q->paging.hashed = q->shape.output.child_count;
    q->paging.columns = digest_columns(q, q->paging.hashed);
    if (!q->options.after)
        return NEEDLE_OK;

    needle__paging given = {.fingerprint = fingerprint_keys(q, q->answers, q->answer_count)};
    needle__position **positions =
        (needle__position **)needle__arena_alloc(&q->arena, q->answer_count, sizeof(needle__position *));
    if (!positions)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__cursor_decode(q->options.after, &given, &q->arena, positions, q->answer_count, err));
    return adopt_cursor(q, &given, positions, err);
}

static int by_hash(const void *left, const void *right)
{
    const needle__passed *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

needle__passed *needle__paging_mark(const needle__position *position, uint64_t hash)
{
    if (position->mark_count == 0)
        return NULL;
    return bsearch(&(needle__passed){.hash = hash}, position->marks, position->mark_count,
                   sizeof(needle__passed), by_hash);
}

void needle__paging_set_marks(needle__position *position, needle__passed *marks, size_t count)
{
    size_t kept = 0;
    qsort(marks, count, sizeof *marks, by_hash);
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && marks[kept - 1].hash == marks[i].hash)
            marks[kept - 1].count += marks[i].count;
        else if (marks[i].hash >= position->floor)
            marks[kept++] = marks[i];
    }
    position->marks = marks;
    position->mark_count = kept;
}

/* The low half names the file, and the high half disguises a row's number. The file's checksum keeps a caller
 * from testing a guess at its path. */
static XXH128_hash_t hash_file(const needle__hit *hit)
{
    const needle__mapped_file *file = &needle__hit_origin(hit)->file;
    XXH128_hash_t hash = XXH3_128bits_withSeed(file->uri, strlen(file->uri),
                                               needle__map_file_checksum(file->map) + file->identity.size);
    hash.low64 >>= 64 - NEEDLE__MARK_BITS;
    return hash;
}

uint64_t needle__paging_rows_passed(const needle__answer *answer, const needle__hit *hit, bool *current)
{
    XXH128_hash_t hash = hash_file(hit);
    *current = hash.low64 == answer->after->file;
    if (!*current) {
        needle__passed *mark = needle__paging_mark(answer->after, hash.low64);
        if (mark)
            mark->met++;
        return mark ? hit->rows : 0;
    }
    const needle__hit *origin = needle__hit_origin(hit);
    uint64_t last = answer->after->row - hash.high64, passed = 0;
    for (size_t i = 0; i < origin->range_count && origin->row_ranges[i].first <= last; i++)
        passed += NEEDLE__MIN(origin->row_ranges[i].count - 1, last - origin->row_ranges[i].first) + 1;
    return passed;
}

needle_status needle__paging_check_files(const needle__answer *answer, bool found_current, needle_error *err)
{
    bool all_found = found_current;
    for (size_t i = 0; i < answer->after->mark_count; i++)
        all_found &= answer->after->marks[i].met == 1;
    if (all_found)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "the cursor has expired, because a file that its pages came from has been compacted or "
        "replaced; start again, with an order by time to get cursors that outlive compaction");
}

needle_status needle__paging_end_in(needle_query *q, const needle__unit *slice, uint64_t rows,
                                    needle_error *err)
{
    needle__answer *answer = slice->answer;
    const needle__row_range *row_range = slice->row_ranges;
    for (; rows > row_range->count; row_range++)
        rows -= row_range->count;
    needle__position *position = needle__arena_alloc(&q->arena, 1, sizeof *position);
    if (!position)
        return needle__no_memory(err);
    /* The marks of its files are made with the cursor, which few callers ask for. */
    *position = (needle__position){.kind = NEEDLE__IN_FILE, .row = row_range->first + rows - 1};
    answer->reached = position;
    answer->reached_hit = slice->hit;
    return NEEDLE_OK;
}

needle_status needle__paging_end_at(needle_query *q, needle__answer *answer, needle__row_time time,
                                    needle_error *err)
{
    needle__position position = {.kind = NEEDLE__PAST_TIME, .time = time};
    answer->reached = needle__arena_copy(&q->arena, &position, sizeof position);
    return answer->reached ? NEEDLE_OK : needle__no_memory(err);
}

/* A page reads on in the file of its cursor, and then takes the files that have not passed in their order. */
static const needle__position *name_files(const needle__answer *answer, needle__arena *arena)
{
    const needle__position *after = needle__paging_kind(answer) == NEEDLE__IN_FILE ? answer->after : NULL;
    needle__position *position = needle__arena_alloc(arena, 1, sizeof *position);
    needle__passed *marks = needle__arena_alloc(arena, answer->hits.count, sizeof *marks);
    if (!position || !marks)
        return NULL;
    XXH128_hash_t last = hash_file(answer->reached_hit);
    *position = (needle__position){.kind = NEEDLE__IN_FILE,
                                   .file = last.low64,
                                   .row = needle__hit_origin_row(answer->reached_hit, answer->reached->row) +
                                          last.high64};

    bool moved_on = !after || after->file != last.low64;
    const needle__hit *end = after ? answer->hits.items + answer->hits.count : answer->reached_hit;
    size_t count = 0;
    for (const needle__hit *hit = answer->hits.items; hit < end; hit++) {
        uint64_t hash = hash_file(hit).low64;
        bool passed_before = after && needle__paging_mark(after, hash);
        bool passed_here = moved_on && (hit < answer->reached_hit || (after && hash == after->file));
        if (passed_before || passed_here)
            marks[count++] = (needle__passed){hash, 1, 0};
    }
    needle__paging_set_marks(position, marks, count);
    return position;
}

/* Returns NULL when out of memory. `before` is the position of the key before, or NULL. */
static const needle__position *next_position(const needle__answer *answer, const needle__position *before,
                                             needle__arena *arena)
{
    static const needle__position start = {.kind = NEEDLE__AT_START}, end = {.kind = NEEDLE__AT_END};
    if (!answer->truncated) {
        /* A key that has never had a row may as well not have begun, which keeps a run of such keys whole. */
        bool unused = answer->rows == 0 && needle__paging_kind(answer) == NEEDLE__AT_START;
        return unused && before && before->kind == NEEDLE__AT_START ? &start : &end;
    }
    if (answer->reached)
        return answer->reached->kind == NEEDLE__IN_FILE ? name_files(answer, arena) : answer->reached;
    return answer->after ? answer->after : &start;
}

static bool has_next_page(const needle_query *q, const needle__answer *first, size_t count)
{
    bool more = false;
    for (const needle__answer *answer = first; answer < first + count; answer++) {
        if (answer->truncated && answer->quota > 0 && q->rows_left > 0)
            return false;
        more |= answer->truncated;
    }
    return more && (count == 1 || q->ended);
}

bool needle__paging_cursor(const needle_query *q, const needle__answer *first, size_t count, needle__buf *out)
{
    if (!has_next_page(q, first, count))
        return false;
    needle__arena arena = {0};
    const needle__position **positions =
        (const needle__position **)needle__arena_alloc(&arena, count, sizeof(needle__position *));
    bool made = positions != NULL;
    for (size_t i = 0; made && i < count; i++) {
        positions[i] = next_position(&first[i], i > 0 ? positions[i - 1] : NULL, &arena);
        made = positions[i] != NULL;
    }
    needle__paging paging = q->paging;
    paging.fingerprint = fingerprint_keys(q, first, count);
    if (made)
        needle__cursor_encode(&paging, positions, count, out);
    out->failed |= !made;
    needle__arena_release(&arena);
    return true;
}

void needle__paging_report(const needle_query *q, const needle__answer *first, size_t count, needle__buf *out)
{
    needle__json_next(out, "next");
    if (!has_next_page(q, first, count)) {
        needle__buf_text(out, "null");
        return;
    }
    needle__buf_byte(out, '"');
    needle__paging_cursor(q, first, count, out);
    needle__buf_byte(out, '"');
}
