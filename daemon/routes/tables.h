/* GET /v1/tables, which lists the indexes and the lake's tables that the caller may read. */
#ifndef NEEDLE_DAEMON_ROUTES_TABLES_H
#define NEEDLE_DAEMON_ROUTES_TABLES_H

#include "http/request.h"

void serve_tables(request *req);

#endif
