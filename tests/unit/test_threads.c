/* Threads that share one handle: some look keys up, while others add rows, refresh, compact and erase. Every
 * answer must be of one whole state, and no older than the last one published. The `tsan` stage runs this. */
#include "managed.h"

#include <needle/needle.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/helpers.h"

enum { ROUNDS = 8, KEYS = 12, ROWS_A_KEY = 25, LEAST_READS = 30, CACHE_BYTES = 256 << 10 };

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* Libraries that are not instrumented, and whose own locks ThreadSanitizer cannot see. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:libsqlite3.so\ncalled_from_lib:libglib-2.0.so\ncalled_from_lib:libgobject-2.0."
           "so\n";
}

/* SQLite unlocks in tail calls, which seem to come from us, while its locking goes unseen. */
__attribute__((visibility("default"))) const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "report_mutex_bugs=0";
}

typedef struct {
    needle_lake *lake;
    needle_index *index; /* NULL: the lake is read */
    char data[64], root[64];
    atomic_size_t begun, visible; /* rounds, each of which adds ROWS_A_KEY rows to every key */
    atomic_bool ended;
} world;

typedef struct {
    world *w;
    needle_status (*act)(world *w, size_t turn, needle_error *err);
    size_t turns; /* 0: until the others have had theirs */
    pthread_t thread;
    needle_error err;
} actor;

static void *play(void *argument)
{
    actor *a = argument;
    for (size_t turn = 0; a->turns ? turn < a->turns : !a->w->ended || turn < LEAST_READS; turn++) {
        if (a->act(a->w, turn, &a->err) != NEEDLE_OK)
            return a;
    }
    return NULL;
}

/* Those with a number of turns come first. */
static void run_actors(world *w, actor *actors, size_t count)
{
    const actor *failed = NULL;
    for (actor *a = actors; a < actors + count; a++) {
        a->w = w;
        assert_int_equal(pthread_create(&a->thread, NULL, play, a), 0);
    }
    for (actor *a = actors; a < actors + count; a++) {
        void *outcome;
        w->ended = a->turns == 0;
        pthread_join(a->thread, &outcome);
        failed = outcome ? outcome : failed;
    }
    if (failed)
        fail_msg("actor %td: %s", failed - actors, failed->err.message);
}

static int count_lines(void *context, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *(size_t *)context += ((const char *)data)[i] == '\n';
    return 0;
}

static needle_status judge(const world *w, size_t visible, size_t rows, needle_error *err)
{
    if (rows % ROWS_A_KEY == 0 && rows / ROWS_A_KEY >= visible && rows / ROWS_A_KEY <= w->begun)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECORRUPT, "%zu rows after %zu rounds", rows, visible);
}

/* Key 0 is left to those who erase it. */
static needle_status look_up(world *w, size_t turn, needle_error *err)
{
    char text[24];
    needle_text key = {text, (size_t)snprintf(text, sizeof text, "%zu", 1 + turn % (KEYS - 1))};
    size_t visible = w->visible, rows = 0;
    needle_query *query;
    needle_query_options options = {
        .struct_size = sizeof options, .goal = turn % 3, .table = turn % 2 ? "t" : "v"};
    NEEDLE__TRY(w->index ? needle_index_lookup(w->index, &key, 1, &options, &query, err)
                         : needle_lake_lookup(w->lake, &key, 1, &options, &query, err));
    needle_status st = needle_query_write(
        query, OPTIONS(needle_output, .write = count_lines, .context = &rows, .format = NEEDLE_FORMAT_JSONL),
        err);
    needle_query_close(query);
    return st == NEEDLE_OK ? judge(w, visible, rows, err) : st;
}

static needle_status run_sql(world *w, size_t turn, needle_error *err)
{
    static const char sql[] = "SELECT k FROM t WHERE k = 1";
    (void)turn;
    size_t visible = w->visible, rows = 0;
    needle_sql_result *result;
    NEEDLE__TRY(needle_lake_sql(w->lake, (needle_text){sql, sizeof sql - 1}, NULL, &result, err));
    needle_status st = needle_sql_result_write(
        result, OPTIONS(needle_output, .write = count_lines, .context = &rows, .format = NEEDLE_FORMAT_JSONL),
        err);
    needle_sql_result_close(result);
    return st == NEEDLE_OK ? judge(w, visible, rows, err) : st;
}

static needle_status materialize(world *w, size_t turn, needle_error *err)
{
    (void)turn;
    return needle_lake_materialize(w->lake, OPTIONS(needle_materialize_options, .threads = 3), NULL, err);
}

static needle_status report(world *w, size_t turn, needle_error *err)
{
    (void)turn;
    char *text;
    needle_status st =
        w->index ? needle_index_stats(w->index, &text, err) : needle_lake_stats(w->lake, 0, &text, err);
    needle_free(text);
    return st == NEEDLE_OK && w->index ? needle_index_refresh(w->index, NULL, err) : st;
}

