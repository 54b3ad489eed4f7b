/* Storing and reading the plan of a build in shares.
 *
 * The plan is an object in the index's folder. It holds the draft's state, the next registry without its
 * objects, and a list of files for each share. So every later step needs only a short message that names
 * the plan, and needs no source. */
#ifndef NEEDLE_INDEX_DISTRIBUTED_PLAN_H
#define NEEDLE_INDEX_DISTRIBUTED_PLAN_H

#include "index/build/diff.h"
#include "index/build/update.h"

typedef struct {
    needle__update *update; /* with the plan's settings and rules, and no draft yet */
    needle__state state;    /* closed if the plan changes nothing */
    needle__diff diff;      /* without its scans */
    size_t shares, ranges;
} needle__plan;

/* Stores a plan, unless it would change nothing, and gives its message. */
needle_status needle__plan_write(needle__update *update, const needle__diff *diff, size_t shares,
                                 size_t ranges, char **message, needle_error *err);

/* `flags` are those of needle__update_start(). Close the plan also after a failure. */
needle_status needle__plan_open(needle__plan *plan, const char *message, const needle_job_options *opts,
                                unsigned flags, needle_error *err);
void needle__plan_close(needle__plan *plan);

/* The files of the shares from `first` up to `end`. They live as long as the plan. */
needle_status needle__plan_files(needle__plan *plan, size_t first, size_t end, needle__pending_file **out,
                                 size_t *count, needle_error *err);

#endif
