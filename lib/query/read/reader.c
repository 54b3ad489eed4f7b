#include "query/read/reader.h"

#include "base/memory.h"
#include "catalog/table.h"
#include "expr/expr.h"
#include "parquet/page/shared_input.h"
#include "query/read/read_tasks.h"

static needle_status read_alone(needle__reader *reader, const needle__origin *origins, needle__column *batch,
                                needle_error *err)
{
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; i < batch->field->child_count && (st == NEEDLE_OK || st == NEEDLE__NEED_MORE); i++) {
        needle_status result = needle__read_column(reader, origins[i], i, &batch->children[i], err);
        st = result == NEEDLE_OK ? st : result;
    }
    return st;
}

static needle_status read_shared(needle__reader *reader, needle__file_read read, needle_error *err)
{
    const needle__reader_request *request = reader->request;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    needle__shared_input input;
    read.request.input = needle__input_share(request->input, &lock, &input);
    needle_status st = needle__read_tasks_run(reader, &read, 1, err);
    reader->request = request;
    return st;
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
        needle__column *out = slot < shape->always_count ? &w->batch->children[slot] : &w->own[slot];
        needle__expr_failure failure = {0};
        NEEDLE__TRY(
            needle__expr_check(expr, w->inputs, w->request->rows, out, shape->warned ? NULL : &failure, err));
        needle__expr_warn(&failure, def->schema.children[def->computed[i]].name, w->request->control);
        shape->warned |= failure.found;
    }
    /* A logical table may show one column under two names. */
    for (size_t slot = 0; slot < shape->always_count; slot++) {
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
            result = needle__read_column(reader, shape->origins[i], i, &w.own[i], err);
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
    needle__file_read read = {*request, batch};
    needle__task_costs costs = {0};
    if (request->threads != 1)
        costs = needle__read_tasks_list(reader, &read, 1);
    reader->request = request;
    needle_status st = costs.total_ns - costs.longest_ns >= NEEDLE__WORTH_SHARING_NS
                           ? read_shared(reader, read, err)
                           : read_alone(reader, origins, batch, err);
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
    for (size_t b = 0; st == NEEDLE_OK && b < ref.page->block_count && ref.page->raw_size > 0;
         b = needle__chain_last(ref, b) + 1) {
        const uint8_t *first;
        st = needle__window_need(&loader->window, ref.blocks[b].raw_offset, 1, &first, err);
    }
    needle__page_loader_close(loader);
    return st;
}
