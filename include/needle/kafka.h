/* Exactly-once ingest of JSON events from a Kafka topic into a managed table. The offsets are stored in the
 * same commit as the rows, so a consumer may be killed at any moment. docs/kafka.md describes the rest. */
#ifndef NEEDLE_KAFKA_H
#define NEEDLE_KAFKA_H

#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One worker. All that read the same topic into the same table, in any process, share its partitions. */
typedef struct needle_consumer needle_consumer;

enum {
    NEEDLE_CONSUMER_UNTIL_CAUGHT_UP = 1, /* return once each of its partitions has been read to the end */
    NEEDLE_CONSUMER_IGNORE_UNKNOWN = 2   /* leave out members that the table lacks; else a dead letter */
};

/* What a callback for SASL OAUTHBEARER fills. Each string ends in a NUL, and starts out empty. */
typedef struct {
    size_t struct_size; /* set by the library */
    char token[16384];
    char extensions[1024]; /* SASL extensions, as NAME=VALUE with commas between */
    int64_t expires_ms;    /* since 1970; 0: the `exp` of a JWT, or else in ten minutes */
} needle_kafka_token;

/* Returns 0, or nonzero if it has no token, which fails the run. It is called on the thread of
 * needle_consumer_run(), at the start and again before each token expires. */
typedef int (*needle_kafka_token_fn)(void *context, needle_kafka_token *out);

typedef struct {
    size_t struct_size;
    const char *table; /* a physical one */
    const char *topic;
    const char *brokers; /* HOST:PORT, with commas; NULL: the property bootstrap.servers */

    /* librdkafka's settings, such as those of TLS and SASL, each as NAME=VALUE: first the lines of the file,
     * and then the list. Those on which exactly-once rests are refused. */
    const char *properties_file;
    const char *const *properties;
    size_t property_count;

    /* PARTITION:OFFSET, with commas. A partition that stands at this offset, which Kafka no longer has, goes
     * on from its oldest event instead of stopping. */
    const char *skip_lost;

    uint64_t flush_bytes;   /* commit after this much input; default 64 MiB */
    uint64_t flush_ms;      /* or once an event has waited this long; default 1000 */
    uint64_t memory_bytes;  /* work beyond this spills to disk; default 256 MiB */
    uint64_t threads;       /* default: every core */
    uint64_t timeout_ms;    /* fail once no broker has answered for this long; default 30 s */
    uint64_t flags;         /* NEEDLE_CONSUMER_* */
    const char *epoch_unit; /* as in needle_ingest_options */

    /* Where the tokens for SASL OAUTHBEARER come from; set at most one. The command runs in /bin/sh, and
     * prints a token, or a JSON object with `access_token` and optionally `expires_in` and `extensions`. */
    const char *token_command;
    needle_kafka_token_fn token;
    void *token_context; /* must live as long as the consumer */
} needle_consumer_options;

/* Checks the options, and loads librdkafka, but connects to no broker. The consumer keeps the lake open.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_consumer_open(needle_lake *lake, const needle_consumer_options *opts,
                                              needle_consumer **out, needle_error *err);

/* Ownership: takes `consumer`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_consumer_close(needle_consumer *consumer);

/* Consumes until `hooks`, which may be NULL, cancel it, or something fails. Whatever the outcome, it may be
 * run again, and goes on from the catalog's offsets. A partition whose offset Kafka has lost stops with a
 * warning while the others go on; a run until caught up then ends in NEEDLE_ENOTFOUND.
 * Ownership: borrows only. Threads: one run at a time. */
NEEDLE_API needle_status needle_consumer_run(needle_consumer *consumer, const needle_hooks *hooks,
                                             needle_error *err);

/* Reports `topic`, `table`, `throttled`; the totals `rows`, `dead_letters`, `bytes`, `commits` and `fenced`;
 * and of its latest assignment `lag` and `partitions`, each with `partition`, `offset` (the next to commit,
 * or -1), `lag` and `stopped`. It also has `ignored` and `padded_keys`, as the report of an ingest does.
 * Ownership: the caller frees *report. Threads: any, also during a run. */
NEEDLE_API needle_status needle_consumer_stats(needle_consumer *consumer, char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
