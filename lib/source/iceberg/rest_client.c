#include "source/iceberg/rest_client.h"

#include <strings.h>

#include "base/memory.h"
#include "source/formats/decompress.h"
#include "store/http.h"
#include "store/uri.h"

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_TOKEN_EXPIRED = 419
};

typedef struct {
    long status;
    json_t *body; /* NULL if a refusal has none in JSON */
} reply;

/* Moves a buffer's text into the arena. */
static needle_status keep(needle__ice_rest *rest, needle__buf *text, const char **out, needle_error *err)
{
    *out = text->failed ? NULL : needle__arena_copy(&rest->arena, text->data, text->size);
    needle__buf_release(text);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status exchange(const needle__ice_rest *rest, const needle__http_request *request,
                              const needle__control *control, reply *out, needle_error *err)
{
    needle__buf body = {0};
    json_decref(out->body);
    *out = (reply){0};
    needle_status st = needle__http(rest->store, request, &out->status, &body, control, err);
    if (st == NEEDLE_OK && out->status != HTTP_OK)
        needle__doc_parse(needle__buf_bytes(&body), &out->body, NULL);
    else if (st == NEEDLE_OK &&
             (st = needle__doc_parse(needle__buf_bytes(&body), &out->body, err)) != NEEDLE_OK)
        needle__error_add_prefix(err, st, "the reply from %s", needle__uri_show(request->url).text);
    needle__buf_release(&body);
    return st;
}

static bool holds_secret(const needle__ice_rest *rest, const char *text)
{
    const char *colon = rest->credential ? strchr(rest->credential, ':') : NULL;
    const char *secret = colon ? colon + 1 : rest->credential;
    return (secret && secret[0] && strstr(text, secret)) ||
           (rest->authorization && strstr(text, rest->authorization + strlen("Authorization: Bearer ")));
}

/* The reason in the catalog's error model or in OAuth's, unless it repeats a secret. */
static const char *reason(const needle__ice_rest *rest, const reply *refusal)
{
    const char *text = needle__doc_text(json_object_get(refusal->body, "error"), "message");
    text = text ? text : needle__doc_text(refusal->body, "error_description");
    text = text ? text : needle__doc_text(refusal->body, "error");
    return text && !holds_secret(rest, text) ? text : "no reason given";
}

static needle_status refused(const needle__ice_rest *rest, const char *url, const reply *refusal,
                             needle_error *err)
{
    needle_status st = NEEDLE_ESTOREACCESS;
    const char *what = "the catalog denied access";
    if (refusal->status == HTTP_UNAUTHORIZED || refusal->status == HTTP_TOKEN_EXPIRED) {
        what = rest->authorization || refusal->status == HTTP_TOKEN_EXPIRED
                   ? "the catalog refused the token, which is wrong or has expired"
                   : "the catalog needs a token or client credentials";
    } else if (refusal->status == HTTP_NOT_FOUND) {
        st = NEEDLE_ENOTFOUND;
        what = url == rest->table_url ? "the catalog has no such table"
                                      : "there is no such catalog or warehouse";
    } else if (refusal->status != HTTP_FORBIDDEN) {
        st = refusal->status == HTTP_BAD_REQUEST ? NEEDLE_EINVAL : NEEDLE_EIO;
        what = "the catalog refused the request";
    }
    return needle__fail(err, st, "%s: %s (HTTP %ld: %s)", needle__uri_show(url).text, what, refusal->status,
                        reason(rest, refusal));
}

static needle_status use_token(needle__ice_rest *rest, const char *token, needle_error *err)
{
    needle__buf header = {0};
    needle__buf_printf(&header, "Authorization: Bearer %s", token);
    return keep(rest, &header, &rest->authorization, err);
}

static void add_parameter(needle__buf *out, const char *start, const char *value, size_t size)
{
    needle__buf_text(out, start);
    needle__uri_encode(out, value, size, "");
}

/* RFC 6749, section 4.4. A credential without a colon is only a secret, as in Iceberg's own clients. */
static needle_status sign_in(needle__ice_rest *rest, const needle__control *control, needle_error *err)
{
    static const char *const headers[] = {"Content-Type: application/x-www-form-urlencoded"};
    const char *colon = strchr(rest->credential, ':'), *secret = colon ? colon + 1 : rest->credential;
    needle__buf form = {0};
    reply answer = {0};
    add_parameter(&form, "grant_type=client_credentials&scope=", rest->oauth_scope,
                  strlen(rest->oauth_scope));
    if (colon)
        add_parameter(&form, "&client_id=", rest->credential, (size_t)(colon - rest->credential));
    add_parameter(&form, "&client_secret=", secret, strlen(secret));

    needle__http_request request = {"POST", rest->oauth_url, headers, 1, needle__buf_bytes(&form), 0};
    needle_status st = form.failed ? needle__no_memory(err) : exchange(rest, &request, control, &answer, err);
    const char *token = answer.status == HTTP_OK ? needle__doc_text(answer.body, "access_token") : NULL;
    if (st == NEEDLE_OK && token && token[0])
        st = use_token(rest, token, err);
    else if (st == NEEDLE_OK)
        st = needle__fail(err, NEEDLE_ESTOREACCESS,
                          "%s: it gave no token for the client credentials (HTTP %ld: %s)",
                          needle__uri_show(rest->oauth_url).text, answer.status, reason(rest, &answer));
    json_decref(answer.body);
    needle__buf_release(&form);
    return st;
}

static needle_status ask(const needle__ice_rest *rest, const char *url, const needle__control *control,
                         reply *answer, needle_error *err)
{
    const char *headers[] = {"Accept: application/json", "X-Iceberg-Access-Delegation: vended-credentials",
                             rest->authorization};
    needle__http_request request = {.url = url, .headers = headers, .reply_limit = NEEDLE__METADATA_LIMIT};
    request.header_count = NEEDLE__COUNT(headers) - !rest->authorization;
    return exchange(rest, &request, control, answer, err);
}

static needle_status get(needle__ice_rest *rest, const char *url, const needle__control *control,
                         json_t **out, needle_error *err)
{
    reply answer = {0};
    needle_status st = ask(rest, url, control, &answer, err);
    if (st == NEEDLE_OK && rest->credential &&
        (answer.status == HTTP_UNAUTHORIZED || answer.status == HTTP_TOKEN_EXPIRED)) {
        st = sign_in(rest, control, err);
        if (st == NEEDLE_OK)
            st = ask(rest, url, control, &answer, err);
    }
    if (st == NEEDLE_OK && answer.status != HTTP_OK)
        st = refused(rest, url, &answer, err);
    *out = st == NEEDLE_OK ? json_incref(answer.body) : NULL;
    json_decref(answer.body);
    return st;
}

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

static const char *from_environment(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static needle_status authenticate(needle__ice_rest *rest, const needle_iceberg_table *table,
                                  const needle__control *control, needle_error *err)
{
    bool given = table->token || table->credential;
    const char *token = given ? table->token : from_environment("NEEDLE_ICEBERG_TOKEN");
    const char *credential = given ? table->credential : from_environment("NEEDLE_ICEBERG_CREDENTIAL");
    if (credential) {
        needle__buf url = {0};
        if (!table->oauth_uri)
            start_url(&url, table->rest_uri);
        needle__buf_text(&url, table->oauth_uri ? table->oauth_uri : "oauth/tokens");
        NEEDLE__TRY(keep(rest, &url, &rest->oauth_url, err));
        rest->credential = needle__arena_text(&rest->arena, credential);
        rest->oauth_scope =
            needle__arena_text(&rest->arena, table->oauth_scope ? table->oauth_scope : "catalog");
        if (!rest->credential || !rest->oauth_scope)
            return needle__no_memory(err);
    }
    if (token && token[0])
        return use_token(rest, token, err);
    return credential ? sign_in(rest, control, err) : NEEDLE_OK;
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
    start_url(&url, base ? base : table->rest_uri);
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
    add_parameter(&url, "/tables/", table->table_name, strlen(table->table_name));
    return keep(rest, &url, &rest->table_url, err);
}

needle_status needle__ice_rest_open(needle__ice_rest *rest, const needle_iceberg_table *table,
                                    needle_store *store, const needle__control *control, needle_error *err)
{
    *rest = (needle__ice_rest){.store = store};
    if (strncasecmp(table->rest_uri, "http://", strlen("http://")) != 0 &&
        strncasecmp(table->rest_uri, "https://", strlen("https://")) != 0)
        return needle__fail(err, NEEDLE_EINVAL, "the REST URI must start with http:// or https://");
    NEEDLE__TRY(authenticate(rest, table, control, err));

    needle__buf url = {0};
    const char *config_url;
    start_url(&url, table->rest_uri);
    needle__buf_text(&url, "config");
    if (table->warehouse)
        add_parameter(&url, "?warehouse=", table->warehouse, strlen(table->warehouse));
    NEEDLE__TRY(keep(rest, &url, &config_url, err));
    NEEDLE__TRY(get(rest, config_url, control, &rest->config, err));
    return locate_table(rest, table, err);
}

void needle__ice_rest_close(needle__ice_rest *rest)
{
    json_decref(rest->config);
    needle__arena_release(&rest->arena);
    *rest = (needle__ice_rest){0};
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
    NEEDLE__TRY(get(rest, rest->table_url, control, out, err));
    needle_status st = check_result(rest, *out, err);
    if (st == NEEDLE_OK)
        return st;
    json_decref(*out);
    *out = NULL;
    return needle__error_prefix(err, st, "%s", needle__uri_show(rest->table_url).text);
}
