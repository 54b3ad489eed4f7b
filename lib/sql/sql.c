/* The public functions that run a query. They check the options, open the visible tables, and hand the query
 * to a worker. */
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "base/utf8.h"
#include "index/read/catch_up.h"
#include "sql/job.h"
#include "sql/pool.h"
#include "sql/result.h"

enum { DEFAULT_TIMEOUT_MS = 30000, DEFAULT_RESULT_BYTES = 256 << 20, LONGEST_STATEMENT = 4 << 20 };

/* What a query reads, beside the named indexes of its options. Any of it may be NULL. */
typedef struct {
    needle_lake *lake;
    needle_index *index;
    needle_text key;
} source;

void needle_sql_init(void)
{
    needle__pool_warm();
}

static needle_status check_engine(const char *name, needle_error *err)
{
    if (!name || strcmp(name, "duckdb") == 0)
        return NEEDLE_OK;
    if (strcmp(name, "sqlite") == 0)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the engine \"sqlite\" has been removed, and all SQL runs on DuckDB: leave the engine "
            "out, and see \"Upgrading\" in CHANGELOG.md for the equivalents of SQLite's dialect");
    return needle__fail(err, NEEDLE_EINVAL, "there is no engine \"%.100s\"; the only one is duckdb", name);
}

static needle_status read_statement(needle_text sql, needle_text *out, needle_error *err)
{
    if (!sql.data || sql.size == 0)
        return needle__fail(err, NEEDLE_EINVAL, "there is no statement");
    if (sql.size > LONGEST_STATEMENT)
        return needle__fail(err, NEEDLE_ELIMIT, "the statement is longer than %d bytes", LONGEST_STATEMENT);
    if (!needle__utf8_valid(sql.data, sql.size) || memchr(sql.data, 0, sql.size))
        return needle__fail(err, NEEDLE_EINVAL, "the statement must be UTF-8, with no NUL");
    size_t mark = sql.size >= 3 && memcmp(sql.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *out = (needle_text){sql.data + mark, sql.size - mark};
    return NEEDLE_OK;
}

static needle_status answer(needle__sql_job *job, source from, needle_text sql, const needle_sql_options *o,
                            needle_error *err)
{
    NEEDLE__TRY(needle__control_init(&job->control, o->hooks,
                                     o->timeout_ms ? o->timeout_ms : DEFAULT_TIMEOUT_MS, err));
    job->control.hooks.struct_size = sizeof(needle_hooks); /* scans are given them, even if there are none */
    job->memory_bytes = o->memory_bytes ? o->memory_bytes : NEEDLE__SQL_DEFAULT_MEMORY;
    NEEDLE__TRY(needle__text_check(o->namespace_id, "the namespace", err));
    NEEDLE__TRY(needle__text_check(from.key, "the key", err));
    NEEDLE__TRY(
        needle__visible_tables_open(&job->visible, from.lake, from.index, from.key, o, &job->control, err));
    NEEDLE__TRY(check_engine(o->engine, err));
    NEEDLE__TRY(read_statement(sql, &job->sql, err));
    NEEDLE__TRY(needle__sql_params_read(o->params, &job->params, err));
    job->result = needle__calloc(1, sizeof *job->result);
    if (!job->result)
        return needle__no_memory(err);
    job->result->byte_limit = o->result_bytes ? o->result_bytes : DEFAULT_RESULT_BYTES;
    return needle__sql_run(job, err);
}

/* Whether an index that a failed query has read has moved on, so that the query may succeed if it runs again.
 */
static bool catch_up(const needle__sql_job *job, source from, const needle_sql_options *o, needle_status *st,
                     needle_error *err)
{
    const needle__visible_tables *visible = &job->visible;
    needle__buf handles = {0};
    if (visible->hits)
        needle__buf_append(&handles, &(needle__stale_handle){from.index, visible->hits},
                           sizeof(needle__stale_handle));
    for (size_t i = 0; i < visible->table_count; i++) {
        const needle__sql_table *table = visible->tables[i];
        for (size_t j = 0; table->route == NEEDLE__SQL_INDEX && j < o->index_count; j++) {
            needle__stale_handle handle = {o->indexes[j].index, table->snapshot};
            if (strcmp(o->indexes[j].name, table->name) == 0)
                needle__buf_append(&handles, &handle, sizeof handle);
        }
    }
    bool moved = !handles.failed &&
                 needle__index_catch_up((const needle__stale_handle *)(void *)handles.data,
                                        handles.size / sizeof(needle__stale_handle), &job->control, st, err);
    needle__buf_release(&handles);
    return moved;
}

static void release_job(needle__sql_job *job)
{
    needle__sql_params_release(&job->params);
    needle__visible_tables_release(&job->visible);
}

/* Each further run gets what is left of the time limit. */
static needle_status answer_until_current(needle__sql_job *job, source from, needle_text sql,
                                          needle_sql_options *o, needle_error *err)
{
    needle_status st;
    while ((st = answer(job, from, sql, o, err)) != NEEDLE_OK && catch_up(job, from, o, &st, err)) {
        uint64_t now = needle__monotonic_ns(), deadline = job->control.deadline_ns;
        if (deadline)
            o->timeout_ms = (deadline - NEEDLE__MIN(now, deadline)) / 1000000 + 1;
        release_job(job);
        needle_sql_result_close(job->result);
        *job = (needle__sql_job){0};
    }
    return st;
}

static needle_status run(source from, needle_text sql, const needle_sql_options *opts,
                         needle_sql_result **out, needle_error *err)
{
    uint64_t started_ns = needle__monotonic_ns();
    needle_sql_options options;
    needle__sql_job job = {0};
    needle_error fault;
    needle_status st = NEEDLE__OPTIONS(&options, opts, &fault);
    if (st == NEEDLE_OK)
        st = answer_until_current(&job, from, sql, &options, &fault);
    release_job(&job);
    if (st == NEEDLE_OK) {
        job.result->elapsed_ns = needle__monotonic_ns() - started_ns;
        *out = job.result;
        return NEEDLE_OK;
    }
    needle_sql_result_close(job.result);
    *out = NULL;
    if (err)
        *err = fault;
    return st;
}

needle_status needle_sql_run(needle_text sql, const needle_sql_options *opts, needle_sql_result **out,
                             needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    return run((source){0}, sql, opts, out, err);
}

needle_status needle_index_sql(needle_index *index, needle_text key, needle_text sql,
                               const needle_sql_options *opts, needle_sql_result **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!index)
        return needle__fail(err, NEEDLE_EINVAL, "the index is NULL");
    return run((source){.index = index, .key = key}, sql, opts, out, err);
}

needle_status needle_lake_sql(needle_lake *lake, needle_text sql, const needle_sql_options *opts,
                              needle_sql_result **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    return run((source){.lake = lake}, sql, opts, out, err);
}
