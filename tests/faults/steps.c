#include "steps.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <time.h>

#include "base/hash.h"
#include "base/memory.h"
#include "sql/pool.h"

enum { ANSWER_BYTES = 1 << 18, SCANT_BYTES = 32 << 10 };

#define TEXT(literal) ((needle_text){(literal), sizeof(literal) - 1})
#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* With one thread, each try makes the same calls in the same order. */
#define JOB OPTIONS(needle_job_options, .threads = 1, .memory_bytes = s->memory_bytes)

static const needle_text keys[] = {{"a", 1}, {"b", 1}, {"c", 1}};
static const needle_index_spec spec = {
    sizeof spec,         (const char *[]){"k"}, 1, NULL, "sum(n)", (const char *[]){"n:sorted"},
    .dimension_count = 1};

session session_open(void)
{
    session s = {0};
    needle__buf_reserve(&s.answer, ANSWER_BYTES);
    return s;
}

uint64_t session_digest(session *s)
{
    uint64_t digest = 0;
    for (size_t at = 0, start = 0; at < s->answer.size; at++) {
        if (s->answer.data[at] == '\n') {
            digest += needle__hash(s->answer.data + start, at - start, 0);
            start = at + 1;
        }
    }
    s->answer.size = 0;
    return digest;
}

void session_close(session *s)
{
    needle_index_close(s->index);
    needle_lake_close(s->lake);
    needle__pool_empty();
    needle__buf_release(&s->answer);
    *s = (session){0};
}

/* A report is asked for, since making it may fail too. */
static char *report;

static needle_status reported(needle_status st)
{
    needle_free(report);
    report = NULL;
    return st;
}

static int collect(void *context, const void *data, size_t size)
{
    needle__buf *answer = context;
    if (size > answer->capacity - answer->size) /* which was reserved, so that no fault lands here */
        abort();
    return !needle__buf_append(answer, data, size);
}

static needle_output output_of(session *s)
{
    return (needle_output){sizeof(needle_output), collect, &s->answer, NEEDLE_FORMAT_JSONL, 0};
}

static needle_status answer_query(session *s, needle_query *query, needle_error *err)
{
    needle_output output = output_of(s);
    needle_status st = needle_query_write(query, &output, err);
    needle_query_close(query);
    return st;
}

static needle_status answer_stream(session *s, struct ArrowArrayStream *rows, needle_error *err)
{
    needle_output output = output_of(s);
    return needle_stream_write(rows, &output, err);
}

static needle_status answer_result(session *s, needle_sql_result *result, needle_error *err)
{
    needle_output output = output_of(s);
    needle_status st = needle_sql_result_write(result, &output, err);
    needle_sql_result_close(result);
    return st;
}

static needle_status look_up_in(session *s, const char *root, needle_plan_goal goal, needle_error *err)
{
    needle_query *query;
    if (!s->index)
        NEEDLE__TRY(needle_index_open(root, NULL, &s->index, err));
    NEEDLE__TRY(needle_index_lookup(s->index, keys, NEEDLE__COUNT(keys),
                                    OPTIONS(needle_query_options, .goal = goal), &query, err));
    return answer_query(s, query, err);
}

static needle_status look_up(session *s, needle_error *err)
{
    needle_query *query;
    NEEDLE__TRY(look_up_in(s, "index", NEEDLE_PLAN_AUTO, err));
    NEEDLE__TRY(needle_index_lookup(
        s->index, NULL, 0, OPTIONS(needle_query_options, .dimension = "n", .range_start = "5"), &query, err));
    return answer_query(s, query, err);
}

static needle_status look_up_in_waves(session *s, needle_error *err)
{
    return look_up_in(s, "index", NEEDLE_PLAN_FEWEST_ROUNDS, err);
}

