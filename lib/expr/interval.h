/* The interval of a column's values outside which a condition is never true. */
#ifndef NEEDLE_EXPR_INTERVAL_H
#define NEEDLE_EXPR_INTERVAL_H

#include "expr/expr.h"

typedef struct {
    __int128 low_ns; /* both ends belong to it */
    __int128 high_ns;
} needle__time_interval;

/* Narrows `interval` by the comparisons of a time column with constants that the condition joins by AND and
 * OR. If the column holds integers, each counts `unit_ns`. An interval that it has narrowed also rules out a
 * null. */
needle__time_interval needle__expr_interval(const needle__expr *condition, const needle__path *column,
                                            int64_t unit_ns, needle__time_interval interval);

#endif
