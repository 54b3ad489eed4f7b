/* Reading managed tables: by key and by tenant, through masks, changes of schema and scopes. */
#include "managed.h"

#include "lake/read/part_hits.h"
#include "lake/read/part_read.h"

#define EVENTS(...) ((needle_query_options){.table = "events", __VA_ARGS__})

static needle_lake *with_events(void **state)
{
    needle_error err;
    needle_lake *lake = ((test_lake *)*state)->lake;
    assert_ok(
        needle_table_create(lake,
                            "{\"name\":\"events\",\"columns\":\"org:int32,user:utf8,timestamp:date,n:int32\","
                            "\"packing_key\":\"org\",\"lookup_key\":\"user\",\"tenant_scoped\":true}",
                            0, NULL, &err));
    add_rows(lake, "events", "2,ann,2024-01-02,1;1,bob,2024-01-01,2;1,ann,2024-01-02,3;1,ann,2024-01-01,4");
    add_rows(lake, "events", "1,ann,2024-01-01,5;3,cy,,6");
    return lake;
}

static const char *const only_n[] = {"n"};
#define N_OF(tenant) .namespace_id = text_of(tenant), .columns = only_n, .column_count = 1

static void finds_keys_inside_tenants(void **state)
{
    needle_lake *lake = with_events(state);
    for (int round = 0; round < 4; round++) { /* later rounds plan through the map of keys */
        assert_rows(lake, EVENTS(N_OF("1")), "ann", "n;4;5;3;");
        assert_rows(lake, EVENTS(N_OF("1")), NULL, "n;4;2;5;3;");
        assert_rows(lake, EVENTS(N_OF("1"), .since = "2024-01-02"), "ann", "n;3;");
        assert_rows(lake, EVENTS(.namespace_id = text_of("3")), "cy", "org,user,timestamp,n;3,cy,,6;");
        assert_rows(lake, EVENTS(N_OF("2")), "bob", "n;");
        assert_rows(lake, EVENTS(N_OF("9")), NULL, "n;");
    }
    add_rows(lake, "events", "9,dee,2024-01-01,7");
    assert_rows(lake, EVENTS(N_OF("9")), NULL, "n;7;");
    assert_rows(lake, EVENTS(.columns = only_n, .column_count = 1), NULL, "n;6;4;2;5;7;3;1;");
    assert_rows(lake, EVENTS(), "ann", "bad_request");
    assert_rows(lake, EVENTS(N_OF("one")), "ann", "bad_request");
}

static size_t held_key_bytes(needle_lake *lake)
{
    needle_error err;
    needle__pinned pinned;
    size_t bytes = 0;
    assert_ok(needle__lake_pin(lake, "events", 0, NULL, &pinned, NULL, &err));
    for (size_t i = 0; i < pinned.part_count; i++)
        bytes += pinned.parts[i]->info.packing_keys.left;
    needle__pinned_release(&pinned);
    return bytes;
}

static void packing_keys_are_loaded_by_the_first_reader(void **state)
{
    needle_error err;
    needle_lake *lake = with_events(state), *other;
    assert_int_equal(held_key_bytes(lake), 0);

    /* The load brings a commit that this handle has not seen, too. */
    assert_ok(needle_lake_open(((test_lake *)*state)->folder, NULL, &other, &err));
    add_rows(other, "events", "1,ann,2024-01-03,7");
    assert_rows(lake, EVENTS(N_OF("1")), "ann", "n;4;5;3;7;");
    size_t held = held_key_bytes(lake);
    assert_true(held > 0);
    add_rows(lake, "events", "8,dee,2024-01-03,8");
    assert_true(held_key_bytes(lake) > held);

    /* And it happens where there is no new commit. */
    assert_int_equal(held_key_bytes(other), 0);
    assert_rows(other, EVENTS(N_OF("8")), NULL, "n;8;");
    assert_int_equal(held_key_bytes(other), held_key_bytes(lake));
    needle_lake_close(other);
}

static void old_parts_follow_the_schema(void **state)
{
    needle_error err;
    needle_lake *lake = with_events(state);
    assert_ok(
        needle_table_alter(lake, "events",
                           "{\"drop_columns\":[\"n\"],\"add_columns\":\"n:utf8\","
                           "\"rename_columns\":{\"user\":\"who\"},\"widen_columns\":{\"org\":\"int64\"}}",
                           NULL, &err));
    add_rows(lake, "events", "2,ann,2024-01-03,new");
    assert_rows(lake, EVENTS(.namespace_id = text_of("2")), "ann",
                "org,who,timestamp,n;2,ann,2024-01-02,;2,ann,2024-01-03,new;");
    assert_int_equal(needle_table_alter(lake, "events", "{\"drop_columns\":[\"who\"]}", NULL, &err),
                     NEEDLE_EINVAL);
    assert_int_equal(
        needle_table_alter(lake, "events", "{\"widen_columns\":{\"org\":\"int32\"}}", NULL, &err),
        NEEDLE_EINVAL);
}

