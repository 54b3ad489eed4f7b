/* Groups are folded as rows come, until the fold fills its share of the memory. The folded groups then go to
 * a sorter, whose output is folded once more. */
#include "lake/views/partials.h"

#include <math.h>

#include "base/memory.h"
#include "column/scalar.h"
#include "lake/views/fold.h"
#include "sort/row_sort.h"

/* Buffers grow by doubling, and taking a fold's groups copies them. */
enum { FOLD_SHARE = 8, SORT_SHARE = 2, LARGEST_FOLD = 64 << 20 };

typedef enum { READ_RESULTS, READ_ROWS, READ_NOTHING } stage;

typedef struct {
    needle__partials_request request;
    needle__arena arena;
    stage next_stage;
    needle__batches input; /* of the stage before that */
    needle__field computed_schema;
    needle__column verdicts, passed, computed;
    needle__buf picks;
    needle__expr_failure failure;
    needle__fold *fold;
    needle__row_sorter *sorter;
} producer;

/* Marks the inputs of an expression, which may be NULL. */
static void need(const needle__expr *expression, bool *needed)
{
    for (size_t i = 0; expression && i < expression->input_count; i++)
        needed[expression->inputs[i]] = true;
}

/* The source's columns that the shape is computed from, under the names that they have now. */
static needle_status name_inputs(producer *p, const char **names, size_t *count, needle_error *err)
{
    const needle__view_shape *shape = p->request.shape;
    const needle__view_def *view = shape->table->view;
    const needle__field *source = &p->request.state->source.table->schema;
    bool *needed = needle__arena_alloc(&p->arena, view->inputs.child_count, sizeof *needed);
    if (!needed)
        return needle__no_memory(err);
    need(view->filter, needed);
    for (size_t i = 0; i < shape->stored.child_count; i++)
        need(shape->columns[i].expression, needed);
    need(view->columns[shape->table->packing_key].expression, needed); /* no column would mean all */
    for (size_t i = 0; i < view->inputs.child_count; i++) {
        const needle__field *input = &view->inputs.children[i];
        ptrdiff_t found = needle__field_pair(source, input, NEEDLE__BY_ID);
        if (found < 0 || !needle__field_same(&source->children[found], input, NEEDLE__BY_NAME))
            return needle__fail(err, NEEDLE_ECORRUPT,
                                "the source of the view \"%s\" has lost its column \"%s\"",
                                shape->table->name, input->name);
        if (needed[i])
            names[(*count)++] = source->children[found].name;
    }
    return NEEDLE_OK;
}

static void close_input(producer *p)
{
    needle__column_release(&p->passed); /* whose schema is the input's */
    if (p->input.close)
        p->input.close(p->input.self);
    p->input = (needle__batches){0};
}

static needle_status open_input(producer *p, needle_error *err)
{
    const needle__partials_request *r = &p->request;
    const needle__field *stored = &r->shape->stored;
    bool results = p->next_stage++ == READ_RESULTS;
    const needle__part_list *parts = results ? &r->plan->results : &r->plan->rows;
    needle__part_read_options options = r->reading;
    if (parts->count == 0)
        return NEEDLE_OK;
    size_t most = results ? stored->child_count : r->shape->table->view->inputs.child_count;
    const char **names = (const char **)needle__arena_alloc(&p->arena, most, sizeof *names);
    if (!names)
        return needle__no_memory(err);
    options.columns = names;
    for (; results && options.column_count < most; options.column_count++)
        names[options.column_count] = stored->children[options.column_count].name;
    if (!results)
        NEEDLE__TRY(name_inputs(p, names, &options.column_count, err));
    return needle__part_read_open(results ? &r->state->view : &r->state->source, parts->items, parts->count,
                                  &options, &p->input, err);
}

