/* The role `indexer`, which keeps indexes current. Each followed index has a thread of the role. */
#ifndef NEEDLE_DAEMON_WORKERS_INDEXER_H
#define NEEDLE_DAEMON_WORKERS_INDEXER_H

#include "workers/role.h"

size_t indexer_count(const settings *config);

/* A round lasts until the index has changed. */
needle_status indexer_follow(role_call *call, needle_error *err);

#endif
