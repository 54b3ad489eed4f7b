/* Rows are collected in one batch, `held`. Sorting it yields only row numbers, from which blocks of rows
 * are cut in order. The blocks go to the caller if everything fitted in memory, and otherwise to the spill
 * file. */
#include "sort/row_sort.h"

#include "base/memory.h"
#include "sort/ahead.h"
#include "sort/merge.h"
#include "sort/row_spill.h"

enum {
    FAN_IN = 64,           /* runs merged at once */
    BLOCKS = 4 * FAN_IN,   /* in the budget: a run's buffers can grow to twice its block */
    AHEAD = BLOCKS / 16,   /* merged blocks that may wait for the caller */
    LARGEST_RUN = 1 << 30, /* keeps offsets within int32 */
    SMALLEST_BLOCK = 4096,
    LARGEST_BLOCK = 1 << 20
};

typedef struct {
    uint64_t start, end;
} run;

struct needle__row_sorter {
    needle__row_sort_options opts;
    size_t block_bytes;
    needle__column held, block;
    uint32_t *rows; /* of `held` in order; NULL if it is in order as it stands */
    size_t next_row;
    needle__row_spill spill;
    run *runs;
    size_t run_count, run_capacity;
    bool reading;
    needle__batches merged;
};

needle_status needle__row_sorter_open(const needle__row_sort_options *opts, needle__row_sorter **out,
                                      needle_error *err)
{
    *out = NULL;
    needle__row_sorter *s = needle__calloc(1, sizeof *s);
    if (!s)
        return needle__no_memory(err);
    s->opts = *opts;
    s->opts.memory_bytes = NEEDLE__MIN(opts->memory_bytes, (size_t)LARGEST_RUN);
    s->block_bytes = NEEDLE__MIN(NEEDLE__MAX(s->opts.memory_bytes / BLOCKS, SMALLEST_BLOCK), LARGEST_BLOCK);
    s->spill.folder = opts->temp_dir;
    needle_status st = needle__column_init(&s->held, opts->schema, err);
    if (st == NEEDLE_OK)
        st = needle__column_init(&s->block, opts->schema, err);
    if (st == NEEDLE_OK)
        *out = s;
    else
        needle__row_sorter_close(s);
    return st;
}

void needle__row_sorter_close(needle__row_sorter *sorter)
{
    if (!sorter)
        return;
    if (sorter->merged.close)
        sorter->merged.close(sorter->merged.self);
    needle__row_spill_release(&sorter->spill);
    needle__column_release(&sorter->held);
    needle__column_release(&sorter->block);
    free(sorter->rows);
    free(sorter->runs);
    free(sorter);
}

uint64_t needle__row_sorter_spilled(const needle__row_sorter *sorter)
{
    return sorter->spill.size;
}

static needle_status sort_held(needle__row_sorter *s, needle_error *err)
{
    needle__order_view view;
    needle__order_bind(&s->opts.order, &s->held, &view);
    s->next_row = 0;
    if (needle__order_check(&view, s->held.length) == s->held.length)
        return NEEDLE_OK;
    return needle__order_sort(&view, s->held.length, s->opts.threads, &s->rows, err);
}

/* Rows differ in size, and the large ones may sort together, so a block grows in steps. */
static needle_status next_block(void *self, needle__column **batch, needle_error *err)
{
    needle__row_sorter *s = self;
    *batch = NULL;
    if (s->next_row == s->held.length)
        return NEEDLE_OK;
    size_t step = s->block_bytes / 8 / (needle__column_bytes(&s->held) / s->held.length + 1) + 1;
    needle__column_clear(&s->block);
    while (s->next_row < s->held.length && needle__column_bytes(&s->block) < s->block_bytes) {
        size_t count = NEEDLE__MIN(step, s->held.length - s->next_row);
        NEEDLE__TRY(s->rows
                        ? needle__column_append_rows(&s->block, &s->held, s->rows + s->next_row, count, err)
                        : needle__column_append_slice(&s->block, &s->held, s->next_row, count, err));
        s->next_row += count;
    }
    *batch = &s->block;
    return NEEDLE_OK;
}

static needle_status write_run(needle__row_sorter *s, const needle__batches *from, run *out,
                               needle_error *err)
{
    out->start = s->spill.size;
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__control_check(s->opts.control, err));
        NEEDLE__TRY(from->next(from->self, &batch, err));
        if (!batch)
            break;
        NEEDLE__TRY(needle__row_spill_write(&s->spill, batch, err));
    }
    out->end = s->spill.size;
    return NEEDLE_OK;
}

