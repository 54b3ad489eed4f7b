/* Each query has a connection of its own, and whatever it defines there ends with it. */
#include "sql/worker/statement.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "sql/worker/database.h"
#include "sql/worker/early_scan.h"
#include "sql/worker/key_queries.h"
#include "sql/worker/lanes.h"
#include "sql/worker/long_decimals.h"
#include "sql/worker/plan.h"
#include "sql/worker/prune.h"
#include "sql/worker/sandbox.h"
#include "sql/worker/scan.h"
#include "sql/worker/tokens.h"
#include "sql/worker/value_queries.h"
#include "sql/worker/vector.h"

/* DuckDB's own information_schema cannot be replaced, so that name is overwritten with this one of equal
 * length. */
#define INFORMATION "information_needle"

enum { MOST_VALUE_QUERIES = 16 };

typedef struct {
    needle__arena arena;
    char *sql;
    needle__duck_statement statement;
    uint64_t memory_bytes;
    duck_connection *connection;
    bool in_transaction;
    duck_statement *prepared;
    needle__duck_prunings prunings;
    duck_result result;
} query;

/* The library wrote the message, so only memory can fail. */
static bool read_param(needle__arena *arena, needle__bytes *in, needle__sql_param *param)
{
    needle__bytes name;
    needle__field *field = needle__arena_alloc(arena, 1, sizeof *field);
    if (!field || !needle__bytes_sized(in, &name))
        return false;
    param->name = name.left > 0 ? (const char *)name.next : NULL;
    return needle__field_decode(arena, in, field, NULL) == NEEDLE_OK &&
           needle__wire_view_init(arena, field, &param->value) && needle__wire_take_column(in, &param->value);
}

static bool read_query(query *q, needle__bytes in)
{
    needle__bytes sql;
    uint64_t count;
    if (!needle__bytes_varint(&in, &q->memory_bytes) || !needle__bytes_sized(&in, &sql) ||
        !needle__bytes_varint(&in, &count))
        return false;
    needle__sql_param *params = needle__arena_alloc(&q->arena, count, sizeof *params);
    q->sql = needle__arena_copy(&q->arena, sql.next, sql.left);
    q->statement = (needle__duck_statement){q->sql, params, count};
    for (size_t i = 0; params && i < count; i++) {
        if (!read_param(&q->arena, &in, &params[i]))
            return false;
    }
    return q->sql && params;
}

/* All queries of a worker have the limit of its first. */
static needle_status limit_memory(const query *q, needle_error *err)
{
    static bool limited;
    needle__buf sql = {0};
    if (limited)
        return NEEDLE_OK;
    limited = true;
    NEEDLE__TRY(needle__sandbox_limit_memory(q->memory_bytes, err));
    if (q->memory_bytes == NEEDLE__SQL_DEFAULT_MEMORY)
        return NEEDLE_OK;
    needle__buf_printf(&sql, "SET memory_limit = '%" PRIu64 "B'",
                       NEEDLE__MIN(q->memory_bytes, (uint64_t)1 << 60));
    return needle__duck_execute_buffer(q->connection, &sql, err);
}

static void append_view(const char *name, int reference, needle__buf *sql)
{
    needle__duck_quote(name, '"', sql);
    needle__buf_text(sql, " AS FROM needle_table(");
    needle__duck_quote(name, '\'', sql);
    needle__buf_printf(sql, ", %d);", reference);
}

static const needle__duck_table *find_table(query *q, needle__token token)
{
    const char *name = needle__arena_copy(&q->arena, token.text, token.size);
    if (!name)
        needle__lane_fail_for_memory();
    return needle__duck_table_find(NEEDLE__WIRE_TABLE, name);
}

static bool precedes_dot(needle__token token)
{
    return token.kind == NEEDLE__TOKEN_NAME && *needle__token_at(token.end).start == '.';
}

/* What the replacement scan gives is in no schema, so the "main." of main.table.column is blanked out. */
static void drop_schema(query *q, needle__token schema)
{
    needle__token table = needle__token_at(needle__token_at(schema.end).end);
    if (precedes_dot(table) && find_table(q, table))
        memset(q->sql + (schema.start - q->sql), ' ', (size_t)(table.start - schema.start));
}

/* Without a dot after it, that name is the statement's own, such as a table's alias. */
static bool defines_information_schema(const char *sql)
{
    NEEDLE__EACH_TOKEN(token, sql)
    {
        if (needle__token_is_among(token, NEEDLE__NAMES("information_schema")) && !precedes_dot(token))
            return true;
    }
    return false;
}

