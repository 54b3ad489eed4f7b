#include "query/lookahead.h"

#include "base/hash.h"
#include "base/helpers.h"
#include "base/memory.h"
#include "parquet/page/shared_input.h"
#include "query/read/read_tasks.h"
#include "query/slice.h"
#include "query/wave.h"

enum { MOST_UNITS = 16, MOST_UNIT_BYTES = 1 << 20 /* when decoded */ };
enum { LONG_DICTIONARIES = 256 << 10 /* stored bytes that are worth sharing */ };

/* The wave's input, which serves one unit at a time, as threads see it for one of the units. */
typedef struct {
    needle__shared_input shared; /* first, so that it can be cast */
    needle_query *query;
    const needle__unit *unit;
} wave_view;

typedef struct {
    needle__unit unit;
    uint64_t ranges_hash;
    needle__column rows;
    needle__local_input local;
    wave_view view;
} entry;

typedef struct needle__lookahead {
    pthread_mutex_t wave_lock;
    entry entries[MOST_UNITS];
    needle__file_read reads[MOST_UNITS];
    size_t count;
    size_t next; /* the first entry that is not taken */
} lookahead;

static void turn_wave(needle__shared_input *shared)
{
    const wave_view *view = (const wave_view *)shared;
    needle__read_wave_input(view->query, view->unit);
}

static needle__page_input *view_wave(needle_query *q, const needle__unit *unit, pthread_mutex_t *lock,
                                     wave_view *view)
{
    pthread_mutex_lock(lock);
    needle__page_input *input = needle__input_share(needle__read_wave_input(q, unit), lock, &view->shared);
    pthread_mutex_unlock(lock);
    view->shared.take_turn = turn_wave;
    view->query = q;
    view->unit = unit;
    return input;
}

void needle__lookahead_close(needle_query *q)
{
    if (!q->lookahead)
        return;
    for (size_t i = 0; i < q->lookahead->count; i++)
        needle__column_release(&q->lookahead->entries[i].rows);
    free(q->lookahead);
    q->lookahead = NULL;
}

static needle__reader_request request_for(needle_query *q, const needle__unit *unit,
                                          needle__page_input *input)
{
    return (needle__reader_request){.shape = &q->shape,
                                    .key = unit->answer->text,
                                    .hit = unit->hit,
                                    .row_ranges = unit->row_ranges,
                                    .range_count = unit->range_count,
                                    .rows = unit->rows,
                                    .with_time = needle__unit_needs_time(q, unit),
                                    .input = input,
                                    .control = &q->control,
                                    .threads = needle__query_threads(q)};
}

/* Whether a unit alone takes so long that two such would be worth sharing. */
static bool is_slow(needle_query *q, const needle__unit *unit)
{
    needle__page_input input = {.cache = q->provider.cache};
    if (input.cache)
        input.key = needle__mapped_cache_key(&unit->hit->file);
    needle__column outline = {.field = &q->shape.work};
    needle__file_read read = {request_for(q, unit, &input), &outline};
    return needle__read_tasks_list(q->reader, &read, 1).total_ns >= NEEDLE__WORTH_SHARING_NS;
}

static bool is_small(needle_query *q, const needle__unit *unit)
{
    return needle__slice_row_cost(q, unit, unit->row_ranges->first).decoded <= MOST_UNIT_BYTES / unit->rows &&
           needle__slice_first_rows(q, unit) >= unit->rows;
}

/* Counts the next units that can be decoded together, and that no limit can make needless. It prepares the
 * index objects that hold their maps. */
static size_t count_units(needle_query *q, needle__place_fn place_of)
{
    const needle__unit *units = &q->units[q->next_unit];
    size_t most = NEEDLE__MIN(q->unit_count - q->next_unit, MOST_UNITS), count = 0;
    for (uint64_t rows = 0; count < most; rows += units[count++].rows) {
        const needle__unit *unit = &units[count];
        if (unit->answer != units->answer || rows >= NEEDLE__MIN(unit->answer->quota, q->rows_left) ||
            unit->hit->file.schema != units->hit->file.schema || place_of(q, unit) == NEEDLE__BYTES_NOT_NOW)
            break;
        needle__object_prepare(unit->hit->map_source);
        if (!is_small(q, unit))
            break;
    }
    return count;
}

static uint64_t hash_ranges(const needle__unit *unit)
{
    return needle__hash(unit->row_ranges, unit->range_count * sizeof *unit->row_ranges, 0);
}

static needle_status add_entry(needle_query *q, const needle__unit *unit, needle__bytes_place place)
{
    lookahead *l = q->lookahead;
    entry *e = &l->entries[l->count];
    e->unit = *unit;
    e->ranges_hash = hash_ranges(unit);
    needle__page_input *input = &e->local.input;
    if (place == NEEDLE__BYTES_IN_FILE)
        needle__local_begin(&e->local, unit->hit, !q->provider.immutable, q->provider.cache,
                            &unit->answer->traffic);
    else
        input = view_wave(q, unit, &l->wave_lock, &e->view);
    l->reads[l->count++] = (needle__file_read){request_for(q, unit, input), &e->rows};
    return needle__column_init(&e->rows, &q->shape.work, NULL);
}