static needle_status spill_held(needle__row_sorter *s, needle_error *err)
{
    if (!NEEDLE__GROW(s->runs, s->run_capacity, s->run_count + 1))
        return needle__no_memory(err);
    NEEDLE__TRY(sort_held(s, err));
    NEEDLE__TRY(write_run(s, &(needle__batches){.self = s, .next = next_block}, &s->runs[s->run_count], err));
    s->run_count++;
    free(s->rows);
    s->rows = NULL;
    needle__column_clear(&s->held);
    return NEEDLE_OK;
}

needle_status needle__row_sorter_add(needle__row_sorter *sorter, const needle__column *batch,
                                     needle_error *err)
{
    size_t row_bytes = needle__column_bytes(batch) / NEEDLE__MAX(batch->length, 1) + NEEDLE__SORT_ROW_BYTES;
    for (size_t first = 0; first < batch->length;) {
        size_t used = needle__column_bytes(&sorter->held) + sorter->held.length * NEEDLE__SORT_ROW_BYTES;
        if (used >= sorter->opts.memory_bytes && sorter->held.length > 0) {
            NEEDLE__TRY(spill_held(sorter, err));
            used = 0;
        }
        size_t room = used < sorter->opts.memory_bytes ? sorter->opts.memory_bytes - used : 0;
        size_t count = NEEDLE__MIN(room / row_bytes + 1, batch->length - first);
        NEEDLE__TRY(needle__column_append_slice(&sorter->held, batch, first, count, err));
        first += count;
    }
    return NEEDLE_OK;
}

static needle_status open_merge(needle__row_sorter *s, const run *runs, size_t count, needle__batches *out,
                                needle_error *err)
{
    needle__batches inputs[FAN_IN] = {0};
    for (size_t i = 0; i < count; i++) {
        needle_status st =
            needle__row_spill_read(&s->spill, s->opts.schema, runs[i].start, runs[i].end, &inputs[i], err);
        if (st != NEEDLE_OK) {
            while (i-- > 0)
                inputs[i].close(inputs[i].self);
            return st;
        }
    }
    return needle__merge_rows(inputs, count, &s->opts.order, s->block_bytes, out, err);
}

/* Merges neighbouring runs, which keeps ties in order, and no more of them than it must. */
static needle_status reduce_runs(needle__row_sorter *s, needle_error *err)
{
    for (size_t at = 0; s->run_count > FAN_IN; at++) {
        if (at + 1 >= s->run_count)
            at = 0;
        size_t count = NEEDLE__MIN(NEEDLE__MIN(s->run_count - at, s->run_count - FAN_IN + 1), FAN_IN);
        needle__batches merged;
        NEEDLE__TRY(open_merge(s, s->runs + at, count, &merged, err));
        needle_status st = write_run(s, &merged, &s->runs[at], err);
        merged.close(merged.self);
        NEEDLE__TRY(st);
        memmove(s->runs + at + 1, s->runs + at + count, (s->run_count - at - count) * sizeof *s->runs);
        s->run_count -= count - 1;
    }
    return NEEDLE_OK;
}

static needle_status start_reading(needle__row_sorter *s, needle_error *err)
{
    s->reading = true;
    if (s->run_count == 0)
        return sort_held(s, err);
    if (s->held.length > 0)
        NEEDLE__TRY(spill_held(s, err));
    needle__column_release(&s->held);
    needle__column_release(&s->block);
    NEEDLE__TRY(reduce_runs(s, err));
    NEEDLE__TRY(open_merge(s, s->runs, s->run_count, &s->merged, err));
    if (s->opts.threads > 1)
        needle__batches_ahead(&s->merged, AHEAD);
    return NEEDLE_OK;
}

needle_status needle__row_sorter_held(needle__row_sorter *sorter, const needle__column **batch,
                                      const uint32_t **rows, needle_error *err)
{
    if (!sorter->reading)
        NEEDLE__TRY(start_reading(sorter, err));
    *batch = sorter->run_count == 0 ? &sorter->held : NULL;
    *rows = sorter->rows;
    return NEEDLE_OK;
}

needle_status needle__row_sorter_next(needle__row_sorter *sorter, needle__column **batch, needle_error *err)
{
    *batch = NULL;
    NEEDLE__TRY(needle__control_check(sorter->opts.control, err));
    if (!sorter->reading)
        NEEDLE__TRY(start_reading(sorter, err));
    if (sorter->merged.next)
        return sorter->merged.next(sorter->merged.self, batch, err);
    return next_block(sorter, batch, err);
}
