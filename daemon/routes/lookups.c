#include "routes/lookups.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <needle/query.h>
#include <needle/table.h>

#include "base/memory.h"
#include "http/params.h"
#include "routes/admission.h"
#include "support/threads.h"
#include "support/words.h"

enum {
    TABLE,
    NAMESPACE,
    KEYS,
    COLUMNS,
    OFFSET,
    LIMIT,
    SINCE,
    UNTIL,
    WHERE,
    AFTER,
    POSITION_COLUMN,
    KEEP_MISSING,
    ORDER,
    COVERING_ONLY,
    MIN_COUNT,
    DIMENSION,
    PREFIX,
    RANGE_START,
    RANGE_END,
    VERIFY,
    THREADS,
    FILE_LISTS,
    INT64_AS_STRING,
    SLOT_COUNT
};

enum { HEADER_CURSOR_BYTES = 8000 }; /* proxies and clients refuse a longer header */

static const param lookup_params[] = {
    {"key", PARAM_KEY, KEYS},
    {"keys", PARAM_KEYS, KEYS},
    {"table", PARAM_TEXT, TABLE},
    {"namespace", PARAM_WHOSE, NAMESPACE},
    {"columns", PARAM_NAMES, COLUMNS},
    {"offset", PARAM_COUNT, OFFSET},
    {"limit", PARAM_COUNT, LIMIT},
    {"since", PARAM_TEXT, SINCE},
    {"since_ms", PARAM_INTEGER, SINCE},
    {"until", PARAM_BOUNDS, UNTIL},
    {"until_ms", PARAM_INTEGER, UNTIL},
    {"where", PARAM_TEXT, WHERE},
    {"after", PARAM_TEXT, AFTER},
    {"position_column", PARAM_TEXT, POSITION_COLUMN},
    {"keep_missing", PARAM_FLAG, KEEP_MISSING},
    {"order", PARAM_TEXT, ORDER},
    {"covering_only", PARAM_FLAG, COVERING_ONLY},
    {"min_count", PARAM_COUNT, MIN_COUNT},
    {"min_listens", PARAM_COUNT, MIN_COUNT},
    {"dimension", PARAM_TEXT, DIMENSION},
    {"prefix", PARAM_FLAG, PREFIX},
    {"range_start", PARAM_TEXT, RANGE_START},
    {"range_end", PARAM_TEXT, RANGE_END},
    {"verify", PARAM_FLAG, VERIFY},
    {"threads", PARAM_COUNT, THREADS},
    {"file_lists", PARAM_FLAG, FILE_LISTS},
    {"int64_as_string", PARAM_FLAG, INT64_AS_STRING},
    {0},
};

static const param stats_params[] = {{"table", PARAM_TEXT, TABLE}, {0}};

/* A request as the library takes it. Everything borrows from `values`. */
typedef struct {
    param_value values[SLOT_COUNT];
    served_index *table; /* NULL: one of the lake */
    needle_text *keys;
    size_t key_count;
    const char **columns;
    const char **untils;
    needle_hooks hooks;
    needle_query_options options;
} lookup;

typedef needle_status (*answer_fn)(request *req, const lookup *look, needle_query *query, needle_error *err);

bool choose_table(request *req, const char *name, needle_action action, served_index **index)
{
    index_set *all = req->service->indexes;
    const char *meant = name ? name : indexes_default_name(all);
    needle_error err;
    *index = indexes_find(all, meant);
    if (!*index && !name)
        return reply_bad_request(req, "%s tables are served; choose one with \"table\"",
                                 req->service->lake ? "a lake's" : "several");
    if (needle_scope_check(req->scope, action, meant, &err) != NEEDLE_OK)
        return reply_failure(req, &err);
    if (!*index && !req->service->lake)
        return reply_error(req, 404, "not_found", "no table is called \"%.100s\"", name);
    snprintf(req->table, sizeof req->table, "%s", meant);
    if (*index && !served_index_handle(*index))
        return reply_error(req, 503, "unavailable", "the index has not been built yet");
    return true;
}

