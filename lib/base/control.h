/* A control governs one operation. It holds the caller's hooks for logging, progress and cancellation, and a
 * deadline. Every function accepts a NULL control. */
#ifndef NEEDLE_BASE_CONTROL_H
#define NEEDLE_BASE_CONTROL_H

#include <stdbool.h>

#include "base/error.h"

/* Reads as a store would count them. Retries and hedges are included, and bytes that a cache or another
 * thread's read supplied are not. */
typedef struct {
    uint64_t bytes;
    uint64_t requests;
    uint64_t cache_hits; /* the reads and blocks that the disk cache or the block cache supplied instead */
    uint64_t row_cache_hits; /* reads of a key's rows in one file that the row cache answered */
    uint64_t row_cache_misses;
} needle__traffic;

/* Threads may add to one sum at the same time. */
static inline void needle__traffic_add(needle__traffic *sum, const needle__traffic *more)
{
    __atomic_fetch_add(&sum->bytes, more->bytes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->requests, more->requests, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->cache_hits, more->cache_hits, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->row_cache_hits, more->row_cache_hits, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->row_cache_misses, more->row_cache_misses, __ATOMIC_RELAXED);
}

typedef struct {
    needle_hooks hooks;
    /* NULL, or the sum of the operation's requests to remote stores that no caller counts itself. */
    needle__traffic *other_traffic;
    uint64_t deadline_ns; /* on needle__monotonic_ns(); 0: none */
} needle__control;

/* `hooks` may be NULL and `timeout_ms` 0. */
needle_status needle__control_init(needle__control *control, const needle_hooks *hooks, uint64_t timeout_ms,
                                   needle_error *err);

/* Returns NEEDLE_ECANCELLED or NEEDLE_ETIMEOUT once the operation should stop. */
needle_status needle__control_check(const needle__control *control, needle_error *err);

/* Reports progress to the hook. The caller keeps calls from overlapping. */
void needle__control_progress(const needle__control *control, const char *stage, uint64_t done,
                              uint64_t total);
void needle__control_log(const needle__control *control, needle_log_level level, const char *fmt, ...)
    NEEDLE__PRINTF(3, 4);

#endif
