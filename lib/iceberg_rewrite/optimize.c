/* Implements needle_iceberg_optimize(). A task sorts those files of one partition that are not laid out yet,
 * or that have deletes. Each partition that needs work at the start is rewritten once, so that a table which
 * keeps growing does not keep the job from ending. */
#include "base/json.h"
#include "base/memory.h"
#include "iceberg_rewrite/output.h"
#include "iceberg_rewrite/partitions.h"
#include "iceberg_rewrite/reader.h"
#include "iceberg_rewrite/rounds.h"
#include "sort/row_sort.h"

#define STAGE "optimize"

/* A round commits about this much, which bounds the work that a crash can lose. */
#define ROUND_BYTES (UINT64_C(16) << 30)
enum { ROUND_PARTITIONS = 1000 };

enum { DEFAULT_FILE_BYTES = 512 << 20 }; /* Iceberg's own */
enum { FOOTERS_A_THREAD = 4, MEMORY_A_FOOTER = 64 << 20 };

/* A task leaves a quarter of its memory for reading and for delete files. Another quarter is for writing, but
 * small row groups cannot use more than this. Sorting gets the rest. */
enum { MOST_WRITE_MEMORY = 64 << 20 };
enum { BATCH_SHARE = 32, SMALLEST_BATCH = 64 << 10 };

typedef enum { LEFT_OUT, WAITING, DONE } partition_state;

typedef struct {
    needle__ice_job job;
    needle__ice_partitions partitions; /* of the base */
    needle__hash_map states;           /* a partition_state for each partition of the first base */
    needle__hash_map laid_out;         /* for the path of each file whose footer was read: 1 or 0 */
    bool surveyed;
    uint64_t files_skipped;
    uint64_t progress_committed;
    needle__buf described; /* the partitions that are done, as JSON items */
} optimizer;

/* The files of one base whose footers are read. */
typedef struct {
    const needle__ice_job *job;
    const needle__ice_input **inputs;
    bool *laid_out;
} survey;

