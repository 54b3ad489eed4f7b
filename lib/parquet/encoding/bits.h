/* The inner loops of bit-packed data, portable or with AVX2. Bits are packed from the least significant, and
 * NEEDLE__BUF_SLACK bytes after them must be readable. */
#ifndef NEEDLE_PARQUET_ENCODING_BITS_H
#define NEEDLE_PARQUET_ENCODING_BITS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* `count` values of `width` bits, at most 32, from bit `first` on. */
    void (*unpack)(const uint8_t *bits, size_t first, unsigned width, uint32_t *out, size_t count);
    size_t (*count_ones)(const uint8_t *bits, size_t first, size_t count);
    size_t (*count_equal)(const uint32_t *values, size_t count, uint32_t wanted);
} needle__bit_kernels;

const needle__bit_kernels *needle__bits_portable(void);

/* The fastest set that this processor runs. */
const needle__bit_kernels *needle__bits(void);

#endif
