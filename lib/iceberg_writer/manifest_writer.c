/* The field ids and names are those of the specification's section "Manifests". */
#include "iceberg_writer/manifest_writer.h"

#include <stdio.h>

#include "base/memory.h"
#include "iceberg_writer/stats_maps.h"

#define FIELD(id, name, type) NEEDLE__AVRO_FIELD(id, name, NEEDLE__AVRO_TYPE(type)) ","
#define OPTIONAL(id, name, type) NEEDLE__AVRO_OPTIONAL(id, name, NEEDLE__AVRO_TYPE(type)) ","

/* clang-format off */
static const char UP_TO_PARTITION[] =
    NEEDLE__AVRO_RECORD_START("manifest_entry")
    FIELD(0, "status", int)
    OPTIONAL(1, "snapshot_id", long)
    OPTIONAL(3, "sequence_number", long)
    OPTIONAL(4, "file_sequence_number", long)
    "{\"name\":\"data_file\",\"field-id\":2,\"type\":" NEEDLE__AVRO_RECORD_START("r2")
    FIELD(134, "content", int)
    FIELD(100, "file_path", string)
    FIELD(101, "file_format", string)
    "{\"name\":\"partition\",\"field-id\":102,\"type\":" NEEDLE__AVRO_RECORD_START("r102");

static const char UP_TO_MAPS[] =
    "]}},"
    FIELD(103, "record_count", long)
    FIELD(104, "file_size_in_bytes", long);

static const char AFTER_MAPS[] =
    OPTIONAL(131, "key_metadata", bytes)
    NEEDLE__AVRO_OPTIONAL(132, "split_offsets", NEEDLE__AVRO_LIST(133, "\"long\"")) ","
    NEEDLE__AVRO_OPTIONAL(135, "equality_ids", NEEDLE__AVRO_LIST(136, "\"int\"")) ","
    OPTIONAL(140, "sort_order_id", int)
    NEEDLE__AVRO_OPTIONAL(143, "referenced_data_file", "\"string\"");

static const char VERSION_3[] =
    ","
    OPTIONAL(142, "first_row_id", long)
    OPTIONAL(144, "content_offset", long)
    NEEDLE__AVRO_OPTIONAL(145, "content_size_in_bytes", "\"long\"");
/* clang-format on */

static void put_schema(const needle__ice_manifest_writer *writer, needle__buf *out)
{
    needle__buf_text(out, UP_TO_PARTITION);
    needle__ice_partition_type_schema(&writer->partition, out);
    needle__buf_text(out, UP_TO_MAPS);
    for (size_t i = 0; i < NEEDLE__COUNT(NEEDLE__ICE_STATS_MAPS); i++) {
        const needle__ice_stats_map *map = &NEEDLE__ICE_STATS_MAPS[i];
        needle__buf_printf(out,
                           "{\"name\":\"%s\",\"field-id\":%d,\"default\":null,\"type\":[\"null\",{\"type\":"
                           "\"array\",\"logicalType\":\"map\",\"items\":{\"type\":\"record\",\"name\":"
                           "\"k%d_v%d\",\"fields\":[{\"name\":\"key\",\"type\":\"int\",\"field-id\":%d},"
                           "{\"name\":\"value\",\"type\":\"%s\",\"field-id\":%d}]}}]},",
                           map->name, map->id, map->key_id, map->key_id + 1, map->key_id,
                           map->is_bound ? "bytes" : "long", map->key_id + 1);
    }
    needle__buf_text(out, AFTER_MAPS);
    if (writer->version->format_version >= 3)
        needle__buf_text(out, VERSION_3);
    needle__buf_text(out, "]}}]}");
}

