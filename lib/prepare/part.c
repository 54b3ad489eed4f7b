#include "prepare/part.h"

#include "base/memory.h"

needle_status needle__part_settings(const char *mode, const char *codec, int64_t level,
                                    needle__file_options *opts, needle_error *err)
{
    NEEDLE__TRY(needle__compressor_choose(codec, level, &opts->compressor, err));
    return needle__layout_choose(mode, opts->compressor.codec == NEEDLE__CODEC_ZSTD, &opts->layout, err);
}

static needle_status store_rows(void *context, const needle__column *batch, needle_error *err)
{
    needle__part *part = context;
    NEEDLE__TRY(needle__file_writer_add(part->writer, batch, err));
    return part->feed ? needle__row_indexer_add(part->feed, batch, err) : NEEDLE_OK;
}

needle_status needle__part_open(needle__part *part, const char *uri, const needle__file_options *opts,
                                const needle__part_index *index, needle_error *err)
{
    needle__file_options file = *opts;
    if (opts->layout.events != NEEDLE__EVENTS_FLAT) {
        needle__events_options folding = {.schema = opts->schema,
                                          .key = {opts->sorted_by, opts->key_count},
                                          .form = opts->layout.events,
                                          .memory_bytes = opts->memory_bytes,
                                          .control = opts->control,
                                          .emit = store_rows,
                                          .context = part};
        NEEDLE__TRY(needle__events_open(&folding, &part->events, err));
        file.schema = needle__events_schema(part->events);
        file.sorted_by = needle__events_key(part->events);
        file.sorted_count = opts->key_count;
    }
    file.map = index != NULL;
    NEEDLE__TRY(needle__file_writer_open(uri, &file, &part->writer, err));
    if (!index)
        return NEEDLE_OK;
    return needle__update_row_indexer(index->update, file.schema, index->values, index->value_count,
                                      &part->feed, err);
}

needle_status needle__part_add(needle__part *part, const needle__column *batch, needle_error *err)
{
    return part->events ? needle__events_add(part->events, batch, err) : store_rows(part, batch, err);
}

needle_status needle__part_finish(needle__part *part, const char *final_uri, needle__file_summary *out,
                                  needle_error *err)
{
    if (part->events)
        NEEDLE__TRY(needle__events_finish(part->events, err));
    NEEDLE__TRY(needle__file_writer_finish(part->writer, out, err));
    out->file.uri = final_uri;
    return part->feed ? needle__row_indexer_finish(part->feed, &out->file, err) : NEEDLE_OK;
}

void needle__part_close(needle__part *part)
{
    needle__row_indexer_close(part->feed);
    needle__file_writer_close(part->writer);
    needle__events_close(part->events);
    *part = (needle__part){0};
}
