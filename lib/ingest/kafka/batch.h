/* The events of one commit: rows for the table, and dead letters for the table beside it. */
#ifndef NEEDLE_INGEST_KAFKA_BATCH_H
#define NEEDLE_INGEST_KAFKA_BATCH_H

#include "ingest/kafka/consumer_state.h"

typedef struct needle__kafka_batch needle__kafka_batch;

/* Takes the table's definition as it is now. NEEDLE_ECONFLICT if the table is no longer `table_id`. */
needle_status needle__kafka_batch_open(needle_consumer *consumer, int64_t table_id,
                                       const needle__control *control, needle__kafka_batch **out,
                                       needle_error *err);

/* A bad event is no failure: it becomes a dead letter. */
needle_status needle__kafka_batch_add(needle__kafka_batch *batch, const rd_kafka_message_t *message,
                                      needle_error *err);

/* Starts a thread that writes the parts, if it can, for the commit to take over. Add no event after this. */
void needle__kafka_batch_start_writing(needle__kafka_batch *batch);

/* Writes the parts, and commits them with the offsets. NEEDLE_ECONFLICT if the events must be read again:
 * another worker has claimed a partition, or the table's definition has changed since they were parsed. */
needle_status needle__kafka_batch_commit(needle__kafka_batch *batch, const needle__source_offset *offsets,
                                         size_t count, needle_error *err);

void needle__kafka_batch_close(needle__kafka_batch *batch); /* accepts NULL */

#endif