static bool names_information_schema(needle__token token, bool has_alias)
{
    if (!needle__token_is_among(token, NEEDLE__NAMES("information_schema")) || !precedes_dot(token))
        return false;
    needle__token member = needle__token_at(needle__token_at(token.end).end);
    return !has_alias || needle__token_is_among(member, NEEDLE__NAMES("tables", "columns"));
}

/* The replacement scan sees only the names that DuckDB's catalog lacks. Those that it has need views of ours.
 */
static needle_status adapt_names(query *q, needle_error *err)
{
    needle__buf sql = {0};
    bool informs = false, has_alias = defines_information_schema(q->sql);
    NEEDLE__EACH_TOKEN(token, q->sql)
    {
        if (names_information_schema(token, has_alias)) {
            memcpy(q->sql + (token.text - q->sql), INFORMATION, token.size);
            informs = true;
        } else if (needle__token_is_among(token, NEEDLE__NAMES("main")) && precedes_dot(token)) {
            drop_schema(q, token);
        } else if (needle__token_is_among(token, NEEDLE__NAMES("duckdb_*", "pg_*", "pragma_*", "sqlite_*"))) {
            const needle__duck_table *table = find_table(q, token);
            if (table) {
                needle__buf_text(&sql, "CREATE OR REPLACE TEMP VIEW ");
                append_view(table->name, NEEDLE__DUCK_UNPRUNED, &sql);
            }
        }
    }
    if (informs) {
        needle__buf_text(&sql, "CREATE SCHEMA IF NOT EXISTS " INFORMATION
                               "; CREATE VIEW IF NOT EXISTS " INFORMATION ".");
        append_view("tables", NEEDLE__DUCK_INFORMATION, &sql);
        needle__buf_text(&sql, "CREATE VIEW IF NOT EXISTS " INFORMATION ".");
        append_view("columns", NEEDLE__DUCK_INFORMATION, &sql);
    }
    return sql.size > 0 || sql.failed ? needle__duck_execute_buffer(q->connection, &sql, err) : NEEDLE_OK;
}

static needle_status refuse_statement(needle_error *err)
{
    return needle__fail(err, NEEDLE_EINVAL, "queries are read-only: the statement must be one SELECT");
}

/* DuckDB would call the table of a write missing, and takes SHOW and PRAGMA for queries of its own catalog.
 */
static needle_status check_start(const char *sql, needle_error *err)
{
    needle__token first = needle__token_at(sql);
    while (*first.start == ';' || *first.start == '(')
        first = needle__token_at(first.end);
    if (needle__token_is_among(first, NEEDLE__NAMES("show")))
        return needle__fail(err, NEEDLE_EINVAL, "a query may not use SHOW: see information_schema.tables");
    if (needle__token_is_among(first, NEEDLE__NAMES("select", "with", "from", "values", "table", "describe",
                                                    "desc", "summarize", "pivot*", "unpivot")))
        return NEEDLE_OK;
    return refuse_statement(err);
}

static needle_status check_statement(const query *q, duck_parsed **parsed, needle_error *err)
{
    uint64_t count = needle__duck.extract_statements(q->connection, q->sql, parsed);
    const char *mistake = count == 0 ? needle__duck.extract_statements_error(*parsed) : NULL;
    if (mistake && *mistake)
        return needle__duck_fail(mistake, err);
    NEEDLE__TRY(check_start(q->sql, err));
    if (count == 1)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "a query is one SELECT, and this is several statements, or a PIVOT whose values are not "
        "listed with IN");
}

static needle_status bind_params(const query *q, const needle__duck_statement *statement, needle_error *err)
{
    uint64_t wanted = needle__duck.nparams(q->prepared);
    for (size_t i = 0; i < statement->param_count; i++) {
        const needle__sql_param *param = &statement->params[i];
        uint64_t index = i + 1;
        duck_value *value;
        if (param->name && needle__duck.bind_parameter_index(q->prepared, &index, param->name) != 0)
            return needle__fail(err, NEEDLE_EINVAL, "the statement has no parameter \"%s\"", param->name);
        if (index > wanted)
            break;
        NEEDLE__TRY(needle__duck_value(&param->value, &value, err));
        int failed = needle__duck.bind_value(q->prepared, index, value);
        needle__duck.destroy_value(&value);
        if (failed)
            return needle__duck_fail(needle__duck.prepare_error(q->prepared), err);
    }
    if (wanted != statement->param_count)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the statement has %" PRIu64 " parameters, and %zu were given", wanted,
                            statement->param_count);
    return NEEDLE_OK;
}

static bool mentions_column(const char *sql, const needle__duck_table *table, int64_t position)
{
    return position >= 0 && needle__statement_mentions(sql, NEEDLE__NAMES(table->column_names[position]));
}