static needle_status ingest(world *w, size_t turn, needle_error *err)
{
    needle__buf csv = {0};
    needle__buf_text(&csv, "k,text\n");
    for (size_t row = 0; row < KEYS * ROWS_A_KEY; row++)
        needle__buf_printf(&csv, "%zu,%0100zu\n", row % KEYS, turn * 1000 + row);
    w->begun++;
    needle_status st = needle_ingest_buffer(w->lake, "t", csv.data, csv.size,
                                            OPTIONS(needle_ingest_options, .threads = 3), NULL, err);
    w->visible += st == NEEDLE_OK;
    needle__buf_release(&csv);
    return st;
}

static needle_status compact_lake(world *w, size_t turn, needle_error *err)
{
    NEEDLE__TRY(needle_lake_compact(
        w->lake, OPTIONS(needle_compact_options, .threads = 3, .flags = turn % 2 ? NEEDLE_COMPACT_FINAL : 0),
        NULL, err));
    return needle_lake_gc(w->lake, NULL, NULL, err);
}

static needle_status erase(world *w, size_t turn, needle_error *err)
{
    (void)turn;
    return needle_lake_erase(w->lake, OPTIONS(needle_erase_options, .table = "t", .key = {"0", 1}), NULL,
                             err);
}

static void create_table(const world *w)
{
    needle_error err;
    assert_ok(needle_table_create(
        w->lake, "{\"name\":\"t\",\"packing_key\":\"k\",\"columns\":\"k:int64,text:utf8\"}", 0, NULL, &err));
}

static void lake_is_read_while_it_changes(void **state)
{
    needle_error err;
    world w = {0};
    assert_ok(needle_lake_open(((test_lake *)*state)->folder,
                               OPTIONS(needle_lake_options, .cache_bytes = CACHE_BYTES), &w.lake, &err));
    create_table(&w);
    assert_ok(needle_table_create(w.lake, "{\"name\":\"v\",\"source\":\"t\",\"columns\":[\"text\"]}", 0, NULL,
                                  &err));
    actor actors[] = {{.act = ingest, .turns = ROUNDS},
                      {.act = ingest, .turns = ROUNDS},
                      {.act = erase, .turns = ROUNDS},
                      {.act = compact_lake},
                      {.act = materialize},
                      {.act = run_sql},
                      {.act = report},
                      {.act = look_up},
                      {.act = look_up},
                      {.act = look_up}};
    run_actors(&w, actors, NEEDLE__COUNT(actors));
    needle_lake_close(w.lake);
}

/* Adds a copy of the lake's table to the data, and then sometimes forgets or compacts. */
static needle_status grow_index(world *w, size_t turn, needle_error *err)
{
    const needle_index_spec spec = {
        .struct_size = sizeof spec, .key_columns = (const char *[]){"k"}, .key_column_count = 1};
    const needle_job_options *job = OPTIONS(needle_job_options, .threads = 3);
    char path[100];
    needle_query *query;
    struct ArrowArrayStream rows;
    snprintf(path, sizeof path, "%s/%zu.parquet", w->data, w->begun++);
    NEEDLE__TRY(needle_lake_scan(w->lake, OPTIONS(needle_query_options, .table = "t"), &query, err));
    NEEDLE__TRY(needle_query_stream(query, &rows, err));
    NEEDLE__TRY(
        needle_parquet_write(path, &rows, OPTIONS(needle_writer_options, .codec = "snappy"), NULL, err));
    NEEDLE__TRY(needle_index_build(w->root, &(const char *){w->data}, 1, &spec, job, NULL, err));
    if (w->index)
        NEEDLE__TRY(needle_index_refresh(w->index, NULL, err));
    w->visible++;
    if (turn % 4 == 1)
        return needle_index_forget(w->root, &(needle_text){"0", 1}, 1, 0, job, NULL, err);
    return turn % 4 == 3 ? needle_index_compact(w->root, job, NULL, err) : NEEDLE_OK;
}

static void index_is_read_while_it_changes(void **state)
{
    needle_error err;
    const test_lake *t = *state;
    world w = {.lake = t->lake};
    create_table(&w);
    assert_ok(ingest(&w, 0, &err));
    w.begun = w.visible = 0;
    snprintf(w.data, sizeof w.data, "%s/attached", t->folder);
    snprintf(w.root, sizeof w.root, "%s/index", t->folder);
    assert_ok(grow_index(&w, 0, &err));
    assert_ok(
        needle_index_open(w.root, OPTIONS(needle_index_options, .cache_bytes = CACHE_BYTES), &w.index, &err));
    actor actors[] = {{.act = grow_index, .turns = 2 * ROUNDS},
                      {.act = report},
                      {.act = look_up},
                      {.act = look_up},
                      {.act = look_up}};
    run_actors(&w, actors, NEEDLE__COUNT(actors));
    needle_index_close(w.index);
}

