#include "store/remote/transport/hedge.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
    SAMPLES_A_REVIEW = 8,
    MARGIN_US = 2000, /* a thread may wait this long for a core, which says nothing about the store */
    REPLIES_A_HEDGE = 10,
    BURST = 8 /* the hedges that may be sent before any of them is paid for */
};

static int compare_waits(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* A silence is unusual once it is half as long again as nine in ten replies took. */
static void review(needle__hedging *hedging, size_t count)
{
    uint32_t waits_us[NEEDLE__HEDGE_SAMPLES];
    for (size_t i = 0; i < count; i++)
        waits_us[i] = atomic_load_explicit(&hedging->waits_us[i], memory_order_relaxed);
    qsort(waits_us, count, sizeof *waits_us, compare_waits);
    uint64_t usual_us = waits_us[(count - 1) * 9 / 10];
    atomic_store(&hedging->patience_ns, (usual_us * 3 / 2 + MARGIN_US) * 1000);
}

void needle__hedge_note_reply(needle__hedging *hedging, uint64_t wait_ns)
{
    uint64_t count = atomic_fetch_add(&hedging->sample_count, 1) + 1;
    atomic_store_explicit(&hedging->waits_us[(count - 1) % NEEDLE__HEDGE_SAMPLES],
                          (uint32_t)NEEDLE__MIN(wait_ns / 1000, UINT32_MAX), memory_order_relaxed);
    if (count % SAMPLES_A_REVIEW == 0)
        review(hedging, NEEDLE__MIN(count, NEEDLE__HEDGE_SAMPLES));
    if (atomic_load(&hedging->debt) > 0)
        atomic_fetch_sub(&hedging->debt, 1);
}

/* While much of a wave is unanswered, the store or the network is slow, and more requests would not help. */
uint64_t needle__hedge_patience_ns(const needle__hedging *hedging, size_t count, size_t unfinished)
{
    return unfinished <= NEEDLE__MAX(count / 4, 2) ? atomic_load(&hedging->patience_ns) : 0;
}

bool needle__hedge_spend(needle__hedging *hedging)
{
    if (atomic_load(&hedging->debt) > (int64_t)(BURST - 1) * REPLIES_A_HEDGE)
        return false;
    atomic_fetch_add(&hedging->debt, REPLIES_A_HEDGE);
    return true;
}
