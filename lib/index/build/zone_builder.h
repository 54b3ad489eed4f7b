/* Collects the time bounds of each zone of a file (parquet/map/zones.h) while its rows are indexed. */
#ifndef NEEDLE_INDEX_BUILD_ZONE_BUILDER_H
#define NEEDLE_INDEX_BUILD_ZONE_BUILDER_H

#include "index/format/covering.h"

/* {0} is a builder that has seen no rows. */
typedef struct {
    needle__time_bounds *zones;
    size_t count;
    size_t capacity;
    uint64_t rows;
    needle__buf map;
} needle__zone_builder;

/* Adds the next `rows` rows. `time` is NULL if the file lacks the time column. */
needle_status needle__zone_builder_add(needle__zone_builder *builder, const needle__settings *settings,
                                       const needle__column *time, size_t rows, needle_error *err);

/* Gives the bounds of the whole file. If zones say more than those, it replaces *map with a copy that has the
 * zones, which lives as long as the builder. */
needle_status needle__zone_builder_finish(needle__zone_builder *builder, needle__time_bounds *whole,
                                          needle__bytes *map, needle_error *err);

void needle__zone_builder_release(needle__zone_builder *builder);

#endif
