/* Turning the batches of one file into pieces and a dictionary entry. */
#include <inttypes.h>

#include "base/memory.h"
#include "index/build/column_binding.h"
#include "index/build/epoch_check.h"
#include "index/build/key_grouper.h"
#include "index/build/null_columns.h"

/* A tally that fits the processor's cache is faster than one that flushes less often. */
enum { SMALLEST_TALLY = 16 << 10, LARGEST_TALLY = 32 << 20 };
enum { RUNS_AT_ONCE = 32, KEY_BYTES_AT_ONCE = 64 << 10 };

/* Rows of the batch that share a key. `key.next` is NULL for a null. */
typedef struct {
    needle__bytes key;
    uint64_t hash;
    size_t first, end;
} keyed_run;

struct needle__row_indexer {
    needle__builder *builder;
    const needle__settings *settings;
    uint64_t file;
    const needle__partition_value *values;
    size_t value_count;
    needle__row_ranges deleted;
    needle__binding binding;
    needle__file_record record; /* `rows` counts those fed so far */
    needle__time_span times;
    needle__buf key, scratch;
    needle__buf shown; /* runs of the batch that dimensions index, counted from its start */
    size_t tally_count;
    needle__key_grouper tallies[]; /* of the keys, then of each dimension */
};

needle_status needle__row_indexer_open(needle__builder *builder, uint64_t file, const needle__field *schema,
                                       const needle__partition_value *values, size_t value_count,
                                       needle__row_ranges deleted, uint32_t flags, needle__row_indexer **out,
                                       needle_error *err)
{
    *out = NULL;
    const needle__indexing_rules *recipe = needle__builder_recipe(builder);
    const needle__job *job = needle__builder_job(builder);
    bool covering = recipe->settings->spec.covering != NULL;
    size_t tallies = 1 + recipe->settings->spec.dimension_count;
    NEEDLE__TRY(needle__builder_expect(builder, file, err));
    needle__row_indexer *feed = needle__calloc(1, sizeof *feed + tallies * sizeof(needle__key_grouper));
    if (!feed)
        return needle__no_memory(err);
    feed->builder = builder;
    feed->settings = recipe->settings;
    feed->file = file;
    feed->values = values;
    feed->value_count = value_count;
    feed->deleted = covering ? deleted : (needle__row_ranges){0};
    feed->record.flags = flags;
    feed->times = NEEDLE__NO_TIMES;
    feed->tally_count = tallies;

    size_t limit = NEEDLE__MIN(NEEDLE__MAX(job->memory_bytes / 8 / job->threads / tallies, SMALLEST_TALLY),
                               LARGEST_TALLY);
    for (size_t i = 0; i < tallies; i++)
        feed->tallies[i] = (needle__key_grouper){
            .builder = builder,
            .table = i == 0 ? NEEDLE__TABLE_KEYS : NEEDLE__TABLE_DIMENSIONS + i - 1,
            .file = file,
            .limit = limit,
            .covering_size = i == 0 && covering ? needle__covering_size(recipe->settings) : 0};
    needle_status st = needle__binding_open(&feed->binding, recipe, schema, values, value_count, err);
    if (st == NEEDLE_OK)
        *out = feed;
    else
        needle__row_indexer_close(feed);
    return st;
}

void needle__row_indexer_close(needle__row_indexer *feed)
{
    if (!feed)
        return;
    for (size_t i = 0; i < feed->tally_count; i++)
        needle__key_grouper_release(&feed->tallies[i]);
    needle__binding_close(&feed->binding);
    needle__buf_release(&feed->key);
    needle__buf_release(&feed->scratch);
    needle__buf_release(&feed->shown);
    free(feed);
}

/* Finds the next few runs from `row` on, so that the tally's cache misses for them overlap. Their keys last
 * until the next call. */
