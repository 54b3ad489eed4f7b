#include "index/follow/row_sample.h"

#include "base/hash.h"
#include "column/names.h"
#include "column/text.h"
#include "column/value_hash.h"
#include "parquet/scan.h"

enum { BATCH_BYTES = 256 << 10, ROWS_AT_ONCE = 256 };

typedef void (*hash_visitor)(void *context, uint64_t hash);

/* A rewrite may change the unit of a timestamp, as Spark does with INT96. */
static uint64_t hash_cell(const needle__column *column, size_t row, uint64_t seed)
{
    if (column->field->type != NEEDLE__TIMESTAMP)
        return needle__value_hash(column, row, seed);
    uint64_t ns = (uint64_t)needle__column_int(column, row) * (uint64_t)needle__time_unit_ns(column->field);
    return needle__hash(&ns, sizeof ns, seed);
}

static void visit_rows(const needle__column *batch, size_t first, size_t count, hash_visitor visit,
                       void *context)
{
    uint64_t hashes[ROWS_AT_ONCE] = {0};
    for (size_t i = 0; i < batch->field->child_count; i++) {
        const needle__column *column = &batch->children[i];
        uint64_t seed = needle__name_hash(column->field->name);
        for (size_t row = 0; row < count; row++) {
            if (!needle__column_is_null(column, first + row))
                hashes[row] += hash_cell(column, first + row, seed);
        }
    }
    for (size_t row = 0; row < count; row++)
        visit(context, hashes[row]);
}

static needle_status select_all(needle__scan *scan, needle_error *err)
{
    size_t count = needle__scan_schema(scan)->root.child_count;
    size_t *columns = needle__calloc(count, sizeof *columns);
    if (!columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++)
        columns[i] = i;
    needle_status st = needle__scan_select(scan, columns, count, false, err);
    free(columns);
    return st;
}

static needle_status visit_file(const needle__job *job, const needle__source_file *file, uint64_t rows,
                                hash_visitor visit, void *context, needle_error *err)
{
    needle__scan *scan;
    NEEDLE__TRY(needle__scan_open(job->store, file->uri, &file->identity, &job->control, &scan, err));
    needle_status st = select_all(scan, err);
    if (st == NEEDLE_OK)
        needle__scan_spare_memory(scan, BATCH_BYTES);
    for (uint64_t read = 0; st == NEEDLE_OK && read < rows;) {
        needle__column *batch;
        st = needle__scan_next(scan, &batch, err);
        if (st != NEEDLE_OK || !batch)
            break;
        read += batch->length;
        for (size_t first = 0; first < batch->length; first += ROWS_AT_ONCE)
            visit_rows(batch, first, NEEDLE__MIN(batch->length - first, ROWS_AT_ONCE), visit, context);
    }
    needle__scan_close(scan);
    return st;
}

typedef struct {
    needle__row_sample *sample;
    uint64_t least_repeated;
} sampling;

static void keep_if_small(void *context, uint64_t hash)
{
    sampling *s = context;
    needle__row_sample *sample = s->sample;
    sample->rows_read++;
    size_t at = sample->count;
    while (at > 0 && sample->hashes[at - 1] > hash)
        at--;
    if (at > 0 && sample->hashes[at - 1] == hash) {
        s->least_repeated = NEEDLE__MIN(s->least_repeated, hash);
    } else if (at < NEEDLE__SAMPLE_ROWS) {
        sample->count += sample->count < NEEDLE__SAMPLE_ROWS;
        memmove(&sample->hashes[at + 1], &sample->hashes[at], (sample->count - 1 - at) * sizeof hash);
        sample->hashes[at] = hash;
    }
}

needle_status needle__row_sample_take(const needle__job *job, const needle__source_file *file, uint64_t rows,
                                      needle__row_sample *out, needle_error *err)
{
    *out = (needle__row_sample){0};
    sampling s = {out, UINT64_MAX};
    NEEDLE__TRY(visit_file(job, file, rows, keep_if_small, &s, err));
    out->repeats = out->count > 0 && s.least_repeated <= out->hashes[out->count - 1];
    return NEEDLE_OK;
}

typedef struct needle__sought_row {
    uint64_t hash;
    needle__row_sample *sample;
    uint32_t bit;
    bool seen;
} sought_row;

static int compare_hashes(const void *left, const void *right)
{
    const sought_row *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

needle_status needle__row_search_init(needle__row_search *s, needle__row_sample *const *samples, size_t count,
                                      needle_error *err)
{
    *s = (needle__row_search){needle__calloc(count * NEEDLE__SAMPLE_ROWS, sizeof *s->rows), 0};
    if (!s->rows)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        samples[i]->hit = 0;
        for (size_t row = 0; row < samples[i]->count; row++)
            s->rows[s->count++] = (sought_row){samples[i]->hashes[row], samples[i], 1U << row, false};
    }
    qsort(s->rows, s->count, sizeof *s->rows, compare_hashes);
    return NEEDLE_OK;
}

/* The position of the first row whose hash is not below this one. */
static size_t lower_bound(const needle__row_search *s, uint64_t hash)
{
    size_t low = 0;
    for (size_t high = s->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (s->rows[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void mark_if_sought(void *context, uint64_t hash)
{
    const needle__row_search *s = context;
    for (size_t i = lower_bound(s, hash); i < s->count && s->rows[i].hash == hash && !s->rows[i].seen; i++) {
        sought_row *row = &s->rows[i];
        row->seen = true;
        row->sample->found |= row->bit;
        row->sample->hit |= row->bit;
    }
}

needle_status needle__row_search_mark(needle__row_search *s, const needle__job *job,
                                      const needle__source_file *file, needle_error *err)
{
    return visit_file(job, file, UINT64_MAX, mark_if_sought, s, err);
}

typedef struct {
    const needle__row_search *search;
    const needle__row_sample *own;
    bool any;
} screening;

static void note_if_foreign(void *context, uint64_t hash)
{
    screening *screen = context;
    const needle__row_search *s = screen->search;
    for (size_t i = lower_bound(s, hash); !screen->any && i < s->count && s->rows[i].hash == hash; i++)
        screen->any = s->rows[i].sample != screen->own;
}

needle_status needle__row_search_any(const needle__row_search *s, const needle__job *job,
                                     const needle__source_file *file, const needle__row_sample *own,
                                     bool *out, needle_error *err)
{
    screening screen = {s, own, false};
    needle_status st = visit_file(job, file, UINT64_MAX, note_if_foreign, &screen, err);
    *out = screen.any;
    return st;
}
