/* A tournament tree decides which input gives each next row. So that whole columns can be copied at a
 * time, the merge works in rounds. A round first only notes those choices. It then stacks the slices that
 * it took from the inputs, and gathers the output rows from that stack. A round ends when the output is
 * full or an input's batch runs out. */
#include "sort/merge.h"

#include "base/memory.h"
#include "sort/tournament.h"

enum { ROUND_ROWS = 16384, KEPT_WORDS = 6 };

typedef struct {
    needle__batches source;
    needle__column *batch; /* NULL: it has ended */
    needle__order_view view;
    size_t row_bytes; /* the average in this batch */
    size_t first;     /* where this round began */
    size_t row;
    size_t stacked;             /* the place of its next row in the stack */
    uint64_t words[KEPT_WORDS]; /* of `row`, which settle most comparisons */
} input;

typedef struct {
    const needle__row_order *order;
    size_t batch_bytes;
    input *inputs;
    size_t count;
    uint32_t *tree;
    bool started;
    needle__column stack, out;
    uint32_t picks[ROUND_ROWS]; /* inputs, and then places in the stack */
} merge;

static void move_to(input *in, size_t row)
{
    in->row = row;
    if (in->batch)
        needle__order_words(&in->view, row, in->words, KEPT_WORDS);
    else
        memset(in->words, 0xff, sizeof in->words);
}

static bool tie_before(const input *x, const input *y)
{
    if (!x->batch || !y->batch)
        return x->batch != NULL;
    int order = needle__order_compare(&x->view, x->row, &y->view, y->row);
    return order < 0 || (order == 0 && x < y);
}

/* Which word settles it changes from row to row, so all are compared, with no branch. */
static inline bool before(const void *inputs, uint32_t a, uint32_t b)
{
    const input *x = (const input *)inputs + a, *y = (const input *)inputs + b;
    unsigned lower = 0, higher = 0;
#pragma GCC unroll 6
    for (size_t i = 0; i < KEPT_WORDS; i++) {
        lower += lower + (x->words[i] < y->words[i]);
        higher += higher + (x->words[i] > y->words[i]);
    }
    return lower != higher ? lower > higher : tie_before(x, y);
}

static needle_status refill(const merge *m, input *in, needle_error *err)
{
    NEEDLE__TRY(in->source.next(in->source.self, &in->batch, err));
    if (in->batch) {
        needle__order_bind(m->order, in->batch, &in->view);
        in->row_bytes = needle__column_bytes(in->batch) / in->batch->length + 1;
    }
    in->first = 0;
    move_to(in, 0);
    return NEEDLE_OK;
}

static needle_status start(merge *m, needle_error *err)
{
    for (size_t i = 0; i < m->count; i++)
        NEEDLE__TRY(refill(m, &m->inputs[i], err));
    needle__tournament_start(m->tree, m->count, before, m->inputs);
    m->started = true;
    return NEEDLE_OK;
}

/* Only the winner can have run out. */
static needle_status refill_top(merge *m, needle_error *err)
{
    input *top = &m->inputs[m->tree[0]];
    if (!top->batch || top->row < top->batch->length)
        return NEEDLE_OK;
    NEEDLE__TRY(refill(m, top, err));
    needle__tournament_replay(m->tree, m->count, before, m->inputs);
    return NEEDLE_OK;
}

/* Whether all of the top input's batch precedes every other row, as when the inputs do not overlap. */
static bool top_batch_is_next(merge *m)
{
    input *top = &m->inputs[m->tree[0]];
    if (top->row > 0 || top->row_bytes * top->batch->length > 2 * m->batch_bytes)
        return false;
    move_to(top, top->batch->length - 1);
    bool next = needle__tournament_holds(m->tree, m->count, before, m->inputs);
    move_to(top, 0);
    return next;
}

static size_t pick_rows(merge *m)
{
    size_t count = 0;
    for (size_t bytes = 0; count < ROUND_ROWS && bytes < m->batch_bytes;) {
        input *top = &m->inputs[m->tree[0]];
        m->picks[count++] = m->tree[0];
        bytes += top->row_bytes;
        if (++top->row == top->batch->length)
            break;
        move_to(top, top->row);
        needle__tournament_replay(m->tree, m->count, before, m->inputs);
    }
    return count;
}

static needle_status gather(merge *m, size_t count, needle_error *err)
{
    needle__column_clear(&m->stack);
    for (size_t i = 0; i < m->count; i++) {
        input *in = &m->inputs[i];
        in->stacked = m->stack.length;
        if (in->row > in->first)
            NEEDLE__TRY(
                needle__column_append_slice(&m->stack, in->batch, in->first, in->row - in->first, err));
        in->first = in->row;
    }
    for (size_t i = 0; i < count; i++)
        m->picks[i] = (uint32_t)m->inputs[m->picks[i]].stacked++;
    return needle__column_append_rows(&m->out, &m->stack, m->picks, count, err);
}

static needle_status merge_next(void *self, needle__column **batch, needle_error *err)
{
    merge *m = self;
    *batch = NULL;
    if (!m->started)
        NEEDLE__TRY(start(m, err));
    NEEDLE__TRY(refill_top(m, err));
    input *top = &m->inputs[m->tree[0]];
    if (!top->batch)
        return NEEDLE_OK;

    needle__column_clear(&m->out);
    if (top_batch_is_next(m)) {
        top->row = top->batch->length;
        NEEDLE__TRY(needle__column_append_slice(&m->out, top->batch, 0, top->row, err));
    } else {
        NEEDLE__TRY(gather(m, pick_rows(m), err));
    }
    *batch = &m->out;
    return NEEDLE_OK;
}

static void merge_close(void *self)
{
    merge *m = self;
    needle__column_release(&m->stack);
    needle__column_release(&m->out);
    for (size_t i = 0; i < m->count; i++)
        m->inputs[i].source.close(m->inputs[i].source.self);
    free(m->inputs);
    free(m->tree);
    free(m);
}

static needle_status merge_init(merge *m, const needle__field *schema, size_t count, needle_error *err)
{
    m->inputs = needle__calloc(count, sizeof *m->inputs);
    m->tree = needle__calloc(2 * count, sizeof *m->tree);
    if (!m->inputs || !m->tree)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__column_init(&m->stack, schema, err));
    return needle__column_init(&m->out, schema, err);
}

needle_status needle__merge_rows(const needle__batches *inputs, size_t count, const needle__row_order *order,
                                 size_t batch_bytes, needle__batches *out, needle_error *err)
{
    *out = (needle__batches){0};
    merge *m = needle__calloc(1, sizeof *m);
    needle_status st = m ? merge_init(m, inputs[0].schema, count, err) : needle__no_memory(err);
    if (st != NEEDLE_OK) {
        if (m)
            merge_close(m);
        for (size_t i = 0; i < count; i++)
            inputs[i].close(inputs[i].self);
        return st;
    }
    m->order = order;
    m->batch_bytes = NEEDLE__MAX(batch_bytes, 1);
    for (; m->count < count; m->count++)
        m->inputs[m->count].source = inputs[m->count];
    *out = (needle__batches){inputs[0].schema, m, merge_next, merge_close};
    return NEEDLE_OK;
}
