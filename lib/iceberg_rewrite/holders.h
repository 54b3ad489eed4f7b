/* Finds the files that hold the keys of an erasure, in any snapshot. A file holds a key if it stores a row
 * with that key, even a deleted row. A delete file may hold keys too. An index or a manifest's bounds
 * can only rule a file out, and the key columns of every other file are read, once. */
#ifndef NEEDLE_ICEBERG_REWRITE_HOLDERS_H
#define NEEDLE_ICEBERG_REWRITE_HOLDERS_H

#include "iceberg_rewrite/job.h"

typedef struct {
    needle__ice_job *job;
    needle__bytes *keys; /* canonical, sorted, and each once */
    size_t key_count;
    needle__hash_map key_set;
    needle__hash_map ruled_out; /* see index_filter.h */
    needle__hash_map verdicts;  /* for a path, the number of its rows that have one of the keys */
    uint64_t files_read;
} needle__ice_holders;

/* Parses the keys, and asks the job's index. Release the holders after a failure too. */
needle_status needle__ice_holders_init(needle__ice_holders *holders, needle__ice_job *job,
                                       const needle_text *keys, size_t key_count, needle_error *err);
void needle__ice_holders_release(needle__ice_holders *holders);

/* Gives each of the files a verdict. With `until_found`, it may stop once one of them holds a key. */
needle_status needle__ice_holders_search(needle__ice_holders *holders, needle__ice_entry *files, size_t count,
                                         bool until_found, needle_error *err);

/* Gives a file the verdict that so many of its rows have one of the keys. */
needle_status needle__ice_holders_record(needle__ice_holders *holders, const char *path, uint64_t rows,
                                         needle_error *err);

/* Whether a value, in the form of a bound, is one of the keys, which have one column. */
needle_status needle__ice_holders_is_key(const needle__ice_holders *holders, needle__bytes value, bool *out,
                                         needle_error *err);

/* The rows of a file that have one of the keys; 0 if it has no verdict. */
uint64_t needle__ice_holders_rows(const needle__ice_holders *holders, const char *path);

/* Appends the uint32 number of each row of `batch` that has none of the keys. `key` leads to its key columns.
 */
needle_status needle__ice_holders_others(const needle__ice_holders *holders, const needle__row_order *key,
                                         const needle__column *batch, needle__buf *rows, needle_error *err);

#endif
