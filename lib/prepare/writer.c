/* Implements <needle/writer.h>. It imports Arrow batches, checks their order, and hands them to a sorted
 * file. */
#include <needle/writer.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "column/arrow.h"
#include "prepare/sorted_file.h"

enum { DEFAULT_MEMORY = 256 << 20 };

struct needle_writer {
    needle__arena arena;
    struct ArrowSchema arrow; /* the caller's; with needle_parquet_write(), none */
    needle__field schema;
    char *uri;
    needle_store *store;
    needle__control control;
    needle__row_order order;
    needle__column last_row;
    uint64_t rows;
    needle__sorted_file sorted_file;
    needle_error failure; /* what every further call returns */
};

/* A stream of one batch, or none, whose schema is on loan. */
typedef struct {
    const struct ArrowSchema *schema;
    struct ArrowArray batch;
} one_batch;

static void return_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static int one_batch_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    *out = *((one_batch *)stream->private_data)->schema;
    out->release = return_schema;
    return 0;
}

static int one_batch_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    one_batch *one = stream->private_data;
    *out = one->batch;
    one->batch.release = NULL;
    return 0;
}

static const char *one_batch_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return NULL;
}

static void one_batch_release(struct ArrowArrayStream *stream)
{
    one_batch *one = stream->private_data;
    if (one->batch.release)
        one->batch.release(&one->batch);
    stream->release = NULL;
}

static needle_status import_one(one_batch *one, needle__batches *out, needle_error *err)
{
    struct ArrowArrayStream stream = {one_batch_schema, one_batch_next, one_batch_error, one_batch_release,
                                      one};
    return needle__arrow_import_stream(&stream, out, err);
}

static needle_status check_absent(needle_writer *w, needle_error *err)
{
    needle__identity identity;
    needle_error found;
    needle_status st = needle__store_stat(w->store, w->uri, &identity, &w->control, &found);
    if (st == NEEDLE_OK)
        return needle__fail(err, NEEDLE_EEXISTS, "%s already exists", w->uri);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : needle__fail(err, st, "%s", found.message);
}

static needle_status load_options(needle_writer *w, const needle_writer_options *o, needle__file_options *out,
                                  needle_error *err)
{
    NEEDLE__TRY(
        needle__flags_check(o->flags, NEEDLE_WRITER_OVERWRITE | NEEDLE_WRITER_BYTE_STREAM_SPLIT, err));
    NEEDLE__TRY(needle__control_init(&w->control, o->hooks, 0, err));
    NEEDLE__TRY(needle__store_use(o->store, &w->store, err));
    NEEDLE__TRY(
        needle__order_resolve(&w->arena, &w->schema, o->sort_columns, o->sort_column_count, &w->order, err));
    *out = (needle__file_options){.store = w->store,
                                  .control = &w->control,
                                  .schema = &w->schema,
                                  .sorted_by = w->order.paths,
                                  .sorted_count = w->order.count,
                                  .memory_bytes = o->memory_bytes ? o->memory_bytes : DEFAULT_MEMORY,
                                  .threads = o->threads ? o->threads : needle__core_count(),
                                  .row_group_rows = o->row_group_rows,
                                  .allow_split = o->flags & NEEDLE_WRITER_BYTE_STREAM_SPLIT,
                                  .metadata = o->metadata,
                                  .metadata_count = o->metadata_count,
                                  .on_page = o->on_page,
                                  .context = o->context};
    NEEDLE__TRY(needle__sorted_file_settings(o->mode ? o->mode : "plain", o->codec, o->level, out, err));
    out->key_count = out->layout.keyed ? NEEDLE__MAX(o->key_column_count, 1) : 0;
    if (out->key_count > out->sorted_count)
        return needle__fail(err, NEEDLE_EINVAL,
                            "mode %s needs rows sorted by key: name it in the sort columns",
                            out->layout.name);
    return NEEDLE_OK;
}

static needle_status start(needle_writer *w, const char *uri, const needle__field *schema,
                           const needle_writer_options *opts, needle_error *err)
{
    needle_writer_options o;
    needle__file_options file;
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    if (!uri)
        return needle__fail(err, NEEDLE_EINVAL, "the path to write is NULL");
    NEEDLE__TRY(needle__uri_normalize(uri, &w->uri, err));
    if (!needle__field_copy(&w->arena, schema, &w->schema))
        return needle__no_memory(err);
    NEEDLE__TRY(load_options(w, &o, &file, err));
    if (!(o.flags & NEEDLE_WRITER_OVERWRITE))
        NEEDLE__TRY(check_absent(w, err));
    NEEDLE__TRY(needle__column_init(&w->last_row, &w->schema, err));
    return needle__sorted_file_open(&w->sorted_file, w->uri, &file, NULL, err);
}