static needle_status next_runs(needle__row_indexer *feed, const needle__key_grouper *tally,
                               const needle__column *const *parts, size_t part_count, size_t row,
                               keyed_run *runs, size_t *count, needle_error *err)
{
    bool in_place = part_count == 1 && needle__field_is_bytes(parts[0]->field);
    feed->key.size = 0;
    size_t found = 0;
    for (; found < RUNS_AT_ONCE && row < parts[0]->length && feed->key.size < KEY_BYTES_AT_ONCE; found++) {
        keyed_run *run = &runs[found];
        size_t before = feed->key.size;
        *run = (keyed_run){.first = row, .end = needle__key_run_end(parts, part_count, row)};
        if (in_place && !needle__column_is_null(parts[0], row))
            run->key = needle__column_value(parts[0], row);
        else if (!in_place && needle__key_encode(parts, part_count, row, &feed->key))
            run->key = (needle__bytes){(const uint8_t *)"", feed->key.size - before};
        row = run->end;
    }
    NEEDLE__TRY(needle__buf_status(&feed->key, err));
    uint64_t hashes[RUNS_AT_ONCE] = {0};
    for (size_t i = 0, at = 0; i < found; i++) {
        if (!in_place && runs[i].key.left > 0) {
            runs[i].key.next = feed->key.data + at;
            at += runs[i].key.left;
        }
        runs[i].hash = hashes[i] = needle__key_hash(runs[i].key);
    }
    needle__key_grouper_expect(tally, hashes, found);
    *count = found;
    return NEEDLE_OK;
}

static inline void show(needle__row_indexer *feed, size_t first, size_t end)
{
    if (feed->tally_count == 1)
        return;
    needle__row_range *last =
        feed->shown.size ? (needle__row_range *)(void *)(feed->shown.data + feed->shown.size) - 1 : NULL;
    if (last && last->first + last->count == first)
        last->count += end - first;
    else
        needle__buf_append(&feed->shown, &(needle__row_range){first, end - first}, sizeof *last);
}

/* Adds some rows of a run. */
static inline needle_status add_rows(needle__row_indexer *feed, const keyed_run *run, size_t first,
                                     size_t end, needle_error *err)
{
    bool hidden = false;
    needle__covering *covering = NULL;
    if (run->key.next)
        NEEDLE__TRY(needle__key_grouper_add(feed->tallies, run->key, run->hash,
                                            (needle__row_range){feed->record.rows + first, end - first},
                                            &hidden, &covering, err));
    else
        feed->record.null_keys += end - first;
    if (!hidden)
        show(feed, first, end);
    if (!covering)
        return NEEDLE_OK;
    return needle__covering_add(feed->settings, covering, feed->binding.columns, first, end - first,
                                &feed->tallies->extremes, &feed->scratch, err);
}

static needle_status add_undeleted(needle__row_indexer *feed, const keyed_run *run, needle_error *err)
{
    uint64_t base = feed->record.rows;
    for (size_t first = run->first, at = needle__row_ranges_seek(feed->deleted, base + first);
         first < run->end; at++) {
        if (at == feed->deleted.count || feed->deleted.items[at].first >= base + run->end)
            return add_rows(feed, run, first, run->end, err);
        needle__row_range gone = feed->deleted.items[at];
        if (gone.first > base + first)
            NEEDLE__TRY(add_rows(feed, run, first, gone.first - base, err));
        first = gone.first + gone.count - base;
    }
    return NEEDLE_OK;
}

static needle_status add_keys(needle__row_indexer *feed, size_t length, needle_error *err)
{
    const needle__column *const *parts = feed->binding.columns;
    size_t part_count = feed->settings->spec.key_column_count;
    for (size_t i = 0; i < part_count; i++) {
        if (!parts[i])
            return add_undeleted(feed, &(keyed_run){.end = length}, err);
    }
    keyed_run runs[RUNS_AT_ONCE];
    for (size_t row = 0, count; row < length;) {
        NEEDLE__TRY(next_runs(feed, feed->tallies, parts, part_count, row, runs, &count, err));
        for (const keyed_run *run = runs; run < runs + count; row = run++->end)
            NEEDLE__TRY(feed->deleted.count > 0 ? add_undeleted(feed, run, err)
                                                : add_rows(feed, run, run->first, run->end, err));
    }
    return NEEDLE_OK;
}

