#include "workers/topics.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/role_names.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/words.h"

static needle_status open_consumer(topic *self, needle_lake *lake, needle_error *err)
{
    size_t count = json_array_size(self->properties);
    const char **properties = calloc(count + 1, sizeof *properties);
    if (!properties) {
        fail(err, "out of memory");
        return NEEDLE_ENOMEM;
    }
    for (size_t i = 0; i < count; i++)
        properties[i] = json_string_value(json_array_get(self->properties, i));
    needle_consumer_options options = {.struct_size = sizeof options,
                                       .table = self->table,
                                       .topic = self->topic,
                                       .brokers = self->brokers,
                                       .properties_file = self->properties_file,
                                       .properties = properties,
                                       .property_count = count,
                                       .token_command = self->token_command,
                                       .skip_lost = self->skip_lost,
                                       .epoch_unit = self->epoch_unit,
                                       .flush_bytes = self->flush_mb << 20,
                                       .flush_ms = self->flush_ms,
                                       .memory_bytes = self->memory_mb << 20,
                                       .threads = self->threads,
                                       .flags = self->ignore_unknown ? NEEDLE_CONSUMER_IGNORE_UNKNOWN : 0};
    needle_status st = needle_consumer_open(lake, &options, &self->consumer, err);
    free(properties);
    return st;
}

bool topics_open(const settings *config, needle_lake *lake, needle_error *err)
{
    if (!role_names_include(config, ROLE_INGEST)) {
        if (config->topic_count > 0)
            log_event(LOG_INFO, "topics_unread", NULL,
                      "this daemon reads no topic: it lacks the role " ROLE_INGEST);
        return true;
    }
    for (size_t i = 0; lake && i < config->topic_count; i++) {
        needle_status st = open_consumer(&config->topics[i], lake, err);
        /* A check has not created the declared tables. */
        bool excused = st == NEEDLE_ENOTFOUND && config->check && config->declarations;
        if (st != NEEDLE_OK && !excused)
            return fail_within(err, "topics.%s", config->topics[i].name);
    }
    return true;
}

void topics_close(const settings *config)
{
    for (size_t i = 0; i < config->topic_count; i++)
        needle_consumer_close(config->topics[i].consumer);
}

size_t topics_count(const settings *config)
{
    return config->topic_count;
}

needle_status topics_consume(role_call *call, needle_error *err)
{
    return needle_consumer_run(call->settings->topics[call->instance].consumer, call->hooks, err);
}

static const struct {
    const char *member;
    bool by_partition;
    metric_family family;
} figures[] = {
    {"lag", true, {"needled_consumer_lag", "gauge", "Offsets in Kafka beyond the last commit."}},
    {"stopped", true, {"needled_consumer_stopped", "gauge", "1 if the partition waits for an operator."}},
    {"throttled", false, {"needled_consumer_throttled", "gauge", "1 while it slows down for compaction."}},
    {"rows", false, {"needled_consumer_rows_total", "counter", "Events committed as rows."}},
    {"dead_letters", false, {"needled_consumer_dead_letters_total", "counter", "Events that did not fit."}},
    {"bytes", false, {"needled_consumer_bytes_total", "counter", "Bytes of committed events."}},
    {"commits", false, {"needled_consumer_commits_total", "counter", "Commits of events or offsets."}},
    {"fenced", false, {"needled_consumer_fenced_total", "counter", "Commits lost to another worker."}},
};

/* The library has checked both names, so neither needs escapes. */
static void write_series(needle__buf *out, size_t which, const json_t *report, const json_t *holder)
{
    const json_t *value = json_object_get(holder, figures[which].member);
    needle__buf_printf(out, "%s{topic=\"%s\",table=\"%s\"", figures[which].family.name,
                       json_string_value(json_object_get(report, "topic")),
                       json_string_value(json_object_get(report, "table")));
    if (holder != report)
        needle__buf_printf(out, ",partition=\"%" JSON_INTEGER_FORMAT "\"",
                           json_integer_value(json_object_get(holder, "partition")));
    needle__buf_printf(out, "} %" JSON_INTEGER_FORMAT "\n", json_is_true(value) + json_integer_value(value));
}

void topics_write_metrics(const settings *config, needle__buf *out)
{
    json_t *reports = json_array();
    for (size_t i = 0; i < config->topic_count && config->topics[i].consumer; i++) {
        char *text;
        if (needle_consumer_stats(config->topics[i].consumer, &text, NULL) == NEEDLE_OK)
            json_array_append_new(reports, json_loads(text, 0, NULL));
        needle_free(text);
    }
    for (size_t which = 0; json_array_size(reports) > 0 && which < NEEDLE__COUNT(figures); which++) {
        metrics_write_family(out, &figures[which].family);
        for (size_t i = 0; i < json_array_size(reports); i++) {
            const json_t *report = json_array_get(reports, i);
            const json_t *partitions = json_object_get(report, "partitions");
            if (!figures[which].by_partition)
                write_series(out, which, report, report);
            for (size_t p = 0; figures[which].by_partition && p < json_array_size(partitions); p++)
                write_series(out, which, report, json_array_get(partitions, p));
        }
    }
    json_decref(reports);
}
