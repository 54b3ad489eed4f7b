/* A growable byte buffer; {0} is an empty buffer. A failed allocation sets `failed`, which stays set, so a
 * series of appends needs only one check at its end. NEEDLE__BUF_SLACK bytes past the capacity are allocated
 * too, so that hot loops may load and store whole words at the end. */
#ifndef NEEDLE_BASE_BUF_H
#define NEEDLE_BASE_BUF_H

#include "base/bytes.h"
#include "base/error.h"

enum { NEEDLE__BUF_SLACK = 64 };

typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
} needle__buf;

bool needle__buf_grow(needle__buf *buf, size_t extra);

/* Makes room for `extra` more bytes. After it succeeds, `data` is not NULL. */
static inline bool needle__buf_reserve(needle__buf *buf, size_t extra)
{
    return (buf->data && extra <= buf->capacity - buf->size) || needle__buf_grow(buf, extra);
}

/* Adds `size` bytes for the caller to fill, or returns NULL. */
static inline uint8_t *needle__buf_extend(needle__buf *buf, size_t size)
{
    if (!needle__buf_reserve(buf, size))
        return NULL;
    buf->size += size;
    return buf->data + buf->size - size;
}

static inline bool needle__buf_append(needle__buf *buf, const void *data, size_t size)
{
    uint8_t *out = needle__buf_extend(buf, size);
    if (out && size > 0)
        memcpy(out, data, size);
    return out != NULL;
}

static inline bool needle__buf_byte(needle__buf *buf, uint8_t byte)
{
    return needle__buf_append(buf, &byte, 1);
}

static inline bool needle__buf_text(needle__buf *buf, const char *text)
{
    return needle__buf_append(buf, text, strlen(text));
}

/* Appends a string and its NUL, which needle__bytes_string() reads back. */
static inline bool needle__buf_terminated(needle__buf *buf, const char *text)
{
    return needle__buf_append(buf, text, strlen(text) + 1);
}

static inline bool needle__buf_varint(needle__buf *buf, uint64_t value)
{
    if (!needle__buf_reserve(buf, NEEDLE__VARINT_MAX))
        return false;
    buf->size = (size_t)(needle__put_varint(buf->data + buf->size, value) - buf->data);
    return true;
}

/* Appends a varint length and the bytes, which needle__bytes_sized() reads back. */
static inline bool needle__buf_sized(needle__buf *buf, const void *data, size_t size)
{
    return needle__buf_varint(buf, size) && needle__buf_append(buf, data, size);
}

static inline needle__bytes needle__buf_bytes(const needle__buf *buf)
{
    return (needle__bytes){buf->data, buf->size};
}

static inline needle_status needle__buf_status(const needle__buf *buf, needle_error *err)
{
    return buf->failed ? needle__no_memory(err) : NEEDLE_OK;
}

bool needle__buf_zeros(needle__buf *buf, size_t size);
bool needle__buf_printf(needle__buf *buf, const char *fmt, ...) NEEDLE__PRINTF(2, 3);

/* Returns the contents with a NUL after them. The buffer still owns them. Returns "" if any append has
 * failed. */
const char *needle__buf_string(needle__buf *buf);

/* Hands the contents over as a string, or fails if any append has. Either way the buffer is left empty. */
needle_status needle__buf_finish(needle__buf *buf, char **out, needle_error *err);

void needle__buf_release(needle__buf *buf);

#endif
