#include "store/remote/client/singleflight.h"

#include <time.h>

#include "base/system.h"

enum { WAIT_MS = 20 };

typedef struct needle__singleflight_shard shard;

static uint64_t hash_of(const needle__shared_read *shared)
{
    return (shared->key.file[0] ^ shared->key.offset) * 0x9e3779b97f4a7c15ULL >> 40;
}

static shard *lock_shard(needle__singleflight *table, const needle__shared_read *shared)
{
    shard *s = &table->shards[hash_of(shared) % NEEDLE__SINGLEFLIGHT_SHARDS];
    pthread_mutex_lock(&s->lock);
    return s;
}

/* Where the leader of this read is linked, or would be. */
static needle__shared_read **leader_link(shard *s, const needle__shared_read *shared)
{
    needle__shared_read **link =
        &s->leaders[hash_of(shared) / NEEDLE__SINGLEFLIGHT_SHARDS % NEEDLE__SINGLEFLIGHT_BUCKETS];
    while (*link &&
           ((*link)->size != shared->size || memcmp(&(*link)->key, &shared->key, sizeof shared->key) != 0))
        link = &(*link)->next;
    return link;
}

void needle__singleflight_init(needle__singleflight *table)
{
    for (size_t i = 0; i < NEEDLE__SINGLEFLIGHT_SHARDS; i++) {
        pthread_mutex_init(&table->shards[i].lock, NULL);
        pthread_cond_init(&table->shards[i].completed, NULL);
    }
}

void needle__singleflight_release(needle__singleflight *table)
{
    for (size_t i = 0; i < NEEDLE__SINGLEFLIGHT_SHARDS; i++) {
        pthread_mutex_destroy(&table->shards[i].lock);
        pthread_cond_destroy(&table->shards[i].completed);
    }
}

bool needle__singleflight_join(needle__singleflight *table, needle__shared_read *shared)
{
    shard *s = lock_shard(table, shared);
    needle__shared_read **link = leader_link(s, shared), *leader = *link;
    if (leader)
        link = &leader->followers;
    shared->leader = leader;
    shared->followers = NULL;
    shared->next = *link;
    shared->state = leader ? NEEDLE__SHARED_READ_FOLLOWING : NEEDLE__SHARED_READ_LEADING;
    *link = shared;
    pthread_mutex_unlock(&s->lock);
    return leader == NULL;
}

/* A follower's owner may free it as soon as its state changes, so that comes last. */
static void end_flight(shard *s, needle__shared_read *leader, needle__shared_read_state state)
{
    *leader_link(s, leader) = leader->next;
    for (needle__shared_read *f = leader->followers, *next; f; f = next) {
        next = f->next;
        if (state == NEEDLE__SHARED_READ_FILLED)
            memmove(f->buffer, leader->buffer, leader->size);
        f->state = state;
    }
    if (leader->followers)
        pthread_cond_broadcast(&s->completed);
    leader->state = state;
}

void needle__singleflight_complete(needle__singleflight *table, needle__shared_read *shared)
{
    shard *s = lock_shard(table, shared);
    end_flight(s, shared, NEEDLE__SHARED_READ_FILLED);
    pthread_mutex_unlock(&s->lock);
}

void needle__singleflight_leave(needle__singleflight *table, needle__shared_read *shared)
{
    shard *s = lock_shard(table, shared);
    if (shared->state == NEEDLE__SHARED_READ_LEADING) {
        end_flight(s, shared, NEEDLE__SHARED_READ_IDLE);
    } else if (shared->state == NEEDLE__SHARED_READ_FOLLOWING) {
        needle__shared_read **link = &shared->leader->followers;
        while (*link != shared)
            link = &(*link)->next;
        *link = shared->next;
        shared->state = NEEDLE__SHARED_READ_IDLE;
    }
    pthread_mutex_unlock(&s->lock);
}

needle_status needle__singleflight_await(needle__singleflight *table, needle__shared_read *shared,
                                         const needle__control *control, needle_error *err)
{
    while (shared->state == NEEDLE__SHARED_READ_FOLLOWING) {
        NEEDLE__TRY(needle__control_check(control, err));
        int64_t until = needle__wall_ms() + WAIT_MS;
        shard *s = lock_shard(table, shared);
        if (shared->state == NEEDLE__SHARED_READ_FOLLOWING)
            pthread_cond_timedwait(&s->completed, &s->lock,
                                   &(struct timespec){until / 1000, until % 1000 * 1000000});
        pthread_mutex_unlock(&s->lock);
    }
    return NEEDLE_OK;
}
