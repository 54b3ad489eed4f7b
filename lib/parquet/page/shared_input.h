/* Lets several threads read through an input that was made for one, by making them take turns. Only finding
 * the bytes takes the lock, so this suits an input that holds them in memory. */
#ifndef NEEDLE_PARQUET_PAGE_SHARED_INPUT_H
#define NEEDLE_PARQUET_PAGE_SHARED_INPUT_H

#include <pthread.h>

#include "parquet/page/window.h"

typedef struct needle__shared_input {
    needle__page_input input; /* first, so that it can be cast */
    needle__page_input *inner;
    pthread_mutex_t *lock;
    /* NULL, or called at the start of each turn, for an inner input that serves several of these. */
    void (*take_turn)(struct needle__shared_input *self);
} needle__shared_input;

/* Returns an input that threads may share: `inner` itself if it is concurrent, and otherwise one in `room`.
 */
needle__page_input *needle__input_share(needle__page_input *inner, pthread_mutex_t *lock,
                                        needle__shared_input *room);

#endif
