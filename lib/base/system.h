/* Clocks, randomness and threads. */
#ifndef NEEDLE_BASE_SYSTEM_H
#define NEEDLE_BASE_SYSTEM_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

uint64_t needle__monotonic_ns(void);
int64_t needle__wall_ms(void); /* since 1970 */

/* Fills `out` with unpredictable bytes from the kernel. */
needle_status needle__random(void *out, size_t size, needle_error *err);

/* Counts the cores that this process may run on. */
size_t needle__core_count(void);

/* One task of needle__parallel(). `worker` is below the number of threads, and no two tasks with the same
 * `worker` run at once. */
typedef needle_status (*needle__task_fn)(void *context, size_t task, size_t worker, needle_error *err);

/* Numbered tasks, which any number of threads take in order. */
typedef struct {
    needle__task_fn run;
    void *context;
    size_t count;
    atomic_size_t next;
    pthread_mutex_t lock; /* guards the two fields below */
    size_t failed_task;
    needle_error failure;
} needle__tasks;

needle__tasks needle__tasks_make(size_t count, needle__task_fn run, void *context);

/* Runs the next task. Returns false if none is left, which is also so after a task has failed. */
bool needle__tasks_run_next(needle__tasks *tasks, size_t worker);

/* Once every thread has finished: the error of the lowest task that failed, or NEEDLE_OK. */
needle_status needle__tasks_status(const needle__tasks *tasks, needle_error *err);

/* Starts tasks 0 to `tasks` - 1 in order, on up to `threads` threads, the caller's among them. After a
 * failure no more start, and the error is that of the lowest task that failed. */
needle_status needle__parallel(size_t tasks, size_t threads, needle__task_fn run, void *context,
                               needle_error *err);

#endif
