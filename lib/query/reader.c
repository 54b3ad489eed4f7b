#include "query/reader.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "catalog/table.h"
#include "column/cast.h"
#include "column/text.h"
#include "expr/expr.h"
#include "source/directory/hive.h"

enum { POOL_SLOTS = 64, SLOTS_PER_CORE = 4, POOLED_BYTES = 6 << 20 };

struct needle__reader {
    needle__cursor cursor;
    needle__assembler assembler;
    const needle__reader_request *request;
};

/* Each core has a cache line of slots, so that a reader's buffers stay in that core's cache. */
static struct {
    _Alignas(64) _Atomic(needle__reader *) slots[SLOTS_PER_CORE];
} pool[POOL_SLOTS / SLOTS_PER_CORE];

static _Atomic(needle__reader *) *own_slots(void)
{
    return pool[(size_t)sched_getcpu() % NEEDLE__COUNT(pool)].slots;
}

needle__reader *needle__reader_take(void)
{
    _Atomic(needle__reader *) *slots = own_slots();
    for (size_t i = 0; i < SLOTS_PER_CORE; i++) {
        needle__reader *reader = atomic_exchange(&slots[i], NULL);
        if (reader)
            return reader;
    }
    return needle__calloc(1, sizeof(needle__reader));
}

void needle__reader_free(needle__reader *reader)
{
    needle__cursor_release(&reader->cursor);
    needle__assembler_release(&reader->assembler);
    free(reader);
}

void needle__reader_give_back(needle__reader *reader)
{
    if (!reader)
        return;
    _Atomic(needle__reader *) *slots = own_slots();
    bool small =
        needle__cursor_memory(&reader->cursor) + needle__assembler_memory(&reader->assembler) <= POOLED_BYTES;
    for (size_t i = 0; small && i < SLOTS_PER_CORE; i++) {
        needle__reader *none = NULL;
        if (atomic_compare_exchange_strong(&slots[i], &none, reader))
            return;
    }
    needle__reader_free(reader);
}

static needle_status open_cursor(void *context, size_t leaf, needle__cursor **out, needle_error *err)
{
    needle__reader *reader = context;
    const needle__mapped_file *file = &reader->request->hit->file;
    needle__leaf_map map;
    NEEDLE__TRY(needle__map_leaf(file->map, leaf, &map, err));
    needle__cursor_open(&reader->cursor, &file->schema->leaves[leaf], &map, reader->request->input);
    *out = &reader->cursor;
    return NEEDLE_OK;
}

static needle_status read_stored(needle__reader *reader, size_t index, needle__column *column,
                                 needle_error *err)
{
    const needle__reader_request *r = reader->request;
    needle__selection selection = {r->hit->file.schema, open_cursor, reader, r->row_ranges, r->range_count};
    return needle__assemble(&reader->assembler, &selection, index, column, err);
}

static needle_status read_cast(needle__reader *reader, size_t index, needle__column *column,
                               needle_error *err)
{
    const needle__reader_request *r = reader->request;
    needle__column stored = {0};
    needle_status st = needle__column_init(&stored, &r->hit->file.schema->root.children[index], err);
    if (st == NEEDLE_OK)
        st = read_stored(reader, index, &stored, err);
    if (st == NEEDLE_OK)
        st = needle__cast_append(column, &stored, r->shape->table->match, err);
    needle__column_release(&stored);
    return st;
}

static needle_status repeat_key(const needle__reader_request *r, size_t part, needle__column *column,
                                needle_error *err)
{
    needle_text parts[NEEDLE__MAX_KEY_PARTS];
    NEEDLE__TRY(needle__key_split(r->key, r->shape->table->key_count, parts, err));
    return needle__text_parse(column, parts[part], r->rows, err);
}

static const needle__constant *constant_of(const needle__reader_request *r, size_t slot)
{
    for (size_t i = 0; i < r->hit->constant_count && slot < r->shape->work.child_count; i++) {
        if (r->hit->constants[i].column == r->shape->columns[slot])
            return &r->hit->constants[i];
    }
    return NULL;
}

static needle_status read_column(needle__reader *reader, needle__origin origin, size_t i,
                                 needle__column *column, needle_error *err)
{
    const needle__reader_request *r = reader->request;
    if (needle__slot_is_time(r->shape, i) && !r->with_time)
        return needle__column_append_nulls(column, r->rows, err);
    const needle__constant *constant = constant_of(r, i);
    if (constant)
        return constant->text.data ? needle__hive_append(column, constant->text, r->rows, err)
                                   : needle__column_append_nulls(column, r->rows, err);
    switch (origin.kind) {
    case NEEDLE__FROM_FILE:
        return read_stored(reader, origin.index, column, err);
    case NEEDLE__FROM_CAST:
        return read_cast(reader, origin.index, column, err);
    case NEEDLE__FROM_KEY:
        return repeat_key(r, origin.index, column, err);
    case NEEDLE__FROM_TENANT:
        return needle__text_parse(column, r->shape->table->tenant->text, r->rows, err);
    case NEEDLE__FROM_NONE:
        return needle__cast_absent(column, r->rows, err);
    default:
        return NEEDLE_OK;
    }
}

