/* Addresses and authorizes a request to the Blob service. */
#include "base/date.h"
#include "base/memory.h"
#include "base/system.h"
#include "store/remote/azure/account.h"
#include "store/remote/azure/protocol.h"
#include "store/remote/azure/sas.h"
#include "store/remote/azure/shared_key.h"
#include "store/uri.h"

/* Its listings tell folders from files, and give every name as it is. */
#define API_VERSION "2020-12-06"

enum { DAY_SECONDS = 86400 };

/* A table's metadata may name any host, and a token of Entra ID is good for every account. */
static bool is_known_cloud(const needle__azure_account *account, const char *cloud)
{
    const char *const clouds[] = {NEEDLE__AZURE_PUBLIC_CLOUD, "core.chinacloudapi.cn",
                                  "core.usgovcloudapi.net",   "storage.azure.net",
                                  "fabric.microsoft.com",     account->cloud};
    for (size_t i = 0; i < NEEDLE__COUNT(clouds); i++) {
        if (strcmp(cloud, clouds[i]) == 0)
            return true;
    }
    return false;
}

/* A catalog's endpoint gets only the catalog's credentials. */
static needle_status add_endpoint(const needle__api_call *call, const needle__azure_account *account,
                                  const needle__azure_uri *uri, needle__buf *url, needle_error *err)
{
    const char *granted = call->client->address.endpoint;
    const char *dfs = strstr(granted, ".dfs.");
    if (call->grant.store && dfs)
        needle__buf_printf(url, "%.*s.blob.%s", (int)(dfs - granted), granted, dfs + strlen(".dfs."));
    else if (call->grant.store && granted[0])
        needle__buf_text(url, granted);
    else if (account->endpoint[0] && needle__azure_account_holds(account, uri))
        needle__buf_text(url, account->endpoint);
    else if (!uri->host.account[0] && account->name[0])
        needle__buf_printf(url, "https://%s.blob.%s", account->name, account->cloud);
    else if (!uri->host.account[0])
        return needle__fail(err, NEEDLE_EINVAL, NEEDLE__AZURE_NO_ACCOUNT);
    else if (is_known_cloud(account, uri->host.cloud))
        needle__buf_printf(url, "https://%s.blob.%s", uri->host.before, uri->host.cloud);
    else
        return needle__fail(
            err, NEEDLE_EINVAL,
            "%s is none of Azure's clouds; if it is yours, set AZURE_STORAGE_SERVICE_ENDPOINT",
            uri->host.cloud);
    return NEEDLE_OK;
}

/* The service would resolve "." and "..", and so reach another blob. */
static bool has_dot_segment(const char *key)
{
    for (size_t size; *key; key += size + (key[size] != '\0')) {
        size = strcspn(key, "/\\");
        if (size > 0 && size <= 2 && strspn(key, ".") == size)
            return true;
    }
    return false;
}

static needle_status add_resource(const needle__api_call *call, const needle__azure_uri *uri,
                                  needle__buf *url, needle_error *err)
{
    needle__buf_byte(url, '/');
    if (!call->query || strcmp(call->query, NEEDLE__AZURE_PROPERTIES_QUERY) != 0)
        needle__buf_text(url, uri->container);
    if (!call->of_bucket) {
        if (!uri->key[0])
            return needle__fail(err, NEEDLE_EINVAL, "is a container, not an object");
        if (has_dot_segment(uri->key))
            return needle__fail(err, NEEDLE_EINVAL, "the name of a blob cannot have . or .. as a segment");
        needle__buf_byte(url, '/');
        needle__uri_encode(url, uri->key, strlen(uri->key), "/");
    }
    if (call->query)
        needle__buf_printf(url, "?%s", call->query);
    return NEEDLE_OK;
}

/* strftime() would name the day and the month in the program's locale. */
static void add_date(needle__request *request, int64_t ms)
{
    static const char *const days[] = {"Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"}; /* from 1970-01-01 */
    static const char *const months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                         "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    int64_t seconds = NEEDLE__MAX(ms, 0) / 1000, day = seconds / DAY_SECONDS;
    int time = (int)(seconds % DAY_SECONDS);
    needle__date date = needle__date_of(day);
    needle__buf_printf(&request->headers, "x-ms-date: %s, %02d %s %d %02d:%02d:%02d GMT%c", days[day % 7],
                       (int)date.day, months[date.month - 1], (int)date.year, time / 3600, time / 60 % 60,
                       time % 60, 0);
}

static void add_headers(const needle__api_call *call, needle__request *request)
{
    bool puts = strcmp(request->method, "PUT") == 0;
    needle__api_call_add_etag_condition(call, request);
    if (puts) {
        needle__checksum sum;
        needle__checksum_compute(NEEDLE__CHECKSUM_MD5, call->body, &sum);
        needle__request_header(request, "content-md5", sum.base64);
        needle__request_header(request, "content-type", "application/octet-stream");
    }
    if (puts && !call->query)
        needle__request_header(request, "x-ms-blob-type", "BlockBlob");
    add_date(request, needle__wall_ms() + call->skew_ms);
    if (strcmp(request->method, "DELETE") == 0)
        needle__request_header(request, "x-ms-delete-snapshots", "include"); /* or else it would be refused */
    needle__request_header(request, "x-ms-version", API_VERSION);
}

static needle_status add_token(const char *token, needle__request *request, needle_error *err)
{
    const char *url = needle__buf_string(&request->url);
    if (!request->url.failed && strncmp(url, "https:", strlen("https:")) != 0 && !needle__url_is_nearby(url))
        return needle__fail(err, NEEDLE_EINVAL,
                            "a token of Entra ID is not sent over plain HTTP; use an https:// endpoint");
    needle__buf_printf(&request->headers, "Authorization: Bearer %s%c", token, 0);
    return NEEDLE_OK;
}

static needle_status authorize(const needle__api_call *call, const needle__azure_account *account,
                               const needle__azure_uri *uri, needle__request *request, needle_error *err)
{
    const needle__access_keys *keys = &call->client->keys;
    const char *token = needle__azure_token(call);
    if (token[0] && !needle__is_sas(token))
        return add_token(token, request, err);

    const char *name = uri->host.account[0] ? uri->host.account : account->name;
    bool for_this_account = call->grant.store || needle__azure_account_holds(account, uri);
    if (!for_this_account || (!token[0] && strcmp(keys->secrets.access_key, name) != 0))
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "the %s from %s is sent only to its own account, which is not known to be %s",
                            token[0] ? "SAS" : "key", keys->origin, name);
    if (token[0]) {
        needle__buf_byte(&request->url, call->query ? '&' : '?');
        needle__sas_append(&request->url, token);
        return NEEDLE_OK;
    }
    needle_status st =
        needle__shared_key_sign(name, keys->secrets.secret_key, request, &call->client->signing_cache.text);
    if (st == NEEDLE_EINVAL)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "the account key from %s is not base64; copy all of it, with the = at its end",
                            keys->origin);
    return st == NEEDLE_OK ? st : needle__no_memory(err);
}

needle_status needle__azure_prepare(const needle__api_call *call, needle__request *request, needle_error *err)
{
    const needle__azure_account *account = call->client->service->settings.particulars;
    needle__azure_uri uri;
    NEEDLE__TRY(needle__azure_uri_parse(call->transfer.uri, &uri, err));
    NEEDLE__TRY(add_endpoint(call, account, &uri, &request->url, err));
    NEEDLE__TRY(add_resource(call, &uri, &request->url, err));
    add_headers(call, request);
    return call->is_signed ? authorize(call, account, &uri, request, err) : NEEDLE_OK;
}