/* A second plan takes as long as a small query, so it is made only where it might prune. A parameter may have
 * kept DuckDB from coming to every table. */
static bool may_prune(const needle__duck_statement *statement)
{
    const needle__duck_table *table;
    for (size_t i = 0; (table = needle__duck_table_known(i)); i++) {
        if (mentions_column(statement->sql, table, table->facts.key) ||
            mentions_column(statement->sql, table, table->facts.time))
            return true;
    }
    return statement->param_count > 0 || needle__statement_mentions(statement->sql, NEEDLE__NAMES("natural"));
}

/* Whether a column of the result may be a table's column whose type DuckDB lacks. */
static bool may_have_widened(duck_result *result)
{
    uint64_t types = 0; /* a bit for each duck_type_id */
    for (uint64_t i = 0; i < needle__duck.column_count(result); i++) {
        duck_type *type = needle__duck.column_logical_type(result, i);
        types |= 1ULL << needle__duck.get_type_id(type) % 64;
        needle__duck.destroy_logical_type(&type);
    }
    const needle__duck_table *table;
    for (size_t t = 0; (table = needle__duck_table_known(t)); t++) {
        for (size_t i = 0; i < table->schema.child_count; i++) {
            const needle__field *field = &table->schema.children[i];
            if (types >> needle__duck_type_id(field) & 1 && needle__duck_widens(field))
                return true;
        }
    }
    return false;
}

/* Gives, for each column of the result, the table column whose type it should have, or NULL. The query's own
 * connection is busy with the result. */
static needle_status find_origins(query *q, const needle__field ***origins, needle_error *err)
{
    size_t count = needle__duck.column_count(&q->result), references;
    *origins = (const needle__field **)needle__arena_alloc(&q->arena, count, sizeof(needle__field *));
    if (!*origins)
        return needle__no_memory(err);
    if (!may_have_widened(&q->result))
        return NEEDLE_OK;
    duck_connection *connection;
    needle__plan_walk walk = {0};
    NEEDLE__TRY(needle__duck_connect(&connection, err));
    json_t *plan = needle__duck_plan(connection, &q->statement, false, &references);
    needle__plan_output columns = plan ? needle__plan_follow(&walk, plan) : (needle__plan_output){0};
    for (size_t i = 0; columns.count == count && i < count; i++)
        (*origins)[i] = columns.items[i].type;
    needle__arena_release(&walk.arena);
    json_decref(plan);
    needle__duck.disconnect(&connection);
    return NEEDLE_OK;
}

/* Executes what has been prepared, whose scans are those of `statement`. */
static needle_status execute(query *q, const needle__duck_statement *statement, needle_error *err)
{
    NEEDLE__TRY(bind_params(q, statement, err));
    if (q->in_transaction && may_prune(statement))
        q->prunings = needle__duck_prunings_find(q->connection, statement);
    needle__duck_tables_prune(q->prunings.items, q->prunings.count);
    if (needle__duck.execute_prepared_streaming(q->prepared, &q->result) != 0)
        return needle__duck_fail(needle__duck.result_error(&q->result), err);
    return NEEDLE_OK;
}

static void end_execution(query *q)
{
    needle__duck.destroy_result(&q->result);
    needle__duck.destroy_prepare(&q->prepared);
}

static needle_status set_variable(query *q, const char *variable, const needle__duck_statement *keys,
                                  needle_error *err)
{
    char *sql = needle__format("SET VARIABLE %s = (%s)", variable, keys->sql);
    if (!sql)
        return needle__no_memory(err);
    int failed = needle__duck.prepare(q->connection, sql, &q->prepared);
    free(sql);
    needle_status st =
        failed ? needle__duck_fail(needle__duck.prepare_error(q->prepared), err) : execute(q, keys, err);
    end_execution(q);
    if (st == NEEDLE_OK)
        st = needle__duck_long_decimals_check(q->connection, keys, err);
    needle__duck_tables_prune(NULL, 0);
    needle__duck_prunings_release(&q->prunings);
    return st;
}

static needle_status run_key_queries(query *q, needle_error *err)
{
    for (size_t number = 0;; number++) {
        char variable[sizeof "needle_keys_" + 20];
        needle__duck_statement keys;
        (void)snprintf(variable, sizeof variable, "needle_keys_%zu", number);
        NEEDLE__TRY(needle__duck_cut_key_query(&q->arena, &q->statement, variable, &keys, err));
        if (!keys.sql)
            return NEEDLE_OK;
        if (number == 0) /* these scans come before the rest of the statement has named its tables */
            needle__duck_table_find(NEEDLE__WIRE_ANY_LATER, "");
        needle_status st = set_variable(q, variable, &keys, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "the keys of lookup()");
    }
}

