#include "iceberg_rewrite/rounds.h"

#include <assert.h>
#include <time.h>

#include "base/memory.h"

enum { FIXED_COST = 40 << 20 };     /* code and buffers that no budget shrinks */
enum { MEMORY_A_TASK = 192 << 20 }; /* with less, fewer tasks run at once, on more threads each */
enum { MOST_CONFLICTS = 20 };       /* in a row */
enum { PAUSE_STEP_MS = 20 };

typedef struct {
    needle__ice_job *job;
    const needle__ice_strategy *strategy;
    needle__ice_allowance allowance;
} runner;

static needle_status run_task(void *context, size_t number, size_t worker, needle_error *err)
{
    (void)worker;
    const runner *r = context;
    needle__ice_task *task = &r->job->tasks[number];
    if (!task->done)
        NEEDLE__TRY(r->strategy->run(r->strategy->self, task, r->allowance, err));
    task->done = true;
    return NEEDLE_OK;
}

static needle_status run_tasks(needle__ice_job *job, const needle__ice_strategy *strategy, needle_error *err)
{
    size_t waiting = 0;
    for (size_t i = 0; i < job->task_count; i++)
        waiting += !job->tasks[i].done;
    if (waiting == 0)
        return NEEDLE_OK;
    size_t memory = job->opts.memory_bytes - NEEDLE__MIN(job->opts.memory_bytes / 4 * 3, FIXED_COST);
    memory -= job->update ? memory / 8 : 0;
    size_t at_once = NEEDLE__MIN(NEEDLE__MIN(waiting, job->opts.threads), memory / MEMORY_A_TASK);
    at_once = NEEDLE__MAX(at_once, 1);
    runner r = {job, strategy, {memory / at_once, job->opts.threads / at_once}};
    return needle__parallel(job->task_count, at_once, run_task, &r, err);
}

static needle_status count_tasks(needle__ice_job *job, const needle__ice_strategy *strategy,
                                 needle_error *err)
{
    for (const needle__ice_task *task = job->tasks; task < job->tasks + job->task_count; task++) {
        size_t count;
        const needle__ice_file *outputs = needle__ice_task_outputs(task, &count);
        for (size_t i = 0; i < count; i++) {
            job->bytes_written += outputs[i].entry.size;
            job->rows_written += outputs[i].entry.rows;
        }
        job->files_written += count;
        job->files_rewritten += task->input_count;
        job->bytes_rewritten += task->input_bytes;
        job->rows_erased += task->rows_erased;
        job->spilled_bytes += task->spilled_bytes;
        NEEDLE__TRY(strategy->committed(strategy->self, task, err));
    }
    return NEEDLE_OK;
}

/* Forgets all tasks, and leaves their files where they are. */
static void hand_over_tasks(needle__ice_job *job)
{
    for (size_t i = 0; i < job->task_count; i++)
        needle__ice_task_release(job, &job->tasks[i], false);
    job->task_count = 0;
}

/* `removed` gets the inputs, whose number is *input_count, and then the delete files that they leave idle. */
static needle_status list_change(const needle__ice_job *job, needle__buf *added, needle__buf *removed,
                                 size_t *input_count, needle_error *err)
{
    bool *leaving = needle__calloc(job->base.files.data_count + 1, sizeof *leaving);
    if (!leaving)
        return needle__no_memory(err);
    for (size_t t = 0; t < job->task_count; t++) {
        const needle__ice_task *task = &job->tasks[t];
        assert(task->done);
        needle__buf_append(added, task->outputs.data, task->outputs.size);
        for (size_t i = 0; i < task->input_count; i++) {
            const needle__ice_input *input = needle__ice_base_find(&job->base, task->paths[i]);
            assert(input && !leaving[input - job->base.inputs]);
            leaving[input - job->base.inputs] = true;
            needle__buf_append(removed, input->entry, sizeof *input->entry);
        }
    }
    *input_count = removed->size / sizeof(needle__ice_entry);
    needle_status st = needle__ice_base_dangling(&job->base, leaving, removed, err);
    free(leaving);
    return st == NEEDLE_OK ? needle__buf_status(added, err) : st;
}

