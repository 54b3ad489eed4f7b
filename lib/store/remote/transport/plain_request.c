/* Plain HTTP requests, for catalogs and for the services that hand out credentials. */
#include "store/remote/transport/plain_request.h"
#include "store/remote/client/session.h"
#include "store/uri.h"

enum { DEFAULT_REPLY_LIMIT = 64 << 20 };

typedef struct {
    needle__transfer transfer;
    const needle__exchange *exchange;
    needle__signer signer;
    long status;
} job;

static needle_status prepare(needle__transfer *transfer, needle__request *request, needle_error *err)
{
    job *j = (job *)transfer;
    const needle__http_request *given = &j->exchange->request;
    (void)err;
    request->method = given->method ? given->method : "GET";
    request->body = given->body;
    request->decompress = true;
    request->direct = j->exchange->direct;
    needle__buf_text(&request->url, given->url);
    for (size_t i = 0; i < given->header_count; i++)
        needle__buf_append(&request->headers, given->headers[i], strlen(given->headers[i]) + 1);
    if (j->exchange->signing)
        needle__sign(&j->signer, j->exchange->signing, request);
    return NEEDLE_OK;
}

static needle_status judge(needle__transfer *transfer, const needle__reply *reply, needle__bytes complaint,
                           needle_error *err)
{
    if (needle__status_is_transient(reply->status))
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the server answered HTTP %ld", reply->status);
    ((job *)transfer)->status = reply->status;
    needle__buf_append(transfer->sink, complaint.next, complaint.left);
    return needle__buf_status(transfer->sink, err);
}

needle_status needle__exchange_run(const needle__exchange *exchange, long *status, needle__buf *reply,
                                   const needle__control *control, needle_error *err)
{
    const char *url = exchange->request.url;
    size_t limit = exchange->request.reply_limit, start = reply->size;
    *status = 0;
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return needle__fail(err, NEEDLE_EINVAL, "%s: is not an http:// or https:// URL",
                            needle__uri_show(url).text);
    job j = {.transfer = {.uri = url,
                          .prepare = prepare,
                          .judge = judge,
                          .sink = reply,
                          .sink_limit = limit ? limit : DEFAULT_REPLY_LIMIT},
             .exchange = exchange};
    needle_status st = needle__wave(&j.transfer, 1, sizeof j, exchange->limits, NULL, control, err);
    needle__signer_release(&j.signer);
    *status = j.status;
    if (st != NEEDLE_OK)
        reply->size = start;
    return st;
}

needle_status needle__http(needle_store *store, const needle__http_request *request, long *status,
                           needle__buf *reply, const needle__control *control, needle_error *err)
{
    needle__session *session;
    NEEDLE__TRY(needle__session_of(store, &session, err));
    return needle__exchange_run(&(needle__exchange){.request = *request, .limits = &session->limits}, status,
                                reply, control, err);
}
