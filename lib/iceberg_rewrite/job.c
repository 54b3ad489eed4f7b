#include "iceberg_rewrite/job.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "column/names.h"
#include "column/text.h"
#include "index/build/parallel_scan.h"
#include "index/build/table_update.h"

enum { DEFAULT_MEMORY = 1 << 30, MOST_THREADS = 1024 };
enum { DELETES_SHARE = 16, INDEX_SHARE = 8 }; /* each takes this part of the memory */

static needle_status read_arguments(needle__ice_job *job, const needle_index_spec *spec,
                                    const needle_iceberg_rewrite_options *opts, needle_error *err)
{
    needle_iceberg_rewrite_options *o = &job->opts;
    NEEDLE__TRY(NEEDLE__OPTIONS(&job->spec, spec, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(o, opts, err));
    NEEDLE__TRY(needle__flags_check(o->flags, NEEDLE_ICEBERG_DRY_RUN, err));
    job->key_count = job->spec.key_column_count;
    if (job->key_count == 0 || job->key_count > NEEDLE__MAX_KEY_PARTS)
        return needle__fail(err, NEEDLE_EINVAL, "give 1 to %d key columns", NEEDLE__MAX_KEY_PARTS);
    for (size_t i = 0; i < job->key_count; i++) {
        if (!job->spec.key_columns || !job->spec.key_columns[i])
            return needle__fail(err, NEEDLE_EINVAL, "the name of a key column is NULL");
    }
    o->memory_bytes = o->memory_bytes ? o->memory_bytes : DEFAULT_MEMORY;
    o->threads = o->threads ? NEEDLE__MIN(o->threads, MOST_THREADS) : needle__core_count();
    NEEDLE__TRY(needle__control_init(&job->control, o->hooks, 0, err));
    return needle__store_use(o->store, &job->store, err);
}

static needle_status add_time_column(needle__ice_job *job, const needle__field *schema, needle_error *err)
{
    const char *name = job->spec.time_column;
    ptrdiff_t usual = needle__name_find(schema, "timestamp");
    if (!name && usual >= 0 && needle__time_unit_ns(&schema->children[usual]) != 0)
        name = schema->children[usual].name;
    if (!name)
        return NEEDLE_OK;
    needle__row_order time;
    NEEDLE__TRY(needle__order_resolve(&job->arena, schema, &name, 1, &time, err));
    for (size_t i = 0; i < job->key_count; i++) {
        if (job->order_ids[i] == time.paths->field->id)
            return NEEDLE_OK;
    }
    job->order_ids[job->order.count++] = time.paths->field->id;
    return NEEDLE_OK;
}

static needle_status resolve_names(needle__ice_job *job, bool by_time, needle_error *err)
{
    const needle__field *schema = needle__ice_base_table(&job->base)->metadata.schemas;
    NEEDLE__TRY(
        needle__order_resolve(&job->arena, schema, job->spec.key_columns, job->key_count, &job->order, err));
    for (size_t i = 0; i < job->key_count; i++)
        job->order_ids[i] = job->order.paths[i].field->id;
    return by_time ? add_time_column(job, schema, err) : NEEDLE_OK;
}

static needle_status bind_base(needle__ice_job *job, needle_error *err)
{
    needle__ice_base *base = &job->base;
    needle__path *paths = needle__arena_alloc(&base->arena, job->order.count, sizeof *paths);
    if (!paths)
        return needle__no_memory(err);
    job->order.paths = paths;
    for (size_t i = 0; i < job->order.count; i++) {
        if (!needle__ice_schema_find(&base->schema, job->order_ids[i], &paths[i]))
            return needle__fail(err, NEEDLE_EINVAL,
                                "the column with field id %d has been dropped, or has the type unknown",
                                job->order_ids[i]);
    }
    return needle__ice_base_list(base, job->order_ids[0], job->opts.memory_bytes / DELETES_SHARE, err);
}

needle_status needle__ice_job_open(needle__ice_job *job, const needle_iceberg_table *table,
                                   const needle_index_spec *spec, const needle_iceberg_rewrite_options *opts,
                                   bool by_time, needle_error *err)
{
    *job = (needle__ice_job){
        .table = table, .started_ns = needle__monotonic_ns(), .progress_lock = PTHREAD_MUTEX_INITIALIZER};
    NEEDLE__TRY(read_arguments(job, spec, opts, err));
    NEEDLE__TRY(needle__ice_base_open(&job->base, table, job->store, &job->control, err));
    job->table_id = needle__arena_text(&job->arena, needle__ice_base_table(&job->base)->metadata.uuid);
    if (!job->table_id)
        return needle__no_memory(err);
    NEEDLE__TRY(resolve_names(job, by_time, err));
    return bind_base(job, err);
}

/* The old base stays until the new one has a store, through which outputs can be removed. */
needle_status needle__ice_job_reload(needle__ice_job *job, needle_error *err)
{
    needle__ice_base next = {0};
    needle_status st = needle__ice_base_open(&next, job->table, job->store, &job->control, err);
    if (st == NEEDLE_OK && strcmp(needle__ice_base_table(&next)->metadata.uuid, job->table_id) != 0)
        st = needle__fail(err, NEEDLE_ECONFLICT, "%s: the table has been replaced by another",
                          next.writer.base.catalog.label);
    if (st != NEEDLE_OK) {
        needle__ice_base_close(&next);
        return st;
    }
    needle__ice_base_close(&job->base);
    job->base = next;
    return bind_base(job, err);
}

static needle_job_options index_options(const needle__ice_job *job, uint64_t memory_bytes)
{
    return (needle_job_options){.struct_size = sizeof(needle_job_options),
                                .store = job->store,
                                .hooks = job->opts.hooks,
                                .memory_bytes = memory_bytes,
                                .threads = job->opts.threads};
}

needle_status needle__ice_job_open_index(needle__ice_job *job, const needle_index_spec *spec,
                                         needle_error *err)
{
    needle_job_options options = index_options(job, job->opts.memory_bytes / INDEX_SHARE + 1);
    needle__table_address address;
    needle__diff diff;
    NEEDLE__TRY(needle__table_address_of_iceberg(job->table, &address, err));
    NEEDLE__TRY(needle__update_start(job->opts.index, spec, &options, spec ? 0 : NEEDLE__UPDATE_EXISTING,
                                     &job->update, err));
    needle__update *u = job->update;
    NEEDLE__TRY(needle__update_from_table(u, &address, &job->index_source, &diff, err));
    return needle__builder_open(&u->job, &u->rules, 1, &u->builder, err);
}

static void close_index(needle__ice_job *job)
{
    needle__update_close(job->update);
    if (job->index_source)
        job->index_source->close(job->index_source);
    job->update = NULL;
    job->index_source = NULL;
}

needle_status needle__ice_job_add_task(needle__ice_job *job, const needle__ice_input *const *inputs,
                                       size_t count, needle_error *err)
{
    if (!NEEDLE__GROW(job->tasks, job->task_capacity, job->task_count + 1))
        return needle__no_memory(err);
    needle__ice_task *task = &job->tasks[job->task_count++];
    needle__bytes partition = inputs[0]->entry->partition;
    *task = (needle__ice_task){.partition.left = partition.left, .input_count = count};
    task->partition.next = needle__arena_copy(&task->arena, partition.next, partition.left);
    task->paths = needle__arena_alloc(&task->arena, count, sizeof *task->paths);
    task->fingerprints = needle__arena_alloc(&task->arena, count, sizeof *task->fingerprints);
    if (!task->partition.next || !task->paths || !task->fingerprints)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        task->paths[i] = needle__arena_text(&task->arena, inputs[i]->entry->path);
        if (!task->paths[i])
            return needle__no_memory(err);
        task->fingerprints[i] = inputs[i]->fingerprint;
        task->input_bytes += inputs[i]->entry->size;
        task->input_rows += inputs[i]->entry->rows;
    }
    return NEEDLE_OK;
}

