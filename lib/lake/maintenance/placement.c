#include "lake/maintenance/placement.h"

#include "base/memory.h"
#include "column/key.h"
#include "index/format/posting.h"
#include "lake/read/part_hits.h"

enum { HEAVY_SHARE = 4 };

needle_status needle__placement_init(needle__part_placer *p, const needle__pinned *pinned,
                                     const needle__merge_plan *plan, needle__part_writer *writer,
                                     const needle__control *control, needle_error *err)
{
    const needle__table_def *table = pinned->table;
    uint64_t rows = 0, bytes = 1;
    for (size_t i = 0; i < plan->count; i++) {
        rows += plan->parts[i]->info.rows;
        bytes += plan->parts[i]->info.identity.size;
    }
    *p = (needle__part_placer){.pinned = pinned, .plan = plan, .writer = writer, .control = control};
    p->packing_key = (size_t)needle__field_pair(&table->stored, &table->schema.children[table->packing_key],
                                                NEEDLE__BY_ID);
    p->file_rows = (uint64_t)((unsigned __int128)table->target_file_bytes * rows / bytes) + 1;
    return needle__column_init(&p->slice, &table->stored, err);
}

void needle__placement_release(needle__part_placer *p)
{
    needle__buf_release(&p->tenant);
    needle__buf_release(&p->key);
    needle__column_release(&p->slice);
}

static needle_status write_rows(needle__part_placer *p, const needle__column *batch, size_t first, size_t end,
                                needle_error *err)
{
    bool whole = end - first == batch->length;
    needle__column_clear(&p->slice);
    if (!whole && end > first)
        NEEDLE__TRY(needle__column_append_slice(&p->slice, batch, first, end - first, err));
    return needle__part_writer_add(p->writer, p->plan->parts[0]->info.partition, whole ? batch : &p->slice,
                                   err);
}

/* Ends the part before `row`. *written is the first row of the batch that has not been passed on. */
static needle_status cut(needle__part_placer *p, const needle__column *batch, size_t *written, size_t row,
                         needle_error *err)
{
    NEEDLE__TRY(write_rows(p, batch, *written, row, err));
    *written = row;
    p->rows = 0;
    return needle__part_writer_cut(p->writer, err);
}

static needle_status load_key(const needle__column *keys, size_t row, needle__buf *out, needle_error *err)
{
    out->size = 0;
    needle__key_encode(&keys, 1, row, out);
    return needle__buf_status(out, err);
}

/* The inputs' postings tell how many rows a tenant has before they are read. */
static needle_status count_rows(needle__part_placer *p, const needle__column *keys, size_t row,
                                uint64_t *rows, needle_error *err)
{
    needle__arena arena = {0};
    needle_status st = load_key(keys, row, &p->key, err);
    *rows = 0;
    for (size_t i = 0; st == NEEDLE_OK && i < p->plan->count; i++) {
        needle__row_ranges row_ranges;
        st = needle__part_hits_find_rows(p->pinned, p->plan->parts[i], needle__buf_bytes(&p->key), NULL,
                                         &arena, &row_ranges.items, &row_ranges.count, p->control, err);
        *rows += needle__row_ranges_rows(row_ranges);
    }
    needle__arena_release(&arena);
    return st;
}

/* Whether the part should end before the tenant whose rows in this batch run from `row` to `end`. */
static needle_status begin_tenant(needle__part_placer *p, const needle__column *keys, size_t row, size_t end,
                                  bool *ends, needle_error *err)
{
    needle__placement placement = p->pinned->table->placement;
    uint64_t rows = end - row;
    if (placement == NEEDLE__PLACE_BY_SIZE && end == keys->length)
        NEEDLE__TRY(count_rows(p, keys, row, &rows, err));
    bool alone = placement == NEEDLE__PLACE_SEPARATED ||
                 (placement == NEEDLE__PLACE_BY_SIZE && rows * HEAVY_SHARE >= p->file_rows);
    *ends = p->rows > 0 && (alone || p->alone || p->rows >= p->file_rows);
    p->alone = alone;
    return NEEDLE_OK;
}

needle_status needle__placement_add(needle__part_placer *p, const needle__column *batch, needle_error *err)
{
    const needle__column *keys = &batch->children[p->packing_key];
    size_t written = 0;
    if (p->plan->in_place)
        return write_rows(p, batch, 0, batch->length, err);
    if (needle__part_writer_bytes(p->writer) >= p->pinned->table->target_file_bytes)
        p->rows = NEEDLE__MAX(p->rows, p->file_rows);
    NEEDLE__TRY(load_key(keys, 0, &p->key, err));
    bool goes_on =
        p->started && needle__bytes_compare(needle__buf_bytes(&p->key), needle__buf_bytes(&p->tenant)) == 0;

    for (size_t row = 0, end; row < batch->length; goes_on = false) {
        bool ends = false;
        end = needle__key_next_change(&keys, 1, row);
        if (!goes_on)
            NEEDLE__TRY(begin_tenant(p, keys, row, end, &ends, err));
        /* A shared part may run over, so that a small tenant stays in one. */
        uint64_t most = p->alone ? p->file_rows : p->file_rows + p->file_rows / HEAVY_SHARE;
        for (; row < end; ends = false) {
            if (ends || p->rows >= most)
                NEEDLE__TRY(cut(p, batch, &written, row, err));
            size_t step = NEEDLE__MIN(end - row, most - p->rows);
            p->rows += step;
            row += step;
        }
    }
    p->started = true;
    NEEDLE__TRY(load_key(keys, batch->length - 1, &p->tenant, err));
    return write_rows(p, batch, written, batch->length, err);
}
