/* needle_lake_compact(), which makes one pass of compaction. In each partition it carries out the merges that
 * compaction_picker.h chooses, until no merge is due. */
#include <needle/upkeep.h>
#include <pthread.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/fence.h"
#include "lake/maintenance/materialize.h"
#include "lake/maintenance/part_merge.h"
#include "lake/maintenance/retention.h"
#include "lake/read/damage.h"
#include "lake/state/view_cursors.h"

enum { DEFAULT_MEMORY = 1 << 30, WORKER_MEMORY = 128 << 20, MOST_LOSSES = 50 };

typedef struct {
    int64_t table_id;
    int64_t partition;
} task;

typedef struct {
    needle_lake *lake;
    needle__control control;
    needle__rewrite_budget budget;
    bool final;
    bool masks_only;
    task *tasks;
    size_t task_count, task_capacity;

    pthread_mutex_t lock; /* guards the rest */
    size_t tasks_done;
    uint64_t commits, conflicts, parts_read, bytes_read, masked;
    needle__rewritten written;
    needle__buf problems;
} pass;

static needle__merge_plan plan_partition(const pass *p, const needle__pinned *pinned, size_t first,
                                         size_t count, bool may_merge)
{
    needle__live_part **parts = pinned->parts + first;
    /* A view's results for rows that have been lost may be of erased ones, so they are not copied. */
    if (count == 0 || needle__view_cursors_find(pinned->view_cursors, parts[0]->info.partition).lost.left > 0)
        return (needle__merge_plan){0};
    size_t most_runs = needle__part_merge_most_runs(p->budget.memory_bytes);
    needle__merge_plan plan =
        may_merge ? needle__compaction_picker_plan(pinned->table, parts, count, p->final, most_runs)
                  : needle__compaction_picker_plan_in_place(pinned->table, parts, count);
    return !p->masks_only || needle__plan_is_masked(&plan) ? plan : (needle__merge_plan){0};
}

static needle_status find_tasks(pass *p, int64_t table_id, needle_error *err)
{
    needle__pinned pinned;
    needle_status st = needle__lake_pin(p->lake, NULL, table_id, NULL, &pinned, &p->control, err);
    for (size_t first = 0, count; st == NEEDLE_OK && first < pinned.part_count; first += count) {
        count = needle__compaction_picker_partition_size(pinned.parts + first, pinned.part_count - first);
        if (plan_partition(p, &pinned, first, count, true).count == 0)
            continue;
        if (NEEDLE__GROW(p->tasks, p->task_capacity, p->task_count + 1))
            p->tasks[p->task_count++] = (task){table_id, pinned.parts[first]->info.partition};
        else
            st = needle__no_memory(err);
    }
    needle__pinned_release(&pinned);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* dropped meanwhile */
}

/* A failed read may only mean that another worker has replaced the input, and that garbage collection has
 * deleted it. */
static bool inputs_changed(pass *p, const needle__pinned *old, const needle__merge_plan *plan)
{
    needle__pinned now;
    size_t same = 0;
    needle_status st = needle__lake_pin(p->lake, NULL, old->table->id, NULL, &now, &p->control, NULL);
    for (size_t i = 0; i < now.part_count; i++) {
        for (size_t k = 0; now.parts[i]->info.partition == plan->parts[0]->info.partition && k < plan->count;
             k++)
            same += now.parts[i] == plan->parts[k];
    }
    needle__pinned_release(&now);
    return st == NEEDLE_ENOTFOUND || (st == NEEDLE_OK && same < plan->count);
}

static void note_outcome(pass *p, const needle__merge_plan *plan, needle_status st, needle__rewritten written)
{
    pthread_mutex_lock(&p->lock);
    p->conflicts += st == NEEDLE_ECONFLICT;
    for (size_t i = 0; st == NEEDLE_OK && i < plan->count; i++)
        p->bytes_read += plan->parts[i]->info.identity.size;
    if (st == NEEDLE_OK) {
        p->commits++;
        p->parts_read += plan->count;
        p->masked += needle__plan_is_masked(plan);
        p->written = (needle__rewritten){p->written.parts + written.parts, p->written.rows + written.rows,
                                         p->written.bytes + written.bytes};
    }
    pthread_mutex_unlock(&p->lock);
}

