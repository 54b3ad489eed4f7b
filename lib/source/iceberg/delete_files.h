/* Reads the three kinds of delete file into memory, and applies them to one data file. Each `apply`
 * function appends row ranges to its buffer, and these may overlap the ranges that are already there. */
#ifndef NEEDLE_SOURCE_ICEBERG_DELETE_FILES_H
#define NEEDLE_SOURCE_ICEBERG_DELETE_FILES_H

#include "parquet/scan.h"
#include "source/formats/hash_map.h"
#include "source/iceberg/live_files.h"
#include "source/source.h"

/* The contents of a group of delete files; {0} is empty. The files of a group share one set, so a row is
 * looked up once however many files there are. */
typedef struct {
    needle__arena keys;
    needle__hash_map map;
    needle__buf data;
} needle__ice_delete_set;

/* Refuses a Parquet delete file that holds fewer rows than its manifest counts. */
needle_status needle__ice_check_rows(const needle__scan *scan, const needle__ice_entry *deletes,
                                     needle_error *err);

/* For position deletes, `map` leads from a data file's path to the last link of a chain of row ranges in
 * `data`. */
needle_status needle__ice_positions_load(const needle__ice_table *table, const needle__ice_entry *deletes,
                                         needle__ice_delete_set *into, needle_error *err);
void needle__ice_positions_apply(const needle__ice_delete_set *loaded, const needle__ice_entry *data,
                                 needle__buf *ranges);

/* Equality deletes: `map` leads from values to the highest sequence number that deletes them. `deletes` of
 * the second call is any of the files loaded; it reads the equality columns of the data file. */
needle_status needle__ice_equality_load(const needle__ice_table *table, const needle__ice_entry *deletes,
                                        needle__ice_delete_set *into, needle_error *err);
needle_status needle__ice_equality_apply(const needle__ice_table *table, const needle__ice_delete_set *loaded,
                                         const needle__ice_entry *deletes, const needle__source_file *file,
                                         needle__buf *ranges, needle_error *err);

/* Deletion vectors: `data` holds a whole Puffin file, which serves all the vectors in it. */
needle_status needle__ice_puffin_load(const needle__ice_table *table, const needle__ice_entry *vector,
                                      needle__ice_delete_set *into, needle_error *err);
needle_status needle__ice_puffin_apply(const needle__ice_delete_set *loaded, const needle__ice_entry *vector,
                                       needle__buf *ranges, needle_error *err);

#endif
