/* Events to rows and dead letters: bad ones, damaged ones, and with memory failing. */
#include "managed.h"

#include <needle/ingest.h>

#include "column/text.h"
#include "ingest/rows/dead_letters.h"

static const char spec[] =
    "{\"name\":\"t\",\"packing_key\":\"tenant\",\"lookup_key\":\"user\",\"max_event_age\":\"1d\",\"columns\":"
    "\"tenant:int32,user:utf8,timestamp:timestamp_ms,ok:bool,doc:json,items:list<struct<n:int64,s:utf8>>\"}";
static const char good[] = "{\"tenant\":7,\"user\":\"\\u00e9\\ud83d\\ude00\\n\",\"ok\":true,\"doc\":{\"a\": "
                           "[1.50]},\"items\":[{\"n\":-9223372036854775808},null,{\"s\":\"x\"}]}";
static const int64_t now_ms = 1704067200000;

typedef struct {
    needle__pinned pinned;
    needle__arena arena;
    needle__row_validator validator;
    needle__json_rows *parser;
    needle__column batch;
} parsing;

static void open_parsing(const test_lake *t, parsing *p)
{
    needle_error err;
    *p = (parsing){0};
    assert_ok(needle_table_create(t->lake, spec, 0, NULL, &err));
    assert_ok(needle__lake_pin(t->lake, "t", 0, NULL, &p->pinned, NULL, &err));
    assert_ok(needle__row_validator_init(&p->validator, p->pinned.table, NULL, (needle__input_rules){0},
                                         &p->arena, &err));
    assert_ok(needle__json_rows_open(&p->validator, &p->parser, &err));
    p->batch = new_column(&p->pinned.table->stored);
}

static void close_parsing(parsing *p)
{
    needle__column_release(&p->batch);
    needle__json_rows_close(p->parser);
    needle__arena_release(&p->arena);
    needle__pinned_release(&p->pinned);
}

static needle__bytes event_of(const char *text)
{
    return (needle__bytes){(const uint8_t *)text, strlen(text)};
}

static void assert_row_starts(const needle__column *batch, size_t row, const char *expected)
{
    needle__buf json = {0};
    needle__text_json(batch, row, &json);
    json.size = NEEDLE__MIN(json.size, strlen(expected));
    assert_string_equal(needle__buf_string(&json), expected);
    needle__buf_release(&json);
}

static void bad_event_becomes_a_letter_with_its_keys(void **state)
{
    static const struct {
        const char *event, *reason, *keys;
    } cases[] = {
#define KEYS(packing, lookup, has_packing, has_lookup)                                           \
    "{\"packing_key\":" #packing ",\"lookup_key\":" #lookup ",\"has_packing_key\":" #has_packing \
    ",\"has_lookup_key\":" #has_lookup
        {"{\"items\":[{\"n\":\"x\"}],\"tenant\":1,\"user\":\"a\"}", "column \"items[].n\"",
         KEYS(1, "a", true, true)},
        {"{\"doc\":\"\xff\",\"ok\":nope,\"tenant\":2,\"user\":\"b\"}", "not UTF-8", KEYS(2, "b", true, true)},
        {"{\"tenant\":3,\"user\":\"c\",\"timestamp\":5}", "time window", KEYS(3, "c", true, true)},
        {"{\"tenant\":4,\"user\":\"d\",\"other\":1}", "no column \"other\"", KEYS(4, "d", true, true)},
        {"{\"tenant\":5,\"user\":\"e\"} x", "more text", KEYS(5, "e", true, true)},
        {"{\"tenant\":6,\"user\":\"f", "ends too soon", KEYS(6, "", true, false)},
        {"{\"user\":\"g\",\"tenant\":12", "ends too soon", KEYS(0, "g", false, true)},
        {"{\"tenant\":2147483648,\"user\":\"h\"}", "out of range", KEYS(0, "h", false, true)},
        {"{\"tenant\":7}", "column \"user\" is a key", KEYS(7, "", true, false)},
        {"[1]", "expected an object", KEYS(0, "", false, false)},
        {"", "ends too soon", KEYS(0, "", false, false)},
    };
    const test_lake *t = *state;
    needle_error err;
    needle__table_def *table, *again;
    parsing p;
    open_parsing(t, &p);
    assert_ok(needle__dead_letters_table(t->lake, p.pinned.table, &table, NULL, &err));
    assert_ok(needle_table_alter(t->lake, "t", "{\"widen_columns\":{\"tenant\":\"int64\"}}", NULL, &err));
    assert_ok(needle__dead_letters_table(t->lake, p.pinned.table, &again, NULL, &err));
    assert_true(again->id == table->id && !table->tenant_scoped && table->retention_ms > 0);

    needle__column letters = new_column(&table->stored);
    assert_ok(needle__json_rows_add(p.parser, event_of(good), now_ms, &p.batch, &err));
    size_t bytes = needle__column_bytes(&p.batch);
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        needle_error why;
        needle__dead_letter letter = {"topic", 0, (int64_t)i, now_ms, why.message, event_of(cases[i].event)};
        assert_int_equal(needle__json_rows_add(p.parser, letter.event, now_ms, &p.batch, &why),
                         NEEDLE_EINVAL);
        if (!strstr(why.message, cases[i].reason))
            fail_msg("case %zu: %s", i, why.message);
        assert_true(p.batch.length == 1 && needle__column_bytes(&p.batch) == bytes);
        assert_ok(needle__dead_letters_add(&letters, p.parser, &letter, &err));
        assert_row_starts(&letters, i, cases[i].keys);
    }
    needle__column_release(&letters);
    needle__table_release(table);
    needle__table_release(again);
    close_parsing(&p);
}

