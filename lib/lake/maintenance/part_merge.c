#include "lake/maintenance/part_merge.h"

#include <assert.h>

#include "base/memory.h"
#include "lake/maintenance/placement.h"
#include "lake/read/part_read.h"
#include "lake/views/fold.h"
#include "sort/merge.h"

enum { RUN_BYTES = 3 << 20, AMPLE_RUN_BYTES = 16 << 20, MOST_RUNS = 128, MERGED_BATCH_BYTES = 1 << 20 };

/* Half of the memory is for reading, and half for writing. */
size_t needle__part_merge_most_runs(size_t memory_bytes)
{
    return NEEDLE__MIN(NEEDLE__MAX(memory_bytes / 2 / RUN_BYTES, 2), MOST_RUNS);
}

typedef struct {
    const needle__pinned *pinned;
    needle__live_part **next, **end;
    needle__part_read_options options;
    needle__batches part;
    uint64_t *rows; /* counts the rows read from all sorted runs */
} run_reader;

static void close_part(void *self)
{
    run_reader *run = self;
    if (run->part.close)
        run->part.close(run->part.self);
    run->part = (needle__batches){0};
}

static needle_status next_of_run(void *self, needle__column **batch, needle_error *err)
{
    run_reader *run = self;
    for (*batch = NULL;; run->next++) {
        if (run->part.next)
            NEEDLE__TRY(run->part.next(run->part.self, batch, err));
        *run->rows += *batch ? (*batch)->length : 0;
        if (*batch || run->next == run->end)
            return NEEDLE_OK;
        close_part(run);
        NEEDLE__TRY(needle__part_read_open(run->pinned, run->next, 1, &run->options, &run->part, err));
    }
}

static needle_status open_merge(const needle__pinned *pinned, const needle__merge_plan *plan,
                                const needle__rewrite_budget *budget, needle__arena *arena, uint64_t *rows,
                                needle__batches *out, needle_error *err)
{
    run_reader *runs = needle__arena_alloc(arena, plan->sorted_run_count, sizeof *runs);
    needle__batches *inputs = needle__arena_alloc(arena, plan->sorted_run_count, sizeof *inputs);
    needle__row_order *order = needle__arena_alloc(arena, 1, sizeof *order);
    if (!runs || !inputs || !order)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__part_write_order(pinned->table, arena, order, err));

    size_t share = NEEDLE__MIN(budget->memory_bytes / 2 / plan->sorted_run_count, AMPLE_RUN_BYTES);
    needle__live_part **part = plan->parts, **end = part + plan->count;
    for (size_t i = 0; i < plan->sorted_run_count; i++) {
        runs[i] = (run_reader){pinned, part, part, {.memory_bytes = share / 3, .control = budget->control},
                               {0},    rows};
        while (part < end && (*part)->info.sorted_run == (*runs[i].next)->info.sorted_run)
            runs[i].end = ++part;
        inputs[i] = (needle__batches){&pinned->table->stored, &runs[i], next_of_run, close_part};
    }
    assert(part == end); /* every input part belongs to one of the sorted runs */
    return needle__merge_rows(inputs, plan->sorted_run_count, order,
                              NEEDLE__MIN(budget->memory_bytes / 32 + 1, MERGED_BATCH_BYTES), out, err);
}

/* A view's partial results for one group become one. */
static needle_status fold_groups(const needle__table_def *table, needle__arena *arena,
                                 needle__batches *merged, needle_error *err)
{
    needle__view_shape *shape = needle__arena_alloc(arena, 1, sizeof *shape);
    if (!shape)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__view_shape_init(shape, table, &table->stored, arena, err));
    return needle__fold_sorted(shape, *merged, merged, err);
}

static bool has_groups(const needle__table_def *table)
{
    return table->view && table->view->key_count > 0;
}

static needle_status place_rows(const needle__pinned *pinned, const needle__merge_plan *plan,
                                needle__batches rows, needle__part_writer *writer,
                                const needle__control *control, needle_error *err)
{
    needle__part_placer placer;
    needle_status st = needle__placement_init(&placer, pinned, plan, writer, control, err);
    for (needle__column *batch;
         st == NEEDLE_OK && (st = rows.next(rows.self, &batch, err)) == NEEDLE_OK && batch;)
        st = needle__placement_add(&placer, batch, err);
    needle__placement_release(&placer);
    return st;
}

static needle_status write_merged(const needle__pinned *pinned, const needle__merge_plan *plan,
                                  const needle__rewrite_budget *budget, needle__part_writer *writer,
                                  uint64_t *rows_read, needle_error *err)
{
    needle__arena arena = {0};
    needle__batches merged = {0};
    needle_status st = open_merge(pinned, plan, budget, &arena, rows_read, &merged, err);
    if (st == NEEDLE_OK && has_groups(pinned->table))
        st = fold_groups(pinned->table, &arena, &merged, err);
    if (st == NEEDLE_OK)
        st = place_rows(pinned, plan, merged, writer, budget->control, err);
    if (merged.close)
        merged.close(merged.self);
    needle__arena_release(&arena);
    return st;
}

