#include "ingest/rows/row_validator.h"

#include "base/memory.h"
#include "column/key.h"
#include "column/text.h"
#include "index/format/postings.h"
#include "ingest/rows/substring.h"
#include "lake/state/part_stats.h"
#include "lake/write/conform.h"

enum { SHOWN_BYTES = 100 };

/* In a pair, the first key's zero bytes are doubled, and two more end it. */
_Static_assert(3 * NEEDLE__LONGEST_KEY + 2 <= NEEDLE__MAX_KEY_BYTES, "the index must take any pair of keys");

static size_t stored_position(const needle__table_def *table, size_t column)
{
    return (size_t)needle__field_pair(&table->stored, &table->schema.children[column], NEEDLE__BY_ID);
}

static needle__row_validator_key key_of(const needle__table_def *table, size_t column, needle_text text,
                                        needle__bytes wanted)
{
    return (needle__row_validator_key){stored_position(table, column), column, text, wanted};
}

needle_status needle__row_validator_init(needle__row_validator *out, const needle__table_def *table,
                                         const needle__access *access, needle__input_rules rules,
                                         needle__arena *arena, needle_error *err)
{
    const needle__access all = {.schema = table->schema};
    const needle__access *a = access ? access : &all;
    bool windowed = table->time >= 0 && (table->past_window_ms > 0 || table->future_window_ms > 0);
    *out = (needle__row_validator){
        .table = table,
        .visible = a->schema,
        .names = (const char **)needle__arena_alloc(arena, table->stored.child_count, sizeof *out->names),
        .keys = {key_of(table, table->packing_key, a->tenant_text, a->tenant),
                 key_of(table, table->lookup_key, a->key_text, a->key)},
        .time = windowed ? (ptrdiff_t)stored_position(table, (size_t)table->time) : -1,
        .rules = needle__input_rules_of_table(rules, table)};
    if (!out->names)
        return needle__no_memory(err);
    for (size_t i = 0; i < table->stored.child_count; i++) {
        ptrdiff_t seen = needle__field_pair(&a->schema, &table->stored.children[i], NEEDLE__BY_ID);
        out->names[i] = seen < 0 ? NULL : a->schema.children[seen].name;
    }
    for (size_t i = 0; i < table->computed_count; i++) {
        const needle__column_def *def = &table->columns[table->computed[i]];
        out->computes |= def->checked;
        if (def->kind == NEEDLE__COLUMN_MATERIALIZED)
            out->names[def->stored] = NULL;
    }
    return NEEDLE_OK;
}

ptrdiff_t needle__row_validator_find_column(const needle__row_validator *validator, needle_text name)
{
    ptrdiff_t found = -1;
    for (size_t i = 0; i < validator->table->stored.child_count; i++) {
        if (!validator->names[i] || !needle__substring_is(validator->names[i], name))
            continue;
        if (memcmp(validator->names[i], name.data, name.size) == 0)
            return (ptrdiff_t)i;
        found = (ptrdiff_t)i;
    }
    return found;
}

needle_status needle__row_validator_unknown_column(const needle__row_validator *validator, needle_text name,
                                                   needle_error *err)
{
    if (needle__substring_is(NEEDLE__REASON_COLUMN, name))
        return NEEDLE_OK;
    if (validator->rules.ignore_unknown) {
        needle__input_warnings_add_ignored(validator->rules.warnings, NULL, name);
        return NEEDLE_OK;
    }
    for (size_t i = 0; i < validator->visible.child_count; i++) {
        if (needle__substring_is(validator->visible.children[i].name, name))
            return needle__conform_refuse_computed(validator->visible.children[i].name, err);
    }
    needle__buf names = {0};
    for (size_t i = 0; i < validator->table->stored.child_count; i++) {
        if (validator->names[i])
            needle__buf_printf(&names, "%s%s", names.size ? ", " : "", validator->names[i]);
    }
    needle__error_set(err, NEEDLE_EINVAL,
                      "the table has no column \"%.*s\"; add it, or ignore unknown columns. It has %s",
                      (int)NEEDLE__MIN(name.size, SHOWN_BYTES), name.data, needle__buf_string(&names));
    needle__buf_release(&names);
    return NEEDLE_EINVAL;
}

needle_status needle__row_validator_take_folders(needle__row_validator *validator, const char *path,
                                                 needle__arena *arena, needle_error *err)
{
    validator->folder_values = NULL;
    if (!path)
        return NEEDLE_OK;
    return needle__hive_values_parse(path, &validator->table->stored, validator->names, &validator->rules,
                                     arena, &validator->folder_values, err);
}

