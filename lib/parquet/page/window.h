/* A window is a decoder's view of the raw (uncompressed) bytes of a page. The page loader behind it reads
 * and decompresses only the blocks that the decoder asks for, and only as far as it asks. map/map.h
 * explains blocks.
 *
 * Stored bytes are checked against their checksums here, before a decoder or the block cache sees them. A
 * pointer into the window lasts only until the next request, so decoders keep offsets. */
#ifndef NEEDLE_PARQUET_PAGE_WINDOW_H
#define NEEDLE_PARQUET_PAGE_WINDOW_H

#include "parquet/page/codec.h"
#include "store/cache/block_cache.h"

/* This status means that an input lacks some bytes and has noted which. The read can be tried again once
 * those bytes have arrived. It sets no error, and never crosses the public API. */
#define NEEDLE__NEED_MORE ((needle_status)31)

/* The source of a file's stored bytes. */
typedef struct needle__page_input {
    /* Points *out at the `size` bytes from file offset `offset`. They are either in `room`, or in the
     * input's own memory, which must last while the page is open and have NEEDLE__BUF_SLACK bytes after
     * it. An input that can return NEEDLE__NEED_MORE must accept NULL for `room`. */
    needle_status (*read)(struct needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                          const uint8_t **out, needle_error *err);
    needle__cache *cache; /* the block cache, or NULL */
    needle__cache_key key;
    needle__traffic *traffic; /* NULL, or where the hits of the block cache are counted */
    /* Optional: pins a block that has left the cache since the read was planned, or returns NULL. */
    needle__cached *(*find_evicted)(struct needle__page_input *self, const needle__cache_key *key);
    /* Whether some bytes can be read without waiting. NULL if all can, and the cache then admits only blocks
     * that are asked for again. */
    bool (*holds)(struct needle__page_input *self, uint64_t offset, size_t size);
    bool concurrent; /* several threads may call its functions at once */
    bool frugal;     /* free a dictionary's page once it is decoded, rather than keep the buffers for reuse */
} needle__page_input;

typedef struct needle__page_loader needle__page_loader;

typedef struct {
    const uint8_t *data; /* the raw bytes from `start` to `end`, with NEEDLE__BUF_SLACK after them */
    size_t start;
    size_t end;
    size_t size;                 /* of all the page's raw bytes */
    size_t ahead;                /* bytes that the decoder is likely to want after each request */
    needle__page_loader *loader; /* NULL if all the bytes are in memory */
} needle__window;

/* {0} is an idle loader. It keeps its buffers from page to page, and must not move while a page is open. */
struct needle__page_loader {
    needle__window window;
    needle__page_input *input;
    needle__page_ref ref;
    bool dictionary;
    bool whole;                 /* fetch all the stored bytes at once */
    const uint8_t *whole_bytes; /* all the stored bytes, once fetched */
    size_t block;               /* the block in which the window's end lies, or the first of its chain */
    size_t block_end;           /* the raw offset at which that block or chain ends; 0 if there is none */
    size_t next_link; /* the block of the chain that the decompressor needs next; SIZE_MAX outside a chain */
    needle__cached *cached; /* pinned, if the block is in the cache */
    bool decompressing;
    needle__decompressor decompressor;
    needle__buf raw;
    needle__buf stored;
};

/* Returns a window over bytes that are all in memory. */
static inline needle__window needle__window_over(const uint8_t *data, size_t size)
{
    return (needle__window){.data = data, .end = size, .size = size};
}

/* The slow path of needle__window_need(). */
needle_status needle__window_slide(needle__window *window, size_t offset, size_t size, needle_error *err);

/* Points *out at the `size` raw bytes from `offset`, and loads them if the window lacks them. */
static inline needle_status needle__window_need(needle__window *window, size_t offset, size_t size,
                                                const uint8_t **out, needle_error *err)
{
    if (offset < window->start || offset + size > window->end)
        NEEDLE__TRY(needle__window_slide(window, offset, size, err));
    *out = window->data + (offset - window->start);
    return NEEDLE_OK;
}

/* Reads a LEB128 number and moves *offset past it. No byte after the number is requested. */
needle_status needle__window_varint(needle__window *window, size_t *offset, uint64_t *out, needle_error *err);

void needle__page_loader_open(needle__page_loader *loader, needle__page_input *input, needle__page_ref ref,
                              bool whole, bool dictionary);
/* lets go of the page, and keeps the buffers */
void needle__page_loader_close(needle__page_loader *loader);
void needle__page_loader_release(needle__page_loader *loader); /* frees the buffers too */

#endif