static void note_problem(pass *p, const char *table, needle_error *problem)
{
    needle__damage_note(p->lake, problem, &p->control);
    needle__control_log(&p->control, NEEDLE_LOG_WARNING, "table \"%s\" was left partly uncompacted: %s",
                        table, problem->message);
    pthread_mutex_lock(&p->lock);
    needle__upkeep_note_problem(&p->problems, table, problem);
    pthread_mutex_unlock(&p->lock);
}

/* What one worker knows of its partition. */
typedef struct {
    task task;
    uint64_t began_seq; /* later sorted runs wait for the next pass, so ingest cannot prolong this pass */
    struct damaged_part {
        int64_t id;
        uint64_t sorted_run;
    } * damaged;
    size_t damaged_count, damaged_capacity;
    bool done;
} progress;

/* Moves the parts that this worker may use to the front, and counts them. The parts of a sorted run must not
 * overlap, so a sorted run that has a damaged part cannot be merged. Its other parts can still be rewritten
 * in place. */
static size_t gather(const progress *at, needle__pinned *pinned, bool for_merging)
{
    size_t count = 0;
    for (size_t i = 0; i < pinned->part_count; i++) {
        needle__live_part *part = pinned->parts[i];
        bool usable = part->info.partition == at->task.partition && part->info.sorted_run <= at->began_seq;
        for (size_t k = 0; usable && k < at->damaged_count; k++)
            usable = for_merging ? part->info.sorted_run != at->damaged[k].sorted_run
                                 : part->info.id != at->damaged[k].id;
        if (usable) {
            pinned->parts[i] = pinned->parts[count];
            pinned->parts[count++] = part;
        }
    }
    return count;
}

/* The input that a failure names; NULL if none. */
static const needle__part *find_damaged_input(const needle__merge_plan *plan, const needle_error *problem)
{
    for (size_t i = 0; needle__damage_is_possible(problem->status) && i < plan->count; i++) {
        if (needle__damage_names(problem, &plan->parts[i]->info))
            return &plan->parts[i]->info;
    }
    return NULL;
}

/* Lets the partition's other parts go on, if the failure is not one that they would meet too. */
static needle_status set_aside(pass *p, progress *at, const needle__pinned *pinned,
                               const needle__merge_plan *plan, needle_error *problem, needle_error *err)
{
    needle_status st = problem->status;
    const needle__part *damaged_input = find_damaged_input(plan, problem);
    if (!damaged_input &&
        !(pinned->table->view ? needle__materialize_fails_alone(st) : needle__damage_blames_part(st)))
        return needle__fail(err, st, "%s", problem->message);
    if (!p->masks_only) /* whose failures the second round meets again */
        note_problem(p, pinned->table->name, problem);
    if (!damaged_input && plan->in_place)
        damaged_input = &plan->parts[0]->info;
    at->done = !damaged_input;
    if (!damaged_input)
        return NEEDLE_OK;
    if (!NEEDLE__GROW(at->damaged, at->damaged_capacity, at->damaged_count + 1))
        return needle__no_memory(err);
    at->damaged[at->damaged_count++] = (struct damaged_part){damaged_input->id, damaged_input->sorted_run};
    return NEEDLE_OK;
}

static needle_status merge_once(pass *p, progress *at, needle__pinned *pinned, needle_error *err)
{
    at->began_seq = at->began_seq ? at->began_seq : pinned->seq;
    needle__merge_plan plan = plan_partition(p, pinned, 0, gather(at, pinned, true), true);
    if (plan.count == 0 && at->damaged_count > 0)
        plan = plan_partition(p, pinned, 0, gather(at, pinned, false), false);
    at->done = plan.count == 0;
    if (at->done)
        return NEEDLE_OK;
    if (plan.sorted_run_count > 1)
        NEEDLE__TRY(needle__materialize_before_merge(pinned, &plan, &p->budget, err));
    needle__rewritten written = {0};
    needle_error problem;
    needle_status st = needle__part_merge(pinned, &plan, &p->budget, &written, &problem);
    if (needle__damage_blames_part(st) && inputs_changed(p, pinned, &plan))
        st = needle__fail(&problem, NEEDLE_ECONFLICT, "another worker has replaced these parts");
    note_outcome(p, &plan, st, written);
    if (st == NEEDLE_ECONFLICT)
        return needle__fail(err, st, "%s", problem.message);
    return st == NEEDLE_OK ? st : set_aside(p, at, pinned, &plan, &problem, err);
}

