/* Commits through a REST catalog, with the protocol's CommitTableRequest. */
#include "iceberg_writer/catalogs.h"
#include "source/iceberg/rest_client.h"

/* The caller frees the result, which is NULL when out of memory. */
static char *request_body(const needle__ice_version *parent, const char *branch, json_t *snapshot)
{
    json_t *move = needle__ice_moved_ref(parent, branch, snapshot);
    bool fits = json_object_set_new(move, "action", json_string("set-snapshot-ref")) == 0 &&
                json_object_set_new(move, "ref-name", json_string(branch)) == 0;
    json_t *body = json_pack(
        "{s[{ss sO} {ss ss sO?}] s[{ss sO} O]}", "requirements", "type", "assert-table-uuid", "uuid",
        json_object_get(parent->catalog.metadata, "table-uuid"), "type", "assert-ref-snapshot-id", "ref",
        branch, "snapshot-id", json_object_get(snapshot, "parent-snapshot-id"), "updates", "action",
        "add-snapshot", "snapshot", snapshot, move);
    char *text = fits && body ? json_dumps(body, JSON_COMPACT) : NULL;
    json_decref(body);
    json_decref(move);
    return text;
}

/* These come from the statuses 400, 401, 403, 404 and 409, with which a catalog says that it did nothing. */
static bool is_refusal(needle_status st)
{
    return st == NEEDLE_EINVAL || st == NEEDLE_ESTOREACCESS || st == NEEDLE_ENOTFOUND ||
           st == NEEDLE_ECONFLICT;
}

needle_status needle__ice_rest_commit(const needle__ice_version *parent, const needle_iceberg_table *options,
                                      needle_store *store, const char *branch, json_t *snapshot, bool *unsure,
                                      needle_error *err)
{
    char *body = request_body(parent, branch, snapshot);
    if (!body)
        return needle__no_memory(err);
    needle__ice_rest rest;
    needle_status st = needle__ice_rest_open(&rest, options, store, parent->table.control, err);
    if (st == NEEDLE_OK) {
        json_t *reply;
        needle__rest_request request = {
            .url = rest.table_url, .body = body, .once = true, .missing = "the catalog has no such table"};
        st = needle__rest_call(&rest.session, &request, parent->table.control, &reply, err);
        *unsure = st != NEEDLE_OK && !is_refusal(st);
        json_decref(reply);
    }
    needle__ice_rest_close(&rest);
    free(body);
    return st;
}
