/* A scope for a key that lists no tables does not say what its key is a key of. It is valid only while all
 * the tables that it could reach call their key column the same, or user 42 would read the rows of org 42. */
#ifndef NEEDLE_LAKE_READ_KEY_SCOPE_H
#define NEEDLE_LAKE_READ_KEY_SCOPE_H

#include <needle/auth.h>

#include "lake/state/lake.h"
#include "lake/state/pin.h"

/* NEEDLE_EFORBIDDEN unless a scope with a key may use it in this table, which it otherwise reaches. With
 * `as_is` the catalog is not asked, and a scope is refused if only the catalog could tell. */
needle_status needle__key_scope_admit(const needle_scope *scope, const needle__pinned *pinned, bool as_is,
                                      const needle__control *control, needle_error *err);

#endif
