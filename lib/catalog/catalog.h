/* Creates, opens and closes the catalog of a managed lake. The catalog is a SQLite or Postgres database that
 * lists the lake's tables and parts. Every change to those is one commit (commit.h), and commits have
 * sequence numbers that rise from 1 without a gap.
 *
 * These rules hold for every header of this folder. Any number of threads may share a catalog. What a
 * function returns lives in the arena that the function is given. `control` may be NULL. */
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

/* Opens a catalog, and creates it first if it does not exist. `store` is a normalized URI, or NULL for a
 * store inside the catalog's folder. */
needle_status needle__catalog_create(const char *location, needle_store *objects, const char *store,
                                     bool *created, needle__catalog **out, needle_error *err);

/* These give the normalized URI below which all of the lake's objects lie, and the lake's random id. */
const char *needle__catalog_store(const needle__catalog *catalog);
const char *needle__catalog_id(const needle__catalog *catalog);

/* Reads the lake's id and store into the handle. */
needle_status needle__catalog_identify(needle__catalog *catalog, needle_error *err);

#endif
