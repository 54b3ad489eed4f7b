/* The process's pool of helper threads, which lend idle cores to a lookup.
 *
 * The caller always works on its own tasks, and never waits for a helper that has not begun. A helper is
 * called only while the process has fewer threads at such work than its affinity and its cgroup allow, and
 * while the machine has an idle core. It leaves between two tasks if more callers arrive. Helpers start on
 * demand, take no asynchronous signal, and end after a second without work. A forked child starts its own. */
#ifndef NEEDLE_BASE_HELPERS_H
#define NEEDLE_BASE_HELPERS_H

#include "base/system.h"

enum { NEEDLE__MAX_WORKERS = 16 }; /* of one call: the caller and its helpers */

/* Starts tasks 0 to `tasks` - 1 in order, so the longest should come first. At most `threads` threads take
 * part: 1 means the caller alone, and 0 as many as there are idle cores. A task's `worker` is 0 on the
 * caller's thread, and always below NEEDLE__MAX_WORKERS and a `threads` that is not 0. After a failure no
 * more tasks start, and the error is that of the lowest task that failed. A task may call this function.
 *
 * Looking for a helper costs about 10 microseconds, so work of under 200 should not come here. */
needle_status needle__helpers_run(size_t tasks, size_t threads, needle__task_fn run, void *context,
                                  needle_error *err);

/* Whether a call would find a helper now. It is for work that costs more when it is laid out for sharing. */
bool needle__helpers_available(void);

/* For tests: acts as on an otherwise idle machine of so many cores, or on the real one again after 0. */
void needle__helpers_assume_cores(size_t cores);

/* For tests: counts the times that a helper has joined a call in this process. */
uint64_t needle__helpers_joined(void);

#endif
