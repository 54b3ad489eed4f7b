/* Reports which snapshots, branches and tags of a table still hold the keys of an erasure, and what the
 * table's owner must run to be rid of them. */
#ifndef NEEDLE_ICEBERG_REWRITE_HISTORY_H
#define NEEDLE_ICEBERG_REWRITE_HISTORY_H

#include "iceberg_rewrite/holders.h"

/* Adds members to an open JSON object. A snapshot that cannot be searched counts as holding the keys. */
needle_status needle__ice_history_describe(needle__ice_holders *holders, needle__buf *json,
                                           needle_error *err);

#endif
