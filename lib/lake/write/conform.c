#include "lake/write/conform.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/json_tokens.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "column/convert.h"
#include "column/scalar.h"
#include "column/text.h"
#include "lake/write/append.h"

static bool is_number(const needle__field *field)
{
    return field->type >= NEEDLE__INT && field->type <= NEEDLE__DECIMAL;
}

static bool is_instant(const needle__field *field)
{
    return field->type == NEEDLE__DATE || field->type == NEEDLE__TIMESTAMP;
}

static bool is_raw(const needle__field *field)
{
    return field->type == NEEDLE__BINARY || field->type == NEEDLE__FIXED;
}

static bool scalar_converts(const needle__field *from, const needle__field *to)
{
    if (from->type == to->type || needle__field_is_bytes(from))
        return true;
    if (from->type == NEEDLE__DURATION || from->type == NEEDLE__INTERVAL)
        return to->type == NEEDLE__UTF8;
    if (is_raw(from))
        return needle__field_is_bytes(to) || to->type == NEEDLE__UUID;
    if (is_number(from) && (to->type == NEEDLE__TIMESTAMP || to->type == NEEDLE__DURATION))
        return true;
    return (is_number(from) && is_number(to)) || (is_instant(from) && is_instant(to)) ||
           (from->type == NEEDLE__UUID && to->type == NEEDLE__BINARY);
}

static ptrdiff_t find(const needle__field *parent, const char *name)
{
    ptrdiff_t found = needle__field_find(parent, name);
    for (size_t i = 0; found < 0 && i < parent->child_count; i++) {
        if (strcasecmp(parent->children[i].name, name) == 0)
            found = (ptrdiff_t)i;
    }
    return found;
}

static bool converts(const needle__field *from, const needle__field *to)
{
    if (to->type == NEEDLE__STRUCT)
        return from->type == NEEDLE__STRUCT;
    if (to->type == NEEDLE__LIST)
        return from->type == NEEDLE__LIST || from->type == NEEDLE__MAP;
    return !needle__field_is_nested(from) && scalar_converts(from, to);
}

/* Whether column/convert.h does the work. Other values are spelled as text and parsed by the table's rules.
 */
static bool converts_without_text(const needle__field *from, const needle__field *to)
{
    if (is_number(from) || is_instant(from))
        return to->type != NEEDLE__DURATION;
    return to->type == NEEDLE__BINARY;
}

static needle_status refuse_type(const needle__field *from, const needle__field *to, needle_error *err)
{
    needle__buf text = {0};
    needle__field_describe(from, &text);
    needle__buf_text(&text, " cannot be stored as ");
    needle__field_describe(to, &text);
    if (is_number(from) && to->type == NEEDLE__DATE)
        needle__buf_text(&text,
                         ", since a number could count days from 1900 or from 1970; cast it to a date first");
    if (from->type == NEEDLE__DURATION)
        needle__buf_text(
            &text, ", which has no unit; declare the column as duration_ms, duration_us or duration_ns");
    needle__error_set(err, NEEDLE_EINVAL, "%s", needle__buf_string(&text));
    needle__buf_release(&text);
    return NEEDLE_EINVAL;
}

static needle_status check(const needle__input_rules *rules, const needle__field *from,
                           const needle__field *to, const char *path, needle_error *err);

static needle_status check_members(const needle__input_rules *rules, const needle__field *from,
                                   const needle__field *to, const char *path, needle_error *err)
{
    for (size_t i = 0; i < from->child_count; i++) {
        const needle__field *member = &from->children[i];
        ptrdiff_t target = find(to, member->name);
        if (target < 0 && !rules->ignore_unknown)
            return needle__field_missing(to, member->name, err);
        if (target < 0) {
            needle__input_warnings_add_ignored(rules->warnings, path,
                                               (needle_text){member->name, strlen(member->name)});
            continue;
        }
        const needle__field *wanted = &to->children[target];
        if (find(from, wanted->name) != (ptrdiff_t)i)
            return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is given twice", wanted->name);
        char inner[NEEDLE__IGNORED_NAME_BYTES];
        (void)snprintf(inner, sizeof inner, "%s%s%s", path, *path ? "." : "", wanted->name);
        if (check(rules, member, wanted, inner, err) != NEEDLE_OK)
            return needle__error_prefix(err, NEEDLE_EINVAL, "column \"%s\"", wanted->name);
    }
    return NEEDLE_OK;
}