/* Warns of the first row for which any expression fails. */
static needle_status evaluate(producer *p, const needle__expr *expression, const char *name,
                              const needle__column *rows, needle__column *out, needle_error *err)
{
    bool warned = p->failure.found;
    NEEDLE__TRY(needle__expr_eval(expression, rows, NEEDLE__BY_ID, out, &p->failure, err));
    if (!warned)
        needle__expr_warn(&p->failure, name, p->request.reading.control);
    return NEEDLE_OK;
}

/* Points *rows at those of them that pass the view's filter. */
static needle_status filter(producer *p, const needle__column **rows, needle_error *err)
{
    const needle__expr *test = p->request.shape->table->view->filter;
    size_t length = (*rows)->length, count = 0;
    if (!test)
        return NEEDLE_OK;
    needle__column_clear(&p->verdicts);
    NEEDLE__TRY(evaluate(p, test, "filter", *rows, &p->verdicts, err));
    if (!needle__buf_reserve(&p->picks, length * sizeof(uint32_t)))
        return needle__no_memory(err);
    uint32_t *picks = (uint32_t *)p->picks.data;
    for (size_t row = 0; row < length; row++) {
        picks[count] = (uint32_t)row;
        count += !needle__column_is_null(&p->verdicts, row) && needle__bit(p->verdicts.data.data, row);
    }
    if (count == length)
        return NEEDLE_OK;
    if (!p->passed.field)
        NEEDLE__TRY(needle__column_init(&p->passed, p->input.schema, err));
    needle__column_clear(&p->passed);
    if (count > 0)
        NEEDLE__TRY(needle__column_append_rows(&p->passed, *rows, picks, count, err));
    *rows = &p->passed;
    return NEEDLE_OK;
}

/* Both zeros are equal, and so are all NaNs. Which of them a group showed would depend on the order of rows,
 * and so on compaction. */
static void unify_floats(needle__column *values)
{
    size_t width = values->field->width;
    for (size_t row = 0; row < values->length; row++) {
        double value = needle__column_float(values, row);
        if (value == 0 || isnan(value))
            needle__float_store(value == 0 ? 0 : NAN, width, values->data.data + row * width);
    }
}

static needle_status compute(producer *p, const needle__column *rows, needle_error *err)
{
    const needle__view_shape *shape = p->request.shape;
    needle__column_clear(&p->computed);
    NEEDLE__TRY(filter(p, &rows, err));
    if (rows->length == 0)
        return NEEDLE_OK;
    for (size_t i = 0; i < shape->stored.child_count; i++) {
        const needle__expr *expression = shape->columns[i].expression;
        needle__column *out = &p->computed.children[i];
        NEEDLE__TRY(expression ? evaluate(p, expression, shape->stored.children[i].name, rows, out, err)
                               : needle__column_append_value(out, (needle__bytes){(const uint8_t *)"\1", 1},
                                                             rows->length, err));
        if (shape->key_count > 0 && out->field->type == NEEDLE__FLOAT &&
            !needle__view_uses_exact_sum(&shape->columns[i]))
            unify_floats(out);
    }
    return needle__column_commit(&p->computed, NULL, rows->length, err);
}

/* The next results, or else the values of the shape's expressions: `computed`. */
static needle_status next_unfolded(void *self, needle__column **batch, needle_error *err)
{
    producer *p = self;
    for (*batch = NULL; p->input.next || p->next_stage != READ_NOTHING; *batch = NULL) {
        if (!p->input.next) {
            NEEDLE__TRY(open_input(p, err));
            continue;
        }
        NEEDLE__TRY(p->input.next(p->input.self, batch, err));
        if (!*batch) {
            close_input(p);
            continue;
        }
        if (p->next_stage == READ_NOTHING) {
            NEEDLE__TRY(compute(p, *batch, err));
            *batch = &p->computed;
        }
        if ((*batch)->length > 0)
            break;
    }
    return NEEDLE_OK;
}

