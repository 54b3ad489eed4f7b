/* Answers lookups and scans of a view. The answer equals the view's query run afresh on the source, however
 * far behind the view's own parts are. */
#ifndef NEEDLE_LAKE_VIEWS_READ_H
#define NEEDLE_LAKE_VIEWS_READ_H

#include "lake/read/part_hits.h"

/* Makes a prepared query read a view. `searches` has a search for each of the query's answers, in which only
 * the keys are set. The parts are pinned with `filter`. If the view has been altered since it was resolved,
 * this only sets *altered. */
needle_status needle__view_read_open(needle_query *q, needle__part_hits *reading,
                                     const needle__search *searches, const needle__part_filter *filter,
                                     bool *altered, needle_error *err);

#endif
