/* Background work on the lake and the indexes. A role is a row of the table in roles.c and a function, which
 * a thread of its own calls again and again. A failure is logged and counted, and the next call comes after a
 * growing pause.
 */
#ifndef NEEDLE_DAEMON_WORKERS_ROLES_H
#define NEEDLE_DAEMON_WORKERS_ROLES_H

#include <needle/lake.h>

#include "base/buf.h"
#include "config/settings.h"
#include "workers/indexes.h"

typedef struct roles roles;

/* Starts the roles that the settings name. Stop and close *out whatever the outcome. */
bool roles_start(const settings *config, needle_lake *lake, index_set *indexes, roles **out,
                 needle_error *err);

/* Asks the roles to stop. This function and those below accept NULL. */
void roles_ask_to_stop(roles *self);

/* Waits for the roles to stop. Returns false if a role is still at work at the deadline; the set and the lake
 * must then be left open. */
bool roles_await(roles *self, uint64_t deadline_ms);
void roles_close(roles *self);

void roles_write_metrics(roles *self, needle__buf *out);

#endif
