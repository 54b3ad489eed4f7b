/* One round of a follower: a cheap look at the source, and an update of the index if that finds a change.
 * follower.c decides when rounds run. */
#ifndef NEEDLE_INDEX_FOLLOW_ROUND_H
#define NEEDLE_INDEX_FOLLOW_ROUND_H

#include <needle/follow.h>

#include "index/follow/merges.h"
#include "index/follow/settle.h"
#include "index/format/root.h"
#include "source/table.h"

/* What a follower carries from round to round. */
typedef struct {
    needle_follow_options options;
    needle__index_root *index_root;
    needle__table_address given; /* if the options have a table */
    needle__buf stored;          /* the source, as the index stores it; empty until an update has read it */
    bool is_table;
    bool has_index;
    bool unproven; /* the index may differ from what the last update saw, so a look does not suffice */
    needle__bookmark bookmark;
    needle__settling settling;
    needle__merges merges;
    uint64_t files_skipped;
} needle__following;

typedef enum {
    NEEDLE__ROUND_IDLE,      /* the source is as it was */
    NEEDLE__ROUND_UNSETTLED, /* it has changed, and may still be changing */
    NEEDLE__ROUND_CONFIRMED, /* an update found nothing to publish */
    NEEDLE__ROUND_PUBLISHED
} needle__round_outcome;

/* *report is set for the last two outcomes, and the caller frees it. */
needle_status needle__round_run(needle__following *following, const needle_hooks *hooks,
                                needle__round_outcome *outcome, char **report, needle_error *err);

void needle__following_release(needle__following *following);

/* Whether the same round may well succeed a moment later. */
static inline bool needle__round_is_transient(needle_status st)
{
    return st == NEEDLE_EUNAVAILABLE || st == NEEDLE_ETIMEOUT || st == NEEDLE_ECONFLICT ||
           st == NEEDLE_ESTALE || st == NEEDLE_ENOMEM || st == NEEDLE_ECANCELLED;
}

#endif
