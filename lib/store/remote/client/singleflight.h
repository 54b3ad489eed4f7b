/* Lets identical reads that are in flight at the same time share one request.
 *
 * The first thread to ask is the leader, and it copies its bytes to the followers when they arrive. A
 * thread waits as a follower only after its own reads are done, so no two threads can wait for each other.
 * If a leader fails, its followers try for themselves. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_SINGLEFLIGHT_H
#define NEEDLE_STORE_REMOTE_CLIENT_SINGLEFLIGHT_H

#include <pthread.h>

#include "store/cache/block_cache.h"

typedef enum {
    NEEDLE__SHARED_READ_IDLE,
    NEEDLE__SHARED_READ_LEADING,
    NEEDLE__SHARED_READ_FOLLOWING,
    NEEDLE__SHARED_READ_FILLED
} needle__shared_read_state;

/* The owner sets the first three fields, and zeroes the rest. */
typedef struct needle__shared_read {
    needle__cache_key key;
    size_t size;
    void *buffer;
    _Atomic needle__shared_read_state state;
    struct needle__shared_read *next; /* among leaders, or among one leader's followers */
    struct needle__shared_read *leader, *followers;
} needle__shared_read;

enum { NEEDLE__SINGLEFLIGHT_SHARDS = 16, NEEDLE__SINGLEFLIGHT_BUCKETS = 64 };

typedef struct {
    struct needle__singleflight_shard {
        pthread_mutex_t lock;
        pthread_cond_t completed;
        needle__shared_read *leaders[NEEDLE__SINGLEFLIGHT_BUCKETS];
    } shards[NEEDLE__SINGLEFLIGHT_SHARDS];
} needle__singleflight;

void needle__singleflight_init(needle__singleflight *table);
void needle__singleflight_release(needle__singleflight *table);

/* Makes an idle read a leader or a follower. Returns true if it leads. */
bool needle__singleflight_join(needle__singleflight *table, needle__shared_read *shared);

/* Call this when a leader's buffer is full. The leader and its followers then become filled. */
void needle__singleflight_complete(needle__singleflight *table, needle__shared_read *shared);

/* Makes a leader and its followers, or one follower, idle. */
void needle__singleflight_leave(needle__singleflight *table, needle__shared_read *shared);

/* Returns once the read has stopped being a follower, or the operation must stop. */
needle_status needle__singleflight_await(needle__singleflight *table, needle__shared_read *shared,
                                         const needle__control *control, needle_error *err);

#endif
