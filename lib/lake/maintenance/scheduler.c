/* The upkeep scheduler, which decides when compaction, materialization and garbage collection run.
 *
 * Each job polls the number of the lake's last commit. It makes a pass if that number has changed since its
 * last successful pass began, or if its interval has gone by. */
#include <cjson/cJSON.h>
#include <needle/upkeep.h>
#include <poll.h>

#include "base/backoff.h"
#include "base/control.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/change_feed.h"
#include "catalog/handle.h"
#include "catalog/transaction.h"
#include "lake/state/lake.h"

enum { POLL_MS = 1000, CANCEL_POLL_MS = 50, DEFAULT_INTERVAL_MS = 60000, DEFAULT_GRACE_SECONDS = 900 };
enum { GRACE_SHARE = 10 }; /* garbage collection polls about this many times in a grace period */
enum { JOB_COUNT = 3 };

#define LONGEST_INTERVAL_MS (UINT64_MAX / 2) /* so that adding it to a time cannot wrap */

/* Times are on the monotonic clock. */
typedef struct {
    uint64_t poll_ms;      /* between two polls */
    uint64_t next_poll_ms; /* when it polls next */
    uint64_t next_pass_ms; /* when a pass is due even with no new commit */
    uint64_t head;         /* the last commit when the last successful pass began */
    uint64_t backoff_ms;   /* the pause after the last attempt, or 0 if that succeeded */
} job_state;

struct needle_upkeep {
    needle_lake *lake;
    needle_upkeep_options options; /* its pointers are not kept */
    needle_gc_options gc;
    needle__control control;
    job_state jobs[JOB_COUNT];
};

/* One pass of a job. */
typedef struct {
    needle_upkeep *upkeep;
    needle_upkeep_result *result;
    bool unfinished; /* some work will become due with no further commit */
} pass;

static uint64_t now_ms(void)
{
    return needle__monotonic_ns() / 1000000;
}

static uint64_t count_of(const cJSON *report, const char *name)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(report, name);
    return cJSON_IsNumber(member) ? (uint64_t)member->valuedouble : 0;
}

/* Parses and frees a job's report. A damaged part stays damaged, and each pass would read its partition
 * again, so it counts as a failure, which backs off. The caller deletes *out whatever the outcome. */
static needle_status take_report(char *text, cJSON **out, needle_error *err)
{
    *out = cJSON_Parse(text);
    free(text);
    if (!*out)
        return needle__no_memory(err);
    const cJSON *problem = cJSON_GetArrayItem(cJSON_GetObjectItemCaseSensitive(*out, "problems"), 0);
    const char *message = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(problem, "message"));
    return message ? needle__fail(err, NEEDLE_ECORRUPT, "%s", message) : NEEDLE_OK;
}

static needle_status compact(pass *p, needle_error *err)
{
    needle_compact_options options = {.struct_size = sizeof options,
                                      .hooks = &p->upkeep->control.hooks,
                                      .memory_bytes = p->upkeep->options.memory_bytes,
                                      .threads = p->upkeep->options.threads};
    char *text;
    cJSON *report;
    NEEDLE__TRY(needle_lake_compact(p->upkeep->lake, &options, &text, err));
    needle_status st = take_report(text, &report, err);
    p->result->parts_read = count_of(report, "parts_read");
    p->result->parts_written = count_of(report, "parts_written");
    cJSON_Delete(report);
    return st;
}

static needle_status materialize(pass *p, needle_error *err)
{
    needle_materialize_options options = {.struct_size = sizeof options,
                                          .hooks = &p->upkeep->control.hooks,
                                          .memory_bytes = p->upkeep->options.memory_bytes,
                                          .threads = p->upkeep->options.threads};
    char *text;
    cJSON *report;
    NEEDLE__TRY(needle_lake_materialize(p->upkeep->lake, &options, &text, err));
    needle_status st = take_report(text, &report, err);
    cJSON_Delete(report);
    return st;
}