static needle_status start_file(needle__ice_manifest_writer *writer, const json_t *spec, needle_error *err)
{
    const needle__ice_version *version = writer->version;
    int32_t schema_id = version->table.metadata.schema_id;
    char schema_number[24], spec_number[24];
    snprintf(schema_number, sizeof schema_number, "%d", schema_id);
    snprintf(spec_number, sizeof spec_number, "%lld", (long long)writer->listed.manifest.spec_id);
    char *table_schema = json_dumps(
        needle__ice_find_item(version->catalog.metadata, "schemas", "schema-id", schema_id), JSON_COMPACT);
    char *fields = json_dumps(json_object_get(spec, "fields"), JSON_COMPACT);
    const char *header[][2] = {{"schema", table_schema},
                               {"schema-id", schema_number},
                               {"partition-spec", fields},
                               {"partition-spec-id", spec_number},
                               {"format-version", version->format_version >= 3 ? "3" : "2"},
                               {"content", writer->listed.manifest.content ? "deletes" : "data"}};
    const char *flat[2 * NEEDLE__COUNT(header)];
    memcpy(flat, header, sizeof flat);
    needle__buf schema = {0};
    put_schema(writer, &schema);
    const char *text = needle__buf_string(&schema);
    needle_status st = table_schema && fields && !schema.failed
                           ? needle__avro_writer_start(&writer->avro, text, flat, NEEDLE__COUNT(header), err)
                           : needle__no_memory(err);
    needle__buf_release(&schema);
    free(fields);
    free(table_schema);
    return st;
}

needle_status needle__ice_manifest_start(needle__ice_manifest_writer *writer,
                                         const needle__ice_version *version, needle__arena *arena,
                                         const needle__ice_listed *listed, needle_error *err)
{
    *writer = (needle__ice_manifest_writer){.version = version, .listed = *listed};
    writer->listed.min_sequence = listed->manifest.sequence;
    writer->listed.first_row_id = NEEDLE__ICE_UNKNOWN;
    const json_t *spec = needle__ice_find_item(version->catalog.metadata, "partition-specs", "spec-id",
                                               listed->manifest.spec_id);
    if (!spec)
        return needle__fail(err, NEEDLE_ECONFLICT, "the table has no partition spec %lld",
                            (long long)listed->manifest.spec_id);
    NEEDLE__TRY(
        needle__ice_partition_type_init(&writer->partition, arena, &version->table.metadata, spec, err));
    return start_file(writer, spec, err);
}

static const void *member(const needle__ice_column_stats *column, const needle__ice_stats_map *map)
{
    return (const char *)column + map->offset;
}

static bool is_known(const needle__ice_column_stats *column, const needle__ice_stats_map *map)
{
    if (map->is_bound)
        return ((const needle__bytes *)member(column, map))->next != NULL;
    return *(const int64_t *)member(column, map) >= 0;
}

/* Starts an optional array. If this returns true, the items and a 0 must follow. */
static bool start_array(size_t count, needle__buf *out)
{
    if (needle__avro_put_present(out, count > 0))
        needle__avro_put_long(out, (int64_t)count);
    return count > 0;
}

static void put_map(const needle__ice_file *file, const needle__ice_stats_map *map, needle__buf *out)
{
    size_t count = 0;
    for (size_t i = 0; i < file->column_count; i++)
        count += is_known(&file->columns[i], map);
    if (!start_array(count, out))
        return;
    for (size_t i = 0; i < file->column_count; i++) {
        const needle__ice_column_stats *column = &file->columns[i];
        if (!is_known(column, map))
            continue;
        needle__avro_put_long(out, column->id);
        if (map->is_bound)
            needle__avro_put_bytes(out, *(const needle__bytes *)member(column, map));
        else
            needle__avro_put_long(out, *(const int64_t *)member(column, map));
    }
    needle__avro_put_long(out, 0);
}

static void put_lists(const needle__ice_file *file, needle__buf *out)
{
    if (start_array(file->split_count, out)) {
        for (size_t i = 0; i < file->split_count; i++)
            needle__avro_put_long(out, file->split_offsets[i]);
        needle__avro_put_long(out, 0);
    }
    needle__bytes ids = file->entry.ids;
    if (start_array(ids.left / sizeof(int32_t), out)) {
        for (int32_t id; needle__bytes_copy(&ids, &id, sizeof id);)
            needle__avro_put_long(out, id);
        needle__avro_put_long(out, 0);
    }
}

