#include "query/reader.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/helpers.h"
#include "base/memory.h"
#include "catalog/table.h"
#include "column/cast.h"
#include "column/text.h"
#include "expr/expr.h"
#include "parquet/page/shared_input.h"
#include "parquet/read/cost.h"
#include "source/directory/hive.h"

enum { POOL_SLOTS = 64, SLOTS_PER_CORE = 4 };
enum {
    POOLED_BYTES = 6 << 20,  /* that each pooled reader may hold */
    SURPLUS_BYTES = 64 << 20 /* that all of them together may hold beyond that, for files with large pages */
};
enum { WORTH_SHARING_NS = 150000 };

struct needle__reader {
    needle__cursor cursor;
    needle__assembler assembler;
    const needle__reader_request *request;
    needle__buf tasks;
    size_t surplus; /* its part of `pooled_surplus`, while it is in the pool */
};

static atomic_size_t pooled_surplus;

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
        if (!reader)
            continue;
        if (reader->surplus > 0)
            pooled_surplus -= reader->surplus;
        return reader;
    }
    return needle__calloc(1, sizeof(needle__reader));
}

void needle__reader_free(needle__reader *reader)
{
    needle__cursor_release(&reader->cursor);
    needle__assembler_release(&reader->assembler);
    needle__buf_release(&reader->tasks);
    free(reader);
}

