/* One request and its reply, as the routes see them. A reply is built whole before any of it is sent, so a
 * failure always has its own status, and a slow reader holds no worker. */
#ifndef NEEDLE_DAEMON_HTTP_REQUEST_H
#define NEEDLE_DAEMON_HTTP_REQUEST_H

#include <stdatomic.h>

#include <needle/auth.h>

#include "base/buf.h"
#include "http/tenants.h"
#include "support/fail.h"
#include "workers/indexes.h"
#include "workers/roles.h"

/* What all requests share. */
typedef struct {
    const settings *settings;
    needle_auth *auth; /* NULL: open to all */
    index_set *indexes;
    needle_lake *lake; /* NULL: none */
    roles *roles;
    tenants tenants;
    work_queue work_queues[POOL_COUNT]; /* SQL has its own, so that slow queries keep no lookup waiting */
    atomic_bool draining;
    atomic_bool cancelled; /* the drain is over: lookups must end */
} service;

#define ARROW_TYPE "application/vnd.apache.arrow.stream"
#define CSV_TYPE "text/csv"

enum { REQUEST_ID_SIZE = 65, TABLE_NAME_SIZE = 129, MAX_REPLY_HEADERS = 8, DIGITS_SIZE = 24 };

/* The tenant that a connection counts for. */
typedef struct {
    tenant *tenant; /* NULL: none */
    bool lasting;   /* also between requests */
} seat;

typedef struct {
    service *service;
    const struct route *route;   /* NULL: none matches */
    const char *path;            /* as received, escapes and all */
    char *query;                 /* what follows "?"; may be decoded in place */
    const char *accept;          /* NULL: not sent */
    const char *idempotency_key; /* likewise */
    int socket;
    needle__buf body;
    size_t uploaded;     /* bytes of `body` that count towards ingest_memory_mb */
    needle_scope *scope; /* NULL only on an open route or daemon */
    seat *seat;
    tenant *tenant;      /* whose limits apply; NULL before the caller is known, and outside the API */
    uint64_t entered_us; /* when it got a worker */
    char id[REQUEST_ID_SIZE];
    char table[TABLE_NAME_SIZE]; /* for the log; empty: none */

    unsigned status;
    const char *content_type;
    needle__buf reply;
    size_t charged; /* bytes of `reply` that count towards reply_memory_mb */
    struct {
        const char *name;
        const char *value;
    } headers[MAX_REPLY_HEADERS];
    size_t header_count;
    char retry_after[DIGITS_SIZE]; /* of a 429 */
    char *cursor;                  /* NULL, or the value of a header */
    bool closes;                   /* the connection, after this reply */
    const char *error;             /* NULL: none so far */
    needle_error detail;
} request;

/* These turn the reply into an error, unless it is an error already. `error` is a static string. All return
 * false. */
bool reply_error(request *req, unsigned status, const char *error, const char *fmt, ...) NEEDLE__PRINTF(4, 5);
bool reply_failure(request *req, const needle_error *err);
bool reply_lake_failure(request *req, const needle_error *err); /* there, "not found" means the table */
bool reply_no_memory(request *req);
bool reply_overloaded(request *req, const char *cause);
bool reply_throttled(request *req, metric limit, uint64_t retry_after_s, const char *cause); /* 429 */
#define reply_bad_request(req, ...) reply_error((req), 400, "bad_request", __VA_ARGS__)

/* Adds a header to the reply. Both strings must outlive the request. */
void reply_header(request *req, const char *name, const char *value);

/* A needle_write_fn that appends to the reply of the request in `context`, within reply_memory_mb. */
int reply_write(void *context, const void *data, size_t size);
void reply_report(request *req, char *report); /* takes one of the library's */
void reply_clear(request *req);

/* Gives an error its body. */
void reply_finish(request *req);

/* Returns hooks for a library call. They log under the request's id, and cancel the call once the time for a
 * graceful shutdown is over. */
needle_hooks request_hooks(request *req);

/* Whether the Accept header prefers an Arrow stream to JSON, and CSV to both. */
bool request_wants_arrow(const request *req);
bool request_wants_csv(const request *req);

/* Counts more of an upload's body, or makes the reply an error. */
bool request_charge_upload(request *req, size_t size);
void request_drop_body(request *req);

void request_release(request *req);

#endif
