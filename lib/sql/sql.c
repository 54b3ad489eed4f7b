/* One query from start to end: its options, what it may reach, and the engine that answers it. */
#include "auth/scope.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "base/utf8.h"
#include "sql/params.h"
#include "sql/reach.h"
#include "sql/result.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    DEFAULT_MEMORY_BYTES = 1 << 30,
    DEFAULT_RESULT_BYTES = 256 << 20,
    LONGEST_STATEMENT = 4 << 20
};

typedef struct {
    const char *name;
    needle_status (*run)(const needle__sql_job *job, needle_error *err);
} engine;

static const engine engines[] = {{"sqlite", needle__sqlite_run}, {"duckdb", needle__duckdb_run}};

typedef struct {
    uint64_t started_ns;
    needle_sql_options options;
    needle__sql_job job;
    needle__sql_reach reach;
    needle__sql_params params;
} query;

static needle_status begin(query *q, const needle_sql_options *opts, needle_error *err)
{
    *q = (query){.started_ns = needle__monotonic_ns()};
    NEEDLE__TRY(NEEDLE__OPTIONS(&q->options, opts, err));
    NEEDLE__TRY(needle__text_check(q->options.namespace_id, "the namespace", err));
    NEEDLE__TRY(needle__control_init(&q->job.control, q->options.hooks,
                                     q->options.timeout_ms ? q->options.timeout_ms : DEFAULT_TIMEOUT_MS,
                                     err));
    q->job.control.hooks.struct_size =
        sizeof(needle_hooks); /* scans are given them, even if there are none */
    return NEEDLE_OK;
}

static needle_status choose_engine(const char *name, const engine **out, needle_error *err)
{
    for (*out = engines; *out < engines + NEEDLE__COUNT(engines); ++*out) {
        if (!name || strcmp(name, (*out)->name) == 0)
            return NEEDLE_OK;
    }
    return needle__fail(err, NEEDLE_EINVAL, "there is no engine \"%.100s\"; there are sqlite and duckdb",
                        name);
}

static needle_status read_statement(query *q, needle_text sql, needle_error *err)
{
    if (!sql.data || sql.size == 0)
        return needle__fail(err, NEEDLE_EINVAL, "there is no statement");
    if (sql.size > LONGEST_STATEMENT)
        return needle__fail(err, NEEDLE_ELIMIT, "the statement is longer than %d bytes", LONGEST_STATEMENT);
    if (!needle__utf8_valid(sql.data, sql.size) || memchr(sql.data, 0, sql.size))
        return needle__fail(err, NEEDLE_EINVAL, "the statement must be UTF-8, with no NUL");
    size_t mark = sql.size >= 3 && memcmp(sql.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    q->job.sql = needle__arena_copy(&q->reach.arena, sql.data + mark, sql.size - mark);
    return q->job.sql ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status answer(query *q, needle_text sql, needle_error *err)
{
    const needle_sql_options *o = &q->options;
    needle__sql_job *job = &q->job;
    const engine *chosen;
    NEEDLE__TRY(choose_engine(o->engine, &chosen, err));
    NEEDLE__TRY(read_statement(q, sql, err));
    NEEDLE__TRY(needle__sql_params_read(o->params, &q->params, err));
    job->result = needle__calloc(1, sizeof *job->result);
    if (!job->result)
        return needle__no_memory(err);
    job->result->schema = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    job->result->engine = chosen->name;
    job->result->byte_limit = o->result_bytes ? o->result_bytes : DEFAULT_RESULT_BYTES;
    job->tables = q->reach.tables;
    job->table_count = q->reach.table_count;
    job->params = q->params.items;
    job->param_count = q->params.count;
    job->memory_bytes = o->memory_bytes ? o->memory_bytes : DEFAULT_MEMORY_BYTES;
    job->whole_lake = needle__scope_confined(q->reach.scope) ? NULL : q->reach.lake;
    job->reach = &q->reach;
    NEEDLE__TRY(chosen->run(job, err));
    job->result->elapsed_ns = needle__monotonic_ns() - q->started_ns;
    return NEEDLE_OK;
}

/* `st` is how finding the tables went. A fault of the catalog would name its place to a tenant. */
static needle_status finish(query *q, needle_status st, needle_text sql, needle_sql_result **out,
                            needle_error *fault, needle_error *err)
{
    bool telling = st != NEEDLE_OK && st != NEEDLE_EINVAL && st != NEEDLE_EFORBIDDEN &&
                   st != NEEDLE_ECANCELLED && st != NEEDLE_ENOMEM;
    if (telling && needle__scope_confined(q->options.scope)) {
        needle__control_log(&q->job.control, NEEDLE_LOG_WARNING, "%s", fault->message);
        needle__error_set(fault, st, "the tables could not be read");
    }
    if (st == NEEDLE_OK)
        st = answer(q, sql, fault);
    *out = st == NEEDLE_OK ? q->job.result : NULL;
    if (st != NEEDLE_OK)
        needle_sql_result_close(q->job.result);
    if (st != NEEDLE_OK && err)
        *err = *fault;
    needle__sql_params_release(&q->params);
    needle__sql_reach_release(&q->reach);
    return st;
}

needle_status needle_index_sql(needle_index *index, needle_text key, needle_text sql,
                               const needle_sql_options *opts, needle_sql_result **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    query q;
    needle_error fault;
    needle_status st = begin(&q, opts, &fault);
    if (st == NEEDLE_OK)
        st = needle__text_check(key, "the key", &fault);
    if (st == NEEDLE_OK)
        st = needle__sql_reach_index(&q.reach, index, key, &q.options, &q.job.control, &fault);
    return finish(&q, st, sql, out, &fault, err);
}

needle_status needle_lake_sql(needle_lake *lake, needle_text sql, const needle_sql_options *opts,
                              needle_sql_result **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    query q;
    needle_error fault;
    needle_status st = begin(&q, opts, &fault);
    if (st == NEEDLE_OK)
        st = needle__sql_reach_lake(&q.reach, lake, &q.options, &q.job.control, &fault);
    return finish(&q, st, sql, out, &fault, err);
}
