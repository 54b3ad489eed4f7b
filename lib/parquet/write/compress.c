#include "parquet/write/compress.h"

#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <strings.h>
#include <zstd.h>

#include "base/memory.h"

static const struct {
    const char *name;
    needle__codec codec;
    int default_level, least, greatest;
} codecs[] = {
    {"zstd", NEEDLE__CODEC_ZSTD, 1, -7, 22},       {"snappy", NEEDLE__CODEC_SNAPPY, 0, 0, 0},
    {"lz4_raw", NEEDLE__CODEC_LZ4_RAW, 0, 0, 0},   {"lz4", NEEDLE__CODEC_LZ4_RAW, 0, 0, 0},
    {"gzip", NEEDLE__CODEC_GZIP, 6, 1, 12},        {"none", NEEDLE__CODEC_NONE, 0, 0, 0},
    {"uncompressed", NEEDLE__CODEC_NONE, 0, 0, 0},
};

needle_status needle__compressor_choose(const char *name, int64_t level, needle__compressor *out,
                                        needle_error *err)
{
    for (size_t i = 0; i < NEEDLE__COUNT(codecs); i++) {
        if (name && strcasecmp(name, codecs[i].name) != 0)
            continue;
        if (level != 0 && codecs[i].greatest == 0)
            return needle__fail(err, NEEDLE_EINVAL, "codec %s takes no level", codecs[i].name);
        if (level != 0 && (level < codecs[i].least || level > codecs[i].greatest))
            return needle__fail(err, NEEDLE_EINVAL, "the level of %s is from %d to %d, not %lld",
                                codecs[i].name, codecs[i].least, codecs[i].greatest, (long long)level);
        *out = (needle__compressor){.codec = codecs[i].codec,
                                    .level = level ? (int)level : codecs[i].default_level};
        return NEEDLE_OK;
    }
    return needle__fail(err, NEEDLE_EINVAL, "unknown codec \"%s\"; use zstd, snappy, lz4_raw, gzip or none",
                        name);
}

/* Returns the size written, or 0. With enough room, only a lack of memory can fail these. */
static size_t call_codec(needle__compressor *c, needle__bytes plain, char *to, size_t room)
{
    const char *from = (const char *)plain.next;
    switch (c->codec) {
    case NEEDLE__CODEC_ZSTD:
        if (!c->zstd)
            c->zstd = ZSTD_createCCtx();
        room = c->zstd ? ZSTD_compressCCtx(c->zstd, to, room, from, plain.left, c->level) : 0;
        return ZSTD_isError(room) ? 0 : room;
    case NEEDLE__CODEC_GZIP:
        if (!c->gzip)
            c->gzip = libdeflate_alloc_compressor(c->level);
        return c->gzip ? libdeflate_gzip_compress(c->gzip, from, plain.left, to, room) : 0;
    case NEEDLE__CODEC_SNAPPY:
        return snappy_compress(from, plain.left, to, &room) == SNAPPY_OK ? room : 0;
    default:
        return (size_t)LZ4_compress_default(from, to, (int)plain.left, (int)NEEDLE__MIN(room, INT32_MAX));
    }
}

needle_status needle__compress(needle__compressor *compressor, needle__bytes plain, needle__buf *out,
                               needle_error *err)
{
    if (compressor->codec == NEEDLE__CODEC_NONE) {
        needle__buf_append(out, plain.next, plain.left);
        return needle__buf_status(out, err);
    }
    size_t room = snappy_max_compressed_length(plain.left) + 128; /* no other codec grows data as much */
    if (!needle__buf_reserve(out, room))
        return needle__no_memory(err);
    size_t size = call_codec(compressor, plain, (char *)out->data + out->size, room);
    out->size += size;
    return size > 0 ? NEEDLE_OK : needle__no_memory(err);
}

void needle__compressor_release(needle__compressor *compressor)
{
    ZSTD_freeCCtx(compressor->zstd);
    libdeflate_free_compressor(compressor->gzip);
    compressor->zstd = NULL;
    compressor->gzip = NULL;
}

/* RFC 8878, 3.1.1: a single segment, whose content size takes one byte, or two that count from 256; then one
 * last block of type Raw. */
void needle__zstd_raw_frame(needle__bytes plain, needle__buf *out)
{
    bool wide = plain.left >= 256;
    uint32_t magic = ZSTD_MAGICNUMBER, content = (uint32_t)plain.left - (wide ? 256 : 0);
    uint32_t block = (uint32_t)plain.left << 3 | 1;
    needle__buf_append(out, &magic, 4);
    needle__buf_byte(out, wide ? 0x60 : 0x20);
    needle__buf_append(out, &content, wide ? 2 : 1);
    needle__buf_append(out, &block, 3);
    needle__buf_append(out, plain.next, plain.left);
}

void needle__zstd_padding(size_t size, unsigned variant, needle__buf *out)
{
    uint32_t header[2] = {ZSTD_MAGIC_SKIPPABLE_START | (variant & 15), (uint32_t)size - NEEDLE__PADDING_MIN};
    needle__buf_append(out, header, sizeof header);
    needle__buf_zeros(out, header[1]);
}

size_t needle__zstd_padding_size(const uint8_t *frame)
{
    bool skippable = (needle__load32(frame) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    return skippable ? NEEDLE__PADDING_MIN + needle__load32(frame + 4) : 0;
}
