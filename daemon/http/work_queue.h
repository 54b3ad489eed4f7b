/* Bounds the requests that work at once. The rest wait in a queue of bounded length and for a bounded time,
 * so that overload is refused early instead of slowing everyone down.
 *
 * Each tenant waits in a lane of its own, in order of arrival. A free place goes to the lane that holds the
 * fewest, and among equals to each in turn. No waiter that may enter is ever left waiting. */
#ifndef NEEDLE_DAEMON_HTTP_WORK_QUEUE_H
#define NEEDLE_DAEMON_HTTP_WORK_QUEUE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "config/settings.h"
#include "http/tenant_share.h"
#include "support/metrics.h"
#include "support/threads.h"

/* One tenant's lane in one queue. The queue's lock guards it, but any thread may read the counts. */
typedef struct work_queue_lane {
    TAILQ_ENTRY(work_queue_lane) link; /* while it has waiters */
    TAILQ_HEAD(, work_queue_waiter) queue;
    _Atomic uint64_t busy;
    _Atomic uint64_t waiting;
    bool limited; /* to a share of the places and of the queue */
} work_queue_lane;

typedef struct {
    pthread_mutex_t lock;
    share places;
    share queue;
    uint64_t timeout_ms;
    metric busy_metric;
    uint64_t busy;
    uint64_t waiting;
    TAILQ_HEAD(, work_queue_lane) lanes;
} work_queue;

typedef enum {
    WORK_QUEUE_ENTERED,
    WORK_QUEUE_FULL,      /* the queue is full, or the wait was too long */
    WORK_QUEUE_OVER_SHARE /* the same, because of what the lane itself holds */
} work_queue_outcome;

void work_queue_init(work_queue *self, const settings *config, share places, metric busy, metric most);
void work_queue_lane_init(work_queue_lane *lane, bool limited);

/* Waits for a worker. After WORK_QUEUE_ENTERED, the caller must call work_queue_leave(). */
work_queue_outcome work_queue_enter(work_queue *self, work_queue_lane *lane);
void work_queue_leave(work_queue *self, work_queue_lane *lane);

/* Waits for a worker as long as it takes, for a request that was admitted once and has left for a while. */
void work_queue_reenter(work_queue *self, work_queue_lane *lane);

#endif
