/* Exports batches as an Arrow C Stream. The stream remembers its first failure, and every later call
 * repeats that failure. */
#include <errno.h>

#include <needle/format.h>

#include "base/memory.h"
#include "column/arrow.h"

typedef struct {
    needle__batches batches;
    bool ended;
    needle_error error;
} exported;

static int errno_of(needle_status status)
{
    switch (status) {
    case NEEDLE_OK:
        return 0;
    case NEEDLE_ENOMEM:
        return ENOMEM;
    case NEEDLE_EINVAL:
        return EINVAL;
    case NEEDLE_EUNSUPPORTED:
        return ENOSYS;
    case NEEDLE_ECANCELLED:
        return ECANCELED;
    default:
        return EIO;
    }
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    exported *self = stream->private_data;
    return errno_of(needle__arrow_export_schema(self->batches.schema, out, &self->error));
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    exported *self = stream->private_data;
    needle__column *batch = NULL;
    needle_status st = self->error.status;
    *out = (struct ArrowArray){0};
    if (st == NEEDLE_OK && !self->ended)
        st = self->batches.next(self->batches.self, &batch, &self->error);
    if (st == NEEDLE_OK && batch)
        st = needle__arrow_export(batch, out, &self->error);
    self->ended = !batch;
    self->error.status = st;
    return errno_of(st);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const exported *self = stream->private_data;
    return self->error.status == NEEDLE_OK ? NULL : self->error.message;
}

static void release(struct ArrowArrayStream *stream)
{
    exported *self = stream->private_data;
    self->batches.close(self->batches.self);
    free(self);
    stream->release = NULL;
}

needle_status needle__arrow_export_stream(needle__batches batches, struct ArrowArrayStream *out,
                                          needle_error *err)
{
    exported *self = needle__malloc(sizeof *self);
    *out = (struct ArrowArrayStream){0};
    if (!self) {
        batches.close(batches.self);
        return needle__no_memory(err);
    }
    self->batches = batches;
    self->ended = false;
    self->error.status = NEEDLE_OK;
    self->error.message[0] = '\0';
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    return NEEDLE_OK;
}

bool needle__arrow_unwrap_stream(struct ArrowArrayStream *stream, needle__batches *out)
{
    exported *self = stream->private_data;
    if (stream->release != release || stream->get_next != get_next || self->ended ||
        self->error.status != NEEDLE_OK)
        return false;
    *out = self->batches;
    free(self);
    stream->release = NULL;
    return true;
}

needle_status needle_stream_error(struct ArrowArrayStream *stream, needle_error *err)
{
    if (!stream || !stream->release)
        return needle__fail(err, NEEDLE_EINVAL, "the stream is missing or already released");
    if (stream->get_next != get_next) {
        const char *message = stream->get_last_error ? stream->get_last_error(stream) : NULL;
        return needle__fail(err, NEEDLE_EIO, "%s", message && *message ? message : "the Arrow stream failed");
    }
    const exported *self = stream->private_data;
    if (err && self->error.status != NEEDLE_OK)
        *err = self->error;
    return self->error.status;
}
