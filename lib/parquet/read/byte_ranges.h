/* Plans a read: works out from the file map alone which byte ranges of a file the cursor will ask for when
 * it reads some rows. A lookup can then fetch those ranges together, before it decodes anything. */
#ifndef NEEDLE_PARQUET_READ_BYTE_RANGES_H
#define NEEDLE_PARQUET_READ_BYTE_RANGES_H

#include "base/row_ranges.h"
#include "parquet/map/map.h"
#include "parquet/metadata/schema.h"
#include "store/cache/block_cache.h"

/* The caller's callbacks. `range` receives each byte range, as a file offset and a size. */
typedef struct needle__range_planner {
    needle_status (*range)(struct needle__range_planner *self, uint64_t offset, size_t size,
                           needle_error *err);
    /* Called for a dictionary page that is not wholly in the cache, with the number of `rows` that use it.
     * Only their indices, which are not decoded yet, can tell which parts of the dictionary are needed. */
    needle_status (*dictionary)(struct needle__range_planner *self, const needle__leaf *leaf,
                                needle__page_ref ref, uint64_t rows, needle_error *err);
    /* The block cache, or NULL. With a cache, blocks are planned whole, and cached blocks are left out. */
    needle__cache *cache;
    needle__cache_key key;
    /* Required with a cache. It takes over the pin of each cached block that is left out. */
    void (*keep)(struct needle__range_planner *self, const needle__cache_key *key, needle__cached *block);
    uint64_t refused_chain; /* starts as 0; the offset of the last chain that the cache did not want */
} needle__range_planner;

/* Reports the byte ranges that the rows in `row_ranges` need. The byte ranges may overlap. Each request
 * that the cursor makes lies within one range, or within several that touch. */
needle_status needle__byte_ranges_of_rows(needle__range_planner *planner, const needle__leaf *leaf,
                                          const needle__leaf_map *map, const needle__row_range *row_ranges,
                                          size_t range_count, needle_error *err);

#endif
