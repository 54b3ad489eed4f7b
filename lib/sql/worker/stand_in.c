#include "sql/worker/stand_in.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/memory.h"
#include "sql/worker/database.h"
#include "sql/worker/lanes.h"
#include "sql/worker/vector.h"

enum { FIRST_MARK = 1000000007, MARKS_PER_TABLE = 1 << 16 };

/* Only plans that are not optimized get markers, since a plan that prunes must have the true types. */
static bool marks_long_decimals;

void needle__duck_stand_in(const needle__duck_table *table, int64_t reference, needle__buf *out)
{
    const needle__field *schema = &table->schema;
    int64_t place = reference + 1 < MARKS_PER_TABLE ? reference + 1 : 0;
    needle__buf_text(out, "FROM repeat_row(");
    for (size_t i = 0; i < schema->child_count; i++) {
        needle__buf_text(out, "NULL::");
        needle__duck_type_name(&schema->children[i], marks_long_decimals, out);
        needle__buf_byte(out, ',');
    }
    needle__buf_printf(out, "num_rows := %" PRId64 ") t(",
                       FIRST_MARK + (int64_t)table->number * MARKS_PER_TABLE + place);
    for (size_t i = 0; i < schema->child_count; i++) {
        needle__duck_quote(table->column_names[i], '"', out);
        needle__buf_byte(out, i + 1 < schema->child_count ? ',' : ')');
    }
}

const needle__duck_table *needle__duck_stood_for(const json_t *get, int64_t *reference)
{
    const json_t *named = json_array_get(json_object_get(get, "named_parameters"), 0);
    const char *name = json_string_value(json_object_get(named, "key"));
    const char *rows = json_string_value(json_object_get(json_object_get(named, "value"), "value"));
    int64_t mark = name && rows && strcmp(name, "num_rows") == 0 ? strtoll(rows, NULL, 10) : 0;
    if (mark < FIRST_MARK)
        return NULL;
    *reference = (mark - FIRST_MARK) % MARKS_PER_TABLE - 1;
    return needle__duck_table_known((size_t)((mark - FIRST_MARK) / MARKS_PER_TABLE));
}

/* A literal cannot hold a NUL. */
static bool append_text(needle__bytes text, needle__buf *out)
{
    needle__buf_text(out, "('");
    for (size_t i = 0; i < text.left; i++) {
        if (text.next[i] == '\0')
            needle__buf_text(out, "' || chr(0) || '");
        else if (text.next[i] == '\'')
            needle__buf_text(out, "''");
        else
            needle__buf_byte(out, text.next[i]);
    }
    return needle__buf_text(out, "')");
}

/* Text and integers are bound as literals are, without a type of their own. */
static bool append_literal(const needle__column *column, needle__buf *out)
{
    duck_value *value;
    if (needle__column_is_null(column, 0))
        return needle__buf_text(out, "(NULL)");
    if (column->field->type == NEEDLE__INT)
        return needle__buf_printf(out, "(%" PRId64 ")", needle__column_int(column, 0));
    if (needle__field_is_text(column->field))
        return append_text(needle__column_value(column, 0), out);
    if (needle__duck_value(column, &value, NULL) != NEEDLE_OK)
        return false;
    char *text = needle__duck.get_varchar(value);
    needle__buf_byte(out, '(');
    needle__duck_quote(text, '\'', out);
    needle__buf_text(out, "::");
    needle__duck_type_name(column->field, false, out);
    needle__duck.free(text);
    needle__duck.destroy_value(&value);
    return needle__buf_byte(out, ')');
}

const needle__sql_param *needle__duck_param(const needle__duck_statement *statement, needle__token token,
                                            size_t *highest)
{
    for (size_t i = 0; i < statement->param_count; i++) {
        const char *name = statement->params[i].name;
        if (!name)
            break;
        if (strlen(name) == token.size && strncasecmp(name, token.text, token.size) == 0)
            return &statement->params[i];
    }
    size_t position = token.size == 0 ? *highest + 1 : strtoull(token.text, NULL, 10);
    *highest = NEEDLE__MAX(*highest, position);
    if (position == 0 || position > statement->param_count || statement->params->name)
        return NULL;
    return &statement->params[position - 1];
}

/* False unless the text is sure to mean what the statement does. */
static bool put_literals(const needle__duck_statement *statement, needle__buf *out)
{
    const char *copied = statement->sql;
    size_t highest = 0;
    bool bare = false, numbered = false, follows_in = false;
    NEEDLE__EACH_TOKEN(token, statement->sql)
    {
        if (token.kind == NEEDLE__TOKEN_PARAMETER) {
            const needle__sql_param *param = needle__duck_param(statement, token, &highest);
            bare |= token.size == 0;
            numbered |= token.size > 0;
            needle__buf_append(out, copied, (size_t)(token.start - copied));
            copied = token.end;
            if (!param || follows_in || !append_literal(&param->value, out)) /* IN ? looks inside the value */
                return false;
        }
        follows_in = needle__token_is_among(token, NEEDLE__NAMES("in"));
    }
    return needle__buf_text(out, copied) && !out->failed && !(bare && numbered);
}

