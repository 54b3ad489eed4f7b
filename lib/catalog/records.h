/* Helpers for the files that keep upkeep's records in the catalog: erasures, retention periods, garbage and
 * intents. */
#ifndef NEEDLE_CATALOG_RECORDS_H
#define NEEDLE_CATALOG_RECORDS_H

#include "base/arena.h"
#include "catalog/db.h"
#include "catalog/fwd.h"

/* The arguments that most functions on these records take. The lists that they return live in `arena`. */
typedef struct {
    needle__catalog *catalog;
    needle__arena *arena;
    const needle__control *control;
} needle__records;

enum { NEEDLE__RECORDS_PAGE = 1000 }; /* the most items in one page of a list */

/* Makes an item of a row whose text and blobs have been copied to the arena. */
typedef void (*needle__records_item_fn)(const needle__db_value *row, void *item);

/* Runs a query of `columns` columns, and makes an item of each row. `out` is the address of a pointer to the
 * items. */
needle_status needle__records_list(needle__records r, needle__statement *statement, size_t columns,
                                   needle__records_item_fn make, size_t item_size, void *out, size_t *count,
                                   needle_error *err);

/* A needle__records_item_fn whose item is the text of the first column. */
void needle__records_make_name(const needle__db_value *row, void *item);

/* Runs a statement as a fenced write. Unless `found` is NULL, *found says whether a row was changed. */
needle_status needle__records_change(needle__records r, const needle__statement *statement, bool *found,
                                     needle_error *err);

#endif
