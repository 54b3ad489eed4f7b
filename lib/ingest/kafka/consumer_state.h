/* The settings and the statistics of a Kafka consumer, which outlast each call of needle_consumer_run().
 *
 * Such a call is a series of sessions, and each session is one membership of the consumer group. The group
 * only shares out the partitions. The catalog holds the offsets, and fences off a worker that has lost a
 * partition. */
#ifndef NEEDLE_INGEST_KAFKA_CONSUMER_STATE_H
#define NEEDLE_INGEST_KAFKA_CONSUMER_STATE_H

#include <pthread.h>

#include "ingest/kafka/oauth.h"
#include "lake/state/lake.h"
#include "lake/write/input_rules.h"

typedef struct {
    int32_t partition;
    int64_t offset;
} needle__kafka_position;

typedef struct {
    int32_t partition;
    int64_t offset;
    uint64_t lag;
    bool stopped;
} needle__kafka_partition_stats;

struct needle_consumer {
    needle_lake *lake;
    needle__arena arena;
    const char *table;
    const char *topic;
    rd_kafka_conf_t *conf;
    needle__kafka_token_source tokens;
    needle__kafka_position *skips;
    size_t skip_count;
    uint64_t flush_bytes;
    uint64_t flush_ms;
    uint64_t timeout_ms;
    size_t memory_bytes;
    size_t threads;
    bool until_caught_up;
    needle__input_rules rules;
    needle__input_warnings warnings;

    atomic_bool running;
    atomic_bool throttled;
    _Atomic uint64_t rows, dead_letters, bytes, commits, fenced;

    pthread_mutex_t lock; /* guards the rest */
    needle__kafka_partition_stats *partitions;
    size_t partition_count, partition_capacity;
};

#endif
