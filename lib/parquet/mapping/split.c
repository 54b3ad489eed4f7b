#include "parquet/mapping/split.h"

#include <zstd.h>

#include "base/memory.h"

enum { CHAIN_STEP = 32 << 10 }; /* the least raw bytes in a block of a chain; ZSTD usually gives 128 KiB */

/* The part of a page that its codec covers: all of it, but for the levels of a v2 page. */
typedef struct {
    size_t start; /* both stored and raw */
    needle__bytes stored;
    size_t raw_size;
    bool compressed;
} stream;

void needle__splitter_release(needle__splitter *s)
{
    needle__buf_release(&s->blocks);
    needle__buf_release(&s->raw);
    needle__decompressor_release(&s->decompressor);
}

static void add_block(needle__splitter *s, needle__block_kind kind, size_t stored_offset, size_t stored_size,
                      size_t raw_offset)
{
    needle__block block = {.stored_offset = (uint32_t)stored_offset,
                           .raw_offset = (uint32_t)raw_offset,
                           .size_and_kind = (uint32_t)stored_size | (uint32_t)kind
                                                                        << NEEDLE__BLOCK_KIND_SHIFT};
    needle__buf_append(&s->blocks, &block, sizeof block);
}

static void add_raw(needle__splitter *s, size_t stored_offset, size_t raw_offset, size_t size)
{
    size_t done = 0;
    do {
        add_block(s, NEEDLE__BLOCK_RAW, stored_offset + done,
                  NEEDLE__MIN(size - done, NEEDLE__RAW_BLOCK_BYTES), raw_offset + done);
        done += NEEDLE__RAW_BLOCK_BYTES;
    } while (done < size);
}

/* Starts the list of blocks with all that is stored uncompressed. */
static needle_status begin(needle__splitter *s, const needle__stored_page *page, stream *out,
                           needle_error *err)
{
    const needle__page_header *h = page->header;
    bool v2 = h->type == NEEDLE__PAGE_DATA_V2;
    size_t start = v2 ? (size_t)h->rep_size + (size_t)h->def_size : 0;
    *out = (stream){
        start, {page->stored + start, (size_t)h->stored_size - start}, (size_t)h->raw_size - start, false};
    out->compressed = page->codec != NEEDLE__CODEC_NONE && !(v2 && h->uncompressed) && out->raw_size > 0;

    s->blocks.size = 0;
    if (!out->compressed && h->stored_size < h->raw_size)
        return needle__fail(err, NEEDLE_ECORRUPT, "it is not compressed, yet stores %d of its %d bytes",
                            h->stored_size, h->raw_size);
    if (!out->compressed || start > 0)
        add_raw(s, 0, 0, out->compressed ? start : (size_t)h->raw_size);
    return NEEDLE_OK;
}

needle_status needle__split_coarse(needle__splitter *s, const needle__stored_page *page, needle_error *err)
{
    stream all;
    NEEDLE__TRY(begin(s, page, &all, err));
    if (all.compressed)
        add_block(s, NEEDLE__BLOCK_CODEC, all.start, all.stored.left, all.start);
    return needle__buf_status(&s->blocks, err);
}

/* The size of the tag if these elements are one literal, or else 0. */
static size_t lone_literal(const uint8_t *elements, size_t stored_size, size_t raw_size)
{
    size_t length = elements[0] >> 2, tag = length < 60 ? 1 : length - 58;
    if (tag > 1)
        length = needle__load32(elements + 1) & (((uint64_t)1 << (tag - 1) * 8) - 1);
    return (elements[0] & 3) == 0 && length + 1 == raw_size && tag + raw_size == stored_size ? tag : 0;
}

