/* POST /api/query: SQL over a tenant's tables, or over one key's rows in an index. */
#ifndef NEEDLE_DAEMON_ROUTES_SQL_H
#define NEEDLE_DAEMON_ROUTES_SQL_H

#include "http/request.h"

void serve_sql(request *req);

#endif
