/* A view of a page's raw bytes that reads and decompresses only the blocks that are asked for, and only as
 * far as they are asked for. Stored bytes pass their checksums here, before a decoder or the cache sees them.
 * Decoders keep offsets, since a pointer lasts only until the next request. */
#ifndef NEEDLE_PARQUET_PAGE_WINDOW_H
#define NEEDLE_PARQUET_PAGE_WINDOW_H

#include "parquet/page/codec.h"
#include "store/cache/block_cache.h"

/* An input has noted bytes that it lacks; the read can be tried again once they have arrived. It sets no
 * error, and never crosses the public API. */
#define NEEDLE__NEED_MORE ((needle_status)31)

/* Where a file's stored bytes come from. */
typedef struct needle__page_input {
    /* Points *out at the bytes: in `room`, or in memory of its own that lasts while the page is open and has
     * NEEDLE__BUF_SLACK after it. An input that can give NEEDLE__NEED_MORE takes NULL for `room`. */
    needle_status (*read)(struct needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                          const uint8_t **out, needle_error *err);
    needle__cache *cache; /* NULL: none */
    needle__cache_key key;
    /* Optional: pins a block that has left the cache since the read was planned, or returns NULL. */
    needle__cached *(*find_evicted)(struct needle__page_input *self, const needle__cache_key *key);
    bool cheap;  /* any bytes can be read at once, so a full cache takes only blocks that come back */
    bool frugal; /* free a dictionary's page once it is decoded, rather than keep the buffers for reuse */
} needle__page_input;

typedef struct needle__page_loader needle__page_loader;

typedef struct {
    const uint8_t *data; /* the raw bytes from `start` to `end`, with NEEDLE__BUF_SLACK after them */
    size_t start;
    size_t end;
    size_t size;                 /* of all the raw bytes */
    size_t ahead;                /* what the decoder is likely to want after each request */
    needle__page_loader *loader; /* NULL if all the bytes are in memory */
} needle__window;

/* {0} is an idle loader. It keeps its buffers from page to page, and must not move while a page is open. */
struct needle__page_loader {
    needle__window window;
    needle__page_input *input;
    needle__page_ref ref;
    bool dictionary;
    bool whole;                 /* fetch all the stored bytes at once */
    const uint8_t *whole_bytes; /* and here they are */
    size_t block;               /* the one that the window's end lies in */
    size_t block_end;           /* 0: none */
    needle__cached *cached;     /* pinned, if the block is in the cache */
    bool decompressing;
    needle__decompressor decompressor;
    needle__buf raw;
    needle__buf stored;
};

static inline needle__window needle__window_over(const uint8_t *data, size_t size)
{
    return (needle__window){.data = data, .end = size, .size = size};
}

needle_status needle__window_slide(needle__window *window, size_t offset, size_t size, needle_error *err);

/* Points *out at `size` raw bytes. */
static inline needle_status needle__window_need(needle__window *window, size_t offset, size_t size,
                                                const uint8_t **out, needle_error *err)
{
    if (offset < window->start || offset + size > window->end)
        NEEDLE__TRY(needle__window_slide(window, offset, size, err));
    *out = window->data + (offset - window->start);
    return NEEDLE_OK;
}

/* Reads a LEB128 number and moves *offset past it. It asks for no byte beyond the number's last. */
needle_status needle__window_varint(needle__window *window, size_t *offset, uint64_t *out, needle_error *err);

void needle__page_loader_open(needle__page_loader *loader, needle__page_input *input, needle__page_ref ref,
                              bool whole, bool dictionary);
void needle__page_loader_close(needle__page_loader *loader);   /* lets go of the page */
void needle__page_loader_release(needle__page_loader *loader); /* and of the buffers */

#endif
