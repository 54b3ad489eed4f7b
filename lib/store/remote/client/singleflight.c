#include "store/remote/client/singleflight.h"

#include <time.h>

#include "base/system.h"

enum { WAIT_MS = 20 };

typedef struct needle__flight_shard shard;

static uint64_t hash_of(const needle__flight *flight)
{
    return (flight->key.file[0] ^ flight->key.offset) * 0x9e3779b97f4a7c15ULL >> 40;
}

static shard *lock_shard(needle__flights *flights, const needle__flight *flight)
{
    shard *s = &flights->shards[hash_of(flight) % NEEDLE__FLIGHT_SHARDS];
    pthread_mutex_lock(&s->lock);
    return s;
}

/* Where the leader of this read is linked, or would be. */
static needle__flight **leader_link(shard *s, const needle__flight *flight)
{
    needle__flight **link = &s->leaders[hash_of(flight) / NEEDLE__FLIGHT_SHARDS % NEEDLE__FLIGHT_BUCKETS];
    while (*link &&
           ((*link)->size != flight->size || memcmp(&(*link)->key, &flight->key, sizeof flight->key) != 0))
        link = &(*link)->next;
    return link;
}

void needle__flights_init(needle__flights *flights)
{
    for (size_t i = 0; i < NEEDLE__FLIGHT_SHARDS; i++) {
        pthread_mutex_init(&flights->shards[i].lock, NULL);
        pthread_cond_init(&flights->shards[i].landed, NULL);
    }
}

void needle__flights_release(needle__flights *flights)
{
    for (size_t i = 0; i < NEEDLE__FLIGHT_SHARDS; i++) {
        pthread_mutex_destroy(&flights->shards[i].lock);
        pthread_cond_destroy(&flights->shards[i].landed);
    }
}

bool needle__flight_join(needle__flights *flights, needle__flight *flight)
{
    shard *s = lock_shard(flights, flight);
    needle__flight **link = leader_link(s, flight), *leader = *link;
    if (leader)
        link = &leader->followers;
    flight->leader = leader;
    flight->followers = NULL;
    flight->next = *link;
    flight->state = leader ? NEEDLE__FLIGHT_FOLLOWING : NEEDLE__FLIGHT_LEADING;
    *link = flight;
    pthread_mutex_unlock(&s->lock);
    return leader == NULL;
}

/* A follower's owner may free it as soon as its state changes, so that comes last. */
static void end_flight(shard *s, needle__flight *leader, needle__flight_state state)
{
    *leader_link(s, leader) = leader->next;
    for (needle__flight *f = leader->followers, *next; f; f = next) {
        next = f->next;
        if (state == NEEDLE__FLIGHT_FILLED)
            memmove(f->buffer, leader->buffer, leader->size);
        f->state = state;
    }
    if (leader->followers)
        pthread_cond_broadcast(&s->landed);
    leader->state = state;
}

void needle__flight_land(needle__flights *flights, needle__flight *flight)
{
    shard *s = lock_shard(flights, flight);
    end_flight(s, flight, NEEDLE__FLIGHT_FILLED);
    pthread_mutex_unlock(&s->lock);
}

void needle__flight_leave(needle__flights *flights, needle__flight *flight)
{
    shard *s = lock_shard(flights, flight);
    if (flight->state == NEEDLE__FLIGHT_LEADING) {
        end_flight(s, flight, NEEDLE__FLIGHT_IDLE);
    } else if (flight->state == NEEDLE__FLIGHT_FOLLOWING) {
        needle__flight **link = &flight->leader->followers;
        while (*link != flight)
            link = &(*link)->next;
        *link = flight->next;
        flight->state = NEEDLE__FLIGHT_IDLE;
    }
    pthread_mutex_unlock(&s->lock);
}

needle_status needle__flight_await(needle__flights *flights, needle__flight *flight,
                                   const needle__control *control, needle_error *err)
{
    while (flight->state == NEEDLE__FLIGHT_FOLLOWING) {
        NEEDLE__TRY(needle__control_check(control, err));
        int64_t until = needle__wall_ms() + WAIT_MS;
        shard *s = lock_shard(flights, flight);
        if (flight->state == NEEDLE__FLIGHT_FOLLOWING)
            pthread_cond_timedwait(&s->landed, &s->lock,
                                   &(struct timespec){until / 1000, until % 1000 * 1000000});
        pthread_mutex_unlock(&s->lock);
    }
    return NEEDLE_OK;
}
