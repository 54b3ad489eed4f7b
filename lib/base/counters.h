/* Counts of the work that the library has done in this process, which needle_counters_read() gives out. */
#ifndef NEEDLE_BASE_COUNTERS_H
#define NEEDLE_BASE_COUNTERS_H

#include <needle/core.h>

/* Each is a member of needle_counters, in the same order. */
typedef enum {
    NEEDLE__COUNT_STORE_REQUESTS,
    NEEDLE__COUNT_STORE_BYTES_RECEIVED,
    NEEDLE__COUNT_STORE_BYTES_SENT,
    NEEDLE__COUNT_STORE_HEDGES,
    NEEDLE__COUNT_DISK_CACHE_HITS,
    NEEDLE__COUNT_BLOCK_CACHE_HITS,
    NEEDLE__COUNT_ROW_CACHE_HITS,
    NEEDLE__COUNT_ROW_CACHE_MISSES,
    NEEDLE__COUNTERS
} needle__counter;

/* Any thread may call it. Threads on different cores do not slow each other. */
void needle__counter_add(needle__counter counter, uint64_t amount);

#endif
