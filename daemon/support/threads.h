/* Threads, and the clock that they wait on. */
#ifndef NEEDLE_DAEMON_SUPPORT_THREADS_H
#define NEEDLE_DAEMON_SUPPORT_THREADS_H

#include <pthread.h>

#include "support/fail.h"

uint64_t clock_us(void); /* monotonic */

static inline uint64_t clock_ms(void)
{
    return clock_us() / 1000;
}

/* Conditions that wait on the clock above. The wait returns false once the deadline has passed. */
void condition_init(pthread_cond_t *condition);
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ms);

/* Starts a thread that takes no signals. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, needle_error *err);

#endif
