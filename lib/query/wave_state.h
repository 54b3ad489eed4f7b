/* What a query holds of its current wave: the byte ranges that it has fetched, and those that it still
 * wants. wave.h has the functions. */
#ifndef NEEDLE_QUERY_WAVE_STATE_H
#define NEEDLE_QUERY_WAVE_STATE_H

#include <needle/query.h>

#include "parquet/map/mapped_file.h"
#include "parquet/page/window.h"
#include "query/pins.h"

struct needle__unit;

typedef struct {
    const struct needle__unit *unit; /* the first unit that needs the range */
    uint64_t offset;
    uint64_t size;
    uint8_t *data;
} needle__byte_range;

typedef struct {
    needle__byte_range *items;
    size_t count;
    size_t capacity;
} needle__byte_ranges;

typedef struct {
    const struct needle__unit *unit;
    needle__page_ref ref;
} needle__fetched_dictionary;

typedef struct {
    needle__page_input input; /* first, so that it can be cast; serves `unit` */
    const struct needle__unit *unit;
    size_t end_unit;          /* the first unit after those of the wave */
    needle__byte_ranges held; /* fetched, and sorted by file and offset */
    needle__byte_ranges wanted;
    needle__pins pins;
    needle__arena arena;                      /* the public forms of `wanted` */
    needle_range *ranges;                     /* NULL until they have been handed out */
    needle__fetched_dictionary *dictionaries; /* to put in the cache whole, since they were fetched whole */
    size_t dictionary_count;
    size_t dictionary_capacity;
} needle__read_wave;

#endif
