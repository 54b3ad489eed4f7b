#include "iceberg_rewrite/output.h"

#include <strings.h>

#include "base/memory.h"

static needle__ice_file *last_output(const needle__ice_output *o)
{
    size_t count;
    needle__ice_file *outputs = needle__ice_task_outputs(o->task, &count);
    return &outputs[count - 1];
}

/* Every reader of Iceberg knows ZSTD, so it stands in for a codec that the writer lacks. */
static const char *codec_of(const needle__ice_version *version)
{
    const char *name = needle__ice_property(version, "write.parquet.compression-codec");
    if (name && strcasecmp(name, "uncompressed") == 0)
        return "none";
    return name && (strcasecmp(name, "snappy") == 0 || strcasecmp(name, "gzip") == 0) ? name : "zstd";
}

static needle_status list_file(needle__ice_output *o, needle_error *err)
{
    const needle__ice_version *version = &o->job->base.writer.base;
    needle__ice_file file = needle__ice_file_empty();
    char *path;
    NEEDLE__TRY(needle__ice_new_path(version, ".parquet", &path, err));
    file.entry.path = needle__arena_text(&o->task->arena, path);
    free(path);
    file.entry.partition = o->task->partition;
    file.sort_order_id = o->sort_order_id;
    if (!file.entry.path || !needle__buf_append(&o->task->outputs, &file, sizeof file))
        return needle__no_memory(err);
    return needle__ice_describe(&o->task->arena, &version->table.metadata, &last_output(o)->entry,
                                &o->described, err);
}

static needle_status open_file(needle__ice_output *o, needle_error *err)
{
    needle__ice_job *job = o->job;
    const needle__ice_version *version = &job->base.writer.base;
    needle__file_options options = {.store = version->table.store,
                                    .control = &job->control,
                                    .schema = &job->base.schema,
                                    .sorted_by = o->order.paths,
                                    .sorted_count = o->order.count,
                                    .key_count = o->key_count,
                                    .memory_bytes = o->allowance.memory_bytes,
                                    .threads = o->allowance.threads,
                                    .map = job->update != NULL,
                                    .on_page = needle__ice_metrics_page,
                                    .context = &o->metrics};
    const char *mode = o->key_count > 0 ? "row-groups" : "plain";
    NEEDLE__TRY(needle__sorted_file_settings(mode, codec_of(version), 0, &options, err));
    needle__layout_for_iceberg(&options.layout);
    NEEDLE__TRY(needle__ice_metrics_init(&o->metrics, version, options.schema, err));
    NEEDLE__TRY(list_file(o, err));
    NEEDLE__TRY(needle__file_writer_open(o->described.uri, &options, &o->file.writer, err));
    if (!job->update)
        return NEEDLE_OK;
    return needle__row_indexer_open(job->update->builder, job->indexed_files++, options.schema,
                                    o->described.values, o->described.value_count, (needle__row_ranges){0}, 0,
                                    &o->file.indexer, err);
}

needle_status needle__ice_output_add(needle__ice_output *o, const needle__column *batch, needle_error *err)
{
    if (batch->length == 0)
        return NEEDLE_OK;
    if (!o->file.writer)
        NEEDLE__TRY(open_file(o, err));
    NEEDLE__TRY(needle__ice_metrics_add(&o->metrics, batch, err));
    return needle__sorted_file_add(&o->file, batch, err);
}

uint64_t needle__ice_output_bytes(const needle__ice_output *o)
{
    return o->file.writer ? needle__file_writer_bytes(o->file.writer) : 0;
}

needle_status needle__ice_output_finish(needle__ice_output *o, needle_error *err)
{
    if (!o->file.writer)
        return NEEDLE_OK;
    needle__file_summary summary;
    NEEDLE__TRY(needle__sorted_file_finish(&o->file, o->described.uri, &summary, err));
    needle__ice_file *file = last_output(o);
    file->entry.size = summary.file.identity.size;
    file->entry.rows = summary.file.rows;
    NEEDLE__TRY(needle__ice_metrics_finish(&o->metrics, &o->task->arena, file, err));
    needle__ice_output_close(o);
    return NEEDLE_OK;
}

void needle__ice_output_close(needle__ice_output *o)
{
    needle__sorted_file_close(&o->file);
    needle__ice_metrics_release(&o->metrics);
}