/* It runs after a cancellation too, so it has no control. */
static void remove_output(const needle__ice_job *job, const char *path)
{
    needle__ice_table table = {.store = needle__ice_base_table(&job->base)->store};
    needle_error why;
    needle_status st = needle__ice_remove(&table, path, &why);
    if (st != NEEDLE_OK && st != NEEDLE_ENOTFOUND)
        needle__control_log(&job->control, NEEDLE_LOG_WARNING, "a file that no snapshot names is left: %s",
                            why.message);
}

void needle__ice_task_release(const needle__ice_job *job, needle__ice_task *task, bool remove)
{
    size_t count;
    const needle__ice_file *outputs = needle__ice_task_outputs(task, &count);
    for (size_t i = 0; remove && i < count; i++)
        remove_output(job, outputs[i].entry.path);
    needle__buf_release(&task->outputs);
    needle__arena_release(&task->arena);
}

void needle__ice_job_advance(needle__ice_job *job, const char *stage, uint64_t units)
{
    pthread_mutex_lock(&job->progress_lock);
    job->progress = NEEDLE__MIN(job->progress + units, job->progress_total);
    needle__control_progress(&job->control, stage, job->progress, job->progress_total);
    pthread_mutex_unlock(&job->progress_lock);
}

void needle__ice_job_describe(const needle__ice_job *job, needle__buf *json)
{
    const needle__ice_metadata *table = &needle__ice_base_table(&job->base)->metadata;
    needle__json_open(json, NULL, '{');
    needle__json_bool(json, "dry_run", needle__ice_job_is_dry(job));
    needle__json_bool(json, "changed", job->commits > 0);
    if (job->commits > 0 || table->snapshot)
        needle__json_int(json, "snapshot_id", job->commits > 0 ? job->snapshot_id : table->snapshot_id);
    else
        needle__json_text(json, "snapshot_id", NULL);
    needle__json_open(json, "key_types", '[');
    for (size_t i = 0; i < job->key_count; i++) {
        needle__json_next(json, NULL);
        needle__buf_byte(json, '"');
        needle__field_describe(job->order.paths[i].field, json);
        needle__buf_byte(json, '"');
    }
    needle__json_close(json, ']');
    needle__json_uint(json, "commits", job->commits);
    needle__json_uint(json, "conflicts", job->conflicts);
    needle__json_uint(json, "files_rewritten", job->files_rewritten);
    needle__json_uint(json, "bytes_rewritten", job->bytes_rewritten);
    needle__json_uint(json, "files_written", job->files_written);
    needle__json_uint(json, "bytes_written", job->bytes_written);
    needle__json_uint(json, "rows_written", job->rows_written);
    needle__json_uint(json, "delete_files_dropped", job->delete_files_dropped);
}

