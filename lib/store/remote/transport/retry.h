/* The retry policy for requests to a remote store: which statuses are tried again, after what pause, and how
 * often. The limits come from the store's settings, whose defaults are in client/settings.c. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_RETRY_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_RETRY_H

#include "store/remote/transport/transfer.h"

/* Whether a status means that the same request may succeed later. */
bool needle__retry_is_transient(long status);

/* Counts a failed attempt, and sets the transfer's `due_ns` to when the next attempt may start. Returns false
 * if the transfer has used up its attempts or its time. */
bool needle__retry_schedule(needle__transfer *transfer, const needle__reply *reply,
                            const needle__transport_limits *limits);

#endif
