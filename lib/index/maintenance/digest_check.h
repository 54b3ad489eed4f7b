/* Checking, before keys are forgotten, that the postings which their digests found are really theirs. */
#ifndef NEEDLE_INDEX_MAINTENANCE_DIGEST_CHECK_H
#define NEEDLE_INDEX_MAINTENANCE_DIGEST_CHECK_H

#include "index/build/update_internal.h"
#include "index/read/probe.h"

/* Reads the key column of each file with unconfirmed postings, and removes from `found` those of other keys
 * than keys[posting's key]. `found` must be in order of fragment and file. The postings of a file that has
 * changed or gone cannot be checked, and so stay unconfirmed. */
needle_status needle__digests_check(const needle__update *update, const needle__bytes *keys,
                                    needle__found_list *found, needle_error *err);

#endif
