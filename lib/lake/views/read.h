/* Lookups and scans of a view. They equal its query run afresh on the source, however far behind it is. */
#ifndef NEEDLE_LAKE_VIEWS_READ_H
#define NEEDLE_LAKE_VIEWS_READ_H

#include "lake/read/part_hits.h"

/* Gives a prepared query the rows of its searches, one for each answer, of which only the keys are set. With
 * `filter` it pins their parts. Sets *altered, instead, if the view has changed since it was resolved. */
needle_status needle__view_read_open(needle_query *q, needle__part_hits *reading,
                                     const needle__search *searches, const needle__part_filter *filter,
                                     bool *altered, needle_error *err);

#endif