static needle_status empty_fold(producer *p, needle_error *err)
{
    needle__column *folded;
    NEEDLE__TRY(needle__fold_take(p->fold, &folded, err));
    return needle__row_sorter_add(p->sorter, folded, err);
}

static needle_status fold_batch(producer *p, const needle__column *batch, needle_error *err)
{
    size_t room = NEEDLE__MIN(p->request.memory_bytes / FOLD_SHARE, LARGEST_FOLD);
    for (size_t row = 0; row < batch->length;) {
        NEEDLE__TRY(needle__fold_add(p->fold, batch, batch == &p->computed, &row, room, err));
        if (needle__fold_bytes(p->fold) >= room)
            NEEDLE__TRY(empty_fold(p, err));
    }
    return NEEDLE_OK;
}

static needle_status sort_all(producer *p, needle_error *err)
{
    const needle__partials_request *r = &p->request;
    needle__row_sort_options sorting = {.schema = &r->shape->stored,
                                        .order = r->order,
                                        .memory_bytes = r->memory_bytes / SORT_SHARE,
                                        .control = r->reading.control};
    NEEDLE__TRY(needle__row_sorter_open(&sorting, &p->sorter, err));
    if (r->shape->key_count > 0)
        NEEDLE__TRY(needle__fold_open(r->shape, &p->fold, err));
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(next_unfolded(p, &batch, err));
        if (!batch)
            break;
        NEEDLE__TRY(p->fold ? fold_batch(p, batch, err) : needle__row_sorter_add(p->sorter, batch, err));
    }
    if (p->fold)
        NEEDLE__TRY(empty_fold(p, err));
    needle__fold_close(p->fold);
    p->fold = NULL;
    return NEEDLE_OK;
}

static needle_status next_sorted(void *self, needle__column **batch, needle_error *err)
{
    producer *p = self;
    *batch = NULL;
    if (!p->sorter)
        NEEDLE__TRY(sort_all(p, err));
    return needle__row_sorter_next(p->sorter, batch, err);
}

static void close_producer(void *self)
{
    producer *p = self;
    close_input(p);
    needle__fold_close(p->fold);
    needle__row_sorter_close(p->sorter);
    needle__column_release(&p->verdicts);
    needle__column_release(&p->computed);
    needle__buf_release(&p->picks);
    needle__arena_release(&p->arena);
    free(p);
}

static needle_status set_up(producer *p, needle_error *err)
{
    static const needle__field truth = {.name = "", .type = NEEDLE__BOOL, .nullable = true};
    const needle__view_shape *shape = p->request.shape;
    needle__field *fields =
        needle__arena_copy(&p->arena, shape->stored.children, shape->stored.child_count * sizeof *fields);
    if (!fields)
        return needle__no_memory(err);
    for (size_t i = 0; i < shape->stored.child_count; i++) {
        const needle__view_column *column = &shape->columns[i];
        if (column->function != NEEDLE__VIEW_VALUE)
            fields[i] = column->expression ? column->expression->type : truth;
    }
    p->computed_schema = shape->stored;
    p->computed_schema.children = fields;
    NEEDLE__TRY(needle__column_init(&p->verdicts, &truth, err));
    return needle__column_init(&p->computed, &p->computed_schema, err);
}

needle_status needle__view_partials(const needle__partials_request *request, needle__batches *out,
                                    needle_error *err)
{
    producer *p = needle__calloc(1, sizeof *p);
    *out = (needle__batches){0};
    if (!p)
        return needle__no_memory(err);
    p->request = *request;
    needle_status st = set_up(p, err);
    if (st != NEEDLE_OK) {
        close_producer(p);
        return st;
    }
    needle__batches rows = {&request->shape->stored, p,
                            request->order.count > 0 ? next_sorted : next_unfolded, close_producer};
    if (request->shape->key_count > 0)
        return needle__fold_sorted(request->shape, rows, out, err);
    *out = rows;
    return NEEDLE_OK;
}