enum { WIDE_ROWS = 6000, WIDE_KEYS = 50 };

/* Writes three files of long compressed pages, and indexes them. */
static void index_long_pages(world *w)
{
    needle_error err;
    needle__buf json = {0};
    uint64_t seed = 1;
    assert_ok(needle_table_create(
        w->lake, "{\"name\":\"t\",\"packing_key\":\"k\",\"columns\":\"k:int64,a:utf8,b:utf8,c:utf8\"}", 0,
        NULL, &err));
    for (size_t row = 0; row < WIDE_ROWS; row++) {
        unsigned long long n = unit_random(&seed);
        needle__buf_printf(&json, "{\"k\":%zu,\"a\":\"%090llu\",\"b\":\"%080llx\",\"c\":\"%070llo\"}\n",
                           row % WIDE_KEYS, n, n, n);
    }
    assert_ok(needle_ingest_buffer(w->lake, "t", json.data, json.size, NULL, NULL, &err));
    needle__buf_release(&json);

    char path[100];
    needle_query *query;
    struct ArrowArrayStream rows;
    snprintf(path, sizeof path, "%s/0.parquet", w->data);
    assert_ok(needle_lake_scan(w->lake, OPTIONS(needle_query_options, .table = "t"), &query, &err));
    assert_ok(needle_query_stream(query, &rows, &err));
    assert_ok(needle_parquet_write(path, &rows, OPTIONS(needle_writer_options, .codec = "gzip"), NULL, &err));
    const needle_index_spec *spec =
        OPTIONS(needle_index_spec, .key_columns = (const char *[]){"k"}, .key_column_count = 1);
    for (int copy = 1; copy < 3; copy++) {
        char other[100];
        snprintf(other, sizeof other, "%s/%d.parquet", w->data, copy);
        assert_int_equal(link(path, other), 0);
    }
    assert_ok(needle_index_build(w->root, &(const char *){w->data}, 1, spec, NULL, NULL, &err));
}

static needle_status rows_as_csv(world *w, size_t turn, uint64_t threads, needle__buf *csv, needle_error *err)
{
    char text[24];
    needle_text key = {text, (size_t)snprintf(text, sizeof text, "%zu", WIDE_KEYS - 1 - turn % 20)};
    needle_query *query;
    NEEDLE__TRY(needle_index_lookup(
        w->index, &key, 1, OPTIONS(needle_query_options, .goal = turn % 3, .threads = threads), &query, err));
    needle_status st = needle_query_write(
        query, OPTIONS(needle_output, .write = collect_csv, .context = csv, .format = NEEDLE_FORMAT_CSV),
        err);
    needle_query_close(query);
    return st;
}

static needle_status look_up_with_helpers(world *w, size_t turn, needle_error *err)
{
    needle__buf helped = {0}, alone = {0};
    needle_status st = rows_as_csv(w, turn, 0, &helped, err);
    if (st == NEEDLE_OK)
        st = rows_as_csv(w, turn, 1, &alone, err);
    if (st == NEEDLE_OK &&
        (alone.size < 1000 || strcmp(needle__buf_string(&helped), needle__buf_string(&alone)) != 0))
        st = needle__fail(err, NEEDLE_ECORRUPT, "the rows of turn %zu differ", turn);
    needle__buf_release(&helped);
    needle__buf_release(&alone);
    return st;
}

static void helpers_give_the_rows_that_one_thread_does(void **state)
{
    needle_error err;
    const test_lake *t = *state;
    world w = {.lake = t->lake};
    snprintf(w.data, sizeof w.data, "%s/attached", t->folder);
    snprintf(w.root, sizeof w.root, "%s/index", t->folder);
    index_long_pages(&w);
    assert_ok(
        needle_index_open(w.root, OPTIONS(needle_index_options, .cache_bytes = CACHE_BYTES), &w.index, &err));
    needle__helpers_assume_cores(6);
    uint64_t before = needle__helpers_joined();
    for (int round = 0; round < 50 && needle__helpers_joined() < before + 10; round++) {
        actor actors[] = {{.act = look_up_with_helpers, .turns = 30},
                          {.act = look_up_with_helpers, .turns = 30}};
        run_actors(&w, actors, NEEDLE__COUNT(actors));
    }
    assert_true(needle__helpers_joined() > before);
    needle__helpers_assume_cores(0);
    needle_index_close(w.index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        lake_test(lake_is_read_while_it_changes),
        lake_test(index_is_read_while_it_changes),
        lake_test(helpers_give_the_rows_that_one_thread_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
