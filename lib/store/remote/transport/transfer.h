/* A transfer is one HTTP request together with all its retries, and each try is an attempt. A wave is any
 * number of transfers that are sent together, on the calling thread. A transfer that reads a range may be
 * hedged: it then has several attempts under way, and the first whole reply counts.
 *
 * For each attempt, the wave asks the owner of the transfer to `prepare` a request. When a reply has
 * arrived whole, it asks the owner to `judge` it. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_TRANSFER_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_TRANSFER_H

#include "store/remote/transport/hedge.h"
#include "store/remote/transport/reply.h"

enum { NEEDLE__MOST_HEADERS = 40 };

/* A server that ignores Range sends the whole object. The range is cut out of that reply only if it starts
 * before this offset. */
#define NEEDLE__SLICE_LIMIT ((uint64_t)64 << 20)

typedef struct {
    const char *ca_file;    /* NULL: libcurl's own */
    bool ca_file_is_chosen; /* it outranks that of a request */
    uint64_t connect_timeout_ms, stall_timeout_ms, retry_timeout_ms, max_attempts, max_connections;
    needle__hedging *hedging; /* NULL: no read is hedged */
} needle__transport_limits;

typedef struct {
    const char *method;
    needle__buf url;
    needle__buf headers; /* each "name: value", and a NUL */
    needle__bytes body;
    const char *ca_file; /* what the settings of its service trust; NULL or "": as the limits say */
    bool follow;         /* follow redirects; never for a request with credentials in its headers */
    bool decompress;     /* offer to take a compressed body */
    bool direct;         /* use no proxy */
    bool patient;        /* the server may be silent for minutes */
} needle__request;

/* An empty `value` keeps libcurl from sending its own header of that name. */
void needle__request_header(needle__request *request, const char *name, const char *value);

typedef struct needle__transfer needle__transfer;

struct needle__transfer {
    const char *uri; /* for messages, which the wave prefixes with it */
    needle_status (*prepare)(needle__transfer *transfer, needle__request *request, needle_error *err);
    /* NEEDLE_EUNAVAILABLE asks for a retry. `error_body` is the body of a reply that is not 2xx. */
    needle_status (*judge)(needle__transfer *transfer, const needle__reply *reply, needle__bytes error_body,
                           needle_error *err);

    /* A 2xx body fills the part of `range` that it covers, or is appended to `sink`, or is dropped. */
    const needle__read *range;
    needle__buf *sink;
    size_t sink_limit;

    bool corrected; /* set by `judge`: the retry will differ, so it needs no pause and is not counted */
    bool named;     /* set by `judge`: its message already names the object */

    /* The wave's own. */
    unsigned attempts, corrections, hedges;
    unsigned running;  /* its attempts that are under way; more than one only after a hedge */
    uint64_t heard_ns; /* when a request of its last left or a reply last moved; 0 before the first left */
    unsigned sent;     /* times that the request left, which libcurl may repeat on a connection that died */
    size_t sink_start;
    uint64_t due_ns, first_failure_ns;
    needle__transfer *next;
};

/* Runs the `count` transfers that lie `stride` bytes apart, until all succeed or one fails for good. Adds to
 * `traffic`, which may be NULL. */
needle_status needle__transfer_all(needle__transfer *first, size_t count, size_t stride,
                                   const needle__transport_limits *limits, needle__traffic *traffic,
                                   const needle__control *control, needle_error *err);

#endif
