/* A reader of Thrift's compact protocol, in which Parquet stores footers and page headers. The input is
 * untrusted.
 *
 * The reader remembers its first fault. From then on every read gives 0 and every struct is at its end, so
 * a parser needs to check `fault` only once, when it is done. */
#ifndef NEEDLE_PARQUET_FORMAT_THRIFT_H
#define NEEDLE_PARQUET_FORMAT_THRIFT_H

#include "base/bytes.h"

typedef enum { NEEDLE__THRIFT_OK, NEEDLE__THRIFT_CUT, NEEDLE__THRIFT_MALFORMED } needle__thrift_fault;

typedef struct {
    needle__bytes in;
    needle__thrift_fault fault;
} needle__thrift;

/* The current field of a struct, or the type of a list's items. {0} stands before a struct's first field. */
typedef struct {
    int32_t id;
    uint8_t type;
} needle__thrift_field;

/* Moves to the next field of a struct. Returns false at the end of the struct. */
bool needle__thrift_next(needle__thrift *t, needle__thrift_field *field);

bool needle__thrift_is_binary(needle__thrift_field field);

/* Each reads the current field, and records a fault if the field has another type. */
int64_t needle__thrift_i64(needle__thrift *t, needle__thrift_field field);
int32_t needle__thrift_i32(needle__thrift *t, needle__thrift_field field);
bool needle__thrift_bool(needle__thrift *t, needle__thrift_field field);
needle__bytes needle__thrift_binary(needle__thrift *t, needle__thrift_field field);
needle__thrift_field needle__thrift_struct(needle__thrift *t, needle__thrift_field field);

/* Returns the number of items in a list. Each item takes at least `item_size` bytes, and a count for which
 * too few bytes are left is a fault. */
size_t needle__thrift_list(needle__thrift *t, needle__thrift_field field, size_t item_size,
                           needle__thrift_field *item);

void needle__thrift_skip(needle__thrift *t, needle__thrift_field field);

#endif
