/* What the library and a SQL worker say to each other.
 *
 * The library spawns one fork server, which loads DuckDB, opens an empty database, and never sees a query.
 * For each socket that it is sent, it forks a worker. A worker answers the queries of one scope, one at a
 * time. It can open nothing, so it asks the library for every table and row, and the library trusts none of
 * its bytes.
 *
 * A lane is a socket between one thread of a worker and the library. A worker starts with one lane, and gets
 * more with its first large scan. A message is a header and a body, which is padded to a multiple of 8 bytes.
 *
 *   library                             worker
 *                               <-      HELLO, with a pidfd of the worker; or FAILED
 *   QUERY                       ->
 *                               <-      STARTED
 *                               <-      DESCRIBE, OPEN or FETCH, on any lane, any number of times
 *   REPLY, perhaps after MEMORY and LANE ->
 *                               <-      SCHEMA, any number of ROWS, and DONE; or FAILED at any point
 */
#ifndef NEEDLE_SQL_WIRE_H
#define NEEDLE_SQL_WIRE_H

#include "base/control.h"
#include "column/column.h"

/* The fork server's first argument, which must equal its own. FAILED keeps its form in every version. */
#define NEEDLE__WIRE_VERSION NEEDLE_VERSION_TEXT "/1"

#define NEEDLE__SQL_DEFAULT_MEMORY ((uint64_t)1 << 30)

enum {
    NEEDLE__WIRE_CONTROL_FD = 3, /* of the fork server */
    NEEDLE__WIRE_MOST_LANES = 64,
    NEEDLE__WIRE_MOST_SCANS = 4096, /* that a query has open at once */
    NEEDLE__WIRE_MOST_TABLES = 4096,
    NEEDLE__WIRE_MOST_KEYS = 1000000, /* of one scan */
    NEEDLE__WIRE_SLOTS_PER_LANE = 2,
    NEEDLE__WIRE_SLOT_BYTES = 16 << 20
};

typedef enum {
    NEEDLE__WIRE_FAILED = 1, /* a status, and the sized message */
    NEEDLE__WIRE_FORK,       /* to the fork server; carries the new worker's first lane */
    NEEDLE__WIRE_FORK_AHEAD, /* the same, for a worker that no query is waiting for */
    NEEDLE__WIRE_HELLO,
    /* The memory limit, the sized statement and the number of parameters. Each of those is a sized name,
     * which ends in a NUL or else is empty, a field and a column. */
    NEEDLE__WIRE_QUERY,
    NEEDLE__WIRE_STARTED,
    /* A needle__wire_name_kind and the sized name. The reply is empty if there is no such table, and
     * otherwise a needle__wire_table and the schema. */
    NEEDLE__WIRE_DESCRIBE,
    /* A needle__wire_open, its columns' positions and its sized keys. The reply is the number of shares. */
    NEEDLE__WIRE_OPEN,
    /* A needle__wire_fetch. The reply is a needle__wire_batch, and the column if that is inline. */
    NEEDLE__WIRE_FETCH,
    NEEDLE__WIRE_REPLY,
    NEEDLE__WIRE_MEMORY, /* the number of slots; carries their shared memory, which the library only writes */
    NEEDLE__WIRE_LANE,   /* carries one more lane */
    NEEDLE__WIRE_SCHEMA, /* the fields of the rows, and then those that the result should have if they fit */
    NEEDLE__WIRE_ROWS,   /* a column */
    NEEDLE__WIRE_DONE
} needle__wire_kind;

typedef enum {
    NEEDLE__WIRE_TABLE,
    NEEDLE__WIRE_INFORMATION,
    NEEDLE__WIRE_ANY_LATER /* no table, but a warning that more may be named after the first scan */
} needle__wire_name_kind;

typedef struct {
    uint64_t id;
    int64_t key, time;    /* the positions of the columns that can prune a scan; -1: none */
    int64_t time_unit_ns; /* what the time column counts, if it is an integer; 0: milliseconds */
    uint64_t rows;        /* a guess for the planner */
    uint64_t is_in_lake;  /* 0 for an index, and for information_schema */
} needle__wire_table;

typedef enum {
    NEEDLE__WIRE_ANY_KEY,
    NEEDLE__WIRE_PRUNE_KEYS, /* values of the table's `key` column; rows of other keys may still come */
    NEEDLE__WIRE_LOOK_UP     /* exactly the rows of these lookup keys */
} needle__wire_keys;

typedef struct {
    uint64_t scan; /* a number of the worker's choice; using it again closes the earlier scan */
    uint64_t table;
    int64_t since_ms, until_ms; /* inclusive; other rows may still come */
    uint64_t keys;              /* a needle__wire_keys */
    uint64_t column_count, key_count;
} needle__wire_open;

#define NEEDLE__WIRE_NO_SLOT UINT64_MAX

/* Threads that read one scan each take a share, and every row goes to one share. */
typedef struct {
    uint64_t scan, share;
    uint64_t slot; /* where the batch may go */
} needle__wire_fetch;

typedef enum { NEEDLE__WIRE_NO_BATCH, NEEDLE__WIRE_INLINE, NEEDLE__WIRE_IN_SLOT } needle__wire_place;

typedef struct {
    uint64_t place; /* a needle__wire_place */
    uint64_t last;
} needle__wire_batch;

/* {0} is empty. The caller releases `body`. */
typedef struct {
    needle__wire_kind kind;
    needle__buf body;
    needle__bytes rest; /* of the body, still to be read */
} needle__message;

/* A message is appended to `out` between these two. The second takes what the first returned. */
size_t needle__wire_begin(needle__buf *out, needle__wire_kind kind);
void needle__wire_end(needle__buf *out, size_t start);

/* Appends a message with an empty body, or a FAILED one. */
void needle__wire_put_empty(needle__buf *out, needle__wire_kind kind);
void needle__wire_put_failure(needle__buf *out, const needle_error *failure);

/* The error that a FAILED message tells of. */
needle_status needle__wire_take_failure(needle__message *message, needle_error *err);

/* Sends the messages of `out`, and empties it. `descriptor` goes with the first, unless it is -1. Both calls
 * give NEEDLE_EIO if the other side is gone, and poll `control` while they wait. */
needle_status needle__wire_send(int socket, needle__buf *out, int descriptor, const needle__control *control,
                                needle_error *err);

/* NEEDLE_ELIMIT for a body of more than `most` bytes. The caller closes *descriptor unless that is -1, also
 * after a failure. With `descriptor` NULL, none is accepted. */
needle_status needle__wire_receive(int socket, uint64_t most, needle__message *message, int *descriptor,
                                   const needle__control *control, needle_error *err);

/* The error for a message that breaks the rules above. */
#define needle__wire_broken(err) \
    needle__fail((err), NEEDLE_EIO, "the query's worker process sent a bad message")

/* A column travels as its buffers, each aligned to 8 bytes. `out` must be aligned so too. */
size_t needle__wire_column_size(const needle__column *column);
void needle__wire_column_write(const needle__column *column, uint8_t *out);
void needle__wire_put_column(needle__buf *out, const needle__column *column);

/* Sets up a view: a column that borrows its buffers, and is only read. False when out of memory. */
bool needle__wire_view_init(needle__arena *arena, const needle__field *field, needle__column *view);

/* Points a view at the next column of `in`, whose buffers must have the sizes that its lengths imply. */
bool needle__wire_take_column(needle__bytes *in, needle__column *view);

/* Whether the contents of a view obey the rules of column.h, and its text is UTF-8. */
bool needle__wire_column_is_sound(const needle__column *view);

#endif
