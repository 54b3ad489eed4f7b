#include "lake/maintenance/view_advance.h"

#include <assert.h>

#include "base/memory.h"
#include "catalog/view_records.h"
#include "lake/read/damage.h"
#include "lake/state/view_cursors.h"
#include "lake/views/partials.h"
#include "lake/write/part_write.h"

enum { MOST_ATTEMPTS = 50, READ_SHARE = 16, WRITE_SHARE = 4, COMPUTE_SHARE = 2 };

typedef struct {
    needle__view_state state;
    needle__view_advance advance;
    const needle__rewrite_budget *budget;
    needle__view_plan plan;
    needle__view_shape shape;
    needle__part_writer *writer;
    needle__batches partials;
    bool named; /* the catalog may name the new parts, so they must stay */
} attempt;

static needle_status open_both(attempt *a, needle_error *err)
{
    const needle__table_def *view = a->state.view.table;
    size_t memory = a->budget->memory_bytes;
    needle__part_write_options writing = {.lake = a->state.view.lake,
                                          .table = view,
                                          .memory_bytes = memory / WRITE_SHARE,
                                          .threads = a->budget->threads,
                                          .control = a->budget->control,
                                          .base_seq = a->advance.to};
    for (size_t i = 0; i < a->plan.outdated.count; i++)
        writing.level = NEEDLE__MAX(writing.level, a->plan.outdated.items[i]->info.level);
    needle__partials_request request = {
        .state = &a->state,
        .plan = &a->plan,
        .shape = &a->shape,
        .reading = {.memory_bytes = memory / READ_SHARE + 1, .control = a->budget->control},
        .memory_bytes = memory / COMPUTE_SHARE};
    NEEDLE__TRY(needle__view_shape_init(&a->shape, view, &view->stored, &a->plan.arena, err));
    NEEDLE__TRY(needle__part_write_order(view, &a->plan.arena, &request.order, err));
    NEEDLE__TRY(needle__part_writer_open(&writing, &a->writer, err));
    return needle__view_partials(&request, &a->partials, err);
}

static needle_status write_results(attempt *a, needle_error *err)
{
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(a->partials.next(a->partials.self, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        if (needle__part_writer_bytes(a->writer) >= a->state.view.table->target_file_bytes)
            NEEDLE__TRY(needle__part_writer_cut(a->writer, err));
        NEEDLE__TRY(needle__part_writer_add(a->writer, a->advance.partition, batch, err));
    }
}

/* What has happened to the source since the state does not make it conflict: new parts lie after the cursor,
 * and new losses stay on record. */
static needle_status commit_results(attempt *a, needle__advanced *out, needle_error *err)
{
    assert(a->advance.to == a->state.source.seq); /* the cursor moves to the state that was read */
    int64_t *removed = needle__arena_alloc(&a->plan.arena, a->plan.outdated.count, sizeof *removed);
    needle__commit commit = {.kind = "view",
                             .table_id = a->advance.view_id,
                             .base_seq = a->advance.to,
                             .removed = removed,
                             .removed_count = a->plan.outdated.count,
                             .also = needle__view_record_advance,
                             .context = &a->advance};
    needle__commit_result result;
    if (!removed)
        return needle__no_memory(err);
    for (size_t i = 0; i < commit.removed_count; i++) {
        const needle__part *outdated = &a->plan.outdated.items[i]->info;
        assert(outdated->table_id == a->advance.view_id && outdated->partition == a->advance.partition);
        removed[i] = outdated->id;
    }
    NEEDLE__TRY(needle__part_writer_finish(a->writer, &commit.added, &commit.added_count, err));
    needle_status st =
        needle__catalog_commit(a->state.view.lake->catalog, &commit, &result, a->budget->control, err);
    a->named = st != NEEDLE_ECONFLICT;
    NEEDLE__TRY(st);
    out->commits++;
    out->written.parts += commit.added_count;
    for (size_t i = 0; i < commit.added_count; i++) {
        out->written.rows += commit.added[i].rows;
        out->written.bytes += commit.added[i].identity.size;
    }
    for (size_t i = 0; i < a->plan.rows.count; i++)
        out->source_rows += needle__part_visible_rows(&a->plan.rows.items[i]->info);
    return NEEDLE_OK;
}

static needle_status carry_out(attempt *a, uint64_t seq, needle__advanced *out, needle_error *err)
{
    a->advance.from = needle__view_cursors_find(a->state.view.view_cursors, a->advance.partition).seq;
    a->advance.to = a->state.view.seq;
    if (a->advance.from >= seq)
        return NEEDLE_OK;
    NEEDLE__TRY(
        needle__view_plan_advance(&a->state, a->advance.partition, &a->plan, a->budget->control, err));
    NEEDLE__TRY(open_both(a, err));
    NEEDLE__TRY(write_results(a, err));
    return commit_results(a, out, err);
}

static bool are_live(const needle__part_list *parts, const needle__pinned *now)
{
    size_t found = 0;
    for (size_t i = 0; i < now->part_count; i++) {
        for (size_t k = 0;
             k < parts->count && now->parts[i]->info.partition == parts->items[k]->info.partition; k++)
            found += now->parts[i]->info.id == parts->items[k]->info.id;
    }
    return found == parts->count;
}

/* A failed read may only mean that a part has been replaced and deleted meanwhile. If planning failed, the
 * plan does not tell which parts were meant. */
static bool is_overtaken(const attempt *a)
{
    needle__view_state now;
    needle_status st =
        needle__view_plan_pin(a->state.view.lake, a->advance.view_id, NULL, &now, a->budget->control, NULL);
    bool moved =
        st == NEEDLE_OK && now.view.seq != a->state.view.seq &&
        (!a->writer || !are_live(&a->plan.rows, &now.source) || !are_live(&a->plan.outdated, &now.view));
    needle__view_plan_unpin(&now);
    return moved || st == NEEDLE_ENOTFOUND;
}

needle_status needle__view_advance_to(needle_lake *lake, int64_t view_id, int64_t partition, uint64_t seq,
                                      const needle__rewrite_budget *budget, needle__advanced *out,
                                      needle_error *err)
{
    needle_status st = NEEDLE_ECONFLICT;
    for (int tries = 0; st == NEEDLE_ECONFLICT && tries < MOST_ATTEMPTS; tries++) {
        attempt a = {.advance = {.view_id = view_id, .partition = partition}, .budget = budget};
        st = needle__view_plan_pin(lake, view_id, NULL, &a.state, budget->control, err);
        if (st == NEEDLE_OK)
            st = carry_out(&a, seq, out, err);
        else if (st == NEEDLE_ENOTFOUND) /* the view has been dropped */
            st = NEEDLE_OK;
        needle__lake_invalidate(lake);
        if (a.state.source.table && needle__damage_blames_part(st) && is_overtaken(&a))
            st =
                needle__fail(err, NEEDLE_ECONFLICT, "another worker has replaced the parts that a view read");
        out->conflicts += st == NEEDLE_ECONFLICT;
        if (a.partials.close)
            a.partials.close(a.partials.self);
        needle__part_writer_close(a.writer, !a.named);
        needle__view_plan_release(&a.plan);
        needle__view_plan_unpin(&a.state);
    }
    return st;
}
