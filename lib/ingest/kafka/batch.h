/* A batch holds the Kafka events of one commit. Good events become rows of the table, and bad events become
 * dead letters in the table beside it. */
#ifndef NEEDLE_INGEST_KAFKA_BATCH_H
#define NEEDLE_INGEST_KAFKA_BATCH_H

#include "ingest/kafka/consumer_state.h"

typedef struct needle__kafka_batch needle__kafka_batch;

/* Opens a batch with the table's current definition. NEEDLE_ECONFLICT means that the table's id is not
 * `table_id`, because the table was made anew. */
needle_status needle__kafka_batch_open(needle_consumer *consumer, int64_t table_id,
                                       const needle__control *control, needle__kafka_batch **out,
                                       needle_error *err);

/* Adds an event. A bad event is not a failure, but becomes a dead letter. */
needle_status needle__kafka_batch_add(needle__kafka_batch *batch, const rd_kafka_message_t *message,
                                      needle_error *err);

/* Starts to write the parts on another thread, if a thread can be started. The commit waits for that thread.
 * Add no event after this call. */
void needle__kafka_batch_start_writing(needle__kafka_batch *batch);

/* Writes the parts, and commits them with the offsets. NEEDLE_ECONFLICT if the events must be read again:
 * another worker has claimed a partition, or the table's definition has changed since they were parsed. */
needle_status needle__kafka_batch_commit(needle__kafka_batch *batch, const needle__source_offset *offsets,
                                         size_t count, needle_error *err);

void needle__kafka_batch_close(needle__kafka_batch *batch); /* accepts NULL */

#endif
