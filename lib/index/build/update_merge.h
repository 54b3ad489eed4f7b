/* Copying chosen files of an update's draft into a builder, with their postings, so that they need no new
 * scan. Compaction does this for all live files, and a build does it for files that have moved. */
#ifndef NEEDLE_INDEX_BUILD_UPDATE_MERGE_H
#define NEEDLE_INDEX_BUILD_UPDATE_MERGE_H

#include "index/build/update.h"

bool needle__update_has_forgotten_rows(const needle__draft_fragment *member);

/* Gives, for each fragment of the draft, the position in `files` of each of its files, or NEEDLE__LEFT_OUT. A
 * fragment that has none of `files` gets NULL. */
needle_status needle__update_renumber(needle__update *update, const needle__live_file *const *files,
                                      size_t count, uint64_t ***out, needle_error *err);

/* Adds files of the draft to a builder, without their forgotten keys. `files[i]` gets the number i, unless it
 * is NULL. If `renamed` is not NULL, it also gets the URI and identity of `renamed[i]`. */
needle_status needle__update_merge(needle__update *update, needle__builder *builder,
                                   const needle__live_file *const *files,
                                   const needle__source_file *const *renamed, size_t count,
                                   needle_error *err);

#endif
