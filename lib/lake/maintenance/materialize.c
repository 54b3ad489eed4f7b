/* This file also has the public needle_lake_materialize(). */
#include "lake/maintenance/materialize.h"

#include <needle/upkeep.h>
#include <pthread.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/fence.h"
#include "catalog/view.h"
#include "lake/maintenance/view_advance.h"
#include "lake/read/damage.h"
#include "lake/state/view_cursors.h"
#include "lake/views/plan.h"

enum { DEFAULT_MEMORY = 1 << 30, WORKER_MEMORY = 128 << 20 };

typedef struct {
    needle__table_def *view;
    int64_t partition;
    uint64_t seq;
    needle__advanced done;
    needle_error *problem; /* NULL: none */
} task;

typedef struct {
    needle_lake *lake;
    needle__rewrite_budget budget;
    bool losses_only;
    task *tasks;
    size_t task_count, task_capacity;
    size_t first_task;    /* chosen at random, so that two passes seldom work on one partition */
    pthread_mutex_t lock; /* guards `tasks_done` */
    size_t tasks_done;
    needle__advanced done;
} pass;

bool needle__materialize_fails_alone(needle_status st)
{
    return st != NEEDLE_OK && st != NEEDLE_ECANCELLED && st != NEEDLE_ETIMEOUT && st != NEEDLE_EUNAVAILABLE &&
           st != NEEDLE_ENOMEM;
}

static needle_status find_tasks(pass *p, int64_t table_id, needle_error *err)
{
    needle__view_state state = {0};
    int64_t *partitions = NULL;
    size_t count = 0;
    needle_status st = needle__lake_pin(p->lake, NULL, table_id, &(needle__part_filter){.no_parts = true},
                                        &state.view, p->budget.control, err);
    bool is_view = st == NEEDLE_OK && state.view.table->view;
    needle__view_plan_unpin(&state);
    if (is_view &&
        (st = needle__view_plan_pin(p->lake, table_id, NULL, &state, p->budget.control, err)) == NEEDLE_OK)
        st = needle__view_plan_list_behind(&state, &partitions, &count, err);
    if (st == NEEDLE_OK && !NEEDLE__GROW(p->tasks, p->task_capacity, p->task_count + count))
        st = needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        if (!p->losses_only ||
            needle__view_cursors_find(state.view.view_cursors, partitions[i]).lost.left > 0)
            p->tasks[p->task_count++] = (task){.view = needle__table_retain(state.view.table),
                                               .partition = partitions[i],
                                               .seq = state.view.seq};
    }
    free(partitions);
    needle__view_plan_unpin(&state);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* dropped meanwhile */
}

static needle_status advance_partition(void *context, size_t number, size_t worker, needle_error *err)
{
    pass *p = context;
    task *t = &p->tasks[(p->first_task + number) % p->task_count];
    (void)worker;
    needle_status st =
        needle__view_advance_to(p->lake, t->view->id, t->partition, t->seq, &p->budget, &t->done, err);
    if (needle__materialize_fails_alone(st)) {
        if (!(t->problem = needle__malloc(sizeof *err)))
            return needle__no_memory(err);
        *t->problem = *err;
        st = NEEDLE_OK;
    }
    pthread_mutex_lock(&p->lock);
    needle__control_progress(p->budget.control, "materialize", ++p->tasks_done, p->task_count);
    pthread_mutex_unlock(&p->lock);
    return st;
}

static needle_status run_pass(pass *p, const needle__table_set *tables, needle__buf *problems,
                              needle_error *err)
{
    needle_status st = needle__random(&p->first_task, sizeof p->first_task, err);
    for (size_t i = 0; st == NEEDLE_OK && i < tables->count; i++)
        st = find_tasks(p, tables->ids[i], err);
    if (st == NEEDLE_OK && p->task_count > 0) {
        size_t workers = NEEDLE__MIN(NEEDLE__MIN(p->budget.threads, p->task_count),
                                     NEEDLE__MAX(p->budget.memory_bytes / WORKER_MEMORY, 1));
        p->budget.memory_bytes /= workers;
        p->budget.threads /= workers;
        p->first_task %= p->task_count;
        st = needle__parallel(p->task_count, workers, advance_partition, p, err);
    }
    for (size_t i = 0; i < p->task_count; i++) {
        task *t = &p->tasks[i];
        p->done.commits += t->done.commits;
        p->done.conflicts += t->done.conflicts;
        p->done.source_rows += t->done.source_rows;
        p->done.written.parts += t->done.written.parts;
        p->done.written.rows += t->done.written.rows;
        p->done.written.bytes += t->done.written.bytes;
        if (t->problem) {
            needle__damage_note(p->lake, t->problem, p->budget.control);
            needle__control_log(p->budget.control, NEEDLE_LOG_WARNING,
                                "the view \"%s\" was left partly behind: %s", t->view->name,
                                t->problem->message);
            needle__upkeep_note_problem(problems, t->view->name, t->problem);
        }
        free(t->problem);
        needle__table_release(t->view);
    }
    free(p->tasks);
    return st;
}