static needle_status gc(pass *p, needle_error *err)
{
    char *text;
    cJSON *report;
    NEEDLE__TRY(needle_lake_gc(p->upkeep->lake, &p->upkeep->gc, &text, err));
    needle_status st = take_report(text, &report, err);
    p->result->parts_deleted = count_of(report, "parts_deleted");
    p->result->uploads_swept = count_of(report, "uploads_swept");
    p->unfinished = count_of(report, "parts_waiting") > 0;
    cJSON_Delete(report);
    return st;
}

/* In this order, one step can delete the parts that its own compaction replaced. */
static const struct {
    uint64_t flag;
    needle_status (*run)(pass *p, needle_error *err);
} job_kinds[JOB_COUNT] = {
    {NEEDLE_UPKEEP_COMPACT, compact}, {NEEDLE_UPKEEP_MATERIALIZE, materialize}, {NEEDLE_UPKEEP_GC, gc}};

/* A write to a read-only server is taken for a failover, and reconnects again and again for 30 s. Background
 * work is in no such hurry, so it asks first. The pool looks for a primary whenever it renews a connection.
 */
static needle_status check_writable(needle_upkeep *upkeep, needle_error *err)
{
    static const needle__statement read_only = {
        .sql = "SELECT 1 WHERE current_setting('transaction_read_only')::boolean"};
    needle__catalog *catalog = upkeep->lake->catalog;
    uint64_t rows = 0;
    if (catalog->folder)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__transaction_run_statement(catalog, NEEDLE__ONE_STATEMENT, &read_only, &rows,
                                                  &upkeep->control, err));
    return rows > 0 ? needle__fail(err, NEEDLE_EUNAVAILABLE, "the Postgres catalog is read-only") : NEEDLE_OK;
}

static needle_status poll_job(needle_upkeep *upkeep, size_t kind, needle_upkeep_result *result,
                              needle_error *err)
{
    job_state *job = &upkeep->jobs[kind];
    uint64_t head, started_ms = now_ms();
    NEEDLE__TRY(needle__control_check(&upkeep->control, err));
    NEEDLE__TRY(needle__change_feed_head(upkeep->lake->catalog, &head, &upkeep->control, err));
    if (head == job->head && started_ms < job->next_pass_ms)
        return NEEDLE_OK;
    pass p = {.upkeep = upkeep, .result = result};
    NEEDLE__TRY(check_writable(upkeep, err));
    NEEDLE__TRY(job_kinds[kind].run(&p, err));
    job->head = head;
    job->next_pass_ms = p.unfinished ? 0 : started_ms + upkeep->options.interval_ms;
    return NEEDLE_OK;
}

/* Polls the jobs whose turn has come, and returns the first failure. */
static needle_status step(needle_upkeep *upkeep, needle_upkeep_result *result, needle_error *err)
{
    needle_status first = NEEDLE_OK;
    uint64_t next_ms = UINT64_MAX;
    for (size_t kind = 0; kind < JOB_COUNT; kind++) {
        job_state *job = &upkeep->jobs[kind];
        if (!(upkeep->options.jobs & job_kinds[kind].flag))
            continue;
        if (now_ms() >= job->next_poll_ms) {
            needle_status st = poll_job(upkeep, kind, result, first == NEEDLE_OK ? err : NULL);
            job->backoff_ms = st == NEEDLE_OK ? 0 : needle__backoff_ms(job->backoff_ms);
            job->next_poll_ms = now_ms() + (st == NEEDLE_OK ? job->poll_ms : job->backoff_ms);
            if (first == NEEDLE_OK)
                first = st;
        }
        next_ms = NEEDLE__MIN(next_ms, job->next_poll_ms);
    }
    uint64_t now = now_ms();
    result->wait_ms = next_ms > now ? next_ms - now : 0;
    return first;
}

static uint64_t grace_ms(const needle_gc_options *options)
{
    if (options->flags & NEEDLE_GC_NO_GRACE)
        return 0;
    uint64_t seconds = options->grace_seconds ? options->grace_seconds : DEFAULT_GRACE_SECONDS;
    return NEEDLE__MIN(seconds, LONGEST_INTERVAL_MS / 1000) * 1000;
}