static void another_table_is_not_taken_for_dead_letters(void **state)
{
    const test_lake *t = *state;
    needle_error err;
    needle__table_def *table;
    parsing p;
    open_parsing(t, &p);
    assert_ok(needle_table_create(
        t->lake, "{\"name\":\"t_dead_letters\",\"columns\":\"a:utf8\",\"packing_key\":\"a\"}", 0, NULL,
        &err));
    assert_int_equal(needle__dead_letters_table(t->lake, p.pinned.table, &table, NULL, &err), NEEDLE_EEXISTS);
    close_parsing(&p);
}

static void no_confined_scope_reaches_dead_letters(void **state)
{
    const test_lake *t = *state;
    needle_error err;
    needle__pinned source;
    needle__table_def *table;
    assert_ok(needle_table_create(
        t->lake, "{\"name\":\"u\",\"columns\":\"k:int64\",\"packing_key\":\"k\",\"tenant_scoped\":true}", 0,
        NULL, &err));
    assert_ok(needle__lake_pin(t->lake, "u", 0, NULL, &source, NULL, &err));
    assert_ok(needle__dead_letters_table(t->lake, source.table, &table, NULL, &err));
    for (int by_key = 0; by_key < 2; by_key++) {
        needle_scope_spec reach = {.struct_size = sizeof reach, .flags = NEEDLE_SCOPE_READ};
        needle_scope *scope;
        *(by_key ? &reach.key : &reach.namespace_id) = text_of("0");
        assert_ok(needle_scope_open(&reach, &scope, &err));
        assert_rows(t->lake, (needle_query_options){.scope = scope, .table = "u"}, "0", "k;");
        assert_rows(t->lake, (needle_query_options){.scope = scope, .table = table->name}, "0", "forbidden");
        needle_scope_close(scope);
    }
    needle__table_release(table);
    needle__pinned_release(&source);
}

/* Each event has an allocation of its own size, so that a sanitizer sees any read past it. */
static void damaged_events_leave_good_rows_alone(void **state)
{
    static const char noise[] = "\"\\{}[],:0-e. nu\xff\x01";
    const needle__column *keys[NEEDLE__VALIDATED_KEY_COUNT];
    needle__buf expected = {0};
    needle_error err;
    parsing p;
    open_parsing(*state, &p);
    assert_ok(needle__json_rows_add(p.parser, event_of(good), now_ms, &p.batch, &err));
    needle__text_json(&p.batch, 0, &expected);
    for (size_t at = 1; at < sizeof good - 1; at++) {
        for (size_t i = 0; i < sizeof noise; i++) {
            size_t size = noise[i] ? sizeof good - 1 : at, before = p.batch.length;
            uint8_t *event = malloc(size);
            assert_non_null(event);
            memcpy(event, good, size);
            if (noise[i])
                event[at] = (uint8_t)noise[i];
            needle_status st =
                needle__json_rows_add(p.parser, (needle__bytes){event, size}, now_ms, &p.batch, &err);
            assert_true(st == NEEDLE_EINVAL || (st == NEEDLE_OK && noise[i]));
            assert_int_equal(p.batch.length, before + (st == NEEDLE_OK));
            assert_ok(needle__json_rows_keys(p.parser, (needle__bytes){event, size}, keys, &err));
            free(event);
            assert_ok(needle__json_rows_add(p.parser, event_of(good), now_ms, &p.batch, &err));
            assert_row_starts(&p.batch, p.batch.length - 1, needle__buf_string(&expected));
        }
    }
    needle__buf_release(&expected);
    close_parsing(&p);
}

/* Each input ends in a bad line, so that no attempt has to wait for the disk. */
static void ingest_survives_each_failed_allocation(void **state)
{
    static const char *const inputs[] = {
        "{\"tenant\":1,\"user\":\"\\n\",\"items\":[{\"s\":\"x\"}],\"doc\":[]}\n{\"tenant\":1}",
        "[{\"tenant\":1,\"user\":\"a\"},\n{\"tenant\":1}]",
        "Tenant;user;ok;items\r\n1;\"a\"\"b\";yes;[{}]\r\n1;;;\r\n"};
    const test_lake *t = *state;
    needle_ingest_options options = {.struct_size = sizeof options, .threads = 1, .idempotency_key = "k"};
    needle_error err;
    assert_ok(needle_table_create(t->lake, spec, 0, NULL, &err));
    for (size_t i = 0; i < NEEDLE__COUNT(inputs); i++) {
        for (int64_t nth = 1, left = 0; left == 0; nth++) {
            needle__fail_allocation(nth);
            needle_status st =
                needle_ingest_buffer(t->lake, "t", inputs[i], strlen(inputs[i]), &options, NULL, &err);
            left = needle__fail_allocation(0);
            if (st == NEEDLE_EINVAL ? !strstr(err.message, "\"user\" is a key") : st != NEEDLE_ENOMEM || left)
                fail_msg("input %zu, allocation %lld: %s", i, (long long)nth, err.message);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        lake_test(bad_event_becomes_a_letter_with_its_keys),
        lake_test(another_table_is_not_taken_for_dead_letters),
        lake_test(no_confined_scope_reaches_dead_letters),
        lake_test(damaged_events_leave_good_rows_alone),
        lake_test(ingest_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
