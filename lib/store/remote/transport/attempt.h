/* An attempt is one try of a transfer. It holds the request that was handed to libcurl, and collects the
 * reply as it arrives. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_ATTEMPT_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_ATTEMPT_H

#include "store/remote/transport/event_loop.h"
#include "store/remote/transport/transfer.h"

typedef struct needle__attempt {
    CURL *easy;
    needle__transfer *transfer; /* NULL while it is not running */
    needle__request request;
    struct curl_slist header_list[NEEDLE__MOST_HEADERS];
    needle__reply reply;
    needle__buf error_body;
    needle__traffic traffic;
    bool is_hedge;
    needle__buf hedge_bytes; /* a hedge's own copy of the range, since two replies must never be mixed */
    uint64_t sent_ns;
    uint64_t answered_ns;    /* when the reply began; 0 until then */
    bool resolving;          /* it waits for a host name's address */
    bool satisfied;          /* it hung up on the rest of a body that it did not need */
    needle_status refusal;   /* why it hung up otherwise */
    uint64_t mark_ns, moved; /* when it last made progress, and its bytes then */
    char detail[CURL_ERROR_SIZE];
    struct needle__attempt *next_free;
} needle__attempt;

/* An attempt starts zeroed, and can be used for one transfer after another. It is a hedge if the
 * transfer has another attempt under way. */
needle_status needle__attempt_start(needle__attempt *attempt, needle__transfer *transfer,
                                    needle__event_loop *loop, const needle__transport_limits *limits,
                                    needle_error *err);

bool needle__attempt_has_stalled(needle__attempt *attempt, const needle__transport_limits *limits,
                                 uint64_t now_ns);

/* Takes the attempt off the event loop, whether or not it has finished. */
void needle__attempt_stop(needle__attempt *attempt, needle__event_loop *loop);

/* The outcome of a stopped attempt: NEEDLE_OK for a whole reply, NEEDLE_EUNAVAILABLE for a passing fault. */
needle_status needle__attempt_outcome(const needle__attempt *attempt, const needle__transfer *transfer,
                                      CURLcode code, needle_error *err);

/* Puts the bytes that a stopped hedge received in the transfer's range. Any other attempt wrote them there.
 */
void needle__attempt_deliver(const needle__attempt *attempt, const needle__transfer *transfer);

void needle__attempt_release(needle__attempt *attempt, needle__event_loop *loop);

#endif
