/* The catalog of a managed lake, on SQLite or Postgres. Every change to tables or parts is one commit, and
 * commits are numbered from 1 without a gap. Any number of threads may share a handle. What a function
 * returns lives in the arena that it is given. `control` may be NULL. */
#ifndef NEEDLE_CATALOG_CATALOG_H
#define NEEDLE_CATALOG_CATALOG_H

#include "catalog/commit.h"
#include "catalog/table.h"
#include "store/store.h"

/* `location` is a folder, or a postgres:// or postgresql:// URI. `objects` reaches the lake's store, and must
 * outlive the catalog. */
needle_status needle__catalog_open(const char *location, needle_store *objects, needle__catalog **out,
                                   needle_error *err);
void needle__catalog_close(needle__catalog *catalog); /* accepts NULL */

/* Opens a catalog, making it first if there is none. `store` is normalized; NULL: inside the catalog's
 * folder. */
needle_status needle__catalog_create(const char *location, needle_store *objects, const char *store,
                                     bool *created, needle__catalog **out, needle_error *err);

/* The normalized URI below which all of the lake's objects lie, and the lake's random id. */
const char *needle__catalog_store(const needle__catalog *catalog);
const char *needle__catalog_id(const needle__catalog *catalog);

/* Reads the lake's id and store into the handle. */
needle_status needle__catalog_identify(needle__catalog *catalog, needle_error *err);

#endif
