/* Listing the plain Parquet files that a build's data names (folders, globs and files), and choosing the
 * types of their Hive columns. */
#ifndef NEEDLE_INDEX_BUILD_DATA_LISTING_H
#define NEEDLE_INDEX_BUILD_DATA_LISTING_H

#include "index/build/diff.h"

/* Lists the files that `data` names, and calls needle__update_diff() on them. One item may be a table's
 * folder. With no items, it takes the data or the table of the last build. Close *source, unless it is NULL,
 * also after a failure. */
needle_status needle__update_from_data(needle__update *update, const char *const *data, size_t data_count,
                                       needle__source **source, needle__diff *diff, needle_error *err);

/* Lists the plain files of the last build's data, as they are now. Close *out as needle__update_from_data()
 * says. */
needle_status needle__update_relist(needle__update *update, needle__source **out, needle_error *err);

/* Lists the files that the stored form of some data names, as needle__directory_list() does. */
needle_status needle__data_list(const needle__index_root *index_root, needle__bytes data, bool recalled,
                                const needle__control *control, needle__source **out, needle_error *err);

/* Lists the live files of the update's base, if it has one, as needle__update_files() does. */
needle_status needle__update_base_files(needle__update *update, needle__live_file **out, size_t *count,
                                        needle_error *err);

/* The file of this URI in such a list, or NULL. */
const needle__live_file *needle__update_find_file(const needle__live_file *known, size_t count,
                                                  const char *uri);

/* Gives the stored form of the data, in which each item is normalized and followed by a NUL. */
needle_status needle__update_spell_data(needle__update *update, const char *const *data, size_t count,
                                        needle__bytes *out, needle_error *err);

/* Whether `known`, from needle__update_files(), has this version of the file. */
needle_status needle__update_holds(const needle__live_file *known, size_t count,
                                   const needle__source_file *file, bool *out, needle_error *err);

#endif
