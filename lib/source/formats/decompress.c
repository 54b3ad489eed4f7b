#include "source/formats/decompress.h"

#define ZLIB_CONST
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

enum { STEP = 4096, GZIP_HEADER = 16, SNAPPY_MAX_RATIO = 32 };

static needle_status make_room(needle__buf *out, size_t extra, needle_error *err)
{
    if (out->size + extra > NEEDLE__METADATA_LIMIT)
        return needle__fail(err, NEEDLE_ELIMIT, "it unpacks to more than 1 GiB");
    return needle__buf_reserve(out, extra) ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status run_zlib(needle__bytes in, bool gzip, needle__buf *out, needle_error *err)
{
    z_stream stream = {.next_in = in.next, .avail_in = (uInt)NEEDLE__MIN(in.left, UINT32_MAX)};
    if (inflateInit2(&stream, gzip ? MAX_WBITS + GZIP_HEADER : -MAX_WBITS) != Z_OK)
        return needle__no_memory(err);
    needle_status st = NEEDLE_OK;
    int result = Z_OK;
    while (result == Z_OK && (st = make_room(out, STEP, err)) == NEEDLE_OK) {
        stream.next_out = out->data + out->size;
        stream.avail_out = (uInt)NEEDLE__MIN(out->capacity - out->size, NEEDLE__METADATA_LIMIT);
        result = inflate(&stream, Z_NO_FLUSH);
        out->size = (size_t)(stream.next_out - out->data);
        if (result == Z_STREAM_END && gzip && stream.avail_in > 0)
            result = inflateReset(&stream); /* another member follows */
    }
    inflateEnd(&stream);
    if (st != NEEDLE_OK || result == Z_STREAM_END)
        return st;
    if (result == Z_MEM_ERROR)
        return needle__no_memory(err);
    return needle__fail(err, NEEDLE_ECORRUPT, "its %s data is cut short or corrupt",
                        gzip ? "gzip" : "deflate");
}

needle_status needle__decompress_gzip(needle__bytes in, needle__buf *out, needle_error *err)
{
    return run_zlib(in, true, out, err);
}

needle_status needle__decompress_deflate(needle__bytes in, needle__buf *out, needle_error *err)
{
    return run_zlib(in, false, out, err);
}

needle_status needle__decompress_zstd(needle__bytes in, needle__buf *out, needle_error *err)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return needle__no_memory(err);
    ZSTD_inBuffer input = {in.next, in.left, 0};
    needle_status st;
    while ((st = make_room(out, STEP, err)) == NEEDLE_OK) {
        ZSTD_outBuffer output = {out->data, out->capacity, out->size};
        size_t wanted = ZSTD_decompressStream(context, &output, &input);
        out->size = output.pos;
        bool drained = input.pos == input.size;
        if (ZSTD_isError(wanted) || (wanted > 0 && drained && output.pos < output.size))
            st = needle__fail(err, NEEDLE_ECORRUPT, "its zstd data is cut short or corrupt");
        if (st != NEEDLE_OK || (wanted == 0 && drained))
            break;
    }
    ZSTD_freeDCtx(context);
    return st;
}

needle_status needle__decompress_snappy(needle__bytes in, needle__buf *out, needle_error *err)
{
    const char *packed = (const char *)in.next;
    size_t size, packed_size = in.left - sizeof(uint32_t);
    if (in.left < sizeof(uint32_t) || snappy_uncompressed_length(packed, packed_size, &size) != SNAPPY_OK ||
        size / SNAPPY_MAX_RATIO > packed_size)
        return needle__fail(err, NEEDLE_ECORRUPT, "its snappy data is corrupt");
    NEEDLE__TRY(make_room(out, size, err));
    uint8_t *plain = out->data + out->size;
    if (snappy_uncompress(packed, packed_size, (char *)plain, &size) != SNAPPY_OK ||
        crc32_z(0, plain, size) != __builtin_bswap32(needle__load32(packed + packed_size)))
        return needle__fail(err, NEEDLE_ECORRUPT, "its snappy data is corrupt");
    out->size += size;
    return NEEDLE_OK;
}
