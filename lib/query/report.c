/* The JSON object of a query. */
#include "query/report.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "query/query.h"
#include "query/recount.h"
#include "query/select/paging.h"
#include "store/uri.h"

static bool is_list(const needle_query *q)
{
    return q->answer_count != 1 || needle__query_has(q, NEEDLE_QUERY_RESULT_LIST);
}

static void append_uri(const char *uri, needle__buf *out)
{
    if (strncmp(uri, "http", 4) == 0)
        needle__buf_text(out, needle__uri_show(uri).text);
    else
        needle__buf_text(out, uri);
}

void needle__report_file(const char *name, const char *uri, needle__buf *out)
{
    needle__json_text(out, name, strncmp(uri, "http", 4) == 0 ? needle__uri_show(uri).text : uri);
}

void needle__report_begin(const needle_query *q, needle__buf *out)
{
    if (is_list(q))
        needle__buf_text(out, "{\"results\":[");
}

void needle__report_end(const needle_query *q, needle__buf *out)
{
    if (is_list(q))
        needle__buf_text(out, "]}");
}

void needle__report_head(const needle_query *q, const needle__answer *answer, needle__buf *out)
{
    needle__buf_text(out, answer == q->answers ? "{\"key\":" : ",{\"key\":");
    if (answer->text.data)
        needle__json_quote(out, answer->text.data, answer->text.size);
    else
        needle__buf_text(out, "null");
}

/* Each file's values go into `objects` as JSON, and into `line` as name=value pairs. */
typedef struct {
    needle__buf *objects;
    needle__buf line;
    const needle__covering_source *quoted; /* NULL unless 64-bit integers are to be strings */
} covering_writer;

/* Whether a covering value is a sum of integers, or the minimum or maximum of 64-bit integers. */
static bool is_int64(const needle__covering_source *source, const char *name)
{
    for (size_t i = 0; source->settings && i < source->settings->aggregate_count; i++) {
        const needle__aggregate *aggregate = &source->settings->aggregates[i];
        if (strcmp(aggregate->name, name) != 0 || aggregate->kind == NEEDLE__AGGREGATE_COUNT)
            continue;
        const needle__field *field = source->paths[aggregate->column].field;
        return field && (field->type == NEEDLE__INT || field->type == NEEDLE__UINT) &&
               (aggregate->kind == NEEDLE__AGGREGATE_SUM || field->width == sizeof(int64_t));
    }
    return false;
}

static void write_value(void *context, const char *name, needle_text json)
{
    covering_writer *w = context;
    size_t quote = json.size >= 2 && json.data[0] == '"' && !memchr(json.data, '\\', json.size) &&
                   !memchr(json.data, ' ', json.size);
    needle__json_next(w->objects, name);
    bool is_number = json.data[0] != '"' && json.data[0] != 'n';
    if (w->quoted && is_number && is_int64(w->quoted, name))
        needle__json_quote(w->objects, json.data, json.size);
    else
        needle__buf_append(w->objects, json.data, json.size);
    if (w->line.size > 0)
        needle__buf_byte(&w->line, ' ');
    needle__buf_text(&w->line, name);
    needle__buf_byte(&w->line, '=');
    needle__buf_append(&w->line, json.data + quote, json.size - 2 * quote);
}

static needle_status write_covering(const needle_query *q, const needle__answer *answer, bool int64_as_string,
                                    needle__buf *out, needle_error *err)
{
    covering_writer w = {.objects = out, .quoted = int64_as_string ? &q->provider.aggregates : NULL};
    needle__buf lines = {0};
    needle_status st = NEEDLE_OK;
    needle__buf_text(out, ",\"covering_values\":[");
    for (size_t i = 0; st == NEEDLE_OK && i < answer->hits.count; i++) {
        needle__hit hit = needle__recount_hit(q, answer, i);
        if (hit.rows == 0)
            continue;
        w.line.size = 0;
        needle__json_open(out, NULL, '{');
        if (!needle__query_has(q, NEEDLE_QUERY_HIDE_PATHS)) {
            needle__report_file("file", needle__hit_origin(&hit)->file.uri, out);
            needle__buf_text(&w.line, "file=");
            append_uri(needle__hit_origin(&hit)->file.uri, &w.line);
        }
        st = q->provider.covering(q->provider.self, &hit, write_value, &w, err);
        needle__json_close(out, '}');
        needle__json_next(&lines, NULL);
        needle__json_quote(&lines, w.line.data, w.line.size);
    }
    needle__buf_text(out, "],\"covering\":[");
    needle__buf_append(out, lines.data, lines.size);
    needle__json_close(out, ']');
    if (needle__recount_withheld(q, answer))
        needle__json_bool(out, "covering_omitted", true);
    out->failed |= lines.failed || w.line.failed;
    needle__buf_release(&lines);
    needle__buf_release(&w.line);
    return st;
}

