#include "workers/upkeep.h"

#include <needle/feed.h>
#include <needle/upkeep.h>
#include <stdlib.h>

#include "base/memory.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/threads.h"
#include "support/words.h"

enum { FOLLOW_MS = 1000, GRACE_SHARE = 10, PURGE_TIMEOUT_MS = 10000 };

/* Only its role's one thread uses each. */
typedef struct {
    uint64_t head; /* of the feed, when the job last began */
    uint64_t due_ms;
} follower;

static json_t *parse(char *report)
{
    json_t *parsed = report ? json_loads(report, 0, NULL) : NULL;
    needle_free(report);
    return parsed;
}

static json_int_t count_of(const json_t *report, const char *name)
{
    return json_integer_value(json_object_get(report, name));
}

/* Sets *next to what the follower becomes once the job has succeeded. */
static needle_status check_feed(const role_call *call, const follower *self, follower *next, bool *due,
                                needle_error *err)
{
    needle_feed_options options = {.struct_size = sizeof options, .after = self->head, .limit = 1};
    char *text;
    needle_status st = needle_feed_read(call->lake, &options, &text, err);
    json_t *report = parse(text);
    *next = (follower){(uint64_t)count_of(report, "head"), clock_ms() + call->settings->upkeep_ms};
    *due = st == NEEDLE_OK && (next->head != self->head || clock_ms() >= self->due_ms);
    json_decref(report);
    return st;
}

static uint64_t at_most(uint64_t ms, uint64_t limit)
{
    return ms < limit ? ms : limit;
}

/* Sets *report, also after a failure. */
typedef needle_status pass_fn(const role_call *call, json_t **report, needle_error *err);

static needle_status run_pass(role_call *call, follower *self, pass_fn *pass, needle_error *err)
{
    follower next;
    bool due;
    json_t *report;
    call->pause_ms = at_most(FOLLOW_MS, call->settings->upkeep_ms);
    needle_status st = check_feed(call, self, &next, &due, err);
    if (!due)
        return st;
    st = pass(call, &report, err);
    /* A damaged part stays so, and each try reads its partition again. As a failure it backs off, and alerts.
     */
    if (json_is_false(json_object_get(report, "ok"))) {
        fail(err, "%s",
             json_string_value(
                 json_object_get(json_array_get(json_object_get(report, "problems"), 0), "message")));
        st = err->status = NEEDLE_ECORRUPT;
    }
    json_decref(report);
    *self = st == NEEDLE_OK ? next : *self;
    return st;
}

static needle_status compact(const role_call *call, json_t **report, needle_error *err)
{
    needle_compact_options options = {.struct_size = sizeof options,
                                      .hooks = call->hooks,
                                      .memory_bytes = call->settings->compact_memory_mb << 20};
    char *text;
    needle_status st = needle_lake_compact(call->lake, &options, &text, err);
    *report = parse(text);
    if (count_of(*report, "commits") > 0)
        log_event(LOG_INFO, "compacted", NULL,
                  "replaced %" JSON_INTEGER_FORMAT " parts by %" JSON_INTEGER_FORMAT,
                  count_of(*report, "parts_read"), count_of(*report, "parts_written"));
    return st;
}

needle_status upkeep_compact(role_call *call, needle_error *err)
{
    static follower self;
    return run_pass(call, &self, compact, err);
}

static needle_status materialize(const role_call *call, json_t **report, needle_error *err)
{
    needle_materialize_options options = {.struct_size = sizeof options,
                                          .hooks = call->hooks,
                                          .memory_bytes = call->settings->views_memory_mb << 20};
    char *text;
    needle_status st = needle_lake_materialize(call->lake, &options, &text, err);
    *report = parse(text);
    return st;
}

needle_status upkeep_materialize(role_call *call, needle_error *err)
{
    static follower self;
    return run_pass(call, &self, materialize, err);
}

needle_status upkeep_collect(role_call *call, needle_error *err)
{
    static follower self;
    const settings *config = call->settings;
    follower next;
    bool due;
    call->pause_ms = at_most(FOLLOW_MS + config->gc_grace_secs * 1000 / GRACE_SHARE, config->upkeep_ms);
    needle_status st = check_feed(call, &self, &next, &due, err);
    if (!due)
        return st;

    needle_gc_options options = {.struct_size = sizeof options,
                                 .hooks = call->hooks,
                                 .flags = config->gc_grace_secs ? 0 : NEEDLE_GC_NO_GRACE,
                                 .grace_seconds = config->gc_grace_secs,
                                 .upload_seconds = config->gc_upload_secs,
                                 .cursor_seconds = config->gc_cursor_secs};
    char *text;
    st = needle_lake_gc(call->lake, &options, &text, err);
    json_t *report = parse(text);
    if (count_of(report, "parts_deleted") + count_of(report, "uploads_swept") > 0)
        log_event(LOG_INFO, "collected", NULL,
                  "deleted %" JSON_INTEGER_FORMAT " parts and %" JSON_INTEGER_FORMAT " abandoned uploads",
                  count_of(report, "parts_deleted"), count_of(report, "uploads_swept"));
    /* Parts that wait become due with no further commit. */
    next.due_ms = count_of(report, "parts_waiting") > 0 ? 0 : next.due_ms;
    json_decref(report);
    self = st == NEEDLE_OK ? next : self;
    return st;
}

size_t upkeep_cache_count(const settings *config)
{
    const char *folder = getenv("NEEDLE_CACHE_DIR");
    return config->lake && folder && *folder;
}

/* Reading the lake's newest state is what drops them. */
needle_status upkeep_purge_cache(role_call *call, needle_error *err)
{
    char *report;
    call->pause_ms = at_most(FOLLOW_MS, call->settings->upkeep_ms);
    needle_status st = needle_lake_stats(call->lake, PURGE_TIMEOUT_MS, &report, err);
    needle_free(report);
    return st;
}

void upkeep_write_metrics(const json_t *report, needle__buf *out)
{
    static const struct {
        const char *member;
        metric_family family;
    } figures[] = {
        {"backlog_parts",
         {"needled_compaction_backlog_parts", "gauge", "Parts that are due for compaction."}},
        {"backlog_bytes", {"needled_compaction_backlog_bytes", "gauge", "Their size."}},
        {"write_amplification",
         {"needled_write_amplification", "gauge",
          "Bytes written for each byte ingested, in recent commits."}},
        {"pending_erasures",
         {"needled_erasures_pending", "gauge", "Erasures whose rows are not yet destroyed."}},
        {"oldest_erasure_seconds",
         {"needled_erasure_oldest_age_seconds", "gauge", "The age of the oldest of them."}},
        {"garbage_bytes", {"needled_garbage_bytes", "gauge", "Replaced parts that await collection."}},
        {"parts_without_checksums",
         {"needled_parts_without_checksums", "gauge", "Parts that compaction has yet to give checksums."}},
        {"view_partitions_behind",
         {"needled_view_partitions_behind", "gauge",
          "Partitions of views that reads compute in part from the source."}},
    };
    for (size_t i = 0; report && i < NEEDLE__COUNT(figures); i++) {
        metrics_write_family(out, &figures[i].family);
        needle__buf_printf(out, "%s %.15g\n", figures[i].family.name,
                           json_number_value(json_object_get(report, figures[i].member)));
    }
}
