#include "lake/publish/left_out.h"

#include "expr/expr.h"
#include "parquet/scan.h"

/* Whether the file holds the column, or any column that it is computed from, with a narrower type. */
static bool has_drifted(const needle__table_def *table, const needle__field *file, size_t column)
{
    const needle__field *wanted = &table->schema.children[column];
    const needle__column_def *def = &table->columns[column];
    ptrdiff_t at = needle__field_pair(file, wanted, NEEDLE__BY_ID);
    bool drifted = at >= 0 && !needle__field_same(&file->children[at], wanted, NEEDLE__BY_ID);
    for (size_t i = 0; !drifted && def->expression && !def->orders && i < def->expression->input_count; i++)
        drifted = has_drifted(table, file, def->expression->inputs[i]);
    return drifted;
}

/* The rule is that of choose_computed() in the binding of a query. */
static bool is_computed_on_read(const needle__table_def *table, const needle__field *file, size_t column)
{
    return needle__field_pair(file, &table->schema.children[column], NEEDLE__BY_ID) < 0 ||
           (table->columns[column].kind == NEEDLE__COLUMN_MATERIALIZED && has_drifted(table, file, column));
}

static bool any_in_doubt(const needle__table_def *table, const bool *suspects, const bool *left_out)
{
    for (size_t i = 0; i < table->schema.child_count; i++) {
        if (suspects[i] && !left_out[i])
            return true;
    }
    return false;
}

needle_status needle__left_out_find(const needle_lake *lake, const needle__table_def *table,
                                    const needle__published_parts *parts, const bool *suspects,
                                    bool *left_out, const needle__control *control, needle_error *err)
{
    for (size_t p = 0; p < parts->count && any_in_doubt(table, suspects, left_out); p++) {
        needle__scan *scan;
        needle__identity identity = needle__identity_of_size(parts->items[p].size);
        NEEDLE__TRY(needle__control_check(control, err));
        NEEDLE__TRY(needle__scan_open(lake->store, parts->items[p].uri, &identity, control, &scan, err));
        for (size_t i = 0; i < table->schema.child_count; i++)
            left_out[i] |= suspects[i] && is_computed_on_read(table, &needle__scan_schema(scan)->root, i);
        needle__scan_close(scan);
    }
    return NEEDLE_OK;
}
