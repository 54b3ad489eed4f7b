/* Decides whether a change that was planned from one version of a table still holds for a later one. */
#ifndef NEEDLE_ICEBERG_WRITER_REBASE_H
#define NEEDLE_ICEBERG_WRITER_REBASE_H

#include "iceberg_writer/snapshot.h"

/* NEEDLE_ECONFLICT if it does not. */
needle_status needle__ice_rebase_check(const needle__ice_version *base, const needle__ice_version *now,
                                       const needle__ice_change *change, needle_error *err);

#endif
