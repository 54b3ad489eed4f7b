/* Reporting what a query would read for each key, without reading it. */
#include "base/json.h"
#include "base/memory.h"
#include "query/query.h"
#include "query/report.h"
#include "query/wave.h"

static void write_ranges(const needle__byte_ranges *ranges, needle__deferred_reads deferred, needle__buf *out)
{
    uint64_t bytes = deferred.bytes;
    needle__json_open(out, "ranges", '[');
    for (const needle__byte_range *range = ranges->items; range && range < ranges->items + ranges->count;
         range++) {
        needle__json_open(out, NULL, '{');
        needle__report_file("file", range->unit->hit->file.uri, out);
        needle__json_uint(out, "offset", range->offset);
        needle__json_uint(out, "length", range->size);
        needle__json_close(out, '}');
        bytes += range->size;
    }
    needle__json_close(out, ']');
    needle__json_uint(out, "estimated_bytes", bytes);
    needle__json_uint(out, "estimated_range_gets", ranges->count + deferred.reads);
    needle__json_uint(out, "dependent_bytes", deferred.bytes);
}

/* Moves *next past the answer's units. */
static needle_status explain_answer(needle_query *q, const needle__answer *answer, size_t *next,
                                    needle__byte_ranges *ranges, needle__buf *out, needle_error *err)
{
    needle__deferred_reads deferred = {0};
    uint64_t rows = 0, included = 0;
    ranges->count = 0;
    needle__report_head(q, answer, out);
    needle__json_open(out, "files", '[');
    for (const needle__hit *last = NULL; *next < q->unit_count && q->units[*next].answer == answer; ++*next) {
        const needle__unit *unit = &q->units[*next];
        if (!last || unit->hit->file.uri != last->file.uri)
            needle__report_file(NULL, unit->hit->file.uri, out);
        last = unit->hit;
        rows += unit->rows;
        included += unit->hit->origin ? unit->rows : 0;
        NEEDLE__TRY(needle__read_wave_ranges(q, unit, NULL, ranges, &deferred, err));
    }
    needle__json_close(out, ']');
    needle__json_uint(out, "rows_decoded", rows);
    needle__json_uint(out, "rows_included", included);
    needle__read_wave_merge(q, ranges);
    write_ranges(ranges, deferred, out);
    needle__json_close(out, '}');
    return NEEDLE_OK;
}

needle_status needle_query_explain(needle_query *q, char **report, needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__TRY(needle__query_enter(q, err));
    if (needle__query_has(q, NEEDLE_QUERY_HIDE_PATHS))
        return needle__fail(err, NEEDLE_EFORBIDDEN,
                            "an explanation names files, which this caller may not see");
    if (q->provider.derive)
        return needle__fail(err, NEEDLE_EINVAL, "a view's rows are computed, so it has no ranges to explain");
    if (q->started)
        return needle__fail(err, NEEDLE_EINVAL, "a query can be explained only before it decodes");

    needle__buf json = {0};
    needle__byte_ranges ranges = {0};
    needle_status st = NEEDLE_OK;
    needle__report_begin(q, &json);
    for (size_t i = 0, next = 0; st == NEEDLE_OK && i < q->answer_count; i++)
        st = explain_answer(q, &q->answers[i], &next, &ranges, &json, &q->failure);
    needle__report_end(q, &json);
    free(ranges.items);
    return needle__report_finish(q, st, &json, report, err);
}
