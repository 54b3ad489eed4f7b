/* The committer tracks how far a session has read and committed each of its partitions, and decides when the
 * next commit is due. One batch is sorted, written and committed on another thread while the next batch is
 * read. */
#ifndef NEEDLE_INGEST_KAFKA_COMMITTER_H
#define NEEDLE_INGEST_KAFKA_COMMITTER_H

#include "ingest/kafka/batch.h"

typedef struct {
    bool ended;   /* the partition has been read to its end at least once */
    bool stopped; /* no more events are taken from the partition */
    bool rewound; /* reading starts at the last committed event, which has not come yet */
} needle__kafka_partition_state;

typedef struct needle__kafka_commit_thread needle__kafka_commit_thread;

/* Set the first three members, and zero the rest. */
typedef struct {
    needle_consumer *consumer;
    const needle__control *control;
    int64_t table_id;

    /* In order of partition. `to` is the next offset to read, which gaps put anywhere past the last event. */
    needle__source_offset *offsets;
    needle__kafka_partition_state *states;
    size_t count;

    needle__kafka_commit_thread *commit_thread; /* NULL unless a commit is under way */
    needle__kafka_batch *batch;                 /* NULL unless something waits to be committed */
    uint64_t batch_bytes;
    uint64_t batch_started_ms;
    uint64_t resume_ms;  /* while level 0 is backed up, no commit starts before this time */
    uint64_t checked_ms; /* when level 0 was last looked at */
    uint64_t committed_ms;
} needle__kafka_committer;

/* The monotonic clock on which the times above are read. */
uint64_t needle__kafka_committer_clock_ms(void);

/* Claims the listed partitions in the catalog, and sets each partition's offset in the list to where reading
 * goes on.
 *
 * A topic that was made anew keeps its name, and may have grown past the stored offset. So if Kafka still has
 * the offset of the last committed event, the partition is rewound to that offset, to check that the same
 * event is there. */
needle_status needle__kafka_committer_claim(needle__kafka_committer *committer, rd_kafka_t *client,
                                            rd_kafka_topic_partition_list_t *list, needle_error *err);

/* A hash by which an event is recognised. It covers only the event's timestamp and size, so that the catalog
 * holds nothing of the content. */
int64_t needle__kafka_committer_fingerprint(const rd_kafka_message_t *event);

/* Forgets the partitions, and all that was read and not committed. */
void needle__kafka_committer_drop(needle__kafka_committer *committer);

/* Gives the position in `offsets` of a partition that is still being read, and -1 for any other partition. */
ptrdiff_t needle__kafka_committer_find(const needle__kafka_committer *committer, int32_t partition);

/* Moves the partition at position `at` to `offset`. Unless `event` is NULL, it is added to the batch. */
needle_status needle__kafka_committer_advance(needle__kafka_committer *committer, size_t at, int64_t offset,
                                              const rd_kafka_message_t *event, needle_error *err);

/* Commits the batch, if there is one, and waits for the commit. After a failure, the only call that is
 * allowed is needle__kafka_committer_drop(). */
needle_status needle__kafka_committer_commit(needle__kafka_committer *committer, needle_error *err);

/* Starts a commit on another thread, if the batch is large or old enough and the backlog at level 0 allows
 * it. A later call returns any failure of that commit. */
needle_status needle__kafka_committer_commit_if_due(needle__kafka_committer *committer, needle_error *err);

/* Updates what needle_consumer_stats() reports. It asks no broker. */
needle_status needle__kafka_committer_publish_stats(const needle__kafka_committer *committer,
                                                    rd_kafka_t *client, needle_error *err);

#endif
