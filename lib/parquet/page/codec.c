#include "parquet/page/codec.h"

#define ZSTD_STATIC_LINKING_ONLY /* for the number of ZSTD_d_stableOutBuffer, which we can do without */
#include <brotli/decode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"

enum { ZSTD_FIRST_INPUT = 5 }; /* enough for a frame to say how long its header is */

static needle_status damaged(const needle__decompressor *d, needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "its %s data is damaged",
                        needle__codec_name((int32_t)d->codec));
}

static needle_status finish(needle__decompressor *d, bool whole, needle_error *err)
{
    if (!whole)
        return damaged(d, err);
    d->done = d->size;
    return NEEDLE_OK;
}

needle_status needle__codec_check(int32_t codec, needle_error *err)
{
    if (codec < NEEDLE__CODEC_NONE || codec > NEEDLE__CODEC_LZ4_RAW || codec == NEEDLE__CODEC_LZO)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "codec %d (%s) is not supported", codec,
                            needle__codec_name(codec));
    return NEEDLE_OK;
}

needle_status needle__crc_check(const uint8_t *stored, size_t size, uint32_t crc, needle_error *err)
{
    uint32_t actual = libdeflate_crc32(0, stored, size);
    if (actual != crc)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "its CRC checksum is wrong: the header says %08x, the bytes give %08x", crc,
                            actual);
    return NEEDLE_OK;
}

static needle_status decompress_snappy(needle__decompressor *d, size_t wanted, needle_error *err)
{
    if (!needle__snappy_decode(&d->snappy, d->out + wanted))
        return damaged(d, err);
    d->done = (size_t)(d->snappy.out - d->out);
    return d->done < d->size ? NEEDLE_OK : finish(d, d->snappy.in == d->snappy.in_end, err);
}

static needle_status zstd_failure(const needle__decompressor *d, size_t result, needle_error *err)
{
    return ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? needle__no_memory(err)
                                                                     : damaged(d, err);
}

/* Readies the context for a new stream. With a stable buffer, ZSTD keeps no copy of its window. */
static needle_status begin_zstd(needle__decompressor *d, needle_error *err)
{
    if (!d->zstd) {
        d->zstd = ZSTD_createDCtx();
        if (!d->zstd)
            return needle__no_memory(err);
        ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_stableOutBuffer, 1);
        ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
    }
    ZSTD_DCtx_reset(d->zstd, ZSTD_reset_session_only);
    return NEEDLE_OK;
}

/* Offers ZSTD the next `size` bytes of the input. */
static needle_status feed_zstd(needle__decompressor *d, size_t size, needle_error *err)
{
    ZSTD_inBuffer in = {d->in.next, size, 0};
    ZSTD_outBuffer out = {d->out, d->size, d->done};
    d->zstd_hint = ZSTD_decompressStream(d->zstd, &out, &in);
    if (ZSTD_isError(d->zstd_hint) || (in.pos == 0 && out.pos == d->done))
        return zstd_failure(d, d->zstd_hint, err);
    d->in.next += in.pos;
    d->in.left -= in.pos;
    d->done = out.pos;
    return NEEDLE_OK;
}

/* ZSTD decodes all the input that it is given, so stopping early means feeding it one block at a time. */
static needle_status decompress_zstd(needle__decompressor *d, size_t wanted, needle_error *err)
{
    if (d->done == 0)
        NEEDLE__TRY(begin_zstd(d, err));
    if (d->done == 0 && (wanted == d->size || d->size <= ZSTD_BLOCKSIZE_MAX)) {
        size_t result = ZSTD_decompressDCtx(d->zstd, d->out, d->size, d->in.next, d->in.left);
        return ZSTD_isError(result) ? zstd_failure(d, result, err) : finish(d, result == d->size, err);
    }
    while (d->done < wanted || (d->done == d->size && d->in.left > 0))
        NEEDLE__TRY(
            feed_zstd(d, NEEDLE__MIN(d->in.left, d->zstd_hint ? d->zstd_hint : ZSTD_FIRST_INPUT), err));
    return NEEDLE_OK;
}

needle_status needle__decompress_chained(needle__decompressor *d, needle__bytes in, size_t wanted,
                                         needle_error *err)
{
    if (d->codec != NEEDLE__CODEC_ZSTD)
        return damaged(d, err);
    if (d->done == 0)
        NEEDLE__TRY(begin_zstd(d, err));
    for (d->in = in; d->in.left > 0;)
        NEEDLE__TRY(feed_zstd(d, d->in.left, err));
    return d->done >= wanted ? NEEDLE_OK : damaged(d, err);
}