static void a_mask_hides_rows_and_defeats_an_older_plan(void **state)
{
    needle_error err;
    needle__pinned pinned;
    needle__arena arena = {0};
    needle__commit_result result;
    needle_lake *lake = with_events(state);
    needle__bytes tenant = {(const uint8_t *)"\x81\x01", 2}, key = {(const uint8_t *)"ann", 3};
    assert_ok(needle__lake_pin(lake, "events", 0,
                               &(needle__part_filter){.packing_keys = &tenant, .packing_key_count = 1},
                               &pinned, NULL, &err));
    assert_int_equal(pinned.part_count, 3);

    needle__mask mask = {.part = pinned.parts[0]->info.id};
    needle__commit commit = {.id = "once",
                             .kind = "erase",
                             .table_id = pinned.table->id,
                             .base_seq = pinned.seq,
                             .masks = &mask,
                             .mask_count = 1};
    assert_ok(needle__part_hits_find_rows(&pinned, pinned.parts[0], tenant, &key, &arena, &mask.row_ranges,
                                          &mask.range_count, NULL, &err));
    assert_ok(needle__catalog_commit(lake->catalog, &commit, &result, NULL, &err));
    assert_rows(lake, EVENTS(N_OF("1")), NULL, "n;2;5;3;");
    assert_ok(needle__catalog_commit(lake->catalog, &commit, &result, NULL, &err));
    assert_true(result.repeated && result.seq == pinned.seq + 1);

    commit = (needle__commit){.kind = "compact",
                              .table_id = pinned.table->id,
                              .base_seq = pinned.seq,
                              .removed = &mask.part,
                              .removed_count = 1};
    assert_int_equal(needle__catalog_commit(lake->catalog, &commit, &result, NULL, &err), NEEDLE_ECONFLICT);
    commit.base_seq++;
    assert_ok(needle__catalog_commit(lake->catalog, &commit, &result, NULL, &err));
    assert_int_equal(result.seq, pinned.seq + 2);
    assert_rows(lake, EVENTS(N_OF("1")), NULL, "n;5;3;");
    needle__arena_release(&arena);
    needle__pinned_release(&pinned);
}

static needle_scope *scope_of(const char *tenant, const char *key)
{
    needle_error err;
    needle_scope *scope;
    needle_scope_spec spec = {.struct_size = sizeof spec, .flags = NEEDLE_SCOPE_READ};
    spec.namespace_id = tenant ? text_of(tenant) : spec.namespace_id;
    spec.key = key ? text_of(key) : spec.key;
    assert_ok(needle_scope_open(&spec, &scope, &err));
    return scope;
}

static void a_scope_reaches_only_its_own(void **state)
{
    needle_error err;
    needle_lake *lake = with_events(state);
    needle_scope *tenant = scope_of("1", NULL), *user = scope_of("1", "bob"),
                 *homeless = scope_of(NULL, "ann"), *other = scope_of("2", NULL);
    assert_rows(lake, EVENTS(N_OF("1"), .scope = tenant), "ann", "n;4;5;3;");
    assert_rows(lake, EVENTS(N_OF("01"), .scope = tenant), "ann", "forbidden");
    assert_rows(lake, EVENTS(N_OF("2"), .scope = tenant), "ann", "forbidden");
    assert_rows(lake, EVENTS(N_OF("1"), .scope = user), NULL, "n;2;");
    assert_rows(lake, EVENTS(.scope = user), "ann", "forbidden");
    assert_rows(lake, EVENTS(N_OF("1"), .scope = homeless), "ann", "forbidden");

    assert_ok(needle_table_alter(lake, "events", "{\"tenant_scoped\":false}", NULL, &err));
    assert_ok(needle_namespace_define(
        lake, text_of("1"),
        "{\"name\":\"mine\",\"table\":\"events\",\"columns\":[{\"name\":\"k\",\"source\":\"n\"}]}", &err));
    assert_rows(lake, EVENTS(.scope = tenant), NULL, "forbidden");
    assert_rows(lake, (needle_query_options){.table = "mine", .scope = tenant}, NULL, "k;4;2;5;3;");
    assert_rows(lake, (needle_query_options){.table = "mine", .scope = tenant}, "ann", "forbidden");
    assert_rows(lake, (needle_query_options){.table = "mine", .scope = tenant, .since = "2024-01-02"}, NULL,
                "bad_request");
    assert_rows(lake, (needle_query_options){.table = "mine", .scope = other}, NULL, "forbidden");
    needle_scope *scopes[] = {tenant, user, homeless, other};
    for (size_t i = 0; i < NEEDLE__COUNT(scopes); i++)
        needle_scope_close(scopes[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        lake_test(finds_keys_inside_tenants),    lake_test(packing_keys_are_loaded_by_the_first_reader),
        lake_test(old_parts_follow_the_schema),  lake_test(a_mask_hides_rows_and_defeats_an_older_plan),
        lake_test(a_scope_reaches_only_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
