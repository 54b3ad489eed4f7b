/* Drawing typical values of a dimension, for advice that is given none. */
#ifndef NEEDLE_ADVISE_VALUES_H
#define NEEDLE_ADVISE_VALUES_H

#include "advise/survey.h"

/* Replaces the workload's keys, which were drawn from the index, by the values that its dimension has in one
 * row of each. A common value comes as often as it is met. The values are read from the lake. */
needle_status needle__workload_draw_values(needle__workload *workload, needle__arena *arena,
                                           needle_error *err);

#endif
