#include "routes/ingest.h"

#include <needle/ingest.h>

#include "http/params.h"

enum { TABLE, NAMESPACE, IDEMPOTENCY_KEY, IGNORE_UNKNOWN, BAD_ROWS, EPOCH_UNIT, ENCODING, SLOT_COUNT };

static const param ingest_params[] = {
    {"table", PARAM_TEXT, TABLE},
    {"namespace", PARAM_WHOSE, NAMESPACE},
    {"idempotency_key", PARAM_TEXT, IDEMPOTENCY_KEY},
    {"ignore_unknown", PARAM_FLAG, IGNORE_UNKNOWN},
    {"bad_rows", PARAM_FLAG, BAD_ROWS},
    {"epoch_unit", PARAM_TEXT, EPOCH_UNIT},
    {"encoding", PARAM_TEXT, ENCODING},
    {0},
};

enum { WORK_MEMORY_BYTES = 128 << 20 };

static bool check_request(request *req, const param_value *values)
{
    const char *name = values[TABLE].text;
    needle_error err;
    if (!name)
        return reply_bad_request(req, "name the table in the URL, as in /api/ingest?table=events");
    if (req->idempotency_key && values[IDEMPOTENCY_KEY].text)
        return reply_bad_request(req, "give the header Idempotency-Key or \"idempotency_key\", not both");
    if (needle_scope_check(req->scope, NEEDLE_ACTION_WRITE, name, &err) != NEEDLE_OK)
        return reply_failure(req, &err);
    if (!req->service->lake || indexes_find(req->service->indexes, name))
        return reply_bad_request(req, "only a table of a managed lake takes rows");
    snprintf(req->table, sizeof req->table, "%s", name);
    return true;
}

static void ingest(request *req, const param_value *values)
{
    needle_hooks hooks = request_hooks(req);
    needle_ingest_options options = {
        .struct_size = sizeof options,
        .format = NEEDLE_INGEST_JSON,
        .flags = (values[IGNORE_UNKNOWN].count ? NEEDLE_INGEST_IGNORE_UNKNOWN : 0) |
                 (values[BAD_ROWS].count ? NEEDLE_INGEST_REPORT_BAD_ROWS : 0),
        .name = "the body",
        .scope = req->scope,
        .namespace_id = param_text(&values[NAMESPACE]),
        .idempotency_key = req->idempotency_key ? req->idempotency_key : values[IDEMPOTENCY_KEY].text,
        .memory_bytes = WORK_MEMORY_BYTES,
        .threads = 1,
        .timeout_ms = req->service->settings->query_timeout_ms,
        .hooks = &hooks,
        .epoch_unit = values[EPOCH_UNIT].text,
        .encoding = values[ENCODING].text,
    };
    char *report;
    needle_error err;
    if (needle_ingest_buffer(req->service->lake, values[TABLE].text, needle__buf_string(&req->body),
                             req->body.size, &options, &report, &err) == NEEDLE_OK)
        reply_report(req, report);
    else
        reply_lake_failure(req, &err);
}

void serve_ingest(request *req)
{
    param_value values[SLOT_COUNT] = {0};
    if (params_read_url(req, ingest_params, values) && check_request(req, values))
        ingest(req, values);
    params_release(values, SLOT_COUNT);
}