/* Nothing may be lost or doubled, so the rows written must be the rows that were visible. Where they were
 * folded, `folded` counts those that were read instead. */
static needle_status describe_commit(const needle__merge_plan *plan, const uint64_t *folded,
                                     needle__commit *commit, needle__arena *arena, needle__rewritten *out,
                                     needle_error *err)
{
    int64_t *removed = needle__arena_alloc(arena, plan->count, sizeof *removed);
    needle__part *added = needle__arena_copy(arena, commit->added, commit->added_count * sizeof *added);
    if (!removed || !added)
        return needle__no_memory(err);
    uint64_t visible = 0, first_sorted_run = UINT64_MAX;
    for (size_t i = 0; i < plan->count; i++) {
        assert(i == 0 || plan->parts[i - 1]->info.sorted_run <= plan->parts[i]->info.sorted_run);
        removed[i] = plan->parts[i]->info.id;
        first_sorted_run = NEEDLE__MIN(first_sorted_run, plan->parts[i]->info.first_sorted_run);
        visible += needle__part_visible_rows(&plan->parts[i]->info);
    }
    const needle__part *newest = &plan->parts[plan->count - 1]->info;
    *out = (needle__rewritten){.parts = commit->added_count};
    for (size_t i = 0; i < commit->added_count; i++) {
        assert(added[i].partition == newest->partition);
        added[i].sorted_run = newest->sorted_run;
        added[i].first_sorted_run = first_sorted_run;
        added[i].run_position = plan->in_place ? newest->run_position : added[i].run_position;
        out->rows += added[i].rows;
        out->bytes += added[i].identity.size;
    }
    commit->added = added;
    commit->removed = removed;
    commit->removed_count = plan->count;
    uint64_t merged = folded ? *folded : out->rows;
    if (merged == visible)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECORRUPT,
                        "merging %s and its peers gave another number of rows than the catalog has",
                        newest->name);
}

/* With `given` NULL, the rows come from the plan's parts. */
static needle_status replace_parts(const needle__pinned *pinned, const needle__merge_plan *plan,
                                   const needle__batches *given, const needle__rewrite_budget *budget,
                                   needle__rewritten *out, needle_error *err)
{
    assert(plan->sorted_run_count >= 1 && plan->sorted_run_count <= plan->count);
    assert(!plan->in_place || plan->count == 1);
    needle__part_write_options options = {.lake = pinned->lake,
                                          .table = pinned->table,
                                          .level = plan->level,
                                          .memory_bytes = budget->memory_bytes / 2,
                                          .threads = budget->threads,
                                          .control = budget->control,
                                          .base_seq = pinned->seq};
    needle__commit commit = {.kind = "compact", .table_id = pinned->table->id, .base_seq = pinned->seq};
    needle__commit_result result;
    needle__part_writer *writer;
    needle__arena arena = {0};
    NEEDLE__TRY(needle__part_writer_open(&options, &writer, err));
    uint64_t rows_read = 0;
    needle_status st = given ? place_rows(pinned, plan, *given, writer, budget->control, err)
                             : write_merged(pinned, plan, budget, writer, &rows_read, err);
    if (st == NEEDLE_OK)
        st = needle__part_writer_finish(writer, &commit.added, &commit.added_count, err);
    if (st == NEEDLE_OK)
        st = describe_commit(plan, has_groups(pinned->table) ? &rows_read : NULL, &commit, &arena, out, err);
    bool discard = st != NEEDLE_OK;
    if (st == NEEDLE_OK)
        st = needle__catalog_commit(pinned->lake->catalog, &commit, &result, budget->control, err);
    needle__lake_invalidate(pinned->lake);
    needle__part_writer_close(writer, discard || st == NEEDLE_ECONFLICT);
    needle__arena_release(&arena);
    return st;
}

needle_status needle__part_merge(const needle__pinned *pinned, const needle__merge_plan *plan,
                                 const needle__rewrite_budget *budget, needle__rewritten *out,
                                 needle_error *err)
{
    return replace_parts(pinned, plan, NULL, budget, out, err);
}

needle_status needle__part_merge_replace_rows(const needle__pinned *pinned, needle__live_part *part,
                                              needle__batches rows, const needle__rewrite_budget *budget,
                                              needle_error *err)
{
    needle__merge_plan plan = {&part, 1, 1, part->info.level, true};
    assert(!pinned->table->view);
    return replace_parts(pinned, &plan, &rows, budget, &(needle__rewritten){0}, err);
}
