/* Implements needle_iceberg_erase(). A task copies the other live rows of one data file, in their order. The
 * job ends when a fresh base has no data file that holds a key, so rows that arrive meanwhile go too. */
#include "base/json.h"
#include "base/memory.h"
#include "iceberg_rewrite/deleted_entries.h"
#include "iceberg_rewrite/history.h"
#include "iceberg_rewrite/output.h"
#include "iceberg_rewrite/reader.h"
#include "iceberg_rewrite/rounds.h"

enum { MOST_COMMITS = 20 };
enum { BATCH_SHARE = 32, SMALLEST_BATCH = 64 << 10, LARGEST_BATCH = 4 << 20 };

typedef struct {
    needle__ice_job job;
    needle__ice_holders holders;
    needle__buf files; /* the paths of those that were rewritten, as JSON items */
} eraser;

static bool has_task(const needle__ice_job *job, size_t kept, const char *path)
{
    for (size_t i = 0; i < kept; i++) {
        if (strcmp(job->tasks[i].paths[0], path) == 0)
            return true;
    }
    return false;
}

static needle_status any_dangling_holder(const eraser *e, bool *out, needle_error *err)
{
    const needle__ice_base *base = &e->job.base;
    needle__buf dangling = {0};
    bool *leaving = needle__calloc(base->files.data_count + 1, sizeof *leaving);
    needle_status st =
        leaving ? needle__ice_base_dangling(base, leaving, &dangling, err) : needle__no_memory(err);
    const needle__ice_entry *entries = (const needle__ice_entry *)(void *)dangling.data;
    for (size_t i = 0; i < dangling.size / sizeof *entries; i++)
        *out |= needle__ice_holders_rows(&e->holders, entries[i].path) > 0;
    needle__buf_release(&dangling);
    free(leaving);
    return st;
}

/* Refuses a file that cannot be rewritten before any other is. */
static needle_status add_task(eraser *e, const needle__ice_input *input, needle_error *err)
{
    needle__ice_job *job = &e->job;
    needle__ice_reader reader = {0};
    needle_status st = needle__ice_reader_open(&reader, needle__ice_base_table(&job->base), &input->source,
                                               &job->base.schema, err);
    needle__ice_reader_close(&reader);
    NEEDLE__TRY(st);
    NEEDLE__TRY(needle__ice_job_add_task(job, &input, 1, err));
    job->tasks[job->task_count - 1].rows_erased = needle__ice_holders_rows(&e->holders, input->entry->path);
    job->progress_total += input->entry->rows;
    return NEEDLE_OK;
}

static needle_status plan(void *self, bool *tidy, needle_error *err)
{
    eraser *e = self;
    needle__ice_job *job = &e->job;
    needle__ice_live_files *files = &job->base.files;
    NEEDLE__TRY(needle__ice_holders_search(&e->holders, files->data, files->data_count, false, err));
    NEEDLE__TRY(needle__ice_holders_search(&e->holders, files->deletes, files->delete_count, false, err));
    size_t kept = job->task_count;
    job->progress = job->progress_total = 0;
    for (size_t i = 0; i < files->data_count; i++) {
        const char *path = files->data[i].path;
        if (needle__ice_holders_rows(&e->holders, path) > 0 && !has_task(job, kept, path))
            NEEDLE__TRY(add_task(e, &job->base.inputs[i], err));
    }
    if (job->task_count == 0)
        NEEDLE__TRY(any_dangling_holder(e, tidy, err));
    if (job->task_count == 0 && !*tidy)
        NEEDLE__TRY(needle__ice_deleted_entries_search(
            &e->holders, needle__ice_base_table(&job->base)->metadata.snapshot, tidy, err));
    if (job->commits >= MOST_COMMITS && (job->task_count > 0 || *tidy))
        return needle__fail(
            err, NEEDLE_EUNAVAILABLE,
            "the keys were erased %d times, and another writer keeps adding them; stop it first",
            MOST_COMMITS);
    return NEEDLE_OK;
}

/* A file that is laid out for lookups stays so, whatever its key. */
static needle_status keep_layout(needle__ice_output *output, const needle__ice_reader *reader,
                                 needle_error *err)
{
    int32_t ids[NEEDLE__MAX_KEY_PARTS];
    size_t count;
    NEEDLE__TRY(needle__ice_reader_layout(reader, ids, &count, err));
    needle__path *paths = needle__arena_alloc(&output->task->arena, count, sizeof *paths);
    if (!paths)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!needle__ice_schema_find(&output->job->base.schema, ids[i], &paths[i]) ||
            needle__field_is_nested(paths[i].field))
            return NEEDLE_OK;
    }
    output->order = (needle__row_order){paths, count};
    output->key_count = count;
    return NEEDLE_OK;
}

