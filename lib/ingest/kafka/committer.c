#include "ingest/kafka/committer.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"
#include "lake/state/pin.h"

enum {
    EVENT_OVERHEAD = 16, /* so that empty events fill a batch too */
    BACKLOG_FANOUTS = 8, /* level 0 is backed up beyond this many times l0_fanout sorted runs */
    MOST_SLOWDOWN = 10,
    LONGEST_HOLD_MS = 30000, /* far below max.poll.interval.ms */
    RECHECK_MS = 1000,
    BOUNDS_MS = 5000 /* for Kafka to say where its partitions begin or end */
};

struct needle__kafka_commit_thread {
    pthread_t thread;
    needle__kafka_batch *batch;
    atomic_bool done;
    needle_status status;
    needle_error error;
    size_t count;
    needle__source_offset offsets[]; /* those that move, in order */
};

uint64_t needle__kafka_committer_clock_ms(void)
{
    return needle__monotonic_ns() / 1000000;
}

static int by_partition(const void *a, const void *b)
{
    int32_t left = ((const needle__source_offset *)a)->partition,
            right = ((const needle__source_offset *)b)->partition;
    return (left > right) - (left < right);
}

int64_t needle__kafka_committer_fingerprint(const rd_kafka_message_t *event)
{
    const int64_t facts[] = {needle__rdkafka.message_timestamp(event, NULL), (int64_t)event->len};
    return (int64_t)(needle__hash(facts, sizeof facts, 0) >> 1);
}

/* Asks Kafka for one end of each rewound partition, and leaves those rewound whose last event lies within it.
 * A partition whose leader does not answer goes unchecked, since waiting for it would hold up the others. */
static void check_end(needle__kafka_committer *p, rd_kafka_t *client, int64_t end)
{
    const char *topic = p->consumer->topic;
    rd_kafka_topic_partition_list_t *list = needle__rdkafka.topic_partition_list_new((int)p->count);
    for (size_t i = 0; i < p->count; i++) {
        if (p->states[i].rewound)
            needle__rdkafka.topic_partition_list_add(list, topic, p->offsets[i].partition)->offset = end;
    }
    if (list->cnt > 0)
        needle__rdkafka.offsets_for_times(client, list, BOUNDS_MS);
    for (int i = 0; i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *found = &list->elems[i];
        ptrdiff_t at = needle__kafka_committer_find(p, found->partition);
        int64_t last = p->offsets[at].last_offset;
        bool answered = !found->err && found->offset >= 0;
        bool within = end == RD_KAFKA_OFFSET_BEGINNING ? last >= found->offset : last < found->offset;
        p->states[at].rewound = answered && within;
        if (!answered)
            needle__control_log(
                p->control, NEEDLE_LOG_WARNING,
                "topic %s: partition %d did not answer, so it goes on without a check that it is the "
                "same as before",
                topic, found->partition);
    }
    needle__rdkafka.topic_partition_list_destroy(list);
}

static int64_t first_to_read(const needle__kafka_committer *p, ptrdiff_t at)
{
    if (p->states[at].rewound)
        return p->offsets[at].last_offset;
    return p->offsets[at].from < 0 ? RD_KAFKA_OFFSET_BEGINNING : p->offsets[at].from;
}

needle_status needle__kafka_committer_claim(needle__kafka_committer *p, rd_kafka_t *client,
                                            rd_kafka_topic_partition_list_t *list, needle_error *err)
{
    size_t count = (size_t)list->cnt;
    needle__kafka_committer_drop(p);
    p->offsets = needle__calloc(count, sizeof *p->offsets);
    p->states = needle__calloc(count, sizeof *p->states);
    if (!p->offsets || !p->states)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        needle__source_offset *o = &p->offsets[i];
        *o = (needle__source_offset){.source = p->consumer->topic, .partition = list->elems[i].partition};
        NEEDLE__TRY(needle__source_offset_claim(p->consumer->lake->catalog, p->table_id, o, p->control, err));
        o->to = o->from;
    }
    qsort(p->offsets, count, sizeof *p->offsets, by_partition);
    p->count = count;
    for (size_t i = 0; i < count; i++)
        p->states[i].rewound = p->offsets[i].from >= 0 && p->offsets[i].last_offset >= 0;
    check_end(p, client, RD_KAFKA_OFFSET_BEGINNING);
    check_end(p, client, RD_KAFKA_OFFSET_END);
    for (size_t i = 0; i < count; i++)
        list->elems[i].offset = first_to_read(p, needle__kafka_committer_find(p, list->elems[i].partition));
    return NEEDLE_OK;
}

