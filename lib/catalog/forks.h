/* SQLite notes its file locks in the memory of the process, and a forked child inherits the notes without the
 * locks. Even a connection that the child opens for itself then trusts them, and loses its commits when the
 * parent closes. So a fork waits for the transactions that are running, and closes every connection first. */
#ifndef NEEDLE_CATALOG_FORKS_H
#define NEEDLE_CATALOG_FORKS_H

#include "base/error.h"
#include "catalog/fwd.h"

/* Forgetting also closes the catalog's connections. It accepts one that was never watched. */
needle_status needle__forks_watch(needle__catalog *catalog, needle_error *err);
void needle__forks_forget(needle__catalog *catalog);

/* Around each use of a connection. */
void needle__forks_hold(void);
void needle__forks_allow(void);

#endif
