/* The values of one page, in any encoding, entered at the nearest seek point. */
#ifndef NEEDLE_PARQUET_ENCODING_VALUES_H
#define NEEDLE_PARQUET_ENCODING_VALUES_H

#include "parquet/encoding/delta.h"
#include "parquet/encoding/hybrid.h"
#include "parquet/metadata/schema.h"

/* Where values go, with no gaps for nulls. `data` takes the bytes of fixed-width values as PLAIN has them, a
 * byte for each boolean, or the bytes of byte arrays, whose int32 ends go to `ends`. */
typedef struct {
    needle__buf *data;
    needle__buf *ends;
} needle__sink;

/* {0} is idle. It keeps its buffers from page to page. */
typedef struct {
    const needle__leaf *leaf;
    needle__page_ref ref;
    needle__window *window;
    bool placed;   /* the fields below are set */
    size_t next;   /* the value that they stand at */
    size_t offset; /* of the next byte array */
    needle__hybrid hybrid;
    needle__delta delta; /* integers, or the lengths of byte arrays or their suffixes */
    needle__delta prefixes;
    needle__buf lengths; /* a copy of the delta streams that precede byte arrays */
    needle__window length_window;
    needle__buf previous; /* the last value of DELTA_BYTE_ARRAY */
} needle__values;

/* NEEDLE_EUNSUPPORTED, by name, unless a leaf of this type can be read in that encoding. */
needle_status needle__encoding_check(const needle__leaf *leaf, int32_t encoding, needle_error *err);

/* Bits of each PLAIN value, which lets its place be worked out; 0 for byte arrays. */
static inline size_t needle__plain_bits(const needle__leaf *leaf)
{
    return leaf->physical == NEEDLE__PHYSICAL_BOOLEAN ? 1 : (size_t)leaf->width * 8;
}

void needle__values_open(needle__values *v, const needle__leaf *leaf, needle__page_ref ref,
                         needle__window *window);
void needle__values_release(needle__values *v);

/* Appends values `first` and on, from a page that uses no dictionary. Rising order is fastest. */
needle_status needle__values_read(needle__values *v, size_t first, size_t count, needle__sink sink,
                                  needle_error *err);

/* Likewise the dictionary indices of one that does. */
needle_status needle__values_indices(needle__values *v, size_t first, size_t count, uint32_t *out,
                                     needle_error *err);

/* Adds `size` bytes to a sink's data for the caller to fill, within NEEDLE__MAX_COLUMN_BYTES. */
needle_status needle__sink_extend(needle__buf *data, size_t size, uint8_t **room, needle_error *err);

#endif
