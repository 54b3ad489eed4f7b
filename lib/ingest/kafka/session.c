#include "ingest/kafka/session.h"

#include <inttypes.h>
#include <syslog.h>
#include <time.h>

#include "base/memory.h"
#include "ingest/kafka/committer.h"
#include "lake/state/pin.h"

#define RD needle__rdkafka

enum {
    POLL_MS = 50,
    BURST_EVENTS = 512, /* taken between two looks at the clock */
    PUBLISH_MS = 200,
    WAKE_MS = 20,
    FIRST_PROBE_MS = 250,
    LONGEST_PROBE_MS = 4000,
    SELF_WAKING_VERSION = 0x02020000
};

typedef struct {
    needle_consumer *consumer;
    const needle__control *control;
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    needle__kafka_committer committer;
    bool assigned;
    bool leaving;
    uint64_t published_ms;
    uint64_t unwoken_bytes, unwoken_events;

    uint64_t silent_since_ms; /* 0: a broker has answered since they were last all down */
    needle_error last_complaint;
    needle_error failure;    /* of a callback */
    needle_error first_stop; /* why a partition stopped */
} session;

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *line)
{
    const session *s = RD.opaque(client);
    needle__control_log(s->control, level <= LOG_WARNING ? NEEDLE_LOG_WARNING : NEEDLE_LOG_INFO,
                        "librdkafka %s: %s", facility, line);
}

/* librdkafka recovers from most of these by itself. */
static void on_error(rd_kafka_t *client, int code, const char *reason, void *context)
{
    session *s = context;
    (void)client;
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION)
        needle__error_set(&s->failure, NEEDLE_ESTOREACCESS, "Kafka refused the credentials: %s", reason);
    else if (code == RD_KAFKA_RESP_ERR__FATAL)
        needle__error_set(&s->failure, NEEDLE_EUNAVAILABLE, "%s", reason);
    else if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        needle__error_set(&s->last_complaint, NEEDLE_EUNAVAILABLE, "%s", reason);
    else if (!s->silent_since_ms)
        s->silent_since_ms = needle__kafka_committer_clock_ms();
}

static void on_token_wanted(rd_kafka_t *client, const char *settings, void *context)
{
    session *s = context;
    (void)settings;
    if (!s->leaving)
        (void)needle__kafka_token_renew(&s->consumer->tokens, client, s->control, &s->failure);
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t change,
                         rd_kafka_topic_partition_list_t *partitions, void *context)
{
    session *s = context;
    needle__kafka_committer_drop(&s->committer);
    s->first_stop.status = NEEDLE_OK;
    s->assigned = change == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && !s->leaving &&
                  needle__kafka_committer_claim(&s->committer, client, partitions, &s->failure) == NEEDLE_OK;
    rd_kafka_resp_err_t code = RD.assign(client, s->assigned ? partitions : NULL);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        needle__error_set(&s->failure, NEEDLE_EUNAVAILABLE, "%s", RD.err2str(code));
    else if (s->assigned)
        needle__control_log(s->control, NEEDLE_LOG_INFO, "topic %s: reading %d of its partitions",
                            s->consumer->topic, partitions->cnt);
}

/* All workers for one topic and table must be in one group, and no others. */
static needle_status name_group(const session *s, rd_kafka_conf_t *conf, needle_error *err)
{
    size_t size = 0;
    if (RD.conf_get(conf, "group.id", NULL, &size) == RD_KAFKA_CONF_OK && size > 1)
        return NEEDLE_OK;
    char *name = needle__format("needle-%s-%" PRId64 "-%s", needle__catalog_id(s->consumer->lake->catalog),
                                s->committer.table_id, s->consumer->topic);
    if (!name)
        return needle__no_memory(err);
    char problem[256];
    bool set = RD.conf_set(conf, "group.id", name, problem, sizeof problem) == RD_KAFKA_CONF_OK;
    free(name);
    return set ? NEEDLE_OK : needle__fail(err, NEEDLE_EINVAL, "%s", problem);
}

