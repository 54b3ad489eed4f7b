/* Gets the tokens for SASL OAUTHBEARER from the user's callback or command, and hands them to librdkafka. */
#ifndef NEEDLE_INGEST_KAFKA_OAUTH_H
#define NEEDLE_INGEST_KAFKA_OAUTH_H

#include "base/control.h"
#include "ingest/kafka/client.h"

/* At most one of `callback` and `command` is set. */
typedef struct {
    needle_kafka_token_fn callback;
    void *context;
    const char *command;
} needle__kafka_token_source;

/* Gives the client a new token. No error quotes it. */
needle_status needle__kafka_token_renew(const needle__kafka_token_source *source, rd_kafka_t *client,
                                        const needle__control *control, needle_error *err);

#endif
