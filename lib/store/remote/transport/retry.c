#include "store/remote/transport/retry.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"

enum { MOST_CORRECTIONS = 4, FIRST_PAUSE_MS = 40, LONGEST_PAUSE_MS = 5000 };

static const uint64_t MS = 1000000;

bool needle__retry_is_transient(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

/* The pause doubles with each attempt. Its second half is random, so that clients do not return together. */
static uint64_t pause_ns(const needle__transfer *t, const needle__reply *reply, uint64_t now)
{
    uint64_t ms = NEEDLE__MIN((uint64_t)FIRST_PAUSE_MS << NEEDLE__MIN(t->attempts - 1, 10), LONGEST_PAUSE_MS);
    uint64_t half = ms * MS / 2, asked = NEEDLE__MIN(reply->retry_after_s, 3600) * 1000 * MS;
    return NEEDLE__MAX(half, asked) + needle__hash(&now, sizeof now, (uintptr_t)t) % half;
}

bool needle__retry_schedule(needle__transfer *t, const needle__reply *reply,
                            const needle__transport_limits *limits)
{
    uint64_t now = needle__monotonic_ns();
    t->due_ns = now;
    if (t->corrected && t->corrections++ < MOST_CORRECTIONS)
        return true;
    t->first_failure_ns = t->attempts++ == 0 ? now : t->first_failure_ns;
    t->due_ns += pause_ns(t, reply, now);
    return t->attempts < limits->max_attempts &&
           t->due_ns - t->first_failure_ns <= limits->retry_timeout_ms * MS;
}
