/* Drives the transfers of a wave on one event loop, repeats the failed ones when retry.h says so, and
 * hedges the slow ones when hedge.h says so. */
#include <inttypes.h>
#include <stdio.h>

#include "base/counters.h"
#include "base/memory.h"
#include "base/system.h"
#include "store/remote/transport/attempt.h"
#include "store/remote/transport/retry.h"
#include "store/uri.h"

static const uint64_t TICK_NS = 50000000; /* how soon a cancellation or a stall is noticed */

typedef struct {
    const needle__transport_limits *limits;
    const needle__control *control;
    needle__event_loop *loop;
    char *unstarted; /* the first transfer that has had no attempt */
    size_t unstarted_count, stride;
    needle__transfer *paused; /* waiting for a retry */
    size_t count, unfinished;
    needle__hedging *hedging; /* NULL unless the transfers read ranges, and may be hedged */
    needle__attempt *attempts, *free, *newest;
    size_t attempt_count;
} wave;

static needle_status blame(const needle__transfer *t, needle_status st, needle_error *err)
{
    return t->named ? st : needle__error_prefix(err, st, "%s", needle__uri_show(t->uri).text);
}

static needle_status schedule_retry(wave *w, needle__transfer *t, const needle__reply *reply,
                                    needle_error *err)
{
    if (!needle__retry_schedule(t, reply, w->limits)) {
        needle__error_add_prefix(err, NEEDLE_EUNAVAILABLE, "gave up after %u attempt%s", t->attempts,
                                 t->attempts == 1 ? "" : "s");
        return blame(t, NEEDLE_EUNAVAILABLE, err);
    }
    t->next = w->paused;
    w->paused = t;
    return NEEDLE_OK;
}

static void stop(wave *w, needle__attempt *a)
{
    needle__attempt_stop(a, w->loop);
    a->next_free = w->free;
    w->free = a;
}

static needle_status conclude(wave *w, needle__attempt *a, CURLcode code, needle_error *err)
{
    needle__transfer *t = a->transfer;
    stop(w, a);
    t->corrected = t->named = false;
    needle_status st = needle__attempt_outcome(a, t, code, err);
    bool succeeded = st == NEEDLE_OK && a->reply.status / 100 == 2;
    if (succeeded && w->hedging)
        needle__hedge_note_reply(w->hedging, a->answered_ns - a->sent_ns);
    if (!succeeded && t->running > 0)
        return NEEDLE_OK; /* the transfer's other attempt decides */
    for (needle__attempt *loser = w->attempts; t->running > 0; loser++) {
        if (loser->transfer == t)
            stop(w, loser);
    }
    if (succeeded)
        needle__attempt_deliver(a, t);
    if (st == NEEDLE_OK)
        st = t->judge(t, &a->reply, needle__buf_bytes(&a->error_body), err);
    if (st == NEEDLE_EUNAVAILABLE)
        return schedule_retry(w, t, &a->reply, err);
    w->unfinished--;
    return st == NEEDLE_OK ? st : blame(t, st, err);
}

static needle_status conclude_finished(wave *w, needle_error *err)
{
    int left;
    for (CURLMsg *message; (message = needle__curl.multi_info_read(w->loop->multi, &left));) {
        char *attempt = NULL;
        needle__curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
        NEEDLE__TRY(conclude(w, (needle__attempt *)attempt, message->data.result, err));
    }
    return NEEDLE_OK;
}

static needle_status drop_stalled(wave *w, uint64_t now, needle_error *err)
{
    for (needle__attempt *a = w->attempts; a < w->attempts + w->attempt_count; a++) {
        if (!a->transfer || !needle__attempt_has_stalled(a, w->limits, now))
            continue;
        snprintf(a->detail, sizeof a->detail, "the server stalled for %" PRIu64 " ms",
                 w->limits->stall_timeout_ms);
        NEEDLE__TRY(conclude(w, a, CURLE_OPERATION_TIMEDOUT, err));
    }
    return NEEDLE_OK;
}

/* The next transfer that may start. Lowers *wake_ns to when a paused one may. */
static needle__transfer *take_due(wave *w, uint64_t *wake_ns)
{
    uint64_t now = w->paused ? needle__monotonic_ns() : 0;
    for (needle__transfer **link = &w->paused, *t; (t = *link); link = &t->next) {
        if (t->due_ns <= now) {
            *link = t->next;
            return t;
        }
        *wake_ns = NEEDLE__MIN(*wake_ns, t->due_ns);
    }
    if (w->unstarted_count == 0)
        return NULL;
    needle__transfer *t = (needle__transfer *)w->unstarted;
    w->unstarted += w->stride;
    w->unstarted_count--;
    t->sink_start = t->sink ? t->sink->size : 0;
    return t;
}

static needle_status lane_failed(needle_error *err)
{
    return needle__fail(err, NEEDLE_EIO, "libcurl could not run its transfers");
}

