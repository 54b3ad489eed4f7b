#include "lake/write/computed_columns.h"

#include <inttypes.h>

#include "column/epoch.h"
#include "expr/expr.h"

static needle_status prepare(needle__computed_columns *c, const needle__table_def *table, needle_error *err)
{
    size_t count = table->schema.child_count;
    if (c->count > 0)
        return NEEDLE_OK;
    c->results = needle__arena_alloc(&c->arena, 2 * count, sizeof(needle__column *));
    c->slices = needle__arena_alloc(&c->arena, 3 * count, sizeof *c->slices);
    if (!c->results || !c->slices)
        return needle__no_memory(err);
    c->inputs = c->results + count;
    c->computed = c->slices + count;
    c->merged = c->computed + count;
    c->count = count;
    return NEEDLE_OK;
}

static needle_status empty(needle__column *column, const needle__field *field, needle_error *err)
{
    if (!column->field)
        return needle__column_init(column, field, err);
    needle__column_clear(column);
    return NEEDLE_OK;
}

static needle_status fill_nulls(const needle__column *given, const needle__column *computed,
                                needle__column *out, needle_error *err)
{
    for (size_t first = 0, end = 0; first < given->length; first = end) {
        bool null = needle__column_is_null(given, first);
        while (end < given->length && needle__column_is_null(given, end) == null)
            end++;
        NEEDLE__TRY(needle__column_append_slice(out, null ? computed : given, first, end - first, err));
    }
    return NEEDLE_OK;
}

static needle_status refuse(const needle__field *visible, const needle__field *field,
                            const needle__expr_failure *failure, needle_error *err)
{
    ptrdiff_t seen = needle__field_pair(visible, field, NEEDLE__BY_ID);
    if (seen < 0)
        return needle__fail(err, NEEDLE_EINVAL, "%s cannot be computed from this row",
                            field->id < 0 ? "a view of the table" : "a hidden column");
    return needle__fail(
        err, NEEDLE_EINVAL,
        "column \"%s\" cannot be computed: %s; for null instead, declare it with TRY or TRY_CAST",
        visible->children[seen].name, failure->why);
}

/* Retention goes by the time column, and would take seconds for the first weeks of 1970. */
static needle_status check_unit(const needle__field *visible, const needle__column *times,
                                const needle__column *given, size_t *row, needle_error *err)
{
    for (size_t i = 0; i < times->length; i++) {
        if (needle__column_is_null(times, i) || (given && !needle__column_is_null(given, i)))
            continue;
        int64_t number = needle__column_int(times, i);
        needle__epoch_unit likelier = needle__epoch_likelier(number, NEEDLE__EPOCH_MS);
        if (likelier == NEEDLE__EPOCH_NONE)
            continue;
        *row = i;
        if (needle__field_pair(visible, times->field, NEEDLE__BY_ID) < 0)
            return refuse(visible, times->field, NULL, err);
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the time column counts milliseconds since 1970, but its expression gives %" PRId64
            ", which looks like the unit \"%s\"; convert it in the input or the expression, "
            "since --epoch-unit does not apply to computed values",
            number, needle__epoch_name(likelier));
    }
    return NEEDLE_OK;
}

static needle_status compute(needle__computed_columns *c, const needle__table_def *table,
                             const needle__field *visible, size_t column, size_t rows, size_t *failed_row,
                             needle_error *err)
{
    const needle__expr *expr = table->columns[column].expression;
    const needle__field *field = &table->schema.children[column];
    const needle__column *given =
        table->columns[column].kind == NEEDLE__COLUMN_DEFAULT ? c->results[column] : NULL;
    if (given && given->null_count == 0)
        return NEEDLE_OK;
    for (size_t i = 0; i < expr->input_count; i++)
        c->inputs[i] = c->results[expr->inputs[i]];
    NEEDLE__TRY(empty(&c->computed[column], field, err));
    needle__expr_failure failure;
    failure.excused = given;
    failure.found = false;
    NEEDLE__TRY(
        needle__expr_check(expr, c->inputs, rows, &c->computed[column], visible ? &failure : NULL, err));
    if (failure.found) {
        *failed_row = failure.row;
        return refuse(visible, field, &failure, err);
    }
    if (visible && (ptrdiff_t)column == table->time && field->type == NEEDLE__INT)
        NEEDLE__TRY(check_unit(visible, &c->computed[column], given, failed_row, err));
    c->results[column] = &c->computed[column];
    if (!given || given->null_count == rows)
        return NEEDLE_OK;
    c->results[column] = &c->merged[column];
    NEEDLE__TRY(empty(&c->merged[column], field, err));
    return fill_nulls(given, &c->computed[column], &c->merged[column], err);
}

