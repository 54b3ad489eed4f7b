/* A query's time bounds, and the place of a time in its order. */
#ifndef NEEDLE_QUERY_BOUNDS_H
#define NEEDLE_QUERY_BOUNDS_H

#include "parquet/map/zones.h"
#include "query/query_internal.h"

/* Reads `since`, `until` and `untils`, once the query has its answers and its filter. What the filter
 * demands of the time column becomes a bound too. */
needle_status needle__bounds_read(needle_query *q, needle_error *err);

/* Whether rows with times within these milliseconds may pass the time bounds of any key. */
bool needle__query_may_match(const needle_query *q, int64_t min_ms, int64_t max_ms);

/* Whether some or all of the rows with such times pass an answer's time bounds. */
bool needle__bounds_pass_some(const needle_query *q, const needle__answer *answer, needle__time_bounds times);
bool needle__bounds_pass_all(const needle_query *q, const needle__answer *answer, needle__time_bounds times);

static inline needle__time_bounds needle__hit_times(const needle__hit *hit)
{
    return (needle__time_bounds){hit->min_ms, hit->max_ms, hit->null_times};
}

/* Whether the index alone shows that all rows of a hit pass the time bounds and the filter. */
static inline bool needle__query_all_match(const needle_query *q, const needle__answer *answer,
                                           const needle__hit *hit)
{
    return !needle__query_filters(q, hit) && needle__bounds_pass_all(q, answer, needle__hit_times(hit));
}

static inline needle__row_time needle__time_of_row(const needle_query *q, const needle__column *times,
                                                   size_t row)
{
    if (!times || needle__column_is_null(times, row))
        return (needle__row_time){.null = true};
    int64_t time = needle__column_int(times, row);
    __int128 units = times->field->type == NEEDLE__UINT ? (__int128)(uint64_t)time : time;
    return (needle__row_time){.ns = units * q->unit_ns};
}

/* Whether a time passes an answer's bounds. A query without bounds passes every time. */
static inline bool needle__bounds_pass(const needle_query *q, const needle__answer *answer,
                                       needle__row_time time)
{
    if (!answer->bounded)
        return true;
    return !time.null && time.ns >= q->since_ns && time.ns <= answer->until_ns;
}

/* Compares two times in the query's order, in which nulls come last. */
static inline int needle__time_order(const needle_query *q, needle__row_time a, needle__row_time b)
{
    if (a.null || b.null)
        return a.null - b.null;
    int rising = (a.ns > b.ns) - (a.ns < b.ns);
    return q->options.order == NEEDLE_ORDER_DESC ? -rising : rising;
}

/* A place is a number that rises in the query's order. The times of one millisecond share a place, and nulls
 * have the last. */
static inline int64_t needle__place_of_ms(const needle_query *q, int64_t ms)
{
    return q->options.order == NEEDLE_ORDER_DESC ? ~ms : ms;
}

int64_t needle__place_of_time(const needle_query *q, needle__row_time time);

#endif
