/* Exponential backoff for background work that has failed. */
#ifndef NEEDLE_BASE_BACKOFF_H
#define NEEDLE_BASE_BACKOFF_H

#include "base/memory.h"

enum { NEEDLE__FIRST_BACKOFF_MS = 250, NEEDLE__LONGEST_BACKOFF_MS = 30000 };

/* The pause after a failure. `previous_ms` is the pause after the attempt before, or 0 if that succeeded. */
static inline uint64_t needle__backoff_ms(uint64_t previous_ms)
{
    if (previous_ms == 0)
        return NEEDLE__FIRST_BACKOFF_MS;
    return NEEDLE__MIN(previous_ms * 2, (uint64_t)NEEDLE__LONGEST_BACKOFF_MS);
}

#endif
