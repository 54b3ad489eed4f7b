#include "source/iceberg/signer.h"

#include <strings.h>

#include "base/json.h"
#include "base/memory.h"
#include "store/uri.h"

#define SIGNING_CONFIG "remote-signing-config"

bool needle__ice_signs_remotely(const needle__ice_rest *rest, const json_t *result)
{
    const char *enabled = needle__ice_rest_setting(rest, result, "s3.remote-signing-enabled");
    return enabled ? strcasecmp(enabled, "true") == 0 : needle__doc_member(result, SIGNING_CONFIG) != NULL;
}

static const char *setting(const needle__ice_rest *rest, const json_t *result, const char *name,
                           const char *older_name, const char *fallback)
{
    const char *value = needle__ice_rest_setting(rest, result, name);
    value = value ? value : needle__ice_rest_setting(rest, result, older_name);
    return value ? value : fallback;
}

/* A catalog that sends a signing config signs at the table's own endpoint. Older ones name theirs in
 * settings. */
static void write_endpoint(const needle__ice_rest *rest, const json_t *result, needle__buf *out)
{
    const char *base = setting(rest, result, "signer.uri", "s3.signer.uri", rest->base_uri);
    const char *path = setting(rest, result, "signer.endpoint", "s3.signer.endpoint", "v1/aws/s3/sign");
    int base_size = (int)strlen(base) - (*base && base[strlen(base) - 1] == '/');
    if (needle__doc_member(result, SIGNING_CONFIG))
        needle__buf_printf(out, "%s/sign", rest->table_url);
    else if (strstr(path, "://"))
        needle__buf_text(out, path);
    else
        needle__buf_printf(out, "%.*s/%s", base_size, base, path + (*path == '/'));
}

static void write_body(const json_t *result, const needle__unsigned_request *request, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "method", request->method);
    needle__json_text(out, "region", request->region);
    needle__json_text(out, "uri", request->url);
    needle__json_open(out, "headers", '{');
    needle__bytes headers = request->headers;
    for (const char *header; needle__bytes_string(&headers, &header);) {
        size_t name = strcspn(header, ":");
        needle__json_next(out, NULL);
        needle__json_quote(out, header, name);
        needle__buf_text(out, ":[");
        needle__json_text(out, NULL, header + name + strspn(header + name, ": "));
        needle__json_close(out, ']');
    }
    needle__json_close(out, '}');
    needle__json_open(out, "properties", '{');
    const char *name;
    json_t *value, *properties = json_object_get(json_object_get(result, SIGNING_CONFIG), "properties");
    json_object_foreach(properties, name, value)
    {
        needle__json_next(out, NULL);
        needle__json_quote(out, name, strlen(name));
        needle__buf_byte(out, ':');
        needle__json_quote(out, json_is_string(value) ? json_string_value(value) : "",
                           json_string_length(value));
    }
    needle__json_close(out, '}');
    needle__json_close(out, '}');
}

/* Appends each member of an object of lists as "name: value, value" and a NUL. */
static void write_headers(json_t *headers, needle__buf *out)
{
    const char *name;
    json_t *values;
    json_object_foreach(headers, name, values)
    {
        needle__buf_printf(out, "%s: ", name);
        for (size_t i = 0; i < json_array_size(values); i++) {
            const char *value = needle__doc_string(json_array_get(values, i));
            needle__buf_printf(out, "%s%s", i > 0 ? ", " : "", value ? value : "");
        }
        needle__buf_byte(out, '\0');
    }
}

/* The table's own token outranks the catalog's. */
static needle_status ask_signer(needle__ice_rest *rest, const json_t *result,
                                const needle__unsigned_request *request, const needle__control *control,
                                json_t **out, needle_error *err)
{
    needle__buf url = {0}, body = {0}, texts = {0};
    const char *token = needle__doc_text(json_object_get(result, "config"), "token");
    write_endpoint(rest, result, &url);
    write_body(result, request, &body);
    write_headers(json_object_get(json_object_get(result, SIGNING_CONFIG), "headers"), &texts);
    if (token)
        needle__buf_printf(&texts, "Authorization: Bearer %s%c", token, 0);

    const char *headers[NEEDLE__REST_MOST_HEADERS];
    needle__rest_request call = {needle__buf_string(&url),
                                 needle__buf_string(&body),
                                 "the catalog has no such signer",
                                 headers,
                                 0,
                                 false};
    needle__bytes left = needle__buf_bytes(&texts);
    while (left.next && call.header_count < NEEDLE__COUNT(headers) &&
           needle__bytes_string(&left, &headers[call.header_count]))
        call.header_count++;
    needle_status st = url.failed || body.failed || texts.failed
                           ? needle__no_memory(err)
                           : needle__rest_call(&rest->session, &call, control, out, err);
    needle__buf_release(&url);
    needle__buf_release(&body);
    needle__buf_release(&texts);
    return st;
}

needle_status needle__ice_sign(needle__ice_rest *rest, const json_t *result,
                               const needle__unsigned_request *request, needle__buf *url,
                               needle__buf *headers, const needle__control *control, needle_error *err)
{
    json_t *answer = NULL;
    needle_status st = ask_signer(rest, result, request, control, &answer, err);
    const char *uri = needle__doc_text(answer, "uri");
    json_t *signed_headers = json_object_get(answer, "headers");
    bool whole = uri && strncmp(uri, request->url, strcspn(request->url, ":") + 1) == 0 &&
                 json_is_object(signed_headers);
    if (st == NEEDLE_OK && !whole)
        st = needle__fail(err, NEEDLE_EIO, "its reply lacks \"headers\", or a \"uri\" of the same scheme");
    if (st == NEEDLE_OK) {
        needle__buf_text(url, uri);
        write_headers(signed_headers, headers);
        st = url->failed || headers->failed ? needle__no_memory(err) : NEEDLE_OK;
    }
    json_decref(answer);
    /* To a reader, NEEDLE_ENOTFOUND would mean that the object is gone. */
    return st == NEEDLE_OK ? st
                           : needle__error_prefix(err, st == NEEDLE_ENOTFOUND ? NEEDLE_ESTOREACCESS : st,
                                                  "the catalog did not sign the request");
}
