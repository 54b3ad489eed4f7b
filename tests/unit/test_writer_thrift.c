/* Our own Thrift cursor against thrift c_glib: both read the footers and first page headers of files from
 * many writers, and must find the same. */
#include "unit.h"

#include <glob.h>
#include <stdio.h>

#include <thrift/c_glib/protocol/thrift_compact_protocol.h>
#include <thrift/c_glib/transport/thrift_memory_buffer.h>

#include "base/memory.h"
#include "parquet/format/format.h"
#include "parquet/metadata/footer_parse.h"

/* Any Thrift value. The items of a struct are its fields. */
typedef struct {
    int id;
    int64_t number;
    char *bytes;
    guint32 size;
    GPtrArray *items;
} node;

static void free_node(void *pointer)
{
    node *n = pointer;
    g_ptr_array_unref(n->items);
    g_free(n->bytes);
    g_free(n);
}

static node *read_node(ThriftProtocol *in, ThriftType type, int id);

static void read_items(ThriftProtocol *in, ThriftType type, node *n)
{
    ThriftType item = T_STOP;
    gchar *name = NULL;
    gint16 id = 0;
    if (type == T_LIST) {
        assert_true(thrift_protocol_read_list_begin(in, &item, &n->size, NULL) > 0);
        for (guint32 i = 0; i < n->size; i++)
            g_ptr_array_add(n->items, read_node(in, item, 0));
        return;
    }
    thrift_protocol_read_struct_begin(in, &name, NULL);
    while (thrift_protocol_read_field_begin(in, &name, &item, &id, NULL) > 0 && item != T_STOP)
        g_ptr_array_add(n->items, read_node(in, item, id));
    thrift_protocol_read_struct_end(in, NULL);
}

static node *read_node(ThriftProtocol *in, ThriftType type, int id)
{
    node *n = g_new0(node, 1);
    *n = (node){.id = id, .items = g_ptr_array_new_with_free_func(free_node)};
    gint32 small = 0;
    if (type == T_LIST || type == T_STRUCT) {
        read_items(in, type, n);
    } else if (type == T_STRING) {
        assert_true(thrift_protocol_read_binary(in, (gpointer *)&n->bytes, &n->size, NULL) > 0);
    } else if (type == T_I64) {
        assert_true(thrift_protocol_read_i64(in, &n->number, NULL) > 0);
    } else if (type == T_I32) {
        assert_true(thrift_protocol_read_i32(in, &small, NULL) > 0);
        n->number = small;
    } else {
        assert_true(thrift_protocol_skip(in, type, NULL) >= 0);
    }
    return n;
}

static node *read_struct(needle__bytes bytes)
{
    static ThriftTransport *transport; /* kept, since finalizing one leaks */
    if (!transport)
        transport = g_object_new(THRIFT_TYPE_MEMORY_BUFFER, NULL);
    g_byte_array_set_size(((ThriftMemoryBuffer *)transport)->buf, 0);
    ThriftProtocol *protocol = g_object_new(THRIFT_TYPE_COMPACT_PROTOCOL, "transport", transport, NULL);
    assert_true(thrift_transport_write(transport, (gpointer)bytes.next, (guint32)bytes.left, NULL));
    node *root = read_node(protocol, T_STRUCT, 0);
    g_object_unref(protocol);
    return root;
}

/* One that is missing reads as zero, or as empty. */
static const node *field(const node *parent, int id)
{
    static GPtrArray no_items;
    static const node missing = {.items = &no_items};
    for (guint i = 0; i < parent->items->len; i++) {
        if (((node *)parent->items->pdata[i])->id == id)
            return parent->items->pdata[i];
    }
    return &missing;
}

static const node *item(const node *list, size_t i)
{
    return list->items->pdata[i];
}

static void assert_text(const node *theirs, needle__bytes ours)
{
    assert_int_equal(needle__bytes_compare((needle__bytes){(uint8_t *)theirs->bytes, theirs->size}, ours), 0);
}

static void check_page_header(needle__bytes at)
{
    needle__page_header ours;
    needle_error err;
    bool cut;
    needle__bytes rest = at;
    needle_status st = needle__page_header_parse(&rest, &ours, &cut, &err);
    if (st == NEEDLE_ELIMIT)
        return; /* one public file has a page of 1 GiB */
    assert_ok(st);
    node *theirs = read_struct((needle__bytes){at.next, at.left - rest.left});
    const node *detail = field(theirs, ours.type == NEEDLE__PAGE_DATA ? 5 : 5 + ours.type);
    assert_int_equal(field(theirs, 1)->number, ours.type);
    assert_int_equal(field(theirs, 2)->number, ours.raw_size);
    assert_int_equal(field(theirs, 3)->number, ours.stored_size);
    assert_int_equal((uint32_t)field(theirs, 4)->number, ours.crc);
    assert_int_equal(field(detail, 1)->number, ours.entries);
    assert_int_equal(field(detail, ours.type == NEEDLE__PAGE_DATA_V2 ? 4 : 2)->number, ours.encoding);
    free_node(theirs);
}

