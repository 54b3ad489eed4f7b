#include "routes/sql.h"

#include <poll.h>
#include <stdlib.h>

#include <needle/sql.h>

#include "base/memory.h"
#include "http/params.h"
#include "routes/admission.h"
#include "routes/lookups.h"
#include "support/threads.h"
#include "support/words.h"

enum { SQL, PARAMS, NAMESPACE, KEY, TABLE, ENGINE, FORMAT, INT64_AS_STRING, SLOT_COUNT };
enum { LOOK_EVERY_MS = 20, CLIENT_CLOSED_REQUEST = 499 };

static const param sql_params[] = {
    {"sql", PARAM_TEXT, SQL},
    {"params", PARAM_JSON, PARAMS},
    {"namespace_id", PARAM_WHOSE, NAMESPACE},
    {"namespace", PARAM_WHOSE, NAMESPACE},
    {"key", PARAM_WHOSE, KEY},
    {"table", PARAM_TEXT, TABLE},
    {"engine", PARAM_TEXT, ENGINE},
    {"format", PARAM_TEXT, FORMAT},
    {"int64_as_string", PARAM_FLAG, INT64_AS_STRING},
    {0},
};

/* An engine's threads poll it together. */
typedef struct {
    const request *req;
    needle_hooks usual;
    _Atomic uint64_t next_look_ms;
    atomic_bool client_left;
} watch;

static int is_abandoned(void *context)
{
    watch *w = context;
    uint64_t now = clock_ms();
    if (now >= w->next_look_ms) {
        struct pollfd client = {w->req->socket, POLLRDHUP, 0};
        w->next_look_ms = now + LOOK_EVERY_MS;
        if (poll(&client, 1, 0) > 0)
            w->client_left = true;
    }
    return w->client_left || w->usual.cancelled(w->usual.context);
}

static void log_note(void *context, needle_log_level level, const char *message)
{
    const watch *w = context;
    w->usual.log(w->usual.context, level, message);
}

typedef struct {
    const char *name;
    const char *content_type;
    needle_format format;
    uint32_t flags;
} result_format;

static const result_format formats[] = {
    {"json", "application/json", NEEDLE_FORMAT_JSON, 0},
    {"rows", "application/json", NEEDLE_FORMAT_JSON, NEEDLE_OUTPUT_JSON_ROWS},
    {"arrow", ARROW_TYPE, NEEDLE_FORMAT_ARROW, 0},
    {"csv", CSV_TYPE "; charset=utf-8", NEEDLE_FORMAT_CSV, 0},
    {"parquet", "application/vnd.apache.parquet", NEEDLE_FORMAT_PARQUET, 0},
};

static const char *accepted_format(const request *req)
{
    if (request_wants_csv(req))
        return "csv";
    return request_wants_arrow(req) ? "arrow" : "json";
}

static bool choose_output(request *req, const char *name, needle_output *output)
{
    name = name ? name : accepted_format(req);
    for (const result_format *one = formats; one < formats + NEEDLE__COUNT(formats); one++) {
        if (strcmp(one->name, name) != 0)
            continue;
        *output = (needle_output){sizeof *output, reply_write, req, one->format, one->flags};
        req->content_type = one->content_type;
        return true;
    }
    return reply_bad_request(req, "\"format\" must be json, rows, arrow, csv or parquet");
}

/* *index is NULL for the lake. */
static bool choose_source(request *req, const param_value *values, served_index **index)
{
    *index = NULL;
    if (!values[SQL].name)
        return reply_bad_request(req, "give the statement as \"sql\"");
    if (!values[KEY].name && values[TABLE].name)
        return reply_bad_request(
            req, "\"table\" chooses the index of a \"key\"; name other tables in the statement");
    if (!values[KEY].name)
        return true;
    bool served = req->service->settings->index_count > 0;
    return (!served || choose_table(req, values[TABLE].text, NEEDLE_ACTION_READ, index)) &&
           (*index || reply_bad_request(req, "\"key\" is for an index; in a lake, give \"namespace_id\""));
}

static served_index *served(const request *req, size_t number)
{
    return indexes_find(req->service->indexes, req->service->settings->indexes[number].name);
}

/* A caller that may read every key, and names one key or namespace, may be passing on a statement that it
 * does not trust. That statement gets no index to look other keys up in. */
static bool reaches_indexes(const request *req, const param_value *values)
{
    bool reads_all = false;
    for (size_t i = 0; i < req->service->settings->index_count; i++)
        reads_all |= needle_scope_check(req->scope, NEEDLE_ACTION_INSPECT, served_index_name(served(req, i)),
                                        NULL) == NEEDLE_OK;
    return !reads_all || !(values[KEY].name || values[NAMESPACE].name);
}

