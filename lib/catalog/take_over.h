/* Making a catalog the owner of its store, or of the place to which that has been moved or copied. */
#ifndef NEEDLE_CATALOG_TAKE_OVER_H
#define NEEDLE_CATALOG_TAKE_OVER_H

#include "catalog/fwd.h"

typedef struct {
    uint64_t seq;
    uint64_t parts, parts_missing, parts_unknown;
    uint64_t commits_lost; /* at least; the store had seen them, and the catalog lacks them */
} needle__takeover;

/* `root` is normalized; NULL: the catalog's store. No other thread may use the catalog. */
needle_status needle__catalog_take_over(needle__catalog *catalog, const char *root, bool allow_missing,
                                        needle__takeover *out, needle_error *err);

#endif
