/* The reads now in flight, so that an identical one can wait for the same reply. The first to ask leads, and
 * copies its bytes to the followers as they arrive. A thread waits only once its own reads are done, so no
 * two wait for each other; and a leader that fails leaves its followers to try for themselves. */
#ifndef NEEDLE_STORE_REMOTE_FLIGHTS_H
#define NEEDLE_STORE_REMOTE_FLIGHTS_H

#include <pthread.h>

#include "store/cache/block_cache.h"

typedef enum {
    NEEDLE__FLIGHT_IDLE,
    NEEDLE__FLIGHT_LEADING,
    NEEDLE__FLIGHT_FOLLOWING,
    NEEDLE__FLIGHT_FILLED
} needle__flight_state;

/* The owner sets the first three fields, and zeroes the rest. */
typedef struct needle__flight {
    needle__cache_key key;
    size_t size;
    void *buffer;
    _Atomic needle__flight_state state;
    struct needle__flight *next; /* among leaders, or among one leader's followers */
    struct needle__flight *leader, *followers;
} needle__flight;

enum { NEEDLE__FLIGHT_SHARDS = 16, NEEDLE__FLIGHT_BUCKETS = 64 };

typedef struct {
    struct needle__flight_shard {
        pthread_mutex_t lock;
        pthread_cond_t landed;
        needle__flight *leaders[NEEDLE__FLIGHT_BUCKETS];
    } shards[NEEDLE__FLIGHT_SHARDS];
} needle__flights;

void needle__flights_init(needle__flights *flights);
void needle__flights_release(needle__flights *flights);

/* Makes an idle flight lead or follow. True if it leads. */
bool needle__flight_join(needle__flights *flights, needle__flight *flight);

/* A leader's buffer is full: it and its followers become filled. */
void needle__flight_land(needle__flights *flights, needle__flight *flight);

/* Makes a leader and its followers, or one follower, idle. */
void needle__flight_leave(needle__flights *flights, needle__flight *flight);

/* Returns once the flight no longer follows, or the operation must stop. */
needle_status needle__flight_await(needle__flights *flights, needle__flight *flight,
                                   const needle__control *control, needle_error *err);

#endif
