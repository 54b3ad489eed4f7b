/* Writes Thrift's compact protocol, through the thrift c_glib library. GLib aborts when it is out of
 * memory, so opening an emitter cannot fail. A field `id` of 0 writes an item of a list instead of a
 * field. */
#ifndef NEEDLE_PARQUET_WRITE_THRIFT_H
#define NEEDLE_PARQUET_WRITE_THRIFT_H

#include "base/buf.h"

/* {0} is closed. One thread at a time may use it. */
typedef struct {
    void *transport;
    void *protocol;
} needle__emitter;

typedef enum {
    NEEDLE__EMIT_BOOL,
    NEEDLE__EMIT_I32,
    NEEDLE__EMIT_I64,
    NEEDLE__EMIT_BINARY,
    NEEDLE__EMIT_STRUCT
} needle__emit_type;

void needle__emitter_open(needle__emitter *t); /* does nothing to an emitter that is open */
void needle__emitter_close(needle__emitter *t);

/* Moves all that was emitted to the end of `out`. The buffer's `failed` flag tells whether memory ran out. */
void needle__emitter_drain(needle__emitter *t, needle__buf *out);

void needle__emit_begin(needle__emitter *t, int id); /* a struct */
void needle__emit_end(needle__emitter *t);
void needle__emit_empty(needle__emitter *t, int id);                         /* a struct with no fields */
void needle__emit_encoded(needle__emitter *t, int id, needle__bytes fields); /* a struct, with its stop */
void needle__emit_list(needle__emitter *t, int id, needle__emit_type items, size_t count);
void needle__emit_bool(needle__emitter *t, int id, bool value);
void needle__emit_byte(needle__emitter *t, int id, int8_t value);
void needle__emit_i32(needle__emitter *t, int id, int32_t value);
void needle__emit_i64(needle__emitter *t, int id, uint64_t value);
void needle__emit_binary(needle__emitter *t, int id, const void *data, size_t size);
void needle__emit_text(needle__emitter *t, int id, const char *text);

#endif
