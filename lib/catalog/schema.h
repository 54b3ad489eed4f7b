/* TOP */
#ifndef NEEDLE_CATALOG_SCHEMA_H
#define NEEDLE_CATALOG_SCHEMA_H

#include "catalog/db.h"

/* Makes or upgrades the schema, under a lock, inside a writing transaction. */
needle_status needle__catalog_schema_migrate(needle__db *db, needle_error *err);

/* 0 if there is no catalog. NEEDLE_EVERSION for one that is newer than this release. */
needle_status needle__catalog_schema_version(needle__db *db, int64_t *version, needle_error *err);
int64_t needle__catalog_schema_newest(void);

#endif
