/* Creates and upgrades the catalog's own SQL tables. Each version is a script in schema.c that upgrades the
 * version before, and a released script never changes. SQLite has no type BYTEA, but it stores a blob
 * unchanged in a column of any type. */
#ifndef NEEDLE_CATALOG_SCHEMA_H
#define NEEDLE_CATALOG_SCHEMA_H

#include "catalog/db.h"

/* Creates or upgrades the schema under a lock. Call it inside a writing transaction. */
needle_status needle__catalog_schema_migrate(needle__db *db, needle_error *err);

/* Reads the schema's version, which is 0 if the database holds no catalog. Returns NEEDLE_EVERSION for a
 * catalog that is newer than this release. */
needle_status needle__catalog_schema_version(needle__db *db, int64_t *version, needle_error *err);
int64_t needle__catalog_schema_newest(void);

#endif
