/* Turning hits into units. This leaves out all that the index alone shows to be unwanted: rows outside the
 * time bounds, before the cursor or the offset, and after the limit. pieces.h says how. Where reading a few
 * columns would rule out many more, it also sets up a sieve. */
#ifndef NEEDLE_QUERY_SELECT_SELECT_H
#define NEEDLE_QUERY_SELECT_SELECT_H

#include "query/query_internal.h"

/* Makes the units from the hits of all answers. */
needle_status needle__query_select(needle_query *q, needle_error *err);

#endif
