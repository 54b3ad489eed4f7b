/* Decodes the values of one page, in any encoding. Decoding starts at the nearest seek point before the
 * first value that is wanted. */
#ifndef NEEDLE_PARQUET_ENCODING_VALUES_H
#define NEEDLE_PARQUET_ENCODING_VALUES_H

#include "parquet/encoding/delta.h"
#include "parquet/encoding/hybrid.h"
#include "parquet/metadata/schema.h"

/* The buffers that receive values, with no gaps for nulls. `data` takes fixed-width values as PLAIN stores
 * them, one byte for each boolean, or the contents of byte arrays. `ends` takes the int32 end offset of
 * each byte array. */
typedef struct {
    needle__buf *data;
    needle__buf *ends;
} needle__sink;

/* {0} is an idle decoder. It keeps its buffers from page to page. */
typedef struct {
    const needle__leaf *leaf;
    needle__page_ref ref;
    needle__window *window;
    bool placed;   /* the fields below are set */
    size_t next;   /* the number of the value that the decoders give next */
    size_t offset; /* of the next byte array */
    needle__hybrid hybrid;
    needle__delta delta; /* integers, or the lengths of byte arrays or their suffixes */
    needle__delta prefixes;
    needle__buf lengths; /* a copy of the delta streams that precede byte arrays */
    needle__window length_window;
    needle__buf previous; /* the last value of DELTA_BYTE_ARRAY */
} needle__values;

/* Returns NEEDLE_EUNSUPPORTED, with the encoding's name, unless a leaf of this type can be read in that
 * encoding. */
needle_status needle__encoding_check(const needle__leaf *leaf, int32_t encoding, needle_error *err);

/* Returns the bits that each PLAIN value takes, from which a value's place follows, or 0 for byte arrays. */
static inline size_t needle__plain_bits(const needle__leaf *leaf)
{
    return leaf->physical == NEEDLE__PHYSICAL_BOOLEAN ? 1 : (size_t)leaf->width * 8;
}

void needle__values_open(needle__values *v, const needle__leaf *leaf, needle__page_ref ref,
                         needle__window *window);
void needle__values_release(needle__values *v);

/* Appends `count` values, starting at value `first`, from a page that uses no dictionary. Calls in
 * ascending order are fastest. */
needle_status needle__values_read(needle__values *v, size_t first, size_t count, needle__sink sink,
                                  needle_error *err);

/* Reads dictionary indices in the same way, from a page that uses a dictionary. */
needle_status needle__values_indices(needle__values *v, size_t first, size_t count, uint32_t *out,
                                     needle_error *err);

/* Adds `size` bytes to a sink's data for the caller to fill, within NEEDLE__MAX_COLUMN_BYTES. */
needle_status needle__sink_extend(needle__buf *data, size_t size, uint8_t **room, needle_error *err);

#endif
