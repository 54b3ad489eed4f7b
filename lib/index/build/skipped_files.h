/* Recording the files that a build leaves out because they cannot be read.
 *
 * Such a file keeps its number in the new fragment, where its record has NEEDLE__FILE_SKIPPED, and the
 * error in place of a map. The file is marked as dropped. That hides any rows that were read before the
 * damage, and makes the next build try the file again. The memo of the state lists the files that the last
 * build skipped, as JSON items. */
#ifndef NEEDLE_INDEX_BUILD_SKIPPED_FILES_H
#define NEEDLE_INDEX_BUILD_SKIPPED_FILES_H

#include "index/build/update.h"

/* Whether a failure to read a file lies in the file, and not in the store or the request. */
static inline bool needle__is_damage(needle_status st)
{
    return st == NEEDLE_ECORRUPT || st == NEEDLE_EUNSUPPORTED || st == NEEDLE_ELIMIT;
}

/* Fails with the error of a damaged file, and names the option that would skip it. */
needle_status needle__skipped_advise(needle_status st, const needle_error *why, needle_error *err);

/* Warns of a skipped file, and appends it to a JSON array. */
void needle__skipped_note(const needle__control *control, const char *uri, const char *message,
                          needle__buf *list);

needle_status needle__skipped_add(needle__builder *builder, uint64_t number, const needle__source_file *file,
                                  const needle_error *why, needle_error *err);

/* Drops the skipped files of the added fragment, counts them, and makes them the update's memo. */
needle_status needle__skipped_settle(needle__update *update, uint64_t *count, needle_error *err);

#endif
