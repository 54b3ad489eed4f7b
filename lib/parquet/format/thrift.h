/* A cursor over Thrift's compact protocol, for untrusted input. The first fault sticks: after it every read
 * gives 0 and every struct is at its end, so a parser checks once, when it is done. */
#ifndef NEEDLE_PARQUET_FORMAT_THRIFT_H
#define NEEDLE_PARQUET_FORMAT_THRIFT_H

#include "base/bytes.h"

typedef enum { NEEDLE__THRIFT_OK, NEEDLE__THRIFT_CUT, NEEDLE__THRIFT_MALFORMED } needle__thrift_fault;

typedef struct {
    needle__bytes in;
    needle__thrift_fault fault;
} needle__thrift;

/* A struct's current field, or a list's item type. {0} starts a struct. */
typedef struct {
    int32_t id;
    uint8_t type;
} needle__thrift_field;

/* Moves to the next field of a struct; false at its end. */
bool needle__thrift_next(needle__thrift *t, needle__thrift_field *field);

bool needle__thrift_is_binary(needle__thrift_field field);

/* Each reads the current field, and faults if it has another type. */
int64_t needle__thrift_i64(needle__thrift *t, needle__thrift_field field);
int32_t needle__thrift_i32(needle__thrift *t, needle__thrift_field field);
bool needle__thrift_bool(needle__thrift *t, needle__thrift_field field);
needle__bytes needle__thrift_binary(needle__thrift *t, needle__thrift_field field);
needle__thrift_field needle__thrift_struct(needle__thrift *t, needle__thrift_field field);

/* The length of a list, which is checked against the bytes left at `item_size` or more for each item. */
size_t needle__thrift_list(needle__thrift *t, needle__thrift_field field, size_t item_size,
                           needle__thrift_field *item);

void needle__thrift_skip(needle__thrift *t, needle__thrift_field field);

#endif
