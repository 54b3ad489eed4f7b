/* A batch is stored column by column, depth first: a `column_head`, then its three buffers as they are. */
#include "sort/row_spill.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/temporary.h"

enum { BUFFERS = 3, FREE_STEP = 8 << 20 };

typedef struct {
    uint64_t length;
    uint64_t null_count;
    uint64_t sizes[BUFFERS];
} column_head;

typedef struct {
    const needle__row_spill *spill;
    uint64_t freed, next, end;
    needle__column batch;
} reader;

static needle_status create(needle__row_spill *spill, needle_error *err)
{
    NEEDLE__TRY(needle__temporary_open(spill->folder, &spill->fd, err));
    spill->open = true;
    return NEEDLE_OK;
}

/* Reads or writes all of `parts` at *offset, and advances it. */
static needle_status transfer(const needle__row_spill *spill, bool write, struct iovec *parts, int count,
                              uint64_t *offset, needle_error *err)
{
    for (size_t done = 0;;) {
        for (; count > 0 && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (count == 0)
            return NEEDLE_OK;
        parts->iov_base = (char *)parts->iov_base + done;
        parts->iov_len -= done;
        ssize_t moved = write ? pwritev(spill->fd, parts, count, (off_t)*offset)
                              : preadv(spill->fd, parts, count, (off_t)*offset);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            return needle__fail_errno(err, moved ? errno : EIO, "temporary file in %s",
                                      needle__temporary_folder(spill->folder));
        done = moved < 0 ? 0 : (size_t)moved;
        *offset += done;
    }
}

needle_status needle__row_spill_write(needle__row_spill *spill, const needle__column *batch,
                                      needle_error *err)
{
    if (!spill->open)
        NEEDLE__TRY(create(spill, err));
    column_head head = {
        batch->length, batch->null_count, {batch->validity.size, batch->offsets.size, batch->data.size}};
    struct iovec parts[] = {{&head, sizeof head},
                            {batch->validity.data, batch->validity.size},
                            {batch->offsets.data, batch->offsets.size},
                            {batch->data.data, batch->data.size}};
    NEEDLE__TRY(transfer(spill, true, parts, BUFFERS + 1, &spill->size, err));
    for (size_t i = 0; i < batch->field->child_count; i++)
        NEEDLE__TRY(needle__row_spill_write(spill, &batch->children[i], err));
    return NEEDLE_OK;
}

static needle_status read_column(reader *r, needle__column *column, needle_error *err)
{
    column_head head = {0};
    struct iovec parts[BUFFERS] = {{&head, sizeof head}};
    NEEDLE__TRY(transfer(r->spill, false, parts, 1, &r->next, err));
    needle__buf *buffers[BUFFERS] = {&column->validity, &column->offsets, &column->data};
    for (size_t i = 0; i < BUFFERS; i++) {
        buffers[i]->size = 0;
        if (head.sizes[i] > 0 && !needle__buf_extend(buffers[i], head.sizes[i]))
            return needle__no_memory(err);
        parts[i] = (struct iovec){buffers[i]->data, head.sizes[i]};
    }
    NEEDLE__TRY(transfer(r->spill, false, parts, BUFFERS, &r->next, err));
    column->length = head.length;
    column->null_count = head.null_count;
    for (size_t i = 0; i < column->field->child_count; i++)
        NEEDLE__TRY(read_column(r, &column->children[i], err));
    return NEEDLE_OK;
}

static needle_status reader_next(void *self, needle__column **batch, needle_error *err)
{
    reader *r = self;
    *batch = NULL;
    if (r->next - r->freed >= FREE_STEP) {
        /* A file system that cannot do this only needs more room. */
        (void)fallocate(r->spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)r->freed,
                        (off_t)(r->next - r->freed));
        r->freed = r->next;
    }
    if (r->next == r->end)
        return NEEDLE_OK;
    NEEDLE__TRY(read_column(r, &r->batch, err));
    *batch = &r->batch;
    return NEEDLE_OK;
}

static void reader_close(void *self)
{
    reader *r = self;
    needle__column_release(&r->batch);
    free(r);
}

needle_status needle__row_spill_read(const needle__row_spill *spill, const needle__field *schema,
                                     uint64_t start, uint64_t end, needle__batches *out, needle_error *err)
{
    reader *r = needle__malloc(sizeof *r);
    if (!r)
        return needle__no_memory(err);
    *r = (reader){.spill = spill, .freed = start, .next = start, .end = end};
    needle_status st = needle__column_init(&r->batch, schema, err);
    if (st == NEEDLE_OK)
        *out = (needle__batches){schema, r, reader_next, reader_close};
    else
        reader_close(r);
    return st;
}

void needle__row_spill_release(needle__row_spill *spill)
{
    if (spill->open)
        close(spill->fd);
    spill->open = false;
}
