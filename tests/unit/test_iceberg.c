/* Iceberg's parsers on damaged bytes, and its source when memory runs out. */
#include "unit.h"

#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "source/formats/avro/reader.h"
#include "source/formats/roaring/deletion_vector.h"
#include "source/iceberg/iceberg.h"

#define BYTES(text)                               \
    {                                             \
        (const uint8_t *)(text), sizeof(text) - 1 \
    }

#define ONE_BITMAP "\1\0\0\0\0\0\0\0"
#define KEY_0 "\0\0\0\0"
#define ONE_ARRAY "\x3a\x30\0\0\1\0\0\0"
#define ONE_RUN_CONTAINER "\x3b\x30\0\0\1"
#define OFFSET "\x10\0\0\0"
#define ROWS_1_AND_2 ONE_BITMAP KEY_0 ONE_ARRAY "\0\0\1\0" OFFSET "\1\0\2\0"

static void wrap_bitmap(needle__bytes bitmap, needle__buf *out)
{
    size_t start = out->size + sizeof(uint32_t);
    needle__buf_append(out, &(uint32_t){__builtin_bswap32((uint32_t)bitmap.left + 4)}, sizeof(uint32_t));
    needle__buf_text(out, "\xd1\xd3\x39\x64");
    needle__buf_append(out, bitmap.next, bitmap.left);
    uint32_t checksum = (uint32_t)crc32_z(0, out->data + start, out->size - start);
    needle__buf_append(out, &(uint32_t){__builtin_bswap32(checksum)}, sizeof checksum);
}

static void bitmaps_with_good_checksums_are_still_checked(void **state)
{
    static const struct {
        const char *name;
        needle__bytes bitmap;
        bool ok;
        needle__row_range run;
    } cases[] = {
        {"empty", BYTES("\0\0\0\0\0\0\0\0"), true, {0, 0}},
        {"array", BYTES(ROWS_1_AND_2), true, {1, 2}},
        {"high keys",
         BYTES(ONE_BITMAP "\2\0\0\0" ONE_RUN_CONTAINER "\3\0\4\0\1\0\7\0\4\0"),
         true,
         {0x200030007, 5}},
        {"out of order", BYTES(ONE_BITMAP KEY_0 ONE_ARRAY "\0\0\1\0" OFFSET "\2\0\1\0"), false, {0, 0}},
        {"repeated", BYTES(ONE_BITMAP KEY_0 ONE_ARRAY "\0\0\1\0" OFFSET "\2\0\2\0"), false, {0, 0}},
        {"run leaves its container",
         BYTES(ONE_BITMAP KEY_0 ONE_RUN_CONTAINER "\0\0\1\0\1\0\xff\xff\1\0"),
         false,
         {0, 0}},
        {"wrong cardinality",
         BYTES(ONE_BITMAP KEY_0 ONE_RUN_CONTAINER "\0\0\1\0\1\0\7\0\4\0"),
         false,
         {0, 0}},
        {"negative key", BYTES(ONE_BITMAP "\0\0\0\x80\x3a\x30\0\0\0\0\0\0"), false, {0, 0}},
        {"huge container count", BYTES(ONE_BITMAP KEY_0 "\x3a\x30\0\0\xff\xff\xff\xff"), false, {0, 0}},
        {"huge bitmap count", BYTES("\xff\xff\xff\xff\xff\xff\xff\xff"), false, {0, 0}},
        {"bytes left over", BYTES(ROWS_1_AND_2 "\0"), false, {0, 0}},
    };
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        for (size_t size = 0; size <= cases[i].bitmap.left; size++) {
            bool whole = size == cases[i].bitmap.left;
            needle__buf blob = {0}, runs = {0};
            uint64_t rows = 0;
            wrap_bitmap((needle__bytes){cases[i].bitmap.next, size}, &blob);
            bool ok = needle__vector_decode(needle__buf_bytes(&blob), &runs, &rows, NULL) == NEEDLE_OK;
            if ((whole || cases[i].ok) && ok != (whole && cases[i].ok))
                fail_msg("case \"%s\" at %zu bytes", cases[i].name, size);
            if (whole && ok) {
                assert_int_equal(rows, cases[i].run.count);
                assert_int_equal(runs.size, rows ? sizeof(needle__row_range) : 0);
                assert_memory_equal(runs.data, &cases[i].run, runs.size);
            }
            needle__buf_release(&blob);
            needle__buf_release(&runs);
        }
    }
}

