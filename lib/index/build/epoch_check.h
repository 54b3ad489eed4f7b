/* Detecting an integer time column that counts in another unit than the index assumes.
 *
 * Without an epoch unit, any number that is plausible only in another unit is refused. With an epoch unit,
 * a time that lies thousands of years away is refused too. A time in early 1970 may be true, so it only
 * sets NEEDLE__FILE_ODD_TIMES. The build that adds the first such file to an index must itself be given
 * the unit. */
#ifndef NEEDLE_INDEX_BUILD_EPOCH_CHECK_H
#define NEEDLE_INDEX_BUILD_EPOCH_CHECK_H

#include "index/build/update.h"

/* Judges a batch of the time column, and adds to its file's `flags`. */
needle_status needle__epoch_check_batch(const needle__settings *settings, const needle__column *times,
                                        uint32_t *flags, needle_error *err);

/* Judges the files of the added fragment against the others. */
needle_status needle__epoch_check_added(const needle__update *update, needle_error *err);

#endif
