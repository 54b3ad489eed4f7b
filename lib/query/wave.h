/* The ranges that the next units need, planned ahead and fetched together. Bytes that decoding finds missing
 * are added, and fetched in one more round. */
#ifndef NEEDLE_QUERY_WAVE_H
#define NEEDLE_QUERY_WAVE_H
#include "query/query_internal.h"

/* What is left to later, dependent reads when the goal is fewest bytes: an estimate. */
typedef struct {
    uint64_t bytes;
    uint64_t reads;
} needle__deferred_reads;

/* Whether a unit is read in one round, dictionaries and all. */
bool needle__read_wave_at_once(const needle_query *q, const needle__unit *unit);

/* Appends the ranges of a unit, as if the cache were `cache`. `deferred` may be NULL. */
needle_status needle__read_wave_ranges(needle_query *q, const needle__unit *unit, needle__cache *cache,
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

needle__page_input *needle__read_wave_input(needle_query *q, const needle__unit *unit);
void needle__read_wave_release(needle__read_wave *wave);

#endif