static needle_text scope_value(const needle__row_validator *validator, size_t column)
{
    for (size_t i = 0; i < NEEDLE__VALIDATED_KEY_COUNT; i++) {
        if (validator->keys[i].column == column && validator->keys[i].text.data)
            return validator->keys[i].text;
    }
    return (needle_text){0};
}

bool needle__row_validator_fills(const needle__row_validator *validator, size_t column)
{
    return needle__row_validator_has_folder(validator, column) || scope_value(validator, column).data;
}

needle_status needle__row_validator_fill(const needle__row_validator *validator, needle__column *batch,
                                         size_t column, size_t count, needle_error *err)
{
    needle__column *target = &batch->children[column];
    if (needle__row_validator_has_folder(validator, column)) {
        needle__bytes value = validator->folder_values[column].value;
        return value.next ? needle__column_append_value(target, value, count, err)
                          : needle__column_append_nulls(target, count, err);
    }
    needle_text own = scope_value(validator, column);
    return own.data ? needle__text_parse(target, own, count, err)
                    : needle__column_append_nulls(target, count, err);
}

static const char *shown_name(const needle__row_validator *validator, size_t column)
{
    ptrdiff_t seen =
        needle__field_pair(&validator->visible, &validator->table->stored.children[column], NEEDLE__BY_ID);
    return seen >= 0 ? validator->visible.children[seen].name : "(hidden)";
}

static needle_status check_key(const needle__row_validator *validator, const needle__row_validator_key *key,
                               const needle__column *column, size_t row, needle__buf *scratch,
                               needle_error *err)
{
    if (needle__column_is_null(column, row))
        return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is a key, and %s",
                            shown_name(validator, key->column),
                            validator->table->columns[key->position].expression ? "its expression gives null"
                                                                                : "needs a value");
    if (!needle__row_validator_key_fits(column, row))
        return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is a key, and may hold at most %d KiB",
                            shown_name(validator, key->column), NEEDLE__LONGEST_KEY >> 10);
    if (!key->text.data) {
        needle__input_warnings *warnings = validator->rules.warnings;
        if (column->field->type == NEEDLE__UTF8 && needle__is_padded(needle__column_value(column, row)) &&
            warnings)
            warnings->padded_keys = true;
        return NEEDLE_OK;
    }
    scratch->size = 0;
    needle__key_encode(&column, 1, row, scratch);
    NEEDLE__TRY(needle__buf_status(scratch, err));
    if (needle__bytes_compare(needle__buf_bytes(scratch), key->wanted) == 0)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EFORBIDDEN, "column \"%s\": only rows of \"%.*s\" may be written",
                        shown_name(validator, key->column), (int)NEEDLE__MIN(key->text.size, SHOWN_BYTES),
                        key->text.data);
}

static needle_status check_time(const needle__row_validator *validator, const needle__column *times,
                                size_t row, int64_t now_ms, needle__buf *scratch, needle_error *err)
{
    const needle__table_def *table = validator->table;
    int64_t ms = needle__part_stats_time_ms(times, row);
    bool old = table->past_window_ms > 0 && ms < now_ms - table->past_window_ms;
    if (!old && (table->future_window_ms == 0 || ms <= now_ms + table->future_window_ms))
        return NEEDLE_OK;
    scratch->size = 0;
    needle__text_format(times, row, scratch);
    return needle__fail(err, NEEDLE_EINVAL, "column \"%s\": %s is outside the table's time window (%s)",
                        shown_name(validator, (size_t)validator->time), needle__buf_string(scratch),
                        old ? "max_event_age" : "max_event_ahead");
}

needle_status needle__row_validator_check(const needle__row_validator *validator, const needle__column *batch,
                                          size_t row, int64_t now_ms, needle__buf *scratch,
                                          needle__computed_columns *computed_columns, needle_error *err)
{
    bool computed = validator->computes || computed_columns->row_by_row;
    if (computed) {
        NEEDLE__TRY(needle__computed_columns_fill_row(computed_columns, validator->table, &validator->visible,
                                                      batch, row, err));
        row = 0;
    }
    for (size_t i = 0; i < NEEDLE__VALIDATED_KEY_COUNT; i++) {
        const needle__row_validator_key *key = &validator->keys[i];
        if (i > 0 && key->column == validator->keys[0].column && !key->text.data)
            continue;
        const needle__column *keys =
            computed ? computed_columns->results[key->position] : &batch->children[key->column];
        NEEDLE__TRY(check_key(validator, key, keys, row, scratch, err));
    }
    if (validator->time < 0)
        return NEEDLE_OK;
    const needle__column *times =
        computed ? computed_columns->results[validator->table->time] : &batch->children[validator->time];
    return needle__column_is_null(times, row) ? NEEDLE_OK
                                              : check_time(validator, times, row, now_ms, scratch, err);
}
