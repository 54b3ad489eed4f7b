/* Copying files and their postings from a fragment into a builder. Compaction, resumed builds and builds
 * in shares all merge in this way. The postings pass through the builder's sorter, which bounds the
 * memory. */
#ifndef NEEDLE_INDEX_BUILD_FRAGMENT_MERGE_H
#define NEEDLE_INDEX_BUILD_FRAGMENT_MERGE_H

#include "index/build/fragment_builder.h"

/* A fragment to take files from. */
typedef struct {
    const needle__fragment *fragment;
    const uint64_t *numbers;                   /* the new number of each file, or NEEDLE__LEFT_OUT */
    const needle__mark *marks;                 /* for each of its files; NULL if none has a forgotten row */
    const needle__source_file *const *renamed; /* NULL, or by new number: each file's URI and identity */
} needle__merge_input;

#define NEEDLE__LEFT_OUT UINT64_MAX

/* Adds the input's postings that lie in one of `ranges` ranges of hashes. For range 0 it adds the input's
 * files too. Forgotten keys and rows are left out. */
needle_status needle__builder_merge(needle__builder *builder, const needle__merge_input *input,
                                    uint64_t range, uint64_t ranges, needle_error *err);

/* Fetches what merging will read of remote fragments, for all of them in the same round trips. */
needle_status needle__builder_prefetch(needle__builder *builder, needle__fragment *const *inputs,
                                       size_t count, uint64_t range, uint64_t ranges, needle_error *err);

#endif
