#include "source/iceberg/rest_session.h"

#include <strings.h>

#include "base/env.h"
#include "base/memory.h"
#include "source/formats/decompress.h"
#include "store/http.h"
#include "store/uri.h"

#define BEARER "Authorization: Bearer "
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define REGION_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_TOKEN_EXPIRED = 419
};

enum { MOST_SENT_HEADERS = 2 * NEEDLE__REST_MOST_HEADERS, SHORTEST_SECRET = 8, LONGEST_REGION = 63 };

typedef struct {
    long status;
    json_t *body;           /* NULL if a refusal has none in JSON */
    needle__buf aws_origin; /* where the keys that signed the request came from */
} reply;

static void release_reply(reply *answer)
{
    json_decref(answer->body);
    needle__buf_release(&answer->aws_origin);
    *answer = (reply){0};
}

needle_status needle__rest_keep(needle__rest_session *session, needle__buf *text, const char **out,
                                needle_error *err)
{
    pthread_mutex_lock(&session->lock);
    *out = text->failed ? NULL : needle__arena_copy(&session->arena, text->data, text->size);
    pthread_mutex_unlock(&session->lock);
    needle__buf_release(text);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status keep_text(needle__rest_session *session, const char *text, size_t size, const char **out,
                               needle_error *err)
{
    needle__buf copy = {0};
    needle__buf_append(&copy, text, size);
    return needle__rest_keep(session, &copy, out, err);
}

static needle_status exchange(const needle__rest_session *session, needle__http_request request,
                              const needle__control *control, reply *out, needle_error *err)
{
    needle__buf body = {0};
    release_reply(out);
    request.aws_origin = &out->aws_origin;
    needle_status st = needle__http(session->store, &request, &out->status, &body, control, err);
    if (st == NEEDLE_OK && out->status != HTTP_OK)
        needle__doc_parse(needle__buf_bytes(&body), &out->body, NULL);
    else if (st == NEEDLE_OK &&
             (st = needle__doc_parse(needle__buf_bytes(&body), &out->body, err)) != NEEDLE_OK)
        needle__error_add_prefix(err, st, "the reply from %s", needle__uri_show(request.url).text);
    needle__buf_release(&body);
    return st;
}

/* The last word of a header is what may be secret, as in "Authorization: Basic X". */
static bool quotes_header(const char *text, const char *header)
{
    const char *value = header ? strrchr(header, ' ') : NULL;
    bool telling = value && (strlen(value) > SHORTEST_SECRET || strncmp(header, BEARER, strlen(BEARER)) == 0);
    return telling && strstr(text, value + 1);
}

static bool quotes_secret(const needle__rest_session *session, const needle__rest_request *request,
                          const char *text)
{
    bool quotes = (session->secret && session->secret[0] && strstr(text, session->secret)) ||
                  (session->oauth_form && strstr(text, "client_secret=")) ||
                  quotes_header(text, session->authorization);
    for (size_t i = 0; i < session->header_count; i++)
        quotes = quotes || quotes_header(text, session->headers[i]);
    for (size_t i = 0; request && i < request->header_count; i++)
        quotes = quotes || quotes_header(text, request->headers[i]);
    return quotes;
}

/* The reason in the error model of Iceberg, of OAuth or of AWS, unless it repeats a secret. */
static const char *reason(const needle__rest_session *session, const needle__rest_request *request,
                          const reply *refusal)
{
    static const char *const members[] = {"error_description", "error", "message", "Message"};
    const char *text = needle__doc_text(json_object_get(refusal->body, "error"), "message");
    for (size_t i = 0; !text && i < NEEDLE__COUNT(members); i++)
        text = needle__doc_text(refusal->body, members[i]);
    return text && !quotes_secret(session, request, text) ? text : "no reason given";
}

static needle_status refused(const needle__rest_session *session, const needle__rest_request *request,
                             reply *refusal, needle_error *err)
{
    needle_status st = NEEDLE_ESTOREACCESS;
    const char *what = "the catalog denied access";
    if (session->aws_service && (refusal->status == HTTP_UNAUTHORIZED || refusal->status == HTTP_FORBIDDEN))
        return needle__fail(
            err, st, "%s: %s (HTTP %ld: %s); check the credentials from %s, their permissions and the region",
            needle__uri_show(request->url).text, what, refusal->status, reason(session, request, refusal),
            needle__buf_string(&refusal->aws_origin));
    if (refusal->status == HTTP_UNAUTHORIZED || refusal->status == HTTP_TOKEN_EXPIRED) {
        what = session->authorization || refusal->status == HTTP_TOKEN_EXPIRED
                   ? "the catalog refused the token, which is wrong or has expired"
                   : "the catalog needs a token or client credentials";
    } else if (refusal->status == HTTP_NOT_FOUND) {
        st = NEEDLE_ENOTFOUND;
        what = request->missing;
    } else if (refusal->status == HTTP_CONFLICT) {
        st = NEEDLE_ECONFLICT;
        what = "another commit has changed the table";
    } else if (refusal->status != HTTP_FORBIDDEN) {
        st = refusal->status == HTTP_BAD_REQUEST ? NEEDLE_EINVAL : NEEDLE_EIO;
        what = "the catalog refused the request";
    }
    return needle__fail(err, st, "%s: %s (HTTP %ld: %s)", needle__uri_show(request->url).text, what,
                        refusal->status, reason(session, request, refusal));
}

static needle_status use_token(needle__rest_session *session, const char *token, needle_error *err)
{
    needle__buf text = {0};
    const char *header;
    needle__buf_printf(&text, BEARER "%s", token);
    NEEDLE__TRY(needle__rest_keep(session, &text, &header, err));
    session->authorization = header;
    return NEEDLE_OK;
}

typedef struct {
    const char *items[MOST_SENT_HEADERS];
    size_t count;
} header_list;

/* Leaves out a header whose name the list has already. */
static void add_headers(header_list *list, const char *const *headers, size_t count)
{
    for (size_t i = 0; i < count && list->count < MOST_SENT_HEADERS; i++) {
        bool known = !headers[i];
        for (size_t k = 0; !known && k < list->count; k++)
            known = strncasecmp(list->items[k], headers[i], strcspn(headers[i], ":") + 1) == 0;
        if (!known)
            list->items[list->count++] = headers[i];
    }
}

static needle__bytes bytes_of(const char *text)
{
    return (needle__bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

/* The user's headers are for the catalog, and so do not go to a token endpoint elsewhere. */
static needle_status sign_in(needle__rest_session *session, const needle__control *control, needle_error *err)
{
    header_list headers = {{"Content-Type: application/x-www-form-urlencoded"}, 1};
    if (needle__uri_below(session->oauth_url, session->uri, strlen(session->uri)))
        add_headers(&headers, session->headers, session->header_count);
    needle__http_request request = {.method = "POST",
                                    .url = session->oauth_url,
                                    .headers = headers.items,
                                    .header_count = headers.count,
                                    .body = bytes_of(session->oauth_form)};
    reply answer = {0};
    needle_status st = exchange(session, request, control, &answer, err);
    const char *token = answer.status == HTTP_OK ? needle__doc_text(answer.body, "access_token") : NULL;
    if (st == NEEDLE_OK && token && token[0])
        st = use_token(session, token, err);
    else if (st == NEEDLE_OK)
        st = needle__fail(
            err, NEEDLE_ESTOREACCESS, "%s: it gave no token for the client credentials (HTTP %ld: %s)",
            needle__uri_show(session->oauth_url).text, answer.status, reason(session, NULL, &answer));
    release_reply(&answer);
    return st;
}

static needle_status ask(const needle__rest_session *session, const needle__rest_request *asked,
                         const needle__control *control, reply *answer, needle_error *err)
{
    const char *own[] = {"Accept: application/json", session->authorization,
                         asked->body ? "Content-Type: application/json"
                                     : "X-Iceberg-Access-Delegation: vended-credentials,remote-signing"};
    header_list headers = {0};
    add_headers(&headers, asked->headers, asked->header_count);
    add_headers(&headers, session->headers, session->header_count);
    add_headers(&headers, own, NEEDLE__COUNT(own));
    needle__http_request request = {.method = asked->body ? "POST" : NULL,
                                    .url = asked->url,
                                    .headers = headers.items,
                                    .header_count = headers.count,
                                    .body = bytes_of(asked->body),
                                    .once = asked->once,
                                    .reply_limit = NEEDLE__METADATA_LIMIT,
                                    .aws_service = session->aws_service,
                                    .aws_region = session->aws_region};
    return exchange(session, request, control, answer, err);
}

needle_status needle__rest_call(needle__rest_session *session, const needle__rest_request *request,
                                const needle__control *control, json_t **out, needle_error *err)
{
    reply answer = {0};
    needle_status st = ask(session, request, control, &answer, err);
    if (st == NEEDLE_OK && session->secret &&
        (answer.status == HTTP_UNAUTHORIZED || answer.status == HTTP_TOKEN_EXPIRED)) {
        st = sign_in(session, control, err);
        if (st == NEEDLE_OK)
            st = ask(session, request, control, &answer, err);
    }
    if (st == NEEDLE_OK && answer.status != HTTP_OK)
        st = refused(session, request, &answer, err);
    *out = st == NEEDLE_OK ? json_incref(answer.body) : NULL;
    release_reply(&answer);
    return st;
}

/* No error quotes a header, which may be secret. */
static needle_status take_header(needle__rest_session *session, const char *text, size_t size,
                                 needle_error *err)
{
    size_t name = strspn(text, NAME_LETTERS), start = name + 1;
    if (name == 0 || name >= size || (text[name] != ':' && text[name] != '='))
        return needle__fail(err, NEEDLE_EINVAL,
                            "header %zu for the catalog is not of the form \"Name: value\"",
                            session->header_count + 1);
    if (session->header_count == NEEDLE__REST_MOST_HEADERS)
        return needle__fail(err, NEEDLE_EINVAL, "there are more than %d headers for the catalog",
                            NEEDLE__REST_MOST_HEADERS);
    start += strspn(text + start, " \t");
    while (size > start && strchr(" \t", text[size - 1]))
        size--;
    needle__buf header = {0};
    needle__buf_printf(&header, "%.*s: %.*s", (int)name, text, (int)(size - start), text + start);
    return needle__rest_keep(session, &header, &session->headers[session->header_count++], err);
}

static needle_status take_headers(needle__rest_session *session, const needle_iceberg_table *table,
                                  needle_error *err)
{
    for (size_t i = 0; i < table->header_count; i++) {
        const char *text = table->headers && table->headers[i] ? table->headers[i] : "";
        NEEDLE__TRY(take_header(session, text, strlen(text), err));
    }
    const char *line = table->header_count > 0 ? NULL : needle__env("NEEDLE_ICEBERG_HEADERS");
    while (line && *(line += strspn(line, " \t\r\n"))) {
        NEEDLE__TRY(take_header(session, line, strcspn(line, "\r\n"), err));
        line += strcspn(line, "\r\n");
    }
    return NEEDLE_OK;
}

static void add_parameter(needle__buf *form, const char *name, const char *value, size_t size)
{
    if (!value)
        return;
    needle__buf_printf(form, "&%s=", name);
    needle__uri_encode(form, value, size == SIZE_MAX ? strlen(value) : size, "");
}

/* RFC 6749, section 4.4. A credential without a colon is only a secret, as in Iceberg's own clients. */
static needle_status take_credential(needle__rest_session *session, const needle_iceberg_table *table,
                                     const char *credential, needle_error *err)
{
    const char *colon = strchr(credential, ':'), *secret = colon ? colon + 1 : credential;
    needle__buf form = {0}, url = {0};
    needle__buf_text(&form, "grant_type=client_credentials");
    add_parameter(&form, "scope", table->oauth_scope ? table->oauth_scope : "catalog", SIZE_MAX);
    add_parameter(&form, "client_id", colon ? credential : NULL, strcspn(credential, ":"));
    add_parameter(&form, "client_secret", secret, SIZE_MAX);
    add_parameter(&form, "audience", table->oauth_audience, SIZE_MAX);
    add_parameter(&form, "resource", table->oauth_resource, SIZE_MAX);
    NEEDLE__TRY(needle__rest_keep(session, &form, &session->oauth_form, err));
    if (table->oauth_uri)
        needle__buf_text(&url, table->oauth_uri);
    else
        needle__buf_printf(&url, "%s/v1/oauth/tokens", session->uri);
    NEEDLE__TRY(needle__rest_keep(session, &url, &session->oauth_url, err));
    return keep_text(session, secret, strlen(secret), &session->secret, err);
}

/* The variables may be set for another catalog, and AWS's own take no token. */
static needle_status authenticate(needle__rest_session *session, const needle_iceberg_table *table,
                                  const needle__control *control, needle_error *err)
{
    bool given = table->token || table->credential || needle__ice_aws_service(table);
    const char *token = given ? table->token : needle__env("NEEDLE_ICEBERG_TOKEN");
    const char *credential = given ? table->credential : needle__env("NEEDLE_ICEBERG_CREDENTIAL");
    if (credential)
        NEEDLE__TRY(take_credential(session, table, credential, err));
    if (token && token[0])
        return use_token(session, token, err);
    return credential ? sign_in(session, control, err) : NEEDLE_OK;
}

/* Such as "eu-west-1" and "us-gov-east-1". */
static bool is_region(const char *label, size_t size)
{
    size_t words = strspn(label, "abcdefghijklmnopqrstuvwxyz-");
    return words > 0 && words < size && memchr(label, '-', words - 1) && label[words - 1] == '-' &&
           words + strspn(label + words, "0123456789") == size;
}

/* The region in a host of AWS's, such as "glue.REGION.api.aws" or "vpce-1.glue.REGION.vpce.amazonaws.com". */
static needle_text region_of_host(const char *uri)
{
    needle_text region = {0};
    const char *label = strstr(uri, "://");
    const char *end = label ? strstr(label, ".amazonaws.") : NULL;
    end = end || !label ? end : strstr(label, ".api.aws");
    for (label = end ? label + strlen("://") : NULL; label && label < end; label += strcspn(label, ".") + 1) {
        if (is_region(label, strcspn(label, ".")))
            region = (needle_text){label, strcspn(label, ".")};
    }
    return region;
}

/* The region in the catalog's host, or else in the warehouse "arn:PARTITION:SERVICE:REGION:...". */
static needle_text named_region(const needle_iceberg_table *table)
{
    needle_text region = region_of_host(table->rest_uri ? table->rest_uri : "");
    if (region.data || !table->warehouse || strncmp(table->warehouse, "arn:", strlen("arn:")) != 0)
        return region;
    const char *start = strchr(table->warehouse + strlen("arn:"), ':');
    start = start ? strchr(start + 1, ':') : NULL;
    size_t size = start ? strspn(start + 1, REGION_LETTERS) : 0;
    return (needle_text){size > 0 ? start + 1 : NULL, size};
}

static needle_status take_signing(needle__rest_session *session, const needle_iceberg_table *table,
                                  needle_error *err)
{
    const char *service = table->sigv4_service ? table->sigv4_service : needle__ice_aws_service(table);
    if (!service)
        return table->sigv4_region
                   ? needle__fail(err, NEEDLE_EINVAL, "a region for SigV4 needs its service too")
                   : NEEDLE_OK;
    needle_text region = table->sigv4_region ? (needle_text){table->sigv4_region, strlen(table->sigv4_region)}
                                             : named_region(table);
    size_t size = strlen(service);
    if (size == 0 || size + region.size > LONGEST_REGION || strspn(service, REGION_LETTERS) < size ||
        (region.data && strspn(region.data, REGION_LETTERS) < region.size))
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the service and the region for SigV4 are short names, such as glue and eu-west-1");
    if (region.size > 0)
        NEEDLE__TRY(keep_text(session, region.data, region.size, &session->aws_region, err));
    return keep_text(session, service, size, &session->aws_service, err);
}

static bool drop_ending(needle__buf *text, const char *ending)
{
    size_t size = strlen(ending);
    bool ends = text->size >= size && memcmp(text->data + text->size - size, ending, size) == 0;
    text->size -= ends ? size : 0;
    return ends;
}

/* Users know Nessie by its own API's address, or by its host alone. Its Iceberg endpoint lies beside that
 * API, and may go on with the name of a branch. */
static needle_status take_uri(needle__rest_session *session, const needle_iceberg_table *table,
                              needle_error *err)
{
    const char *given = table->rest_uri;
    if (given && strncasecmp(given, "http://", strlen("http://")) != 0 &&
        strncasecmp(given, "https://", strlen("https://")) != 0)
        return needle__fail(err, NEEDLE_EINVAL, "the REST URI must start with http:// or https://");
    needle__buf uri = {0};
    needle_status st = NEEDLE_OK;
    if (given)
        needle__buf_text(&uri, given);
    else
        st = needle__aws_service_url(session->store, table->catalog, session->aws_region, &uri, err);
    while (drop_ending(&uri, "/")) {
    }
    const char *path = given ? strchr(strstr(given, "://") + strlen("://"), '/') : NULL;
    bool is_nessie = strcmp(table->catalog, "nessie") == 0;
    bool is_bare = !path || !path[strspn(path, "/")];
    bool is_own_api = is_nessie && (drop_ending(&uri, "/api/v2") || drop_ending(&uri, "/api/v1"));
    if (is_own_api || (is_bare && (is_nessie || needle__ice_aws_service(table))))
        needle__buf_text(&uri, "/iceberg");
    if (st == NEEDLE_OK)
        return needle__rest_keep(session, &uri, &session->uri, err);
    needle__buf_release(&uri);
    return st;
}

needle_status needle__rest_session_open(needle__rest_session *session, const needle_iceberg_table *table,
                                        needle_store *store, const needle__control *control,
                                        needle_error *err)
{
    *session = (needle__rest_session){.lock = PTHREAD_MUTEX_INITIALIZER, .store = store};
    NEEDLE__TRY(take_signing(session, table, err));
    NEEDLE__TRY(take_uri(session, table, err));
    NEEDLE__TRY(take_headers(session, table, err));
    return authenticate(session, table, control, err);
}

void needle__rest_session_close(needle__rest_session *session)
{
    needle__arena_release(&session->arena);
}