needle_status needle__materialize_losses(needle_lake *lake, const needle__table_set *tables,
                                         const needle__rewrite_budget *budget, needle__buf *problems,
                                         needle_error *err)
{
    pass p = {.lake = lake, .budget = *budget, .losses_only = true, .lock = PTHREAD_MUTEX_INITIALIZER};
    return run_pass(&p, tables, problems, err);
}

static needle_status precede(const needle__table_def *view, const needle__pinned *source,
                             const needle__part *newest, const needle__rewrite_budget *budget,
                             needle_error *err)
{
    needle__pinned pinned;
    NEEDLE__TRY(needle__lake_pin(source->lake, NULL, view->id,
                                 &(needle__part_filter){.no_parts = true, .as_is = true}, &pinned,
                                 budget->control, err));
    uint64_t cursor = needle__view_cursors_find(pinned.view_cursors, newest->partition).seq;
    needle__pinned_release(&pinned);
    return cursor == 0 || cursor >= newest->sorted_run
               ? NEEDLE_OK
               : needle__view_advance_to(source->lake, view->id, newest->partition, newest->sorted_run,
                                         budget, &(needle__advanced){0}, err);
}

needle_status needle__materialize_before_merge(const needle__pinned *source, const needle__merge_plan *plan,
                                               const needle__rewrite_budget *budget, needle_error *err)
{
    needle__table_def **views;
    size_t count;
    needle_status st =
        needle__lake_pin_views(source->lake, source->table->id, &views, &count, budget->control, err);
    for (size_t i = 0; i < count; i++) {
        if (st == NEEDLE_OK)
            st = precede(views[i], source, &plan->parts[plan->count - 1]->info, budget, err);
        st = needle__materialize_fails_alone(st) ? NEEDLE_OK : st;
        needle__table_release(views[i]);
    }
    free((void *)views);
    return st;
}

needle_status needle_lake_materialize(needle_lake *lake, const needle_materialize_options *opts,
                                      char **report, needle_error *err)
{
    needle_materialize_options o;
    needle__control control;
    needle__table_set tables;
    needle__buf problems = {0};
    uint64_t started_ns = needle__monotonic_ns();
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    NEEDLE__TRY(needle__control_init(&control, o.hooks, 0, err));
    NEEDLE__TRY(needle__fence_recheck_owner(lake->catalog, &control, err));
    pass p = {.lake = lake,
              .budget = {o.memory_bytes ? o.memory_bytes : DEFAULT_MEMORY,
                         o.threads ? o.threads : needle__core_count(), &control},
              .lock = PTHREAD_MUTEX_INITIALIZER};
    needle_status st = needle__table_set_find(lake, o.table, &tables, &control, err);
    if (st == NEEDLE_OK)
        st = run_pass(&p, &tables, &problems, err);
    free(tables.ids);

    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_bool(&json, "ok", problems.size == 0);
    needle__json_uint(&json, "commits", p.done.commits);
    needle__json_uint(&json, "conflicts", p.done.conflicts);
    needle__json_uint(&json, "rows_read", p.done.source_rows);
    needle__json_uint(&json, "parts_written", p.done.written.parts);
    needle__json_uint(&json, "rows_written", p.done.written.rows);
    needle__json_uint(&json, "bytes_written", p.done.written.bytes);
    needle__json_thousandths(&json, "seconds", (needle__monotonic_ns() - started_ns) / 1000000);
    needle__upkeep_close_report(&json, &problems);
    return needle__upkeep_end(st, &json, report, err);
}
