#include "query/read/bind.h"

#include "base/hash.h"
#include "base/memory.h"
#include "catalog/table.h"
#include "column/names.h"
#include "expr/expr.h"

enum { FEW_COLUMNS = 64 }; /* to search one by one */

ptrdiff_t needle__shape_find(const needle__shape *shape, size_t column)
{
    for (size_t i = 0; i < shape->work.child_count; i++) {
        if (shape->columns[i] == column)
            return (ptrdiff_t)i;
    }
    return -1;
}

static size_t add_column(needle__shape *shape, size_t column)
{
    shape->columns[shape->work.child_count] = column;
    shape->work.children[shape->work.child_count] = shape->table->schema->children[column];
    return shape->work.child_count++;
}

static size_t find_or_add_column(needle__shape *shape, size_t column)
{
    ptrdiff_t found = needle__shape_find(shape, column);
    return found >= 0 ? (size_t)found : add_column(shape, column);
}

static needle_status find_asked(const needle__table *table, const char *name, size_t *out, needle_error *err)
{
    if (!name)
        return needle__fail(err, NEEDLE_EINVAL, "a column's name is NULL");
    const needle__field *schema = table->schema;
    bool plain = table->match == NEEDLE__BY_NAME;
    ptrdiff_t column = plain ? needle__name_find(schema, name) : needle__field_find(schema, name);
    *out = (size_t)column;
    return column >= 0 ? NEEDLE_OK : needle__field_missing(schema, name, err);
}

needle_status needle__columns_resolve(needle__arena *arena, const needle__table *table,
                                      const needle_query_options *options, needle__columns *out,
                                      needle_error *err)
{
    size_t *columns = needle__arena_alloc(arena, table->schema->child_count, sizeof *columns);
    if (!columns)
        return needle__no_memory(err);
    *out = (needle__columns){columns, 0};
    for (; options->column_count == 0 && out->count < table->schema->child_count; out->count++)
        columns[out->count] = out->count;
    for (size_t i = 0, column; i < options->column_count; i++) {
        const char *name = options->columns ? options->columns[i] : NULL;
        NEEDLE__TRY(find_asked(table, name, &column, err));
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (columns[earlier] == column)
                return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is asked for twice", name);
        }
        columns[out->count++] = column;
    }
    return NEEDLE_OK;
}

/* Gives a slot to every column that those asked for are computed from, in any file. */
static needle_status add_operands(needle__shape *shape, needle__arena *arena, needle_error *err)
{
    const needle__table_def *def = shape->table->computed;
    size_t count = def->schema.child_count;
    struct needle__operand *operands = needle__arena_alloc(arena, count, sizeof *operands);
    shape->operand_of = needle__arena_alloc(arena, shape->slot_count + count, sizeof *shape->operand_of);
    if (!operands || !shape->operand_of)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++)
        operands[i].slot = SIZE_MAX;
    for (size_t slot = 0; slot < shape->always_count; slot++) {
        size_t column = shape->columns[slot];
        if (column >= count || def->schema.children[column].id != shape->work.children[slot].id)
            column = (size_t)needle__field_pair(&def->schema, &shape->work.children[slot], NEEDLE__BY_ID);
        operands[column].slot = slot;
        shape->operand_of[slot] = column;
    }
    for (size_t i = def->computed_count; i-- > 0;) {
        const needle__column_def *column = &def->columns[def->computed[i]];
        if (operands[def->computed[i]].slot == SIZE_MAX || column->orders)
            continue;
        shape->operands = operands;
        for (size_t k = 0; k < column->expression->input_count; k++) {
            size_t input = column->expression->inputs[k];
            if (operands[input].slot != SIZE_MAX)
                continue;
            operands[input].slot = shape->slot_count++;
            shape->operand_of[operands[input].slot] = input;
            shape->work.children[operands[input].slot] = def->schema.children[input];
        }
    }
    return NEEDLE_OK;
}

