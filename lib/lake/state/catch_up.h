/* A lake's tables and live parts in memory. lake.h declares how they are read. */
#ifndef NEEDLE_LAKE_STATE_CATCH_UP_H
#define NEEDLE_LAKE_STATE_CATCH_UP_H

#include "lake/state/lake.h"

typedef struct needle__lake_state needle__lake_state;

/* Starts before the first commit. NULL when out of memory. */
needle__lake_state *needle__lake_state_new(void);
void needle__lake_state_free(needle__lake_state *state); /* accepts NULL */

#endif
