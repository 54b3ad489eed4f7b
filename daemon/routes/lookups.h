/* The routes that look keys up, explain a lookup, or describe an index or a table. */
#ifndef NEEDLE_DAEMON_ROUTES_LOOKUPS_H
#define NEEDLE_DAEMON_ROUTES_LOOKUPS_H

#include "http/request.h"

void serve_query(request *req);
void serve_query_many(request *req);
void serve_explain(request *req);
void serve_stats(request *req);

/* Finds the index that a request names, or makes the reply an error. The scope is checked first, so that a
 * caller cannot tell a forbidden table from a table that does not exist. If no index has the name, *index is
 * NULL and the name is left to the lake. */
bool choose_table(request *req, const char *name, needle_action action, served_index **index);

#endif