static void *commit_in_thread(void *context)
{
    needle__kafka_commit_thread *commit = context;
    commit->status =
        needle__kafka_batch_commit(commit->batch, commit->offsets, commit->count, &commit->error);
    needle__kafka_batch_close(commit->batch);
    commit->done = true;
    return NULL;
}

/* Hands the batch to a thread of its own. The commit before must have finished. */
static needle_status start_commit(needle__kafka_committer *p, needle_error *err)
{
    needle__kafka_commit_thread *commit =
        needle__calloc(1, sizeof *commit + p->count * sizeof *commit->offsets);
    if (!commit)
        return needle__no_memory(err);
    for (size_t i = 0; i < p->count; i++) {
        if (p->offsets[i].to != p->offsets[i].from)
            commit->offsets[commit->count++] = p->offsets[i];
    }
    commit->batch = p->batch;
    int code = pthread_create(&commit->thread, NULL, commit_in_thread, commit);
    if (code != 0) {
        free(commit);
        return needle__fail_errno(err, code, "starting a thread");
    }
    p->commit_thread = commit;
    p->batch = NULL;
    p->batch_bytes = 0;
    return NEEDLE_OK;
}

/* Waits for the commit under way, if any, and takes its outcome. */
static needle_status wait_for_commit(needle__kafka_committer *p, needle_error *err)
{
    needle__kafka_commit_thread *commit = p->commit_thread;
    if (!commit)
        return NEEDLE_OK;
    pthread_join(commit->thread, NULL);
    needle_status st = commit->status;
    for (size_t i = 0, next = 0; st == NEEDLE_OK && next < commit->count; i++) {
        if (p->offsets[i].partition == commit->offsets[next].partition)
            p->offsets[i].from = commit->offsets[next++].to;
    }
    if (st != NEEDLE_OK && err)
        *err = commit->error;
    free(commit);
    p->commit_thread = NULL;
    p->committed_ms = needle__kafka_committer_clock_ms();
    return st;
}

void needle__kafka_committer_drop(needle__kafka_committer *p)
{
    (void)wait_for_commit(p, NULL); /* if it failed, the next owner reads its events again */
    needle__kafka_batch_close(p->batch);
    p->batch = NULL;
    p->batch_bytes = 0;
    free(p->offsets);
    free(p->states);
    p->offsets = NULL;
    p->states = NULL;
    p->count = 0;
}

ptrdiff_t needle__kafka_committer_find(const needle__kafka_committer *p, int32_t partition)
{
    const needle__source_offset *found =
        p->count == 0 ? NULL
                      : bsearch(&(needle__source_offset){.partition = partition}, p->offsets, p->count,
                                sizeof *p->offsets, by_partition);
    return found && !p->states[found - p->offsets].stopped ? found - p->offsets : -1;
}

needle_status needle__kafka_committer_advance(needle__kafka_committer *p, size_t at, int64_t offset,
                                              const rd_kafka_message_t *event, needle_error *err)
{
    if (!p->batch) {
        NEEDLE__TRY(needle__kafka_batch_open(p->consumer, p->table_id, p->control, &p->batch, err));
        p->batch_started_ms = needle__kafka_committer_clock_ms();
    }
    if (event) {
        NEEDLE__TRY(needle__kafka_batch_add(p->batch, event, err));
        p->batch_bytes += NEEDLE__MAX(event->len, EVENT_OVERHEAD);
        p->offsets[at].last_offset = event->offset;
        p->offsets[at].last_mark = needle__kafka_committer_fingerprint(event);
    } else if (offset < 0) {
        p->offsets[at].last_offset = -1;
    }
    p->offsets[at].to = offset;
    return NEEDLE_OK;
}