static void put_long(needle__buf *out, int64_t value)
{
    needle__buf_varint(out, needle__zigzag(value));
}

static void put_text(needle__buf *out, const char *text)
{
    put_long(out, (int64_t)strlen(text));
    needle__buf_text(out, text);
}

/* JSON in these tests is written with apostrophes. */
static void put_json(needle__buf *out, const char *text)
{
    for (; *text; text++)
        needle__buf_byte(out, *text == '\'' ? '"' : (uint8_t)*text);
}

/* An Avro file of one record with these fields. */
static needle__buf container(const char *fields, needle__bytes record)
{
    static const char sync[] = "0123456789abcdef";
    needle__buf schema = {0}, file = {0};
    put_json(&schema, "{'type':'record','name':'r','fields':[");
    put_json(&schema, fields);
    put_json(&schema, "]}");
    needle__buf_text(&file, "Obj\1\2");
    put_text(&file, "avro.schema");
    put_text(&file, needle__buf_string(&schema));
    needle__buf_printf(&file, "%c%s\2", 0, sync);
    put_long(&file, (int64_t)record.left);
    needle__buf_append(&file, record.next, record.left);
    needle__buf_text(&file, sync);
    needle__buf_release(&schema);
    return file;
}

static needle_status read_all(needle__bytes file)
{
    needle__avro avro;
    needle__avro_value record = {.type = &avro.type};
    needle_status st = needle__avro_open(&avro, file, NULL);
    while (st == NEEDLE_OK && record.type)
        st = needle__avro_next(&avro, &record, NULL);
    needle__avro_close(&avro);
    return st;
}

static void avro_values_are_found_behind_an_array_of_several_blocks(void **state)
{
    /* The array holds 1 and null in a block that states its size, and -2 in one that does not. */
    static const needle__bytes bytes = BYTES("\3\6\2\2\0"
                                             "\2\2\3"
                                             "\0"
                                             "\0\0\xc0\x3f"
                                             "\1"
                                             "xy");
    needle__buf file = container("{'name':'a','type':{'type':'array','items':['null','int']}},"
                                 "{'name':'f','type':'float'},{'name':'b','type':'boolean'},"
                                 "{'name':'x','field-id':7,'type':{'type':'fixed','name':'two','size':2}}",
                                 bytes);
    needle__avro avro;
    needle__avro_value record, item;
    needle__bytes text;
    int64_t whole;
    double real;
    (void)state;
    assert_int_equal(needle__avro_open(&avro, needle__buf_bytes(&file), NULL), NEEDLE_OK);
    assert_int_equal(needle__avro_next(&avro, &record, NULL), NEEDLE_OK);

    needle__avro_iterator items = needle__avro_iterate(needle__avro_child(record, 0));
    assert_true(needle__avro_iterator_next(&items, &item) && needle__avro_get_long(item, &whole) &&
                whole == 1);
    assert_true(needle__avro_iterator_next(&items, &item) && !item.type);
    assert_true(needle__avro_iterator_next(&items, &item) && needle__avro_get_long(item, &whole) &&
                whole == -2);
    assert_false(needle__avro_iterator_next(&items, &item) || needle__avro_iterator_next(&items, &item));

    assert_true(needle__avro_get_double(needle__avro_field(record, 5, "f"), &real) && real == 1.5);
    assert_true(needle__avro_get_long(needle__avro_field(record, 6, "b"), &whole) && whole == 1);
    assert_true(needle__avro_get_bytes(needle__avro_field(record, 7, NULL), &text) && text.left == 2);
    assert_memory_equal(text.next, "xy", 2);
    assert_null(needle__avro_field(record, 8, "missing").type);
    needle__avro_close(&avro);
    needle__buf_release(&file);
}

