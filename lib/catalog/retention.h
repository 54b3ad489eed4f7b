/* TOP */
#ifndef NEEDLE_CATALOG_RETENTION_H
#define NEEDLE_CATALOG_RETENTION_H

#include "catalog/records.h"

typedef struct {
    needle__bytes packing_key;
    int64_t keep_ms; /* 0: as the table */
} needle__retention;

needle_status needle__retention_set(needle__records r, int64_t table_id, needle__retention retention,
                                    needle_error *err);

/* A page of them in order of key, after `after` unless that is NULL; none at the end. */
needle_status needle__retention_list(needle__records r, int64_t table_id, const needle__bytes *after,
                                     needle__retention **out, size_t *count, needle_error *err);

/* The statement that removes the period of packing key $2 in table $1. */
#define NEEDLE__RETENTION_FORGET "DELETE FROM needle_retention WHERE table_id = $1 AND packing_key = $2"

#endif