static needle_status remember(optimizer *o, needle__hash_map *map, needle__bytes key, int64_t value,
                              needle_error *err)
{
    key.next = needle__arena_copy(&o->job.arena, key.next, key.left);
    return key.next && needle__hash_map_add(map, key, value) ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status list_ids(const needle_iceberg_rewrite_options *opts, needle__hash_map *out,
                              needle_error *err)
{
    for (size_t i = 0; i < opts->partition_id_count; i++) {
        const char *id = opts->partition_ids ? opts->partition_ids[i] : NULL;
        size_t digits = sizeof(needle__ice_partition_id) - 1;
        if (!id || strlen(id) != digits || strspn(id, "0123456789abcdef") != digits)
            return needle__fail(err, NEEDLE_EINVAL,
                                "\"%s\" is not the id of a partition; a dry run lists the ids", id ? id : "");
        if (!needle__hash_map_add(out, needle__hash_key(id), 0))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

static needle_status choose_partition(optimizer *o, const needle__hash_map *ids, needle__bytes partition,
                                      needle_error *err)
{
    if (needle__hash_map_find(&o->states, partition))
        return NEEDLE_OK;
    needle__ice_partition_id id = needle__ice_partition_id_of(partition);
    bool chosen = ids->count == 0 || needle__hash_map_find(ids, needle__hash_key(id.text));
    if (chosen)
        NEEDLE__TRY(needle__ice_partitions_match(&o->partitions, partition, &chosen, err));
    return remember(o, &o->states, partition, chosen ? WAITING : LEFT_OUT, err);
}

static needle_status choose_partitions(optimizer *o, needle_error *err)
{
    needle__ice_base *base = &o->job.base;
    needle__hash_map ids = {0};
    NEEDLE__TRY(needle__ice_partitions_init(&o->partitions, &base->arena, &base->writer.base,
                                            o->job.opts.where, err));
    needle_status st = list_ids(&o->job.opts, &ids, err);
    for (size_t i = 0; st == NEEDLE_OK && i < base->files.data_count; i++)
        st = choose_partition(o, &ids, base->files.data[i].partition, err);
    needle__hash_map_release(&ids);
    return st;
}

static bool is_waiting(const optimizer *o, const needle__ice_input *input)
{
    const needle__hash_pair *state = needle__hash_map_find(&o->states, input->entry->partition);
    return state && state->value == WAITING;
}

static needle_status read_footer(void *context, size_t number, size_t worker, needle_error *err)
{
    (void)worker;
    const survey *s = context;
    const needle__ice_base *base = &s->job->base;
    needle__ice_reader reader = {0};
    int32_t ids[NEEDLE__MAX_KEY_PARTS];
    size_t count = 0;
    needle_status st = needle__ice_reader_open(&reader, needle__ice_base_table(base),
                                               &s->inputs[number]->source, &base->schema, err);
    if (st == NEEDLE_OK)
        st = needle__ice_reader_layout(&reader, ids, &count, err);
    s->laid_out[number] =
        count == s->job->key_count && memcmp(ids, s->job->order_ids, count * sizeof *ids) == 0;
    needle__ice_reader_close(&reader);
    return st;
}

/* Reading every footer first also refuses a file that cannot be rewritten before any other is. */
static needle_status read_footers(optimizer *o, needle_error *err)
{
    needle__ice_base *base = &o->job.base;
    size_t count = 0, most = base->files.data_count;
    survey s = {&o->job, needle__arena_alloc(&base->arena, most, sizeof(needle__ice_input *)),
                needle__arena_alloc(&base->arena, most, sizeof *s.laid_out)};
    if (!s.inputs || !s.laid_out)
        return needle__no_memory(err);
    for (const needle__ice_input *input = base->inputs; input < base->inputs + most; input++) {
        if (is_waiting(o, input) &&
            !needle__hash_map_find(&o->laid_out, needle__hash_key(input->entry->path)))
            s.inputs[count++] = input;
    }
    size_t threads =
        NEEDLE__MIN(o->job.opts.threads * FOOTERS_A_THREAD, o->job.opts.memory_bytes / MEMORY_A_FOOTER + 1);
    NEEDLE__TRY(needle__parallel(count, threads, read_footer, &s, err));
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(
            remember(o, &o->laid_out, needle__hash_key(s.inputs[i]->entry->path), s.laid_out[i], err));
    return NEEDLE_OK;
}

static bool needs_rewrite(const optimizer *o, const needle__ice_input *input)
{
    return input->source.deletes ||
           !needle__hash_map_find(&o->laid_out, needle__hash_key(input->entry->path))->value;
}

/* Within a partition, older files come first, so that rows which tie stay in order of arrival. */
static int by_partition(const void *left, const void *right)
{
    const needle__ice_entry *a = (*(const needle__ice_input *const *)left)->entry;
    const needle__ice_entry *b = (*(const needle__ice_input *const *)right)->entry;
    int order = needle__bytes_compare(a->partition, b->partition);
    if (order == 0)
        order = (a->sequence > b->sequence) - (a->sequence < b->sequence);
    return order ? order : strcmp(a->path, b->path);
}

static bool has_task(const needle__ice_job *job, size_t kept, needle__bytes partition)
{
    for (size_t i = 0; i < kept; i++) {
        if (needle__bytes_compare(job->tasks[i].partition, partition) == 0)
            return true;
    }
    return false;
}

/* Each row counts twice in the progress: when it is read, and when it is written. */
static needle_status add_tasks(optimizer *o, const needle__ice_input **inputs, size_t count,
                               needle_error *err)
{
    needle__ice_job *job = &o->job;
    size_t kept = job->task_count;
    uint64_t bytes = 0;
    job->progress = job->progress_total = o->progress_committed;
    for (size_t i = 0; i < kept; i++) {
        bytes += job->tasks[i].input_bytes;
        job->progress = job->progress_total += 2 * job->tasks[i].input_rows;
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        needle__bytes partition = inputs[first]->entry->partition;
        uint64_t rows = 0;
        for (; end < count && needle__bytes_compare(inputs[end]->entry->partition, partition) == 0; end++)
            rows += inputs[end]->entry->rows;
        if (has_task(job, kept, partition))
            continue;
        job->progress_total += 2 * rows;
        if (!needle__ice_job_is_dry(job) && (bytes >= ROUND_BYTES || job->task_count >= ROUND_PARTITIONS))
            continue;
        NEEDLE__TRY(needle__ice_job_add_task(job, inputs + first, end - first, err));
        bytes += job->tasks[job->task_count - 1].input_bytes;
    }
    return NEEDLE_OK;
}

static needle_status plan(void *self, bool *tidy, needle_error *err)
{
    optimizer *o = self;
    needle__ice_base *base = &o->job.base;
    *tidy = false;
    NEEDLE__TRY(needle__ice_partitions_init(&o->partitions, &base->arena, &base->writer.base, NULL, err));
    NEEDLE__TRY(read_footers(o, err));
    size_t count = 0, most = base->files.data_count;
    const needle__ice_input **inputs = needle__arena_alloc(&base->arena, most, sizeof(needle__ice_input *));
    if (!inputs)
        return needle__no_memory(err);
    for (const needle__ice_input *input = base->inputs; input < base->inputs + most; input++) {
        if (is_waiting(o, input) && needs_rewrite(o, input))
            inputs[count++] = input;
        else if (is_waiting(o, input) && !o->surveyed)
            o->files_skipped++;
    }
    o->surveyed = true;
    qsort((void *)inputs, count, sizeof(needle__ice_input *), by_partition);
    return add_tasks(o, inputs, count, err);
}

static needle_status read_input(needle__ice_job *job, const needle__ice_input *input, size_t batch_bytes,
                                needle__row_sorter *sorter, needle_error *err)
{
    needle__ice_reader reader = {0};
    const needle__column *batch;
    uint64_t live = 0;
    needle_status st = needle__ice_reader_open_live(&reader, &job->base, input, batch_bytes, err);
    while (st == NEEDLE_OK && (st = needle__ice_reader_next(&reader, &batch, err)) == NEEDLE_OK && batch) {
        st = needle__row_sorter_add(sorter, batch, err);
        live += batch->length;
        needle__ice_job_advance(job, STAGE, batch->length);
    }
    needle__ice_reader_close(&reader);
    if (st == NEEDLE_OK)
        needle__ice_job_advance(job, STAGE, 2 * (input->entry->rows - live));
    return st;
}

static uint64_t file_bytes(const needle__ice_job *job)
{
    int64_t target;
    if (job->opts.file_bytes)
        return job->opts.file_bytes;
    const char *text = needle__ice_property(&job->base.writer.base, "write.target-file-size-bytes");
    return needle__ice_number(text, &target) && target > 0 ? (uint64_t)target : DEFAULT_FILE_BYTES;
}

/* A full file ends with the first key of the batch, unless that key fills the batch. */
static needle_status write_batch(needle__ice_output *output, const needle__column *batch,
                                 needle__column *slice, needle_error *err)
{
    size_t end = batch->length;
    if (needle__ice_output_bytes(output) >= file_bytes(output->job)) {
        needle__order_view keys;
        needle__order_bind(&(needle__row_order){output->order.paths, output->key_count}, batch, &keys);
        end = needle__key_next_change(keys.parts, keys.count, 0);
    }
    if (end == batch->length)
        return needle__ice_output_add(output, batch, err);
    needle__column_clear(slice);
    NEEDLE__TRY(needle__column_append_slice(slice, batch, 0, end, err));
    NEEDLE__TRY(needle__ice_output_add(output, slice, err));
    NEEDLE__TRY(needle__ice_output_finish(output, err));
    needle__column_clear(slice);
    NEEDLE__TRY(needle__column_append_slice(slice, batch, end, batch->length - end, err));
    return needle__ice_output_add(output, slice, err);
}

static needle_status write_sorted(needle__ice_output *output, needle__row_sorter *sorter, needle_error *err)
{
    needle__column slice = {0}, *batch;
    needle_status st = needle__column_init(&slice, &output->job->base.schema, err);
    while (st == NEEDLE_OK && (st = needle__row_sorter_next(sorter, &batch, err)) == NEEDLE_OK && batch) {
        st = write_batch(output, batch, &slice, err);
        needle__ice_job_advance(output->job, STAGE, batch->length);
    }
    needle__column_release(&slice);
    return st == NEEDLE_OK ? needle__ice_output_finish(output, err) : st;
}

static needle_status run(void *self, needle__ice_task *task, needle__ice_allowance allowance,
                         needle_error *err)
{
    needle__ice_job *job = &((optimizer *)self)->job;
    size_t quarter = allowance.memory_bytes / 4,
           for_writing = NEEDLE__MIN(quarter, (size_t)MOST_WRITE_MEMORY);
    needle__row_sort_options sort = {.schema = &job->base.schema,
                                     .order = job->order,
                                     .memory_bytes = 3 * quarter - for_writing,
                                     .temp_dir = job->opts.temp_dir,
                                     .control = &job->control,
                                     .threads = allowance.threads};
    needle__ice_output output = {.job = job,
                                 .task = task,
                                 .allowance = {for_writing, allowance.threads},
                                 .order = job->order,
                                 .key_count = job->key_count,
                                 .sort_order_id = NEEDLE__ICE_UNKNOWN};
    needle__row_sorter *sorter;
    NEEDLE__TRY(needle__row_sorter_open(&sort, &sorter, err));
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < task->input_count; i++)
        st = read_input(job, needle__ice_base_find(&job->base, task->paths[i]),
                        allowance.memory_bytes / BATCH_SHARE + SMALLEST_BATCH, sorter, err);
    if (st == NEEDLE_OK)
        st = write_sorted(&output, sorter, err);
    task->spilled_bytes = needle__row_sorter_spilled(sorter);
    needle__ice_output_close(&output);
    needle__row_sorter_close(sorter);
    return st;
}

static needle_status committed(void *self, const needle__ice_task *task, needle_error *err)
{
    optimizer *o = self;
    needle__hash_map_find(&o->states, task->partition)->value = DONE;
    o->progress_committed += 2 * task->input_rows;
    needle__buf name = {0}, *json = &o->described;
    needle_status st = needle__ice_partitions_name(&o->partitions, task->partition, &name, err);
    needle__json_open(json, NULL, '{');
    needle__json_text(json, "id", needle__ice_partition_id_of(task->partition).text);
    needle__json_next(json, "partition");
    needle__json_quote(json, name.data, name.size);
    needle__json_uint(json, "files", task->input_count);
    needle__json_uint(json, "bytes", task->input_bytes);
    needle__json_close(json, '}');
    needle__buf_release(&name);
    return st == NEEDLE_OK ? needle__buf_status(json, err) : st;
}

static needle_status optimize(optimizer *o, const needle_index_spec *spec, needle__buf *json,
                              needle_error *err)
{
    needle__ice_job *job = &o->job;
    NEEDLE__TRY(choose_partitions(o, err));
    if (job->opts.index && !needle__ice_job_is_dry(job))
        NEEDLE__TRY(needle__ice_job_open_index(job, spec, err));
    NEEDLE__TRY(needle__ice_rounds(job, &(needle__ice_strategy){"replace", plan, run, committed, o}, err));
    needle__ice_job_describe(job, json);
    needle__json_uint(json, "files_skipped", o->files_skipped);
    needle__json_uint(json, "spilled_bytes", job->spilled_bytes);
    needle__json_open(json, "partitions", '[');
    needle__buf_append(json, o->described.data, o->described.size);
    needle__json_close(json, ']');
    return needle__ice_job_conclude(job, spec, json, err);
}

needle_status needle_iceberg_optimize(const needle_iceberg_table *table, const needle_index_spec *spec,
                                      const needle_iceberg_rewrite_options *opts, char **report,
                                      needle_error *err)
{
    optimizer o = {0};
    needle__buf json = {0};
    if (report)
        *report = NULL;
    needle_status st = needle__ice_job_open(&o.job, table, spec, opts, true, err);
    if (st == NEEDLE_OK)
        st = optimize(&o, spec, &json, err);
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    needle__buf_release(&o.described);
    needle__hash_map_release(&o.laid_out);
    needle__hash_map_release(&o.states);
    needle__ice_job_close(&o.job);
    return st;
}
