/* Making an update's included objects from other included objects, without the lake. Compaction and builds in
 * shares both merge in this way. The rows pass through the builder's sorters, which bound the memory. */
#ifndef NEEDLE_INDEX_BUILD_INCLUDED_MERGE_H
#define NEEDLE_INDEX_BUILD_INCLUDED_MERGE_H

#include "index/build/included_builder.h"

/* Included objects to take rows from. */
typedef struct {
    const needle__included *included;
    uint64_t file_count;
    const uint64_t *numbers;   /* the new number of each file, or NEEDLE__LEFT_OUT */
    const needle__mark *marks; /* NULL, or for each file the masks whose rows are left out */
} needle__included_input;

/* Feeds a builder the inputs' rows that lie in one of `ranges` ranges of hashes. */
needle_status needle__included_merge(const needle__update *update, needle__included_builder *builder,
                                     const needle__included_input *inputs, size_t count, uint64_t range,
                                     uint64_t ranges, needle_error *err);

/* Makes the included objects for chosen files of the draft, which may be those of any of its fragments.
 * `files[i]` gets the number i, as in needle__update_merge(). Masked rows, and columns that the index does
 * not include any more, are left out. */
needle_status needle__update_merge_included(needle__update *update, const needle__live_file *const *files,
                                            size_t count, needle_error *err);

#endif