static bool read_lists(request *req, lookup *look)
{
    const json_t *keys = look->values[KEYS].items, *columns = look->values[COLUMNS].items;
    uint64_t max_keys = req->service->settings->max_keys;
    look->key_count = json_array_size(keys);
    look->options.column_count = json_array_size(columns);
    if (look->key_count > max_keys)
        return reply_error(req, 413, needle_status_name(NEEDLE_ELIMIT),
                           "the request has %zu keys, and the limit is %" PRIu64, look->key_count, max_keys);
    if (!look->values[KEYS].name && !look->values[RANGE_START].name && !look->values[RANGE_END].name)
        return reply_bad_request(req, "give \"key\", \"keys\", or \"dimension\" with a range");

    look->keys = calloc(look->key_count + 1, sizeof *look->keys);
    look->columns = calloc(look->options.column_count + 1, sizeof *look->columns);
    if (!look->keys || !look->columns)
        return reply_no_memory(req);
    for (size_t i = 0; i < look->key_count; i++) {
        const json_t *key = json_array_get(keys, i);
        look->keys[i] = (needle_text){json_string_value(key), json_string_length(key)};
    }
    for (size_t i = 0; i < look->options.column_count; i++)
        look->columns[i] = json_string_value(json_array_get(columns, i));
    look->options.columns = look->columns;
    return true;
}

/* 0 sets no bound. */
static uint64_t fewer_threads(uint64_t asked, uint64_t allowed)
{
    return asked > 0 && (allowed == 0 || asked < allowed) ? asked : allowed;
}

static bool read_untils(request *req, lookup *look)
{
    const param_value *until = &look->values[UNTIL];
    if (until->count == 0)
        return true;
    if (json_array_size(until->items) != look->key_count)
        return reply_bad_request(req, "\"until\" has %zu time(s) for %zu key(s); it needs one for each key",
                                 json_array_size(until->items), look->key_count);
    look->untils = calloc(look->key_count + 1, sizeof *look->untils);
    if (!look->untils)
        return reply_no_memory(req);
    for (size_t i = 0; i < look->key_count; i++)
        look->untils[i] = json_string_value(json_array_get(until->items, i));
    look->options.untils = look->untils;
    return true;
}

static bool read_options(request *req, lookup *look, uint64_t flags)
{
    const param_value *values = look->values;
    const char *order = values[ORDER].text;
    if (order && strcmp(order, "asc") != 0 && strcmp(order, "desc") != 0)
        return reply_bad_request(req, "\"order\" must be asc or desc");

    look->hooks = request_hooks(req);
    look->options = (needle_query_options){
        .struct_size = sizeof look->options,
        .since = values[SINCE].text,
        .until = values[UNTIL].text,
        .where = values[WHERE].text,
        .after = values[AFTER].text,
        .offset = values[OFFSET].count,
        .limit = values[LIMIT].count,
        .max_rows = req->service->settings->max_limit,
        .min_count = values[MIN_COUNT].count,
        .dimension = values[DIMENSION].text,
        .range_start = values[RANGE_START].text,
        .range_end = values[RANGE_END].text,
        .flags = flags | (values[LIMIT].name ? NEEDLE_QUERY_HAS_LIMIT : 0) |
                 (values[PREFIX].count ? NEEDLE_QUERY_PREFIX : 0) |
                 (values[COVERING_ONLY].count ? NEEDLE_QUERY_COVERING_ONLY : 0) |
                 (values[FILE_LISTS].name && !values[FILE_LISTS].count ? NEEDLE_QUERY_NO_FILE_LISTS : 0) |
                 (values[VERIFY].name && !values[VERIFY].count ? NEEDLE_QUERY_NO_VERIFY : 0),
        .timeout_ms = req->service->settings->query_timeout_ms,
        .threads = fewer_threads(values[THREADS].count, req->service->settings->threads),
        .hooks = &look->hooks,
        .scope = req->scope,
        .table = look->table ? served_index_name(look->table) : values[TABLE].text,
        .namespace_id = param_text(&values[NAMESPACE]),
    };
    look->options.position_column = values[POSITION_COLUMN].text;
    if (values[KEEP_MISSING].count)
        look->options.flags |= NEEDLE_QUERY_KEEP_MISSING;
    if (order)
        look->options.order = *order == 'a' ? NEEDLE_ORDER_ASC : NEEDLE_ORDER_DESC;
    return true;
}

static needle_status attempt(request *req, const lookup *look, answer_fn answer, needle_error *err)
{
    needle_query *query;
    needle_status st = look->table ? needle_index_lookup(served_index_handle(look->table), look->keys,
                                                         look->key_count, &look->options, &query, err)
                                   : needle_lake_lookup(req->service->lake, look->keys, look->key_count,
                                                        &look->options, &query, err);
    if (st == NEEDLE_OK)
        st = answer(req, look, query, err);
    needle_query_close(query);
    return st;
}

