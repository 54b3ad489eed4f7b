/* The policy for hedging: when a read that has gone silent is sent a second time, so that the faster of the
 * two replies can be used. A store keeps one record of how soon its replies usually begin. Any thread may
 * call these functions. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_HEDGE_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_HEDGE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NEEDLE__HEDGE_SAMPLES = 128,
    NEEDLE__MOST_HEDGES = 2 /* for one read, since a hedge is as likely to be slow as any request */
};

/* Starts zeroed. */
typedef struct {
    _Atomic uint32_t waits_us[NEEDLE__HEDGE_SAMPLES]; /* from the latest requests to their replies */
    _Atomic uint64_t sample_count;
    _Atomic uint64_t patience_ns; /* the silence that is unusual; 0 while too little is known */
    _Atomic int64_t debt;         /* the replies that must still come to pay for the hedges so far */
} needle__hedging;

/* Records that the reply to a read began `wait_ns` after its request left. */
void needle__hedge_note_reply(needle__hedging *hedging, uint64_t wait_ns);

/* The silence after which a read is hedged, in a wave of `count` reads of which `unfinished` remain. It is
 * 0 if no read should be hedged yet. */
uint64_t needle__hedge_patience_ns(const needle__hedging *hedging, size_t count, size_t unfinished);

/* Takes one hedge from the budget. False if the budget has none. */
bool needle__hedge_spend(needle__hedging *hedging);

#endif