static needle_status start(wave *w, needle__transfer *t, needle_error *err)
{
    needle__attempt *a = w->newest = w->free;
    w->free = a->next_free;
    needle_status st = needle__attempt_start(a, t, w->loop, w->limits, err);
    if (st != NEEDLE_OK)
        return blame(t, st, err);
    return needle__event_loop_kick(w->loop) ? NEEDLE_OK : lane_failed(err);
}

/* Each request leaves before the next is signed. While a name is being resolved the rest wait for that
 * answer, because libcurl would start a thread for each of them. */
static bool may_start(const wave *w)
{
    return w->free && !(w->newest && w->newest->resolving);
}

static needle_status start_due(wave *w, uint64_t *wake_ns, needle_error *err)
{
    for (needle__transfer *t; may_start(w) && (t = take_due(w, wake_ns));)
        NEEDLE__TRY(start(w, t, err));
    return NEEDLE_OK;
}

/* Hedges the transfers that were silent for too long when the sockets were last looked at, which was at
 * `polled_ns`. Lowers *wake_ns to when the next one will have been. */
static needle_status hedge_silent(wave *w, uint64_t polled_ns, uint64_t *wake_ns, needle_error *err)
{
    uint64_t patience_ns = w->hedging ? needle__hedge_patience_ns(w->hedging, w->count, w->unfinished) : 0;
    for (size_t i = 0; patience_ns && i < w->attempt_count && may_start(w); i++) {
        needle__transfer *t = w->attempts[i].transfer;
        if (!t || !t->heard_ns || t->hedges == NEEDLE__MOST_HEDGES)
            continue;
        if (t->heard_ns + patience_ns <= polled_ns) {
            if (!needle__hedge_spend(w->hedging))
                break;
            t->hedges++;
            needle__counter_add(NEEDLE__COUNT_STORE_HEDGES, 1);
            NEEDLE__TRY(start(w, t, err));
        }
        *wake_ns = NEEDLE__MIN(*wake_ns, t->heard_ns + patience_ns);
    }
    return NEEDLE_OK;
}

static needle_status drive(wave *w, needle_error *err)
{
    uint64_t polled_ns = 0;
    for (uint64_t tick_ns = needle__monotonic_ns() + TICK_NS; w->unfinished > 0;) {
        uint64_t wake_ns = tick_ns;
        NEEDLE__TRY(needle__control_check(w->control, err));
        NEEDLE__TRY(start_due(w, &wake_ns, err));
        NEEDLE__TRY(hedge_silent(w, polled_ns, &wake_ns, err));
        const needle__attempt *free_before = w->free;
        NEEDLE__TRY(conclude_finished(w, err));
        if (w->free != free_before)
            continue;
        if (w->control && w->control->deadline_ns)
            wake_ns = NEEDLE__MIN(wake_ns, w->control->deadline_ns);
        polled_ns = needle__monotonic_ns();
        if (!needle__event_loop_wait(w->loop, wake_ns))
            return lane_failed(err);
        NEEDLE__TRY(conclude_finished(w, err));
        uint64_t now = needle__monotonic_ns();
        if (now >= tick_ns) {
            tick_ns = now + TICK_NS;
            NEEDLE__TRY(drop_stalled(w, now, err));
        }
    }
    return NEEDLE_OK;
}

needle_status needle__transfer_all(needle__transfer *first, size_t count, size_t stride,
                                   const needle__transport_limits *limits, needle__traffic *traffic,
                                   const needle__control *control, needle_error *err)
{
    wave w = {.limits = limits,
              .control = control,
              .unstarted = (char *)first,
              .unstarted_count = count,
              .stride = stride,
              .count = count,
              .unfinished = count};
    if (count == 0)
        return NEEDLE_OK;
    w.hedging = first->range ? limits->hedging : NULL;
    size_t wanted = NEEDLE__MIN(count + (w.hedging ? NEEDLE__MOST_HEDGES : 0), limits->max_connections);
    NEEDLE__TRY(needle__event_loop_take(wanted, &w.loop, err));
    wanted = NEEDLE__MIN(wanted, w.loop->allowance);
    w.attempts = needle__calloc(wanted, sizeof *w.attempts);
    w.attempt_count = w.attempts ? wanted : 0;
    for (size_t i = w.attempt_count; i-- > 0;) {
        w.attempts[i].next_free = w.free;
        w.free = &w.attempts[i];
    }

    needle_status st = w.attempts ? drive(&w, err) : needle__no_memory(err);
    for (size_t i = 0; i < w.attempt_count; i++) {
        needle__attempt_release(&w.attempts[i], w.loop);
        if (traffic) {
            traffic->bytes += w.attempts[i].traffic.bytes;
            traffic->requests += w.attempts[i].traffic.requests;
        }
    }
    free(w.attempts);
    needle__event_loop_return(w.loop);
    return st;
}
