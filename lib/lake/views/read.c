#include "lake/views/read.h"

#include "base/memory.h"
#include "column/wide.h"
#include "lake/views/exact_sum.h"
#include "lake/views/partials.h"

enum { MEMORY_BYTES = 64 << 20 };

typedef struct needle__view_reading {
    needle_query *query;
    const needle__search *searches;
    bool one_tenant; /* all searches share the parts that were pinned */
    needle__view_state state;
    needle__view_shape shape;
    needle__row_order order;

    /* For the answer that is being read. */
    const needle__answer *answer;
    needle__view_plan plan;
    needle__batches partials;
} view_reading;

static void leave_answer(view_reading *v)
{
    if (v->partials.close)
        v->partials.close(v->partials.self);
    v->partials = (needle__batches){0};
    needle__view_plan_release(&v->plan);
    v->answer = NULL;
}

/* Where the view's time is the source's, the query's bounds rule out the parts of both. Otherwise only its
 * own.
 */
static void drop_untimely(const needle_query *q, needle__part_list *parts)
{
    size_t kept = 0;
    for (size_t i = 0; i < parts->count; i++) {
        if (needle__query_may_match(q, parts->items[i]->info.min_ms, parts->items[i]->info.max_ms))
            parts->items[kept++] = parts->items[i];
    }
    parts->count = kept;
}

static bool shares_time(const needle__view_state *state)
{
    const needle__table_def *view = state->view.table, *source = state->source.table;
    ptrdiff_t input = view->time >= 0 ? needle__expr_column(view->view->columns[view->time].expression) : -1;
    return input >= 0 && source->time >= 0 &&
           view->view->inputs.children[input].id == source->schema.children[source->time].id;
}

static needle_status begin_answer(view_reading *v, needle__answer *answer, needle_error *err)
{
    needle_query *q = v->query;
    size_t number = (size_t)(answer - q->answers);
    const needle__search *search = &v->searches[number];
    leave_answer(v);
    v->answer = answer;
    NEEDLE__TRY(needle__view_plan_read(&v->state, search->packing_key, v->one_tenant ? 0 : number, &v->plan,
                                       &q->control, err));
    drop_untimely(q, &v->plan.results);
    if (shares_time(&v->state))
        drop_untimely(q, &v->plan.rows);
    needle__partials_request request = {.state = &v->state,
                                        .plan = &v->plan,
                                        .shape = &v->shape,
                                        .reading = {.packing_key = search->packing_key,
                                                    .lookup_key = search->lookup_key,
                                                    .control = &q->control,
                                                    .serves = answer},
                                        .order = v->order,
                                        .memory_bytes = MEMORY_BYTES};
    return needle__view_partials(&request, &v->partials, err);
}

static needle_status refuse_sum(view_reading *v, const needle__field *field, needle_error *err)
{
    v->query->failed_plainly = true;
    return needle__fail(err, NEEDLE_ELIMIT, "a sum in column \"%s\" is too large for its type%s", field->name,
                        field->type == NEEDLE__INT ? ", int64; sum a CAST to decimal(38,0) instead" : "");
}

static needle_status finish_totals(view_reading *v, const needle__view_column *column,
                                   const needle__column *states, needle__column *out, needle_error *err)
{
    const needle__field *of = &column->expression->type;
    uint64_t room[sizeof(needle__exact_sum) / sizeof(uint64_t) + NEEDLE__FLOAT_LIMBS];
    needle__exact_sum *total = (needle__exact_sum *)room;
    for (size_t row = 0; row < states->length; row++) {
        uint8_t value[NEEDLE__WIDE_BYTES];
        memset(room, 0, needle__exact_sum_size(of));
        if (needle__column_is_null(states, row) ||
            !needle__exact_sum_merge(total, of, needle__column_value(states, row))) {
            NEEDLE__TRY(
                needle__column_append_nulls(out, 1, err)); /* a fold has written it, so it is not damaged */
            continue;
        }
        if (column->function == NEEDLE__VIEW_AVG)
            memcpy(value, &(double){needle__exact_sum_mean(total, of)}, sizeof(double));
        else if (!needle__exact_sum_value(total, of, out->field, value))
            return refuse_sum(v, out->field, err);
        NEEDLE__TRY(needle__column_append_value(out, (needle__bytes){value, out->field->width}, 1, err));
    }
    return NEEDLE_OK;
}

static needle_status derive(void *self, needle__answer *answer, needle__column *out, bool *ended,
                            needle_error *err)
{
    view_reading *v = ((needle__part_hits *)self)->view;
    needle__column *batch;
    if (v->answer != answer)
        NEEDLE__TRY(begin_answer(v, answer, err));
    NEEDLE__TRY(v->partials.next(v->partials.self, &batch, err));
    *ended = !batch;
    if (!batch)
        return NEEDLE_OK;
    for (size_t i = 0; i < out->field->child_count; i++) {
        size_t at = (size_t)needle__field_pair(&v->shape.stored, &out->field->children[i], NEEDLE__BY_ID);
        const needle__view_column *column = &v->shape.columns[at];
        if (needle__view_uses_exact_sum(column))
            NEEDLE__TRY(finish_totals(v, column, &batch->children[at], &out->children[i], err));
        else
            NEEDLE__TRY(
                needle__column_append_slice(&out->children[i], &batch->children[at], 0, batch->length, err));
    }
    return needle__column_commit(out, NULL, batch->length, err);
}

static needle_status order_by_keys(view_reading *v, needle__arena *arena, needle_error *err)
{
    needle__path *paths = needle__arena_alloc(arena, v->shape.key_count, sizeof *paths);
    for (size_t i = 0; paths && i < v->shape.key_count; i++)
        paths[i] = (needle__path){&v->shape.stored.children[i], 1, {(uint32_t)i}};
    v->order = (needle__row_order){paths, v->shape.key_count};
    return paths ? NEEDLE_OK : needle__no_memory(err);
}

static void close_reading(view_reading *v)
{
    leave_answer(v);
    needle__view_plan_unpin(&v->state);
}

needle_status needle__view_read_open(needle_query *q, needle__part_hits *reading,
                                     const needle__search *searches, const needle__part_filter *filter,
                                     bool *altered, needle_error *err)
{
    needle__pinned *pinned = &reading->access.pinned;
    if (needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY) || q->options.min_count > 0)
        return needle__fail(err, NEEDLE_EINVAL, "a view has no covering values or counts of rows in files");
    view_reading *v = reading->view = needle__arena_alloc(&q->arena, 1, sizeof *v);
    if (!v)
        return needle__no_memory(err);
    reading->close_view = close_reading;
    *v = (view_reading){.query = q, .searches = searches, .one_tenant = filter->packing_key_count <= 1};
    NEEDLE__TRY(needle__view_plan_pin(pinned->lake, pinned->table->id, filter, &v->state, &q->control, err));
    *altered = v->state.view.table != pinned->table;
    if (*altered)
        return NEEDLE_OK;
    pinned->seq = v->state.view.seq;
    pinned->committed_ms = v->state.view.committed_ms;
    q->provider.derive = derive;
    NEEDLE__TRY(needle__part_hits_describe(q, reading, err));
    NEEDLE__TRY(needle__view_shape_init(&v->shape, pinned->table, &q->shape.work, &q->arena, err));
    return order_by_keys(v, &q->arena, err);
}
