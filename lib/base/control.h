/* A control governs one operation. It holds the caller's hooks for logging, progress and cancellation, and a
 * deadline. Every function accepts a NULL control. */
#ifndef NEEDLE_BASE_CONTROL_H
#define NEEDLE_BASE_CONTROL_H

#include "base/error.h"

typedef struct {
    needle_hooks hooks;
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
