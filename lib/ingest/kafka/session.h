/* A session is one membership of the consumer group: it joins, polls for events, and leaves. All of
 * librdkafka's callbacks except the log's are called inside the poll, on the session's thread.
 *
 * A session never seeks. Whenever events must be read again, the session ends, and the next session claims
 * whatever the group then gives it. So a worker that was fenced cannot take a partition back from its owner.
 */
#ifndef NEEDLE_INGEST_KAFKA_SESSION_H
#define NEEDLE_INGEST_KAFKA_SESSION_H

#include "ingest/kafka/consumer_state.h"

/* Joins the group, consumes, and leaves. NEEDLE_ECONFLICT means that another session should follow at once.
 */
needle_status needle__kafka_session(needle_consumer *consumer, const needle__control *control,
                                    needle_error *err);

#endif
