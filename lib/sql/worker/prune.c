#include "sql/worker/prune.h"

#include <endian.h>
#include <errno.h>

#include "base/memory.h"
#include "column/scalar.h"
#include "sql/worker/join_keys.h"
#include "sql/worker/lanes.h"
#include "sql/worker/plan.h"

enum { MS_NS = 1000000 };

typedef needle__duck_rows rows;

typedef enum { LESS, AT_MOST, EQUAL, AT_LEAST, GREATER, OTHER } comparison;

/* Both of these leave their result in `a`, and release `b`. */
static void intersect(rows *a, rows b)
{
    a->since_ms = NEEDLE__MAX(a->since_ms, b.since_ms);
    a->until_ms = NEEDLE__MIN(a->until_ms, b.until_ms);
    if (b.by != NEEDLE__WIRE_ANY_KEY && (a->by == NEEDLE__WIRE_ANY_KEY || b.key_count < a->key_count)) {
        needle__buf_release(&a->keys);
        *a = (rows){b.by, b.keys, b.key_count, a->since_ms, a->until_ms};
    } else {
        needle__buf_release(&b.keys);
    }
}

static void unite(rows *a, rows b)
{
    a->since_ms = NEEDLE__MIN(a->since_ms, b.since_ms);
    a->until_ms = NEEDLE__MAX(a->until_ms, b.until_ms);
    a->key_count += b.key_count;
    if (a->by == NEEDLE__WIRE_ANY_KEY || b.by == NEEDLE__WIRE_ANY_KEY ||
        a->key_count > NEEDLE__WIRE_MOST_KEYS) {
        needle__buf_release(&a->keys);
        *a = (rows){.since_ms = a->since_ms, .until_ms = a->until_ms};
    } else if (!needle__buf_append(&a->keys, b.keys.data, b.keys.size)) {
        needle__lane_fail_for_memory();
    }
    needle__buf_release(&b.keys);
}

static rows no_rows(void)
{
    return (rows){.by = NEEDLE__WIRE_PRUNE_KEYS, .since_ms = INT64_MAX, .until_ms = INT64_MIN};
}

static bool is_integer(const needle__field *field)
{
    return field->type == NEEDLE__INT || field->type == NEEDLE__UINT;
}

static bool has_type(const json_t *value, const char *id)
{
    return needle__plan_says(json_object_get(value, "type"), "id", id);
}

static const char *text_of(const json_t *node, const char *member)
{
    const char *text = json_string_value(json_object_get(node, member));
    return text ? text : "";
}

/* A blob is shown with \xNN for each byte that is not plain. */
static void spell_blob(const char *shown, needle__buf *out)
{
    needle__buf bytes = {0};
    while (*shown) {
        bool escaped = shown[0] == '\\' && strnlen(shown, 4) == 4;
        uint8_t byte =
            escaped ? (uint8_t)strtoul((char[]){shown[2], shown[3], '\0'}, NULL, 16) : (uint8_t)*shown;
        needle__buf_byte(&bytes, byte);
        shown += escaped ? 4 : 1;
    }
    needle__base64_encode(needle__buf_bytes(&bytes), out);
    out->failed |= bytes.failed;
    needle__buf_release(&bytes);
}

/* A UUID is a 128-bit number with its first bit flipped. */
static void spell_uuid(const json_t *number, const needle__field *field, needle__buf *out)
{
    uint64_t halves[] = {htobe64((uint64_t)strtoll(text_of(number, "upper"), NULL, 10) ^ 1ULL << 63),
                         htobe64(strtoull(text_of(number, "lower"), NULL, 10))};
    needle__column column = needle__scalar_column(field, (const uint8_t *)halves);
    char text[NEEDLE__SCALAR_TEXT];
    needle__buf_append(out, text, (size_t)(needle__put_scalar(text, &column, 0) - text));
}

/* The value has the column's own type, or DuckDB would have cast one of the two. False for a type whose equal
 * values may be different keys, or that is not worth spelling. */
