#include "iceberg_writer/delete_writer.h"

#include <zlib.h>

#include "base/memory.h"
#include "iceberg_writer/roaring_writer.h"
#include "parquet/write/file_writer.h"
#include "source/formats/hash_map.h"

enum { FILE_PATH_ID = 2147483546, POS_ID = 2147483545, ROW_POSITION_ID = 2147483645 };
enum { BATCH_ROWS = 8192, WRITER_MEMORY = 32 << 20 };

static needle_status add_positions(needle__file_writer *writer, needle__column *batch, const char *target,
                                   needle__row_ranges rows, needle_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t end = rows.items[i].first + rows.items[i].count;
        for (uint64_t row = rows.items[i].first; row < end; row++) {
            needle__bytes position = {(const uint8_t *)&row, sizeof row};
            NEEDLE__TRY(needle__column_append_value(&batch->children[1], position, 1, err));
            if (++count < BATCH_ROWS && (row + 1 < end || i + 1 < rows.count))
                continue;
            NEEDLE__TRY(
                needle__column_append_value(&batch->children[0], needle__hash_key(target), count, err));
            NEEDLE__TRY(needle__column_commit(batch, NULL, count, err));
            NEEDLE__TRY(needle__file_writer_add(writer, batch, err));
            needle__column_clear(batch);
            count = 0;
        }
    }
    return NEEDLE_OK;
}

static needle_status write_positions(const needle__ice_table *table, needle__row_ranges rows,
                                     needle__ice_entry *entry, needle_error *err)
{
    needle__field columns[] = {
        {.name = "file_path", .type = NEEDLE__UTF8, .id = FILE_PATH_ID, .has_id = true},
        {.name = "pos", .type = NEEDLE__INT, .width = 8, .id = POS_ID, .has_id = true}};
    needle__field schema = {.name = "", .type = NEEDLE__STRUCT, .child_count = 2, .children = columns};
    needle__file_options options = {.store = table->store,
                                    .control = table->control,
                                    .schema = &schema,
                                    .memory_bytes = WRITER_MEMORY,
                                    .threads = 1};
    NEEDLE__TRY(needle__layout_choose("plain", true, &options.layout, err));
    NEEDLE__TRY(needle__compressor_choose("zstd", 0, &options.compressor, err));
    char *uri;
    NEEDLE__TRY(needle__table_path(entry->path, &uri, err));
    needle__file_writer *writer = NULL;
    needle__column batch = {0};
    needle__file_summary summary;
    needle_status st = needle__column_init(&batch, &schema, err);
    if (st == NEEDLE_OK)
        st = needle__file_writer_open(uri, &options, &writer, err);
    if (st == NEEDLE_OK)
        st = add_positions(writer, &batch, entry->target, rows, err);
    if (st == NEEDLE_OK)
        st = needle__file_writer_finish(writer, &summary, err);
    if (st == NEEDLE_OK)
        entry->size = summary.file.identity.size;
    needle__file_writer_close(writer);
    needle__column_release(&batch);
    free(uri);
    return st;
}

static void put_big_endian(needle__buf *out, uint32_t value)
{
    needle__buf_append(out, &(uint32_t){__builtin_bswap32(value)}, sizeof value);
}

/* A Puffin file with one blob of the type deletion-vector-v1. */
static needle_status write_vector(const needle__ice_table *table, needle__row_ranges rows,
                                  needle__ice_entry *entry, needle_error *err)
{
    static const char magic[] = "PFA1";
    needle__buf vector = {0}, file = {0};
    needle__buf_text(&vector, "\xd1\xd3\x39\x64");
    needle__roaring64_encode(rows, &vector);
    needle__buf_text(&file, magic);
    entry->blob_offset = file.size;
    put_big_endian(&file, (uint32_t)vector.size);
    needle__buf_append(&file, vector.data, vector.size);
    put_big_endian(&file, (uint32_t)crc32_z(0, vector.data, vector.size));
    entry->blob_size = file.size - entry->blob_offset;

    json_t *footer = json_pack("{s[{ss s[i] si si sI sI s{ss so}}]}", "blobs", "type", "deletion-vector-v1",
                               "fields", ROW_POSITION_ID, "snapshot-id", -1, "sequence-number", -1, "offset",
                               (json_int_t)entry->blob_offset, "length", (json_int_t)entry->blob_size,
                               "properties", "referenced-data-file", entry->target, "cardinality",
                               json_sprintf("%llu", (unsigned long long)entry->rows));
    char *text = json_dumps(footer, JSON_COMPACT);
    if (text) {
        needle__buf_printf(&file, "%s%s", magic, text);
        needle__buf_append(&file, (uint32_t[]){(uint32_t)strlen(text), 0}, 2 * sizeof(uint32_t));
        needle__buf_text(&file, magic);
    }
    entry->size = file.size;
    needle_status st = text && !vector.failed && !file.failed
                           ? needle__ice_put(table, entry->path, needle__buf_bytes(&file), err)
                           : needle__no_memory(err);
    free(text);
    json_decref(footer);
    needle__buf_release(&file);
    needle__buf_release(&vector);
    return st;
}

needle_status needle__ice_deletes_write(const needle__ice_version *version, const char *path,
                                        const needle__ice_entry *data, needle__row_ranges rows,
                                        needle__arena *arena, needle__ice_file *out, needle_error *err)
{
    *out = needle__ice_file_empty();
    out->entry = (needle__ice_entry){.content = NEEDLE__ICE_VECTOR,
                                     .path = path,
                                     .rows = needle__row_ranges_rows(rows),
                                     .partition = data->partition,
                                     .target = data->path};
    if (version->format_version >= 3)
        return write_vector(&version->table, rows, &out->entry, err);

    /* Older readers learn from these bounds, alone, that the deletes are for one data file. */
    needle__ice_column_stats *paths = needle__arena_alloc(arena, 1, sizeof *paths);
    if (!paths)
        return needle__no_memory(err);
    *paths = needle__ice_column_unknown(FILE_PATH_ID);
    paths->lower = paths->upper = needle__hash_key(data->path);
    paths->values = (int64_t)out->entry.rows;
    paths->nulls = 0;
    out->columns = paths;
    out->column_count = 1;
    out->entry.content = NEEDLE__ICE_POSITIONS;
    return write_positions(&version->table, rows, &out->entry, err);
}