/* Checks only names. A type that does not convert is refused with its first value. */
static needle_status check(const needle__input_rules *rules, const needle__field *from,
                           const needle__field *to, const char *path, needle_error *err)
{
    char inner[NEEDLE__IGNORED_NAME_BYTES];
    if (!needle__field_is_nested(to) || !converts(from, to))
        return NEEDLE_OK;
    if (to->type == NEEDLE__STRUCT)
        return check_members(rules, from, to, path, err);
    (void)snprintf(inner, sizeof inner, "%s[]", path);
    return check(rules, from->children, to->children, inner, err);
}

needle_status needle__conform_refuse_computed(const char *name, needle_error *err)
{
    return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is computed, so it cannot be given a value", name);
}

needle_status needle__conform_check(const needle__table_def *table, const needle__input_rules *rules,
                                    const needle__field *from, needle_error *err)
{
    for (size_t i = 0; table->computed_count > 0 && i < from->child_count; i++) {
        const char *name = from->children[i].name;
        ptrdiff_t stored = find(&table->stored, name); /* whose names may be those of a logical table */
        ptrdiff_t column =
            stored < 0 ? find(&table->schema, name)
                       : needle__field_pair(&table->schema, &table->stored.children[stored], NEEDLE__BY_ID);
        if (column >= 0 && !needle__column_is_given(&table->columns[column]))
            return needle__conform_refuse_computed(name, err);
    }
    return check(rules, from, &table->stored, "", err);
}

static needle_status inexact(const needle__column *from, size_t row, const needle__field *to,
                             needle_error *err)
{
    needle__buf value = {0}, type = {0};
    needle__text_json(from, row, &value);
    needle__field_describe(to, &type);
    needle__error_set(err, NEEDLE_EINVAL, "%.100s cannot be held exactly as %s", needle__buf_string(&value),
                      needle__buf_string(&type));
    needle__buf_release(&value);
    needle__buf_release(&type);
    return NEEDLE_EINVAL;
}

/* Each function from here on that returns NEEDLE_EINVAL sets *row to the row of `from` that caused it. */
static needle_status append_converted(needle__column *column, const needle__column *from, size_t *row,
                                      needle_error *err)
{
    NEEDLE__TRY(needle__convert_values(column, from, row, err));
    return *row < from->length ? inexact(from, *row, column->field, err) : NEEDLE_OK;
}

/* Appends numbers to a column that counts time since 1970, in the unit that the rules give. */
static needle_status append_times(const needle__input_rules *rules, needle__column *column,
                                  const needle__column *from, size_t *row, needle_error *err)
{
    needle__epoch_unit unit = needle__input_rules_time_unit(rules, column->field);
    size_t width = column->field->width, start = column->data.size;
    bool plain = from->field->type == NEEDLE__INT && from->field->width <= width;
    if (!needle__buf_zeros(&column->data, from->length * width))
        return needle__no_memory(err);
    for (*row = 0; *row < from->length; ++*row) {
        uint8_t *out = column->data.data + start + *row * width;
        if (needle__column_is_null(from, *row))
            continue;
        int64_t number = plain ? needle__column_int(from, *row) : 0;
        if (plain && needle__input_rules_take_as_is(rules, unit, number)) {
            memcpy(out, &number, width);
            continue;
        }
        char text[NEEDLE__SCALAR_TEXT];
        needle_text spelled = {text, (size_t)(needle__put_scalar(text, from, *row) - text)};
        bool is_plain_number;
        NEEDLE__TRY(needle__input_rules_read_time(rules, column->field, spelled, &is_plain_number, out, err));
        if (!is_plain_number)
            return inexact(from, *row, column->field, err);
    }
    return NEEDLE_OK;
}

