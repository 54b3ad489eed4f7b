/* The Kafka topics of the configuration file, and the role that consumes them: a thread for each. */
#ifndef NEEDLE_DAEMON_WORKERS_TOPICS_H
#define NEEDLE_DAEMON_WORKERS_TOPICS_H

#include <needle/kafka.h>

#include "base/buf.h"
#include "config/file.h"
#include "workers/roles.h"

typedef struct topic {
    char *name; /* of its section */
    char *topic;
    char *table;
    char *brokers;
    char *properties_file;
    char *skip_lost;
    char *epoch_unit;
    json_t *properties; /* a list of NAME=VALUE */
    bool ignore_unknown;
    uint64_t flush_mb;
    uint64_t flush_ms;
    uint64_t memory_mb;
    uint64_t threads;
    needle_consumer *consumer; /* from topics_open() to topics_close() */
} topic;

/* Reads [topics.NAME] into the `settings` in `target`. */
bool topics_read(const config_file *file, json_t *section, void *target, needle_error *err);
void topics_release(settings *config);

/* Does nothing without the role. Close them whatever the outcome. */
bool topics_open(const settings *config, needle_lake *lake, needle_error *err);
void topics_close(const settings *config);

size_t topics_count(const settings *config);
role_fn topics_consume;

void topics_write_metrics(const settings *config, needle__buf *out);

#endif
