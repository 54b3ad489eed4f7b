#include "query/sweep/sweep.h"

#include <assert.h>

#include "base/memory.h"
#include "query/sweep/sweep_gather.h"
#include "query/sweep/sweep_plan.h"
#include "query/sweep/sweep_spill.h"

enum { STEP_ROWS = 16384, STEP_BYTES = 2 << 20 };

static void clear(needle__sweep *sweep)
{
    needle__sweep_spill_release(sweep);
    needle__column_release(&sweep->rows);
    needle__buf_release(&sweep->slice_places);
    needle_query_close(sweep->pass);
    free(sweep->starts);
    free(sweep->places);
    *sweep = (needle__sweep){.most_rows = sweep->most_rows};
}

void needle__sweep_close(needle_query *q)
{
    if (q->sweep)
        clear(q->sweep);
    free(q->sweep);
    q->sweep = NULL;
}

needle_status needle__sweep_begin(needle_query *q, needle_error *err)
{
    if (q->is_pass || q->next_unit >= q->unit_count || (q->sweep && q->next_unit < q->sweep->end_unit))
        return NEEDLE_OK;
    if (!needle__sweep_may_pay(q)) {
        needle__sweep_close(q);
        return NEEDLE_OK;
    }
    if (!q->sweep)
        q->sweep = needle__calloc(1, sizeof *q->sweep);
    if (!q->sweep)
        return needle__no_memory(err);
    clear(q->sweep);
    return needle__sweep_plan(q, q->sweep, err);
}

static void charge_traffic(needle__sweep *sweep)
{
    for (size_t i = 0; i < sweep->pass->answer_count; i++) {
        needle__traffic *traffic = &sweep->pass->answers[i].traffic;
        needle__traffic_add(&sweep->payers[i]->traffic, traffic);
        *traffic = (needle__traffic){0};
    }
}

/* Without a temporary file the rows still come, but pages are read again for each sweep that fits memory. */
static void do_without_spill(needle_query *q, const char *cause)
{
    needle__sweep *sweep = q->sweep;
    uint64_t rows = needle__sweep_start(sweep, sweep->end_unit);
    if (sweep->most_rows == 0)
        needle__control_log(&q->control, NEEDLE_LOG_WARNING,
                            "a large batch of keys will read some pages more than once: %s", cause);
    else
        rows = NEEDLE__MIN(rows, sweep->most_rows);
    rows = NEEDLE__MIN(rows / 2, sweep->pass->out.length * 3 / 4);
    sweep->most_rows = NEEDLE__MAX(rows, 1);
    clear(sweep);
}

needle_status needle__sweep_take(needle_query *q, needle_error *err)
{
    needle__sweep *sweep = q->sweep;
    needle_query *pass = sweep->pass;
    bool ended = pass->next_unit == pass->unit_count;
    charge_traffic(sweep);
    q->shape.warned |= pass->shape.warned;
    pass->answer_rows_count = 0;
    if (ended && sweep->rows_read == 0) {
        sweep->rows = pass->out;
        sweep->row_bytes = needle__column_bytes(&sweep->rows) / sweep->rows.length;
        pass->out = (needle__column){0};
    } else if (sweep->most_rows > 0) {
        do_without_spill(q, NULL);
        return NEEDLE_OK;
    } else {
        needle_error failure;
        needle_status st = needle__sweep_spill_write(q, &pass->out, &failure);
        if (st == NEEDLE_ENOMEM)
            return needle__no_memory(err);
        if (st != NEEDLE_OK) {
            do_without_spill(q, failure.message);
            return NEEDLE_OK;
        }
        needle__column_clear(&pass->out);
    }
    if (ended)
        needle__column_release(&pass->out);
    sweep->reading = !ended;
    return NEEDLE_OK;
}

needle_status needle__sweep_load(needle_query *q, needle_error *err)
{
    return q->sweep && q->sweep->portions ? needle__sweep_spill_load(q->sweep, q->next_unit, err) : NEEDLE_OK;
}

bool needle__sweep_in_step(const needle_query *q, size_t unit, uint64_t rows)
{
    const needle__sweep *sweep = q->sweep;
    if (!needle__sweep_holds(q, unit))
        return false;
    if (sweep->portions && unit >= sweep->portions[sweep->next_portion - 1].end_unit)
        return false;
    rows += q->units[unit].rows;
    return rows <= STEP_ROWS && rows * sweep->row_bytes <= STEP_BYTES;
}

needle_status needle__sweep_copy_units(needle_query *q, size_t count, needle__column *batch,
                                       needle_error *err)
{
    uint32_t first = needle__sweep_start(q->sweep, q->next_unit);
    uint32_t end = needle__sweep_start(q->sweep, q->next_unit + count);
    needle__gather rows = {&q->sweep->rows, q->sweep->places + first, end - first, &q->units[q->next_unit],
                           count};
    return needle__sweep_gather(q->sweep->pass, rows, batch, err);
}

needle_status needle__sweep_copy_slice(needle_query *q, const needle__unit *slice, needle__column *batch,
                                       needle_error *err)
{
    needle__sweep *sweep = q->sweep;
    const needle__unit *unit = &q->units[q->next_unit];
    assert(needle__sweep_holds(q, q->next_unit) && slice->hit == unit->hit);
    if (slice->rows == unit->rows)
        return needle__sweep_copy_units(q, 1, batch, err);

    const uint32_t *places = sweep->places + needle__sweep_start(sweep, q->next_unit);
    const needle__row_range *within = unit->row_ranges;
    sweep->slice_places.size = 0;
    for (size_t r = 0; r < slice->range_count; r++) {
        needle__row_range range = slice->row_ranges[r];
        for (; within->first + within->count <= range.first; within++)
            places += within->count;
        assert(range.first >= within->first && range.first + range.count <= within->first + within->count);
        needle__buf_append(&sweep->slice_places, places + (range.first - within->first),
                           range.count * sizeof *places);
    }
    NEEDLE__TRY(needle__buf_status(&sweep->slice_places, err));
    needle__gather rows = {&sweep->rows, (const uint32_t *)sweep->slice_places.data, slice->rows, slice, 1};
    return needle__sweep_gather(sweep->pass, rows, batch, err);
}
