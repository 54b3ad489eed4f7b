/* Grouping the rows of one file by key, for one table of postings.
 *
 * A hash table gives each key a group, and a log notes each run of rows with its group. Flushing orders the
 * log by group, with a counting sort, and hands the builder one piece for each. It happens whenever the tally
 * outgrows its share of memory, so a file or a key of any size fits. */
#ifndef NEEDLE_INDEX_BUILD_KEY_GROUPER_H
#define NEEDLE_INDEX_BUILD_KEY_GROUPER_H

#include "index/build/fragment_builder.h"
#include "index/format/covering.h"

/* Set the first five fields, and zero the rest. */
typedef struct {
    needle__builder *builder;
    size_t table;
    uint64_t file;
    size_t limit;         /* bytes */
    size_t covering_size; /* 0: no covering values */

    uint64_t base;    /* the log's rows count from here */
    uint64_t flushes; /* orders the pieces of one key */
    uint64_t *slots;  /* the top half of a hash over a group's number plus one */
    size_t slot_count;
    needle__buf groups, keys, log, coverings;
    needle__arena extremes;
} needle__key_grouper;

/* Says that keys with these hashes will soon be added. */
void needle__key_grouper_expect(const needle__key_grouper *grouper, const uint64_t *hashes, size_t count);

/* Notes a run, which must follow all earlier ones. Sets *hidden if its key is forgotten, and otherwise
 * *covering to the group's values, if it has any. They are valid until the next call. */
needle_status needle__key_grouper_add(needle__key_grouper *grouper, needle__bytes key, uint64_t hash,
                                      needle__row_range row_range, bool *hidden, needle__covering **covering,
                                      needle_error *err);
needle_status needle__key_grouper_flush(needle__key_grouper *grouper, needle_error *err);
void needle__key_grouper_release(needle__key_grouper *grouper);

#endif
