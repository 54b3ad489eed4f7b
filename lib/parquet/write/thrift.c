/* The compact protocol ends neither fields nor lists, so those calls are left out. */
#include "parquet/write/thrift.h"

#include <pthread.h>
#include <stdio.h>

#include <thrift/c_glib/protocol/thrift_compact_protocol.h>

/* Thrift's own wrappers check the object's type on every call, which costs more than the encoding. */
#define CALL(t, method, ...) \
    ((ThriftProtocolClass *)((GTypeInstance *)(t)->protocol)->g_class)->method((t)->protocol, __VA_ARGS__)

/* A transport of our own, because ThriftMemoryBuffer leaks when it is finalized. */
typedef struct {
    ThriftTransport parent;
    needle__buf bytes;
} sink;

static GType sink_type;

static gboolean sink_write(ThriftTransport *transport, gpointer data, guint32 size, GError **error)
{
    (void)error;
    needle__buf_append(&((sink *)transport)->bytes, data, size);
    return TRUE; /* draining reports a failure */
}

static void sink_class_init(gpointer class, gpointer unused)
{
    (void)unused;
    ((ThriftTransportClass *)class)->write = sink_write;
}

static void register_sink(void)
{
    char name[48]; /* differs between copies of this library in one process */
    snprintf(name, sizeof name, "NeedleSink%p", (void *)&sink_type);
    sink_type = g_type_register_static_simple(THRIFT_TYPE_TRANSPORT, name, sizeof(ThriftTransportClass),
                                              sink_class_init, sizeof(sink), NULL, 0);
}

void needle__emitter_open(needle__emitter *t)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (t->protocol)
        return;
    pthread_once(&once, register_sink);
    t->transport = g_object_new(sink_type, NULL);
    t->protocol = g_object_new(THRIFT_TYPE_COMPACT_PROTOCOL, "transport", t->transport, NULL);
}

void needle__emitter_close(needle__emitter *t)
{
    if (!t->protocol)
        return;
    needle__buf_release(&((sink *)t->transport)->bytes);
    g_object_unref(t->protocol);
    g_object_unref(t->transport);
    *t = (needle__emitter){0};
}

void needle__emitter_drain(needle__emitter *t, needle__buf *out)
{
    needle__buf *bytes = &((sink *)t->transport)->bytes;
    needle__buf_append(out, bytes->data, bytes->size);
    out->failed |= bytes->failed;
    bytes->size = 0;
}

static void field(needle__emitter *t, int id, ThriftType type)
{
    if (id != 0)
        CALL(t, write_field_begin, "", type, (gint16)id, NULL);
}

void needle__emit_begin(needle__emitter *t, int id)
{
    field(t, id, T_STRUCT);
    CALL(t, write_struct_begin, "", NULL);
}

void needle__emit_end(needle__emitter *t)
{
    CALL(t, write_field_stop, NULL);
    CALL(t, write_struct_end, NULL);
}

void needle__emit_empty(needle__emitter *t, int id)
{
    needle__emit_begin(t, id);
    needle__emit_end(t);
}

void needle__emit_encoded(needle__emitter *t, int id, needle__bytes fields)
{
    field(t, id, T_STRUCT);
    needle__buf_append(&((sink *)t->transport)->bytes, fields.next, fields.left);
}

void needle__emit_list(needle__emitter *t, int id, needle__emit_type items, size_t count)
{
    static const ThriftType types[] = {T_BOOL, T_I32, T_I64, T_STRING, T_STRUCT};
    field(t, id, T_LIST);
    CALL(t, write_list_begin, types[items], (guint32)count, NULL);
}

void needle__emit_bool(needle__emitter *t, int id, bool value)
{
    field(t, id, T_BOOL);
    CALL(t, write_bool, value, NULL);
}

void needle__emit_byte(needle__emitter *t, int id, int8_t value)
{
    field(t, id, T_BYTE);
    CALL(t, write_byte, value, NULL);
}

void needle__emit_i32(needle__emitter *t, int id, int32_t value)
{
    field(t, id, T_I32);
    CALL(t, write_i32, value, NULL);
}

void needle__emit_i64(needle__emitter *t, int id, uint64_t value)
{
    field(t, id, T_I64);
    CALL(t, write_i64, (gint64)value, NULL);
}

void needle__emit_binary(needle__emitter *t, int id, const void *data, size_t size)
{
    field(t, id, T_STRING);
    CALL(t, write_binary, (gpointer)data, (guint32)size, NULL);
}

void needle__emit_text(needle__emitter *t, int id, const char *text)
{
    needle__emit_binary(t, id, text, strlen(text));
}
