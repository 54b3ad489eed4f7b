/* A lane is a libcurl multi handle with its open connections, driven by one caller at a time through epoll.
 * The process keeps a pool of idle lanes, so connections outlast calls, threads share no lock while they
 * wait, and no thread runs in the background. Together the lanes keep to half the limit on open files. */
#ifndef NEEDLE_STORE_REMOTE_LANE_H
#define NEEDLE_STORE_REMOTE_LANE_H

#include <stdbool.h>

#include "store/remote/transport/curl.h"

typedef struct needle__lane {
    CURLM *multi;
    size_t allowance; /* connections that it may hold, and so requests that it may run at once */
    int epoll;
    uint64_t timer_ns; /* when libcurl wants to run again; UINT64_MAX: never */
    CURL **spare;      /* easy handles to use again */
    size_t spare_count, spare_capacity;
    struct needle__lane *next;
} needle__lane;

/* Idle lanes are closed when the last user leaves. A user joins before it takes a lane. */
needle_status needle__lanes_join(needle_error *err);
void needle__lanes_leave(void);

/* Goes up in the child of a fork. What was made under another epoch belongs to the parent: its sockets must
 * not be used, and its locks may be held forever. */
unsigned needle__fork_epoch(void);

/* The lane's allowance is below `wanted` only when the process is short of connections. */
needle_status needle__lane_take(size_t wanted, needle__lane **out, needle_error *err);
void needle__lane_return(needle__lane *lane);

/* An easy handle, or NULL. One that is not `fresh` has the options of its last use. */
CURL *needle__lane_handle(needle__lane *lane, bool *fresh);
void needle__lane_keep_handle(needle__lane *lane, CURL *easy);

/* Lets libcurl start the handles just added. False if it fails. */
bool needle__lane_kick(needle__lane *lane);

/* Waits for the sockets until `until_ns` at the latest, and lets libcurl work on them. */
bool needle__lane_wait(needle__lane *lane, uint64_t until_ns);

#endif
