#include "query/join.h"

#include <assert.h>

#include "base/memory.h"
#include "base/utf8.h"

static needle_status describe_positions(needle_query *q, needle__field *out, needle_error *err)
{
    const char *name = q->options.position_column;
    if (!*name || !needle__utf8_valid(name, strlen(name)))
        return needle__fail(err, NEEDLE_EINVAL, "the position column needs a name in UTF-8");
    if (needle__field_find(&q->shape.output, name) >= 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the position column cannot be called \"%s\", since the rows have such a column",
                            name);
    *out = (needle__field){.name = needle__arena_text(&q->arena, name), .type = NEEDLE__INT, .width = 8};
    return out->name ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__join_init(needle_query *q, needle_error *err)
{
    bool keeps_missing = needle__query_has(q, NEEDLE_QUERY_KEEP_MISSING);
    if (!q->options.position_column && !keeps_missing)
        return NEEDLE_OK;
    if (needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY))
        return needle__fail(err, NEEDLE_EINVAL,
                            "a query for covering values only has no rows to give a position or to fill in");
    size_t count = q->shape.output.child_count;
    needle__join *join = needle__arena_alloc(&q->arena, 1, sizeof *join);
    needle__field *fields = needle__arena_alloc(&q->arena, count + 1, sizeof *fields);
    if (!join || !fields)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        fields[i] = q->shape.output.children[i];
        fields[i].nullable |= keeps_missing;
    }
    if (q->options.position_column)
        NEEDLE__TRY(describe_positions(q, &fields[count++], err));
    join->output = q->shape.output;
    join->output.children = fields;
    join->output.child_count = count;
    if (q->options.after) /* the first page had the rows of all missing keys */
        join->next_answer = q->answer_count;
    q->join = join;
    return NEEDLE_OK;
}

void needle__join_begin_batch(needle_query *q)
{
    if (q->out.field != &q->join->output)
        return;
    assert(q->out.length == 0);
    if (q->join->output.child_count > q->shape.output.child_count)
        needle__column_release(&q->out.children[q->shape.output.child_count]);
    q->out.field = &q->shape.output;
}

/* The batch as it will be once it has a row for each missing key. */
typedef struct {
    needle__buf answer_rows; /* needle__answer_rows */
    needle__buf rows;        /* uint32: a row of `out`, or its length for a row of nulls */
} padding;

/* A key whose rows a limit has cut off is not missing. */
static void pad_before(needle_query *q, const needle__answer *end, padding *p)
{
    uint32_t null_row = (uint32_t)q->out.length;
    for (; q->answers + q->join->next_answer < end; q->join->next_answer++) {
        needle__answer_rows entry = {&q->answers[q->join->next_answer], 1};
        if (entry.answer->rows > 0 || entry.answer->truncated)
            continue;
        needle__buf_append(&p->answer_rows, &entry, sizeof entry);
        needle__buf_append(&p->rows, &null_row, sizeof null_row);
    }
}

static needle_status apply_padding(needle_query *q, const padding *p, needle_error *err)
{
    size_t count = p->answer_rows.size / sizeof *q->answer_rows;
    if (!NEEDLE__GROW(q->answer_rows, q->answer_rows_capacity, count))
        return needle__no_memory(err);
    memcpy(q->answer_rows, p->answer_rows.data, p->answer_rows.size);
    q->answer_rows_count = count;
    for (size_t i = 0; i < q->shape.output.child_count; i++)
        NEEDLE__TRY(needle__column_append_nulls(&q->out.children[i], 1, err));
    NEEDLE__TRY(needle__column_commit(&q->out, NULL, 1, err));

    needle__column padded = {0};
    needle_status st = needle__column_init(&padded, &q->shape.output, err);
    if (st == NEEDLE_OK)
        st = needle__column_append_rows(&padded, &q->out, (const uint32_t *)p->rows.data,
                                        p->rows.size / sizeof(uint32_t), err);
    needle__column_release(&q->out);
    q->out = padded;
    return st;
}

static needle_status pad(needle_query *q, needle_error *err)
{
    padding p = {0};
    uint32_t row = 0;
    for (size_t i = 0; i < q->answer_rows_count; i++) {
        pad_before(q, q->answer_rows[i].answer, &p);
        needle__buf_append(&p.answer_rows, &q->answer_rows[i], sizeof *q->answer_rows);
        for (size_t end = row + q->answer_rows[i].rows; row < end; row++)
            needle__buf_append(&p.rows, &row, sizeof row);
    }
    if (q->ended)
        pad_before(q, q->answers + q->answer_count, &p);
    needle_status st = p.rows.failed ? needle__no_memory(err) : needle__buf_status(&p.answer_rows, err);
    if (st == NEEDLE_OK && p.rows.size / sizeof row > q->out.length)
        st = apply_padding(q, &p, err);
    needle__buf_release(&p.answer_rows);
    needle__buf_release(&p.rows);
    return st;
}

static needle_status add_positions(needle_query *q, needle_error *err)
{
    size_t count = q->shape.output.child_count;
    needle__column *children = needle__realloc(q->out.children, (count + 1) * sizeof *children);
    if (!children)
        return needle__no_memory(err);
    children[count] = (needle__column){.field = &q->join->output.children[count]};
    q->out.children = children;
    q->out.field = &q->join->output;
    for (size_t i = 0; i < q->answer_rows_count; i++) {
        int64_t position = q->answer_rows[i].answer - q->answers;
        needle__bytes value = {(const uint8_t *)&position, sizeof position};
        NEEDLE__TRY(needle__column_append_value(&children[count], value, q->answer_rows[i].rows, err));
    }
    return NEEDLE_OK;
}

needle_status needle__join_end_batch(needle_query *q, needle_error *err)
{
    if (needle__query_has(q, NEEDLE_QUERY_KEEP_MISSING))
        NEEDLE__TRY(pad(q, err));
    if (q->join->output.child_count > q->shape.output.child_count)
        return add_positions(q, err);
    q->out.field = &q->join->output;
    return NEEDLE_OK;
}
