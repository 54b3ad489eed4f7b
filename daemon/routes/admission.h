/* Finds whom a request is for, and holds it to that tenant's limits. A token's namespace or key decides. A
 * caller that may see all tenants acts for the namespace that it names, and without one has no limits. */
#ifndef NEEDLE_DAEMON_ROUTES_ADMISSION_H
#define NEEDLE_DAEMON_ROUTES_ADMISSION_H

#include "http/request.h"

/* Once the caller is authenticated: sets the request's tenant, or makes the reply an error. */
void admission_identify(request *req);

/* Once the request is whole: waits for a worker, or makes the reply an error. After true, leave. */
bool admission_enter(request *req);
void admission_leave(request *req);

/* For a lookup of this many keys, of which entering paid for one. */
void admission_count_keys(request *req, size_t count);

/* Once the reply is ready. */
void admission_count_reply(request *req);

void serve_usage(request *req);

#endif
