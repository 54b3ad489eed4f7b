/* The retention periods that single namespaces have set. A table's own period is in its spec. */
#ifndef NEEDLE_CATALOG_RETENTION_H
#define NEEDLE_CATALOG_RETENTION_H

#include "catalog/records.h"

typedef struct {
    needle__bytes packing_key;
    int64_t keep_ms; /* 0 selects the table's period */
} needle__retention;

needle_status needle__retention_set(needle__records r, int64_t table_id, needle__retention retention,
                                    needle_error *err);

/* Lists one page of periods in order of packing key. The page starts after the key `after`, or at the first
 * key if that is NULL. An empty page marks the end. */
needle_status needle__retention_list(needle__records r, int64_t table_id, const needle__bytes *after,
                                     needle__retention **out, size_t *count, needle_error *err);

/* The statement that removes the period of packing key $2 in table $1. */
#define NEEDLE__RETENTION_FORGET "DELETE FROM needle_retention WHERE table_id = $1 AND packing_key = $2"

#endif