static bool split_snappy(needle__splitter *s, const needle__stored_page *page, stream all, uint8_t *out)
{
    uint64_t declared;
    if (!needle__bytes_varint(&all.stored, &declared) || declared != all.raw_size)
        return false;
    const uint8_t *in = all.stored.next, *in_end = in + all.stored.left;
    for (size_t done = 0, size; done < all.raw_size; done += size) {
        size = NEEDLE__MIN(all.raw_size - done, NEEDLE__SNAPPY_BLOCK);
        needle__snappy block = {in, in_end, out + done, out + done, out + done + size};
        if (!needle__snappy_decode(&block, block.out_end))
            return false;
        size_t offset = (size_t)(in - page->stored), stored_size = (size_t)(block.in - in);
        size_t tag = lone_literal(in, stored_size, size);
        if (tag > 0)
            add_raw(s, offset + tag, all.start + done, size);
        else if (size == all.raw_size)
            add_block(s, NEEDLE__BLOCK_CODEC, all.start, (size_t)(block.in - page->stored) - all.start,
                      all.start);
        else
            add_block(s, NEEDLE__BLOCK_SNAPPY, offset, stored_size, all.start + done);
        in = block.in;
    }
    return in == in_end;
}

/* Decompresses a stream, and adds its blocks. A long ZSTD stream becomes a chain that is cut where the
 * decompressor pauses, so that a lookup reads and checks no more of it than it decompresses. */
static needle_status add_stream(needle__splitter *s, const needle__stored_page *page, needle__bytes stored,
                                uint8_t *out, size_t raw_offset, size_t size, needle_error *err)
{
    needle__decompressor *d = &s->decompressor;
    NEEDLE__TRY(needle__decompress_start(d, page->codec, NEEDLE__BLOCK_CODEC, stored, out, size, err));
    size_t step = page->codec == NEEDLE__CODEC_ZSTD ? CHAIN_STEP : size;
    for (needle__block_kind kind = NEEDLE__BLOCK_CODEC; d->done < size; kind = NEEDLE__BLOCK_CONTINUED) {
        const uint8_t *start = d->in.next;
        size_t done = d->done;
        NEEDLE__TRY(needle__decompress(d, done + step, err));
        const uint8_t *end = d->done < size ? d->in.next : stored.next + stored.left;
        add_block(s, kind, (size_t)(start - page->stored), (size_t)(end - start), raw_offset + done);
    }
    return NEEDLE_OK;
}

/* Frames are independent by definition. Skippable and empty ones become gaps between blocks. */
static bool split_zstd(needle__splitter *s, const needle__stored_page *page, stream all, uint8_t *out)
{
    size_t done = 0;
    while (all.stored.left > 0) {
        needle__bytes frame = {.left = ZSTD_findFrameCompressedSize(all.stored.next, all.stored.left)};
        if (ZSTD_isError(frame.left) || !needle__bytes_take(&all.stored, frame.left, &frame.next))
            return false;
        unsigned long long size = ZSTD_getFrameContentSize(frame.next, frame.left);
        if (size > all.raw_size - done)
            return false;
        if (size == 0)
            continue;
        if (page->raw)
            add_block(s, NEEDLE__BLOCK_CODEC, (size_t)(frame.next - page->stored), frame.left,
                      all.start + done);
        else if (add_stream(s, page, frame, out + done, all.start + done, size, NULL) != NEEDLE_OK)
            return false;
        done += size;
    }
    return done == all.raw_size;
}

needle_status needle__split_fine(needle__splitter *s, const needle__stored_page *page, const uint8_t **raw,
                                 needle_error *err)
{
    stream all;
    NEEDLE__TRY(begin(s, page, &all, err));
    *raw = page->stored;
    if (!all.compressed)
        return needle__buf_status(&s->blocks, err);

    s->raw.size = 0;
    if (!needle__buf_append(&s->raw, page->stored, all.start) || !needle__buf_reserve(&s->raw, all.raw_size))
        return needle__no_memory(err);
    uint8_t *out = s->raw.data + all.start;
    *raw = page->raw ? page->raw : s->raw.data;
    if ((page->codec == NEEDLE__CODEC_SNAPPY && split_snappy(s, page, all, out)) ||
        (page->codec == NEEDLE__CODEC_ZSTD && split_zstd(s, page, all, out)))
        return needle__buf_status(&s->blocks, err);

    if (page->raw)
        return needle__split_coarse(s, page, err);
    NEEDLE__TRY(begin(s, page, &all, err));
    NEEDLE__TRY(add_stream(s, page, all.stored, out, all.start, all.raw_size, err));
    return needle__buf_status(&s->blocks, err);
}
