/* Which code answers which request, and who may send it. docs/openapi.yaml describes the same routes. */
#ifndef NEEDLE_DAEMON_ROUTES_ROUTES_H
#define NEEDLE_DAEMON_ROUTES_ROUTES_H

#include "routes/route.h"

/* Once the headers are in: finds the route and the caller's scope, or makes the reply an error.
 * `authorization` may be NULL. */
void routes_admit(request *req, unsigned groups, const char *method, const char *authorization);

/* Once an admitted request is whole: answers it. */
void routes_serve(request *req);

#endif