static needle_status prepare(query *q, needle_error *err)
{
    duck_parsed *parsed = NULL;
    NEEDLE__TRY(check_statement(q, &parsed, err));
    needle__duck_early_scan_open(q->sql);
    NEEDLE__TRY(run_key_queries(q, err));
    int failed = q->statement.sql == q->sql
                     ? needle__duck.prepare_extracted_statement(q->connection, parsed, 0, &q->prepared)
                     : needle__duck.prepare(q->connection, q->statement.sql, &q->prepared);
    needle__duck.destroy_extracted(&parsed);
    if (failed)
        return needle__duck_fail(needle__duck.prepare_error(q->prepared), err);
    return needle__duck.prepared_statement_type(q->prepared) == DUCK_SELECT_STATEMENT ? NEEDLE_OK
                                                                                      : refuse_statement(err);
}

/* Discards the prepared statement, and the count of its references to tables. */
static void unprepare(query *q)
{
    end_execution(q);
    needle__duck_tables_prune(NULL, 0);
}

static needle_status prepare_again(query *q, needle_error *err)
{
    unprepare(q);
    if (needle__duck.prepare(q->connection, q->statement.sql, &q->prepared) != 0)
        return needle__duck_fail(needle__duck.prepare_error(q->prepared), err);
    return NEEDLE_OK;
}

static needle_status replace_value_queries(query *q, needle_error *err)
{
    if (q->statement.param_count > 0) /* a parameter may have kept DuckDB from coming to every table */
        needle__duck_table_find(NEEDLE__WIRE_ANY_LATER, "");
    unprepare(q);
    for (size_t number = 0; number < MOST_VALUE_QUERIES; number++) {
        char variable[sizeof "needle_value_" + 20];
        needle__duck_statement value;
        (void)snprintf(variable, sizeof variable, "needle_value_%zu", number);
        NEEDLE__TRY(needle__duck_cut_value_query(&q->arena, &q->statement, variable, &value, err));
        if (!value.sql)
            break;
        NEEDLE__TRY(set_variable(q, variable, &value, err));
    }
    return prepare_again(q, err);
}

/* A subquery fails by itself if it is correlated, gives too many keys, or has a mistake. The statement then
 * runs as it was written, in a new transaction, since a failure may have aborted this one. */
static needle_status run_value_queries(query *q, needle_error *err)
{
    needle__duck_statement written = q->statement;
    if (!q->in_transaction || !needle__duck_has_value_query(written.sql) ||
        replace_value_queries(q, err) == NEEDLE_OK)
        return NEEDLE_OK;
    q->statement = written;
    NEEDLE__TRY(needle__duck_execute(q->connection, "ROLLBACK; BEGIN", err));
    return prepare_again(q, err);
}

/* Nothing is released after a failure, since the worker then exits. */
static needle_status run(query *q, needle_error *err)
{
    const needle__field **origins;
    NEEDLE__TRY(needle__duck_connect(&q->connection, err));
    NEEDLE__TRY(limit_memory(q, err));
    NEEDLE__TRY(adapt_names(q, err));
    /* Only pruning needs one. The functions that tell of the statement itself would give its plan other
     * values. */
    q->in_transaction = needle__statement_mentions(
                            q->sql, NEEDLE__NAMES("where", "on", "using", "natural", "having", "qualify")) &&
                        !needle__statement_mentions(q->sql, NEEDLE__NAMES("current_query*"));
    if (q->in_transaction)
        NEEDLE__TRY(needle__duck_execute(q->connection, "BEGIN", err));
    NEEDLE__TRY(prepare(q, err));
    NEEDLE__TRY(run_value_queries(q, err));
    NEEDLE__TRY(execute(q, &q->statement, err));
    NEEDLE__TRY(find_origins(q, &origins, err));
    NEEDLE__TRY(needle__duck_read(&q->result, origins, err));
    return needle__duck_long_decimals_check(q->connection, &q->statement, err);
}

needle_status needle__duck_answer(needle__bytes message, uint64_t *memory_bytes, needle_error *err)
{
    query q = {0};
    NEEDLE__TRY(read_query(&q, message) ? run(&q, err) : needle__no_memory(err));
    *memory_bytes = q.memory_bytes;
    end_execution(&q);
    needle__duck.disconnect(&q.connection); /* which waits for the query's tasks */
    needle__duck_scans_forget();
    needle__duck_tables_forget();
    needle__duck_prunings_release(&q.prunings);
    needle__arena_release(&q.arena);
    return NEEDLE_OK;
}