needle_status needle__kafka_committer_commit(needle__kafka_committer *p, needle_error *err)
{
    NEEDLE__TRY(wait_for_commit(p, err));
    if (p->batch)
        NEEDLE__TRY(start_commit(p, err));
    return wait_for_commit(p, err);
}

/* The most sorted runs at level 0 in any one time partition. */
static uint64_t deepest_backlog(const needle__pinned *pinned)
{
    uint64_t most = 0, sorted_runs = 0;
    const needle__part *last = NULL;
    for (size_t i = 0; i < pinned->part_count; i++) {
        const needle__part *part = &pinned->parts[i]->info;
        if (part->level != 0)
            continue;
        sorted_runs = !last || last->partition != part->partition
                          ? 1
                          : sorted_runs + (last->sorted_run != part->sorted_run);
        most = NEEDLE__MAX(most, sorted_runs);
        last = part;
    }
    return most;
}

/* Every lookup reads every sorted run, so commits are spaced out while compaction is behind. They never stop:
 * a lake without a compactor must not lose its events to Kafka's retention. */
static needle_status check_backlog(needle__kafka_committer *p, uint64_t now, needle_error *err)
{
    needle_consumer *c = p->consumer;
    needle__pinned pinned;
    NEEDLE__TRY(needle__lake_pin(c->lake, c->table, 0, NULL, &pinned, p->control, err));
    uint64_t sorted_runs = deepest_backlog(&pinned),
             limit = (uint64_t)BACKLOG_FANOUTS * pinned.table->l0_fanout;
    needle__pinned_release(&pinned);
    bool backed_up = limit > 0 && sorted_runs > limit;
    uint64_t hold_ms = backed_up ? c->flush_ms * NEEDLE__MIN(1 + sorted_runs / limit, MOST_SLOWDOWN) : 0;
    p->resume_ms = p->committed_ms + NEEDLE__MIN(hold_ms, LONGEST_HOLD_MS);
    p->checked_ms = now;
    if (atomic_exchange(&c->throttled, backed_up) != backed_up)
        needle__control_log(
            p->control, backed_up ? NEEDLE_LOG_WARNING : NEEDLE_LOG_INFO, "topic %s: %s", c->topic,
            backed_up ? "slowing down, because the table waits for compaction" : "back at full speed");
    return NEEDLE_OK;
}

needle_status needle__kafka_committer_commit_if_due(needle__kafka_committer *p, needle_error *err)
{
    const needle_consumer *c = p->consumer;
    bool full = p->batch_bytes >= c->flush_bytes;
    if (p->commit_thread && !p->commit_thread->done && !full)
        return NEEDLE_OK;
    bool committing = p->commit_thread != NULL;
    if (committing && full) /* reading has to wait, so its core is free */
        needle__kafka_batch_start_writing(p->batch);
    NEEDLE__TRY(wait_for_commit(p, err));
    uint64_t now = needle__kafka_committer_clock_ms();
    if (committing || (c->throttled && now - p->checked_ms >= RECHECK_MS))
        NEEDLE__TRY(check_backlog(p, now, err));
    bool due = p->batch && now >= p->resume_ms && (full || now - p->batch_started_ms >= c->flush_ms);
    return due ? start_commit(p, err) : NEEDLE_OK;
}

needle_status needle__kafka_committer_publish_stats(const needle__kafka_committer *p, rd_kafka_t *client,
                                                    needle_error *err)
{
    needle_consumer *c = p->consumer;
    pthread_mutex_lock(&c->lock);
    bool room = NEEDLE__GROW(c->partitions, c->partition_capacity, p->count);
    for (size_t i = 0; room && i < p->count; i++) {
        const needle__source_offset *o = &p->offsets[i];
        int64_t low = -1, high = -1;
        needle__rdkafka.get_watermark_offsets(client, c->topic, o->partition, &low, &high);
        int64_t start = o->from >= 0 ? o->from : NEEDLE__MAX(low, 0);
        c->partitions[i] = (needle__kafka_partition_stats){
            o->partition, o->from, high > start ? (uint64_t)(high - start) : 0, p->states[i].stopped};
    }
    c->partition_count = room ? p->count : 0;
    pthread_mutex_unlock(&c->lock);
    return room ? NEEDLE_OK : needle__no_memory(err);
}
