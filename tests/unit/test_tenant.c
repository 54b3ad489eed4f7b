/* A tenant handle, and namespaces that only C can get wrong. */
#include "managed.h"

#include <needle/tenant.h>

#include "base/memory.h"

static void make_table(needle_lake *lake)
{
    needle_error err;
    assert_ok(
        needle_table_create(lake,
                            "{\"name\":\"t\",\"columns\":\"org:int64,user:utf8\",\"packing_key\":\"org\","
                            "\"lookup_key\":\"user\",\"tenant_scoped\":true}",
                            0, NULL, &err));
    add_rows(lake, "t", "7,ann;8,bob");
    needle__lake_invalidate(lake);
}

static void a_handle_reads_and_writes_one_tenant(void **state)
{
    static const char own[] = "{\"user\":\"cat\"}", other[] = "{\"org\":8,\"user\":\"eve\"}";
    needle_lake *lake = ((test_lake *)*state)->lake;
    needle_error err;
    needle_tenant *tenant;
    needle_query *query;
    needle__buf csv = {0};
    needle_query_options options = {.struct_size = sizeof options, .table = "t"};
    make_table(lake);
    assert_ok(needle_tenant_open(lake, text_of("7"), &tenant, &err));
    assert_ok(needle_tenant_ingest_buffer(tenant, "t", own, strlen(own), NULL, NULL, &err));
    assert_int_equal(needle_tenant_ingest_buffer(tenant, "t", other, strlen(other), NULL, NULL, &err),
                     NEEDLE_EFORBIDDEN);

    needle_output output = {sizeof output, collect_csv, &csv, NEEDLE_FORMAT_CSV, 0};
    assert_ok(needle_tenant_scan(tenant, &options, &query, &err));
    assert_ok(needle_query_write(query, &output, &err));
    assert_string_equal(needle__buf_string(&csv), "org,user;7,ann;7,cat;");
    needle_query_close(query);
    needle__buf_release(&csv);

    needle_text bob = text_of("bob");
    options.namespace_id = text_of("8");
    assert_int_equal(needle_tenant_lookup(tenant, &bob, 1, &options, &query, &err), NEEDLE_EFORBIDDEN);
    needle_tenant_close(tenant);
}

static void a_namespace_without_data_is_not_all(void **state)
{
    needle_lake *lake = ((test_lake *)*state)->lake;
    needle_error err;
    needle_tenant *tenant;
    needle_sql_result *result;
    needle_sql_options options = {.struct_size = sizeof options, .namespace_id = {NULL, 1}};
    make_table(lake);
    assert_int_equal(needle_tenant_open(lake, (needle_text){0}, &tenant, &err), NEEDLE_EINVAL);
    assert_rows(lake, (needle_query_options){.table = "t", .namespace_id = {NULL, 1}}, NULL, "bad_request");
    assert_int_not_equal(needle_lake_sql(lake, text_of("SELECT * FROM t"), &options, &result, &err),
                         NEEDLE_OK);
}

static void a_failed_allocation_validates_no_key_scope(void **state)
{
    needle_lake *lake = ((test_lake *)*state)->lake;
    needle_error err;
    needle_scope *scope;
    needle_scope_spec spec = {.struct_size = sizeof spec, .flags = NEEDLE_SCOPE_READ, .key = text_of("42")};
    assert_ok(needle_scope_open(&spec, &scope, &err));
    assert_ok(needle_table_create(lake, "{\"name\":\"a\",\"columns\":\"x:int64\",\"packing_key\":\"x\"}", 0,
                                  NULL, &err));
    assert_ok(needle_scope_check_tables(scope, lake, NULL, 0, &err));
    assert_ok(needle_table_create(lake, "{\"name\":\"b\",\"columns\":\"y:int64\",\"packing_key\":\"y\"}", 0,
                                  NULL, &err));
    bool reached = true;
    for (int64_t nth = 1; reached; nth++) {
        needle__fail_allocation(nth);
        needle_status st = needle_scope_check_tables(scope, lake, NULL, 0, &err);
        reached = needle__fail_allocation(0) <= 0;
        assert_true(st == NEEDLE_EFORBIDDEN || (reached && st == NEEDLE_ENOMEM));
    }
    needle_scope_close(scope);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        lake_test(a_handle_reads_and_writes_one_tenant),
        lake_test(a_namespace_without_data_is_not_all),
        lake_test(a_failed_allocation_validates_no_key_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
