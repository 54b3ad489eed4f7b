#include "store/remote/http/http.h"

#include "store/remote/client/api_call.h"
#include "store/remote/http/url_secrets.h"
#include "store/uri.h"

/* Escapes stay as they are, and what a URL cannot hold is escaped, as a browser would. */
static void write_url(const char *uri, needle__request *request)
{
    const char *path = strstr(uri, "://") + 3;
    path += strcspn(path, "/?");
    needle__buf_append(&request->url, uri, (size_t)(path - uri));
    needle__uri_encode(&request->url, path, strlen(path), "%/?#:@!$&'()*+,;=[]");
}

static needle_status prepare(const needle__api_call *call, needle__request *request, needle_error *err)
{
    needle__buf whole = {0};
    needle_status st = needle__url_with_secrets(call->client->session, call->transfer.uri, &whole, err);
    if (st == NEEDLE_OK)
        write_url(needle__buf_string(&whole), request);
    needle__buf_release(&whole);
    request->follow = true;
    needle__api_call_add_etag_condition(call, request);
    return st;
}

const needle__service needle__http_service = {.schemes = {"http://", "https://"}, .prepare = prepare};
