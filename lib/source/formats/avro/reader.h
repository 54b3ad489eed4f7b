/* Reads an Avro container file that is in memory.
 *
 * A record is first walked from end to end, to check that it lies inside its block. Its values are then
 * decoded in place, and only when they are asked for, so reading a record allocates nothing. */
#ifndef NEEDLE_SOURCE_FORMATS_AVRO_READER_H
#define NEEDLE_SOURCE_FORMATS_AVRO_READER_H

#include "source/formats/avro/schema.h"
#include "source/formats/decompress.h"

/* Part of the current record, with unions resolved. `type` is NULL for a null, or for a missing field. */
typedef struct {
    const needle__avro_type *type;
    needle__bytes bytes; /* from the value's first byte to the end of the record */
} needle__avro_value;

typedef struct {
    needle__arena arena;
    needle__avro_type type;
    needle__bytes header; /* the map of metadata */
    needle__bytes rest;   /* blocks not yet opened */
    const uint8_t *sync;
    needle__decompress_fn decompress; /* NULL: blocks are stored plain */
    needle__buf decompressed;
    needle__bytes block; /* records not yet read */
    int64_t block_records;
    size_t block_size; /* of the last block opened, unpacked */
} needle__avro;

/* `file` must outlive the reader. Close it after a failure too; {0} may be closed. */
needle_status needle__avro_open(needle__avro *avro, needle__bytes file, needle_error *err);
void needle__avro_close(needle__avro *avro);

/* A value of the header's metadata; `next` is NULL if there is none. */
needle__bytes needle__avro_header(const needle__avro *avro, const char *key);

/* The next record, valid until the next call; its `type` is NULL at the end. */
needle_status needle__avro_next(needle__avro *avro, needle__avro_value *record, needle_error *err);

/* A position among the fields of a record or the items of an array. */
typedef struct {
    needle__avro_value parent;     /* its `bytes` start at the child that was given last */
    const needle__avro_type *last; /* the declared type of that child; NULL before the first */
    uint64_t left;                 /* children to come in the record, or in this block of the array */
} needle__avro_iterator;

/* A value that is neither a record nor an array has no children. */
needle__avro_iterator needle__avro_iterate(needle__avro_value parent);

/* Gives the next child, or returns false at the end. */
bool needle__avro_iterator_next(needle__avro_iterator *it, needle__avro_value *child);

/* The child at a position, or a null. This steps over all earlier children, so a loop should iterate. */
needle__avro_value needle__avro_child(needle__avro_value parent, size_t position);

/* A field of a record, found as by needle__avro_type_find(). */
needle__avro_value needle__avro_field(needle__avro_value record, int64_t id, const char *name);

/* Each leaves *out alone, and returns false, for a null or a value of another type. */
bool needle__avro_get_long(needle__avro_value value, int64_t *out); /* a boolean too */
bool needle__avro_get_double(needle__avro_value value, double *out);
bool needle__avro_get_bytes(needle__avro_value value, needle__bytes *out);

#endif
