/* Running a query to its end, into one of the output formats. */
#include "column/render.h"
#include "query/decode.h"
#include "query/query.h"
#include "query/report.h"
#include "query/rerun.h"

enum { HELD_BACK = 4 << 20, LATER_WRITE_SIZE = 256 << 10 };

typedef struct {
    needle_query *query;
    needle_output output;
    needle__render *render;
    needle__buf text;
    size_t drain_at;
    needle__answer *open; /* as JSON: the answer whose rows are being written */
} writer;

static needle_status drain_if_full(writer *w, needle_error *err)
{
    if (w->text.size < w->drain_at)
        return NEEDLE_OK;
    if (w->drain_at == HELD_BACK)
        NEEDLE__TRY(needle__rerun_check_ahead(w->query, err));
    w->drain_at = LATER_WRITE_SIZE;
    needle__rerun_note_rows(w->query);
    return needle__output_drain(&w->output, &w->text, err);
}

static void open_answer(writer *w)
{
    if (w->open == w->query->answers + w->query->answer_count)
        return;
    needle__report_head(w->query, w->open, &w->text);
    needle__buf_text(&w->text, ",\"rows\":");
}

/* Ends the objects of all answers before this one. */
static needle_status end_answers_before(writer *w, const needle__answer *answer, needle_error *err)
{
    while (w->open < answer) {
        NEEDLE__TRY(needle__render_end(w->render, &w->text, err));
        NEEDLE__TRY(needle__report_tail(w->query, w->open++, w->output.flags & NEEDLE_OUTPUT_INT64_AS_STRING,
                                        &w->text, err));
        NEEDLE__TRY(drain_if_full(w, err));
        open_answer(w);
    }
    return NEEDLE_OK;
}

static needle_status write_batch(writer *w, needle_error *err)
{
    needle_query *q = w->query;
    if (w->output.format != NEEDLE_FORMAT_JSON) {
        NEEDLE__TRY(needle__render_rows(w->render, &q->out, 0, q->out.length, &w->text, err));
        return drain_if_full(w, err);
    }
    for (size_t i = 0, first = 0; i < q->answer_rows_count; first += q->answer_rows[i++].rows) {
        NEEDLE__TRY(end_answers_before(w, q->answer_rows[i].answer, err));
        NEEDLE__TRY(needle__render_rows(w->render, &q->out, first, q->answer_rows[i].rows, &w->text, err));
        NEEDLE__TRY(drain_if_full(w, err));
    }
    return NEEDLE_OK;
}

static needle_status write_all(writer *w, needle_error *err)
{
    needle_query *q = w->query;
    bool json = w->output.format == NEEDLE_FORMAT_JSON;
    NEEDLE__TRY(needle__render_open(needle__query_output(q), &w->output, &w->render, err));
    if (json) {
        needle__report_begin(q, &w->text);
        open_answer(w);
    }
    for (;;) {
        NEEDLE__TRY(needle__query_advance(q, err));
        if (q->out.length == 0)
            break;
        NEEDLE__TRY(write_batch(w, err));
        needle__column_clear(&q->out);
        q->answer_rows_count = 0;
    }
    if (json) {
        NEEDLE__TRY(end_answers_before(w, q->answers + q->answer_count, err));
        needle__report_end_with_sums(q, &w->text);
        needle__buf_byte(&w->text, '\n');
    } else {
        NEEDLE__TRY(needle__render_end(w->render, &w->text, err));
    }
    needle__rerun_note_rows(q);
    return needle__output_drain(&w->output, &w->text, err);
}

needle_status needle_query_write(needle_query *q, const needle_output *output, needle_error *err)
{
    NEEDLE__TRY(needle__query_enter(q, err));
    needle_output loaded;
    NEEDLE__TRY(needle__output_load(output, &loaded, err));
    if (q->started)
        return needle__fail(err, NEEDLE_EINVAL, "a query can be written only before it decodes");
    needle_status st;
    do {
        writer w = {.query = q, .output = loaded, .drain_at = HELD_BACK, .open = q->answers};
        st = write_all(&w, &q->failure);
        needle__render_close(w.render);
        needle__buf_release(&w.text);
    } while (needle__rerun(q, &st));
    return needle__query_leave(q, st, err);
}
