/* Grouping the rows of one file by key, for one table of postings.
 *
 * A hash table gives each key a group, and a log notes each row range with its group. A flush orders the
 * log by group with a counting sort, and hands the builder one posting for each group. The grouper flushes
 * whenever it outgrows its share of memory, so a file or a key of any size fits. */
#ifndef NEEDLE_INDEX_BUILD_KEY_GROUPER_H
#define NEEDLE_INDEX_BUILD_KEY_GROUPER_H

#include "index/build/fragment_builder.h"
#include "index/format/covering.h"

/* Set the first five fields, and zero the rest. */
typedef struct {
    needle__builder *builder;
    size_t table;
    uint64_t file;
    size_t limit;         /* the bytes of memory at which to flush */
    size_t covering_size; /* 0: no covering values */

    uint64_t base;    /* the log's rows count from here */
    uint64_t flushes; /* orders the postings of one key */
    uint64_t *slots;  /* the top 32 bits of a hash, above a group's number plus one */
    size_t slot_count;
    needle__buf groups, keys, log, coverings;
    needle__arena extremes;
} needle__key_grouper;

/* Prefetches what adding keys with these hashes will touch. */
void needle__key_grouper_expect(const needle__key_grouper *grouper, const uint64_t *hashes, size_t count);

/* Notes a row range, which must follow all earlier ranges. Sets *hidden if the key is forgotten. Otherwise
 * it sets *covering to the group's covering values, if the table has them, which are valid until the next
 * call. */
needle_status needle__key_grouper_add(needle__key_grouper *grouper, needle__bytes key, uint64_t hash,
                                      needle__row_range row_range, bool *hidden, needle__covering **covering,
                                      needle_error *err);
needle_status needle__key_grouper_flush(needle__key_grouper *grouper, needle_error *err);
void needle__key_grouper_release(needle__key_grouper *grouper);

#endif
