/* Decompresses one block of a page with any of Parquet's codecs, and stops early where the codec allows
 * it. {0} is an idle decompressor, which keeps the codecs' contexts from block to block. */
#ifndef NEEDLE_PARQUET_PAGE_CODEC_H
#define NEEDLE_PARQUET_PAGE_CODEC_H

#include "parquet/format/format.h"
#include "parquet/map/map.h"
#include "parquet/page/snappy.h"

typedef struct {
    needle__codec codec;
    needle__bytes in;
    uint8_t *out;
    size_t size;
    size_t done; /* bytes of `out` that are ready */
    needle__snappy snappy;
    size_t zstd_hint; /* bytes of input that ZSTD wants next */
    struct ZSTD_DCtx_s *zstd;
    struct libdeflate_decompressor *deflate;
    struct BrotliDecoderStateStruct *brotli;
} needle__decompressor;

/* Returns NEEDLE_EUNSUPPORTED, with the codec's name, for a codec that Needle cannot read. */
needle_status needle__codec_check(int32_t codec, needle_error *err);

/* Starts a block that must yield exactly `size` bytes. Both buffers must have NEEDLE__BUF_SLACK bytes to
 * spare, and must stay in place until the next block is started. */
needle_status needle__decompress_start(needle__decompressor *d, needle__codec codec, needle__block_kind kind,
                                       needle__bytes in, uint8_t *out, size_t size, needle_error *err);

/* Makes at least the first `wanted` bytes ready. */
needle_status needle__decompress(needle__decompressor *d, size_t wanted, needle_error *err);

/* For a chain, which is started with no input: decompresses its next block, after which at least the first
 * `wanted` bytes must be ready. `in` need not outlast the call. */
needle_status needle__decompress_chained(needle__decompressor *d, needle__bytes in, size_t wanted,
                                         needle_error *err);

void needle__decompressor_release(needle__decompressor *d);

/* Returns NEEDLE_ECORRUPT unless a page's stored bytes have the CRC-32 that the page header gave. */
needle_status needle__crc_check(const uint8_t *stored, size_t size, uint32_t crc, needle_error *err);

#endif
