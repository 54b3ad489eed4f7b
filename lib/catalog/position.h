/* Where a catalog is and how far it has come, which is what its store's marker is compared with. */
#ifndef NEEDLE_CATALOG_POSITION_H
#define NEEDLE_CATALOG_POSITION_H

#include "catalog/owner_marker.h"
#include "catalog/transaction.h"

typedef struct {
    needle__owner_marker marker; /* that this catalog would write, with no `identity` */
    int64_t head_ms;
    bool holds_store;  /* in its folder, so that a copy of the folder has a store of its own */
    bool has_recorded; /* its history holds the commit that the store's marker names */
    int64_t recorded_ms;
} needle__catalog_position;

/* `recorded` is the store's marker, read before this so that it cannot be ahead of its own catalog. */
needle_status needle__catalog_position_read(const needle__catalog *catalog, needle__db *db,
                                            const needle__owner_marker *recorded,
                                            needle__catalog_position *out, needle_error *err);

/* The same, in a transaction of its own. */
needle_status needle__catalog_position_fetch(needle__catalog *catalog, const needle__owner_marker *recorded,
                                             needle__catalog_position *out, const needle__control *control,
                                             needle_error *err);

/* When a SQLite catalog's file was made; 0 if that is not known. */
int64_t needle__catalog_position_birth_ms(const needle__catalog *catalog);

#endif
