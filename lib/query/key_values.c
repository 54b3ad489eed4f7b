#include "query/key_values.h"

#include <assert.h>

#include "base/memory.h"
#include "query/query.h"
#include "query/stages.h"

typedef struct {
    const needle__key_source *source;
    needle__hits hits;
    needle__row_key_fn visit;
    void *context;
    const char *names[1 + NEEDLE__MAX_OPERANDS]; /* of the columns to read */
    size_t name_count;
    size_t slots[1 + NEEDLE__MAX_OPERANDS]; /* each operand's position among those */
    needle__buf key;

    /* The row that is number `position` among those of all hits. */
    uint64_t position;
    size_t hit, range;
    uint64_t offset;
} value_reader;

static void choose_columns(value_reader *r, const needle__field *schema)
{
    for (size_t i = 0; i < r->source->definition->operand_count; i++) {
        const needle__path *path = &r->source->operands[i].path;
        if (!path->field)
            continue;
        const char *name = schema->children[path->steps[0]].name;
        while (r->slots[i] < r->name_count && r->names[r->slots[i]] != name)
            r->slots[i]++;
        if (r->slots[i] == r->name_count)
            r->names[r->name_count++] = name;
    }
}

/* Moves on to a position, and gives that row's number in its file. */
static uint64_t row_at(value_reader *r, uint64_t position)
{
    r->offset += position - r->position;
    r->position = position;
    for (;;) {
        assert(r->hit < r->hits.count);
        const needle__hit *hit = &r->hits.items[r->hit];
        if (r->offset < hit->row_ranges[r->range].count)
            return hit->row_ranges[r->range].first + r->offset;
        r->offset -= hit->row_ranges[r->range++].count;
        if (r->range == hit->range_count) {
            r->hit++;
            r->range = 0;
        }
    }
}

static needle_status visit_batch(value_reader *r, const needle__column *batch, uint64_t base,
                                 needle__element_room *room, needle_error *err)
{
    const needle__column *columns[1 + NEEDLE__MAX_OPERANDS];
    needle__elements elements;
    for (size_t i = 0; i < r->source->definition->operand_count; i++)
        columns[i] = &batch->children[r->slots[i]];
    NEEDLE__TRY(needle__key_source_eval(room, r->source, columns, batch->length, &elements, err));
    for (size_t i = 0; elements.values && i < elements.values->length; i++) {
        r->key.size = 0;
        if (!needle__key_encode(&elements.values, 1, i, &r->key))
            continue;
        NEEDLE__TRY(needle__buf_status(&r->key, err));
        uint64_t row = row_at(r, base + needle__elements_row(&elements, i));
        NEEDLE__TRY(r->visit(r->context, r->hit, row, needle__buf_bytes(&r->key), err));
    }
    return NEEDLE_OK;
}

