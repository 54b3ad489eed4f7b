/* An Avro container: every value of every record, and then the same file as a manifest list and a manifest.
 */
#include "fuzz.h"
#include "iceberg_writer/manifest_reader.h"
#include "source/formats/avro/reader.h"
#include "source/iceberg/manifest.h"

enum { MOST_VALUES = 1 << 16 };

static const char metadata[] =
    "{\"format-version\":2,\"table-uuid\":\"9c12d441-03fe-4693-9a96-a0705ddf69c1\",\"current-schema-id\":0,"
    "\"schemas\":[{\"type\":\"struct\",\"schema-id\":0,\"fields\":["
    "{\"id\":1,\"name\":\"k\",\"type\":\"string\",\"required\":false},"
    "{\"id\":2,\"name\":\"v\",\"type\":\"long\",\"required\":false},"
    "{\"id\":3,\"name\":\"d\",\"type\":\"decimal(9,2)\",\"required\":false},"
    "{\"id\":4,\"name\":\"f\",\"type\":\"double\",\"required\":false}]}],"
    "\"partition-specs\":[{\"spec-id\":0,\"fields\":["
    "{\"field-id\":1000,\"source-id\":1,\"name\":\"p1000\",\"transform\":\"identity\"},"
    "{\"field-id\":1001,\"source-id\":2,\"name\":\"p1001\",\"transform\":\"bucket[4]\"},"
    "{\"field-id\":1002,\"source-id\":3,\"name\":\"p1002\",\"transform\":\"identity\"},"
    "{\"field-id\":1003,\"source-id\":4,\"name\":\"p1003\",\"transform\":\"identity\"}]}]}";

static const needle__ice_metadata *table(void)
{
    static needle__ice_metadata parsed;
    static needle__arena arena;
    static json_t *document;
    needle_error err;
    if (!document) {
        document = json_loads(metadata, 0, NULL);
        FUZZ_MUST(needle__ice_metadata_parse(&arena, document, &(needle_iceberg_table){0}, &parsed, &err));
    }
    return &parsed;
}

static void visit(needle__avro_value value, size_t *visited)
{
    int64_t whole;
    double real;
    needle__bytes bytes;
    needle__avro_get_long(value, &whole);
    needle__avro_get_double(value, &real);
    if (needle__avro_get_bytes(value, &bytes))
        FUZZ_REQUIRE(!memchr(bytes.next, 0, bytes.left) || bytes.left > 0); /* for ASan to see them read */
    needle__avro_iterator children = needle__avro_iterate(value);
    for (needle__avro_value child; ++*visited < MOST_VALUES && needle__avro_iterator_next(&children, &child);)
        visit(child, visited);
}

/* Whether the container is whole, and small enough to read twice more. */
static bool read_records(needle__bytes file)
{
    needle_error err;
    needle__avro avro;
    needle__avro_value record = {0};
    size_t visited = 0;
    bool going = FUZZ_OK(needle__avro_open(&avro, file, &err));
    while (going && (going = FUZZ_OK(needle__avro_next(&avro, &record, &err))) && record.type) {
        visit(record, &visited);
        going = visited < MOST_VALUES;
    }
    needle__avro_close(&avro);
    return going;
}

static needle_status check_file(void *context, const needle__ice_file *file, needle_error *err)
{
    (void)context, (void)err;
    for (size_t i = 0; i < file->column_count; i++) {
        needle__bytes bound = file->columns[i].lower;
        FUZZ_REQUIRE(needle__bytes_compare(bound, bound) == 0); /* for ASan to see it read */
    }
    return NEEDLE_OK;
}

static void read_manifest(needle__bytes file)
{
    needle_error err;
    needle__buf packed = {0};
    needle__ice_entry entry;
    needle__ice_manifest manifest = {"m.avro", -1, 0, 1, -1, -1, {0}};
    if (FUZZ_OK(needle__ice_manifest_pack(table(), &manifest, file, &packed, &err))) {
        for (needle__bytes in = needle__buf_bytes(&packed); in.left > 0;)
            FUZZ_REQUIRE(needle__ice_entry_unpack(&in, 1, &entry));
        needle__ice_loaded_manifest loaded = {{.data = (uint8_t *)file.next, .size = file.left}, packed};
        needle__ice_listed listed = {.manifest = manifest};
        (void)FUZZ_OK(needle__ice_manifest_visit(&loaded, &listed, check_file, NULL, &err));
    }
    needle__buf_release(&packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle__bytes file = {data, size};
    needle__arena arena = {0};
    needle__buf listed = {0};
    bool open_ended;
    if (read_records(file) && !FUZZ_OK(needle__ice_list_read(&arena, file, &listed, &open_ended, &err)))
        read_manifest(file);
    needle__buf_release(&listed);
    needle__arena_release(&arena);
    return 0;
}