static needle_status check_key(const needle__computed_columns *c, size_t column, size_t *row,
                               needle_error *err)
{
    const needle__column *keys = c->results[column];
    if (keys->null_count == 0)
        return NEEDLE_OK;
    for (*row = 0; !needle__column_is_null(keys, *row);)
        ++*row;
    return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is a key, and its expression gives null",
                        keys->field->name);
}

/* Swaps a computed column into the batch. The column that it replaces is reused for the next batch. */
static void hand_over(needle__computed_columns *c, size_t column, needle__column *target)
{
    needle__column *own =
        c->results[column] == &c->merged[column] ? &c->merged[column] : &c->computed[column];
    needle__column room = *target;
    if (c->results[column] == target)
        return;
    *target = *own;
    *own = room;
    own->field = target->field; /* the batch may know the column by another name */
    target->field = room.field;
}

needle_status needle__computed_columns_fill_batch(needle__computed_columns *c, const needle__table_def *table,
                                                  const needle__field *visible, needle__column *batch,
                                                  size_t *row, needle_error *err)
{
    if (table->computed_count == 0 || batch->length == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(prepare(c, table, err));
    for (size_t i = 0; i < c->count; i++) {
        const needle__column_def *def = &table->columns[i];
        c->results[i] = def->kind == NEEDLE__COLUMN_ALIAS ? NULL : &batch->children[def->stored];
    }
    for (size_t i = 0; i < table->computed_count; i++) {
        if (table->columns[table->computed[i]].tested)
            NEEDLE__TRY(compute(c, table, visible, table->computed[i], batch->length, row, err));
    }
    NEEDLE__TRY(check_key(c, table->packing_key, row, err));
    NEEDLE__TRY(check_key(c, table->lookup_key, row, err));
    for (size_t i = 0; i < table->computed_count; i++) {
        const needle__column_def *def = &table->columns[table->computed[i]];
        if (def->kind != NEEDLE__COLUMN_ALIAS)
            hand_over(c, table->computed[i], &batch->children[def->stored]);
    }
    return NEEDLE_OK;
}

static bool is_wanted(const needle__computed_columns *c, const needle__column_def *def)
{
    return def->checked || (c->row_by_row && def->tested);
}

needle_status needle__computed_columns_fill_row(needle__computed_columns *c, const needle__table_def *table,
                                                const needle__field *visible, const needle__column *batch,
                                                size_t row, needle_error *err)
{
    NEEDLE__TRY(prepare(c, table, err));
    for (size_t i = 0; i < c->count; i++) {
        const needle__column_def *def = &table->columns[i];
        if (!is_wanted(c, def) || !needle__column_is_given(def))
            continue;
        NEEDLE__TRY(empty(&c->slices[i], &table->schema.children[i], err));
        NEEDLE__TRY(needle__column_append_slice(&c->slices[i], &batch->children[def->stored], row, 1, err));
        c->results[i] = &c->slices[i];
    }
    for (size_t i = 0; i < table->computed_count; i++) {
        if (is_wanted(c, &table->columns[table->computed[i]]))
            NEEDLE__TRY(compute(c, table, visible, table->computed[i], 1, &row, err));
    }
    return NEEDLE_OK;
}

void needle__computed_columns_release(needle__computed_columns *c)
{
    for (size_t i = 0; i < 3 * c->count; i++)
        needle__column_release(&c->slices[i]);
    needle__arena_release(&c->arena);
    *c = (needle__computed_columns){0};
}
