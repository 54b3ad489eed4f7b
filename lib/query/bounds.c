#include "query/bounds.h"

#include "base/memory.h"
#include "column/text.h"
#include "expr/interval.h"

enum { NS_PER_MS = 1000000 };

static const __int128 endless_ns = (__int128)1 << 120;

static bool has_untils(const needle_query *q)
{
    for (size_t i = 0; q->options.untils && i < q->answer_count && q->answers[i].text.data; i++) {
        if (q->options.untils[i])
            return true;
    }
    return false;
}

static needle_status read_own_until(const needle_query *q, size_t number, needle_error *err)
{
    needle__answer *answer = &q->answers[number];
    __int128 own_ns;
    needle_status st = needle__text_parse_bound(q->options.untils[number], true, &own_ns, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "the time of key %zu", number + 1);
    answer->bounded = true;
    answer->until_ns = NEEDLE__MIN(answer->until_ns, own_ns);
    return NEEDLE_OK;
}

static needle_status read_common_bounds(const needle_query *q, needle__time_interval *out, needle_error *err)
{
    const needle_query_options *o = &q->options;
    if (o->since)
        NEEDLE__TRY(needle__text_parse_bound(o->since, false, &out->low_ns, err));
    if (o->until)
        NEEDLE__TRY(needle__text_parse_bound(o->until, true, &out->high_ns, err));
    if (q->filter && !q->provider.is_view)
        *out = needle__expr_interval(q->filter, q->provider.table->time, q->unit_ns, *out);
    return NEEDLE_OK;
}

needle_status needle__bounds_read(needle_query *q, needle_error *err)
{
    const needle_query_options *o = &q->options;
    const needle__table *table = q->provider.table;
    bool by_key = has_untils(q);
    bool timed = o->since || o->until || by_key || o->order != NEEDLE_ORDER_STORED;
    if (!timed && !(q->filter && table->time))
        return NEEDLE_OK;
    if (!table->time)
        return needle__fail(err, NEEDLE_EINVAL,
                            "time bounds and ordering need a time column, and this table has none; one is "
                            "named when the index or table is created");
    q->unit_ns = table->time_unit_ns ? table->time_unit_ns : needle__time_unit_ns(table->time->field);
    needle__time_interval common = {-endless_ns, endless_ns};
    NEEDLE__TRY(read_common_bounds(q, &common, err));
    bool all = o->since || o->until || common.low_ns > -endless_ns || common.high_ns < endless_ns;
    q->bounded = all || by_key;
    q->since_ns = common.low_ns;
    q->until_ns = -endless_ns;

    q->all_bounded = true;
    for (size_t i = 0; i < q->answer_count; i++) {
        needle__answer *answer = &q->answers[i];
        answer->bounded = all;
        answer->until_ns = common.high_ns;
        if (by_key && o->untils[i])
            NEEDLE__TRY(read_own_until(q, i, err));
        q->until_ns = NEEDLE__MAX(q->until_ns, answer->until_ns);
        q->all_bounded &= answer->bounded;
    }
    return NEEDLE_OK;
}

static __int128 earliest_ns(int64_t ms)
{
    return ms == INT64_MIN ? -endless_ns : (__int128)ms * NS_PER_MS;
}

static __int128 latest_ns(int64_t ms)
{
    return ms == INT64_MAX ? endless_ns : (__int128)ms * NS_PER_MS + NS_PER_MS - 1;
}

static bool overlaps(int64_t min_ms, int64_t max_ms, __int128 since_ns, __int128 until_ns)
{
    return min_ms <= max_ms && earliest_ns(min_ms) <= until_ns && latest_ns(max_ms) >= since_ns;
}

bool needle__query_may_match(const needle_query *q, int64_t min_ms, int64_t max_ms)
{
    return !q->all_bounded || overlaps(min_ms, max_ms, q->since_ns, q->until_ns);
}

bool needle__bounds_pass_some(const needle_query *q, const needle__answer *answer, needle__time_bounds times)
{
    return !answer->bounded || overlaps(times.min_ms, times.max_ms, q->since_ns, answer->until_ns);
}

bool needle__bounds_pass_all(const needle_query *q, const needle__answer *answer, needle__time_bounds times)
{
    return !answer->bounded || (!times.nulls && earliest_ns(times.min_ms) >= q->since_ns &&
                                latest_ns(times.max_ms) <= answer->until_ns);
}

int64_t needle__place_of_time(const needle_query *q, needle__row_time time)
{
    if (time.null)
        return INT64_MAX;
    /* An index counts an unsigned time above INT64_MAX as INT64_MAX. */
    __int128 ns = NEEDLE__MIN(time.ns, (__int128)INT64_MAX * q->unit_ns);
    __int128 ms = ns / NS_PER_MS - (ns % NS_PER_MS < 0);
    return needle__place_of_ms(q, (int64_t)NEEDLE__MAX(NEEDLE__MIN(ms, INT64_MAX), INT64_MIN));
}