needle_status needle__shape_init(needle__shape *shape, needle__arena *arena, const needle__table *table,
                                 needle__columns output, needle__columns others, bool needs_time,
                                 needle_error *err)
{
    size_t most = table->schema->child_count;
    size_t slots = most + (table->computed ? table->computed->schema.child_count : 0);
    *shape = (needle__shape){.table = table, .key_is_value = shape->key_is_value};
    shape->work = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    shape->work.children = needle__arena_alloc(arena, slots, sizeof *shape->work.children);
    shape->columns = needle__arena_alloc(arena, most, sizeof *shape->columns);
    shape->origins = needle__arena_alloc(arena, slots, sizeof *shape->origins);
    if (!shape->work.children || !shape->columns || !shape->origins)
        return needle__no_memory(err);

    for (size_t i = 0; i < output.count; i++)
        add_column(shape, output.items[i]);
    shape->output = shape->work;
    for (size_t i = 0; i < others.count; i++)
        find_or_add_column(shape, others.items[i]);
    shape->always_count = shape->work.child_count;

    if (needs_time) {
        shape->time = *table->time;
        shape->time.steps[0] = (uint32_t)find_or_add_column(shape, shape->time.steps[0]);
    }
    shape->slot_count = shape->work.child_count;
    return table->computed ? add_operands(shape, arena, err) : NEEDLE_OK;
}

/* Finds a file's columns. Where there are many it makes a hash table, if memory allows. */
typedef struct {
    const needle__field *root;
    needle__match match;
    uint32_t *slots; /* a column's position plus 1, or 0; twice as many as columns */
} finder;

/* The slot of the column that pairs with `wanted` or is named like it, or the empty one where it would be. */
static uint32_t *find_slot(const finder *f, const needle__field *wanted)
{
    bool by_id = f->match == NEEDLE__BY_ID;
    for (uint64_t hash = by_id ? needle__hash(&wanted->id, sizeof wanted->id, 0)
                               : needle__name_hash(wanted->name);
         ; hash++) {
        uint32_t *slot = &f->slots[hash % (f->root->child_count * 2)];
        if (*slot == 0)
            return slot;
        const needle__field *own = &f->root->children[*slot - 1];
        if (by_id ? needle__field_pairs(own, wanted, f->match) : needle__name_alike(own->name, wanted->name))
            return slot;
    }
}

static ptrdiff_t find_column(finder *f, const needle__field *wanted)
{
    if (!f->slots && f->root->child_count > FEW_COLUMNS) {
        f->slots = needle__calloc(f->root->child_count * 2, sizeof *f->slots);
        for (size_t i = f->root->child_count; f->slots && i > 0; i--) {
            const needle__field *column = &f->root->children[i - 1];
            if (f->match == NEEDLE__BY_NAME || column->has_id)
                *find_slot(f, column) = (uint32_t)i;
        }
    }
    return f->slots ? (ptrdiff_t)*find_slot(f, wanted) - 1 : needle__field_pair(f->root, wanted, f->match);
}

/* Finds a column of plain files. The hash table only rules out, or proposes an equal name. */
static ptrdiff_t find_named(finder *f, const needle__field *table, size_t column)
{
    const needle__field *root = f->root, *wanted = &table->children[column];
    if (column < root->child_count && strcmp(root->children[column].name, wanted->name) == 0)
        return (ptrdiff_t)column;
    ptrdiff_t found = root->child_count > FEW_COLUMNS ? find_column(f, wanted) : -1;
    if (f->slots && (found < 0 || strcmp(root->children[found].name, wanted->name) == 0))
        return found;
    return needle__name_counterpart(root, table, column);
}

static needle__origin in_file(const finder *columns, ptrdiff_t found, const needle__field *wanted)
{
    if (found < 0)
        return (needle__origin){NEEDLE__FROM_NONE, 0};
    bool same = needle__field_same(&columns->root->children[found], wanted, columns->match);
    return (needle__origin){same ? NEEDLE__FROM_FILE : NEEDLE__FROM_CAST, (size_t)found};
}