static needle_status update_index(needle__ice_job *job, const needle_index_spec *spec, char **report,
                                  needle_error *err)
{
    needle__builder *builder = job->update->builder;
    if (job->indexed_files > 0 && needle__builder_is_sound(builder))
        NEEDLE__TRY(needle__update_checkpoint(job->update, builder, job->indexed_files, err));
    close_index(job);
    needle_job_options options = index_options(job, job->opts.memory_bytes);
    return needle_iceberg_index(job->opts.index, job->table, spec, &options, report, err);
}

needle_status needle__ice_job_conclude(needle__ice_job *job, const needle_index_spec *spec, needle__buf *json,
                                       needle_error *err)
{
    if (job->update) {
        char *report;
        needle_status st = update_index(job, spec, &report, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "the table is done, but its index is behind");
        needle__json_next(json, "index");
        needle__buf_text(json, report);
        free(report);
    }
    needle__json_thousandths(json, "seconds", (needle__monotonic_ns() - job->started_ns) / 1000000);
    needle__json_close(json, '}');
    return needle__buf_status(json, err);
}

void needle__ice_job_close(needle__ice_job *job)
{
    for (size_t i = 0; i < job->task_count; i++)
        needle__ice_task_release(job, &job->tasks[i], true);
    free(job->tasks);
    close_index(job);
    needle__ice_base_close(&job->base);
    needle_store_close(job->store);
    needle__arena_release(&job->arena);
    pthread_mutex_destroy(&job->progress_lock);
}
