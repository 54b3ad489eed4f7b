/* A swap replaces the outdated files of an earlier output with staged ones, in these steps:
 *
 *  1. Put a marker, which is named like a Parquet file but is none, at the top and in each folder that will
 *     change. Remove _SUCCESS. From here on, a reader that lists the files fails and names a marker.
 *  2. Promote the staged files. Their names are new, so the earlier files stay.
 *  3. Point the index, if there is one, at the new files. So lookups work after a failure at any step.
 *  4. Remove the outdated files, and check that the output holds the wanted files and no others.
 *  5. Write _SUCCESS, and remove the markers.
 *
 * Adding or removing a single file is atomic, and so needs no markers. The next swap completes whatever a
 * killed one has left, because it judges the files by their footers alone. */
#ifndef NEEDLE_PREPARE_SWAP_H
#define NEEDLE_PREPARE_SWAP_H

#include "index/build/update.h"
#include "prepare/earlier.h"
#include "prepare/staged.h"

/* {0} is closed. */
typedef struct {
    needle__earlier_output earlier;
    needle__staged_files staging;
    int lock;             /* on a local output */
    bool locked;          /* whether `lock` is open */
    const char **markers; /* this run's */
    size_t marker_count, marker_capacity;
    size_t promoted; /* staged files that may have appeared */
    size_t outdated; /* data files to remove */
} needle__swap;

/* Surveys the output at `uri`. It leaves the swap closed if `uri` holds nothing. NEEDLE_ECONFLICT if another
 * run is updating a local output. The arguments must outlive the swap, which the caller closes after a
 * failure too. */
needle_status needle__swap_open(needle__swap *swap, needle_store *store, const char *uri,
                                const needle__control *control, needle_error *err);

static inline bool needle__swap_is_open(const needle__swap *swap)
{
    return swap->staging.uri != NULL;
}

/* Takes the steps above. `index` may be NULL. */
needle_status needle__swap_commit(needle__swap *swap, needle__update *index, needle_error *err);
void needle__swap_close(needle__swap *swap);

#endif