static needle_status ask_once(const request *req, const param_value *values, served_index *index,
                              const needle_sql_options *options, needle_sql_result **result,
                              needle_error *err)
{
    needle_text sql = param_text(&values[SQL]);
    if (index)
        return needle_index_sql(served_index_handle(index), param_text(&values[KEY]), sql, options, result,
                                err);
    if (req->service->lake)
        return needle_lake_sql(req->service->lake, sql, options, result, err);
    return needle_sql_run(sql, options, result, err);
}

/* Lists the indexes that are built, and notes the generation of each index. */
static size_t name_indexes(const request *req, needle_sql_index *named, uint64_t *generations)
{
    size_t count = 0;
    for (size_t i = 0; i < req->service->settings->index_count; i++) {
        generations[i] = served_index_generation(served(req, i));
        named[count] =
            (needle_sql_index){served_index_name(served(req, i)), served_index_handle(served(req, i))};
        count += named[count].index != NULL;
    }
    return count;
}

/* A failure does not say which index is stale, so each that the query could reach gets its turn. */
static bool catch_up(const request *req, const served_index *index, const needle_sql_options *options,
                     const uint64_t *generations, uint64_t deadline_ms)
{
    for (bool expected = true; expected && clock_ms() < deadline_ms;) {
        expected = false;
        for (size_t i = 0; i < req->service->settings->index_count; i++) {
            served_index *one = served(req, i);
            if (!served_index_handle(one) || (options->index_count == 0 && one != index))
                continue;
            if (served_index_await(one, generations[i], deadline_ms, &expected))
                return true;
        }
        expected = expected && !options->hooks->cancelled(options->hooks->context);
    }
    return false;
}

/* A query that meets a changed file is tried again whenever an index has moved on since it began. */
static needle_status ask(request *req, const param_value *values, served_index *index,
                         needle_sql_options options, needle_sql_result **result, needle_error *err)
{
    size_t count = req->service->settings->index_count;
    needle_sql_index *named = calloc(count + 1, sizeof *named);
    uint64_t *generations = calloc(count + 1, sizeof *generations);
    uint64_t deadline_ms = clock_ms() + options.timeout_ms;
    needle_status st = NEEDLE_ENOMEM;
    *result = NULL;
    *err = (needle_error){st, "out of memory"};
    while (named && generations) {
        size_t built = name_indexes(req, named, generations);
        options.indexes = named;
        options.index_count = reaches_indexes(req, values) ? built : 0;
        st = ask_once(req, values, index, &options, result, err);
        if (st != NEEDLE_ESTALE && st != NEEDLE_ENOTFOUND)
            break;
        admission_pause(req);
        bool moved = catch_up(req, index, &options, generations, deadline_ms);
        admission_resume(req);
        if (!moved)
            break;
        options.timeout_ms = clock_ms_until(deadline_ms);
    }
    free(named);
    free(generations);
    return st;
}

static void answer(request *req, const param_value *values, served_index *index, const needle_output *output)
{
    const settings *config = req->service->settings;
    watch w = {.req = req, .usual = request_hooks(req), .next_look_ms = clock_ms() + LOOK_EVERY_MS};
    needle_hooks hooks = {
        .struct_size = sizeof hooks, .context = &w, .log = log_note, .cancelled = is_abandoned};
    needle_sql_options options = {
        .struct_size = sizeof options,
        .engine = values[ENGINE].name ? values[ENGINE].text : config->sql_engine,
        .params = values[PARAMS].text,
        .scope = req->scope,
        .namespace_id = param_text(&values[NAMESPACE]),
        .table = index ? served_index_name(index) : NULL,
        .timeout_ms = config->query_timeout_ms,
        .memory_bytes = config->sql_memory_mb << 20,
        .result_bytes = config->sql_result_mb << 20,
        .hooks = &hooks,
    };
    needle_sql_result *result;
    needle_error err;
    needle_status st = ask(req, values, index, options, &result, &err);
    if (st == NEEDLE_OK)
        st = needle_sql_result_write(result, output, &err);
    needle_sql_result_close(result);
    if (st != NEEDLE_OK && w.client_left)
        reply_error(req, CLIENT_CLOSED_REQUEST, needle_status_name(NEEDLE_ECANCELLED), "the client has left");
    else if (st != NEEDLE_OK)
        reply_failure(req, &err);
}

void serve_sql(request *req)
{
    param_value values[SLOT_COUNT] = {0};
    needle_output output = {0};
    served_index *index;
    if (params_read(req, sql_params, values) && choose_output(req, values[FORMAT].text, &output) &&
        choose_source(req, values, &index)) {
        output.flags |= values[INT64_AS_STRING].count ? NEEDLE_OUTPUT_INT64_AS_STRING : 0;
        answer(req, values, index, &output);
    }
    params_release(values, NEEDLE__COUNT(values));
}
