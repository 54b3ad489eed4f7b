/* Tables through source/table.h: polls, stored addresses, and Delta builds under failed allocations. */
#include "lakes.h"

#include <sys/stat.h>

#include "source/table.h"

#define FIELD_JSON(name, type) "{\\\"name\\\":\\\"" name "\\\",\\\"type\\\":\\\"" type "\\\"}"
#define DELTA_HEAD                                                                                 \
    "{\"protocol\":{\"minReaderVersion\":1}}\n"                                                    \
    "{\"metaData\":{\"id\":\"x\",\"partitionColumns\":[\"p\"],\"schemaString\":\"{\\\"fields\\\":" \
    "[" FIELD_JSON("k", "long") "," FIELD_JSON("p", "binary") "]}\"}}\n"
#define SIX_ROWS                                                                      \
    "{\"storageType\":\"i\",\"sizeInBytes\":40,\"cardinality\":6,\"pathOrInlineDv\":" \
    "\"wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L\"}"
#define ICEBERG_METADATA                                                                                \
    "{\"format-version\":2,\"table-uuid\":\"x\",\"current-schema-id\":0,\"schemas\":[{\"schema-id\":0," \
    "\"fields\":[{\"id\":1,\"name\":\"k\",\"type\":\"long\"}]}],\"partition-specs\":[]}"

static void put(const tiny_lake *lake, const char *name, const char *text)
{
    needle_error err;
    needle_store *store;
    char *path = needle__format("%s/%s", lake->data, name);
    assert_ok(needle__store_use(NULL, &store, &err));
    assert_ok(needle__store_put(store, path, (needle__bytes){(const uint8_t *)text, strlen(text)},
                                NEEDLE__PUT_ALWAYS, NULL, NULL, &err));
    needle_store_close(store);
    free(path);
}

/* Opens the table, writes a file, and polls before and after. */
static void assert_noticed(const tiny_lake *lake, const char *name, const char *text)
{
    needle_error err;
    needle__table_job job = {0};
    needle__table_address address;
    needle__source *source;
    bool found, changed;
    assert_ok(needle__store_use(NULL, &job.store, &err));
    assert_ok(needle__table_recognise(job.store, lake->data, NEEDLE__DELTA, NULL, &address, &found, &err));
    assert_true(found);
    assert_ok(needle__table_open(&address, &job, &source, &err));
    assert_ok(needle__table_poll(&source->bookmark, job.store, NULL, &changed, &err));
    assert_false(changed);
    put(lake, name, text);
    assert_ok(needle__table_poll(&source->bookmark, job.store, NULL, &changed, &err));
    assert_true(changed);
    source->close(source);
    needle_store_close(job.store);
}

static void a_poll_notices_commits_and_replacements(void **state)
{
    (void)state;
    tiny_lake lake = make_lake(1, 1, 1);
    put(&lake, "metadata/v1.metadata.json", ICEBERG_METADATA);
    assert_noticed(&lake, "metadata/v1.metadata.json", ICEBERG_METADATA "\n");
    assert_noticed(&lake, "metadata/v2.metadata.json", ICEBERG_METADATA);
    put(&lake, "metadata/version-hint.text", "2");
    assert_noticed(&lake, "metadata/v3.metadata.json", ICEBERG_METADATA);
    assert_noticed(&lake, "metadata/version-hint.text", "3\n");

    put(&lake, "_delta_log/00000000000000000000.json", DELTA_HEAD);
    assert_noticed(&lake, "_delta_log/00000000000000000000.json", DELTA_HEAD "\n");
    assert_noticed(&lake, "_delta_log/00000000000000000001.json", "{}");
    remove_tree(lake.folder);
}

static void a_stored_address_holds_no_secret(void **state)
{
    (void)state;
    static const struct {
        const char *rest_uri;
        bool whole;
    } cases[] = {{"https://catalog/a@b", true},
                 {"https://me:secret@catalog", false},
                 {"https://catalog?secret", false}};
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle_error err;
        needle__buf stored = {0};
        needle__table_address address = {
            NEEDLE__ICEBERG,
            {.rest_uri = cases[i].rest_uri, .table_name = "t", .token = "secret", .credential = "a:secret"}};
        assert_ok(needle__table_address_encode(&address, &stored, &err));
        assert_null(memmem(stored.data, stored.size, "secret", strlen("secret")));
        assert_ok(needle__table_address_decode(needle__buf_bytes(&stored), &address, &err));
        assert_int_equal(needle__table_address_is_whole(&address), cases[i].whole);
        if (cases[i].whole)
            assert_string_equal(address.place.rest_uri, cases[i].rest_uri);
        stored.data[0]++;
        assert_int_equal(needle__table_address_decode(needle__buf_bytes(&stored), &address, &err),
                         NEEDLE_EVERSION);
        needle__buf_release(&stored);
    }
}

static void commit_file(const tiny_lake *lake, const char *entry, const char *head, const char *vector)
{
    struct stat info;
    char *file = needle__format("%s/000.parquet", lake->data);
    assert_int_equal(stat(file, &info), 0);
    char *text = needle__format("%s{\"add\":{\"path\":\"000.parquet\",\"size\":%ld,\"partitionValues\":{"
                                "\"p\":\"a\"},\"deletionVector\":%s}}",
                                head, info.st_size, vector);
    put(lake, entry, text);
    free(text);
    free(file);
}

static void build_starved(const tiny_lake *lake, const char *reported)
{
    static const needle_job_options one_thread = {.struct_size = sizeof one_thread, .threads = 1};
    const needle_index_spec spec = {
        .struct_size = sizeof spec, .key_columns = (const char *[]){"k"}, .key_column_count = 1};
    for (int64_t nth = 1, left = 0; left == 0; nth++) {
        needle_error err;
        char *report = NULL;
        needle__fail_allocation(nth);
        needle_status st =
            needle_index_build(lake->root, &(const char *){lake->data}, 1, &spec, &one_thread, &report, &err);
        left = needle__fail_allocation(0);
        if (st == NEEDLE_OK)
            assert_reports(report, reported);
        else if (st != NEEDLE_ENOMEM || left > 0)
            fail_msg("allocation %ld: %s", nth, err.message);
    }
}

static void every_allocation_of_a_delta_build_may_fail(void **state)
{
    (void)state;
    tiny_lake lake = make_lake(1, 30, 7);
    commit_file(&lake, "_delta_log/00000000000000000000.checkpoint.u.json", DELTA_HEAD, "null");
    build_starved(&lake, "\"num_rows\":30,");
    commit_file(&lake, "_delta_log/00000000000000000001.json", "", SIX_ROWS);
    put(&lake, "_delta_log/00000000000000000001.crc", "{\"numFiles\":1}");
    build_starved(&lake, "\"num_rows\":24,");
    remove_tree(lake.folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_poll_notices_commits_and_replacements),
        cmocka_unit_test(a_stored_address_holds_no_secret),
        cmocka_unit_test(every_allocation_of_a_delta_build_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
