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

/* The time that is left, as a timeout. It is at least 1, since 0 would set no limit. */
static inline uint64_t clock_ms_until(uint64_t deadline_ms)
{
    uint64_t now = clock_ms();
    return now < deadline_ms ? deadline_ms - now : 1;
}

/* Conditions that wait on the clock above. The wait returns false once the deadline has passed. */
void condition_init(pthread_cond_t *condition);
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ms);

/* Starts a thread that takes no signals. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, needle_error *err);

#endif