void needle__reader_give_back(needle__reader *reader)
{
    if (!reader)
        return;
    _Atomic(needle__reader *) *slots = own_slots();
    size_t bytes = needle__cursor_memory(&reader->cursor) + needle__assembler_memory(&reader->assembler);
    size_t surplus = bytes - NEEDLE__MIN(bytes, POOLED_BYTES);
    reader->surplus = surplus;
    bool fits = surplus == 0 || (pooled_surplus += surplus) <= SURPLUS_BYTES;
    for (size_t i = 0; fits && i < SLOTS_PER_CORE; i++) {
        needle__reader *none = NULL;
        if (atomic_compare_exchange_strong(&slots[i], &none, reader))
            return;
    }
    pooled_surplus -= surplus;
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

static needle__selection selection_of(needle__reader *reader)
{
    const needle__reader_request *r = reader->request;
    return (needle__selection){r->hit->file.schema, open_cursor, reader, r->row_ranges, r->range_count};
}

static needle_status read_stored(needle__reader *reader, size_t index, needle__column *column,
                                 needle_error *err)
{
    needle__selection selection = selection_of(reader);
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

static needle_status read_alone(needle__reader *reader, const needle__origin *origins, needle__column *batch,
                                needle_error *err)
{
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; i < batch->field->child_count && (st == NEEDLE_OK || st == NEEDLE__NEED_MORE); i++) {
        needle_status result = read_column(reader, origins[i], i, &batch->children[i], err);
        st = result == NEEDLE_OK ? st : result;
    }
    return st;
}

/* What one thread reads at a time: a leaf, or a whole column that is not simply assembled from its leaves. */
typedef struct {
    uint64_t cost_ns;
    size_t slot;
    size_t leaf; /* SIZE_MAX for the whole column */
} task;

/* The file's column that a slot is decoded from, or NULL. */
static const needle__node *stored_node(const needle__reader_request *r, needle__origin origin, size_t slot)
{
    if ((origin.kind != NEEDLE__FROM_FILE && origin.kind != NEEDLE__FROM_CAST) || constant_of(r, slot) ||
        (needle__slot_is_time(r->shape, slot) && !r->with_time))
        return NULL;
    return &r->hit->file.schema->node.children[origin.index];
}

static uint64_t leaf_cost(const needle__reader_request *r, size_t leaf)
{
    needle__leaf_map map;
    if (needle__map_leaf(r->hit->file.map, leaf, &map, NULL) != NEEDLE_OK)
        return 0;
    return needle__read_cost(&map, (needle__row_ranges){r->row_ranges, r->range_count}, r->rows, r->input);
}

/* Lists the tasks of a read, and returns the time that other threads could save, which is that of all tasks
 * but the longest. Out of memory it returns 0. */
static uint64_t list_tasks(needle__reader *reader, const needle__origin *origins, size_t slots)
{
    const needle__reader_request *r = reader->request;
    uint64_t total = 0, longest = 0;
    reader->tasks.size = 0;
    for (size_t slot = 0; slot < slots; slot++) {
        const needle__node *node = stored_node(r, origins[slot], slot);
        bool by_leaf =
            node && node->leaf_count > 0 && origins[slot].kind == NEEDLE__FROM_FILE && !node->has_variant;
        size_t count = by_leaf ? node->leaf_count : 1;
        task *tasks = (task *)needle__buf_extend(&reader->tasks, count * sizeof *tasks);
        if (!tasks)
            return 0;
        for (size_t i = 0; i < count; i++)
            tasks[i] = (task){0, slot, by_leaf ? node->first_leaf + i : SIZE_MAX};
        for (size_t i = 0; node && i < node->leaf_count; i++) {
            task *t = by_leaf ? &tasks[i] : tasks;
            uint64_t cost = leaf_cost(r, node->first_leaf + i);
            t->cost_ns += cost;
            total += cost;
            longest = NEEDLE__MAX(longest, t->cost_ns);
        }
    }
    return total - longest;
}

static int longest_first(const void *left, const void *right)
{
    const task *a = left, *b = right;
    return (a->cost_ns < b->cost_ns) - (a->cost_ns > b->cost_ns);
}

typedef struct {
    needle__reader_request request; /* with an input that threads may share */
    const needle__origin *origins;
    const task *tasks;
    needle__column *batch;
    needle__reader *callers_reader;
    atomic_bool missing;
    atomic_bool out_of_memory;
} shared_read;

static needle_status read_task(const shared_read *s, task t, needle__reader *reader, needle_error *err)
{
    needle__column *column = &s->batch->children[t.slot];
    reader->request = &s->request;
    if (t.leaf == SIZE_MAX)
        return read_column(reader, s->origins[t.slot], t.slot, column, err);
    needle__selection selection = selection_of(reader);
    return needle__assemble_leaf(&reader->assembler, &selection, s->origins[t.slot].index, t.leaf, column,
                                 err);
}

static needle_status run_task(void *context, size_t number, size_t worker, needle_error *err)
{
    shared_read *s = context;
    /* A helper takes a reader from its own core's pool, where the buffers are in that core's cache. */
    needle__reader *reader = worker == 0 ? s->callers_reader : needle__reader_take();
    needle_status st = reader ? read_task(s, s->tasks[number], reader, err) : needle__no_memory(err);
    if (reader && worker > 0) {
        needle__cursor_close(&reader->cursor);
        needle__reader_give_back(reader);
    }
    if (st == NEEDLE_ENOMEM)
        s->out_of_memory = true;
    if (st != NEEDLE__NEED_MORE)
        return st;
    s->missing = true;
    return NEEDLE_OK;
}

static needle_status read_shared(needle__reader *reader, const needle__origin *origins, needle__column *batch,
                                 needle_error *err)
{
    const needle__reader_request *request = reader->request;
    task *tasks = (task *)reader->tasks.data;
    size_t count = reader->tasks.size / sizeof *tasks;
    qsort(tasks, count, sizeof *tasks, longest_first);

    needle__shared_input input;
    shared_read s = {
        .request = *request, .origins = origins, .tasks = tasks, .batch = batch, .callers_reader = reader};
    s.request.input = needle__input_share(request->input, &input);
    needle_status st = needle__helpers_run(count, request->threads, run_task, &s, err);
    reader->request = request;
    if (s.out_of_memory) /* after which the batch cannot be put back as it was, whatever else failed */
        return needle__no_memory(err);
    NEEDLE__TRY(st);
    if (s.missing)
        return NEEDLE__NEED_MORE;
    for (size_t slot = 0; slot < batch->field->child_count; slot++) {
        if (stored_node(request, origins[slot], slot))
            NEEDLE__TRY(needle__assemble_check(&batch->children[slot], batch->length + request->rows, err));
    }
    return NEEDLE_OK;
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
    reader->request = request;
    bool share =
        request->threads != 1 && list_tasks(reader, origins, batch->field->child_count) >= WORTH_SHARING_NS;
    needle_status st =
        share ? read_shared(reader, origins, batch, err) : read_alone(reader, origins, batch, err);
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
