/* Which stored bytes a read of some rows will reach, worked out from the map alone. */
#ifndef NEEDLE_PARQUET_READ_BYTE_RANGES_H
#define NEEDLE_PARQUET_READ_BYTE_RANGES_H

#include "base/row_ranges.h"
#include "parquet/map/map.h"
#include "parquet/metadata/schema.h"
#include "store/cache/block_cache.h"

typedef struct needle__range_planner {
    needle_status (*range)(struct needle__range_planner *self, uint64_t offset, size_t size,
                           needle_error *err);
    /* Called for a dictionary that is not all in the cache. Only the indices tell which parts of it the
     * `rows` will need. */
    needle_status (*dictionary)(struct needle__range_planner *self, const needle__leaf *leaf,
                                needle__page_ref ref, uint64_t rows, needle_error *err);
    needle__cache *cache; /* with one, blocks are read whole, and those that it holds are left out */
    needle__cache_key key;
    /* With a cache: takes over the pin of each block that is left out. */
    void (*keep)(struct needle__range_planner *self, const needle__cache_key *key, needle__cached *block);
} needle__range_planner;

/* Reports ranges that may overlap. Each request of the reader lies within ranges that touch. */
needle_status needle__byte_ranges_of_rows(needle__range_planner *planner, const needle__leaf *leaf,
                                          const needle__leaf_map *map, const needle__row_range *row_ranges,
                                          size_t range_count, needle_error *err);

#endif
