#include "workers/topics.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/words.h"

#define AT(field) offsetof(topic, field)

enum { DAY_MS = 86400000, MAX_MB = 1 << 24, MAX_THREADS = 1024 };

static const setting topic_table[] = {
    {"topic", AT(topic), .kind = SETTING_TEXT},
    {"table", AT(table), .kind = SETTING_TEXT},
    {"brokers", AT(brokers), .kind = SETTING_LIST},
    {"properties_file", AT(properties_file), .kind = SETTING_PATH},
    {"skip_lost", AT(skip_lost), .kind = SETTING_LIST},
    {"ignore_unknown", AT(ignore_unknown), .kind = SETTING_FLAG},
    {"epoch_unit", AT(epoch_unit), .kind = SETTING_TEXT},
    {"flush_mb", AT(flush_mb), SETTING_COUNT, .min = 1, .max = MAX_MB},
    {"flush_secs", AT(flush_ms), SETTING_SECONDS, .min = 1, .max = DAY_MS},
    {"memory_mb", AT(memory_mb), SETTING_COUNT, .min = 1, .max = MAX_MB},
    {"threads", AT(threads), SETTING_COUNT, .min = 1, .max = MAX_THREADS},
    {0},
};

static const config_section inner_sections[] = {{.name = "properties"}, {0}};

/* TOML reads sasl.username = "a" as a table within a table, so the names are joined again. */
static bool add_properties(const config_file *file, const json_t *node, const char *name, json_t *list,
                           needle_error *err)
{
    json_t *value = config_value(node), *member;
    const char *key;
    bool ok = true;
    json_object_foreach(value, key, member)
    {
        json_t *inner = json_sprintf("%s%s%s", name, *name ? "." : "", key);
        ok = ok && (inner ? add_properties(file, member, json_string_value(inner), list, err)
                          : fail(err, "out of memory"));
        json_decref(inner);
    }
    if (json_is_object(value))
        return ok;
    json_t *pair;
    if (*name && json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
        pair = json_sprintf("%s=%s", name, json_string_value(value));
    else if (*name && json_is_integer(value))
        pair = json_sprintf("%s=%" JSON_INTEGER_FORMAT, name, json_integer_value(value));
    else if (*name && json_is_boolean(value))
        pair = json_sprintf("%s=%s", name, json_is_true(value) ? "true" : "false");
    else
        return fail(err, "properties must be a table of text, whole numbers, true and false") ||
               config_locate(file, node, err);
    return json_array_append_new(list, pair) == 0 || fail(err, "out of memory");
}

static bool read_topic(const config_file *file, json_t *node, const char *name, topic *out, needle_error *err)
{
    const json_t *properties = json_object_get(config_value(node), "properties");
    if (!json_is_object(config_value(node)))
        return fail(err, "topics.%s is not a table: write [topics.NAME]", name) ||
               config_locate(file, node, err);
    out->name = strdup(name);
    out->topic = strdup(name);
    out->properties = json_array();
    if (!out->name || !out->topic || !out->properties)
        return fail(err, "out of memory");
    if (!config_apply(file, node, topic_table, inner_sections, out, err) ||
        (properties && !add_properties(file, properties, "", out->properties, err)))
        return false;
    return out->table || fail(err, "topic \"%s\" has no table", name) || config_locate(file, node, err);
}

static bool same_text(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool topics_read(const config_file *file, json_t *section, void *target, needle_error *err)
{
    settings *all = target;
    const char *name;
    json_t *node;
    all->topics = calloc(json_object_size(config_value(section)) + 1, sizeof *all->topics);
    if (!all->topics)
        return fail(err, "out of memory");
    json_object_foreach(config_value(section), name, node)
    {
        topic *added = &all->topics[all->topic_count++];
        if (!read_topic(file, node, name, added, err))
            return false;
        for (const topic *other = all->topics; other < added; other++) {
            if (same_text(other->topic, added->topic) && same_text(other->table, added->table))
                return fail(err, "topics.%s has the same topic and table as topics.%s", name, other->name) ||
                       config_locate(file, node, err);
        }
    }
    return true;
}

void topics_release(settings *config)
{
    for (size_t i = 0; i < config->topic_count; i++) {
        free(config->topics[i].name);
        json_decref(config->topics[i].properties);
        setting_release_all(topic_table, &config->topics[i]);
    }
    free(config->topics);
}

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
    if (!roles_include(config, ROLE_INGEST)) {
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
