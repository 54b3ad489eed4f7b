/* The routes that read an index. */
#ifndef NEEDLE_DAEMON_ROUTES_LOOKUPS_H
#define NEEDLE_DAEMON_ROUTES_LOOKUPS_H

#include "http/request.h"

void serve_query(request *req);
void serve_query_many(request *req);
void serve_explain(request *req);
void serve_stats(request *req);

/* The scope is asked first, so that a caller cannot tell a table that is closed to it from one that does not
 * exist. A name that is no index's is left to the lake. */
bool choose_table(request *req, const char *name, needle_action action, served_index **index);

#endif
