/* Keeps SQLite catalogs safe across fork().
 *
 * SQLite notes its file locks in the memory of the process, and a forked child inherits those notes without
 * the locks. Even a connection that the child opens for itself then trusts the notes, and loses its commits
 * when the parent closes. So a fork first waits for the running transactions, and closes every connection. */
#ifndef NEEDLE_CATALOG_FORKS_H
#define NEEDLE_CATALOG_FORKS_H

#include "base/error.h"
#include "catalog/fwd.h"

/* These add a catalog to the list of those that a fork closes, and take it off again. Forgetting also closes
 * the catalog's connections, and accepts a catalog that was never watched. */
needle_status needle__forks_watch(needle__catalog *catalog, needle_error *err);
void needle__forks_forget(needle__catalog *catalog);

/* Call these before and after each use of a connection. */
void needle__forks_hold(void);
void needle__forks_allow(void);

#endif
