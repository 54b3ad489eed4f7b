#include "sql/worker/join_keys.h"

#include "base/memory.h"
#include "sql/worker/database.h"
#include "sql/worker/lanes.h"

static void put_column(const needle__duck_table *table, const needle__field *column, needle__buf *out)
{
    needle__duck_quote(table->column_names[column - table->schema.children], '"', out);
}

/* Each of the put_ functions that returns false may have left part of its text in `out`. */
static bool put_operand(const json_t *expression, const needle__plan_output *input, needle__buf *out)
{
    const needle__plan_column *referred = needle__plan_referred(expression, input);
    if (referred && referred->column && !referred->among) {
        put_column(input->chain->table, referred->column, out);
        return true;
    }
    if (!needle__plan_says(expression, "type", "VALUE_CONSTANT"))
        return false;
    const json_t *value = json_object_get(expression, "value"), *content = json_object_get(value, "value");
    const char *text = json_string_value(content);
    if (json_is_boolean(content))
        return needle__buf_text(out, json_is_true(content) ? "true" : "false");
    if (text && needle__plan_is_integer(json_object_get(value, "type")))
        return needle__buf_printf(out, "(%s)", text);
    if (!text || strlen(text) != json_string_length(content) ||
        !needle__plan_says(json_object_get(value, "type"), "id", "VARCHAR"))
        return false;
    needle__duck_quote(text, '\'', out);
    return true;
}

static bool put_condition(const json_t *condition, const needle__plan_output *input, needle__buf *out)
{
    static const struct {
        const char *type, *after_first, *between;
        bool joins_conditions;
    } forms[] = {
        {"COMPARE_EQUAL", " = (", "", false},       {"COMPARE_NOTEQUAL", " <> (", "", false},
        {"COMPARE_LESSTHAN", " < (", "", false},    {"COMPARE_LESSTHANOREQUALTO", " <= (", "", false},
        {"COMPARE_GREATERTHAN", " > (", "", false}, {"COMPARE_GREATERTHANOREQUALTO", " >= (", "", false},
        {"COMPARE_IN", " IN (", ", ", false},       {"CONJUNCTION_AND", " AND (", " AND ", true},
        {"CONJUNCTION_OR", " OR (", " OR ", true}};
    size_t form = 0, count = 0;
    while (form < NEEDLE__COUNT(forms) && !needle__plan_says(condition, "type", forms[form].type))
        form++;
    if (form == NEEDLE__COUNT(forms))
        return put_operand(condition, input, out);
    needle__buf_byte(out, '(');
    for (const json_t *operand; (operand = needle__plan_operand(condition, count)); count++) {
        if (count > 0)
            needle__buf_text(out, count == 1 ? forms[form].after_first : forms[form].between);
        if (!(forms[form].joins_conditions ? put_condition : put_operand)(operand, input, out))
            return false;
    }
    return count > 1 && needle__buf_text(out, "))");
}

void needle__duck_join_keys_note_condition(const json_t *condition, const needle__plan_output *input)
{
    needle__buf *filter = &input->chain->filter;
    size_t size = filter->size;
    needle__buf_text(filter, size > 0 ? " AND " : " WHERE ");
    if (!put_condition(condition, input, filter))
        filter->size = size;
    if (filter->failed)
        needle__lane_fail_for_memory();
}

/* A tenant's tables often have the same estimate. The one with a time column then tends to be the larger. */
static bool is_worth_reading(const needle__plan_scan *source, const needle__plan_scan *pruned)
{
    const needle__wire_table *from = &source->table->facts, *to = &pruned->table->facts;
    if (source->has_join_keys || source->reference < 0 || pruned->reference < 0 ||
        pruned->rows.by != NEEDLE__WIRE_ANY_KEY)
        return false;
    if (source->rows.by != NEEDLE__WIRE_ANY_KEY)
        return true;
    if ((from->time < 0) != (to->time < 0))
        return from->time < 0;
    if (from->rows != to->rows && from->id != to->id)
        return from->rows < to->rows || (source->filter.size > 0 && from->rows < 2 * to->rows);
    return source->filter.size > 0 && pruned->filter.size == 0;
}

/* How SQL spells a column as the text of a key. NULL for a type whose equal values may be different keys. */
static const char *spelling_of(const needle__field *key)
{
    switch (key->type) {
    case NEEDLE__INT:
    case NEEDLE__UINT:
    case NEEDLE__UTF8:
    case NEEDLE__UUID:
        return "";
    case NEEDLE__BINARY:
    case NEEDLE__FIXED:
        return "to_base64";
    default:
        return NULL;
    }
}

static void add_keys(duck_chunk *chunk, needle__duck_rows *rows)
{
    const duck_string *keys = needle__duck.vector_get_data(needle__duck.data_chunk_get_vector(chunk, 0));
    for (size_t i = 0; i < needle__duck.data_chunk_get_size(chunk); i++) {
        if (!needle__buf_sized(&rows->keys, needle__duck_string_data(&keys[i]), keys[i].length))
            needle__lane_fail_for_memory();
        rows->key_count++;
    }
}

static needle__duck_rows run(duck_connection *connection, const char *sql)
{
    needle__duck_rows rows = NEEDLE__DUCK_ALL_ROWS;
    duck_result result = {0};
    needle_error err;
    if (needle__duck.query(connection, sql, &result) != 0)
        needle__lane_fail(needle__duck_fail(needle__duck.result_error(&result), &err), &err);
    rows.by = NEEDLE__WIRE_PRUNE_KEYS;
    for (duck_chunk *chunk; (chunk = needle__duck.fetch_chunk(result));) {
        add_keys(chunk, &rows);
        needle__duck.destroy_data_chunk(&chunk);
    }
    needle__duck.destroy_result(&result);
    if (rows.key_count <= NEEDLE__DUCK_MOST_FOUND_KEYS)
        return rows;
    needle__buf_release(&rows.keys);
    return NEEDLE__DUCK_ALL_ROWS;
}

needle__duck_rows needle__duck_join_keys_read(duck_connection *connection, const needle__plan_scan *source,
                                              const needle__field *column, needle__plan_scan *pruned)
{
    const char *spelling = spelling_of(&pruned->table->schema.children[pruned->table->facts.key]);
    needle__buf sql = {0};
    if (!spelling || !is_worth_reading(source, pruned))
        return NEEDLE__DUCK_ALL_ROWS;
    needle__buf_printf(&sql, "SELECT %s(key)::VARCHAR FROM (SELECT ", spelling);
    put_column(source->table, column, &sql);
    needle__buf_text(&sql, " FROM needle_table(");
    needle__duck_quote(source->table->name, '\'', &sql);
    needle__buf_printf(&sql, ", %d)", NEEDLE__DUCK_JOIN_KEYS);
    needle__buf_append(&sql, source->filter.data, source->filter.size);
    needle__buf_printf(&sql, ") t(key) WHERE key IS NOT NULL LIMIT %d", NEEDLE__DUCK_MOST_FOUND_KEYS + 1);
    const char *text = needle__buf_string(&sql);
    if (sql.failed)
        needle__lane_fail_for_memory();
    needle__duck_tables_prune_join_keys(&source->rows);
    needle__duck_rows rows = run(connection, text);
    needle__duck_tables_prune_join_keys(NULL);
    needle__buf_release(&sql);
    pruned->has_join_keys = rows.by != NEEDLE__WIRE_ANY_KEY;
    return rows;
}