static needle_status copy_others(eraser *e, const needle__column *batch, needle__buf *rows,
                                 needle__column *others, needle__ice_output *output, needle_error *err)
{
    rows->size = 0;
    NEEDLE__TRY(needle__ice_holders_others(&e->holders, &e->job.order, batch, rows, err));
    size_t count = rows->size / sizeof(uint32_t);
    needle__ice_job_advance(&e->job, "erase", batch->length);
    if (count == batch->length)
        return needle__ice_output_add(output, batch, err);
    if (count == 0)
        return NEEDLE_OK;
    needle__column_clear(others);
    NEEDLE__TRY(needle__column_append_rows(others, batch, (const uint32_t *)(void *)rows->data, count, err));
    return needle__ice_output_add(output, others, err);
}

static needle_status run(void *self, needle__ice_task *task, needle__ice_allowance allowance,
                         needle_error *err)
{
    eraser *e = self;
    const needle__ice_base *base = &e->job.base;
    const needle__ice_input *input = needle__ice_base_find(base, task->paths[0]);
    needle__ice_output output = {.job = &e->job,
                                 .task = task,
                                 .allowance = {allowance.memory_bytes / 2, allowance.threads},
                                 .sort_order_id = input->sort_order_id};
    size_t batch_bytes = NEEDLE__MIN(allowance.memory_bytes / BATCH_SHARE + SMALLEST_BATCH, LARGEST_BATCH);
    needle__ice_reader reader = {0};
    needle__column others = {0};
    needle__buf rows = {0};
    const needle__column *batch;
    needle_status st = needle__ice_reader_open_live(&reader, base, input, batch_bytes, err);
    if (st == NEEDLE_OK)
        st = keep_layout(&output, &reader, err);
    if (st == NEEDLE_OK)
        st = needle__column_init(&others, &base->schema, err);
    while (st == NEEDLE_OK && (st = needle__ice_reader_next(&reader, &batch, err)) == NEEDLE_OK && batch)
        st = copy_others(e, batch, &rows, &others, &output, err);
    if (st == NEEDLE_OK)
        st = needle__ice_output_finish(&output, err);
    needle__ice_output_close(&output);
    needle__buf_release(&rows);
    needle__column_release(&others);
    needle__ice_reader_close(&reader);
    return st;
}

static needle_status committed(void *self, const needle__ice_task *task, needle_error *err)
{
    eraser *e = self;
    size_t count;
    const needle__ice_file *outputs = needle__ice_task_outputs(task, &count);
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(needle__ice_holders_record(&e->holders, outputs[i].entry.path, 0, err));
    needle__json_text(&e->files, NULL, task->paths[0]);
    return needle__buf_status(&e->files, err);
}

static needle_status erase(eraser *e, const needle_text *keys, size_t key_count, needle__buf *json,
                           needle_error *err)
{
    needle__ice_job *job = &e->job;
    if (job->opts.where || job->opts.partition_id_count > 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "an erasure covers the whole table, so it takes no partitions");
    NEEDLE__TRY(needle__ice_holders_init(&e->holders, job, keys, key_count, err));
    if (job->opts.index && !needle__ice_job_is_dry(job))
        NEEDLE__TRY(needle__ice_job_open_index(job, NULL, err));
    NEEDLE__TRY(needle__ice_rounds(job, &(needle__ice_strategy){"overwrite", plan, run, committed, e}, err));
    needle__ice_job_describe(job, json);
    needle__json_uint(json, "keys", e->holders.key_count);
    needle__json_uint(json, "rows_erased", job->rows_erased);
    needle__json_open(json, "files", '[');
    needle__buf_append(json, e->files.data, e->files.size);
    needle__json_close(json, ']');
    NEEDLE__TRY(needle__ice_history_describe(&e->holders, json, err));
    needle__json_uint(json, "files_read", e->holders.files_read);
    return needle__ice_job_conclude(job, NULL, json, err);
}

needle_status needle_iceberg_erase(const needle_iceberg_table *table, const needle_index_spec *spec,
                                   const needle_text *keys, size_t key_count,
                                   const needle_iceberg_rewrite_options *opts, char **report,
                                   needle_error *err)
{
    eraser e = {0};
    needle__buf json = {0};
    if (report)
        *report = NULL;
    if (!keys || key_count == 0)
        return needle__fail(err, NEEDLE_EINVAL, "give at least one key to erase");
    needle_status st = needle__ice_job_open(&e.job, table, spec, opts, false, err);
    if (st == NEEDLE_OK)
        st = erase(&e, keys, key_count, &json, err);
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    needle__buf_release(&e.files);
    needle__ice_holders_release(&e.holders);
    needle__ice_job_close(&e.job);
    return st;
}
