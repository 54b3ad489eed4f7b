#include "store/remote/http/http.h"

#include "store/remote/client/api_call.h"
#include "store/uri.h"

/* Escapes stay as they are, and what a URL cannot hold is escaped, as a browser would. */
static needle_status prepare(const needle__api_call *call, needle__request *request, needle_error *err)
{
    (void)err;
    const char *uri = call->transfer.uri, *path = strstr(uri, "://") + 3;
    path += strcspn(path, "/?");
    needle__buf_append(&request->url, uri, (size_t)(path - uri));
    needle__uri_encode(&request->url, path, strlen(path), "%/?#:@!$&'()*+,;=[]");
    request->follow = true;
    needle__api_call_add_etag_condition(call, request);
    return NEEDLE_OK;
}

const needle__service needle__http_service = {.schemes = {"http://", "https://"}, .prepare = prepare};
