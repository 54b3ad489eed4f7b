/* The schema embedded in an Avro file, reduced to what decides the encoding, and the encoding's primitives.
 *
 * Types that are encoded alike are one kind here: ints and enums are longs, strings are bytes, and a map is
 * an array of records. A field keeps its `field-id`, and its name may be any text, since Spark writes names
 * outside ASCII for partition columns. */
#ifndef NEEDLE_SOURCE_FORMATS_AVRO_SCHEMA_H
#define NEEDLE_SOURCE_FORMATS_AVRO_SCHEMA_H

#include "base/arena.h"
#include "base/buf.h"

typedef enum {
    NEEDLE__AVRO_NULL,
    NEEDLE__AVRO_BOOLEAN,
    NEEDLE__AVRO_LONG,
    NEEDLE__AVRO_FLOAT,
    NEEDLE__AVRO_DOUBLE,
    NEEDLE__AVRO_BYTES,
    NEEDLE__AVRO_FIXED,
    NEEDLE__AVRO_ARRAY,
    NEEDLE__AVRO_UNION,
    NEEDLE__AVRO_RECORD
} needle__avro_kind;

typedef struct needle__avro_type {
    needle__avro_kind kind;
    const char *name; /* as a field of a record; otherwise "" */
    int64_t id;       /* its `field-id`, or -1 */
    size_t size;      /* of a fixed */
    size_t nodes;     /* in this tree */
    size_t depth;
    size_t child_count; /* fields, branches, or an array's item */
    struct needle__avro_type *children;
} needle__avro_type;

needle_status needle__avro_type_parse(needle__arena *arena, needle__bytes json, needle__avro_type *out,
                                      needle_error *err);

/* Steps over one value; false unless all of it lies inside `in`. */
bool needle__avro_type_skip(const needle__avro_type *type, needle__bytes *in);

/* The position in a record of the field with this id or, failing that, of one that has no id and this name;
 * -1 if there is none. `name` may be NULL. */
ptrdiff_t needle__avro_type_find(const needle__avro_type *record, int64_t id, const char *name);

static inline bool needle__avro_long(needle__bytes *in, int64_t *out)
{
    uint64_t raw;
    if (!needle__bytes_varint(in, &raw))
        return false;
    *out = needle__unzigzag(raw);
    return true;
}

static inline bool needle__avro_bytes(needle__bytes *in, needle__bytes *out)
{
    int64_t size;
    if (!needle__avro_long(in, &size) || !needle__bytes_take(in, (size_t)size, &out->next))
        return false;
    out->left = (size_t)size;
    return true;
}

/* Reads the item count that starts a block of an array or map; 0 ends it. */
static inline bool needle__avro_block(needle__bytes *in, uint64_t *count)
{
    int64_t items, size;
    if (!needle__avro_long(in, &items) || (items < 0 && !needle__avro_long(in, &size)))
        return false;
    *count = items < 0 ? 0 - (uint64_t)items : (uint64_t)items;
    return *count <= in->left;
}

#endif
