#include "query/sweep/sweep_spill.h"

#include <assert.h>

#include "base/memory.h"
#include "query/sweep/sweep_gather.h"

/* A portion is planned small, since the rows of its keys may be far larger than the average. */
enum {
    PORTION_BYTES = NEEDLE__SWEEP_BYTES / 4,
    MOST_PORTION_BYTES = NEEDLE__SWEEP_BYTES * 2,
    CHUNK_BYTES = 4 << 20
};

/* Set in a place that counts within its portion, and not among the rows of the pass. */
#define DEALT 0x80000000u

static needle_status divide(needle__sweep *sweep, needle_error *err)
{
    uint64_t most = PORTION_BYTES / (sweep->row_bytes + 1) + 1;
    size_t capacity = 0;
    assert(sweep->first_unit < sweep->end_unit);
    for (size_t first = sweep->first_unit, end; first < sweep->end_unit; first = end) {
        uint32_t start = needle__sweep_start(sweep, first);
        for (end = first + 1; end < sweep->end_unit && needle__sweep_start(sweep, end + 1) - start <= most;)
            end++;
        if (!NEEDLE__GROW(sweep->portions, capacity, sweep->portion_count + 1) || !sweep->portions)
            return needle__no_memory(err);
        sweep->portions[sweep->portion_count++] = (needle__portion){.end_unit = end};
    }
    return NEEDLE_OK;
}

static size_t first_unit_of(const needle__sweep *sweep, const needle__portion *portion)
{
    return portion == sweep->portions ? sweep->first_unit : portion[-1].end_unit;
}

static needle_status write_chunks(needle__sweep *sweep, needle__portion *portion, const needle__column *batch,
                                  const uint32_t *rows, size_t count, needle__column *chunk,
                                  needle_error *err)
{
    size_t step = CHUNK_BYTES / (sweep->row_bytes + 1) + 1;
    uint64_t span[2] = {sweep->spill.size};
    for (size_t done = 0; done < count && portion->bytes <= MOST_PORTION_BYTES; done += step) {
        needle__column_clear(chunk);
        needle__gather some = {.from = batch, .places = rows + done, .rows = NEEDLE__MIN(step, count - done)};
        NEEDLE__TRY(needle__sweep_gather(sweep->pass, some, chunk, err));
        NEEDLE__TRY(needle__row_spill_write(&sweep->spill, chunk, err));
        portion->bytes += needle__column_bytes(chunk);
    }
    span[1] = sweep->spill.size;
    return needle__buf_append(&portion->chunks, span, sizeof span) ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status deal(needle__sweep *sweep, needle__portion *portion, const needle__column *batch,
                          needle__column *chunk, needle_error *err)
{
    uint32_t first = needle__sweep_start(sweep, first_unit_of(sweep, portion));
    uint32_t end = needle__sweep_start(sweep, portion->end_unit);
    sweep->slice_places.size = 0;
    if (!needle__buf_reserve(&sweep->slice_places, (size_t)(end - first) * sizeof(uint32_t)))
        return needle__no_memory(err);
    uint32_t *rows = (uint32_t *)sweep->slice_places.data;
    uint32_t *places = sweep->places, passed = sweep->rows_read, length = (uint32_t)batch->length;
    size_t count = 0;
    for (uint32_t i = first; i < end; i++) {
        uint32_t row = places[i] - passed;
        if (row < length) {
            rows[count++] = row;
            places[i] = DEALT | portion->rows++;
        }
    }
    return count > 0 ? write_chunks(sweep, portion, batch, rows, count, chunk, err) : NEEDLE_OK;
}

needle_status needle__sweep_spill_write(needle_query *q, const needle__column *batch, needle_error *err)
{
    needle__sweep *sweep = q->sweep;
    assert(batch->length > 0 && sweep->rows_read + batch->length < DEALT / 2);
    sweep->row_bytes = needle__column_bytes(batch) / batch->length;
    if (!sweep->portions)
        NEEDLE__TRY(divide(sweep, err));
    needle__column chunk = {0};
    needle_status st = needle__column_init(&chunk, batch->field, err);
    for (size_t i = 0; st == NEEDLE_OK && sweep->portions && i < sweep->portion_count; i++)
        st = deal(sweep, &sweep->portions[i], batch, &chunk, err);
    needle__column_release(&chunk);
    sweep->rows_read += (uint32_t)batch->length;
    return st;
}

static needle_status read_chunks(needle__sweep *sweep, uint64_t start, uint64_t end, needle_error *err)
{
    needle__batches chunks;
    needle__column *chunk;
    needle_status st;
    NEEDLE__TRY(needle__row_spill_read(&sweep->spill, sweep->rows.field, start, end, &chunks, err));
    do {
        st = chunks.next(chunks.self, &chunk, err);
        if (st == NEEDLE_OK && chunk)
            st = needle__column_append_slice(&sweep->rows, chunk, 0, chunk->length, err);
    } while (st == NEEDLE_OK && chunk);
    chunks.close(chunks.self);
    return st;
}

needle_status needle__sweep_spill_load(needle__sweep *sweep, size_t unit, needle_error *err)
{
    if (sweep->next_portion > 0 && unit < sweep->portions[sweep->next_portion - 1].end_unit)
        return NEEDLE_OK;
    const needle__portion *portion;
    do {
        assert(sweep->next_portion < sweep->portion_count);
        portion = &sweep->portions[sweep->next_portion++];
    } while (unit >= portion->end_unit);

    uint32_t end = needle__sweep_start(sweep, portion->end_unit);
    if (portion->bytes > MOST_PORTION_BYTES) {
        for (size_t i = first_unit_of(sweep, portion); i < portion->end_unit; i++)
            sweep->starts[i - sweep->first_unit] = end;
        return NEEDLE_OK;
    }
    if (!sweep->rows.field)
        NEEDLE__TRY(needle__column_init(&sweep->rows, &sweep->pass->shape.output, err));
    needle__column_clear(&sweep->rows);
    const uint64_t *spans = (const uint64_t *)portion->chunks.data;
    for (size_t i = 0; i < portion->chunks.size / sizeof *spans; i += 2)
        NEEDLE__TRY(read_chunks(sweep, spans[i], spans[i + 1], err));
    assert(sweep->rows.length == portion->rows);
    for (uint32_t i = needle__sweep_start(sweep, first_unit_of(sweep, portion)); i < end; i++)
        sweep->places[i] &= ~DEALT;
    sweep->row_bytes = NEEDLE__MAX(sweep->row_bytes, portion->bytes / NEEDLE__MAX(portion->rows, 1));
    return NEEDLE_OK;
}

void needle__sweep_spill_release(needle__sweep *sweep)
{
    for (size_t i = 0; i < sweep->portion_count; i++)
        needle__buf_release(&sweep->portions[i].chunks);
    free(sweep->portions);
    needle__row_spill_release(&sweep->spill);
}
