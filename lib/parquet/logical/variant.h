/* Reads and writes the binary form of VARIANT (VariantEncoding.md). A variant is a value, together with
 * metadata that holds the names of the value's fields. Both are untrusted input. */
#ifndef NEEDLE_PARQUET_LOGICAL_VARIANT_H
#define NEEDLE_PARQUET_LOGICAL_VARIANT_H

#include "column/column.h"

enum { NEEDLE__VARIANT_MAX_DEPTH = 1000, NEEDLE__VARIANT_MAX_BYTES = 256 << 20 /* as binary or as JSON */ };

/* The two lowest bits of a value's first byte. */
typedef enum {
    NEEDLE__VARIANT_PRIMITIVE,
    NEEDLE__VARIANT_SHORT_STRING,
    NEEDLE__VARIANT_OBJECT,
    NEEDLE__VARIANT_ARRAY
} needle__variant_kind;

/* A parsed list: the metadata's names, an object's fields or an array's elements. Its ids and offsets have
 * been checked to lie within its bytes. */
typedef struct {
    size_t count;
    size_t id_size;
    size_t offset_size;
    const uint8_t *ids;     /* of an object's names */
    const uint8_t *offsets; /* count + 1 of them, into `data` */
    needle__bytes data;
} needle__variant_table;

needle_status needle__variant_metadata(needle__bytes metadata, needle__variant_table *out, needle_error *err);
needle_status needle__variant_name(const needle__variant_table *names, size_t id, needle__bytes *out,
                                   needle_error *err);

/* Parses the list of the object or array with which `value` starts. */
needle_status needle__variant_container(needle__bytes value, needle__variant_table *out, needle_error *err);

/* Checks that `value` starts with a whole value, and drops any bytes after that value. */
needle_status needle__variant_trim(needle__bytes *value, needle_error *err);

static inline uint32_t needle__variant_number(const uint8_t *numbers, size_t size, size_t i)
{
    uint32_t number = 0;
    for (size_t k = 0; k < size; k++)
        number |= (uint32_t)numbers[i * size + k] << 8 * k;
    return number;
}

/* Appends a value as JSON. Decimals become numbers, and other scalars are spelled as needle__text_json()
 * spells them. */
needle_status needle__variant_json(const needle__variant_table *names, needle__bytes value, needle__buf *out,
                                   needle_error *err);

/* Whether VARIANT has a primitive type for the values of `field`. */
bool needle__variant_holds(const needle__field *field);

/* Appends the binary form of a value that is not null. The column's field must pass
 * needle__variant_holds(). */
void needle__variant_put(const needle__column *column, size_t row, needle__buf *out);

#define needle__variant_invalid(err, what) needle__fail(err, NEEDLE_ECORRUPT, "invalid variant: %s", what)

#define needle__variant_too_large(err)                                               \
    needle__fail(err, NEEDLE_ELIMIT, "a variant is larger than the limit of %d MiB", \
                 NEEDLE__VARIANT_MAX_BYTES >> 20)

#endif
