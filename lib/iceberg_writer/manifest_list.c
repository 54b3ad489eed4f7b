/* The field ids and names are those of the specification's section "Manifest Lists". */
#include "iceberg_writer/manifest_list.h"

#include <stdio.h>

#include "base/memory.h"
#include "iceberg_writer/avro_writer.h"
#include "iceberg_writer/file.h"
#include "source/formats/avro/reader.h"

#define FIELD(id, name, type) NEEDLE__AVRO_FIELD(id, name, NEEDLE__AVRO_TYPE(type)) ","
#define OPTIONAL(id, name, type) NEEDLE__AVRO_OPTIONAL(id, name, NEEDLE__AVRO_TYPE(type))

/* clang-format off */
#define RANGE                                       \
    NEEDLE__AVRO_RECORD_START("r508")               \
    FIELD(509, "contains_null", boolean)            \
    OPTIONAL(518, "contains_nan", boolean) ","      \
    OPTIONAL(510, "lower_bound", bytes) ","         \
    OPTIONAL(511, "upper_bound", bytes) "]}"

#define SCHEMA_START                                \
    NEEDLE__AVRO_RECORD_START("manifest_file")      \
    FIELD(500, "manifest_path", string)             \
    FIELD(501, "manifest_length", long)             \
    FIELD(502, "partition_spec_id", int)            \
    FIELD(517, "content", int)                      \
    FIELD(515, "sequence_number", long)             \
    FIELD(516, "min_sequence_number", long)         \
    FIELD(503, "added_snapshot_id", long)           \
    FIELD(504, "added_files_count", int)            \
    FIELD(505, "existing_files_count", int)         \
    FIELD(506, "deleted_files_count", int)          \
    FIELD(512, "added_rows_count", long)            \
    FIELD(513, "existing_rows_count", long)         \
    FIELD(514, "deleted_rows_count", long)          \
    NEEDLE__AVRO_OPTIONAL(507, "partitions", NEEDLE__AVRO_LIST(508, RANGE)) "," \
    OPTIONAL(519, "key_metadata", bytes)
/* clang-format on */

/* In the order of the schema. */
static const struct {
    needle__ice_status status;
    int files_id, rows_id;
    const char *files, *rows;
} COUNTS[] = {{NEEDLE__ICE_ADDED, 504, 512, "added_files_count", "added_rows_count"},
              {NEEDLE__ICE_EXISTING, 505, 513, "existing_files_count", "existing_rows_count"},
              {NEEDLE__ICE_DELETED, 506, 514, "deleted_files_count", "deleted_rows_count"}};

static int64_t number(needle__avro_value record, int64_t id, const char *name, int64_t absent)
{
    needle__avro_get_long(needle__avro_field(record, id, name), &absent);
    return absent;
}

static void copy_bound(needle__avro_value range, int64_t id, const char *name, needle__buf *out)
{
    needle__bytes bound = {0};
    needle__avro_get_bytes(needle__avro_field(range, id, name), &bound);
    needle__avro_put_optional_bytes(out, bound);
}

static void copy_ranges(needle__avro_value ranges, needle__buf *out)
{
    if (!needle__avro_put_present(out, ranges.type != NULL))
        return;
    needle__avro_iterator items = needle__avro_iterate(ranges);
    for (needle__avro_value range; needle__avro_iterator_next(&items, &range);) {
        int64_t has_nan = number(range, 518, "contains_nan", NEEDLE__ICE_UNKNOWN);
        needle__avro_put_long(out, 1); /* a block of one item */
        needle__buf_byte(out, number(range, 509, "contains_null", 1) != 0);
        if (needle__avro_put_present(out, has_nan >= 0))
            needle__buf_byte(out, has_nan != 0);
        copy_bound(range, 510, "lower_bound", out);
        copy_bound(range, 511, "upper_bound", out);
    }
    needle__avro_put_long(out, 0);
}

static needle_status complete(needle__avro_value record, needle__arena *arena, needle__ice_listed *listed,
                              needle_error *err)
{
    listed->min_sequence = number(record, 516, "min_sequence_number", 0);
    listed->first_row_id = number(record, 520, "first_row_id", NEEDLE__ICE_UNKNOWN);
    for (size_t i = 0; i < NEEDLE__COUNT(COUNTS); i++) {
        listed->files[COUNTS[i].status] =
            number(record, COUNTS[i].files_id, COUNTS[i].files, NEEDLE__ICE_UNKNOWN);
        listed->rows[COUNTS[i].status] =
            number(record, COUNTS[i].rows_id, COUNTS[i].rows, NEEDLE__ICE_UNKNOWN);
    }
    if (listed->manifest.length < 0 || listed->manifest.spec_id < 0 ||
        !needle__avro_get_long(needle__avro_field(record, 503, "added_snapshot_id"), &listed->snapshot_id))
        return needle__fail(err, NEEDLE_ECORRUPT, "%s lacks its length, partition spec or snapshot id",
                            listed->manifest.path);
    needle__buf ranges = {0};
    copy_ranges(needle__avro_field(record, 507, "partitions"), &ranges);
    if (!ranges.failed)
        listed->ranges = (needle__bytes){needle__arena_copy(arena, ranges.data, ranges.size), ranges.size};
    needle__buf_release(&ranges);
    return listed->ranges.next ? NEEDLE_OK : needle__no_memory(err);
}

