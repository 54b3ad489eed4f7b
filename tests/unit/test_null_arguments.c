/* A required pointer that is NULL, or text that has a size and no data, is refused and changes nothing. */
#include "managed.h"

#include <needle/needle.h>

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
#define assert_invalid(call)                                               \
    do {                                                                   \
        err.message[0] = '\0';                                             \
        if ((call) != NEEDLE_EINVAL)                                       \
            fail_msg("%s was not refused as bad: %s", #call, err.message); \
    } while (0)

static const needle_text dangling = {NULL, 3}, absent = {NULL, 0};
static const char all_rows[] = "org,user;a,ann;a,bob;b,ann;";

static needle_lake *filled(void **state)
{
    needle_lake *lake = ((test_lake *)*state)->lake;
    needle_error err;
    assert_ok(
        needle_table_create(lake,
                            "{\"name\":\"t\",\"columns\":\"org:utf8,user:utf8\",\"packing_key\":\"org\","
                            "\"lookup_key\":\"user\",\"tenant_scoped\":true}",
                            0, NULL, &err));
    add_rows(lake, "t", "a,ann;a,bob;b,ann");
    return lake;
}

/* An index of the lake's one part. */
static needle_index *indexed(void **state)
{
    const test_lake *t = *state;
    char root[64], data[64];
    const char *folder = data, *key = "user";
    needle_index *index;
    needle_error err;
    (void)snprintf(root, sizeof root, "%s/index", t->folder);
    (void)snprintf(data, sizeof data, "%s/data/*/*.parquet", t->folder);
    assert_ok(needle_index_build(root, &folder, 1,
                                 OPTIONS(needle_index_spec, .key_columns = &key, .key_column_count = 1), NULL,
                                 NULL, &err));
    assert_invalid(needle_index_forget(root, &dangling, 1, 0, NULL, NULL, &err));
    assert_invalid(needle_index_forget(root, NULL, 1, 0, NULL, NULL, &err));
    assert_invalid(needle_index_build(root, NULL, 1, NULL, NULL, NULL, &err));
    assert_invalid(needle_index_build(root, &folder, 1, OPTIONS(needle_index_spec, .key_column_count = 1),
                                      NULL, NULL, &err));
    assert_invalid(needle_index_open(root, NULL, NULL, &err));
    assert_invalid(needle_shares_plan(root, &folder, 1, NULL, 1, 1, NULL, NULL, &err));
    assert_ok(needle_index_open(root, NULL, &index, &err));
    return index;
}

static void a_missing_key_never_erases_a_namespace(void **state)
{
    needle_lake *lake = filled(state);
    needle_query_options t = {.table = "t"};
    needle_text a = text_of("a"), ann = text_of("ann");
    needle_error err;
    assert_invalid(needle_lake_erase(
        lake, OPTIONS(needle_erase_options, .table = "t", .namespace_id = a, .key = dangling), NULL, &err));
    assert_invalid(needle_lake_erase(
        lake, OPTIONS(needle_erase_options, .table = "t", .namespace_id = dangling, .key = ann), NULL, &err));
    assert_invalid(needle_lake_erase_key(lake, "t", a, dangling, NULL, NULL, &err));
    assert_invalid(needle_lake_erase_key(lake, "t", a, absent, NULL, NULL, &err));
    assert_invalid(needle_lake_erase_key(lake, "t", absent, ann, NULL, NULL, &err));
    assert_invalid(needle_lake_erase_namespace(lake, "t", dangling, NULL, NULL, &err));
    assert_invalid(needle_lake_erase_namespace(lake, "t", absent, NULL, NULL, &err));
    assert_ok(needle_lake_erase_key(lake, "t", a, text_of(""), NULL, NULL, &err));
    assert_rows(lake, t, NULL, all_rows);

    assert_ok(needle_lake_erase_key(lake, "t", a, ann, NULL, NULL, &err));
    assert_rows(lake, t, NULL, "org,user;a,bob;b,ann;");
    assert_ok(needle_lake_erase_namespace(lake, "t", a, NULL, NULL, &err));
    assert_rows(lake, t, NULL, "org,user;b,ann;");
}

static void dangling_text_does_not_mean_all(void **state)
{
    static const char row[] = "{\"org\":\"a\",\"user\":\"cy\"}";
    needle_lake *lake = filled(state);
    needle_index *index = indexed(state);
    const needle_query_options *query_options = OPTIONS(needle_query_options, .namespace_id = dangling);
    needle_text ann = text_of("ann"), sql = text_of("SELECT 1");
    needle_query *query;
    needle_sql_result *result;
    needle_scope *scope;
    needle_auth *auth;
    needle_error err;
    assert_rows(lake, (needle_query_options){.table = "t", .namespace_id = dangling}, NULL, "bad_request");
    assert_invalid(
        needle_lake_lookup(lake, &dangling, 1, OPTIONS(needle_query_options, .table = "t"), &query, &err));
    assert_invalid(needle_index_lookup(index, &ann, 1, query_options, &query, &err));
    assert_invalid(needle_index_lookup(index, &dangling, 1, NULL, &query, &err));
    assert_invalid(
        needle_index_lookup(index, &ann, 1, OPTIONS(needle_query_options, .column_count = 1), &query, &err));
    assert_invalid(needle_index_sql(index, dangling, sql, NULL, &result, &err));
    assert_invalid(needle_lake_sql(lake, dangling, NULL, &result, &err));
    assert_invalid(
        needle_lake_sql(lake, sql, OPTIONS(needle_sql_options, .namespace_id = dangling), &result, &err));
    assert_invalid(needle_ingest_buffer(lake, "t", row, sizeof row - 1,
                                        OPTIONS(needle_ingest_options, .namespace_id = dangling), NULL,
                                        &err));
    assert_invalid(needle_ingest_buffer(lake, "t", NULL, 3, NULL, NULL, &err));
    assert_invalid(needle_ingest_files(lake, "t", NULL, 1, NULL, NULL, &err));
    assert_invalid(needle_namespace_set_retention(lake, "t", dangling, "1d", &err));
    assert_invalid(needle_namespace_describe(lake, dangling, NULL, &err));
    assert_invalid(needle_namespace_define(lake, dangling, "{}", &err));
    assert_invalid(needle_scope_open(
        OPTIONS(needle_scope_spec, .flags = NEEDLE_SCOPE_READ, .namespace_id = ann, .key = dangling), &scope,
        &err));
    assert_invalid(
        needle_auth_open(OPTIONS(needle_auth_options, .operator_token = "0123456789abcdef0123456789abcdef",
                                 .secret = dangling),
                         &auth, &err));
    assert_rows(lake, (needle_query_options){.table = "t"}, NULL, all_rows);
    needle_index_close(index);
}

static void an_index_refuses_null_outputs(void **state)
{
    filled(state);
    needle_index *index = indexed(state);
    needle_text ann = text_of("ann");
    needle_query *query;
    const needle_range *ranges;
    struct ArrowArray batch;
    needle_step step;
    size_t count;
    char *report;
    needle_error err;
    assert_invalid(needle_index_stats(index, NULL, &err));
    assert_invalid(needle_index_stats(NULL, &report, &err));
    assert_invalid(needle_index_describe(index, NULL, &err));
    assert_invalid(needle_index_sample(index, 1, 0, NULL, &err));
    assert_invalid(needle_index_verify(index, 0, NULL, NULL, &err));
    assert_invalid(needle_index_refresh(NULL, NULL, &err));
    assert_invalid(needle_index_ping(NULL, 0, &err));
    assert_invalid(needle_index_lookup(index, &ann, 1, NULL, NULL, &err));
    assert_invalid(needle_index_sql(index, ann, text_of("SELECT 1"), NULL, NULL, &err));
    assert_invalid(needle_query_run(index, &ann, 1, NULL, NULL, &err));

    assert_ok(needle_index_lookup(index, &ann, 1, NULL, &query, &err));
    assert_invalid(needle_query_schema(query, NULL, &err));
    assert_invalid(needle_query_plan(query, NULL, &count, &err));
    assert_invalid(needle_query_plan(query, &ranges, NULL, &err));
    assert_invalid(needle_query_decode(query, NULL, &step, &err));
    assert_invalid(needle_query_decode(query, &batch, NULL, &err));
    assert_invalid(needle_query_next(query, NULL, &err));
    assert_invalid(needle_query_report(query, NULL, &err));
    assert_invalid(needle_query_covering(query, NULL, &err));
    assert_invalid(needle_query_truncated(query, NULL, &err));
    assert_invalid(needle_query_explain(query, NULL, &err));
    assert_invalid(needle_query_write(query, NULL, &err));
    assert_invalid(needle_query_stream(query, NULL, &err)); /* which takes the query */
    needle_index_close(index);
}

static void the_other_calls_refuse_null_outputs(void **state)
{
    needle_lake *lake = filled(state);
    const char *folder = ((test_lake *)*state)->folder;
    const needle_scope_spec *everything =
        OPTIONS(needle_scope_spec, .flags = NEEDLE_SCOPE_READ | NEEDLE_SCOPE_ALL);
    needle_text sql = text_of("SELECT 1");
    needle_sql_result *result;
    needle_scope *scope;
    needle_error err;
    assert_invalid(needle_store_open(NULL, NULL, &err));
    assert_invalid(needle_lake_open(folder, NULL, NULL, &err));
    assert_invalid(needle_lake_scan(lake, OPTIONS(needle_query_options, .table = "t"), NULL, &err));
    assert_invalid(needle_commit_open(lake, "t", NULL, NULL, &err));
    assert_invalid(needle_cursor_get(lake, "c", NULL, &err));
    assert_invalid(needle_consumer_open(lake, NULL, NULL, &err));
    assert_invalid(needle_consumer_stats(NULL, NULL, &err));
    assert_invalid(needle_parquet_read(folder, NULL, NULL, &err));
    assert_invalid(needle_parquet_inspect(folder, NULL, NULL, &err));
    assert_invalid(needle_writer_open(folder, NULL, NULL, NULL, &err));
    assert_invalid(needle_writer_finish(NULL, NULL, &err));
    assert_invalid(needle_shares_scan("{}", 0, NULL, NULL, &err));
    assert_invalid(needle_shares_merge("{}", 0, NULL, 0, NULL, NULL, &err));
    assert_invalid(needle_iceberg_plan(folder, NULL, NULL, 1, 1, NULL, NULL, &err));
    assert_invalid(needle_iceberg_lease_open(NULL, NULL, NULL, &err));

    assert_invalid(needle_auth_open(NULL, NULL, &err));
    assert_invalid(needle_auth_verify(NULL, sql, NULL, &err));
    assert_invalid(needle_auth_verify(NULL, sql, &scope, &err));
    assert_invalid(needle_scope_open(everything, NULL, &err));
    assert_ok(needle_scope_open(everything, &scope, &err));
    assert_invalid(needle_scope_describe(scope, NULL, &err));
    assert_invalid(needle_token_mint(scope, NULL, NULL, &err));
    needle_scope_close(scope);

    assert_invalid(needle_lake_sql(lake, sql, NULL, NULL, &err));
    assert_ok(needle_lake_sql(lake, sql, NULL, &result, &err));
    assert_invalid(needle_sql_result_report(result, NULL, &err));
    assert_invalid(needle_sql_result_stream(result, NULL, &err)); /* which takes the result */
}

static void an_optional_report_may_be_null(void **state)
{
    needle_lake *lake = filled(state);
    needle_error err;
    assert_ok(needle_lake_stats(lake, 0, NULL, &err));
    assert_ok(needle_table_parts(lake, "t", NULL, &err));
    assert_ok(needle_feed_read(lake, NULL, NULL, &err));
    assert_ok(needle_cursor_list(lake, NULL, &err));
    assert_ok(needle_lake_receipt(lake, 0, NULL, &err));
    assert_ok(needle_lake_backlog(lake, 0, NULL, &err));
    assert_ok(needle_lake_materialize(lake, NULL, NULL, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        lake_test(a_missing_key_never_erases_a_namespace), lake_test(dangling_text_does_not_mean_all),
        lake_test(an_index_refuses_null_outputs),          lake_test(the_other_calls_refuse_null_outputs),
        lake_test(an_optional_report_may_be_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
