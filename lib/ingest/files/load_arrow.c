#include "ingest/files/load_arrow.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "column/arrow.h"
#include "column/text.h"
#include "ingest/files/json_file.h"
#include "lake/write/conform.h"
#include "source/directory/hive.h"

typedef struct {
    needle__load *load;
    needle__table_def renamed;
    needle__field schema;     /* of what is conformed: the input's known columns, then the added ones */
    size_t *sources;          /* for each of them, its position in the input, or if added in `stored` */
    size_t known;             /* how many come from the input */
    needle__column *borrowed; /* for each of them */
    needle__column added;     /* a batch of `stored` in which only the added columns have rows */
    needle__column batch;
    needle__buf scratch;
    needle__computed_columns computed_columns;
    needle__buf bad_text;
} converter;

static needle_status rename_columns(converter *c, needle_error *err)
{
    const needle__row_validator *validator = &c->load->validator;
    size_t count = validator->table->stored.child_count;
    needle__field *fields =
        needle__arena_copy(&c->load->arena, validator->table->stored.children, count * sizeof *fields);
    for (size_t i = 0; fields && i < count; i++) {
        char hidden[32];
        (void)snprintf(hidden, sizeof hidden, "(hidden %zu)", i);
        fields[i].name =
            validator->names[i] ? validator->names[i] : needle__arena_text(&c->load->arena, hidden);
        if (!fields[i].name)
            return needle__no_memory(err);
    }
    c->renamed = *validator->table;
    c->renamed.stored.children = fields;
    return fields ? NEEDLE_OK : needle__no_memory(err);
}

static void add_field(converter *c, const needle__field *field, size_t source)
{
    c->sources[c->schema.child_count] = source;
    c->schema.children[c->schema.child_count++] = *field;
}

static needle_status choose_columns(converter *c, const needle__field *from, needle_error *err)
{
    const needle__row_validator *validator = &c->load->validator;
    needle__arena *arena = &c->load->arena;
    size_t most = from->child_count + c->renamed.stored.child_count;
    bool *given = needle__arena_alloc(arena, c->renamed.stored.child_count, sizeof *given);
    c->schema = (needle__field){.name = "",
                                .type = NEEDLE__STRUCT,
                                .children = needle__arena_alloc(arena, most, sizeof(needle__field))};
    c->sources = needle__arena_alloc(arena, most, sizeof *c->sources);
    c->borrowed = needle__arena_alloc(arena, most, sizeof *c->borrowed);
    if (!given || !c->schema.children || !c->sources || !c->borrowed)
        return needle__no_memory(err);
    for (size_t i = 0; i < from->child_count; i++) {
        needle_text name = {from->children[i].name, strlen(from->children[i].name)};
        ptrdiff_t column = needle__row_validator_find_column(validator, name);
        if (column < 0) {
            NEEDLE__TRY(needle__row_validator_unknown_column(validator, name, err));
            continue;
        }
        if (needle__row_validator_has_folder(validator, (size_t)column))
            continue;
        if (given[column])
            return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" is given twice", validator->names[column]);
        given[column] = true;
        add_field(c, &from->children[i], i);
    }
    c->known = c->schema.child_count;
    for (size_t i = 0; i < c->renamed.stored.child_count; i++) {
        ptrdiff_t position =
            needle__field_pair(&c->renamed.schema, &c->renamed.stored.children[i], NEEDLE__BY_ID);
        if (!given[i] && needle__row_validator_fills(validator, i) &&
            needle__column_is_given(&c->renamed.columns[position]))
            add_field(c, &c->renamed.stored.children[i], i);
    }
    return needle__conform_check(&c->renamed, &validator->rules, &c->schema, err);
}

/* The added columns are conformed with the input's own, which applies the writer's unit of time to integers.
 * So a folder's integer is added as the folder spells it. */
static needle_status fill_added(converter *c, size_t column, size_t count, needle_error *err)
{
    const needle__row_validator *validator = &c->load->validator;
    needle__column *added = &c->added.children[column];
    if (needle__row_validator_has_folder(validator, column) && added->field->type == NEEDLE__INT &&
        validator->folder_values[column].text.data)
        return needle__hive_append(added, validator->folder_values[column].text, count, err);
    return needle__row_validator_fill(validator, &c->added, column, count, err);
}

