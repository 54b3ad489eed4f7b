/* Compresses pages. Each call yields one frame, which can be decompressed on its own. */
#ifndef NEEDLE_PARQUET_WRITE_COMPRESS_H
#define NEEDLE_PARQUET_WRITE_COMPRESS_H

#include "base/buf.h"
#include "parquet/format/format.h"

enum {
    NEEDLE__RAW_FRAME_MAX = 65535,
    NEEDLE__PADDING_MIN = 8 /* bytes in the header of a skippable frame */
};

/* Set the first two fields and zero the rest. One thread at a time may use it. */
typedef struct {
    needle__codec codec;
    int level;
    struct ZSTD_CCtx_s *zstd;
    struct libdeflate_compressor *gzip;
} needle__compressor;

/* Sets up a compressor from a codec's name and level, and checks both. A NULL name or a level of 0 selects
 * the default. */
needle_status needle__compressor_choose(const char *name, int64_t level, needle__compressor *out,
                                        needle_error *err);

/* Appends `plain`, compressed as one frame, to `out`. `plain` must be no larger than a page may be. */
needle_status needle__compress(needle__compressor *compressor, needle__bytes plain, needle__buf *out,
                               needle_error *err);
void needle__compressor_release(needle__compressor *compressor);

/* Appends a ZSTD frame that holds 1 to NEEDLE__RAW_FRAME_MAX bytes uncompressed. */
void needle__zstd_raw_frame(needle__bytes plain, needle__buf *out);

/* Appends a skippable ZSTD frame of `size` bytes in all. The 16 values of `variant` change only its magic
 * number. */
void needle__zstd_padding(size_t size, unsigned variant, needle__buf *out);

/* Returns the bytes of the skippable frame that starts at `frame`, or 0 for a frame of another kind. */
size_t needle__zstd_padding_size(const uint8_t *frame);

#endif