/* Hides lookup() behind a macro that gives stand-ins. Binding the statement first makes its tables known. */
static bool replace_lookup(duck_connection *connection, const char *sql)
{
    duck_statement *prepared = NULL;
    needle__buf macro = {0}, text = {0};
    needle__duck.prepare(connection, sql, &prepared);
    needle__duck.destroy_prepare(&prepared);
    needle__buf_text(&macro, "CREATE TEMP MACRO lookup(name, keys) AS TABLE FROM query(CASE name");
    const needle__duck_table *table;
    for (size_t i = 0; (table = needle__duck_table_known(i)); i++) {
        text.size = 0;
        needle__duck_stand_in(table, NEEDLE__DUCK_LOOKUP, &text);
        needle__buf_text(&macro, " WHEN ");
        needle__duck_quote(table->name, '\'', &macro);
        needle__buf_text(&macro, " THEN ");
        needle__duck_quote(needle__buf_string(&text), '\'', &macro);
    }
    needle__buf_text(&macro, " ELSE '' END)");
    needle__buf_release(&text);
    return needle__duck_table_known(0) && needle__duck_execute_buffer(connection, &macro, NULL) == NEEDLE_OK;
}

static size_t string_length(const char *at, const char *end)
{
    const char *next = at + 1;
    while (next < end && *next != '"')
        next += *next == '\\' ? 2 : 1;
    return (size_t)(NEEDLE__MIN(next + 1, end) - at);
}

/* A plan has numbers that jansson refuses, such as 2^64 - 1 and Infinity, so each gets quotes. */
static json_t *parse_plan(const char *at, const char *end)
{
    needle__buf quoted = {0};
    while (at < end) {
        size_t size = *at == '"' ? string_length(at, end) : 1;
        bool is_word = *at == '-' || isalnum((unsigned char)*at);
        bool is_number = is_word && !islower((unsigned char)*at);
        while (is_word && at + size < end && !strchr(",]}", at[size]))
            size++;
        needle__buf_append(&quoted, "\"", is_number);
        needle__buf_append(&quoted, at, size);
        needle__buf_append(&quoted, "\"", is_number);
        at += size;
    }
    json_t *reply =
        quoted.failed ? NULL : json_loadb((const char *)quoted.data, quoted.size, JSON_ALLOW_NUL, NULL);
    json_t *plan = json_incref(json_array_get(json_object_get(reply, "plans"), 0));
    json_decref(reply);
    needle__buf_release(&quoted);
    return plan;
}

static json_t *serialize(duck_connection *connection, const char *sql, bool optimized)
{
    needle__buf query = {0};
    duck_result result = {0};
    duck_chunk *chunk = NULL;
    json_t *plan = NULL;
    needle__buf_text(&query, "SELECT json_serialize_plan(");
    needle__duck_quote(sql, '\'', &query);
    needle__buf_printf(&query, ", skip_null := true, optimize := %s)", optimized ? "true" : "false");
    if (needle__duck.query(connection, needle__buf_string(&query), &result) == 0)
        chunk = needle__duck.fetch_chunk(result);
    if (chunk) {
        const duck_string *json = needle__duck.vector_get_data(needle__duck.data_chunk_get_vector(chunk, 0));
        const char *text = (const char *)needle__duck_string_data(json);
        plan = parse_plan(text, text + json->length);
    }
    needle__duck.destroy_data_chunk(&chunk);
    needle__duck.destroy_result(&result);
    needle__buf_release(&query);
    return plan;
}

json_t *needle__duck_plan(duck_connection *connection, const needle__duck_statement *statement,
                          bool optimized, size_t *reference_count)
{
    needle__buf text = {0};
    json_t *plan = NULL;
    *reference_count = 0;
    marks_long_decimals = !optimized;
    if (put_literals(statement, &text)) {
        const char *sql = needle__buf_string(&text);
        needle__duck_tables_stand_in(true);
        bool replaced =
            needle__statement_mentions(sql, NEEDLE__NAMES("lookup")) && replace_lookup(connection, sql);
        needle__duck_tables_stand_in(true);
        plan = serialize(connection, sql, optimized);
        *reference_count = needle__duck_tables_stand_in(false);
        needle_error err;
        needle_status st =
            replaced ? needle__duck_execute(connection, "DROP MACRO TABLE temp.lookup", &err) : NEEDLE_OK;
        if (st != NEEDLE_OK)
            needle__lane_fail(st, &err);
    }
    needle__buf_release(&text);
    return plan;
}
