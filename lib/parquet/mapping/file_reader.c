#include "parquet/mapping/file_reader.h"

#include <errno.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/temporary.h"
#include "store/local/local.h"

enum {
    LOCAL_READ_SIZE = 256 << 10, /* stays in the processor's cache */
    REMOTE_READ_SIZE = 8 << 20,
    LOCAL_TAIL = 16 << 10,
    REMOTE_TAIL = 256 << 10,
    KEPT_IN_MEMORY = 16 << 20
};

static needle_status fetch(needle__file_reader *s, uint64_t offset, size_t size, uint8_t *to,
                           needle_error *err)
{
    uint64_t tail_start = s->identity.size - s->tail.size, end = offset + size;
    if (end > tail_start) {
        uint64_t from = NEEDLE__MAX(offset, tail_start);
        memcpy(to + (from - offset), s->tail.data + (from - tail_start), end - from);
        size = from - offset;
    }
    if (size == 0)
        return NEEDLE_OK;
    needle__read read = {s->uri, &s->identity, offset, size, .buffer = to};
    needle_status st = needle__store_read(s->store, &read, 1, NULL, s->control, err);
    s->store_failed = st != NEEDLE_OK;
    return st;
}

/* The number of spans that start at or before `offset`. */
static size_t spans_until(const needle__file_reader *s, uint64_t offset)
{
    size_t low = 0, high = s->span_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (s->spans[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static needle_status read_kept(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                               const uint8_t **out, needle_error *err)
{
    needle__file_reader *s = (needle__file_reader *)self;
    size_t after = spans_until(s, offset);
    const needle__kept_span *span = after > 0 ? &s->spans[after - 1] : NULL;
    *out = room;
    if (!span || offset + size > span->offset + span->size)
        return fetch(s, offset, size, room, err);
    size_t place = span->place + (offset - span->offset);
    if (span->place < s->kept.size)
        *out = s->kept.data + place;
    else if (pread(s->overflow, room, size, (off_t)(place - s->kept.size)) != (ssize_t)size)
        return needle__fail_errno(err, errno, "cannot read a temporary file in %s",
                                  needle__temporary_folder(NULL));
    return NEEDLE_OK;
}

needle_status needle__file_reader_open(needle__file_reader *s, needle_store *store, const char *uri,
                                       const needle__identity *identity, const needle__control *control,
                                       needle_error *err)
{
    *s = (needle__file_reader){.input = {.read = read_kept}, .store = store, .uri = uri, .control = control};
    if (identity) {
        s->identity = *identity;
        return NEEDLE_OK;
    }
    needle_status st = needle__store_stat(store, uri, &s->identity, control, err);
    s->store_failed = st != NEEDLE_OK;
    return st;
}

void needle__file_reader_release(needle__file_reader *s)
{
    needle__file_reader_drop(s);
    needle__buf_release(&s->tail);
    needle__buf_release(&s->buffer);
    needle__buf_release(&s->kept);
    XXH3_freeState(s->checksum);
    free(s->spans);
    *s = (needle__file_reader){0};
}

needle_status needle__file_reader_tail(needle__file_reader *s, size_t size, const uint8_t **out,
                                       needle_error *err)
{
    if (size > s->tail.size) {
        size_t usual = needle__uri_is_local(s->uri) ? LOCAL_TAIL : REMOTE_TAIL;
        needle__buf longer = {0};
        if (!needle__buf_extend(&longer, NEEDLE__MIN(NEEDLE__MAX(size, usual), s->identity.size)))
            return needle__no_memory(err);
        needle_status st = fetch(s, s->identity.size - longer.size, longer.size, longer.data, err);
        needle__buf_release(st == NEEDLE_OK ? &s->tail : &longer);
        NEEDLE__TRY(st);
        s->tail = longer;
    }
    *out = s->tail.data + s->tail.size - size;
    return NEEDLE_OK;
}

static needle_status move_buffer(needle__file_reader *s, uint64_t offset, size_t size, uint64_t horizon,
                                 needle__bytes *out, needle_error *err)
{
    uint64_t end = s->buffer_start + s->buffer.size;
    if (offset < s->buffer_start || offset + size > end || !s->buffer.data) {
        size_t held = s->buffer.data && offset >= s->buffer_start && offset < end ? end - offset : 0;
        size_t usual = needle__uri_is_local(s->uri) ? LOCAL_READ_SIZE : REMOTE_READ_SIZE;
        /* After a page as long as a buffer, read just far enough to hold the next header. */
        size_t ahead =
            NEEDLE__MIN(size < usual ? usual : size + LOCAL_TAIL, horizon > offset ? horizon - offset : 0);
        size_t wanted = NEEDLE__MAX(size, ahead);
        if (held > 0)
            memmove(s->buffer.data, s->buffer.data + (offset - s->buffer_start), held);
        s->buffer.size = held;
        s->buffer_start = offset;
        if (!needle__buf_reserve(&s->buffer, wanted - held))
            return needle__no_memory(err);
        NEEDLE__TRY(fetch(s, offset + held, wanted - held, s->buffer.data + held, err));
        s->buffer.size = wanted;
    }
    end = s->buffer_start + s->buffer.size;
    if (s->checksum && s->summed >= s->buffer_start && s->summed < end) {
        XXH3_64bits_update(s->checksum, s->buffer.data + (s->summed - s->buffer_start), end - s->summed);
        s->summed = end;
    }
    *out = (needle__bytes){s->buffer.data + (offset - s->buffer_start),
                           s->buffer.size - (offset - s->buffer_start)};
    return NEEDLE_OK;
}

static needle_status sum_until(needle__file_reader *s, uint64_t end, uint64_t horizon, needle_error *err)
{
    needle__bytes unused;
    while (s->checksum && s->summed < end) {
        NEEDLE__TRY(needle__control_check(s->control, err));
        NEEDLE__TRY(move_buffer(s, s->summed, 1, NEEDLE__MAX(horizon, end), &unused, err));
    }
    return NEEDLE_OK;
}

needle_status needle__file_reader_view(needle__file_reader *s, uint64_t offset, size_t size, uint64_t horizon,
                                       needle__bytes *out, needle_error *err)
{
    NEEDLE__TRY(sum_until(s, offset, horizon, err));
    return move_buffer(s, offset, size, horizon, out, err);
}

needle_status needle__file_reader_start_checksum(needle__file_reader *s, needle_error *err)
{
    s->checksum = needle__hash_start();
    return s->checksum ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__file_reader_checksum(needle__file_reader *s, uint64_t *out, needle_error *err)
{
    NEEDLE__TRY(sum_until(s, s->identity.size, 0, err));
    *out = XXH3_64bits_digest(s->checksum);
    return NEEDLE_OK;
}

needle_status needle__file_reader_keep(needle__file_reader *s, uint64_t offset, needle__bytes bytes,
                                       needle_error *err)
{
    bool fits = !s->overflowed && s->kept.size + bytes.left <= KEPT_IN_MEMORY;
    /* A local file is cheaper to read again than to copy, unless the page is small. */
    if (bytes.left == 0 || (needle__uri_is_local(s->uri) && (!fits || bytes.left > LOCAL_TAIL)))
        return NEEDLE_OK;
    needle__kept_span span = {offset, bytes.left, s->kept.size + s->overflow_size};
    if (!NEEDLE__GROW(s->spans, s->span_capacity, s->span_count + 1) ||
        (fits && !needle__buf_append(&s->kept, bytes.next, bytes.left)))
        return needle__no_memory(err);
    if (!fits) {
        if (!s->overflowed)
            NEEDLE__TRY(needle__temporary_open(NULL, &s->overflow, err));
        s->overflowed = true;
        if (!needle__write_all(s->overflow, bytes.next, bytes.left))
            return needle__fail_errno(err, errno, "cannot write a temporary file in %s",
                                      needle__temporary_folder(NULL));
        s->overflow_size += bytes.left;
    }
    size_t at = spans_until(s, offset);
    memmove(s->spans + at + 1, s->spans + at, (s->span_count++ - at) * sizeof span);
    s->spans[at] = span;
    return NEEDLE_OK;
}

void needle__file_reader_drop(needle__file_reader *s)
{
    if (s->overflowed)
        close(s->overflow);
    s->overflowed = false;
    s->span_count = s->kept.size = s->overflow_size = 0;
}