/* Closes the entry's file, and checks that neither it nor its map has changed. */
static needle_status finish_entry(entry *e, needle_status st)
{
    if (e->local.file)
        st = needle__local_end(&e->local, st, NULL);
    st = needle__object_confirm(e->unit.hit->map_source, st, NULL);
    return st == NEEDLE_OK ? needle__column_commit(&e->rows, NULL, e->unit.rows, NULL) : st;
}

static needle_status decode_units(needle_query *q, size_t count, needle__place_fn place_of)
{
    lookahead *l = q->lookahead = needle__calloc(1, sizeof *l);
    if (!l)
        return NEEDLE_ENOMEM;
    l->wave_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    needle_status st = NEEDLE_OK;
    for (const needle__unit *unit = &q->units[q->next_unit]; st == NEEDLE_OK && l->count < count; unit++)
        st = add_entry(q, unit, place_of(q, unit));
    if (st == NEEDLE_OK && needle__read_tasks_list(q->reader, l->reads, count).total_ns == 0)
        st = NEEDLE_ENOMEM;
    if (st == NEEDLE_OK)
        st = needle__read_tasks_run(q->reader, l->reads, count, NULL);
    for (size_t i = 0; i < l->count; i++)
        st = finish_entry(&l->entries[i], st);
    return st;
}

void needle__lookahead_begin(needle_query *q, needle__place_fn place_of)
{
    if (q->lookahead || q->lookahead_ended || q->unit_done > 0 || q->next_unit + 1 >= q->unit_count)
        return;
    const needle__unit *unit = &q->units[q->next_unit];
    /* Expressions and the check of unverified keys work on the query's own batch. */
    bool possible =
        needle__query_threads(q) != 1 && !q->shape.operands && !needle__query_has(q, NEEDLE_QUERY_NO_VERIFY);
    if (possible && place_of(q, unit) == NEEDLE__BYTES_NOT_NOW)
        return;
    /* One quick unit stands for all, so that a quick lookup is estimated only once. */
    q->lookahead_ended = !possible || !is_slow(q, unit);
    if (q->lookahead_ended || !needle__helpers_available())
        return;
    size_t count = count_units(q, place_of);
    if (count < 2 || decode_units(q, count, place_of) == NEEDLE_OK)
        return;
    q->wave.wanted.count = 0; /* the units will ask for these again */
    q->lookahead_ended = true;
    needle__lookahead_close(q);
}

static bool has_rows(const entry *e, const needle__unit *slice)
{
    return e->unit.answer == slice->answer && e->unit.hit == slice->hit && e->unit.rows == slice->rows &&
           e->unit.filtered == slice->filtered && e->ranges_hash == hash_ranges(slice);
}

needle_status needle__lookahead_take(needle_query *q, const needle__unit *slice, needle__column *batch,
                                     bool *found, needle_error *err)
{
    lookahead *l = q->lookahead;
    *found = l && has_rows(&l->entries[l->next], slice);
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; *found && st == NEEDLE_OK && i < batch->field->child_count; i++)
        st = needle__column_append_slice(&batch->children[i], &l->entries[l->next].rows.children[i], 0,
                                         slice->rows, err);
    if (*found && st == NEEDLE_OK)
        st = needle__column_commit(batch, NULL, slice->rows, err);
    else if (*found && st != NEEDLE_ENOMEM)
        needle__column_truncate(batch, batch->length);
    if (!*found || ++l->next == l->count)
        needle__lookahead_close(q);
    return st;
}

typedef struct {
    needle_query *query;
    pthread_mutex_t wave_lock;
} dictionary_job;

static needle_status cache_dictionary(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)err;
    dictionary_job *job = context;
    const needle__fetched_dictionary *d = &job->query->wave.dictionaries[task];
    needle__reader *reader = worker == 0 ? job->query->reader : needle__reader_take();
    wave_view view;
    if (reader)
        needle__reader_warm(reader, view_wave(job->query, d->unit, &job->wave_lock, &view), d->ref, NULL);
    if (worker > 0)
        needle__reader_give_back(reader);
    return NEEDLE_OK;
}

void needle__lookahead_dictionaries(needle_query *q)
{
    size_t count = q->wave.dictionary_count;
    if (count == 0)
        return;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += q->wave.dictionaries[i].ref.page->stored_size;
    dictionary_job job = {q, PTHREAD_MUTEX_INITIALIZER};
    needle__helpers_run(count, bytes >= LONG_DICTIONARIES ? needle__query_threads(q) : 1, cache_dictionary,
                        &job, NULL);
    q->wave.dictionary_count = 0;
}
