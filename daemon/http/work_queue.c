#include "http/work_queue.h"

#include <assert.h>

struct work_queue_waiter {
    TAILQ_ENTRY(work_queue_waiter) link;
    pthread_cond_t woken;
    bool admitted;
};

void work_queue_init(work_queue *self, const settings *config, share places, metric busy, metric most)
{
    *self = (work_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .places = places,
                         .queue = share_of(config->max_queue, 0),
                         .timeout_ms = config->queue_timeout_ms,
                         .busy_metric = busy};
    TAILQ_INIT(&self->lanes);
    metric_add(most, (int64_t)places.capacity);
}

void work_queue_lane_init(work_queue_lane *lane, bool limited)
{
    *lane = (work_queue_lane){.limited = limited};
    TAILQ_INIT(&lane->queue);
}

static bool may_enter(const work_queue *self, const work_queue_lane *lane)
{
    return self->busy < self->places.capacity &&
           (!lane->limited || share_allows(self->places, lane->busy, self->busy, 1));
}

static void take_place(work_queue *self, work_queue_lane *lane)
{
    self->busy++;
    lane->busy++;
    metric_add(self->busy_metric, 1);
}

static void dequeue(work_queue *self, work_queue_lane *lane, struct work_queue_waiter *waiter)
{
    TAILQ_REMOVE(&lane->queue, waiter, link);
    if (--lane->waiting == 0)
        TAILQ_REMOVE(&self->lanes, lane, link);
    self->waiting--;
    metric_add(METRIC_REQUESTS_QUEUED, -1);
}

static bool wait_for_turn(work_queue *self, work_queue_lane *lane)
{
    struct work_queue_waiter waiter = {.admitted = false};
    uint64_t deadline = clock_ms() + self->timeout_ms;
    condition_init(&waiter.woken);
    TAILQ_INSERT_TAIL(&lane->queue, &waiter, link);
    if (lane->waiting++ == 0)
        TAILQ_INSERT_TAIL(&self->lanes, lane, link);
    self->waiting++;
    metric_add(METRIC_REQUESTS_QUEUED, 1);
    while (!waiter.admitted && condition_wait_until(&waiter.woken, &self->lock, deadline))
        continue;
    if (!waiter.admitted)
        dequeue(self, lane, &waiter);
    pthread_cond_destroy(&waiter.woken);
    return waiter.admitted;
}

static work_queue_outcome refusal(const work_queue *self, const work_queue_lane *lane)
{
    bool others_may_enter = self->busy < self->places.capacity;
    return lane->limited && (others_may_enter || lane->busy >= self->places.limit) ? WORK_QUEUE_OVER_SHARE
                                                                                   : WORK_QUEUE_FULL;
}

work_queue_outcome work_queue_enter(work_queue *self, work_queue_lane *lane)
{
    work_queue_outcome outcome = WORK_QUEUE_ENTERED;
    pthread_mutex_lock(&self->lock);
    if (may_enter(self, lane))
        take_place(self, lane);
    else if (lane->limited && !share_allows(self->queue, lane->waiting, self->waiting, 1))
        outcome = WORK_QUEUE_OVER_SHARE;
    else if (self->waiting >= self->queue.capacity || !wait_for_turn(self, lane))
        outcome = refusal(self, lane);
    pthread_mutex_unlock(&self->lock);
    return outcome;
}

void work_queue_reenter(work_queue *self, work_queue_lane *lane)
{
    pthread_mutex_lock(&self->lock);
    if (may_enter(self, lane)) {
        take_place(self, lane);
    } else {
        while (!wait_for_turn(self, lane))
            continue;
    }
    pthread_mutex_unlock(&self->lock);
}

static work_queue_lane *next_lane(const work_queue *self)
{
    work_queue_lane *next = NULL;
    for (work_queue_lane *lane = TAILQ_FIRST(&self->lanes); lane; lane = TAILQ_NEXT(lane, link)) {
        if (may_enter(self, lane) && (!next || lane->busy < next->busy))
            next = lane;
    }
    return next;
}

/* The place goes straight to a waiter, so a newcomer cannot take it. */
void work_queue_leave(work_queue *self, work_queue_lane *lane)
{
    pthread_mutex_lock(&self->lock);
    assert(lane->busy > 0);
    self->busy--;
    lane->busy--;
    metric_add(self->busy_metric, -1);
    for (work_queue_lane *next; (next = next_lane(self));) {
        struct work_queue_waiter *waiter = TAILQ_FIRST(&next->queue);
        TAILQ_REMOVE(&self->lanes, next, link);
        TAILQ_INSERT_TAIL(&self->lanes, next, link);
        dequeue(self, next, waiter);
        take_place(self, next);
        waiter->admitted = true;
        pthread_cond_signal(&waiter->woken);
    }
    pthread_mutex_unlock(&self->lock);
}
