/* Loads librdkafka at its first use, and builds the configuration of a Kafka client. */
#ifndef NEEDLE_INGEST_KAFKA_CLIENT_H
#define NEEDLE_INGEST_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>
#include <needle/kafka.h>

#include "base/error.h"

/* clang-format off */
#define NEEDLE__RDKAFKA_FUNCTIONS(X) \
    X(version) X(err2str) X(new) X(destroy) X(opaque) X(topic_new) X(topic_destroy) \
    X(conf_new) X(conf_dup) X(conf_destroy) X(conf_set) X(conf_get) X(conf_set_opaque) X(conf_set_log_cb) \
    X(conf_set_error_cb) X(conf_set_rebalance_cb) \
    X(conf_set_oauthbearer_token_refresh_cb) X(oauthbearer_set_token) \
    X(topic_partition_list_new) X(topic_partition_list_add) X(topic_partition_list_destroy) \
    X(poll_set_consumer) X(subscribe) X(assign) X(consumer_poll) X(consumer_close) X(message_destroy) \
    X(message_errstr) X(message_timestamp) X(metadata) X(metadata_destroy) \
    X(get_watermark_offsets) X(offsets_for_times)
/* clang-format on */

/* rd_kafka_NAME() is needle__rdkafka.NAME(), once needle__kafka_client_configure() has succeeded. */
extern struct needle__rdkafka {
#define NEEDLE__RDKAFKA_MEMBER(name) __typeof__(rd_kafka_##name) *(name);
    NEEDLE__RDKAFKA_FUNCTIONS(NEEDLE__RDKAFKA_MEMBER)
} needle__rdkafka;

/* The limits on the events that a client fetches ahead of its consumer, over all of its partitions. */
enum { NEEDLE__KAFKA_PREFETCH_BYTES = 16 << 20, NEEDLE__KAFKA_PREFETCH_EVENTS = 100000 };

/* Applies the user's properties over Needle's defaults. The caller destroys *out. No error quotes a secret.
 */
needle_status needle__kafka_client_configure(const needle_consumer_options *opts, rd_kafka_conf_t **out,
                                             needle_error *err);

#endif
