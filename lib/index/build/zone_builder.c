#include "index/build/zone_builder.h"

#include "base/memory.h"
#include "parquet/map/map.h"

needle_status needle__zone_builder_add(needle__zone_builder *b, const needle__settings *settings,
                                       const needle__column *time, size_t rows, needle_error *err)
{
    for (size_t first = 0; first < rows;) {
        size_t filled = b->rows % NEEDLE__ZONE_ROWS;
        if (filled == 0) {
            if (!NEEDLE__GROW(b->zones, b->capacity, b->count + 1))
                return needle__no_memory(err);
            b->zones[b->count++] = NEEDLE__NO_TIMES;
        }
        size_t count = NEEDLE__MIN(rows - first, NEEDLE__ZONE_ROWS - filled);
        needle__time_bounds_add(&b->zones[b->count - 1], settings, time, first, time ? count : 1);
        first += count;
        b->rows += count;
    }
    return NEEDLE_OK;
}

needle_status needle__zone_builder_finish(needle__zone_builder *b, needle__time_bounds *whole,
                                          needle__bytes *map, needle_error *err)
{
    bool differ = false;
    *whole = NEEDLE__NO_TIMES;
    for (const needle__time_bounds *zone = b->zones; zone && zone < b->zones + b->count; zone++) {
        whole->min_ms = NEEDLE__MIN(whole->min_ms, zone->min_ms);
        whole->max_ms = NEEDLE__MAX(whole->max_ms, zone->max_ms);
        whole->nulls |= zone->nulls;
        differ |= zone->min_ms != b->zones->min_ms || zone->max_ms != b->zones->max_ms ||
                  zone->nulls != b->zones->nulls;
    }
    if (!differ || !needle__map_has_checksums(*map)) /* version 1 has no place for zones */
        return NEEDLE_OK;
    NEEDLE__TRY(needle__zones_attach(*map, b->zones, b->count, &b->map, err));
    *map = needle__buf_bytes(&b->map);
    return NEEDLE_OK;
}

void needle__zone_builder_release(needle__zone_builder *b)
{
    free(b->zones);
    needle__buf_release(&b->map);
}
