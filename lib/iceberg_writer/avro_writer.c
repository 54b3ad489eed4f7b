#include "iceberg_writer/avro_writer.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/system.h"

enum { BLOCK_SIZE = 256 << 10, RAW_DEFLATE = -15, MEMORY_LEVEL = 8 };

needle_status needle__avro_writer_start(needle__avro_writer *writer, const char *schema,
                                        const char *const *metadata, size_t count, needle_error *err)
{
    *writer = (needle__avro_writer){0};
    NEEDLE__TRY(needle__random(writer->sync, sizeof writer->sync, err));
    needle__buf *file = &writer->file;
    needle__buf_text(file, "Obj\x01");
    needle__avro_put_long(file, (int64_t)count + 2);
    needle__avro_put_text(file, "avro.schema");
    needle__avro_put_text(file, schema);
    needle__avro_put_text(file, "avro.codec");
    needle__avro_put_text(file, "deflate");
    for (size_t i = 0; i < 2 * count; i++)
        needle__avro_put_text(file, metadata[i]);
    needle__avro_put_long(file, 0);
    needle__buf_append(file, writer->sync, sizeof writer->sync);
    return needle__buf_status(file, err);
}

bool needle__deflate(needle__bytes plain, bool gzip, needle__buf *out)
{
    z_stream stream = {0};
    int window = gzip ? MAX_WBITS + 16 : RAW_DEFLATE;
    if (plain.left > UINT32_MAX / 2 ||
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    size_t room = deflateBound(&stream, plain.left);
    bool done = needle__buf_reserve(out, room);
    if (done) {
        stream.next_in = plain.next;
        stream.avail_in = (uInt)plain.left;
        stream.next_out = out->data + out->size;
        stream.avail_out = (uInt)room;
        done = deflate(&stream, Z_FINISH) == Z_STREAM_END;
        out->size += stream.total_out;
    }
    deflateEnd(&stream);
    return done;
}

static void flush(needle__avro_writer *writer)
{
    if (writer->block_records == 0)
        return;
    needle__buf packed = {0};
    if (writer->block.failed || !needle__deflate(needle__buf_bytes(&writer->block), false, &packed))
        writer->file.failed = true;
    needle__avro_put_long(&writer->file, writer->block_records);
    needle__avro_put_bytes(&writer->file, needle__buf_bytes(&packed));
    needle__buf_append(&writer->file, writer->sync, sizeof writer->sync);
    needle__buf_release(&packed);
    writer->block.size = 0;
    writer->block_records = 0;
}

void needle__avro_writer_end_record(needle__avro_writer *writer)
{
    writer->block_records++;
    if (writer->block.size >= BLOCK_SIZE)
        flush(writer);
}

needle_status needle__avro_writer_finish(needle__avro_writer *writer, needle_error *err)
{
    flush(writer);
    return needle__buf_status(&writer->file, err);
}

void needle__avro_writer_release(needle__avro_writer *writer)
{
    needle__buf_release(&writer->file);
    needle__buf_release(&writer->block);
}