static needle_status configure(needle_upkeep *upkeep, const needle_upkeep_options *opts, needle_error *err)
{
    const uint64_t all_jobs = NEEDLE_UPKEEP_COMPACT | NEEDLE_UPKEEP_MATERIALIZE | NEEDLE_UPKEEP_GC;
    needle_upkeep_options *options = &upkeep->options;
    NEEDLE__TRY(NEEDLE__OPTIONS(options, opts, err));
    NEEDLE__TRY(needle__flags_check(options->jobs, all_jobs, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&upkeep->gc, options->gc, err));
    NEEDLE__TRY(needle__flags_check(upkeep->gc.flags, NEEDLE_GC_NO_GRACE | NEEDLE_GC_RECONCILE, err));
    NEEDLE__TRY(needle__control_init(&upkeep->control, options->hooks, 0, err));
    upkeep->control.hooks.struct_size = sizeof upkeep->control.hooks;
    upkeep->gc.struct_size = sizeof upkeep->gc;
    upkeep->gc.hooks = &upkeep->control.hooks;
    if (options->jobs == 0)
        options->jobs = all_jobs;
    if (options->interval_ms == 0)
        options->interval_ms = DEFAULT_INTERVAL_MS;
    options->interval_ms = NEEDLE__MIN(options->interval_ms, LONGEST_INTERVAL_MS);
    for (size_t kind = 0; kind < JOB_COUNT; kind++) {
        uint64_t poll_ms = POLL_MS;
        if (job_kinds[kind].flag == NEEDLE_UPKEEP_GC)
            poll_ms += grace_ms(&upkeep->gc) / GRACE_SHARE;
        upkeep->jobs[kind].poll_ms = NEEDLE__MIN(poll_ms, options->interval_ms);
    }
    return NEEDLE_OK;
}

needle_status needle_upkeep_open(needle_lake *lake, const needle_upkeep_options *opts, needle_upkeep **out,
                                 needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    NEEDLE__REQUIRE(lake, err);
    needle_upkeep *upkeep = needle__calloc(1, sizeof *upkeep);
    if (!upkeep)
        return needle__no_memory(err);
    upkeep->lake = lake;
    needle_status st = configure(upkeep, opts, err);
    if (st == NEEDLE_OK)
        *out = upkeep;
    else
        free(upkeep);
    return st;
}

needle_status needle_upkeep_step(needle_upkeep *upkeep, needle_upkeep_result *result, needle_error *err)
{
    NEEDLE__REQUIRE(upkeep, err);
    NEEDLE__REQUIRE(result, err);
    if (result->struct_size < offsetof(needle_upkeep_result, parts_read))
        return needle__fail(err, NEEDLE_EINVAL, "the result's struct_size is not set");
    needle_upkeep_result ours = {.struct_size = result->struct_size};
    needle_status st = step(upkeep, &ours, err);
    memcpy(result, &ours, NEEDLE__MIN(ours.struct_size, sizeof ours));
    return st;
}

needle_status needle_upkeep_run(needle_upkeep *upkeep, needle_error *err)
{
    NEEDLE__REQUIRE(upkeep, err);
    for (;;) {
        needle_upkeep_result result = {0};
        needle_error failure;
        needle_status st = step(upkeep, &result, &failure);
        NEEDLE__TRY(needle__control_check(&upkeep->control, err));
        if (st != NEEDLE_OK)
            needle__control_log(&upkeep->control, NEEDLE_LOG_WARNING, "upkeep failed, and will try again: %s",
                                failure.message);
        for (uint64_t now = now_ms(), due = now + result.wait_ms; now < due; now = now_ms()) {
            poll(NULL, 0, (int)NEEDLE__MIN(due - now, (uint64_t)CANCEL_POLL_MS));
            NEEDLE__TRY(needle__control_check(&upkeep->control, err));
        }
    }
}

void needle_upkeep_close(needle_upkeep *upkeep)
{
    free(upkeep);
}
