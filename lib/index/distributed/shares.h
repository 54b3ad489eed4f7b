/* The steps of a build in shares, and the messages that pass between them. A share is the part of the
 * files that one machine scans. */
#ifndef NEEDLE_INDEX_DISTRIBUTED_SHARES_H
#define NEEDLE_INDEX_DISTRIBUTED_SHARES_H

#include "index/build/update.h"

/* Plans the change that needle__update_apply() would make, for other machines to carry out, as
 * needle_shares_plan() does. The later steps of <needle/shares.h> need only the plan, whatever the source. */
needle_status needle__update_plan(needle__update *update, needle__source *source, size_t shares,
                                  size_t ranges, char **plan, needle_error *err);

#endif
