/* Creating, altering and dropping tables, each in one commit, and giving namespaces their logical tables. */
#ifndef NEEDLE_CATALOG_DEFINE_H
#define NEEDLE_CATALOG_DEFINE_H

#include "base/control.h"
#include "catalog/fwd.h"
#include "catalog/table.h"

/* Stores a table's spec. With `previous` NULL it makes a table, or fails with NEEDLE_EEXISTS. Otherwise it
 * replaces that definition, or with `next` NULL drops the table and its parts; NEEDLE_ECONFLICT if
 * `previous` is no longer the current one, or if after `base_seq` it has gained a view, or a new view's
 * source has changed. */
needle_status needle__catalog_define(needle__catalog *catalog, const needle__table_def *previous,
                                     const needle__table_def *next, uint64_t base_seq,
                                     const needle__control *control, needle_error *err);

#endif