static needle__origin find_origin(const needle__shape *shape, finder *columns, size_t column)
{
    const needle__table *table = shape->table;
    const needle__field *wanted = &table->schema->children[column];
    /* One key stands for both zeros of a float, and for every NaN. */
    bool spelled_exactly = wanted->type != NEEDLE__FLOAT && !needle__key_has_first_unit(wanted);
    for (size_t k = 0; shape->key_is_value && spelled_exactly && k < table->key_count; k++) {
        if (table->keys[k].depth == 1 && table->keys[k].steps[0] == column)
            return (needle__origin){NEEDLE__FROM_KEY, k};
    }
    if (table->tenant && table->tenant->column == column && wanted->type != NEEDLE__FLOAT)
        return (needle__origin){NEEDLE__FROM_TENANT, 0};
    bool plain = table->match == NEEDLE__BY_NAME;
    return in_file(columns, plain ? find_named(columns, table->schema, column) : find_column(columns, wanted),
                   wanted);
}

/* A column is computed where the file lacks it. So is a materialized one that the file has from before a
 * widening, of itself or of what it reads, since the wider type may give another value. */
static void choose_computed(needle__shape *shape, finder *columns)
{
    const needle__table_def *def = shape->table->computed;
    for (size_t i = 0; i < def->schema.child_count; i++) {
        struct needle__operand *operand = &shape->operands[i];
        const needle__field *wanted = &def->schema.children[i];
        if (operand->slot == SIZE_MAX)
            continue;
        operand->origin = in_file(columns, find_column(columns, wanted), wanted);
        operand->drifted = operand->origin.kind == NEEDLE__FROM_CAST;
        operand->needed = operand->slot < shape->always_count;
    }
    for (size_t i = 0; i < def->computed_count; i++) {
        const needle__column_def *column = &def->columns[def->computed[i]];
        struct needle__operand *operand = &shape->operands[def->computed[i]];
        if (operand->slot == SIZE_MAX || column->orders)
            continue;
        for (size_t k = 0; k < column->expression->input_count; k++)
            operand->drifted |= shape->operands[column->expression->inputs[k]].drifted;
        if (operand->origin.kind == NEEDLE__FROM_NONE ||
            (column->kind == NEEDLE__COLUMN_MATERIALIZED && (operand->drifted || shape->table->recompute)))
            operand->origin = (needle__origin){NEEDLE__FROM_EXPRESSION, def->computed[i]};
    }
}

static void bind_operands(needle__shape *shape, finder *columns)
{
    const needle__table_def *def = shape->table->computed;
    choose_computed(shape, columns);
    for (size_t i = def->computed_count; i-- > 0;) {
        const needle__expr *expr = def->columns[def->computed[i]].expression;
        const struct needle__operand *operand = &shape->operands[def->computed[i]];
        for (size_t k = 0;
             operand->needed && operand->origin.kind == NEEDLE__FROM_EXPRESSION && k < expr->input_count; k++)
            shape->operands[expr->inputs[k]].needed = true;
    }
    for (size_t slot = 0; slot < shape->slot_count; slot++) {
        const struct needle__operand *operand = &shape->operands[shape->operand_of[slot]];
        if (slot >= shape->work.child_count)
            shape->origins[slot] = operand->needed ? operand->origin : (needle__origin){NEEDLE__UNUSED, 0};
        else if (slot < shape->always_count && operand->origin.kind == NEEDLE__FROM_EXPRESSION)
            shape->origins[slot] = operand->origin;
    }
}

const needle__origin *needle__shape_bind(needle__shape *shape, const needle__schema *schema)
{
    if (schema == shape->bound)
        return shape->origins;
    finder columns = {&schema->root, shape->table->match, NULL};
    for (size_t i = 0; i < shape->work.child_count; i++)
        shape->origins[i] = find_origin(shape, &columns, shape->columns[i]);
    if (shape->operands)
        bind_operands(shape, &columns);
    free(columns.slots);
    shape->bound = schema;
    return shape->origins;
}