/* `cost` has what one answer, or all of them, returned and read. */
static void write_outcome(const needle_query *q, const needle__answer *cost, needle__traffic index,
                          needle__buf *out)
{
    needle__json_next(out, "as_of");
    needle__buf_text(out, q->provider.table->as_of);
    needle__json_bool(out, "truncated", cost->truncated);
    needle__json_open(out, "timings", '{');
    needle__json_thousandths(out, "total_ms", (needle__monotonic_ns() - q->started_ns) / 1000);
    needle__json_close(out, '}');
    needle__json_open(out, "totals", '{');
    needle__json_uint(out, "rows", cost->rows);
    needle__json_uint(out, "files_touched", cost->files_touched);
    needle__json_uint(out, "bytes_ranged", cost->traffic.bytes + index.bytes);
    needle__json_uint(out, "requests", cost->traffic.requests + index.requests);
    needle__json_uint(out, "index_bytes", index.bytes);
    needle__json_uint(out, "index_requests", index.requests);
    needle__json_uint(out, "cache_hits", cost->traffic.cache_hits);
    needle__json_uint(out, "row_cache_hits", cost->traffic.row_cache_hits);
    needle__json_uint(out, "row_cache_misses", cost->traffic.row_cache_misses);
    needle__json_close(out, '}');
}

needle_status needle__report_tail(needle_query *q, needle__answer *answer, bool int64_as_string,
                                  needle__buf *out, needle_error *err)
{
    if (!needle__query_has(q, NEEDLE_QUERY_NO_FILE_LISTS)) {
        NEEDLE__TRY(needle__recount_finish(q, answer, err));
        NEEDLE__TRY(write_covering(q, answer, int64_as_string, out, err));
    }
    write_outcome(q, answer, answer == q->answers ? q->index_traffic : (needle__traffic){0}, out);
    needle__paging_report(q, answer, 1, out);
    needle__json_close(out, '}');
    return needle__buf_status(out, err);
}

void needle__report_end_with_sums(const needle_query *q, needle__buf *out)
{
    if (!is_list(q))
        return;
    needle__answer sum = {0};
    for (const needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        sum.rows += answer->rows;
        sum.files_touched += answer->files_touched;
        sum.truncated |= answer->truncated;
        needle__traffic_add(&sum.traffic, &answer->traffic);
    }
    needle__json_close(out, ']');
    write_outcome(q, &sum, q->index_traffic, out);
    if (q->ended)
        needle__paging_report(q, q->answers, q->answer_count, out);
    needle__json_close(out, '}');
}

static needle_status write_report(needle_query *q, needle__buf *out, needle_error *err)
{
    needle__report_begin(q, out);
    for (needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        needle__report_head(q, answer, out);
        NEEDLE__TRY(needle__report_tail(q, answer, false, out, err));
    }
    needle__report_end_with_sums(q, out);
    return NEEDLE_OK;
}

needle_status needle__report_finish(needle_query *q, needle_status st, needle__buf *json, char **report,
                                    needle_error *err)
{
    if (st == NEEDLE_OK)
        st = needle__buf_finish(json, report, &q->failure);
    needle__buf_release(json);
    return needle__query_leave(q, st, err);
}

needle_status needle_query_report(needle_query *q, char **report, needle_error *err)
{
    needle__buf json = {0};
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__TRY(needle__query_enter(q, err));
    return needle__report_finish(q, write_report(q, &json, &q->failure), &json, report, err);
}

needle_status needle_query_truncated(needle_query *q, int *truncated, needle_error *err)
{
    NEEDLE__REQUIRE(truncated, err);
    *truncated = 0;
    NEEDLE__TRY(needle__query_enter(q, err));
    for (size_t i = 0; i < q->answer_count; i++)
        *truncated |= q->answers[i].truncated;
    return NEEDLE_OK;
}