/* The reader's own pass checks the list, and a second pass takes the fields that a reader has no use for. */
static needle_status decode(needle__bytes file, needle__arena *arena, needle__ice_list *out,
                            needle_error *err)
{
    needle__buf checked = {0};
    needle__avro avro = {0};
    bool open_ended;
    needle_status st = needle__ice_list_read(arena, file, &checked, &open_ended, err);
    size_t count = checked.size / sizeof(needle__ice_manifest);
    if (st == NEEDLE_OK && !NEEDLE__GROW(out->items, out->capacity, count + 1))
        st = needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__avro_open(&avro, file, err);
    for (; st == NEEDLE_OK && out->count < count; out->count++) {
        needle__ice_listed *listed = &out->items[out->count];
        needle__avro_value record;
        *listed =
            (needle__ice_listed){.manifest = ((needle__ice_manifest *)(void *)checked.data)[out->count]};
        st = needle__avro_next(&avro, &record, err);
        if (st == NEEDLE_OK)
            st = complete(record, arena, listed, err);
    }
    needle__avro_close(&avro);
    needle__buf_release(&checked);
    return st;
}

needle_status needle__ice_list_load(const needle__ice_table *table, const char *path, needle__arena *arena,
                                    needle__ice_list *out, needle_error *err)
{
    needle__buf file = {0};
    *out = (needle__ice_list){0};
    needle_status st = needle__ice_fetch(table, path, &file, err);
    if (st == NEEDLE_OK && (st = decode(needle__buf_bytes(&file), arena, out, err)) != NEEDLE_OK)
        needle__error_add_prefix(err, st, "%s", path);
    needle__buf_release(&file);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "manifest list");
}

bool needle__ice_listed_is_counted(const needle__ice_listed *listed)
{
    bool counted = true;
    for (size_t i = 0; i < NEEDLE__ICE_STATUSES; i++)
        counted = counted && listed->files[i] >= 0 && listed->rows[i] >= 0;
    return counted;
}

static void put_listed(const needle__ice_listed *listed, int format_version, needle__buf *out)
{
    needle__avro_put_text(out, listed->manifest.path);
    needle__avro_put_long(out, listed->manifest.length);
    needle__avro_put_long(out, listed->manifest.spec_id);
    needle__avro_put_long(out, listed->manifest.content);
    needle__avro_put_long(out, listed->manifest.sequence);
    needle__avro_put_long(out, listed->min_sequence);
    needle__avro_put_long(out, listed->snapshot_id);
    for (size_t i = 0; i < NEEDLE__COUNT(COUNTS); i++)
        needle__avro_put_long(out, listed->files[COUNTS[i].status]);
    for (size_t i = 0; i < NEEDLE__COUNT(COUNTS); i++)
        needle__avro_put_long(out, listed->rows[COUNTS[i].status]);
    needle__buf_append(out, listed->ranges.next, listed->ranges.left);
    needle__avro_put_present(out, false); /* key_metadata */
    if (format_version >= 3)
        needle__avro_put_count(out, listed->first_row_id);
}

needle_status needle__ice_list_encode(const needle__ice_list *list, int format_version,
                                      const json_t *snapshot, needle__buf *out, needle_error *err)
{
    static const char *const members[] = {"snapshot-id", "parent-snapshot-id", "sequence-number",
                                          "first-row-id"};
    char numbers[NEEDLE__COUNT(members)][24];
    const char *header[2 + 2 * NEEDLE__COUNT(members)] = {"format-version", format_version >= 3 ? "3" : "2"};
    size_t pairs = 1;
    for (size_t i = 0; i < NEEDLE__COUNT(members); i++) {
        int64_t value;
        if (!needle__doc_int64(snapshot, members[i], &value))
            continue;
        snprintf(numbers[i], sizeof numbers[i], "%lld", (long long)value);
        header[2 * pairs] = members[i];
        header[2 * pairs++ + 1] = numbers[i];
    }
    const char *schema =
        format_version >= 3 ? SCHEMA_START "," OPTIONAL(520, "first_row_id", long) "]}" : SCHEMA_START "]}";
    needle__avro_writer avro;
    needle_status st = needle__avro_writer_start(&avro, schema, header, pairs, err);
    for (size_t i = 0; st == NEEDLE_OK && i < list->count; i++) {
        put_listed(&list->items[i], format_version, &avro.block);
        needle__avro_writer_end_record(&avro);
    }
    if (st == NEEDLE_OK)
        st = needle__avro_writer_finish(&avro, err);
    *out = avro.file;
    needle__buf_release(&avro.block);
    return st;
}
