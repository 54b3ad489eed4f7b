#include "prepare/sorted_file.h"

#include "base/memory.h"
#include "index/build/build.h"

needle_status needle__sorted_file_settings(const char *mode, const char *codec, int64_t level,
                                           needle__file_options *opts, needle_error *err)
{
    NEEDLE__TRY(needle__compressor_choose(codec, level, &opts->compressor, err));
    return needle__layout_choose(mode, opts->compressor.codec == NEEDLE__CODEC_ZSTD, &opts->layout, err);
}

static needle_status store_rows(void *context, const needle__column *batch, needle_error *err)
{
    needle__sorted_file *file = context;
    NEEDLE__TRY(needle__file_writer_add(file->writer, batch, err));
    return file->indexer ? needle__row_indexer_add(file->indexer, batch, err) : NEEDLE_OK;
}

needle_status needle__sorted_file_open(needle__sorted_file *file, const char *uri,
                                       const needle__file_options *opts,
                                       const needle__sorted_file_index *index, needle_error *err)
{
    needle__file_options writing = *opts;
    if (opts->layout.events != NEEDLE__EVENTS_FLAT) {
        needle__events_options folding = {.schema = opts->schema,
                                          .key = {opts->sorted_by, opts->key_count},
                                          .form = opts->layout.events,
                                          .memory_bytes = opts->memory_bytes,
                                          .control = opts->control,
                                          .emit = store_rows,
                                          .context = file};
        NEEDLE__TRY(needle__events_open(&folding, &file->events, err));
        writing.schema = needle__events_schema(file->events);
        writing.sorted_by = needle__events_key(file->events);
        writing.sorted_count = opts->key_count;
    }
    writing.map = index != NULL;
    NEEDLE__TRY(needle__file_writer_open(uri, &writing, &file->writer, err));
    if (!index)
        return NEEDLE_OK;
    return needle__update_row_indexer(index->update, writing.schema, index->values, index->value_count,
                                      &file->indexer, err);
}

needle_status needle__sorted_file_add(needle__sorted_file *file, const needle__column *batch,
                                      needle_error *err)
{
    return file->events ? needle__events_add(file->events, batch, err) : store_rows(file, batch, err);
}

needle_status needle__sorted_file_finish(needle__sorted_file *file, const char *final_uri,
                                         needle__file_summary *out, needle_error *err)
{
    if (file->events)
        NEEDLE__TRY(needle__events_finish(file->events, err));
    NEEDLE__TRY(needle__file_writer_finish(file->writer, out, err));
    out->file.uri = final_uri;
    return file->indexer ? needle__row_indexer_finish(file->indexer, &out->file, err) : NEEDLE_OK;
}

void needle__sorted_file_close(needle__sorted_file *file)
{
    needle__row_indexer_close(file->indexer);
    needle__file_writer_close(file->writer);
    needle__events_close(file->events);
    *file = (needle__sorted_file){0};
}
