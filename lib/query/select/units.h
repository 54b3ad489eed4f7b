/* Turning an answer's pieces into units.
 *
 * The pieces of one hit are read together, so that no page is decompressed for each of them. When sorting,
 * hits whose places overlap form a group, and only one group's rows are held at a time. */
#ifndef NEEDLE_QUERY_SELECT_UNITS_H
#define NEEDLE_QUERY_SELECT_UNITS_H

#include "query/select/pieces.h"

/* Appends the units to those of `q`. In stored order they follow the order of the pieces, in which those of
 * one hit must stand together. When sorting, it reorders the pieces. */
needle_status needle__units_add(needle_query *q, needle__answer *answer, needle__piece *pieces, size_t count,
                                needle_error *err);

#endif