static needle_status look_up_new(session *s, needle_error *err)
{
    needle_status st = look_up_in(s, "new-index", NEEDLE_PLAN_AUTO, err);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

static needle_status build_index(session *s, needle_error *err)
{
    return reported(
        needle_index_build("new-index", &(const char *){"data/*/*.parquet"}, 1, &spec, JOB, &report, err));
}

static needle_status update_index(session *s, needle_error *err)
{
    return reported(needle_index_build("index", NULL, 0, NULL, JOB, &report, err));
}

static needle_status compact_index(session *s, needle_error *err)
{
    return reported(needle_index_compact("index", JOB, &report, err));
}

static needle_status forget_key(session *s, needle_error *err)
{
    return reported(needle_index_forget("index", keys, 1, NEEDLE_FORGET_CHECK, JOB, &report, err));
}

static needle_status fall_behind(session *s, needle_error *err)
{
    NEEDLE__TRY(needle_index_open("index", NULL, &s->index, err));
    return update_index(s, err);
}

static needle_status refresh_index(session *s, needle_error *err)
{
    NEEDLE__TRY(needle_index_refresh(s->index, NULL, err));
    return look_up(s, err);
}

/* The first poll only sees the files, and the second finds that they have settled. */
static needle_status follow_index(session *s, needle_error *err)
{
    (void)s;
    needle_follower *follower;
    NEEDLE__TRY(needle_follower_open("index", OPTIONS(needle_follow_options, .settle_ms = 1, .threads = 1),
                                     &follower, err));
    needle_status st = needle_follower_poll(follower, NULL, NULL, err);
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    if (st == NEEDLE_OK)
        st = needle_follower_poll(follower, NULL, NULL, err);
    needle_follower_close(follower);
    return st;
}

static needle_status go_stale(session *s, needle_error *err)
{
    utimensat(AT_FDCWD, "data/day=0/0.parquet", (struct timespec[]){{1, 0}, {1, 0}}, 0);
    return fall_behind(s, err);
}

static needle_status write_file(session *s, needle_error *err)
{
    (void)s;
    struct ArrowArrayStream rows;
    NEEDLE__TRY(needle_parquet_read("rows.parquet", NULL, &rows, err));
    return reported(needle_parquet_write("out/rows.parquet", &rows,
                                         OPTIONS(needle_writer_options, .threads = 1), &report, err));
}

static needle_status prepare(session *s, needle_error *err)
{
    return reported(needle_prepare_files(
        &(const char *){"data"}, 1, "out", &spec,
        OPTIONS(needle_prepare_options, .threads = 1, .index = "new-index", .memory_bytes = s->memory_bytes),
        &report, err));
}

static needle_status read_out(session *s, needle_error *err)
{
    glob_t files = {0};
    needle_status st = NEEDLE_OK;
    glob("out/{,*/}*.parquet", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; st == NEEDLE_OK && i < files.gl_pathc; i++) {
        struct ArrowArrayStream rows;
        st = needle_parquet_read(files.gl_pathv[i], NULL, &rows, err);
        if (st == NEEDLE_OK)
            st = answer_stream(s, &rows, err);
    }
    globfree(&files);
    return st;
}

static needle_status update_to_mode(const char *mode, needle_error *err)
{
    return reported(needle_prepare_files(&(const char *){"data"}, 1, "out", &spec,
                                         OPTIONS(needle_prepare_options, .threads = 1, .index = "new-index",
                                                 .mode = mode, .flags = NEEDLE_PREPARE_UPDATE),
                                         &report, err));
}

static needle_status prepare_sorted(session *s, needle_error *err)
{
    (void)s;
    return update_to_mode("sorted", err);
}

static needle_status update_prepared(session *s, needle_error *err)
{
    NEEDLE__TRY(update_to_mode("row-groups", err));
    return read_out(s, err);
}

static needle_status optimize_iceberg(session *s, needle_error *err)
{
    (void)s;
    return reported(needle_iceberg_optimize(
        OPTIONS(needle_iceberg_table, .location = "table"), &spec,
        OPTIONS(needle_iceberg_rewrite_options, .threads = 1, .index = "index", .where = "p1000 = 'x'"),
        &report, err));
}

static needle_status erase_iceberg(session *s, needle_error *err)
{
    (void)s;
    return reported(needle_iceberg_erase(
        OPTIONS(needle_iceberg_table, .location = "table"), &spec, keys, 1,
        OPTIONS(needle_iceberg_rewrite_options, .threads = 1, .index = "index"), &report, err));
}

static needle_status read_iceberg(session *s, needle_error *err)
{
    NEEDLE__TRY(needle_iceberg_index("new-index", OPTIONS(needle_iceberg_table, .location = "table"), &spec,
                                     OPTIONS(needle_job_options, .threads = 1), NULL, err));
    return look_up_new(s, err);
}

/* The catalog's address is in the environment. */
static needle_status look_up_hosted(session *s, needle_error *err)
{
    const needle_iceberg_table *table = OPTIONS(
        needle_iceberg_table, .rest_uri = getenv("CATALOG"), .table_namespace = "db", .table_name = "t",
        .headers = &(const char *){"X-Team: a"}, .header_count = 1, .sigv4_service = getenv("SERVICE"));
    needle_store *store;
    needle_iceberg_lease *lease = NULL;
    NEEDLE__TRY(needle_store_open(NULL, &store, err));
    needle_status st = needle_iceberg_lease_open(table, store, &lease, err);
    if (st == NEEDLE_OK)
        st = needle_index_open("index",
                               OPTIONS(needle_index_options, .store = needle_iceberg_lease_store(lease)),
                               &s->index, err);
    if (st == NEEDLE_OK)
        st = look_up_in(s, "index", NEEDLE_PLAN_AUTO, err);
    needle_index_close(s->index);
    s->index = NULL;
    needle_iceberg_lease_close(lease);
    needle_store_close(store);
    return st;
}

/* The token is in the environment. */
static needle_status verify_token(session *s, needle_error *err)
{
    const char *token = getenv("TOKEN");
    needle_auth *auth;
    needle_scope *scope;
    NEEDLE__TRY(needle_auth_open(
        OPTIONS(needle_auth_options, .key_sources = (const char *[]){"keys.pem", "keys.json"},
                .key_source_count = 2, .namespace_claim = "org.id", .scope_claim = "scp"),
        &auth, err));
    needle_status st = needle_auth_verify(auth, (needle_text){token, token ? strlen(token) : 0}, &scope, err);
    if (st == NEEDLE_OK) {
        needle_text name = needle_scope_spec_of(scope)->namespace_id;
        needle__buf_printf(&s->answer, "%.*s\n", (int)name.size, name.data);
    }
    needle_scope_close(scope);
    needle_auth_close(auth);
    return st;
}

static needle_status advise(session *s, needle_error *err)
{
    if (!s->index)
        NEEDLE__TRY(needle_index_open("index", NULL, &s->index, err));
    NEEDLE__TRY(needle_index_advise(s->index, keys, 1, NULL, OPTIONS(needle_advise_options, .temp_dir = "."),
                                    &report, err));
    needle__buf_printf(&s->answer, "%s\n", strstr(report, "\"recommended\""));
    return reported(NEEDLE_OK);
}

static needle_status open_lake(session *s, needle_error *err)
{
    return s->lake ? NEEDLE_OK : needle_lake_open("lake", NULL, &s->lake, err);
}

static needle_status read_lake(session *s, needle_error *err)
{
    needle_query *query;
    NEEDLE__TRY(open_lake(s, err));
    NEEDLE__TRY(needle_lake_scan(s->lake, OPTIONS(needle_query_options, .table = "t"), &query, err));
    NEEDLE__TRY(answer_query(s, query, err));
    NEEDLE__TRY(needle_lake_lookup(s->lake, keys, NEEDLE__COUNT(keys),
                                   OPTIONS(needle_query_options, .table = "t", .namespace_id = TEXT("1")),
                                   &query, err));
    return answer_query(s, query, err);
}

static needle_status query_lake(session *s, needle_error *err)
{
    static const char sql[] = "SELECT a.*, (SELECT count(*) FROM information_schema.columns) FROM t a "
                              "JOIN t b USING (n) WHERE a.tenant IN (?, 2) AND b.k LIKE ? ORDER BY a.k, a.n";
    needle_sql_result *result;
    NEEDLE__TRY(open_lake(s, err));
    NEEDLE__TRY(needle_lake_sql(s->lake, TEXT(sql), OPTIONS(needle_sql_options, .params = "[1, \"a%\"]"),
                                &result, err));
    return answer_result(s, result, err);
}

static needle_status alter_table(session *s, needle_error *err)
{
    return reported(needle_table_alter(s->lake, "t", "{\"add_columns\":\"more:int32\"}", &report, err));
}

static needle_status commit_rows(session *s, needle_error *err)
{
    needle_commit *commit;
    struct ArrowArrayStream rows;
    NEEDLE__TRY(needle_commit_open(s->lake, "t", OPTIONS(needle_commit_options, .threads = 1), &commit, err));
    needle_status st = needle_parquet_read("rows.parquet", NULL, &rows, err);
    if (st == NEEDLE_OK)
        st = needle_commit_add(commit, &rows, err);
    if (st == NEEDLE_OK)
        st = reported(needle_commit_publish(commit, &report, err));
    needle_commit_close(commit);
    return st;
}

static needle_status ingest(session *s, needle_error *err)
{
    static const char *const paths[] = {"rows.jsonl", "rows.csv", "rows.parquet"};
    return reported(needle_ingest_files(
        s->lake, "t", paths, NEEDLE__COUNT(paths),
        OPTIONS(needle_ingest_options, .threads = 1, .memory_bytes = s->memory_bytes), &report, err));
}

static needle_status compact_lake(session *s, needle_error *err)
{
    return reported(needle_lake_compact(
        s->lake, OPTIONS(needle_compact_options, .threads = 1, .flags = NEEDLE_COMPACT_FINAL), &report, err));
}

static needle_status erase_key(session *s, needle_error *err)
{
    return reported(needle_lake_erase(
        s->lake, OPTIONS(needle_erase_options, .table = "t", .namespace_id = TEXT("1"), .key = TEXT("a")),
        &report, err));
}

static needle_status collect_garbage(session *s, needle_error *err)
{
    return reported(
        needle_lake_gc(s->lake, OPTIONS(needle_gc_options, .flags = NEEDLE_GC_NO_GRACE | NEEDLE_GC_RECONCILE),
                       &report, err));
}

/* The second snapshot replaces a mask's delete file and its part, and then the first one expires. */
static needle_status publish(session *s, needle_error *err)
{
    NEEDLE__TRY(reported(needle_lake_publish(s->lake, "t", NULL, &report, err)));
    NEEDLE__TRY(compact_lake(s, err));
    NEEDLE__TRY(reported(needle_lake_publish(s->lake, "t", NULL, &report, err)));
    return collect_garbage(s, err);
}

static needle_status salvage(session *s, needle_error *err)
{
    needle_status st =
        needle_lake_salvage(s->lake, OPTIONS(needle_salvage_options, .threads = 1), &report, err);
    if (st == NEEDLE_OK && strstr(report, "\"ok\":false"))
        st = needle__fail(err, NEEDLE_EIO, "%s", report);
    return reported(st);
}

/* No rows while any part is damaged. */
static needle_status read_if_sound(session *s, needle_error *err)
{
    needle_status st = read_lake(s, err);
    if (st != NEEDLE_ECORRUPT && st != NEEDLE_ESTALE)
        return st;
    s->answer.size = 0;
    return NEEDLE_OK;
}

/* The table with its computed columns, and each view of it that exists. */
static needle_status read_derived(session *s, needle_error *err)
{
    static const char *const tables[] = {"t", "totals", "large"};
    NEEDLE__TRY(open_lake(s, err));
    for (size_t i = 0; i < NEEDLE__COUNT(tables); i++) {
        needle_query *query;
        needle_status st =
            needle_lake_scan(s->lake, OPTIONS(needle_query_options, .table = tables[i]), &query, err);
        if (st != NEEDLE_ENOTFOUND)
            NEEDLE__TRY(st == NEEDLE_OK ? answer_query(s, query, err) : st);
    }
    return NEEDLE_OK;
}

static needle_status declare_view(session *s, needle_error *err)
{
    static const char view[] =
        "{\"name\":\"large\",\"source\":\"t\",\"filter\":\"twice > 9\",\"columns\":[\"k\",\"label\"]}";
    return reported(needle_table_create(s->lake, view, 0, &report, err));
}

static needle_status materialize(session *s, needle_error *err)
{
    return reported(
        needle_lake_materialize(s->lake, OPTIONS(needle_materialize_options, .threads = 1), &report, err));
}

static needle_status query_index(session *s, needle_error *err)
{
    needle_sql_result *result;
    if (!s->index)
        NEEDLE__TRY(needle_index_open("index", NULL, &s->index, err));
    NEEDLE__TRY(needle_index_sql(s->index, keys[0],
                                 TEXT("SELECT day, sum(n), max(tags) FROM hits GROUP BY day ORDER BY day"),
                                 NULL, &result, err));
    return answer_result(s, result, err);
}

/* Leaves jobs so little memory that they sort on disk. */
static needle_status stint(session *s, needle_error *err)
{
    s->memory_bytes = SCANT_BYTES;
    return open_lake(s, err);
}

static const step steps[] = {
    {"index-build", NULL, build_index, look_up_new, STEP_TIDIES},
    {"index-update", NULL, update_index, look_up, 0},
    {"index-compact", NULL, compact_index, look_up, 0},
    {"index-forget", NULL, forget_key, look_up, 0},
    {"index-lookup", NULL, look_up, NULL, 0},
    {"index-waves", NULL, look_up_in_waves, NULL, 0},
    {"index-refresh", fall_behind, refresh_index, NULL, 0},
    {"index-follow", NULL, follow_index, look_up, 0},
    {"index-rerun", go_stale, look_up, NULL, 0},
    {"index-sql", NULL, query_index, NULL, 0},
    {"index-advise", NULL, advise, NULL, 0},
    {"write", NULL, write_file, read_out, STEP_TIDIES},
    {"prepare", NULL, prepare, read_out, 0},
    {"prepare-update", prepare_sorted, update_prepared, NULL, 0},
    {"iceberg-optimize", NULL, optimize_iceberg, read_iceberg, 0},
    {"iceberg-erase", NULL, erase_iceberg, read_iceberg, 0},
    {"hosted-lookup", NULL, look_up_hosted, NULL, 0},
    {"provider-verify", NULL, verify_token, NULL, 0},
    {"lake-lookup", NULL, read_lake, NULL, 0},
    {"lake-sql", NULL, query_lake, NULL, 0},
    {"lake-alter", open_lake, alter_table, read_lake, 0},
    {"lake-commit", open_lake, commit_rows, read_lake, STEP_COMMITS},
    {"lake-ingest", open_lake, ingest, read_lake, STEP_COMMITS},
    {"lake-compact", open_lake, compact_lake, read_lake, 0},
    {"lake-erase", open_lake, erase_key, read_lake, 0},
    {"lake-gc", open_lake, collect_garbage, read_lake, STEP_TIDIES},
    {"lake-publish", open_lake, publish, read_lake, 0},
    {"damaged-salvage", open_lake, salvage, read_if_sound, 0},
    {"derived-lookup", open_lake, read_derived, NULL, 0},
    {"derived-ingest", open_lake, ingest, read_derived, STEP_COMMITS},
    {"derived-declare", open_lake, declare_view, read_derived, 0},
    {"derived-materialize", open_lake, materialize, read_derived, 0},
    {"derived-erase", open_lake, erase_key, read_derived, 0},
    {"spill-index", stint, build_index, look_up_new, STEP_TIDIES},
    {"spill-compact", stint, compact_index, look_up, 0},
    {"spill-prepare", stint, prepare, read_out, 0},
    {"spill-ingest", stint, ingest, read_lake, STEP_COMMITS},
};

const step *step_named(const char *name)
{
    for (size_t i = 0; i < NEEDLE__COUNT(steps); i++) {
        if (strcmp(steps[i].name, name) == 0)
            return &steps[i];
    }
    return NULL;
}
