/* Reads a catalog's position: where the catalog is, and its newest commit. Fencing compares the position with
 * the store's owner marker. */
#ifndef NEEDLE_CATALOG_POSITION_H
#define NEEDLE_CATALOG_POSITION_H

#include "catalog/owner_marker.h"
#include "catalog/transaction.h"

typedef struct {
    needle__owner_marker marker; /* the marker that this catalog would write, without an `identity` */
    int64_t head_ms;
    /* The store is inside the catalog's folder, so a copy of the folder has its own store. */
    bool holds_store;
    bool has_recorded; /* the catalog's history has the commit that the store's marker names */
    int64_t recorded_ms;
} needle__catalog_position;

/* Reads the position inside a transaction. `recorded` is the store's marker. Read the marker first, so that
 * it cannot be ahead of its own catalog. */
needle_status needle__catalog_position_read(const needle__catalog *catalog, needle__db *db,
                                            const needle__owner_marker *recorded,
                                            needle__catalog_position *out, needle_error *err);

/* Reads the position in a transaction of its own. */
needle_status needle__catalog_position_fetch(needle__catalog *catalog, const needle__owner_marker *recorded,
                                             needle__catalog_position *out, const needle__control *control,
                                             needle_error *err);

/* Returns when a SQLite catalog's file was created, in ms since 1970, or 0 if that is not known. */
int64_t needle__catalog_position_birth_ms(const needle__catalog *catalog);

#endif
