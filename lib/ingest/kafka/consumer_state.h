/* A consumer: its settings and statistics, which outlast its runs. A run is a series of sessions, each one
 * membership of the group. The group only shares partitions out; the catalog holds the offsets, and fences.
 */
#ifndef NEEDLE_INGEST_KAFKA_CONSUMER_STATE_H
#define NEEDLE_INGEST_KAFKA_CONSUMER_STATE_H

#include <pthread.h>

#include "ingest/kafka/client.h"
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
