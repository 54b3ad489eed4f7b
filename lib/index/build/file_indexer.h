/* Reading the indexed columns of a lake file. Every error names the file. */
#ifndef NEEDLE_INDEX_BUILD_FILE_INDEXER_H
#define NEEDLE_INDEX_BUILD_FILE_INDEXER_H

#include "index/build/column_binding.h"

/* Scans and maps a file into the builder, under `number`. */
needle_status needle__file_indexer_scan(needle__builder *builder, uint64_t number, needle_store *store,
                                        const needle__source_file *file, needle__row_ranges deleted,
                                        needle_error *err);

/* Reads the keys of a file of a fragment, in the version that the store has now. */
needle_status needle__file_indexer_keys(const needle__indexing_rules *rules, needle_store *store,
                                        needle__fragment *fragment, uint64_t number, needle__key_fn visit,
                                        void *context, const needle__control *control, needle_error *err);

/* Takes a batch, after the keys of its rows. */
typedef needle_status (*needle__batch_fn)(void *context, const needle__column *batch, needle_error *err);

/* Reads the keys and the included columns of a file of a fragment. NEEDLE_ESTALE unless the file is still the
 * version that the fragment indexes. */
needle_status needle__file_indexer_included(const needle__indexing_rules *rules, needle_store *store,
                                            needle__fragment *fragment, uint64_t number, needle__key_fn visit,
                                            needle__batch_fn take, void *context,
                                            const needle__control *control, needle_error *err);

/* Reads the keys of a plain file that is in no fragment. */
needle_status needle__file_indexer_new_keys(const needle__indexing_rules *rules, needle_store *store,
                                            const needle__source_file *file, needle__key_fn visit,
                                            void *context, const needle__control *control, needle_error *err);

#endif
