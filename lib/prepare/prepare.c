/* Implements <needle/prepare.h>. It sets up a job, gives the job its files or its stream, and publishes
 * the data and then the index. */
#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "index/build/build.h"
#include "prepare/job.h"
#include "prepare/overlap.h"
#include "source/directory/directory.h"
#include "source/directory/non_parquet.h"

enum { DEFAULT_MEMORY = 1 << 30, DEFAULT_FILE_BYTES = 1 << 30 };
enum { FIXED_COST = 12 << 20 }; /* code and buffers that no budget shrinks */

/* Eighths of the memory budget. The rest is for reading the input. */
enum { SORT_SHARE = 3, WRITE_SHARE = 3, INDEX_SHARE = 1 };

static needle_status choose_layout(needle__prepare_job *job, needle_error *err)
{
    const char *mode = job->opts.mode ? job->opts.mode : job->swap.earlier.mode;
    NEEDLE__TRY(needle__sorted_file_settings(mode ? mode : "zstd-frames", job->opts.codec, job->opts.level,
                                             &job->file, err));
    if (job->opts.flags & NEEDLE__PREPARE_AS_ICEBERG)
        needle__layout_for_iceberg(&job->file.layout);
    return NEEDLE_OK;
}

static needle_status load(needle__prepare_job *job, const char *out, const needle_index_spec *spec,
                          const needle_prepare_options *opts, needle_error *err)
{
    needle_prepare_options *o = &job->opts;
    NEEDLE__TRY(NEEDLE__OPTIONS(&job->spec, spec, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(o, opts, err));
    if (!out || job->spec.key_column_count == 0)
        return needle__fail(err, NEEDLE_EINVAL, "prepare needs an output and a key column");
    NEEDLE__TRY(needle__flags_check(o->flags, NEEDLE_PREPARE_UPDATE | NEEDLE__PREPARE_AS_ICEBERG, err));
    NEEDLE__TRY(needle__prepare_check_names(job, err));
    if (o->mode || !(o->flags & NEEDLE_PREPARE_UPDATE)) /* refuses a bad one before any work */
        NEEDLE__TRY(choose_layout(job, err));
    NEEDLE__TRY(needle__control_init(&job->control, o->hooks, 0, err));
    NEEDLE__TRY(needle__store_use(o->store, &job->store, err));
    NEEDLE__TRY(needle__uri_normalize(out, &job->out, err));
    if (o->index) {
        NEEDLE__TRY(needle__uri_normalize(o->index, &job->index_root, err));
        NEEDLE__TRY(needle__overlap_check(job->out, job->index_root, "index", err));
    }
    job->budget = o->memory_bytes = o->memory_bytes ? o->memory_bytes : DEFAULT_MEMORY;
    o->memory_bytes -= NEEDLE__MIN(o->memory_bytes / 4 * 3, FIXED_COST);
    o->file_bytes = o->file_bytes ? o->file_bytes : DEFAULT_FILE_BYTES;
    job->sort.memory_bytes = o->memory_bytes / 8 * (SORT_SHARE + (o->index ? 0 : INDEX_SHARE));
    job->sort.control = job->file.control = &job->control;
    job->file.store = job->store;
    job->file.memory_bytes = o->memory_bytes / 8 * WRITE_SHARE;
    job->sort.threads = job->file.threads = o->threads ? o->threads : needle__core_count();
    return NEEDLE_OK;
}

static needle_status open_data(needle__prepare_job *job, needle_error *err)
{
    const needle_prepare_options *o = &job->opts;
    if (o->flags & NEEDLE_PREPARE_UPDATE)
        NEEDLE__TRY(needle__swap_open(&job->swap, job->store, job->out, &job->control, err));
    bool updating = needle__swap_is_open(&job->swap);
    if (!updating)
        NEEDLE__TRY(needle__target_open(&job->target, job->store, job->out, &job->control, err));
    job->sort.temp_dir = o->temp_dir;
    if (!o->temp_dir && needle__uri_is_local(job->out))
        job->sort.temp_dir = updating ? job->swap.staging.folder : job->target.folder;
    return NEEDLE_OK;
}

static needle_index_spec index_spec(const needle__prepare_job *job)
{
    needle_index_spec spec = job->spec;
    spec.struct_size = sizeof spec;
    if (job->file.layout.events != NEEDLE__EVENTS_FLAT)
        spec.time_column = NULL; /* it lies inside `events` */
    return spec;
}

static needle_job_options index_options(const needle__prepare_job *job)
{
    uint64_t same_pass = job->opts.memory_bytes / 8 * INDEX_SHARE + 1;
    return (needle_job_options){.struct_size = sizeof(needle_job_options),
                                .store = job->store,
                                .hooks = job->opts.hooks,
                                .memory_bytes =
                                    needle__swap_is_open(&job->swap) ? job->opts.memory_bytes : same_pass,
                                .threads = job->opts.threads};
}

static needle_status open_outputs(needle__prepare_job *job, needle_error *err)
{
    NEEDLE__TRY(open_data(job, err));
    NEEDLE__TRY(choose_layout(job, err));
    if (!job->index_root)
        return NEEDLE_OK;
    needle_index_spec spec = index_spec(job);
    needle_job_options options = index_options(job);
    NEEDLE__TRY(needle__update_open(job->index_root, &spec, &options, &job->update, err));
    if (needle__update_table_id(job->update))
        return needle__fail(err, NEEDLE_EINVAL, "the index at %s follows the table %s, not plain files",
                            job->index_root, needle__update_table_id(job->update));
    needle__update_set_folders(job->update, &job->folders);
    return NEEDLE_OK;
}

static needle_status describe(const needle__prepare_job *job, uint64_t started_ns, const char *index,
                              char **report, needle_error *err)
{
    needle__buf out = {0};
    needle__json_open(&out, NULL, '{');
    needle__json_text(&out, "out", job->out);
    needle__json_text(&out, "mode", job->file.layout.name);
    needle__json_uint(&out, "input_files", job->input_files);
    needle__json_uint(&out, "input_bytes", job->input_bytes);
    needle__json_uint(&out, "rows", job->rows_written);
    needle__json_uint(&out, "files", job->files);
    needle__json_uint(&out, "bytes", job->bytes);
    needle__json_uint(&out, "spilled_bytes", job->spilled_bytes);
    needle__json_uint(&out, "partitions_written", job->partitions_written);
    needle__json_uint(&out, "partitions_unchanged", job->partitions_unchanged);
    needle__json_uint(&out, "files_removed", job->swap.outdated);
    needle__json_open(&out, "skipped_files", '[');
    needle__buf_append(&out, job->skipped.data, job->skipped.size);
    needle__json_close(&out, ']');
    needle__json_thousandths(&out, "seconds", (needle__monotonic_ns() - started_ns) / 1000000);
    if (index) {
        needle__json_next(&out, "index");
        needle__buf_text(&out, index);
    }
    needle__json_close(&out, '}');
    return needle__buf_finish(&out, report, err);
}

/* The swap has published the index already if it removed a file. A build then only finds that so. */
static needle_status build_index(needle__prepare_job *job, char **report, needle_error *err)
{
    needle_index_spec spec = index_spec(job);
    needle_job_options options = index_options(job);
    const char *data = job->out;
    needle__update_close(job->update);
    job->update = NULL;
    return needle_index_build(job->index_root, &data, 1, &spec, &options, report, err);
}

static needle_status publish(needle__prepare_job *job, uint64_t started_ns, char **report, needle_error *err)
{
    bool updating = needle__swap_is_open(&job->swap);
    if (updating)
        NEEDLE__TRY(needle__swap_commit(&job->swap, job->update, err));
    else
        NEEDLE__TRY(needle__target_publish(&job->target, err));
    char *index = NULL;
    needle_status st = NEEDLE_OK;
    if (job->update && updating)
        st = build_index(job, &index, err);
    else if (job->update)
        st = needle__update_commit(job->update, job->out, &index, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s is complete, but %s", job->out,
                                    updating ? "its index may be behind" : "has no index yet");
    st = report ? describe(job, started_ns, index, report, err) : NEEDLE_OK;
    free(index);
    return st;
}

static void release(needle__prepare_job *job)
{
    needle__update_close(job->update);
    needle__target_close(&job->target);
    needle__swap_close(&job->swap);
    needle_store_close(job->store);
    needle__arena_release(&job->arena);
    needle__buf_release(&job->skipped);
    free(job->out);
    free(job->index_root);
}

static needle_status list_input(needle__prepare_job *job, const char *const *data, size_t count,
                                needle__source **source, needle_error *err)
{
    for (size_t i = 0; i < count; i++) {
        char *uri;
        if (!data || !data[i])
            return needle__fail(err, NEEDLE_EINVAL, "an input's path is NULL");
        NEEDLE__TRY(needle__uri_normalize(data[i], &uri, err));
        needle_status st = needle__overlap_check_input(job->out, uri, &job->control, err);
        free(uri);
        NEEDLE__TRY(st);
    }
    if (count == 0)
        return needle__fail(err, NEEDLE_EINVAL, "prepare needs an input");
    NEEDLE__TRY(needle__directory_open(job->store, data, count, job->index_root, &job->control, source, err));
    if ((*source)->file_count == 0)
        return needle__fail(err, NEEDLE_ENOTFOUND, "%s holds no Parquet files", data[0]);
    return needle__non_parquet_remove(*source, NULL, job->store, &job->control, err);
}

needle_status needle_prepare_files(const char *const *data, size_t data_count, const char *out,
                                   const needle_index_spec *spec, const needle_prepare_options *opts,
                                   char **report, needle_error *err)
{
    uint64_t started_ns = needle__monotonic_ns();
    needle__prepare_job job = {0};
    needle__source *source = NULL;
    if (report)
        *report = NULL;
    needle_status st = load(&job, out, spec, opts, err);
    if (st == NEEDLE_OK)
        st = list_input(&job, data, data_count, &source, err);
    if (st == NEEDLE_OK)
        st = open_outputs(&job, err);
    if (st == NEEDLE_OK)
        st = needle__prepare_files(&job, source, err);
    if (st == NEEDLE_OK)
        st = publish(&job, started_ns, report, err);
    release(&job);
    if (source)
        source->close(source);
    return st;
}

needle_status needle_prepare_arrow(struct ArrowArrayStream *rows, const char *out,
                                   const needle_index_spec *spec, const needle_prepare_options *opts,
                                   char **report, needle_error *err)
{
    uint64_t started_ns = needle__monotonic_ns();
    needle__prepare_job job = {0};
    needle__batches batches;
    if (report)
        *report = NULL;
    NEEDLE__TRY(needle__arrow_import_stream(rows, &batches, err));
    needle_status st = load(&job, out, spec, opts, err);
    if (st == NEEDLE_OK && job.opts.flags & NEEDLE_PREPARE_UPDATE)
        st =
            needle__fail(err, NEEDLE_EINVAL,
                         "an update needs files as its input, since a stream does not tell what has changed");
    if (st == NEEDLE_OK)
        st = needle__prepare_bind(&job, batches.schema, err);
    if (st == NEEDLE_OK)
        st = open_outputs(&job, err);
    if (st == NEEDLE_OK)
        st = needle__prepare_folder(&job, "", 0, &batches, err);
    if (st == NEEDLE_OK)
        st = publish(&job, started_ns, report, err);
    release(&job);
    batches.close(batches.self);
    return st;
}