/* Adds the rows of a run that are among those shown. *at moves on through them. */
static needle_status add_shown(const needle__row_indexer *feed, needle__key_grouper *tally,
                               const keyed_run *run, size_t *at, needle_error *err)
{
    const needle__row_range *shown = (const needle__row_range *)(const void *)feed->shown.data;
    for (; *at < feed->shown.size / sizeof *shown && shown[*at].first < run->end; ++*at) {
        size_t first = NEEDLE__MAX(shown[*at].first, run->first), stop = shown[*at].first + shown[*at].count;
        size_t end = NEEDLE__MIN(stop, run->end);
        needle__covering *none;
        bool hidden;
        if (first < end && run->key.next)
            NEEDLE__TRY(needle__key_grouper_add(tally, run->key, run->hash,
                                                (needle__row_range){feed->record.rows + first, end - first},
                                                &hidden, &none, err));
        if (stop > run->end)
            break;
    }
    return NEEDLE_OK;
}

static needle_status add_dimension(needle__row_indexer *feed, size_t number, needle_error *err)
{
    const needle__column *column = feed->binding.columns[needle__settings_dimension(feed->settings, number)];
    needle__key_grouper *tally = &feed->tallies[1 + number];
    keyed_run runs[RUNS_AT_ONCE];
    for (size_t row = 0, at = 0, count; column && row < column->length;) {
        NEEDLE__TRY(next_runs(feed, tally, &column, 1, row, runs, &count, err));
        for (const keyed_run *run = runs; run < runs + count; row = run++->end)
            NEEDLE__TRY(add_shown(feed, tally, run, &at, err));
    }
    return NEEDLE_OK;
}

needle_status needle__row_indexer_add(needle__row_indexer *feed, const needle__column *batch,
                                      needle_error *err)
{
    if (batch->length > INT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "a batch holds at most %d rows", INT32_MAX);
    NEEDLE__TRY(needle__binding_load(&feed->binding, batch, err));
    feed->shown.size = 0;
    NEEDLE__TRY(add_keys(feed, batch->length, err));
    NEEDLE__TRY(needle__buf_status(&feed->shown, err));
    for (size_t i = 0; i + 1 < feed->tally_count; i++)
        NEEDLE__TRY(add_dimension(feed, i, err));
    const needle__column *time = feed->binding.columns[needle__settings_time(feed->settings)];
    if (time && needle__builder_recipe(feed->builder)->judges_times)
        NEEDLE__TRY(needle__times_judge(feed->settings, time, &feed->record.flags, err));
    needle__time_span_add(&feed->times, feed->settings, time, 0,
                          time ? batch->length : NEEDLE__MIN(batch->length, 1));
    feed->record.rows += batch->length;
    return NEEDLE_OK;
}

needle_status needle__row_indexer_finish(needle__row_indexer *feed, const needle__mapped_file *file,
                                         needle_error *err)
{
    needle__file_record *record = &feed->record;
    if (record->rows != file->rows)
        return needle__fail(err, NEEDLE_ECORRUPT, "%" PRIu64 " rows were read, but the file claims %" PRIu64,
                            record->rows, file->rows);
    for (size_t i = 0; i < feed->tally_count; i++)
        NEEDLE__TRY(needle__key_grouper_flush(&feed->tallies[i], err));
    record->size = file->identity.size;
    record->mtime_ns = file->identity.mtime_ns;
    record->min_ms = feed->times.min_ms;
    record->max_ms = feed->times.max_ms;
    record->flags |= needle__map_has_checksums(file->map) ? NEEDLE__FILE_CHECKSUMS : 0;
    record->flags |= feed->times.nulls ? NEEDLE__FILE_NULL_TIMES : 0;
    bool null_columns;
    NEEDLE__TRY(needle__null_columns_exist(file->map, file->schema, &null_columns, err));
    record->flags |= null_columns ? NEEDLE__FILE_NULL_COLUMNS : 0;

    needle__buf *names = &feed->key, *schema = &feed->scratch;
    names->size = schema->size = 0;
    needle__names_encode(file->uri, file->identity.tag, feed->values, feed->value_count, names);
    needle__schema_encode(file->schema, schema);
    if (names->failed || schema->failed)
        return needle__no_memory(err);
    return needle__builder_add_file(feed->builder, feed->file, *record, needle__buf_bytes(names),
                                    needle__buf_bytes(schema), file->map, err);
}