static needle_status visit_batches(value_reader *r, needle__batches batches, needle_error *err)
{
    for (uint64_t base = 0;;) {
        needle__column *batch;
        NEEDLE__TRY(batches.next(batches.self, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        needle__element_room room = {0};
        needle_status st = visit_batch(r, batch, base, &room, err);
        needle__element_room_release(&room);
        NEEDLE__TRY(st);
        base += batch->length;
    }
}

static needle_status aim_query(needle_query *q, const needle__key_values_request *request, needle__hits hits)
{
    q->provider = *request->provider;
    q->provider.release = NULL;
    q->provider.advise = NULL;
    if (request->control)
        q->control = *request->control;
    NEEDLE__TRY(needle__query_prepare(q, NULL, NULL, 0, &q->failure));
    q->answers->hits = hits;
    return NEEDLE_OK;
}

needle_status needle__key_values_read(const needle__key_values_request *request, needle__hits hits,
                                      needle__row_key_fn visit, void *context, needle_error *err)
{
    value_reader r = {.source = request->source, .hits = hits, .visit = visit, .context = context};
    choose_columns(&r, request->provider->table->schema);
    needle_query_options options = {
        .struct_size = sizeof options, .columns = r.names, .column_count = r.name_count};
    if (request->options) {
        options.goal = request->options->goal;
        options.threads = request->options->threads;
        options.flags = request->options->flags & NEEDLE_QUERY_NO_VERIFY;
    }
    needle_query *q;
    NEEDLE__TRY(needle__query_new(&options, &q, err));
    NEEDLE__TRY(needle__query_launch(q, aim_query(q, request, hits), &q, err));
    needle__batches batches = needle__query_batches(q);
    needle_status st = visit_batches(&r, batches, err);
    if (request->traffic)
        needle__traffic_add(request->traffic, &q->answers->traffic);
    batches.close(batches.self);
    needle__buf_release(&r.key);
    return st;
}

/* One row range of an unconfirmed hit. */
typedef struct {
    needle__row_range rows;
    size_t hit; /* among the unconfirmed */
} claim;

typedef struct {
    needle__hit *hit;
    needle__key_interval wanted;
    bool one_key;     /* only the interval's `low` is wanted */
    needle__buf kept; /* the row ranges that have passed */
} suspect;

typedef struct {
    suspect *suspects; /* those of one file stand together */
    size_t suspect_count;
    claim *claims;      /* by file and first row */
    size_t *claim_ends; /* for each of `files` */
    needle__hits files; /* one hit for each file, with the rows of all its claims */

    /* The claims of the file at hand that have begun, and have not been seen to end. */
    size_t file, next_claim;
    size_t *open;
    size_t open_count;
} confirmation;

static int compare_files(const void *left, const void *right)
{
    const suspect *a = left, *b = right;
    return strcmp(a->hit->file.uri, b->hit->file.uri);
}

static int compare_claims(const void *left, const void *right)
{
    const claim *a = left, *b = right;
    return (a->rows.first > b->rows.first) - (a->rows.first < b->rows.first);
}

/* Lists the unconfirmed hits in `out`, unless that is NULL, and counts them. */
static size_t list_suspects(needle_query *q, const needle__key_interval *intervals, suspect *out)
{
    size_t count = 0;
    for (size_t i = 0; i < q->answer_count; i++) {
        needle__hits hits = q->answers[i].hits;
        for (needle__hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
            if (out && hit->unconfirmed)
                out[count] =
                    (suspect){hit,
                              intervals ? intervals[i] : (needle__key_interval){.low = q->answers[i].key},
                              !intervals,
                              {0}};
            count += hit->unconfirmed;
        }
    }
    return count;
}

/* Makes the claims of the suspects from `first` to `end`, and the one hit that reads all their rows. */
static void join_file(confirmation *c, size_t first, size_t end, needle__row_range *row_ranges)
{
    size_t start = c->files.count > 0 ? c->claim_ends[c->files.count - 1] : 0, next = start;
    for (size_t i = first; i < end; i++) {
        for (size_t k = 0; k < c->suspects[i].hit->range_count; k++)
            c->claims[next++] = (claim){c->suspects[i].hit->row_ranges[k], i};
    }
    qsort(c->claims + start, next - start, sizeof *c->claims, compare_claims);
    for (size_t i = start; i < next; i++)
        row_ranges[i] = c->claims[i].rows;
    c->claim_ends[c->files.count] = next;
    needle__hit *hit = &c->files.items[c->files.count++];
    *hit = *c->suspects[first].hit;
    hit->row_ranges = row_ranges + start;
    hit->range_count = needle__row_ranges_join(row_ranges + start, next - start);
    hit->rows = needle__row_ranges_rows((needle__row_ranges){hit->row_ranges, hit->range_count});
    hit->unconfirmed = false;
}

static needle_status join_files(confirmation *c, needle__arena *arena, needle_error *err)
{
    size_t claim_count = 0, file_count = 0;
    qsort(c->suspects, c->suspect_count, sizeof *c->suspects, compare_files);
    for (size_t i = 0; i < c->suspect_count; i++) {
        claim_count += c->suspects[i].hit->range_count;
        file_count += i == 0 || compare_files(&c->suspects[i - 1], &c->suspects[i]) != 0;
    }
    needle__row_range *row_ranges = needle__arena_alloc(arena, claim_count, sizeof *row_ranges);
    c->claims = needle__arena_alloc(arena, claim_count, sizeof *c->claims);
    c->open = needle__arena_alloc(arena, c->suspect_count, sizeof *c->open);
    c->claim_ends = needle__arena_alloc(arena, file_count, sizeof *c->claim_ends);
    c->files.items = needle__arena_alloc(arena, file_count, sizeof *c->files.items);
    if (!row_ranges || !c->claims || !c->open || !c->claim_ends || !c->files.items)
        return needle__no_memory(err);
    for (size_t first = 0, end; first < c->suspect_count; first = end) {
        for (end = first + 1;
             end < c->suspect_count && compare_files(&c->suspects[first], &c->suspects[end]) == 0;)
            end++;
        join_file(c, first, end, row_ranges);
    }
    return NEEDLE_OK;
}

static bool covers(const claim *c, uint64_t row)
{
    return row - c->rows.first < c->rows.count;
}

/* Leaves open exactly the claims on a row. Each suspect has at most one of them. */
static void open_claims(confirmation *c, size_t file, uint64_t row)
{
    size_t kept = 0;
    for (size_t i = 0; file == c->file && i < c->open_count; i++) {
        if (covers(&c->claims[c->open[i]], row))
            c->open[kept++] = c->open[i];
    }
    if (file != c->file)
        c->next_claim = c->claim_ends[file - 1];
    for (; c->next_claim < c->claim_ends[file] && c->claims[c->next_claim].rows.first <= row;
         c->next_claim++) {
        if (covers(&c->claims[c->next_claim], row))
            c->open[kept++] = c->next_claim;
    }
    c->file = file;
    c->open_count = kept;
}

static bool keep_row(needle__buf *kept, uint64_t row)
{
    needle__row_range *last = kept->size ? (needle__row_range *)(void *)(kept->data + kept->size) - 1 : NULL;
    if (!last || last->first + last->count < row)
        return needle__buf_append(kept, &(needle__row_range){row, 1}, sizeof *last);
    last->count = row + 1 - last->first;
    return true;
}

static needle_status judge_row(void *context, size_t file, uint64_t row, needle__bytes key, needle_error *err)
{
    confirmation *c = context;
    open_claims(c, file, row);
    for (size_t i = 0; i < c->open_count; i++) {
        suspect *s = &c->suspects[c->claims[c->open[i]].hit];
        bool wanted = s->one_key ? needle__bytes_compare(key, s->wanted.low) == 0
                                 : needle__key_interval_holds(&s->wanted, key);
        if (wanted && !keep_row(&s->kept, row))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

static needle_status narrow_hits(needle_query *q, const confirmation *c, needle_error *err)
{
    for (const suspect *s = c->suspects; s < c->suspects + c->suspect_count; s++) {
        needle__hit *hit = s->hit;
        hit->row_ranges = needle__arena_copy(&q->arena, s->kept.data, s->kept.size);
        if (!hit->row_ranges)
            return needle__no_memory(err);
        hit->range_count = s->kept.size / sizeof *hit->row_ranges;
        hit->rows = needle__row_ranges_rows((needle__row_ranges){hit->row_ranges, hit->range_count});
        hit->unconfirmed = false;
    }
    for (size_t i = 0; i < q->answer_count; i++)
        needle__hits_drop_empty(&q->answers[i].hits);
    return NEEDLE_OK;
}

needle_status needle__query_confirm(needle_query *q, const needle__key_source *source,
                                    const needle__key_interval *intervals, needle_error *err)
{
    confirmation c = {.suspect_count = list_suspects(q, intervals, NULL)};
    if (c.suspect_count == 0)
        return NEEDLE_OK;
    needle__arena scratch = {0};
    c.suspects = needle__arena_alloc(&scratch, c.suspect_count, sizeof *c.suspects);
    if (!c.suspects)
        return needle__no_memory(err);
    list_suspects(q, intervals, c.suspects);
    needle__key_values_request request = {&q->provider, source, &q->options, &q->control,
                                          &q->answers->traffic};
    needle_status st = join_files(&c, &scratch, err);
    if (st == NEEDLE_OK)
        st = needle__key_values_read(&request, c.files, judge_row, &c, err);
    if (st == NEEDLE_OK)
        st = narrow_hits(q, &c, err);
    for (size_t i = 0; i < c.suspect_count; i++)
        needle__buf_release(&c.suspects[i].kept);
    needle__arena_release(&scratch);
    q->started |= st != NEEDLE_OK; /* the failure may name a file, as one of decoding does */
    return st;
}
