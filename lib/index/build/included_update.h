/* Keeping the included columns in step with an update.
 *
 * A fragment's included objects always hold at least the columns that the settings select from its files, and
 * every row that no mask hides. They may hold more, which lookups never see, until compaction removes it. */
#ifndef NEEDLE_INDEX_BUILD_INCLUDED_UPDATE_H
#define NEEDLE_INDEX_BUILD_INCLUDED_UPDATE_H

#include "index/build/update.h"

/* Call this once the update has its draft and its table's schema. It ties a new list of columns to the
 * table's field ids, asks for a new scan if the included objects lack a column, and sets *changed if the list
 * differs from the base's. */
needle_status needle__included_follow(needle__update *update, bool *changed, needle_error *err);

/* Whether a file's included rows still suffice after its deleted rows change from `was` to `now`. */
bool needle__included_survive(needle__row_ranges was, needle__row_ranges now);

/* Call this before publishing. It gives the added fragment its included objects, from the lake unless the
 * update has made them. NEEDLE_EINVAL if `schema` lacks a column that the list has gained. */
needle_status needle__included_settle(needle__update *update, const needle__field *schema, needle_error *err);

/* Whether the included objects of a fragment of the draft hold rows or columns that no lookup can see. */
needle_status needle__included_has_garbage(const needle__update *update, const needle__draft_fragment *member,
                                           bool *out, needle_error *err);

#endif
