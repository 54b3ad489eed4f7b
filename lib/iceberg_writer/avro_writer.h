/* Writes an Avro container file in memory, with deflated blocks. The caller encodes each record into `block`.
 * A failed allocation is reported when the file is finished. */
#ifndef NEEDLE_ICEBERG_WRITER_AVRO_WRITER_H
#define NEEDLE_ICEBERG_WRITER_AVRO_WRITER_H

#include "base/buf.h"

enum { NEEDLE__AVRO_SYNC_SIZE = 16 };

typedef struct {
    needle__buf file;
    needle__buf block;
    int64_t block_records;
    uint8_t sync[NEEDLE__AVRO_SYNC_SIZE];
} needle__avro_writer;

/* Names and values alternate in `metadata`, which holds `count` pairs. Release `writer` after a failure too.
 */
needle_status needle__avro_writer_start(needle__avro_writer *writer, const char *schema,
                                        const char *const *metadata, size_t count, needle_error *err);
void needle__avro_writer_end_record(needle__avro_writer *writer);
needle_status needle__avro_writer_finish(needle__avro_writer *writer, needle_error *err); /* into `file` */
void needle__avro_writer_release(needle__avro_writer *writer);

/* Appends a raw deflate stream, or a gzip file. False when out of memory. */
bool needle__deflate(needle__bytes plain, bool gzip, needle__buf *out);

static inline void needle__avro_put_long(needle__buf *out, int64_t value)
{
    needle__buf_varint(out, needle__zigzag(value));
}

static inline void needle__avro_put_bytes(needle__buf *out, needle__bytes value)
{
    needle__avro_put_long(out, (int64_t)value.left);
    needle__buf_append(out, value.next, value.left);
}

static inline void needle__avro_put_text(needle__buf *out, const char *text)
{
    needle__avro_put_bytes(out, (needle__bytes){(const uint8_t *)text, strlen(text)});
}

/* Chooses the branch of a union of null and another type, and returns `present`. */
static inline bool needle__avro_put_present(needle__buf *out, bool present)
{
    needle__avro_put_long(out, present);
    return present;
}

/* An optional number, for which a negative `value` stands for null. */
static inline void needle__avro_put_count(needle__buf *out, int64_t value)
{
    if (needle__avro_put_present(out, value >= 0))
        needle__avro_put_long(out, value);
}

static inline void needle__avro_put_optional_bytes(needle__buf *out, needle__bytes value)
{
    if (needle__avro_put_present(out, value.next != NULL))
        needle__avro_put_bytes(out, value);
}

/* The JSON of a schema's parts, with Iceberg's ids. `type` is JSON too. */
#define NEEDLE__AVRO_FIELD(id, name, type) "{\"name\":\"" name "\",\"type\":" type ",\"field-id\":" #id "}"
#define NEEDLE__AVRO_OPTIONAL(id, name, type) \
    "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null,\"field-id\":" #id "}"
#define NEEDLE__AVRO_RECORD_START(name) "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":["
#define NEEDLE__AVRO_LIST(id, type) "{\"type\":\"array\",\"items\":" type ",\"element-id\":" #id "}"
#define NEEDLE__AVRO_TYPE(name) "\"" #name "\""

#endif
