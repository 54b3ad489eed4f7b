/* The public functions of a Kafka consumer: opening it, running its sessions, and reporting its statistics.
 */
#include <errno.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/view.h"
#include "ingest/kafka/session.h"
#include "lake/state/pin.h"

enum {
    DEFAULT_FLUSH_BYTES = 64 << 20,
    DEFAULT_FLUSH_MS = 1000,
    DEFAULT_MEMORY_BYTES = 256 << 20,
    DEFAULT_TIMEOUT_MS = 30000,
    LONGEST_MS = 86400000,
    LONGEST_TOPIC = 249,
    MOST_THREADS = 1024
};

/* Kafka's own rule. It also keeps out the "^" that librdkafka takes for a pattern. */
static needle_status check_topic(const char *topic, needle_error *err)
{
    size_t size = strspn(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (size == 0 || size > LONGEST_TOPIC || topic[size])
        return needle__fail(
            err, NEEDLE_EINVAL,
            "\"%s\" is no topic: a name is 1 to %d letters, digits, dots, dashes and underscores", topic,
            LONGEST_TOPIC);
    return NEEDLE_OK;
}

static bool take_number(const char **text, int64_t most, int64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoll(*text, &end, 10);
    bool sound = end > *text && errno == 0 && *out >= 0 && *out <= most;
    *text = end + strspn(end, " ");
    return sound;
}

static needle_status parse_skips(needle_consumer *c, const char *text, needle_error *err)
{
    c->skips = needle__arena_alloc(&c->arena, strlen(text) / 4 + 1, sizeof *c->skips);
    if (!c->skips)
        return needle__no_memory(err);
    for (const char *next = text; *next; next += *next == ',') {
        int64_t partition, offset;
        if (!take_number(&next, INT32_MAX, &partition) || *next++ != ':' ||
            !take_number(&next, INT64_MAX, &offset) || (*next && *next != ','))
            return needle__fail(err, NEEDLE_EINVAL,
                                "\"%s\" is not a list of lost offsets, each PARTITION:OFFSET", text);
        c->skips[c->skip_count++] = (needle__kafka_position){(int32_t)partition, offset};
    }
    return NEEDLE_OK;
}

static needle_status set_up(needle_consumer *c, const needle_consumer_options *opts, needle_error *err)
{
    needle_consumer_options o;
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    if (!o.table || !o.topic)
        return needle__fail(err, NEEDLE_EINVAL, "no %s was named", o.table ? "topic" : "table");
    NEEDLE__TRY(
        needle__flags_check(o.flags, NEEDLE_CONSUMER_UNTIL_CAUGHT_UP | NEEDLE_CONSUMER_IGNORE_UNKNOWN, err));
    NEEDLE__TRY(check_topic(o.topic, err));
    NEEDLE__TRY(parse_skips(c, o.skip_lost ? o.skip_lost : "", err));
    c->table = needle__arena_text(&c->arena, o.table);
    c->topic = needle__arena_text(&c->arena, o.topic);
    if (o.token && o.token_command)
        return needle__fail(err, NEEDLE_EINVAL, "give a callback or a command for Kafka's token, not both");
    c->tokens = (needle__kafka_token_source){.callback = o.token, .context = o.token_context};
    c->tokens.command = o.token_command ? needle__arena_text(&c->arena, o.token_command) : NULL;
    if (!c->table || !c->topic || !c->tokens.command != !o.token_command)
        return needle__no_memory(err);
    c->flush_bytes = o.flush_bytes ? o.flush_bytes : DEFAULT_FLUSH_BYTES;
    c->flush_ms = o.flush_ms ? NEEDLE__MIN(o.flush_ms, LONGEST_MS) : DEFAULT_FLUSH_MS;
    c->timeout_ms = o.timeout_ms ? NEEDLE__MIN(o.timeout_ms, LONGEST_MS) : DEFAULT_TIMEOUT_MS;
    c->memory_bytes = o.memory_bytes ? o.memory_bytes : DEFAULT_MEMORY_BYTES;
    c->threads = o.threads ? NEEDLE__MIN(o.threads, MOST_THREADS) : needle__core_count();
    c->until_caught_up = o.flags & NEEDLE_CONSUMER_UNTIL_CAUGHT_UP;
    c->rules = (needle__input_rules){.ignore_unknown = o.flags & NEEDLE_CONSUMER_IGNORE_UNKNOWN,
                                     .warnings = &c->warnings};
    NEEDLE__TRY(needle__epoch_parse(o.epoch_unit, &c->rules.epoch_unit, err));
    NEEDLE__TRY(needle__kafka_client_configure(&o, &c->conf, err));

    needle__pinned pinned;
    NEEDLE__TRY(
        needle__lake_pin(c->lake, c->table, 0, &(needle__part_filter){.no_parts = true}, &pinned, NULL, err));
    needle_status st = needle__view_refuse_writes(pinned.table, err);
    needle__pinned_release(&pinned);
    return st;
}

needle_status needle_consumer_open(needle_lake *lake, const needle_consumer_options *opts,
                                   needle_consumer **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    needle_consumer *c = needle__calloc(1, sizeof *c);
    if (!c)
        return needle__no_memory(err);
    c->lake = needle__lake_retain(lake);
    c->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    needle_status st = set_up(c, opts, err);
    if (st == NEEDLE_OK)
        *out = c;
    else
        needle_consumer_close(c);
    return st;
}

void needle_consumer_close(needle_consumer *c)
{
    if (!c)
        return;
    if (c->conf)
        needle__rdkafka.conf_destroy(c->conf);
    needle_lake_close(c->lake);
    needle__arena_release(&c->arena);
    free(c->partitions);
    free(c);
}

needle_status needle_consumer_run(needle_consumer *c, const needle_hooks *hooks, needle_error *err)
{
    needle__control control;
    needle_error cause;
    if (!c)
        return needle__fail(err, NEEDLE_EINVAL, "the consumer is NULL");
    NEEDLE__TRY(needle__control_init(&control, hooks, 0, err));
    if (atomic_exchange(&c->running, true))
        return needle__fail(err, NEEDLE_EINVAL, "the consumer is running already");
    needle_status st;
    while ((st = needle__kafka_session(c, &control, &cause)) == NEEDLE_ECONFLICT)
        needle__control_log(&control, NEEDLE_LOG_INFO, "topic %s: going on from the catalog's offsets: %s",
                            c->topic, cause.message);
    c->running = false;
    if (st == NEEDLE_OK || !err)
        return st;
    *err = cause;
    return needle__error_prefix(err, st, "topic %s", c->topic);
}

static void write_partitions(needle_consumer *c, needle__buf *json)
{
    uint64_t lag = 0;
    needle__json_open(json, "partitions", '[');
    pthread_mutex_lock(&c->lock);
    for (size_t i = 0; i < c->partition_count; i++) {
        const needle__kafka_partition_stats *p = &c->partitions[i];
        needle__json_open(json, NULL, '{');
        needle__json_int(json, "partition", p->partition);
        needle__json_int(json, "offset", p->offset);
        needle__json_uint(json, "lag", p->lag);
        needle__json_bool(json, "stopped", p->stopped);
        needle__json_close(json, '}');
        lag += p->lag;
    }
    pthread_mutex_unlock(&c->lock);
    needle__json_close(json, ']');
    needle__json_uint(json, "lag", lag);
}

needle_status needle_consumer_stats(needle_consumer *c, char **report, needle_error *err)
{
    needle__buf json = {0};
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    if (!c)
        return needle__fail(err, NEEDLE_EINVAL, "the consumer is NULL");
    needle__json_open(&json, NULL, '{');
    needle__json_text(&json, "topic", c->topic);
    needle__json_text(&json, "table", c->table);
    needle__json_uint(&json, "rows", c->rows);
    needle__json_uint(&json, "dead_letters", c->dead_letters);
    needle__json_uint(&json, "bytes", c->bytes);
    needle__json_uint(&json, "commits", c->commits);
    needle__json_uint(&json, "fenced", c->fenced);
    needle__json_bool(&json, "throttled", c->throttled);
    needle__input_warnings_report(&c->warnings, &json);
    write_partitions(c, &json);
    needle__json_close(&json, '}');
    return needle__buf_finish(&json, report, err);
}