/* A writer may replace a lake file and publish between two polls. That is no reason to fail a request. */
static void run(request *req, lookup *look, answer_fn answer)
{
    needle_error err;
    needle_status st;
    for (uint64_t deadline_ms = clock_ms() + look->options.timeout_ms;;) {
        uint64_t generation = look->table ? served_index_generation(look->table) : 0;
        st = attempt(req, look, answer, &err);
        if (!look->table || (st != NEEDLE_ESTALE && st != NEEDLE_ENOTFOUND))
            break;
        reply_clear(req);
        admission_pause(req);
        bool moved = served_index_catch_up(look->table, generation, deadline_ms, &look->hooks);
        admission_resume(req);
        if (!moved)
            break;
        look->options.timeout_ms = clock_ms_until(deadline_ms);
    }
    if (st != NEEDLE_OK)
        (look->table ? reply_failure : reply_lake_failure)(req, &err);
}

static void serve(request *req, needle_action action, uint64_t flags, answer_fn answer)
{
    lookup look = {0};
    if (params_read(req, lookup_params, look.values) &&
        choose_table(req, look.values[TABLE].text, action, &look.table) && read_options(req, &look, flags) &&
        read_lists(req, &look) && read_untils(req, &look)) {
        admission_count_keys(req, look.key_count);
        run(req, &look, answer);
    }
    free(look.keys);
    free(look.columns);
    free(look.untils);
    params_release(look.values, SLOT_COUNT);
}

/* An Arrow stream has no place for what the JSON reply says beside its rows. */
static needle_status note_truncation(request *req, needle_query *query, needle_error *err)
{
    int truncated;
    NEEDLE__TRY(needle_query_truncated(query, &truncated, err));
    reply_header(req, "X-Needle-Truncated", truncated ? "true" : "false");
    if (truncated)
        NEEDLE__TRY(needle_query_cursor(query, &req->cursor, err));
    if (req->cursor && strlen(req->cursor) <= HEADER_CURSOR_BYTES)
        reply_header(req, "X-Needle-Next", req->cursor);
    return NEEDLE_OK;
}

static needle_status write_covering(needle_query *query, const needle_output *output, needle_error *err)
{
    struct ArrowArrayStream values;
    NEEDLE__TRY(needle_query_covering(query, &values, err));
    return needle_stream_write(&values, output, err);
}

static needle_status answer_rows(request *req, const lookup *look, needle_query *query, needle_error *err)
{
    bool arrow = request_wants_arrow(req);
    needle_output output = {.struct_size = sizeof output,
                            .write = reply_write,
                            .context = req,
                            .format = arrow ? NEEDLE_FORMAT_ARROW : NEEDLE_FORMAT_JSON,
                            .flags = look->values[INT64_AS_STRING].count ? NEEDLE_OUTPUT_INT64_AS_STRING : 0};
    bool covering = arrow && (look->options.flags & NEEDLE_QUERY_COVERING_ONLY);
    needle_status st =
        covering ? write_covering(query, &output, err) : needle_query_write(query, &output, err);
    if (st != NEEDLE_OK || !arrow)
        return st;
    req->content_type = ARROW_TYPE;
    return note_truncation(req, query, err);
}

static needle_status answer_plan(request *req, const lookup *look, needle_query *query, needle_error *err)
{
    (void)look;
    char *report;
    needle_status st = needle_query_explain(query, &report, err);
    if (st == NEEDLE_OK)
        reply_report(req, report);
    return st;
}

void serve_query(request *req)
{
    serve(req, NEEDLE_ACTION_READ, NEEDLE_QUERY_READ_AHEAD, answer_rows);
}

void serve_query_many(request *req)
{
    serve(req, NEEDLE_ACTION_READ, NEEDLE_QUERY_RESULT_LIST, answer_rows);
}

void serve_explain(request *req)
{
    serve(req, NEEDLE_ACTION_INSPECT, 0, answer_plan);
}

void serve_stats(request *req)
{
    param_value values[TABLE + 1] = {0};
    served_index *index;
    if (params_read(req, stats_params, values) &&
        choose_table(req, values[TABLE].text, NEEDLE_ACTION_INSPECT, &index)) {
        char *report;
        needle_error err;
        needle_status st = index
                               ? needle_index_stats(served_index_handle(index), &report, &err)
                               : needle_table_describe(req->service->lake, values[TABLE].text, &report, &err);
        if (st == NEEDLE_OK)
            reply_report(req, report);
        else
            (index ? reply_failure : reply_lake_failure)(req, &err);
    }
    params_release(values, NEEDLE__COUNT(values));
}