static void check_row_group(const node *theirs, const needle__row_group *ours, needle__bytes file)
{
    assert_int_equal(field(theirs, 3)->number, ours->rows);
    assert_int_equal(field(theirs, 1)->size, ours->chunk_count);
    for (size_t i = 0; i < ours->chunk_count; i++) {
        const node *column = field(item(field(theirs, 1), i), 3);
        const needle__chunk *chunk = &ours->chunks[i];
        assert_int_equal(field(column, 1)->number, chunk->physical);
        assert_int_equal(field(column, 4)->number, chunk->codec);
        assert_int_equal(field(column, 5)->number, chunk->entries);
        assert_int_equal(field(column, 6)->number, chunk->raw_size);
        assert_int_equal(field(column, 7)->number, chunk->stored_size);
        if (ours->rows == 0)
            continue;
        assert_true(chunk->start == field(column, 9)->number || chunk->start == field(column, 11)->number);
        check_page_header((needle__bytes){file.next + chunk->start, file.left - (size_t)chunk->start});
    }
}

static void check_schema(const node *theirs, const needle__schema *ours)
{
    assert_int_equal(theirs->size, ours->element_count);
    for (size_t i = 1; i < ours->element_count; i++) {
        const needle__element *e = &ours->elements[i];
        assert_text(field(item(theirs, i), 4), (needle__bytes){(const uint8_t *)e->name, strlen(e->name)});
        assert_int_equal(field(item(theirs, i), 1)->number, NEEDLE__MAX(e->physical, 0));
        assert_int_equal(field(item(theirs, i), 3)->number, e->repetition);
        assert_int_equal(field(item(theirs, i), 5)->number, e->child_count);
        assert_int_equal(field(item(theirs, i), 6)->number, NEEDLE__MAX(e->converted, 0));
        assert_int_equal(field(item(theirs, i), 9)->number, e->id);
    }
}

static void check_file(const char *path)
{
    gchar *contents = NULL;
    gsize size = 0;
    assert_true(g_file_get_contents(path, &contents, &size, NULL));
    needle__bytes file = {(const uint8_t *)contents, size};
    size_t footer_size = needle__load32(file.next + size - 8);
    needle__bytes bytes = {file.next + size - 8 - footer_size, footer_size};

    needle__arena arena = {0};
    needle__footer ours;
    needle_error err;
    assert_ok(needle__footer_parse(&arena, bytes, &ours, &err));
    node *theirs = read_struct(bytes);
    check_schema(field(theirs, 2), ours.schema);
    assert_int_equal(field(theirs, 4)->size, ours.group_count);
    for (size_t i = 0; i < ours.group_count; i++)
        check_row_group(item(field(theirs, 4), i), &ours.groups[i], file);
    assert_int_equal(field(theirs, 5)->size, ours.entry_count);
    for (size_t i = 0; i < ours.entry_count; i++) {
        assert_text(field(item(field(theirs, 5), i), 1), ours.entries[i].key);
        assert_text(field(item(field(theirs, 5), i), 2), ours.entries[i].value);
    }
    assert_text(field(theirs, 6), ours.created_by);
    free_node(theirs);
    needle__arena_release(&arena);
    g_free(contents);
}

static size_t check_files(const char *folder, const char *pattern)
{
    glob_t found = {0};
    gchar *full = g_build_filename(folder, pattern, NULL);
    size_t count = glob(full, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; i < count; i++)
        check_file(found.gl_pathv[i]);
    globfree(&found);
    g_free(full);
    return count;
}

static void both_read_the_sample_lake_alike(void **state)
{
    (void)state;
    assert_true(check_files(SOURCE_DIR, "examples/lake/*/*.parquet") > 0);
}

static void both_read_the_public_files_alike(void **state)
{
    const char *shared = getenv("NEEDLE_TEST_SHARED");
    (void)state;
    if (check_files(shared && *shared ? shared : SOURCE_DIR "/../shared", "parquet-testing/*.parquet") == 0) {
        print_message("the public test files are not in ../shared/parquet-testing\n");
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_read_the_sample_lake_alike),
        cmocka_unit_test(both_read_the_public_files_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
