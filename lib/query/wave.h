/* The ranges that the next units need, planned ahead and fetched together. Bytes that decoding finds missing
 * are added, and fetched in one more round. */
#ifndef NEEDLE_QUERY_WAVE_H
#define NEEDLE_QUERY_WAVE_H

#include <needle/query.h>

#include "parquet/map/mapped_file.h"
#include "parquet/page/window.h"
#include "query/pins.h"

struct needle__unit;

typedef struct {
    const struct needle__unit *unit; /* the first that needs it */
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
    size_t end_unit;
    needle__byte_ranges held; /* by file and offset */
    needle__byte_ranges wanted;
    needle__pins pins;
    needle__arena arena;                      /* the public forms of `wanted` */
    needle_range *ranges;                     /* NULL until they have been handed out */
    needle__fetched_dictionary *dictionaries; /* to put in the cache whole, since they were fetched whole */
    size_t dictionary_count;
    size_t dictionary_capacity;
} needle__read_wave;

/* What is left to later, dependent reads when the goal is fewest bytes: an estimate. */
typedef struct {
    uint64_t bytes;
    uint64_t reads;
} needle__deferred_reads;

/* Whether a unit is read in one round, dictionaries and all. */
bool needle__read_wave_at_once(const needle_query *q, const struct needle__unit *unit);

/* Appends the ranges of a unit, as if the cache were `cache`. `deferred` may be NULL. */
needle_status needle__read_wave_ranges(needle_query *q, const struct needle__unit *unit, needle__cache *cache,
                                       needle__byte_ranges *out, needle__deferred_reads *deferred,
                                       needle_error *err);

/* Sorts by file and offset, and joins those that touch, or are near where that saves a request. */
void needle__read_wave_merge(const needle_query *q, needle__byte_ranges *ranges);

/* Drops the last wave, and plans one from the query's next unit on. */
needle_status needle__read_wave_plan(needle_query *q, needle_error *err);

/* Gives the wanted ranges their buffers and public form. */
needle_status needle__read_wave_hand_out(needle_query *q, needle_error *err);

/* Each moves the wanted ranges to those held: after reading them, or after the caller has. */
needle_status needle__read_wave_fetch(needle_query *q, needle_error *err);
needle_status needle__read_wave_accept(needle_query *q, const needle__traffic *traffic, needle_error *err);

needle__page_input *needle__read_wave_input(needle_query *q, const struct needle__unit *unit);
void needle__read_wave_release(needle__read_wave *wave);

#endif
