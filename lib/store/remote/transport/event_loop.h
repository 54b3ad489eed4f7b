/* An event loop is a libcurl multi handle with its open connections. One caller at a time drives it
 * through epoll.
 *
 * The process keeps a pool of idle loops. Connections therefore outlast the operations that opened them,
 * threads share no lock while they wait, and no thread runs in the background. Together, the loops use at
 * most half of the process's limit on open files. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_EVENT_LOOP_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_EVENT_LOOP_H

#include <stdbool.h>

#include "store/remote/transport/curl.h"

typedef struct needle__event_loop {
    CURLM *multi;
    size_t allowance; /* connections that it may hold, and so requests that it may run at once */
    int epoll;
    uint64_t timer_ns; /* when libcurl wants to run again; UINT64_MAX: never */
    CURL **spare;      /* easy handles to use again */
    size_t spare_count, spare_capacity;
    struct needle__event_loop *next;
} needle__event_loop;

/* Idle loops are closed when the last user leaves. A user joins before it takes a loop. */
needle_status needle__event_loops_join(needle_error *err);
void needle__event_loops_leave(void);

/* A number that goes up in the child of a fork. Whatever was made under another epoch belongs to the
 * parent: its sockets must not be used, and its locks may be held forever. */
unsigned needle__fork_epoch(void);

/* The loop's allowance is below `wanted` only when the process is short of connections. */
needle_status needle__event_loop_take(size_t wanted, needle__event_loop **out, needle_error *err);
void needle__event_loop_return(needle__event_loop *loop);

/* An easy handle, or NULL. One that is not `fresh` has the options of its last use. */
CURL *needle__event_loop_handle(needle__event_loop *loop, bool *fresh);
void needle__event_loop_keep_handle(needle__event_loop *loop, CURL *easy);

/* Lets libcurl start the handles just added. False if it fails. */
bool needle__event_loop_kick(needle__event_loop *loop);

/* Waits for the sockets until `until_ns` at the latest, and lets libcurl work on them. */
bool needle__event_loop_wait(needle__event_loop *loop, uint64_t until_ns);

#endif
