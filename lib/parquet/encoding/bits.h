/* The inner loops over bit-packed data, in a portable version and an AVX2 version. Values are packed from
 * the least significant bit, and NEEDLE__BUF_SLACK bytes after the data must be readable. */
#ifndef NEEDLE_PARQUET_ENCODING_BITS_H
#define NEEDLE_PARQUET_ENCODING_BITS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* Unpacks `count` values of `width` bits, at most 32, starting at bit `first`. */
    void (*unpack)(const uint8_t *bits, size_t first, unsigned width, uint32_t *out, size_t count);
    size_t (*count_ones)(const uint8_t *bits, size_t first, size_t count);
    size_t (*count_equal)(const uint32_t *values, size_t count, uint32_t wanted);
} needle__bit_kernels;

const needle__bit_kernels *needle__bits_portable(void);

/* Returns the fastest version that this processor supports. */
const needle__bit_kernels *needle__bits(void);

#endif
