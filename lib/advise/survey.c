#include "advise/survey.h"

#include "base/hash.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "query/lookup.h"

/* A survey ends early once it has passed one of these, but never before it has seen FEWEST_KEYS. */
enum {
    MOST_PLANNED_REQUESTS = 300000,
    MOST_RUN_REQUESTS = 2000,
    MOST_RUN_BYTES = 512 << 20,
    FEWEST_KEYS = 4
};
enum { MOST_RUN_KEYS = 150, KEYS_A_PREFETCH = 100 };

uint64_t needle__hit_partition(const needle__snapshot *snapshot, const needle__hit *hit)
{
    const char *uri = needle__hit_origin(hit)->file.uri, *name = strrchr(uri, '/');
    uint64_t hash = snapshot->registry.table_id && name ? needle__hash(uri, (size_t)(name - uri), 0) : 0;
    for (size_t i = 0; i < hit->constant_count; i++) {
        needle_text text = hit->constants[i].text;
        hash = needle__hash(text.data, text.size, hash + 2 * hit->constants[i].column + !text.data);
    }
    return hash;
}

needle_status needle__workload_draw(needle__workload *workload, needle_index *index, size_t count,
                                    needle__arena *arena, needle_error *err)
{
    char *text;
    json_t *report;
    NEEDLE__TRY(needle_index_sample(index, count, 1, &text, err));
    needle_status st = needle__json_load(text, strlen(text), JSON_ALLOW_NUL, &report, NULL, err);
    free(text);
    NEEDLE__TRY(st);
    const json_t *drawn = json_object_get(report, "keys");
    needle_text *keys = needle__arena_alloc(arena, json_array_size(drawn), sizeof *keys);
    bool copied = keys != NULL;
    for (size_t i = 0; copied && i < json_array_size(drawn); i++) {
        const json_t *key = json_array_get(drawn, i);
        keys[i].size = json_string_length(key);
        keys[i].data = needle__arena_copy(arena, json_string_value(key), keys[i].size);
        copied = keys[i].data != NULL;
    }
    workload->keys = keys;
    workload->key_count = json_array_size(drawn);
    json_decref(report);
    return copied ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__workload_start(const needle__workload *workload, size_t key, needle_query **out,
                                     needle_error *err)
{
    needle_query_options options = workload->options;
    if (options.goal == NEEDLE_PLAN_AUTO)
        options.goal = NEEDLE__PLAN_AS_REMOTE;
    const needle_text *text = &workload->keys[key];
    bool range = options.range_start || options.range_end;
    NEEDLE__TRY(needle__snapshot_lookup(workload->snapshot, text, range ? 0 : 1, &options, out, err));
    (*out)->provider.cache = NULL;
    (*out)->provider.owner.name = NULL; /* which turns the row cache off */
    const needle__hits *hits = &(*out)->answers->hits;
    for (size_t i = 0; i < hits->count; i++)
        hits->items[i].mapped = NULL; /* on a store, included rows take a request too */
    return NEEDLE_OK;
}

static int by_number(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Counts the different numbers in a buffer of uint64, and releases it. */
static needle_status count_distinct(needle__buf *numbers, double *sum, needle_error *err)
{
    needle_status st = needle__buf_status(numbers, err);
    uint64_t *items = (uint64_t *)(void *)numbers->data;
    size_t count = numbers->size / sizeof *items;
    if (count > 1)
        qsort(items, count, sizeof *items, by_number);
    for (size_t i = 0; i < count; i++)
        *sum += i == 0 || items[i] != items[i - 1];
    needle__buf_release(numbers);
    return st;
}

static void note_file(needle__buf *files, const char *uri)
{
    uint64_t hash = needle__hash(uri, strlen(uri), 0);
    needle__buf_append(files, &hash, sizeof hash);
}

static needle_status count_units(const needle_query *q, needle__lookup_cost *sum, needle_error *err)
{
    needle__buf files = {0}, partitions = {0};
    uint64_t rows = 0;
    for (size_t i = 0; i < q->unit_count; i++) {
        uint64_t partition = needle__hit_partition(q->provider.self, q->units[i].hit);
        needle__buf_append(&partitions, &partition, sizeof partition);
        note_file(&files, q->units[i].hit->file.uri);
        rows += q->units[i].rows;
        sum->lake_units += !q->units[i].hit->origin;
    }
    sum->rows += (double)NEEDLE__MIN(rows, q->answers->quota);
    sum->found += q->unit_count > 0;
    needle_status st = count_distinct(&files, &sum->files, err);
    needle_status other = count_distinct(&partitions, &sum->partitions, err);
    return st == NEEDLE_OK ? other : st;
}

static needle_status plan_lookup(needle_query *q, needle__lookup_cost *sum, needle_error *err)
{
    char *text;
    json_t *plan;
    NEEDLE__TRY(count_units(q, sum, err));
    NEEDLE__TRY(needle_query_explain(q, &text, err));
    needle_status st = needle__json_load(text, strlen(text), JSON_ALLOW_NUL, &plan, NULL, err);
    free(text);
    NEEDLE__TRY(st);
    sum->requests += json_number_value(json_object_get(plan, "estimated_range_gets"));
    sum->bytes += json_number_value(json_object_get(plan, "estimated_bytes"));
    json_decref(plan);
    return NEEDLE_OK;
}

static needle_status fetch_wave(needle_query *q, needle__lookup_cost *sum, needle__buf *files,
                                needle_error *err)
{
    const needle_range *ranges;
    size_t count;
    NEEDLE__TRY(needle_query_plan(q, &ranges, &count, err));
    sum->requests += (double)count;
    for (size_t i = 0; i < count; i++) {
        sum->bytes += (double)ranges[i].size;
        note_file(files, ranges[i].file->uri);
    }
    return needle_query_fetch(q, err);
}

static needle_status run_lookup(needle_query *q, needle__lookup_cost *sum, needle_error *err)
{
    needle__buf files = {0};
    needle_status st = NEEDLE_OK;
    for (needle_step step = NEEDLE_STEP_BATCH; st == NEEDLE_OK && step != NEEDLE_STEP_END;) {
        struct ArrowArray batch;
        st = needle_query_decode(q, &batch, &step, err);
        if (st == NEEDLE_OK && step == NEEDLE_STEP_NEED_MORE)
            st = fetch_wave(q, sum, &files, err);
        if (batch.release) {
            sum->rows += (double)batch.length;
            batch.release(&batch);
        }
    }
    needle_status counted = count_distinct(&files, &sum->files, st == NEEDLE_OK ? err : NULL);
    return st == NEEDLE_OK ? counted : st;
}

/* One lookup of many keys mirrors their postings in a few round trips. */
static needle_status prefetch(const needle__workload *workload, size_t first, needle_error *err)
{
    size_t count = NEEDLE__MIN(workload->key_count - first, KEYS_A_PREFETCH);
    if (!workload->snapshot->state.object.remote || first % KEYS_A_PREFETCH != 0 || count < 2)
        return NEEDLE_OK;
    needle_query *q;
    NEEDLE__TRY(needle__snapshot_lookup(workload->snapshot, workload->keys + first, count, &workload->options,
                                        &q, err));
    needle_query_close(q);
    return NEEDLE_OK;
}

static double scale(double planned, double run_sample, double planned_sample)
{
    return planned_sample > 0 ? planned * run_sample / planned_sample : planned;
}

/* A plan must assume that every row passes the filter and the time bounds, and that a limit ends nothing
 * early. So the lookups that were run correct the plans of all, in proportion. */
needle_status needle__survey(const needle__workload *workload, needle__survey_result *out, needle_error *err)
{
    const needle_query_options *o = &workload->options;
    bool running = o->where || o->since || o->until || o->order != NEEDLE_ORDER_STORED ||
                   o->goal == NEEDLE_PLAN_FEWEST_BYTES;
    out->remote_lake = false;
    needle__lookup_cost planned = {0}, planned_sample = {0}, run = {0};
    size_t most = NEEDLE__MIN(workload->key_count, NEEDLE__SURVEY_KEYS);
    for (out->keys = 0; out->keys < most; out->keys++) {
        if (out->keys >= FEWEST_KEYS && planned.requests > MOST_PLANNED_REQUESTS)
            break;
        needle_query *q;
        NEEDLE__TRY(prefetch(workload, out->keys, err));
        NEEDLE__TRY(needle__workload_start(workload, out->keys, &q, err));
        if (q->unit_count > 0)
            out->remote_lake = !needle__uri_is_local(needle__hit_origin(q->units->hit)->file.uri);
        double rows_before = planned.rows;
        needle_status st = plan_lookup(q, &planned, err);
        out->rows[out->keys] = planned.rows - rows_before;
        if (st == NEEDLE_OK && running) {
            st = run_lookup(q, &run, err);
            planned_sample = planned;
            running = out->keys < MOST_RUN_KEYS;
            running &=
                out->keys < FEWEST_KEYS || (run.requests < MOST_RUN_REQUESTS && run.bytes < MOST_RUN_BYTES);
        }
        needle_query_close(q);
        NEEDLE__TRY(st);
    }
    double count = (double)NEEDLE__MAX(out->keys, 1);
    for (size_t i = 0; i < out->keys; i++)
        out->rows[i] = scale(out->rows[i], run.rows, planned_sample.rows);
    out->mean = (needle__lookup_cost){
        .requests = scale(planned.requests, run.requests, planned_sample.requests) / count,
        .bytes = scale(planned.bytes, run.bytes, planned_sample.bytes) / count,
        .files = scale(planned.files, run.files, planned_sample.files) / count,
        .partitions = scale(planned.partitions, run.files, planned_sample.files) / count,
        .lake_units = planned.lake_units / count,
        .found = planned.found / count,
        .rows = scale(planned.rows, run.rows, planned_sample.rows) / count};
    return NEEDLE_OK;
}
