/* A catalog's pool of database connections, and the figures that say how busy the catalog is. */
#ifndef NEEDLE_CATALOG_CONNECTION_POOL_H
#define NEEDLE_CATALOG_CONNECTION_POOL_H

#include "base/control.h"
#include "catalog/fwd.h"

typedef struct {
    uint64_t commits, conflicts;
    size_t connections, busy, most_connections;
} needle__connection_pool_load;

needle__connection_pool_load needle__connection_pool_measure(needle__catalog *catalog);

/* Whether it pays to do other work during a query: the catalog is across a network, and the pool has
 * connections to spare. */
bool needle__connection_pool_can_overlap(needle__catalog *catalog);

/* Closes the idle connections. */
void needle__connection_pool_close_idle(needle__catalog *catalog);

/* Gives an idle connection or a new one, and waits while all are busy. */
needle_status needle__connection_pool_take(needle__catalog *catalog, struct needle__db **out,
                                           const needle__control *control, needle_error *err);

/* Returns a connection to the pool, or closes the connection if it is broken. */
void needle__connection_pool_give_back(needle__catalog *catalog, struct needle__db *db);

#endif
