/* Creates, alters and drops tables, each in one commit. */
#ifndef NEEDLE_CATALOG_DEFINE_H
#define NEEDLE_CATALOG_DEFINE_H

#include "base/control.h"
#include "catalog/fwd.h"
#include "catalog/table.h"

/* Stores a table's spec. If `previous` is NULL, it creates the table, or fails with NEEDLE_EEXISTS. Otherwise
 * it replaces `previous` by `next` or, if `next` is NULL, drops the table and its parts.
 *
 * It returns NEEDLE_ECONFLICT if `previous` is not the current definition, if the table has gained a view
 * after `base_seq`, or if the source of a new view has changed after `base_seq`. */
needle_status needle__catalog_define(needle__catalog *catalog, const needle__table_def *previous,
                                     const needle__table_def *next, uint64_t base_seq,
                                     const needle__control *control, needle_error *err);

#endif
