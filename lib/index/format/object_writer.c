#include "index/format/object_writer.h"

#include "base/memory.h"

enum { PAGE = NEEDLE__OBJECT_PAGE, FLUSH_SIZE = 64 * PAGE };

/* `pending` starts at a page, and only the object's last page is short. */
static needle_status flush(needle__object_writer *writer, needle_error *err)
{
    uint64_t sums[FLUSH_SIZE / PAGE];
    size_t count = 0, size = writer->pending.size;
    for (size_t at = 0; at < size; at += PAGE)
        sums[count++] =
            needle__page_checksum(writer->pending.data + at, NEEDLE__MIN(size - at, PAGE), writer->pages++);
    writer->pending.size = 0;
    NEEDLE__TRY(needle__spill_buffer_append(&writer->checksums, sums, count * sizeof *sums, err));
    return needle__upload_write(writer->upload, writer->pending.data, size, err);
}

needle_status needle__object_write(needle__object_writer *writer, const void *data, size_t size,
                                   needle_error *err)
{
    for (size_t done = 0; done < size;) {
        size_t part = NEEDLE__MIN(size - done, FLUSH_SIZE - writer->pending.size);
        if (!needle__buf_append(&writer->pending, (const uint8_t *)data + done, part))
            return needle__no_memory(err);
        done += part;
        if (writer->pending.size == FLUSH_SIZE)
            NEEDLE__TRY(flush(writer, err));
    }
    writer->offset += size;
    return NEEDLE_OK;
}

needle_status needle__object_write_spilled(needle__object_writer *writer, const needle__spill_buffer *spilled,
                                           needle_error *err)
{
    uint8_t part[4 * PAGE];
    for (uint64_t at = 0, end = needle__spill_buffer_size(spilled); at < end; at += sizeof part) {
        size_t size = NEEDLE__MIN(end - at, sizeof part);
        NEEDLE__TRY(needle__spill_buffer_read(spilled, at, part, size, err));
        NEEDLE__TRY(needle__object_write(writer, part, size, err));
    }
    return NEEDLE_OK;
}

static needle_status align(needle__object_writer *writer, needle_error *err)
{
    static const uint8_t zeros[8];
    return needle__object_write(writer, zeros, (0 - writer->offset) % 8, err);
}

needle_status needle__object_create(needle__object_writer *writer, needle_store *store, const char *uri,
                                    const char *spill, const needle__control *control, needle_error *err)
{
    needle__object_header header = {.version = NEEDLE__INDEX_VERSION};
    memcpy(header.magic, NEEDLE__OBJECT_MAGIC, sizeof header.magic);
    *writer = (needle__object_writer){.checksums = {.folder = spill, .limit = 1 << 20}};
    NEEDLE__TRY(needle__upload_open(store, uri, control, &writer->upload, err));
    return needle__object_write(writer, &header, sizeof header, err);
}

needle_status needle__object_begin(needle__object_writer *writer, needle__section_kind kind, uint32_t number,
                                   needle_error *err)
{
    NEEDLE__TRY(align(writer, err));
    writer->section =
        (needle__section){(uint16_t)kind, NEEDLE__SECTION_REQUIRED, number, writer->offset, 0, 0};
    return NEEDLE_OK;
}

needle_status needle__object_end(needle__object_writer *writer, uint64_t count, needle_error *err)
{
    writer->section.size = writer->offset - writer->section.offset;
    writer->section.count = count;
    needle__buf_append(&writer->sections, &writer->section, sizeof writer->section);
    return needle__buf_status(&writer->sections, err);
}

needle_status needle__object_add(needle__object_writer *writer, needle__section_kind kind, uint32_t number,
                                 const needle__buf *content, uint64_t count, needle_error *err)
{
    NEEDLE__TRY(needle__buf_status(content, err));
    NEEDLE__TRY(needle__object_begin(writer, kind, number, err));
    NEEDLE__TRY(needle__object_write(writer, content->data, content->size, err));
    return needle__object_end(writer, count, err);
}

needle_status needle__object_commit(needle__object_writer *writer, uint64_t id, uint64_t *size,
                                    needle_error *err)
{
    NEEDLE__TRY(align(writer, err));
    needle__object_footer footer = {writer->offset, writer->sections.size / sizeof(needle__section), id};
    NEEDLE__TRY(needle__object_write(writer, writer->sections.data, writer->sections.size, err));
    NEEDLE__TRY(needle__object_write(writer, &footer, sizeof footer, err));
    NEEDLE__TRY(flush(writer, err));

    uint64_t end = needle__spill_buffer_size(&writer->checksums);
    for (uint64_t at = 0; at < end; at += writer->pending.capacity) {
        size_t part = NEEDLE__MIN(end - at, writer->pending.capacity);
        NEEDLE__TRY(needle__spill_buffer_read(&writer->checksums, at, writer->pending.data, part, err));
        NEEDLE__TRY(needle__upload_write(writer->upload, writer->pending.data, part, err));
    }
    *size = writer->offset + end;
    return needle__upload_commit(writer->upload, NULL, err);
}

void needle__object_writer_close(needle__object_writer *writer)
{
    needle__upload_close(writer->upload);
    needle__buf_release(&writer->pending);
    needle__buf_release(&writer->sections);
    needle__spill_buffer_release(&writer->checksums);
    *writer = (needle__object_writer){0};
}
