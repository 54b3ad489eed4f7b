#include "routes/tables.h"

#include <needle/table.h>

#include "http/params.h"
#include "support/json.h"

static json_t *parse_report(char *report)
{
    json_t *parsed = json_loads(report, JSON_ALLOW_NUL, NULL);
    needle_free(report);
    return parsed;
}

/* An index that is still being built has only its name. */
static json_t *describe_index(served_index *index)
{
    needle_index *handle = served_index_handle(index);
    char *report;
    json_t *about = NULL;
    if (handle &&
        (needle_index_describe(handle, &report, NULL) != NEEDLE_OK || !(about = parse_report(report))))
        return NULL;
    json_t *entry =
        json_pack("{ss ss sO? sO? sb sf}", "name", served_index_name(index), "kind", "index", "key_columns",
                  json_object_get(about, "key_columns"), "time_column", json_object_get(about, "time_column"),
                  "built", handle != NULL, "lag_seconds", (double)served_index_lag_ms(index) / 1000);
    json_decref(about);
    return entry;
}

/* An index has no tenants, so a namespace sees none. */
static bool add_indexes(request *req, json_t *tables)
{
    const settings *config = req->service->settings;
    const needle_scope_spec *scope = needle_scope_spec_of(req->scope);
    for (size_t i = 0; !(scope && scope->namespace_id.data) && i < config->index_count; i++) {
        const char *name = config->indexes[i].name;
        if (needle_scope_check(req->scope, NEEDLE_ACTION_READ, name, NULL) == NEEDLE_OK &&
            json_array_append_new(tables, describe_index(indexes_find(req->service->indexes, name))) != 0)
            return reply_no_memory(req);
    }
    return true;
}

/* An index hides a table of the same name from lookups, and so from the list. */
static bool add_lake(request *req, needle_text namespace_id, json_t *tables)
{
    needle_error err;
    char *report;
    if (needle_lake_tables(req->service->lake, req->scope, namespace_id,
                           req->service->settings->query_timeout_ms, &report, &err) != NEEDLE_OK)
        return reply_failure(req, &err);
    json_t *parsed = parse_report(report), *entry;
    bool ok = parsed != NULL;
    size_t position;
    json_array_foreach(json_object_get(parsed, "tables"), position, entry)
    {
        if (!indexes_find(req->service->indexes, json_string_value(json_object_get(entry, "name"))))
            ok = ok && json_array_append(tables, entry) == 0;
    }
    json_decref(parsed);
    return ok || reply_no_memory(req);
}

static void write_tables(request *req, needle_text namespace_id, json_t *tables)
{
    if (!namespace_id.data && !add_indexes(req, tables))
        return;
    if (req->service->lake && !add_lake(req, namespace_id, tables))
        return;
    json_write(&req->reply, json_pack("{sO}", "tables", tables));
    needle__buf_byte(&req->reply, '\n');
}

void serve_tables(request *req)
{
    static const param tables_params[] = {{"namespace", PARAM_WHOSE, 0}, {0}};
    param_value only = {0};
    json_t *tables = json_array();
    if (!tables)
        reply_no_memory(req);
    else if (params_read(req, tables_params, &only))
        write_tables(req, param_text(&only), tables);
    json_decref(tables);
    params_release(&only, 1);
}