/* The new rows of each slot, for expressions to read. */
typedef struct {
    const needle__reader_request *request;
    needle__column *batch;
    needle__column *own; /* for each slot: what the batch does not hold, or not from its first row on */
    const needle__column **inputs;
} workbench;

static needle_status new_rows(const workbench *w, size_t slot, const needle__column **out, needle_error *err)
{
    *out = &w->own[slot];
    if (w->own[slot].field)
        return NEEDLE_OK;
    const needle__column *column = &w->batch->children[slot];
    if (w->batch->length == 0) {
        *out = column;
        return NEEDLE_OK;
    }
    NEEDLE__TRY(needle__column_init(&w->own[slot], column->field, err));
    return needle__column_append_slice(&w->own[slot], column, w->batch->length, w->request->rows, err);
}

static needle_status compute_all(const workbench *w, needle_error *err)
{
    needle__shape *shape = w->request->shape;
    const needle__table_def *def = shape->table->computed;
    for (size_t i = 0; i < def->computed_count; i++) {
        const needle__expr *expr = def->columns[def->computed[i]].expression;
        size_t slot = shape->operands[def->computed[i]].slot;
        if (slot == SIZE_MAX || shape->origins[slot].kind != NEEDLE__FROM_EXPRESSION)
            continue;
        for (size_t k = 0; k < expr->input_count; k++)
            NEEDLE__TRY(new_rows(w, shape->operands[expr->inputs[k]].slot, &w->inputs[k], err));
        needle__column *out = slot < shape->output.child_count ? &w->batch->children[slot] : &w->own[slot];
        needle__expr_failure failure = {0};
        NEEDLE__TRY(
            needle__expr_check(expr, w->inputs, w->request->rows, out, shape->warned ? NULL : &failure, err));
        needle__expr_warn(&failure, def->schema.children[def->computed[i]].name, w->request->control);
        shape->warned |= failure.found;
    }
    /* A logical table may show one column under two names. */
    for (size_t slot = 0; slot < shape->output.child_count; slot++) {
        size_t twin = shape->operands[shape->operand_of[slot]].slot;
        if (twin != slot && shape->origins[slot].kind == NEEDLE__FROM_EXPRESSION)
            NEEDLE__TRY(needle__column_append_slice(&w->batch->children[slot], &w->batch->children[twin],
                                                    w->batch->length, w->request->rows, err));
    }
    return NEEDLE_OK;
}

/* Reads the slots that only expressions need. If that and `st` leave nothing missing, computes. */
static needle_status read_computed(needle__reader *reader, needle__column *batch, needle_status st,
                                   needle_error *err)
{
    const needle__shape *shape = reader->request->shape;
    workbench w = {reader->request, batch, needle__calloc(shape->slot_count, sizeof *w.own),
                   needle__calloc(shape->slot_count, sizeof(needle__column *))};
    st = w.own && w.inputs ? st : needle__no_memory(err);
    for (size_t i = shape->work.child_count;
         i < shape->slot_count && (st == NEEDLE_OK || st == NEEDLE__NEED_MORE); i++) {
        needle_status result = needle__column_init(&w.own[i], &shape->work.children[i], err);
        if (result == NEEDLE_OK)
            result = read_column(reader, shape->origins[i], i, &w.own[i], err);
        st = result == NEEDLE_OK ? st : result;
    }
    if (st == NEEDLE_OK)
        st = compute_all(&w, err);
    for (size_t i = 0; w.own && i < shape->slot_count; i++)
        needle__column_release(&w.own[i]);
    free(w.own);
    free(w.inputs);
    return st;
}

needle_status needle__reader_read(needle__reader *reader, const needle__reader_request *request,
                                  needle__column *batch, needle_error *err)
{
    const needle__origin *origins = needle__shape_bind(request->shape, request->hit->file.schema);
    needle_status st = NEEDLE_OK;
    reader->request = request;
    for (size_t i = 0; i < batch->field->child_count && (st == NEEDLE_OK || st == NEEDLE__NEED_MORE); i++) {
        needle_status result = read_column(reader, origins[i], i, &batch->children[i], err);
        st = result == NEEDLE_OK ? st : result;
    }
    if (request->shape->operands && (st == NEEDLE_OK || st == NEEDLE__NEED_MORE))
        st = read_computed(reader, batch, st, err);
    needle__cursor_close(&reader->cursor);
    if (st == NEEDLE_OK)
        return needle__column_commit(batch, NULL, request->rows, err);
    if (st != NEEDLE_ENOMEM)
        needle__column_truncate(batch, batch->length);
    return st;
}

needle_status needle__reader_warm(needle__reader *reader, needle__page_input *input, needle__page_ref ref,
                                  needle_error *err)
{
    needle__page_loader *loader = &reader->cursor.loader;
    needle_status st = NEEDLE_OK;
    needle__page_loader_open(loader, input, ref, true, true);
    for (size_t b = 0; st == NEEDLE_OK && b < ref.page->block_count && ref.page->raw_size > 0; b++) {
        const uint8_t *first;
        st = needle__window_need(&loader->window, ref.blocks[b].raw_offset, 1, &first, err);
    }
    needle__page_loader_close(loader);
    return st;
}