static needle_status put_file(needle__ice_manifest_writer *writer, bool added, const needle__ice_file *file,
                              needle_error *err)
{
    const needle__ice_entry *entry = &file->entry;
    needle__buf *out = &writer->avro.block;
    bool is_vector = entry->content == NEEDLE__ICE_VECTOR;
    needle__avro_put_long(out, is_vector ? NEEDLE__ICE_POSITIONS : entry->content);
    needle__avro_put_text(out, entry->path);
    needle__avro_put_text(out, is_vector ? "PUFFIN" : "PARQUET");
    NEEDLE__TRY(needle__ice_partition_type_put(&writer->partition, entry->partition, out, err));
    needle__avro_put_long(out, (int64_t)entry->rows);
    needle__avro_put_long(out, (int64_t)entry->size);
    for (size_t i = 0; i < NEEDLE__COUNT(NEEDLE__ICE_STATS_MAPS); i++)
        put_map(file, &NEEDLE__ICE_STATS_MAPS[i], out);
    needle__avro_put_present(out, false); /* key_metadata */
    put_lists(file, out);
    needle__avro_put_count(out, file->sort_order_id);
    if (needle__avro_put_present(out, entry->target && entry->target[0]))
        needle__avro_put_text(out, entry->target);
    if (writer->version->format_version >= 3) {
        needle__avro_put_count(out, added ? NEEDLE__ICE_UNKNOWN : file->first_row_id);
        needle__avro_put_count(out, is_vector ? (int64_t)entry->blob_offset : NEEDLE__ICE_UNKNOWN);
        needle__avro_put_count(out, is_vector ? (int64_t)entry->blob_size : NEEDLE__ICE_UNKNOWN);
    }
    return NEEDLE_OK;
}

needle_status needle__ice_manifest_add(needle__ice_manifest_writer *writer, needle__ice_status status,
                                       const needle__ice_file *file, needle_error *err)
{
    needle__ice_listed *listed = &writer->listed;
    needle__buf *out = &writer->avro.block;
    bool added = status == NEEDLE__ICE_ADDED, existing = status == NEEDLE__ICE_EXISTING;
    needle__avro_put_long(out, status);
    needle__avro_put_present(out, true);
    needle__avro_put_long(out, existing ? file->snapshot_id : listed->snapshot_id);
    needle__avro_put_count(out, added ? NEEDLE__ICE_UNKNOWN : file->entry.sequence);
    needle__avro_put_count(out, added ? NEEDLE__ICE_UNKNOWN : file->file_sequence);
    needle__ice_file entered = *file;
    if (status == NEEDLE__ICE_DELETED) /* an erased key may be one of its bounds */
        entered.column_count = 0;
    needle_status st = put_file(writer, added, &entered, err);
    if (st == NEEDLE_OK &&
        __builtin_add_overflow(listed->rows[status], file->entry.rows, &listed->rows[status]))
        st = needle__fail(err, NEEDLE_ECORRUPT, "its count of rows is out of range");
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s", file->entry.path);
    needle__avro_writer_end_record(&writer->avro);
    listed->files[status]++;
    if (existing)
        listed->min_sequence = NEEDLE__MIN(listed->min_sequence, file->entry.sequence);
    return NEEDLE_OK;
}

needle_status needle__ice_manifest_finish(needle__ice_manifest_writer *writer, needle_error *err)
{
    needle__ice_listed *listed = &writer->listed;
    NEEDLE__TRY(needle__avro_writer_finish(&writer->avro, err));
    listed->manifest.length = (int64_t)writer->avro.file.size;
    listed->manifest.live_files = listed->files[NEEDLE__ICE_ADDED] + listed->files[NEEDLE__ICE_EXISTING];
    needle__buf ranges = {0};
    needle__ice_partition_type_ranges(&writer->partition, &ranges);
    if (!ranges.failed)
        listed->ranges = (needle__bytes){
            needle__arena_copy(writer->partition.arena, ranges.data, ranges.size), ranges.size};
    needle__buf_release(&ranges);
    return listed->ranges.next ? NEEDLE_OK : needle__no_memory(err);
}
