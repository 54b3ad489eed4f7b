/* Comparing a source with the index, to find which files must be scanned, dropped or masked anew. */
#ifndef NEEDLE_INDEX_BUILD_DIFF_H
#define NEEDLE_INDEX_BUILD_DIFF_H

#include "index/build/update.h"

/* A file that must be scanned, or whose mask is new. */
typedef struct {
    const needle__source_file *file;
    needle__row_ranges deleted;
    const needle__live_file *origin; /* NULL, or the same file under its old URI, which spares the scan */
} needle__pending_file;

typedef struct {
    needle__pending_file *scans; /* by URI */
    size_t scan_count;
    needle__live_file *leaving; /* the files that were gone or changed */
    size_t leaving_count;
    uint64_t dropped;
    uint64_t moved;
    uint64_t unchanged;
    uint64_t resumed;
    bool changed;
} needle__diff;

/* Makes the draft, and marks the files in it that `source` has removed or changed, or deleted rows from. */
needle_status needle__update_diff(needle__update *update, needle__source *source, needle__diff *out,
                                  needle_error *err);

/* Whether the index read the same version of the same file, with the same partition values. */
needle_status needle__diff_is_current(const needle__file_entry *entry, const needle__source_file *file,
                                      bool *out, needle_error *err);

needle_status needle__diff_same_values(const needle__file_entry *entry, const needle__source_file *file,
                                       bool *out, needle_error *err);

#endif
