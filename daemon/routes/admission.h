/* Admission control. It finds the tenant that a request is for, and holds the request to that tenant's
 * limits. A token's namespace or key decides. A caller that may see all tenants acts for the namespace that
 * it names, and has no limits if it names none. */
#ifndef NEEDLE_DAEMON_ROUTES_ADMISSION_H
#define NEEDLE_DAEMON_ROUTES_ADMISSION_H

#include "http/request.h"

/* Once the caller is authenticated: sets the request's tenant, or makes the reply an error. */
void admission_identify(request *req);

/* Once the request is whole: waits for a worker, or makes the reply an error. If it returns true, the caller
 * must call admission_leave(). */
bool admission_enter(request *req);
void admission_leave(request *req);

/* Between these two, a request that only waits lets others have its worker. */
void admission_pause(request *req);
void admission_resume(request *req);

/* Charges the tenant for a lookup of `count` keys. admission_enter() has already charged for the first
 * key. */
void admission_count_keys(request *req, size_t count);

/* Adds a finished reply to the tenant's usage. */
void admission_count_reply(request *req);

void serve_usage(request *req);

#endif
