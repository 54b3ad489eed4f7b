/* The maps in which a manifest's entry holds the statistics of columns, in the order of its schema. */
#ifndef NEEDLE_ICEBERG_WRITER_STATS_MAPS_H
#define NEEDLE_ICEBERG_WRITER_STATS_MAPS_H

#include <stddef.h>

#include "iceberg_writer/file.h"

typedef struct {
    const char *name;
    size_t offset; /* of its member in needle__ice_column_stats */
    int id;
    int key_id; /* the value's id is the next one */
    bool is_bound;
} needle__ice_stats_map;

static const needle__ice_stats_map NEEDLE__ICE_STATS_MAPS[] = {
    {"column_sizes", offsetof(needle__ice_column_stats, size), 108, 117, false},
    {"value_counts", offsetof(needle__ice_column_stats, values), 109, 119, false},
    {"null_value_counts", offsetof(needle__ice_column_stats, nulls), 110, 121, false},
    {"nan_value_counts", offsetof(needle__ice_column_stats, nans), 137, 138, false},
    {"lower_bounds", offsetof(needle__ice_column_stats, lower), 125, 126, true},
    {"upper_bounds", offsetof(needle__ice_column_stats, upper), 128, 129, true},
};

#endif