static needle_status open_client(session *s, needle_error *err)
{
    char problem[512];
    rd_kafka_conf_t *conf = RD.conf_dup(s->consumer->conf);
    RD.conf_set_opaque(conf, s);
    RD.conf_set_log_cb(conf, on_log);
    RD.conf_set_error_cb(conf, on_error);
    RD.conf_set_rebalance_cb(conf, on_rebalance);
    if (s->consumer->tokens.callback || s->consumer->tokens.command)
        RD.conf_set_oauthbearer_token_refresh_cb(conf, on_token_wanted);
    needle_status st = name_group(s, conf, err);
    if (st == NEEDLE_OK && !(s->client = RD.new(RD_KAFKA_CONSUMER, conf, problem, sizeof problem)))
        st = needle__fail(err, NEEDLE_EINVAL, "the Kafka properties: %s", problem);
    if (st != NEEDLE_OK)
        RD.conf_destroy(conf);
    return st;
}

static needle_status join(session *s, needle_error *err)
{
    needle__pinned pinned;
    NEEDLE__TRY(needle__lake_pin(s->consumer->lake, s->consumer->table, 0,
                                 &(needle__part_filter){.no_parts = true}, &pinned, s->control, err));
    s->committer.table_id = pinned.table->id;
    needle__pinned_release(&pinned);
    NEEDLE__TRY(open_client(s, err));
    RD.poll_set_consumer(s->client);
    /* With this, the leaders are known before the assignment, which otherwise waits half a second for them.
     */
    s->topic = RD.topic_new(s->client, s->consumer->topic, NULL);
    rd_kafka_topic_partition_list_t *topics = RD.topic_partition_list_new(1);
    RD.topic_partition_list_add(topics, s->consumer->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = RD.subscribe(s->client, topics);
    RD.topic_partition_list_destroy(topics);
    s->silent_since_ms = needle__kafka_committer_clock_ms();
    return code ? needle__fail(err, NEEDLE_EUNAVAILABLE, "%s", RD.err2str(code)) : NEEDLE_OK;
}

static void stop_partition(session *s, size_t at, const needle_error *why)
{
    s->committer.states[at] = (needle__kafka_partition_state){.ended = true, .stopped = true};
    if (s->first_stop.status == NEEDLE_OK)
        s->first_stop = *why;
    needle__control_log(s->control, NEEDLE_LOG_WARNING, "topic %s: %s", s->consumer->topic, why->message);
}

static bool may_skip(const needle_consumer *c, const needle__source_offset *o)
{
    for (size_t i = 0; i < c->skip_count; i++) {
        if (c->skips[i].partition == o->partition && c->skips[i].offset == o->to)
            return true;
    }
    return false;
}

static needle_status lose_offset(session *s, size_t at, needle_error *err)
{
    needle__source_offset lost = s->committer.offsets[at];
    if (lost.to < 0)
        return needle__fail(err, NEEDLE_ECONFLICT, "the start of partition %d has moved", lost.partition);
    if (!may_skip(s->consumer, &lost)) {
        needle_error why;
        needle__error_set(
            &why, NEEDLE_ENOTFOUND,
            "partition %d has stopped, because Kafka no longer has offset %" PRId64
            ": its events expired unread, or the topic was made anew; to accept the loss and go "
            "on from the oldest event, set skip-lost to %d:%" PRId64,
            lost.partition, lost.to, lost.partition, lost.to);
        stop_partition(s, at, &why);
        return NEEDLE_OK;
    }
    NEEDLE__TRY(needle__kafka_committer_commit(&s->committer, err));
    NEEDLE__TRY(needle__kafka_committer_advance(&s->committer, at, -1, NULL, err));
    NEEDLE__TRY(needle__kafka_committer_commit(&s->committer, err));
    needle__control_log(s->control, NEEDLE_LOG_WARNING,
                        "topic %s: partition %d skips, as asked, from the lost offset %" PRId64
                        " to its oldest event",
                        s->consumer->topic, lost.partition, lost.to);
    return needle__fail(err, NEEDLE_ECONFLICT, "partition %d has skipped ahead", lost.partition);
}

/* The payload of such a message is the text of its error. */
static needle_status take_error(session *s, const rd_kafka_message_t *m, ptrdiff_t at, needle_error *err)
{
    needle_error why;
    switch (m->err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
        if (at < 0)
            return NEEDLE_OK;
        s->committer.states[at].ended = true;
        /* A position before a trailing transaction marker would look like loss once retention passes it. */
        return m->offset > s->committer.offsets[at].to
                   ? needle__kafka_committer_advance(&s->committer, (size_t)at, m->offset, NULL, err)
                   : NEEDLE_OK;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
        if (at >= 0 && s->committer.states[at].rewound) /* that event has only just expired */
            return needle__fail(err, NEEDLE_ECONFLICT, "the start of partition %d has moved", m->partition);
        return at < 0 ? NEEDLE_OK : lose_offset(s, (size_t)at, err);
    case RD_KAFKA_RESP_ERR__BAD_MSG: /* librdkafka would go on after the events that it cannot read */
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
        needle__error_set(&why, NEEDLE_ECORRUPT, "partition %d has stopped at events that cannot be read: %s",
                          m->partition, RD.message_errstr(m));
        if (at >= 0)
            stop_partition(s, (size_t)at, &why);
        return NEEDLE_OK;
    case RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED:
        return needle__fail(err, NEEDLE_ECONFLICT, "%s", RD.message_errstr(m));
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
        if (s->consumer->until_caught_up)
            return needle__fail(err, NEEDLE_ENOTFOUND, "Kafka has no such topic");
        needle__control_log(s->control, NEEDLE_LOG_WARNING,
                            "topic %s: Kafka has no such topic; waiting for it", s->consumer->topic);
        return NEEDLE_OK;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
        return needle__fail(err, NEEDLE_ESTOREACCESS, "%s", RD.message_errstr(m));
    default:
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "%s", RD.message_errstr(m));
    }
}

