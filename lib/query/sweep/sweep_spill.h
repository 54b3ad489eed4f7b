/* Putting a sweep's rows in the order of their keys when they do not fit in memory: a distribution sort.
 *
 * The units are divided into portions. Each batch of the pass is dealt out to the portions, and written to a
 * temporary file. When decoding reaches a portion, its rows are read back. */
#ifndef NEEDLE_QUERY_SWEEP_SWEEP_SPILL_H
#define NEEDLE_QUERY_SWEEP_SWEEP_SPILL_H

#include "query/sweep/sweep_state.h"

/* Writes the next batch of the pass of the query's sweep. */
needle_status needle__sweep_spill_write(needle_query *q, const needle__column *batch, needle_error *err);

/* Reads back the portion of a unit, unless it is at hand. Units must be asked for in their order. If a
 * portion is too large for memory, the sweep leaves its units out instead. */
needle_status needle__sweep_spill_load(needle__sweep *sweep, size_t unit, needle_error *err);

void needle__sweep_spill_release(needle__sweep *sweep);

#endif
