/* What a background role implements: a function that does one round of its work. roles.h runs the roles. */
#ifndef NEEDLE_DAEMON_WORKERS_ROLE_H
#define NEEDLE_DAEMON_WORKERS_ROLE_H

#include <needle/upkeep.h>

#include "config/settings.h"
#include "workers/indexes.h"

/* Each thread of a role keeps one of these from round to round. */
typedef struct {
    needle_lake *lake;
    index_set *indexes;
    const settings *settings;
    size_t instance;           /* which of the role's threads this is */
    const needle_hooks *hooks; /* for the library: they log, and cancel once the daemon stops */
    needle_upkeep *upkeep; /* a scheduler that the role has opened, or NULL; it is closed with the thread */
    /* The pause before the next round, which the function may set. If a round fails and leaves this at 0, the
     * pause grows with each failure. */
    uint64_t pause_ms;
} role_call;

typedef needle_status role_fn(role_call *call, needle_error *err);

#endif