static bool spell_key(const json_t *value, const needle__field *field, needle__buf *out)
{
    const json_t *content = json_object_get(value, "value");
    if (json_is_string(content) && (is_integer(field) || field->type == NEEDLE__UTF8))
        needle__buf_append(out, json_string_value(content), json_string_length(content));
    else if (json_is_string(content) && (field->type == NEEDLE__BINARY || field->type == NEEDLE__FIXED))
        spell_blob(json_string_value(content), out);
    else if (json_object_get(content, "lower") && field->type == NEEDLE__UUID)
        spell_uuid(content, field, out);
    else
        return false;
    return !out->failed;
}

static rows key_equals(const json_t *value, const needle__field *field)
{
    rows found = NEEDLE__DUCK_ALL_ROWS;
    needle__buf text = {0};
    if (spell_key(value, field, &text) && needle__buf_sized(&found.keys, text.data, text.size)) {
        found.by = NEEDLE__WIRE_PRUNE_KEYS;
        found.key_count = 1;
    }
    needle__buf_release(&text);
    return found;
}

/* The nanoseconds in one unit of a value that the time column is compared with; 0 if that is unknown. */
static int64_t unit_ns(const json_t *value, const needle__duck_table *table)
{
    if (is_integer(&table->schema.children[table->facts.time]))
        return table->facts.time_unit_ns ? table->facts.time_unit_ns : MS_NS;
    if (has_type(value, "DATE"))
        return NEEDLE__DAY_SECONDS * 1000LL * MS_NS;
    if (has_type(value, "TIMESTAMP") || has_type(value, "TIMESTAMP WITH TIME ZONE"))
        return 1000;
    return has_type(value, "TIMESTAMP_NS") ? 1 : 0;
}

/* Leaves an end open if it lies beyond any date that is worth a bound. */
static int64_t floor_ms(__int128 ns, int64_t open_end)
{
    __int128 ms = ns / MS_NS - (ns % MS_NS < 0);
    return ms > INT64_MIN / 2048 && ms < INT64_MAX / 2048 ? (int64_t)ms : open_end;
}

/* The value covers one of its units, as a date covers a day of timestamps that are cast to dates. */
static rows time_compares(comparison how, const json_t *value, const needle__duck_table *table)
{
    const needle__field *column = &table->schema.children[table->facts.time];
    rows found = NEEDLE__DUCK_ALL_ROWS;
    const char *digits = text_of(value, "value");
    char *end;
    errno = 0;
    __int128 unit = unit_ns(value, table), first = strtoll(digits, &end, 10) * unit, last = first + unit - 1;
    if (unit == 0 || end == digits || *end || errno != 0)
        return found;
    int64_t rounding =
        column->type == NEEDLE__TIMESTAMP && column->scale == 3 ? MS_NS - 1 : 0; /* whole milliseconds */
    if (how >= EQUAL)
        found.since_ms = floor_ms((how == GREATER ? last + 1 : first) + rounding, INT64_MIN);
    if (how <= EQUAL)
        found.until_ms = floor_ms(how == LESS ? first - 1 : last, INT64_MAX);
    return found;
}

static bool is_column(const needle__field *field, const needle__duck_table *table, int64_t position)
{
    return position >= 0 && field == &table->schema.children[position];
}

/* Whether it is the time column, perhaps cast to a date or another timestamp. The time zone is UTC, so such a
 * cast can only cut the time of day off; but one of nanoseconds may round. */
static bool is_time(const json_t *expression, const needle__plan_output *input)
{
    const needle__duck_table *table = input->chain->table;
    const json_t *type = json_object_get(expression, "return_type");
    bool is_cast = needle__plan_says(expression, "type", "OPERATOR_CAST") &&
                   (needle__plan_says(type, "id", "DATE") || needle__plan_says(type, "id", "TIMESTAMP") ||
                    needle__plan_says(type, "id", "TIMESTAMP WITH TIME ZONE"));
    const needle__plan_column *referred =
        needle__plan_referred(is_cast ? needle__plan_operand(expression, 0) : expression, input);
    if (!referred || referred->among || !is_column(referred->column, table, table->facts.time))
        return false;
    return !is_cast || (referred->column->type == NEEDLE__TIMESTAMP && referred->column->scale <= 6);
}