static needle_status commit(needle__ice_job *job, const needle__ice_strategy *strategy, needle_error *err)
{
    needle__buf added = {0}, removed = {0};
    needle__ice_outcome outcome = {0};
    size_t input_count = 0;
    needle_status st = list_change(job, &added, &removed, &input_count, err);
    needle__ice_change change = {.operation = strategy->operation,
                                 .added = (const needle__ice_file *)(void *)added.data,
                                 .added_count = added.size / sizeof *change.added,
                                 .removed = (const needle__ice_entry *)(void *)removed.data,
                                 .removed_count = removed.size / sizeof *change.removed,
                                 .purge_deleted = input_count == 0};
    if (input_count == 0)
        change.operation = "replace";
    else if (change.added_count == 0 && strcmp(change.operation, "overwrite") == 0)
        change.operation = "delete";
    if (st == NEEDLE_OK)
        st = needle__ice_commit(&job->base.writer, &change, &outcome, err);
    needle__buf_release(&added);
    needle__buf_release(&removed);

    bool landed = st == NEEDLE_OK;
    if (landed) {
        job->commits++;
        job->snapshot_id = outcome.snapshot_id;
        job->delete_files_dropped += change.removed_count - input_count;
        st = count_tasks(job, strategy, err);
    }
    if (landed || outcome.unsure)
        hand_over_tasks(job);
    return st;
}

static bool still_holds(const needle__ice_base *base, const needle__ice_task *task)
{
    for (size_t i = 0; task->done && i < task->input_count; i++) {
        const needle__ice_input *input = needle__ice_base_find(base, task->paths[i]);
        if (!input || input->fingerprint != task->fingerprints[i])
            return false;
    }
    return task->done;
}

static void drop_outdated_tasks(needle__ice_job *job)
{
    size_t kept = 0;
    for (size_t i = 0; i < job->task_count; i++) {
        if (still_holds(&job->base, &job->tasks[i]))
            job->tasks[kept++] = job->tasks[i];
        else
            needle__ice_task_release(job, &job->tasks[i], true);
    }
    job->task_count = kept;
}

/* A random pause keeps writers that lost together from meeting again. */
static needle_status pause_after(const needle__ice_job *job, unsigned conflicts, needle_error *err)
{
    uint16_t draw;
    NEEDLE__TRY(needle__random(&draw, sizeof draw, err));
    for (unsigned steps = draw % (conflicts * conflicts); steps > 0; steps--) {
        NEEDLE__TRY(needle__control_check(&job->control, err));
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_STEP_MS * 1000000L}, NULL);
    }
    return NEEDLE_OK;
}

/* Sets *finished if there was nothing to do. */
static needle_status run_round(needle__ice_job *job, const needle__ice_strategy *strategy, bool *finished,
                               needle_error *err)
{
    bool tidy = false;
    NEEDLE__TRY(strategy->plan(strategy->self, &tidy, err));
    *finished = needle__ice_job_is_dry(job) || (job->task_count == 0 && !tidy);
    if (*finished)
        return job->task_count > 0 ? count_tasks(job, strategy, err) : NEEDLE_OK;
    NEEDLE__TRY(run_tasks(job, strategy, err));
    return commit(job, strategy, err);
}

needle_status needle__ice_rounds(needle__ice_job *job, const needle__ice_strategy *strategy,
                                 needle_error *err)
{
    for (unsigned conflicts = 0;;) {
        bool finished = false;
        needle_error why;
        int64_t planned_from = needle__ice_base_table(&job->base)->metadata.snapshot_id;
        needle_status st = run_round(job, strategy, &finished, &why);
        if (st == NEEDLE_OK && finished)
            return st;
        /* A file is missing if another writer has replaced it, and has then expired the base. */
        if (st != NEEDLE_OK && (finished || (st != NEEDLE_ECONFLICT && st != NEEDLE_ENOTFOUND)))
            return needle__fail(err, st, "%s", why.message);
        conflicts = st == NEEDLE_OK ? 0 : conflicts + 1;
        job->conflicts += st != NEEDLE_OK;
        if (conflicts > MOST_CONFLICTS)
            return needle__fail(err, st, "other writers committed first %d times in a row: %s",
                                MOST_CONFLICTS, why.message);
        if (conflicts > 0)
            NEEDLE__TRY(pause_after(job, conflicts, err));
        NEEDLE__TRY(needle__ice_job_reload(job, err));
        if (st == NEEDLE_ENOTFOUND &&
            needle__ice_base_table(&job->base)->metadata.snapshot_id == planned_from)
            return needle__fail(err, st, "%s", why.message);
        drop_outdated_tasks(job);
    }
}
