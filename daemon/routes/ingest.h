/* POST /api/ingest: a body of JSON Lines becomes one commit. */
#ifndef NEEDLE_DAEMON_ROUTES_INGEST_H
#define NEEDLE_DAEMON_ROUTES_INGEST_H

#include "http/request.h"

void serve_ingest(request *req);

#endif
