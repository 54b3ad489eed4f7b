/* Recording and wording the failure of a query. Once a stage has failed, every later stage repeats its
 * error. A caller who may not see paths gets a message that names no file. */
#ifndef NEEDLE_QUERY_FAILURE_H
#define NEEDLE_QUERY_FAILURE_H

#include "query/query_internal.h"

/* Every public stage runs between these two calls. The first repeats an earlier failure. The second
 * records a failure that the stage has written into `q->failure`, and hands it to the caller. */
needle_status needle__query_enter(needle_query *q, needle_error *err);

needle_status needle__query_leave(needle_query *q, needle_status st, needle_error *err);

#endif
