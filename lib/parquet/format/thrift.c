#include "parquet/format/thrift.h"

enum {
    T_STOP,
    T_TRUE,
    T_FALSE,
    T_BYTE,
    T_I16,
    T_I32,
    T_I64,
    T_DOUBLE,
    T_BINARY,
    T_LIST,
    T_SET,
    T_MAP,
    T_STRUCT,
    T_UUID
};
enum { MAX_NESTING = 64, LONG_LIST = 15 };

static bool require(needle__thrift *t, bool holds, needle__thrift_fault fault)
{
    if (!holds && t->fault == NEEDLE__THRIFT_OK)
        t->fault = fault;
    return t->fault == NEEDLE__THRIFT_OK;
}

static const uint8_t *take(needle__thrift *t, size_t size)
{
    const uint8_t *p = NULL;
    return require(t, needle__bytes_take(&t->in, size, &p), NEEDLE__THRIFT_CUT) ? p : NULL;
}

static uint8_t byte(needle__thrift *t)
{
    const uint8_t *p = take(t, 1);
    return p ? *p : 0;
}

static uint64_t varint(needle__thrift *t)
{
    uint64_t value = 0;
    needle__thrift_fault fault =
        t->in.left < NEEDLE__VARINT_MAX ? NEEDLE__THRIFT_CUT : NEEDLE__THRIFT_MALFORMED;
    return require(t, needle__bytes_varint(&t->in, &value), fault) ? value : 0;
}

bool needle__thrift_next(needle__thrift *t, needle__thrift_field *field)
{
    uint8_t head = byte(t);
    field->type = head & 15;
    if (field->type == T_STOP)
        return false;
    field->id = (int16_t)(head >> 4 ? field->id + (head >> 4) : needle__unzigzag(varint(t)));
    return t->fault == NEEDLE__THRIFT_OK;
}

int64_t needle__thrift_i64(needle__thrift *t, needle__thrift_field field)
{
    if (!require(t, field.type >= T_BYTE && field.type <= T_I64, NEEDLE__THRIFT_MALFORMED))
        return 0;
    return field.type == T_BYTE ? (int8_t)byte(t) : needle__unzigzag(varint(t));
}

int32_t needle__thrift_i32(needle__thrift *t, needle__thrift_field field)
{
    int64_t value = needle__thrift_i64(t, field);
    return require(t, value >= INT32_MIN && value <= INT32_MAX, NEEDLE__THRIFT_MALFORMED) ? (int32_t)value
                                                                                          : 0;
}

bool needle__thrift_bool(needle__thrift *t, needle__thrift_field field)
{
    return require(t, field.type == T_TRUE || field.type == T_FALSE, NEEDLE__THRIFT_MALFORMED) &&
           field.type == T_TRUE;
}

bool needle__thrift_is_binary(needle__thrift_field field)
{
    return field.type == T_BINARY;
}

needle__bytes needle__thrift_binary(needle__thrift *t, needle__thrift_field field)
{
    size_t size = require(t, field.type == T_BINARY, NEEDLE__THRIFT_MALFORMED) ? varint(t) : 0;
    const uint8_t *p = take(t, size);
    return (needle__bytes){p, p ? size : 0};
}

needle__thrift_field needle__thrift_struct(needle__thrift *t, needle__thrift_field field)
{
    require(t, field.type == T_STRUCT, NEEDLE__THRIFT_MALFORMED);
    return (needle__thrift_field){0};
}

/* Inside a container a bool takes a byte of its own. */
static needle__thrift_field item_of(uint8_t type)
{
    return (needle__thrift_field){.type = type == T_TRUE || type == T_FALSE ? T_BYTE : type};
}

size_t needle__thrift_list(needle__thrift *t, needle__thrift_field field, size_t item_size,
                           needle__thrift_field *item)
{
    require(t, field.type == T_LIST || field.type == T_SET, NEEDLE__THRIFT_MALFORMED);
    uint8_t head = byte(t);
    size_t count = head >> 4 == LONG_LIST ? varint(t) : head >> 4;
    *item = item_of(head & 15);
    return require(t, count <= t->in.left / item_size, NEEDLE__THRIFT_CUT) ? count : 0;
}

static void skip(needle__thrift *t, needle__thrift_field field, int depth)
{
    needle__thrift_field item = {0};
    if (!require(t, depth < MAX_NESTING, NEEDLE__THRIFT_MALFORMED))
        return;
    switch (field.type) {
    case T_TRUE:
    case T_FALSE:
        break;
    case T_DOUBLE:
    case T_UUID:
        take(t, field.type == T_DOUBLE ? 8 : 16);
        break;
    case T_BINARY:
        needle__thrift_binary(t, field);
        break;
    case T_LIST:
    case T_SET:
        for (size_t left = needle__thrift_list(t, field, 1, &item); left > 0 && !t->fault; left--)
            skip(t, item, depth + 1);
        break;
    case T_MAP: {
        uint64_t left = varint(t);
        for (uint8_t types = left ? byte(t) : 0; left > 0 && !t->fault; left--) {
            skip(t, item_of(types >> 4), depth + 1);
            skip(t, item_of(types & 15), depth + 1);
        }
        break;
    }
    case T_STRUCT:
        while (needle__thrift_next(t, &item))
            skip(t, item, depth + 1);
        break;
    default:
        needle__thrift_i64(t, field);
    }
}

void needle__thrift_skip(needle__thrift *t, needle__thrift_field field)
{
    skip(t, field, 0);
}
