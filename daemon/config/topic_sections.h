/* The [topics.NAME] sections of the configuration file, each of which names a Kafka topic to ingest. */
#ifndef NEEDLE_DAEMON_CONFIG_TOPIC_SECTIONS_H
#define NEEDLE_DAEMON_CONFIG_TOPIC_SECTIONS_H

#include <needle/kafka.h>

#include "config/file.h"
#include "config/settings.h"

typedef struct topic {
    char *name; /* of its section */
    char *topic;
    char *table;
    char *brokers;
    char *properties_file;
    char *token_command;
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
bool topic_sections_read(const config_file *file, json_t *section, void *target, needle_error *err);
void topic_sections_release(settings *config);

#endif