needle_status needle_writer_open(const char *uri, struct ArrowSchema *schema,
                                 const needle_writer_options *opts, needle_writer **out, needle_error *err)
{
    if (!out && schema && schema->release)
        schema->release(schema);
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!schema || !schema->release)
        return needle__fail(err, NEEDLE_EINVAL, "the schema is NULL or already released");
    needle_writer *w = needle__calloc(1, sizeof *w);
    if (!w) {
        schema->release(schema);
        return needle__no_memory(err);
    }
    w->arrow = *schema;
    schema->release = NULL;

    one_batch none = {.schema = &w->arrow};
    needle__batches batches;
    needle_status st = import_one(&none, &batches, err);
    if (st == NEEDLE_OK) {
        st = start(w, uri, batches.schema, opts, err);
        batches.close(batches.self);
    }
    if (st == NEEDLE_OK)
        *out = w;
    else
        needle_writer_close(w);
    return st;
}

/* The footer declares the order, and readers act on that, so it must be true. */
static needle_status check_order(needle_writer *w, const needle__column *batch, needle_error *err)
{
    needle__order_view last, next;
    needle__order_bind(&w->order, &w->last_row, &last);
    needle__order_bind(&w->order, batch, &next);
    size_t row = w->rows > 0 && needle__order_compare(&last, 0, &next, 0) > 0
                     ? 0
                     : needle__order_check(&next, batch->length);
    if (row < batch->length)
        return needle__fail(err, NEEDLE_EINVAL,
                            "%s: row %llu, counting from 0, is out of the order of the sort columns", w->uri,
                            (unsigned long long)(w->rows + row));
    needle__column_clear(&w->last_row);
    return needle__column_append_slice(&w->last_row, batch, batch->length - 1, 1, err);
}

static needle_status add_all(needle_writer *w, const needle__batches *batches, needle_error *err)
{
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__control_check(&w->control, err));
        NEEDLE__TRY(batches->next(batches->self, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        if (w->order.count > 0)
            NEEDLE__TRY(check_order(w, batch, err));
        NEEDLE__TRY(needle__sorted_file_add(&w->sorted_file, batch, err));
        w->rows += batch->length;
        needle__control_progress(&w->control, "rows", w->rows, 0);
    }
}

/* A failure discards the file at once. */
static needle_status conclude(needle_writer *w, needle_status st, needle_error *err)
{
    if (st == NEEDLE_OK)
        return st;
    w->failure.status = st;
    needle__sorted_file_close(&w->sorted_file);
    if (err)
        *err = w->failure;
    return st;
}

needle_status needle_writer_write(needle_writer *writer, struct ArrowArray *batch, needle_error *err)
{
    if (!batch || !batch->release)
        return needle__fail(err, NEEDLE_EINVAL, "the batch is NULL or already released");
    if (!writer)
        batch->release(batch);
    NEEDLE__REQUIRE(writer, err);
    one_batch one = {&writer->arrow, *batch};
    batch->release = NULL;
    if (writer->failure.status != NEEDLE_OK) {
        one.batch.release(&one.batch);
        return conclude(writer, writer->failure.status, err);
    }
    needle__batches batches;
    needle_status st = import_one(&one, &batches, &writer->failure);
    if (st == NEEDLE_OK) {
        st = add_all(writer, &batches, &writer->failure);
        batches.close(batches.self);
    }
    return conclude(writer, st, err);
}

static needle_status describe(const needle__file_summary *summary, char **report, needle_error *err)
{
    needle__buf out = {0};
    needle__json_open(&out, NULL, '{');
    needle__json_text(&out, "path", summary->file.uri);
    needle__json_uint(&out, "rows", summary->file.rows);
    needle__json_uint(&out, "row_groups", summary->row_groups);
    needle__json_uint(&out, "pages", summary->pages);
    needle__json_uint(&out, "frames", summary->frames);
    needle__json_uint(&out, "bytes", summary->file.identity.size);
    needle__json_close(&out, '}');
    return needle__buf_finish(&out, report, err);
}

needle_status needle_writer_finish(needle_writer *writer, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    NEEDLE__REQUIRE(writer, err);
    needle__file_summary summary;
    needle_status st = writer->failure.status;
    if (st == NEEDLE_OK)
        st = needle__sorted_file_finish(&writer->sorted_file, writer->uri, &summary, &writer->failure);
    if (st != NEEDLE_OK)
        return conclude(writer, st, err);
    needle__error_set(&writer->failure, NEEDLE_EINVAL, "%s is already finished", writer->uri);
    return report ? describe(&summary, report, err) : NEEDLE_OK;
}

void needle_writer_close(needle_writer *writer)
{
    if (!writer)
        return;
    needle__sorted_file_close(&writer->sorted_file);
    needle__column_release(&writer->last_row);
    if (writer->arrow.release)
        writer->arrow.release(&writer->arrow);
    needle_store_close(writer->store);
    needle__arena_release(&writer->arena);
    free(writer->uri);
    free(writer);
}

needle_status needle_parquet_write(const char *uri, struct ArrowArrayStream *rows,
                                   const needle_writer_options *opts, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    needle__batches batches;
    NEEDLE__TRY(needle__arrow_import_stream(rows, &batches, err));
    needle_writer *w = needle__calloc(1, sizeof *w);
    needle_status st = w ? start(w, uri, batches.schema, opts, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = add_all(w, &batches, err);
    batches.close(batches.self);
    if (st == NEEDLE_OK)
        st = needle_writer_finish(w, report, err);
    needle_writer_close(w);
    return st;
}