static void avro_records_stay_inside_their_blocks(void **state)
{
    static const struct {
        const char *name, *fields;
        needle__bytes record;
        bool ok;
    } cases[] = {
        {"union", "{'name':'a','type':['null','string','bytes']}", BYTES("\4\4hi"), true},
        {"no such branch", "{'name':'a','type':['null','string']}", BYTES("\4\4hi"), false},
        {"negative length", "{'name':'a','type':'bytes'}", BYTES("\1"), false},
        {"huge length", "{'name':'a','type':'string'}", BYTES("\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"), false},
        {"sized block", "{'name':'a','type':{'type':'array','items':'int'}}", BYTES("\3\4\2\2\0"), true},
        {"map", "{'name':'a','type':{'type':'map','values':'float'}}", BYTES("\2\2k\0\0\0\0\0"), true},
        {"endless nulls", "{'name':'a','type':{'type':'array','items':'null'}}", BYTES("\2\0"), false},
        {"holds itself", "{'name':'a','type':'r'}", BYTES("\0"), false},
        {"type by name",
         "{'name':'a','type':{'type':'fixed','name':'n.f','size':1}},{'name':'b','type':'n.f'}", BYTES("xy"),
         true},
        {"negative size", "{'name':'a','type':{'type':'fixed','name':'f','size':-1}}", BYTES("x"), false},
        {"bytes left over", "{'name':'a','type':'long'}", BYTES("\2\2"), false},
    };
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle__buf file = container(cases[i].fields, cases[i].record);
        if (read_all(needle__buf_bytes(&file)) != (cases[i].ok ? NEEDLE_OK : NEEDLE_ECORRUPT))
            fail_msg("case \"%s\"", cases[i].name);
        for (size_t at = 0; at < file.size * 8; at++) {
            file.data[at / 8] ^= 1 << at % 8;
            needle_status st = read_all(needle__buf_bytes(&file));
            assert_true(st == NEEDLE_OK || st == NEEDLE_ECORRUPT);
            file.data[at / 8] ^= 1 << at % 8;
        }
        needle__buf_release(&file);
    }
}

#define ENTRY_FIELDS(more)                                                                             \
    "{'name':'status','type':'int'},{'name':'data_file','type':{'type':'record','name':'f','fields':[" \
    "{'name':'file_path','type':'string'},{'name':'file_format','type':'string'},"                     \
    "{'name':'partition','type':{'type':'record','name':'p','fields':[{'name':'day','type':'int'}]}}," \
    "{'name':'record_count','type':'long'},{'name':'file_size_in_bytes','type':'long'}" more "]}}"

static const char *const TABLE_FILES[] = {"data.avro", "deletes.avro", "v.puffin", "list.avro",
                                          "v1.metadata.json"};

static void save(const char *name, needle__buf *content)
{
    FILE *file = fopen(name, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(content->data, 1, content->size, file), content->size);
    assert_int_equal(fclose(file), 0);
    needle__buf_release(content);
}

static void save_avro(const char *name, const char *fields, needle__buf *record)
{
    needle__buf file = container(fields, needle__buf_bytes(record));
    save(name, &file);
    needle__buf_release(record);
}

static void put_entry(needle__buf *out, const char *path, const char *format, int64_t rows)
{
    put_long(out, 1);
    put_text(out, path);
    put_text(out, format);
    put_long(out, 365);
    put_long(out, rows);
    put_long(out, 100);
}

static void save_manifests(void)
{
    needle__buf out = {0};
    put_entry(&out, "file:/t/a.parquet", "PARQUET", 9);
    save_avro("data.avro", ENTRY_FIELDS(""), &out);

    needle__buf_text(&out, "PFA1");
    wrap_bitmap((needle__bytes)BYTES(ROWS_1_AND_2), &out);
    int64_t blob_size = (int64_t)out.size - 4;
    needle__buf_append(&out, "PFA1{}\2\0\0\0\0\0\0\0PFA1", 18);
    save("v.puffin", &out);

    put_entry(&out, "v.puffin", "puffin", 2);
    put_long(&out, 1);
    put_text(&out, "file:/t/a.parquet");
    put_long(&out, 4);
    put_long(&out, blob_size);
    save_avro("deletes.avro",
              ENTRY_FIELDS(
                  ",{'name':'content','type':'int'},{'name':'referenced_data_file','type':'string'},"
                  "{'name':'content_offset','type':'long'},{'name':'content_size_in_bytes','type':'long'}"),
              &out);
}

