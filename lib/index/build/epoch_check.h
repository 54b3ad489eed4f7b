/* Telling an integer time column that counts another unit than the index assumes.
 *
 * Without an epoch unit, any number that is plausible only in another unit is refused. With one, a number
 * that lies thousands of years away is refused too. One that lies in early 1970 may be true, so it only sets
 * NEEDLE__FILE_ODD_TIMES, and the first such file of an index needs the unit to be given in that very run. */
#ifndef NEEDLE_INDEX_BUILD_EPOCH_CHECK_H
#define NEEDLE_INDEX_BUILD_EPOCH_CHECK_H
#include "index/build/update.h"

/* Judges a batch of the time column, and adds to its file's `flags`. */
needle_status needle__epoch_check_batch(const needle__settings *settings, const needle__column *times,
                                        uint32_t *flags, needle_error *err);

/* Judges the files of the added fragment against the others. */
needle_status needle__epoch_check_added(const needle__update *update, needle_error *err);

#endif
