/* A lake's state: its tables and their live parts in memory, as of the commit `seq`. catch_up.c changes the
 * state, and pin.c and freeze.c read it. */
#ifndef NEEDLE_LAKE_STATE_STATE_H
#define NEEDLE_LAKE_STATE_STATE_H

#include <pthread.h>

#include "lake/state/live_parts.h"

typedef struct needle__lake_state needle__lake_state;

struct needle__lake_state {
    pthread_mutex_t following;   /* held by the one thread that catches up */
    int64_t nonce;               /* the nonce of commit `seq`; guarded by `following` */
    _Atomic uint64_t checked_ns; /* when the catalog was last seen to hold nothing newer */
    _Atomic uint64_t expired_ns; /* a check that began before this does not count */
    _Atomic uint64_t seq;
    _Atomic uint64_t defined_seq;
    atomic_bool has_keys;  /* see needle__part_filter */
    pthread_rwlock_t lock; /* guards the rest, and changes to `seq` and `has_keys` */
    int64_t committed_ms;
    needle__live_parts *tables;
    size_t table_count, table_capacity;
};

/* Returns the state before the first commit, or NULL when out of memory. */
needle__lake_state *needle__lake_state_new(void);
void needle__lake_state_free(needle__lake_state *state); /* accepts NULL */

/* Forgets every table, so that the next reader starts from the first commit. */
void needle__lake_state_clear(needle__lake_state *state);

/* The table that has this name or, if `name` is NULL, this id. Returns NULL if there is no such table. */
needle__live_parts *needle__lake_state_find(const needle__lake_state *state, const char *name, int64_t id);

#endif
