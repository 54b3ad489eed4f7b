/* Merging fragments in tiers as they pile up, so that their number stays logarithmic in the index's size.
 *
 * A merge takes the smallest fragments, as far up as the last that is at most twice as large as all smaller
 * ones together. So the sizes that remain grow geometrically, and a posting is copied only when its fragment
 * grows by half or more. */
#ifndef NEEDLE_INDEX_BUILD_TIERS_H
#define NEEDLE_INDEX_BUILD_TIERS_H

#include "index/build/update.h"

/* Merges the draft's fragments for which `chosen` is set, or all if it is NULL, and publishes. Dropped files
 * and forgotten keys are left out. */
needle_status needle__update_merge_fragments(needle__update *update, const bool *chosen, needle_error *err);

/* Call this once an update has published. If a merge is due, it publishes that as one more generation, which
 * becomes the update's `published`. The fragment that the update added stays as it is. A failure is only
 * logged, because the update itself has succeeded. */
void needle__tiers_merge(needle__update *update);

#endif
