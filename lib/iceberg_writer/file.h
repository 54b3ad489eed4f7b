/* A data file or a delete file, with all that a manifest says about it. */
#ifndef NEEDLE_ICEBERG_WRITER_FILE_H
#define NEEDLE_ICEBERG_WRITER_FILE_H

#include "source/iceberg/manifest.h"

enum { NEEDLE__ICE_UNKNOWN = -1 };

/* The statistics of one column in one file. A count may be NEEDLE__ICE_UNKNOWN. A bound is in the
 * specification's binary single-value form, and is unknown if its `next` is NULL. */
typedef struct {
    int32_t id;
    int64_t size;
    int64_t values;
    int64_t nulls;
    int64_t nans;
    needle__bytes lower;
    needle__bytes upper;
} needle__ice_column_stats;

/* Start from needle__ice_file_empty(). */
typedef struct {
    /* An added file's `sequence` is ignored, since it gets the commit's. An empty `partition` stands for
     * spec 0 without fields. */
    needle__ice_entry entry;
    const needle__ice_column_stats *columns;
    size_t column_count;
    const int64_t *split_offsets;
    size_t split_count;
    int64_t sort_order_id; /* or NEEDLE__ICE_UNKNOWN */
    /* Of a data file in version 3, or NEEDLE__ICE_UNKNOWN. An added file's is ignored: a rewrite keeps row
     * lineage in the file's own columns _row_id and _last_updated_sequence_number. */
    int64_t first_row_id;
    /* Of a file that was read from a manifest: the commit that added it. */
    int64_t snapshot_id;
    int64_t file_sequence; /* or NEEDLE__ICE_UNKNOWN */
} needle__ice_file;

static inline needle__ice_file needle__ice_file_empty(void)
{
    return (needle__ice_file){
        .entry.target = "", .sort_order_id = NEEDLE__ICE_UNKNOWN, .first_row_id = NEEDLE__ICE_UNKNOWN};
}

static inline needle__ice_column_stats needle__ice_column_unknown(int32_t id)
{
    return (needle__ice_column_stats){.id = id,
                                      .size = NEEDLE__ICE_UNKNOWN,
                                      .values = NEEDLE__ICE_UNKNOWN,
                                      .nulls = NEEDLE__ICE_UNKNOWN,
                                      .nans = NEEDLE__ICE_UNKNOWN};
}

#endif