/* In the current folder: a data file of 9 rows, and a vector that deletes two. */
static void save_table(void)
{
    needle__buf list = {0}, record = {0}, metadata = {0};
    save_manifests();
    for (int64_t content = 0; content < 2; content++) {
        record.size = 0;
        put_text(&record, TABLE_FILES[content]);
        put_long(&record, content);
        put_long(&record, 1);
        needle__buf file =
            container("{'name':'manifest_path','type':'string'},{'name':'content','type':'int'},"
                      "{'name':'sequence_number','type':'long'}",
                      needle__buf_bytes(&record));
        size_t block = content == 0 ? file.size : 2 + record.size + 16; /* the second brings no header */
        needle__buf_append(&list, file.data + file.size - block, block);
        needle__buf_release(&file);
    }
    needle__buf_release(&record);
    save("list.avro", &list);
    put_json(
        &metadata,
        "{'format-version':3,'table-uuid':'U','current-schema-id':0,'schemas':[{'fields':["
        "{'id':1,'name':'day','type':'date'},{'id':2,'name':'b','type':'binary','initial-default':'ff'}]}],"
        "'partition-specs':[{'spec-id':0,'fields':[{'source-id':1,'transform':'identity'}]}],"
        "'properties':{'schema.name-mapping.default':'[{\\'field-id\\':1,\\'names\\':[\\'a\\']}]'},"
        "'current-snapshot-id':7,'snapshots':[{'snapshot-id':7,'timestamp-ms':0,'manifest-list':'list.avro'}]"
        "}");
    save("v1.metadata.json", &metadata);
}

static needle_status read_table(needle_store *store, needle_error *err)
{
    needle_iceberg_table table = {.struct_size = sizeof table, .location = "v1.metadata.json"};
    needle__source *source;
    needle__row_range *runs;
    size_t count;
    NEEDLE__TRY(needle__ice_open(&table, &(needle__table_job){.store = store}, &source, err));
    assert_int_equal(source->file_count, 1);
    assert_string_equal(source->files->uri, "/t/a.parquet");
    assert_string_equal(source->files->values->text.data, "1971-01-01");
    assert_string_equal(source->schema->children[1].absent, "/w==");
    needle_status st = source->deleted_rows(source, source->files, &runs, &count, err);
    if (st == NEEDLE_OK)
        assert_true(count == 1 && runs->first == 1 && runs->count == 2);
    free(runs);
    source->close(source);
    return st;
}

static void any_allocation_may_fail(void **state)
{
    char folder[] = "/tmp/needle-iceberg-XXXXXX";
    needle_store *store;
    needle_error err;
    (void)state;
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    save_table();
    assert_ok(needle_store_open(NULL, &store, &err));
    assert_ok(read_table(store, &err));
    for (int64_t nth = 1, left = 0; left == 0; nth++) {
        needle__fail_allocation(nth);
        needle_status st = read_table(store, &err);
        left = needle__fail_allocation(0);
        if (st != NEEDLE_OK && st != NEEDLE_ENOMEM)
            fail_msg("allocation %lld: %s", (long long)nth, err.message);
    }
    needle_store_close(store);
    for (size_t i = 0; i < NEEDLE__COUNT(TABLE_FILES); i++)
        unlink(TABLE_FILES[i]);
    assert_true(chdir("/") == 0 && rmdir(folder) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bitmaps_with_good_checksums_are_still_checked),
        cmocka_unit_test(avro_values_are_found_behind_an_array_of_several_blocks),
        cmocka_unit_test(avro_records_stay_inside_their_blocks),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