static needle_status take(session *s, const rd_kafka_message_t *m, needle_error *err)
{
    ptrdiff_t at = needle__kafka_committer_find(&s->committer, m->partition);
    if (m->err)
        return take_error(s, m, at, err);
    s->unwoken_bytes += m->len;
    s->unwoken_events++;
    if (at >= 0 && s->committer.states[at].rewound) {
        const needle__source_offset *stored = &s->committer.offsets[at];
        s->committer.states[at].rewound = false;
        if (m->offset == stored->last_offset && needle__kafka_committer_fingerprint(m) != stored->last_mark)
            return lose_offset(s, (size_t)at, err);
    }
    if (at < 0 || m->offset < s->committer.offsets[at].to)
        return NEEDLE_OK;
    return needle__kafka_committer_advance(&s->committer, (size_t)at, m->offset + 1, m, err);
}

/* Before 2.2, a fetcher that has filled the queue sleeps for up to a second, however soon the queue drains.
 * Any request to its broker wakes it. */
static void wake_fetchers(session *s)
{
    if (RD.version() >= SELF_WAKING_VERSION || s->committer.count == 0 ||
        (s->unwoken_bytes < NEEDLE__KAFKA_PREFETCH_BYTES / 2 &&
         s->unwoken_events < NEEDLE__KAFKA_PREFETCH_EVENTS / 2))
        return;
    rd_kafka_topic_partition_list_t *list = RD.topic_partition_list_new((int)s->committer.count);
    for (size_t i = 0; i < s->committer.count; i++)
        RD.topic_partition_list_add(list, s->consumer->topic, s->committer.offsets[i].partition)->offset =
            RD_KAFKA_OFFSET_END;
    if (RD.offsets_for_times(s->client, list, WAKE_MS) != RD_KAFKA_RESP_ERR__TIMED_OUT)
        s->unwoken_bytes = s->unwoken_events = 0;
    RD.topic_partition_list_destroy(list);
}