/* The rows for which `subject how constant` may hold. */
static rows compares(const json_t *subject, comparison how, const json_t *constant,
                     const needle__plan_output *input)
{
    const needle__duck_table *table = input->chain->table;
    const needle__plan_column *referred = needle__plan_referred(subject, input);
    const json_t *value = json_object_get(constant, "value");
    rows found = NEEDLE__DUCK_ALL_ROWS;
    if (!needle__plan_says(constant, "type", "VALUE_CONSTANT") ||
        !json_is_false(json_object_get(value, "is_null")))
        return found;
    if (how == EQUAL && referred && !referred->among && is_column(referred->column, table, table->facts.key))
        intersect(&found, key_equals(value, referred->column));
    if (is_time(subject, input))
        intersect(&found, time_compares(how, value, table));
    return found;
}

static rows is_listed(const needle__field *column, const json_t *values, const needle__duck_table *table)
{
    if (!is_column(column, table, table->facts.key) || !json_is_array(values))
        return NEEDLE__DUCK_ALL_ROWS;
    rows found = no_rows();
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        if (!json_is_true(json_object_get(value, "is_null")))
            unite(&found, key_equals(value, column));
    }
    return found;
}

static comparison comparison_of(const json_t *expression)
{
    static const char *const types[] = {[LESS] = "COMPARE_LESSTHAN",
                                        [AT_MOST] = "COMPARE_LESSTHANOREQUALTO",
                                        [EQUAL] = "COMPARE_EQUAL",
                                        [AT_LEAST] = "COMPARE_GREATERTHANOREQUALTO",
                                        [GREATER] = "COMPARE_GREATERTHAN"};
    for (comparison how = LESS; how < OTHER; how++) {
        if (needle__plan_says(expression, "type", types[how]))
            return how;
    }
    return needle__plan_says(expression, "type", "COMPARE_NOT_DISTINCT_FROM") ? EQUAL : OTHER;
}

static bool excludes(const json_t *between, const char *flag)
{
    const json_t *data = json_object_get(between, "function_data");
    return json_is_false(json_object_get(data ? data : between, flag));
}

static bool is_null(const json_t *expression)
{
    return needle__plan_says(expression, "type", "VALUE_CONSTANT") &&
           json_is_true(json_object_get(json_object_get(expression, "value"), "is_null"));
}

/* `column IN [...]`, which DuckDB 1.5 leaves as a function. */
static bool tests_list(const json_t *condition, const needle__plan_output *input)
{
    const json_t *list = needle__plan_operand(condition, 0);
    const needle__plan_column *tested = needle__plan_referred(needle__plan_operand(condition, 1), input);
    return (needle__plan_says(condition, "name", "contains") ||
            needle__plan_says(condition, "name", "list_contains")) &&
           needle__plan_says(list, "type", "VALUE_CONSTANT") &&
           has_type(json_object_get(list, "value"), "LIST") && tested && !tested->among;
}

/* The rows for which a condition may be true. */
static rows satisfying(const json_t *condition, const needle__plan_output *input)
{
    const json_t *first = needle__plan_operand(condition, 0), *second = needle__plan_operand(condition, 1),
                 *next;
    const needle__plan_column *mark = needle__plan_referred(condition, input);
    comparison how = comparison_of(condition);
    rows found = NEEDLE__DUCK_ALL_ROWS;
    bool compares_null =
        how != OTHER && is_null(second) && !needle__plan_says(condition, "type", "COMPARE_NOT_DISTINCT_FROM");
    if (is_null(condition) || compares_null) {
        found = no_rows();
    } else if (mark && mark->among) {
        found = is_listed(mark->column, mark->among, input->chain->table);
    } else if (how != OTHER) {
        intersect(&found, compares(first, how, second, input));
        intersect(&found, compares(second, GREATER - how, first, input));
    } else if (needle__plan_says(condition, "type", "COMPARE_BETWEEN")) {
        const json_t *third = needle__plan_operand(condition, 2);
        intersect(&found, compares(first, excludes(condition, "lower_inclusive") ? GREATER : AT_LEAST, second,
                                   input));
        intersect(&found,
                  compares(first, excludes(condition, "upper_inclusive") ? LESS : AT_MOST, third, input));
    } else if (needle__plan_says(condition, "type", "CONJUNCTION_AND")) {
        for (size_t i = 0; (next = needle__plan_operand(condition, i)); i++)
            intersect(&found, satisfying(next, input));
    } else if (first && needle__plan_says(condition, "type", "CONJUNCTION_OR")) {
        found = no_rows();
        for (size_t i = 0; (next = needle__plan_operand(condition, i)); i++)
            unite(&found, satisfying(next, input));
    } else if (tests_list(condition, input)) {
        const json_t *list = json_object_get(json_object_get(first, "value"), "value");
        found = is_listed(needle__plan_referred(second, input)->column, json_object_get(list, "children"),
                          input->chain->table);
    } else if (second && needle__plan_says(condition, "type", "COMPARE_IN")) {
        found = no_rows();
        for (size_t i = 1; (next = needle__plan_operand(condition, i)); i++)
            unite(&found, is_null(next) ? no_rows() : compares(first, EQUAL, next, input));
    }
    return found;
}

