/* The role `ingest`, which consumes the configured Kafka topics, each on a thread of its own. */
#ifndef NEEDLE_DAEMON_WORKERS_TOPICS_H
#define NEEDLE_DAEMON_WORKERS_TOPICS_H

#include "base/buf.h"
#include "config/topic_sections.h"
#include "workers/role.h"

/* Opens a consumer for each topic, if the daemon has the role `ingest`. Call topics_close() whatever the
 * outcome. */
bool topics_open(const settings *config, needle_lake *lake, needle_error *err);
void topics_close(const settings *config);

size_t topics_count(const settings *config);
role_fn topics_consume;

void topics_write_metrics(const settings *config, needle__buf *out);

#endif
