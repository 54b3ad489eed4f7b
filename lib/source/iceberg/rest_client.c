#include "source/iceberg/rest_client.h"

#include <strings.h>

#include "store/uri.h"

const char *needle__ice_rest_setting(const needle__ice_rest *rest, const json_t *result, const char *name)
{
    const char *value = needle__doc_text(json_object_get(result, "config"), name);
    value = value ? value : needle__doc_text(json_object_get(rest->config, "overrides"), name);
    return value ? value : needle__doc_text(json_object_get(rest->config, "defaults"), name);
}

static void start_url(needle__buf *out, const char *base)
{
    size_t size = strlen(base);
    while (size > 0 && base[size - 1] == '/')
        size--;
    needle__buf_printf(out, "%.*s/v1/", (int)size, base);
}

/* The catalog's prefix and separator come ready for a URL; the caller's names do not. Of the settings here
 * only the URI is also the caller's, so it alone ignores `defaults`. */
static needle_status locate_table(needle__ice_rest *rest, const needle_iceberg_table *table,
                                  needle_error *err)
{
    static const char url_ready[] = "%/!$&'()*+,;=:@";
    const char *base = needle__doc_text(json_object_get(rest->config, "overrides"), "uri");
    const char *prefix = needle__ice_rest_setting(rest, NULL, "prefix");
    const char *separator = needle__ice_rest_setting(rest, NULL, "namespace-separator");
    separator = separator && separator[0] ? separator : "%1F";

    needle__buf url = {0};
    rest->base_uri = base ? base : rest->session.uri;
    start_url(&url, rest->base_uri);
    if (prefix && prefix[0]) {
        needle__uri_encode(&url, prefix, strlen(prefix), url_ready);
        needle__buf_text(&url, prefix[strlen(prefix) - 1] == '/' ? "" : "/");
    }
    needle__buf_text(&url, "namespaces/");
    needle_text level;
    for (const char *left = table->table_namespace;
         needle__ice_namespace_next(table->table_namespace, &left, &level);) {
        if (level.data != table->table_namespace)
            needle__uri_encode(&url, separator, strlen(separator), "%");
        needle__uri_encode(&url, level.data, level.size, "");
    }
    needle__buf_text(&url, "/tables/");
    needle__uri_encode(&url, table->table_name, strlen(table->table_name), "");
    return needle__rest_keep(&rest->session, &url, &rest->table_url, err);
}

needle_status needle__ice_rest_open(needle__ice_rest *rest, const needle_iceberg_table *table,
                                    needle_store *store, const needle__control *control, needle_error *err)
{
    rest->config = NULL;
    NEEDLE__TRY(needle__rest_session_open(&rest->session, table, store, control, err));

    needle__buf url = {0};
    needle__rest_request request = {.missing = "there is no such catalog or warehouse"};
    needle__buf_printf(&url, "%s/v1/config%s", rest->session.uri, table->warehouse ? "?warehouse=" : "");
    if (table->warehouse)
        needle__uri_encode(&url, table->warehouse, strlen(table->warehouse), "");
    NEEDLE__TRY(needle__rest_keep(&rest->session, &url, &request.url, err));
    NEEDLE__TRY(needle__rest_call(&rest->session, &request, control, &rest->config, err));
    return locate_table(rest, table, err);
}

void needle__ice_rest_close(needle__ice_rest *rest)
{
    json_decref(rest->config);
    needle__rest_session_close(&rest->session);
    rest->config = NULL;
}

/* A catalog that plans scans itself, or restricts reads, may hide rows and columns that the files hold. */
static needle_status check_result(const needle__ice_rest *rest, const json_t *result, needle_error *err)
{
    const char *mode = needle__ice_rest_setting(rest, result, "scan-planning-mode");
    const json_t *restrictions = json_object_get(result, "read-restrictions");
    if (mode && strcasecmp(mode, "client") != 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the catalog demands server-side scan planning, which is not supported; use "
                            "credentials that may read the table's files");
    if (json_object_size(restrictions) > 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the catalog restricts the rows or columns that may be read, which is not "
                            "supported; use credentials that may read the whole table");
    if (!json_is_object(json_object_get(result, "metadata")))
        return needle__fail(err, NEEDLE_ECORRUPT, "the catalog's reply has no \"metadata\"");
    return NEEDLE_OK;
}

needle_status needle__ice_rest_load(needle__ice_rest *rest, const needle__control *control, json_t **out,
                                    needle_error *err)
{
    needle__rest_request request = {.url = rest->table_url, .missing = "the catalog has no such table"};
    NEEDLE__TRY(needle__rest_call(&rest->session, &request, control, out, err));
    needle_status st = check_result(rest, *out, err);
    if (st == NEEDLE_OK)
        return st;
    json_decref(*out);
    *out = NULL;
    return needle__error_prefix(err, st, "%s", needle__uri_show(rest->table_url).text);
}