static void apply_condition(const json_t *condition, const needle__plan_output *input)
{
    intersect(&input->chain->rows, satisfying(condition, input));
    needle__duck_join_keys_note_condition(condition, input);
}

static rows equals_any(const needle__plan_column *listed, const needle__field *key)
{
    rows found = no_rows();
    for (size_t i = 0; i < listed->value_count; i++) {
        const json_t *value = listed->values[i];
        if (!json_is_true(json_object_get(value, "is_null")))
            unite(&found, key_equals(value, key));
    }
    return found;
}

/* The only cast that is followed is from one integer to another, which changes no value. */
static void apply_match(needle__plan_walk *walk, const needle__plan_match *match)
{
    needle__plan_scan *pruned = match->pruned.chain;
    const needle__plan_column *key = needle__plan_referred(match->key, &match->pruned);
    if (!key || key->among || !is_column(key->column, pruned->table, pruned->table->facts.key))
        return;
    const json_t *uncast = needle__plan_operand(match->value, 0);
    bool is_cast = is_integer(key->column) && needle__plan_says(match->value, "type", "OPERATOR_CAST") &&
                   needle__plan_is_integer(json_object_get(uncast, "return_type"));
    const needle__plan_column *other = needle__plan_referred(is_cast ? uncast : match->value, &match->other);
    if (!other || other->among)
        return;
    if (match->other.is_listed && other->values)
        intersect(&pruned->rows, equals_any(other, key->column));
    else if (match->other.chain && other->column)
        intersect(&pruned->rows,
                  needle__duck_join_keys_read(walk->connection, match->other.chain, other->column, pruned));
}

/* The optimizer may copy a reference, which must then give the rows of every copy. */
static void add_scan(needle__duck_prunings *prunings, needle__plan_scan *scan)
{
    needle__buf_release(&scan->filter);
    if (scan->reference < 0 || (size_t)scan->reference >= prunings->count) {
        needle__buf_release(&scan->rows.keys);
        return;
    }
    needle__duck_pruning *pruning = &prunings->items[scan->reference];
    if (pruning->table)
        unite(&pruning->rows, scan->rows);
    else
        *pruning = (needle__duck_pruning){scan->table, scan->rows};
}

needle__duck_prunings needle__duck_prunings_find(duck_connection *connection,
                                                 const needle__duck_statement *statement)
{
    needle__duck_prunings prunings = {0};
    needle__plan_walk walk = {
        .on_condition = apply_condition, .on_match = apply_match, .connection = connection};
    json_t *plan = needle__duck_plan(connection, statement, true, &prunings.count);
    prunings.items = needle__calloc(prunings.count, sizeof *prunings.items);
    if (!prunings.items)
        needle__lane_fail_for_memory();
    if (plan)
        needle__plan_follow(&walk, plan);
    for (needle__plan_scan *scan = walk.scans; scan; scan = scan->next)
        add_scan(&prunings, scan);
    needle__arena_release(&walk.arena);
    json_decref(plan);
    return prunings;
}

void needle__duck_prunings_release(needle__duck_prunings *prunings)
{
    for (size_t i = 0; i < prunings->count; i++)
        needle__buf_release(&prunings->items[i].rows.keys);
    free(prunings->items);
    *prunings = (needle__duck_prunings){0};
}
