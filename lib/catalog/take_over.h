/* Makes a catalog the owner of its store, or of the place to which the store has been moved or copied. */
#ifndef NEEDLE_CATALOG_TAKE_OVER_H
#define NEEDLE_CATALOG_TAKE_OVER_H

#include "catalog/fwd.h"

typedef struct {
    uint64_t seq;
    uint64_t parts, parts_missing, parts_unknown;
    uint64_t commits_lost; /* a lower bound on the commits that the store had seen and the catalog lacks */
} needle__takeover;

/* `root` is the store's normalized URI, or NULL for the catalog's current store. No other thread may use the
 * catalog during the call. */
needle_status needle__catalog_take_over(needle__catalog *catalog, const char *root, bool allow_missing,
                                        needle__takeover *out, needle_error *err);

#endif