static needle_status convert(converter *c, const needle__column *from, uint64_t before, needle_error *err)
{
    const needle__row_validator *validator = &c->load->validator;
    needle__column_clear(&c->added);
    for (size_t i = 0; i < c->schema.child_count; i++) {
        if (i >= c->known)
            NEEDLE__TRY(fill_added(c, c->sources[i], from->length, err));
        c->borrowed[i] = (i < c->known ? from : &c->added)->children[c->sources[i]];
    }
    needle__column rows = {.field = &c->schema, .length = from->length, .children = c->borrowed};
    NEEDLE__TRY(needle__conform(&c->renamed, &validator->rules, &rows, before, &c->batch, err));
    needle_status st = NEEDLE_OK;
    size_t row = 0;
    for (size_t i = 0; st == NEEDLE_OK && i < c->batch.length; i++) {
        row = i;
        st = needle__row_validator_check(validator, &c->batch, i, c->load->now_ms, &c->scratch,
                                         &c->computed_columns, err);
    }
    if (st == NEEDLE_OK)
        st = needle__computed_columns_fill_batch(&c->computed_columns, validator->table, &validator->visible,
                                                 &c->batch, &row, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "row %" PRIu64, before + row + 1);
}

/* A bad row of Arrow or Parquet is set aside as JSON. */
static needle_status set_aside(converter *c, const needle__column *row, needle_error *why, needle_error *err)
{
    needle__bad_rows *bad_rows = &c->load->bad_rows;
    c->scratch.size = 0;
    needle__text_jsonl(row, 0, &c->scratch);
    NEEDLE__TRY(needle__buf_status(&c->scratch, err));
    needle__json_file_set_aside((needle_text){(const char *)c->scratch.data, c->scratch.size},
                                needle__bad_rows_reason(bad_rows, why), &c->bad_text);
    return needle__bad_rows_add(bad_rows, &c->bad_text, 1, err);
}

static needle_status load_batch(converter *c, const needle__column *from, uint64_t before, needle_error *err);

static needle_status load_row_range(converter *c, const needle__column *from, size_t first, size_t count,
                                    uint64_t before, needle_error *err)
{
    needle__column row_range = {0};
    needle_status st = needle__column_init(&row_range, from->field, err);
    if (st == NEEDLE_OK)
        st = needle__column_append_slice(&row_range, from, first, count, err);
    if (st == NEEDLE_OK)
        st = load_batch(c, &row_range, before + first, err);
    needle__column_release(&row_range);
    return st;
}

/* Rows to set aside are found by halving the batch. */
static needle_status load_batch(converter *c, const needle__column *from, uint64_t before, needle_error *err)
{
    needle_error why;
    NEEDLE__TRY(needle__control_check(&c->load->control, err));
    needle_status st = convert(c, from, before, &why);
    if (st == NEEDLE_OK)
        return needle__load_add(c->load, &c->batch, err);
    if (st != NEEDLE_EINVAL || !c->load->bad_rows.on) {
        if (err)
            *err = why;
        return st;
    }
    if (from->length == 1)
        return set_aside(c, from, &why, err);
    size_t half = from->length / 2;
    NEEDLE__TRY(load_row_range(c, from, 0, half, before, err));
    return load_row_range(c, from, half, from->length - half, before, err);
}

static needle_status bind_columns(converter *c, const needle__field *schema, needle_error *err)
{
    NEEDLE__TRY(rename_columns(c, err));
    NEEDLE__TRY(choose_columns(c, schema, err));
    NEEDLE__TRY(needle__column_init(&c->added, &c->renamed.stored, err));
    return needle__column_init(&c->batch, &c->renamed.stored, err);
}

/* Input without rows has nothing to lose, so its columns do not matter. */
static needle_status convert_all(converter *c, const needle__batches *rows, needle_error *err)
{
    for (uint64_t before = 0;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__control_check(&c->load->control, err));
        NEEDLE__TRY(rows->next(rows->self, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        if (batch->length == 0)
            continue;
        if (before == 0)
            NEEDLE__TRY(bind_columns(c, rows->schema, err));
        NEEDLE__TRY(load_batch(c, batch, before, err));
        before += batch->length;
    }
}

needle_status needle__load_arrow(needle__load *load, struct ArrowArrayStream *stream, needle_error *err)
{
    converter c = {.load = load};
    needle__batches rows;
    NEEDLE__TRY(needle__arrow_import_stream(stream, &rows, err));
    needle_status st = convert_all(&c, &rows, err);
    needle__column_release(&c.added);
    needle__column_release(&c.batch);
    needle__buf_release(&c.scratch);
    needle__buf_release(&c.bad_text);
    needle__computed_columns_release(&c.computed_columns);
    rows.close(rows.self);
    return st;
}
