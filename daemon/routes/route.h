/* What describes a route: its method, its path, and the workers that it needs. routes.c lists the routes. */
#ifndef NEEDLE_DAEMON_ROUTES_ROUTE_H
#define NEEDLE_DAEMON_ROUTES_ROUTE_H

#include "http/request.h"

/* A port serves some of these groups. Only the API needs a token. */
enum { ROUTES_API = 1, ROUTES_PROBES = 2, ROUTES_METRICS = 4 };

/* Which workers and which limits a route needs. The body of WORK_INGEST is rows to write. */
typedef enum { WORK_NONE, WORK_LOOKUP, WORK_INGEST, WORK_SQL } work;

typedef struct route {
    const char *method;
    const char *path;
    unsigned group;
    void (*serve)(request *req);
    const char *methods; /* all that the path takes, for the Allow header */
    work work;
} route;

#endif
