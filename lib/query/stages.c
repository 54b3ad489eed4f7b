#include "query/stages.h"

#include "column/arrow.h"
#include "query/decode.h"
#include "query/failure.h"
#include "query/rerun.h"
#include "query/select/sieve.h"
#include "query/sweep/sweep.h"
#include "query/wave.h"

needle_status needle_query_schema(needle_query *q, struct ArrowSchema *out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = (struct ArrowSchema){0};
    NEEDLE__TRY(needle__query_enter(q, err));
    needle__rerun_note_schema(q);
    return needle__arrow_export_schema(needle__query_output(q), out, err);
}

/* Sets *reader to the query whose wave is next: `q` itself, or an inner query. */
static needle_status plan(needle_query *q, needle_query **reader, needle_error *err)
{
    NEEDLE__TRY(needle__sieve_reader(q, &q, err));
    NEEDLE__TRY(needle__sweep_begin(q, err));
    q = *reader = needle__sweep_reader(q);
    if (q->next_unit >= q->wave.end_unit && q->next_unit < q->unit_count &&
        !needle__sweep_holds(q, q->next_unit))
        NEEDLE__TRY(needle__read_wave_plan(q, err));
    return needle__read_wave_hand_out(q, err);
}

needle_status needle_query_plan(needle_query *q, const needle_range **ranges, size_t *count,
                                needle_error *err)
{
    NEEDLE__REQUIRE(ranges, err);
    *ranges = NULL;
    NEEDLE__REQUIRE(count, err);
    *count = 0;
    NEEDLE__TRY(needle__query_enter(q, err));
    needle_query *reader = q;
    NEEDLE__TRY(needle__query_leave(q, plan(q, &reader, &q->failure), err));
    *ranges = reader->wave.ranges;
    *count = reader->wave.wanted.count;
    return NEEDLE_OK;
}

needle_status needle_query_fetch(needle_query *q, needle_error *err)
{
    NEEDLE__TRY(needle__query_enter(q, err));
    needle_query *reader = q;
    needle_status st = plan(q, &reader, &q->failure);
    return needle__query_leave(q, st == NEEDLE_OK ? needle__read_wave_fetch(reader, &q->failure) : st, err);
}

needle_status needle_query_supply(needle_query *q, needle_error *err)
{
    NEEDLE__TRY(needle__query_enter(q, err));
    needle_query *reader = needle__sweep_reader(needle__sieve_round(q));
    if (reader->wave.wanted.count > 0 && !reader->wave.ranges)
        return needle__fail(err, NEEDLE_EINVAL,
                            "call needle_query_plan() and fill its ranges before needle_query_supply()");
    return needle__query_leave(q, needle__read_wave_accept(reader, NULL, &q->failure), err);
}

static needle_status export_batch(needle_query *q, needle_status st, struct ArrowArray *batch,
                                  needle_error *err)
{
    q->answer_rows_count = 0;
    if (st == NEEDLE_OK && q->out.length > 0)
        st = needle__arrow_export(&q->out, batch, &q->failure);
    return needle__query_leave(q, st, err);
}

needle_status needle_query_decode(needle_query *q, struct ArrowArray *batch, needle_step *step,
                                  needle_error *err)
{
    NEEDLE__REQUIRE(batch, err);
    *batch = (struct ArrowArray){0};
    NEEDLE__REQUIRE(step, err);
    *step = NEEDLE_STEP_END;
    NEEDLE__TRY(needle__query_enter(q, err));
    q->own_io = false;
    needle__rerun_note_rows(q);
    needle_status st = needle__query_decode(q, &q->failure);
    if (st == NEEDLE__NEED_MORE) {
        *step = NEEDLE_STEP_NEED_MORE;
        return needle__query_leave(q, NEEDLE_OK, err);
    }
    NEEDLE__TRY(export_batch(q, st, batch, err));
    *step = batch->release ? NEEDLE_STEP_BATCH : NEEDLE_STEP_END;
    return NEEDLE_OK;
}

needle_status needle_query_next(needle_query *q, struct ArrowArray *batch, needle_error *err)
{
    NEEDLE__REQUIRE(batch, err);
    *batch = (struct ArrowArray){0};
    NEEDLE__TRY(needle__query_enter(q, err));
    return export_batch(q, needle__rerun_advance(q), batch, err);
}

static needle_status next_batch(void *self, needle__column **batch, needle_error *err)
{
    needle_query *q = self;
    *batch = NULL;
    NEEDLE__TRY(needle__query_enter(q, err));
    if (q->out.length > 0)
        needle__column_clear(&q->out);
    q->answer_rows_count = 0;
    NEEDLE__TRY(needle__query_leave(q, needle__rerun_advance(q), err));
    *batch = q->out.length > 0 ? &q->out : NULL;
    return NEEDLE_OK;
}

static void close_query(void *self)
{
    needle_query_close(self);
}

needle__batches needle__query_batches(needle_query *q)
{
    needle__rerun_note_schema(q);
    return (needle__batches){needle__query_output(q), q, next_batch, close_query};
}

needle_status needle_query_stream(needle_query *q, struct ArrowArrayStream *out, needle_error *err)
{
    if (!out)
        needle_query_close(q);
    NEEDLE__REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    needle_status st = needle__query_enter(q, err);
    if (st == NEEDLE_OK && q->started)
        st = needle__fail(err, NEEDLE_EINVAL, "a query can become a stream only before it decodes");
    if (st == NEEDLE_OK)
        return needle__arrow_export_stream(needle__query_batches(q), out, err);
    needle_query_close(q);
    return st;
}

needle_status needle_query_run(needle_index *index, const needle_text *keys, size_t key_count,
                               const needle_query_options *opts, struct ArrowArrayStream *out,
                               needle_error *err)
{
    needle_query *q;
    NEEDLE__REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    NEEDLE__TRY(needle_index_lookup(index, keys, key_count, opts, &q, err));
    return needle_query_stream(q, out, err);
}
