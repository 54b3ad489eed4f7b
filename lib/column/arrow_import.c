/* Imports an Arrow C Stream from any producer, as batches of bounded size. */
#include <needle/format.h>

#include "base/memory.h"
#include "column/arrow_layout.h"

enum { BATCH_ROWS = 65536, BATCH_BYTES = 8 << 20, FIRST_STEP = 64, LARGEST_STEP = 4096 };

typedef struct {
    struct ArrowArrayStream stream;
    struct ArrowArray array; /* the batch being copied */
    int64_t copied;
    bool ended;
    needle__arena arena;
    needle__field schema;
    needle__arrow_layout layout;
    needle__column batch;
} imported;

static void close_imported(void *context)
{
    imported *self = context;
    if (self->array.release)
        self->array.release(&self->array);
    self->stream.release(&self->stream);
    needle__column_release(&self->batch);
    needle__arena_release(&self->arena);
    free(self);
}

static needle_status next_array(imported *self, needle_error *err)
{
    struct ArrowArray array = {0};
    if (self->array.release)
        self->array.release(&self->array);
    self->array = array;
    self->copied = 0;
    if (self->stream.get_next(&self->stream, &array) != 0)
        return needle_stream_error(&self->stream, err);
    self->ended = !array.release;
    if (self->ended)
        return NEEDLE_OK;
    if (!needle__arrow_layout_fits(&self->layout, &array)) {
        array.release(&array);
        return needle__fail(err, NEEDLE_EINVAL, "an Arrow batch does not match its stream's schema");
    }
    self->array = array;
    return NEEDLE_OK;
}

/* Copies in steps that start small, since nothing tells how large a row is. */
static needle_status copy_batch(imported *self, int64_t step, needle_error *err)
{
    int64_t left = NEEDLE__MIN(self->array.length - self->copied, BATCH_ROWS);
    needle__column_clear(&self->batch);
    while (left > 0 && needle__column_bytes(&self->batch) < BATCH_BYTES) {
        int64_t count = NEEDLE__MIN(left, step), first = self->copied + (int64_t)self->batch.length;
        NEEDLE__TRY(
            needle__arrow_layout_append(&self->batch, &self->layout, &self->array, first, count, err));
        left -= count;
        step = step == 1 ? 1 : NEEDLE__MIN(step * 2, LARGEST_STEP);
    }
    self->copied += (int64_t)self->batch.length;
    return NEEDLE_OK;
}

static needle_status next_batch(void *context, needle__column **batch, needle_error *err)
{
    imported *self = context;
    *batch = NULL;
    while (!self->ended && self->copied == self->array.length)
        NEEDLE__TRY(next_array(self, err));
    if (self->ended)
        return NEEDLE_OK;
    needle_error first_try;
    if (copy_batch(self, FIRST_STEP, &first_try) != NEEDLE_OK) {
        if (first_try.status != NEEDLE_ELIMIT)
            return needle__fail(err, first_try.status, "%s", first_try.message);
        NEEDLE__TRY(copy_batch(self, 1, err));
    }
    self->batch.null_count = self->batch.validity.size = 0; /* a null row is a row of nulls */
    *batch = &self->batch;
    return NEEDLE_OK;
}

static needle_status read_schema(imported *self, needle_error *err)
{
    struct ArrowSchema schema = {0};
    if (self->stream.get_schema(&self->stream, &schema) != 0 || !schema.release)
        return needle_stream_error(&self->stream, err);
    needle_status st = needle__arrow_layout_read(&self->arena, &schema, &self->schema, &self->layout, err);
    schema.release(&schema);
    NEEDLE__TRY(st);
    if (self->schema.type != NEEDLE__STRUCT)
        return needle__fail(err, NEEDLE_EINVAL, "the Arrow stream holds single values, not rows of columns");
    self->schema.nullable = false;
    return needle__column_init(&self->batch, &self->schema, err);
}

needle_status needle__arrow_import_stream(struct ArrowArrayStream *stream, needle__batches *out,
                                          needle_error *err)
{
    *out = (needle__batches){0};
    if (!stream || !stream->release)
        return needle__fail(err, NEEDLE_EINVAL, "the stream is missing or already released");
    if (needle__arrow_unwrap_stream(stream, out))
        return NEEDLE_OK;
    imported *self = needle__calloc(1, sizeof *self);
    if (!self) {
        stream->release(stream);
        return needle__no_memory(err);
    }
    self->stream = *stream;
    stream->release = NULL;
    needle_status st = read_schema(self, err);
    if (st == NEEDLE_OK)
        *out = (needle__batches){&self->schema, self, next_batch, close_imported};
    else
        close_imported(self);
    return st;
}
