#include "workers/upkeep.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "support/log.h"
#include "support/metrics.h"

enum { PURGE_PAUSE_MS = 1000, PURGE_TIMEOUT_MS = 10000 };

static needle_status open_scheduler(role_call *call, uint64_t job, uint64_t memory_mb, needle_error *err)
{
    const settings *config = call->settings;
    needle_gc_options gc = {.struct_size = sizeof gc,
                            .flags = config->gc_grace_secs ? 0 : NEEDLE_GC_NO_GRACE,
                            .grace_seconds = config->gc_grace_secs,
                            .upload_seconds = config->gc_upload_secs,
                            .cursor_seconds = config->gc_cursor_secs};
    needle_upkeep_options options = {.struct_size = sizeof options,
                                     .jobs = job,
                                     .hooks = call->hooks,
                                     .interval_ms = config->upkeep_ms,
                                     .memory_bytes = memory_mb << 20,
                                     .gc = &gc};
    return needle_upkeep_open(call->lake, &options, &call->upkeep, err);
}

static needle_status step(role_call *call, uint64_t job, uint64_t memory_mb, needle_error *err)
{
    if (!call->upkeep)
        NEEDLE__TRY(open_scheduler(call, job, memory_mb, err));
    needle_upkeep_result result = {.struct_size = sizeof result};
    needle_status st = needle_upkeep_step(call->upkeep, &result, err);
    call->pause_ms = result.wait_ms;
    if (result.parts_read + result.parts_written > 0)
        log_event(LOG_INFO, "compacted", NULL, "replaced %" PRIu64 " parts by %" PRIu64, result.parts_read,
                  result.parts_written);
    if (result.parts_deleted + result.uploads_swept > 0)
        log_event(LOG_INFO, "collected", NULL, "deleted %" PRIu64 " parts and %" PRIu64 " abandoned uploads",
                  result.parts_deleted, result.uploads_swept);
    return st;
}

needle_status upkeep_compact(role_call *call, needle_error *err)
{
    return step(call, NEEDLE_UPKEEP_COMPACT, call->settings->compact_memory_mb, err);
}

needle_status upkeep_materialize(role_call *call, needle_error *err)
{
    return step(call, NEEDLE_UPKEEP_MATERIALIZE, call->settings->views_memory_mb, err);
}

needle_status upkeep_gc(role_call *call, needle_error *err)
{
    return step(call, NEEDLE_UPKEEP_GC, 0, err);
}

size_t upkeep_cache_count(const settings *config)
{
    const char *folder = getenv("NEEDLE_CACHE_DIR");
    return config->lake && folder && *folder;
}

/* Reading the lake's newest state is what drops removed parts from the disk cache. */
needle_status upkeep_purge_cache(role_call *call, needle_error *err)
{
    char *report;
    needle_status st = needle_lake_stats(call->lake, PURGE_TIMEOUT_MS, &report, err);
    needle_free(report);
    if (st == NEEDLE_OK)
        call->pause_ms = NEEDLE__MIN((uint64_t)PURGE_PAUSE_MS, call->settings->upkeep_ms);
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
        {"garbage_bytes",
         {"needled_garbage_bytes", "gauge", "Replaced parts that await garbage collection."}},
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
