/* Planning and fetching waves. A wave is the byte ranges that the next units need, which are planned ahead
 * and read together. If decoding finds that bytes are missing, they are added to the wave and fetched in
 * one more round. */
#ifndef NEEDLE_QUERY_WAVE_H
#define NEEDLE_QUERY_WAVE_H

#include "query/query_internal.h"

/* An estimate of the reads that are left until decoding shows that they are needed, when the goal is
 * fewest bytes. */
typedef struct {
    uint64_t bytes;
    uint64_t reads;
} needle__deferred_reads;

/* Whether all bytes of a unit are fetched in one round, whole dictionaries included. */
bool needle__read_wave_at_once(const needle_query *q, const needle__unit *unit);

/* Appends the byte ranges that a unit needs, except the blocks that are in `cache`. `cache` and `deferred`
 * may be NULL. */
needle_status needle__read_wave_ranges(needle_query *q, const needle__unit *unit, needle__cache *cache,
                                       needle__byte_ranges *out, needle__deferred_reads *deferred,
                                       needle_error *err);

/* Sorts byte ranges by file and offset. It joins ranges that touch, and also near ranges where that saves
 * a request. */
void needle__read_wave_merge(const needle_query *q, needle__byte_ranges *ranges);

/* Drops the last wave, and plans a new wave from the query's next unit on. */
needle_status needle__read_wave_plan(needle_query *q, needle_error *err);

/* Allocates buffers for the wanted ranges, and describes the ranges in their public form. */
needle_status needle__read_wave_hand_out(needle_query *q, needle_error *err);

/* Both move the wanted ranges to the held ranges. The first reads them from the store, and the second is
 * for ranges that the caller has filled. */
needle_status needle__read_wave_fetch(needle_query *q, needle_error *err);
needle_status needle__read_wave_accept(needle_query *q, const needle__traffic *traffic, needle_error *err);

/* The input through which a unit's pages are read from the held ranges. It adds missing bytes to the
 * wanted ranges. */
needle__page_input *needle__read_wave_input(needle_query *q, const needle__unit *unit);
void needle__read_wave_release(needle__read_wave *wave);

#endif