/* Parses one value as text. Binary values count as text too, except for the 16 bytes of a UUID. */
static needle_status append_spelled(const needle__input_rules *rules, needle__column *column,
                                    const needle__column *from, size_t row, needle__scalar_room *room,
                                    needle_error *err)
{
    const needle__field *to = column->field;
    if (needle__column_is_null(from, row))
        return needle__column_append_nulls(column, 1, err);
    needle__bytes value = needle__column_value(from, row);
    char text[NEEDLE__SCALAR_TEXT];
    if (from->field->type < NEEDLE__UTF8 ||
        from->field->type == NEEDLE__INTERVAL) /* by way of its spelling */
        value = (needle__bytes){(const uint8_t *)text, (size_t)(needle__put_scalar(text, from, row) - text)};
    needle_text spelled = {(const char *)value.next, value.left};
    if (to->type == NEEDLE__UUID && is_raw(from->field) && value.left == to->width)
        return needle__column_append_value(column, value, 1, err);
    if (is_raw(from->field) && !needle__utf8_valid(value.next, value.left))
        return inexact(from, row, to, err);
    if (needle__append_may_be_dashless_date(to, spelled))
        return needle__append_refuse_dashless_date(spelled, err);
    return needle__append_text(column, spelled, rules, room, err);
}

static needle_status append_all_spelled(const needle__input_rules *rules, needle__column *column,
                                        const needle__column *from, size_t *row, needle_error *err)
{
    needle__scalar_room room = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < from->length; i++) {
        *row = i;
        st = append_spelled(rules, column, from, i, &room, err);
    }
    needle__buf_release(&room.spill);
    return st;
}

/* An Arrow string may hold any bytes, and readers of the parts fail on text that is not UTF-8. */
static needle_status check_utf8(const needle__column *from, size_t *row, needle_error *err)
{
    const int32_t *offsets = needle__column_offsets(from);
    size_t size = (size_t)offsets[from->length];
    bool is_valid = size == 0 || needle__utf8_valid(from->data.data, size);
    for (size_t i = 0; is_valid && i < from->length; i++) /* no value may start inside a character */
        is_valid = (size_t)offsets[i] == size || (from->data.data[offsets[i]] & 0xc0) != 0x80;
    for (*row = 0; !is_valid && *row < from->length; ++*row) {
        needle__bytes value = needle__column_value(from, *row);
        if (!needle__column_is_null(from, *row) && value.left > 0 &&
            !needle__utf8_valid(value.next, value.left))
            return needle__fail(err, NEEDLE_EINVAL, "the text is not UTF-8");
    }
    return NEEDLE_OK;
}

/* Other readers of the parts fail on a json column that holds anything else. */
static needle_status check_json(const needle__column *from, size_t *row, needle_error *err)
{
    for (*row = 0; *row < from->length; ++*row) {
        if (needle__column_is_null(from, *row))
            continue;
        needle__bytes value = needle__column_value(from, *row);
        needle__json_cursor in = {.next = (const char *)value.next,
                                  .end = (const char *)value.next + value.left};
        bool valid = needle__json_skip(&in) && needle__json_peek(&in) == 0 && in.next == in.end;
        needle_status st = needle__buf_status(&in.unescaped, err);
        needle__buf_release(&in.unescaped);
        NEEDLE__TRY(st);
        if (!valid)
            return needle__fail(err, NEEDLE_EINVAL, "not JSON: %s",
                                in.why ? in.why : "text follows the value");
    }
    return NEEDLE_OK;
}

static needle_status append(const needle__input_rules *rules, needle__column *column,
                            const needle__column *from, size_t *row, needle_error *err);

