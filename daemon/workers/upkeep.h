/* The roles `compactor`, `views` and `gc`. Each steps a scheduler of <needle/upkeep.h> that has a single job,
 * so that a long compaction delays no other work. */
#ifndef NEEDLE_DAEMON_WORKERS_UPKEEP_H
#define NEEDLE_DAEMON_WORKERS_UPKEEP_H

#include <jansson.h>

#include "base/buf.h"
#include "workers/role.h"

role_fn upkeep_compact;
role_fn upkeep_materialize;
role_fn upkeep_gc;

/* A daemon with a disk cache drops removed parts from it, even while no request comes. */
size_t upkeep_cache_count(const settings *config);
needle_status upkeep_purge_cache(role_call *call, needle_error *err);

/* `report` is that of needle_lake_backlog(). */
void upkeep_write_metrics(const json_t *report, needle__buf *out);

#endif
