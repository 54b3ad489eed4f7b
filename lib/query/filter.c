#include "query/filter.h"

#include <assert.h>

#include "base/memory.h"
#include "expr/expr.h"
#include "query/bounds.h"
#include "query/key_filter.h"

needle_status needle__filter_compile(needle_query *q, needle_error *err)
{
    static const needle__field condition = {.type = NEEDLE__BOOL};
    if (!q->options.where)
        return NEEDLE_OK;
    needle_status st = needle__expr_compile(&q->arena, q->options.where, q->provider.table->schema,
                                            &condition, &q->filter, err);
    if (st == NEEDLE_OK)
        return st;
    q->failed_plainly = true;
    return needle__error_prefix(err, st, "the filter");
}

needle__columns needle__filter_columns(const needle_query *q)
{
    return q->filter ? (needle__columns){q->filter->inputs, q->filter->input_count} : (needle__columns){0};
}

/* What one evaluation of the filter holds. */
typedef struct {
    const needle__column **inputs;
    needle__column *copies; /* of the inputs, if their rows do not start the batch */
    needle__column excused;
    needle__column results;
} evaluation;

static needle_status gather_inputs(const needle__expr *filter, const needle__shape *shape,
                                   const needle__column *batch, size_t first, evaluation *e,
                                   needle_error *err)
{
    e->inputs = (const needle__column **)needle__calloc(filter->input_count, sizeof(needle__column *));
    e->copies = needle__calloc(filter->input_count, sizeof *e->copies);
    if (!e->inputs || !e->copies)
        return needle__no_memory(err);
    for (size_t i = 0; i < filter->input_count; i++) {
        ptrdiff_t slot = needle__shape_find(shape, filter->inputs[i]);
        assert(slot >= 0);
        const needle__column *column = &batch->children[slot];
        e->inputs[i] = first == 0 ? column : &e->copies[i];
        if (first == 0)
            continue;
        NEEDLE__TRY(needle__column_init(&e->copies[i], column->field, err));
        NEEDLE__TRY(needle__column_append_slice(&e->copies[i], column, first, batch->length - first, err));
    }
    return NEEDLE_OK;
}

/* Makes a column that is null in the rows that match so far, so that only those can fail. */
static needle_status excuse_others(const uint8_t *matches, size_t rows, needle__column *out,
                                   needle_error *err)
{
    static const needle__field no_values = {.type = NEEDLE__STRUCT, .nullable = true};
    uint8_t *others = needle__malloc(rows);
    if (!others)
        return needle__no_memory(err);
    for (size_t i = 0; i < rows; i++)
        others[i] = !matches[i];
    needle_status st = needle__column_init(out, &no_values, err);
    if (st == NEEDLE_OK)
        st = needle__column_commit(out, others, rows, err);
    free(others);
    return st;
}

static needle_status evaluate(needle_query *q, evaluation *e, uint8_t *matches, size_t rows,
                              needle_error *err)
{
    needle__expr_failure failure = {0};
    if (memchr(matches, 0, rows)) {
        NEEDLE__TRY(excuse_others(matches, rows, &e->excused, err));
        failure.excused = &e->excused;
    }
    NEEDLE__TRY(needle__column_init(&e->results, &q->filter->type, err));
    NEEDLE__TRY(needle__expr_check(q->filter, e->inputs, rows, &e->results, &failure, err));
    if (failure.found) {
        q->failed_plainly = true;
        return needle__fail(err, NEEDLE_EINVAL,
                            "the filter fails for a row: %s; to leave such rows out, use TRY or TRY_CAST",
                            failure.why);
    }
    for (size_t i = 0; i < rows; i++)
        matches[i] &= !needle__column_is_null(&e->results, i) && needle__bit(e->results.data.data, i);
    return NEEDLE_OK;
}

needle_status needle__filter_apply(needle_query *q, const needle__shape *shape, const needle__column *batch,
                                   size_t first, uint8_t *matches, needle_error *err)
{
    if (!q->filter || first == batch->length)
        return NEEDLE_OK;
    evaluation e = {0};
    needle_status st = gather_inputs(q->filter, shape, batch, first, &e, err);
    if (st == NEEDLE_OK)
        st = evaluate(q, &e, matches, batch->length - first, err);
    for (size_t i = 0; e.copies && i < q->filter->input_count; i++)
        needle__column_release(&e.copies[i]);
    free((void *)e.inputs);
    free(e.copies);
    needle__column_release(&e.excused);
    needle__column_release(&e.results);
    return st;
}

needle_status needle__filter_held(needle_query *q, needle__answer *answer, bool timed, needle_error *err)
{
    size_t first = q->matches.size, rows = q->held.length - first;
    uint8_t *matches = needle__buf_extend(&q->matches, rows);
    if (!matches)
        return needle__no_memory(err);
    memset(matches, 1, rows);
    if (q->sieved)
        return NEEDLE_OK;
    if (timed && answer->bounded) {
        const needle__column *times = needle__column_at(&q->held, &q->shape.time);
        for (size_t i = 0; i < rows; i++)
            matches[i] = needle__bounds_pass(q, answer, needle__time_of_row(q, times, first + i));
    }
    answer->judged += rows;
    NEEDLE__TRY(needle__key_filter_apply(q, answer, first, matches, err));
    return needle__filter_apply(q, &q->shape, &q->held, first, matches, err);
}