static needle_status append_members(const needle__input_rules *rules, needle__column *column,
                                    const needle__column *from, size_t *row, needle_error *err)
{
    for (size_t i = 0; i < column->field->child_count; i++) {
        needle__column *child = &column->children[i];
        ptrdiff_t source = find(from->field, child->field->name);
        if (source >= 0 && find(column->field, from->field->children[source].name) != (ptrdiff_t)i)
            source = -1; /* that one belongs to a field whose name differs only in case */
        needle_status st = source < 0 ? needle__column_append_nulls(child, from->length, err)
                                      : append(rules, child, &from->children[source], row, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "column \"%s\"", child->field->name);
    }
    return NEEDLE_OK;
}

static needle_status append_items(const needle__input_rules *rules, needle__column *column,
                                  const needle__column *from, size_t *row, needle_error *err)
{
    const int32_t *offsets = needle__column_offsets(from);
    NEEDLE__TRY(needle__column_append_offsets(column, from, err));
    size_t item = 0;
    needle_status st = append(rules, column->children, from->children, &item, err);
    for (*row = 0; st != NEEDLE_OK && *row + 1 < from->length && (size_t)offsets[*row + 1] <= item;)
        ++*row;
    return st;
}

static needle_status append(const needle__input_rules *rules, needle__column *column,
                            const needle__column *from, size_t *row, needle_error *err)
{
    const needle__field *to = column->field;
    if (from->null_count == from->length)
        return needle__column_append_nulls(column, from->length, err);
    if (!converts(from->field, to)) {
        for (*row = 0; needle__column_is_null(from, *row);)
            ++*row;
        return refuse_type(from->field, to, err);
    }
    if (needle__field_is_text(from->field) && needle__field_is_text(to))
        NEEDLE__TRY(check_utf8(from, row, err));
    if (to->type == NEEDLE__JSON)
        NEEDLE__TRY(check_json(from, row, err));
    if (to->type == NEEDLE__STRUCT)
        NEEDLE__TRY(append_members(rules, column, from, row, err));
    else if (to->type == NEEDLE__LIST)
        NEEDLE__TRY(append_items(rules, column, from, row, err));
    else if (is_number(from->field) && needle__input_rules_time_unit(rules, to))
        NEEDLE__TRY(append_times(rules, column, from, row, err));
    else if (needle__field_same(from->field, to, NEEDLE__BY_NAME))
        return needle__column_append_slice(column, from, 0, from->length, err);
    else if (converts_without_text(from->field, to))
        NEEDLE__TRY(append_converted(column, from, row, err));
    else
        return append_all_spelled(rules, column, from, row, err);
    return needle__column_commit_bits(column, from->null_count ? from->validity.data : NULL, 0, from->length,
                                      err);
}

static needle_status check_key(const needle__table_def *table, size_t position, const needle__column *batch,
                               size_t *row, needle_error *err)
{
    const needle__field *field = &table->schema.children[position];
    const needle__column *keys = &batch->children[needle__field_pair(batch->field, field, NEEDLE__BY_ID)];
    if (keys->null_count == 0 || table->columns[position].kind != NEEDLE__COLUMN_PLAIN)
        return NEEDLE_OK;
    for (*row = 0; !needle__column_is_null(keys, *row);)
        ++*row;
    return needle__fail(err, NEEDLE_EINVAL, "column \"%s\": a key cannot be null or missing", field->name);
}

needle_status needle__conform(const needle__table_def *table, const needle__input_rules *rules,
                              const needle__column *from, uint64_t rows_before, needle__column *out,
                              needle_error *err)
{
    size_t row = 0;
    needle__column_clear(out);
    needle_status st = append(rules, out, from, &row, err);
    if (st == NEEDLE_OK)
        st = check_key(table, table->packing_key, out, &row, err);
    if (st == NEEDLE_OK)
        st = check_key(table, table->lookup_key, out, &row, err);
    return st == NEEDLE_EINVAL ? needle__error_prefix(err, st, "row %" PRIu64, rows_before + row + 1) : st;
}
