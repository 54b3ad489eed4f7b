/* Builds the dictionary of a column chunk: its distinct values, numbered in the order in which they first
 * appear. */
#ifndef NEEDLE_PARQUET_WRITE_DICTIONARY_H
#define NEEDLE_PARQUET_WRITE_DICTIONARY_H

#include "parquet/write/shred.h"

/* {0} is ready for use, and each use reuses its memory. */
typedef struct {
    size_t count;
    size_t plain_size;       /* bytes of the dictionary page before compression */
    size_t runs;             /* RLE runs of equal values */
    const uint32_t *firsts;  /* for each entry, the first value that equals it */
    const uint32_t *indices; /* for each value, its entry */
    needle__buf first_memory, index_memory, slots;
} needle__out_dictionary;

/* Builds the dictionary. It gives up, and leaves `count` at 0, once the dictionary would take more than
 * `limit` bytes. */
needle_status needle__out_dictionary_build(needle__out_dictionary *dictionary,
                                           const needle__out_values *values, size_t limit, needle_error *err);
void needle__out_dictionary_release(needle__out_dictionary *dictionary);

#endif