/* A page may hold several gzip members; a few writers use the zlib wrapper instead. */
static needle_status decompress_gzip(needle__decompressor *d, needle_error *err)
{
    if (!d->deflate)
        d->deflate = libdeflate_alloc_decompressor();
    if (!d->deflate)
        return needle__no_memory(err);
    size_t done = 0;
    for (needle__bytes in = d->in; done < d->size && in.left > 0;) {
        size_t used, made;
        if ((in.next[0] == 0x1f ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
                d->deflate, in.next, in.left, d->out + done, d->size - done, &used, &made) !=
            LIBDEFLATE_SUCCESS)
            return damaged(d, err);
        in = (needle__bytes){in.next + used, in.left - used};
        done += made;
    }
    return finish(d, done == d->size, err);
}

static needle_status decompress_brotli(needle__decompressor *d, size_t wanted, needle_error *err)
{
    if (d->done == 0) {
        BrotliDecoderDestroyInstance(d->brotli);
        d->brotli = BrotliDecoderCreateInstance(NULL, NULL, NULL);
        if (!d->brotli)
            return needle__no_memory(err);
    }
    size_t room = wanted - d->done;
    uint8_t *out = d->out + d->done;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(d->brotli, &d->in.left, &d->in.next, &room, &out, NULL);
    if (result == BROTLI_DECODER_RESULT_ERROR || room > 0 ||
        (wanted == d->size && result != BROTLI_DECODER_RESULT_SUCCESS))
        return damaged(d, err);
    d->done = wanted;
    return NEEDLE_OK;
}

static int lz4_block(needle__bytes in, uint8_t *out, size_t room)
{
    return LZ4_decompress_safe((const char *)in.next, (char *)out, (int)in.left, (int)room);
}

/* Hadoop's framing: a big-endian uncompressed size, then blocks that each have a big-endian stored size. */
static bool decompress_hadoop_lz4(const needle__decompressor *d)
{
    size_t done = 0;
    needle__bytes in = d->in, block;
    for (uint32_t word; needle__bytes_copy(&in, &word, sizeof word);) {
        size_t end = done + __builtin_bswap32(word);
        if (end > d->size)
            return false;
        while (done < end) {
            if (!needle__bytes_copy(&in, &word, sizeof word))
                return false;
            block.left = __builtin_bswap32(word);
            int made = needle__bytes_take(&in, block.left, &block.next)
                           ? lz4_block(block, d->out + done, end - done)
                           : -1;
            if (made < 0)
                return false;
            done += (size_t)made;
        }
    }
    return done == d->size && in.left == 0;
}

/* LZ4 can stop early but not go on, so each pass starts again and goes at least twice as far. */
static needle_status decompress_lz4(needle__decompressor *d, size_t wanted, needle_error *err)
{
    wanted = NEEDLE__MAX(wanted, d->done * 2);
    if (wanted >= d->size)
        return finish(d, lz4_block(d->in, d->out, d->size) == (int)d->size, err);
    if (LZ4_decompress_safe_partial((const char *)d->in.next, (char *)d->out, (int)d->in.left, (int)wanted,
                                    (int)d->size) < (int)wanted)
        return damaged(d, err);
    d->done = wanted;
    return NEEDLE_OK;
}

needle_status needle__decompress_start(needle__decompressor *d, needle__codec codec, needle__block_kind kind,
                                       needle__bytes in, uint8_t *out, size_t size, needle_error *err)
{
    d->codec = codec;
    d->in = in;
    d->out = out;
    d->size = size;
    d->done = 0;
    d->zstd_hint = 0;
    if (codec == NEEDLE__CODEC_SNAPPY) {
        uint64_t declared;
        if (kind == NEEDLE__BLOCK_CODEC && (!needle__bytes_varint(&in, &declared) || declared != size))
            return damaged(d, err);
        d->snappy = (needle__snappy){in.next, in.next + in.left, out, out, out + size};
    }
    return NEEDLE_OK;
}

needle_status needle__decompress(needle__decompressor *d, size_t wanted, needle_error *err)
{
    wanted = NEEDLE__MIN(wanted, d->size);
    if (wanted <= d->done)
        return NEEDLE_OK;
    switch (d->codec) {
    case NEEDLE__CODEC_SNAPPY:
        return decompress_snappy(d, wanted, err);
    case NEEDLE__CODEC_ZSTD:
        return decompress_zstd(d, wanted, err);
    case NEEDLE__CODEC_GZIP:
        return decompress_gzip(d, err);
    case NEEDLE__CODEC_BROTLI:
        return decompress_brotli(d, wanted, err);
    case NEEDLE__CODEC_LZ4:
        return decompress_hadoop_lz4(d) ? finish(d, true, err) : decompress_lz4(d, d->size, err);
    case NEEDLE__CODEC_LZ4_RAW:
        return decompress_lz4(d, wanted, err);
    default:
        return damaged(d, err);
    }
}

void needle__decompressor_release(needle__decompressor *d)
{
    ZSTD_freeDCtx(d->zstd);
    libdeflate_free_decompressor(d->deflate);
    BrotliDecoderDestroyInstance(d->brotli);
    *d = (needle__decompressor){0};
}