/* Events are polled one by one, since the batch calls of 2.0 can lose some around a rebalance. */
static needle_status take_burst(session *s, needle_error *err)
{
    needle_status st = NEEDLE_OK;
    for (int taken = 0; st == NEEDLE_OK && taken < BURST_EVENTS; taken++) {
        if (s->committer.batch_bytes >= s->consumer->flush_bytes) {
            if (taken == 0) /* its commit is held back */
                nanosleep(&(struct timespec){.tv_nsec = POLL_MS * 1000000L}, NULL);
            break;
        }
        rd_kafka_message_t *m = RD.consumer_poll(s->client, taken == 0 ? POLL_MS : 0);
        st = s->failure.status;
        if (st != NEEDLE_OK)
            *err = s->failure;
        if (!m) {
            wake_fetchers(s);
            break;
        }
        st = st == NEEDLE_OK ? take(s, m, err) : st;
        RD.message_destroy(m);
    }
    return st;
}

/* librdkafka would try for ever, and never says when it has got through. */
static needle_status probe_brokers(session *s, needle_error *err)
{
    const struct rd_kafka_metadata *metadata;
    uint64_t silent_ms = needle__kafka_committer_clock_ms() - s->silent_since_ms;
    int patience_ms = (int)NEEDLE__MIN(FIRST_PROBE_MS + silent_ms / 4, LONGEST_PROBE_MS);
    if (RD.metadata(s->client, 0, NULL, &metadata, patience_ms) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        RD.metadata_destroy(metadata);
        s->silent_since_ms = 0;
    } else if (silent_ms >= s->consumer->timeout_ms) {
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "no Kafka broker answers%s%s",
                            *s->last_complaint.message ? ": " : "", s->last_complaint.message);
    }
    return NEEDLE_OK;
}

static bool caught_up(const session *s)
{
    for (size_t i = 0; i < s->committer.count; i++) {
        if (!s->committer.states[i].ended)
            return false;
    }
    return s->assigned;
}

static needle_status publish(session *s, needle_error *err)
{
    s->published_ms = needle__kafka_committer_clock_ms();
    needle__control_progress(s->control, "consume", s->consumer->rows + s->consumer->dead_letters, 0);
    return s->assigned ? needle__kafka_committer_publish_stats(&s->committer, s->client, err) : NEEDLE_OK;
}

static needle_status consume(session *s, needle_error *err)
{
    while (!s->consumer->until_caught_up || !caught_up(s)) {
        NEEDLE__TRY(needle__control_check(s->control, err));
        if (s->silent_since_ms)
            NEEDLE__TRY(probe_brokers(s, err));
        NEEDLE__TRY(take_burst(s, err));
        NEEDLE__TRY(needle__kafka_committer_commit_if_due(&s->committer, err));
        if (needle__kafka_committer_clock_ms() - s->published_ms >= PUBLISH_MS)
            NEEDLE__TRY(publish(s, err));
    }
    NEEDLE__TRY(needle__kafka_committer_commit(&s->committer, err));
    if (s->first_stop.status != NEEDLE_OK)
        *err = s->first_stop;
    return s->first_stop.status;
}

needle_status needle__kafka_session(needle_consumer *consumer, const needle__control *control,
                                    needle_error *err)
{
    session s = {
        .consumer = consumer, .control = control, .committer = {.consumer = consumer, .control = control}};
    needle_status st = join(&s, err);
    if (st == NEEDLE_OK)
        st = consume(&s, err);
    if (s.client) {
        (void)publish(&s, NULL); /* statistics alone are no reason to fail */
        s.leaving = true;
        RD.consumer_close(s.client);
        if (s.topic)
            RD.topic_destroy(s.topic);
        RD.destroy(s.client);
    }
    needle__kafka_committer_drop(&s.committer);
    return st;
}