static needle_status compact_partition(void *context, size_t number, size_t worker, needle_error *err)
{
    pass *p = context;
    progress at = {.task = p->tasks[number]};
    needle_status st = NEEDLE_OK;
    (void)worker;
    for (int losses = 0;
         !at.done && (st == NEEDLE_OK || (st == NEEDLE_ECONFLICT && ++losses < MOST_LOSSES));) {
        needle__pinned pinned;
        st = needle__lake_pin(p->lake, NULL, at.task.table_id, NULL, &pinned, &p->control, err);
        at.done = st == NEEDLE_ENOTFOUND;
        if (at.done)
            st = NEEDLE_OK;
        else if (st == NEEDLE_OK)
            st = merge_once(p, &at, &pinned, err);
        needle__pinned_release(&pinned);
    }
    free(at.damaged);
    pthread_mutex_lock(&p->lock);
    needle__control_progress(&p->control, p->masks_only ? "rewrite" : "compact", ++p->tasks_done,
                             p->task_count);
    pthread_mutex_unlock(&p->lock);
    return st;
}

static needle_status run_round(pass *p, const needle_compact_options *o, const needle__table_set *tables,
                               needle_error *err)
{
    size_t memory = o->memory_bytes ? o->memory_bytes : DEFAULT_MEMORY,
           threads = o->threads ? o->threads : needle__core_count();
    p->task_count = p->tasks_done = 0;
    p->budget = (needle__rewrite_budget){memory, threads, &p->control};
    if (p->masks_only)
        NEEDLE__TRY(needle__materialize_losses(p->lake, tables, &p->budget, &p->problems, err));
    for (size_t i = 0; i < tables->count; i++)
        NEEDLE__TRY(find_tasks(p, tables->ids[i], err));
    size_t workers = NEEDLE__MAX(NEEDLE__MIN(NEEDLE__MIN(threads, p->task_count), memory / WORKER_MEMORY), 1);
    p->budget.memory_bytes /= workers;
    p->budget.threads /= workers;
    return needle__parallel(p->task_count, workers, compact_partition, p, err);
}

static needle_status write_report(pass *p, uint64_t started_ns, char **report, needle_error *err)
{
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_bool(&json, "ok", p->problems.size == 0);
    needle__json_uint(&json, "commits", p->commits);
    needle__json_uint(&json, "conflicts", p->conflicts);
    needle__json_uint(&json, "parts_read", p->parts_read);
    needle__json_uint(&json, "parts_written", p->written.parts);
    needle__json_uint(&json, "rows_written", p->written.rows);
    needle__json_uint(&json, "bytes_read", p->bytes_read);
    needle__json_uint(&json, "bytes_written", p->written.bytes);
    needle__json_uint(&json, "masked_parts_rewritten", p->masked);
    needle__json_thousandths(&json, "seconds", (needle__monotonic_ns() - started_ns) / 1000000);
    needle__upkeep_close_report(&json, &p->problems);
    return needle__buf_finish(&json, report, err);
}

needle_status needle_lake_compact(needle_lake *lake, const needle_compact_options *opts, char **report,
                                  needle_error *err)
{
    needle_compact_options o;
    pass p = {.lake = lake, .lock = PTHREAD_MUTEX_INITIALIZER, .masks_only = true};
    needle__table_set tables = {0};
    needle__expired expired = {0};
    uint64_t started_ns = needle__monotonic_ns();
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    NEEDLE__TRY(needle__flags_check(o.flags, NEEDLE_COMPACT_FINAL, err));
    NEEDLE__TRY(needle__control_init(&p.control, o.hooks, 0, err));
    NEEDLE__TRY(needle__fence_recheck_owner(lake->catalog, &p.control, err));
    p.final = o.flags & NEEDLE_COMPACT_FINAL;

    needle_status st = needle__table_set_find(lake, o.table, &tables, &p.control, err);
    if (st == NEEDLE_OK)
        st = needle__retention_apply(lake, &tables, false, &expired, &p.control, err);
    if (st == NEEDLE_OK)
        st = run_round(&p, &o, &tables, err);
    p.masks_only = false;
    if (st == NEEDLE_OK)
        st = run_round(&p, &o, &tables, err);
    if (st == NEEDLE_OK && report)
        st = write_report(&p, started_ns, report, err);
    free(tables.ids);
    free(p.tasks);
    needle__buf_release(&p.problems);
    return st;
}
