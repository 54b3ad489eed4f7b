/* Sends a plain request as a wave of one transfer. */
#include "store/remote/transport/plain_request.h"
#include "store/remote/transport/retry.h"
#include "store/uri.h"

enum { DEFAULT_REPLY_LIMIT = 64 << 20 };

typedef struct {
    needle__transfer transfer;
    const needle__plain_request *plain;
    long status;
} job;

static needle_status prepare(needle__transfer *transfer, needle__request *request, needle_error *err)
{
    job *j = (job *)transfer;
    const needle__http_request *given = &j->plain->request;
    (void)err;
    request->method = given->method ? given->method : "GET";
    request->body = given->body;
    request->decompress = true;
    request->ca_file = j->plain->ca_file;
    request->direct = j->plain->direct;
    needle__buf_text(&request->url, given->url);
    for (size_t i = 0; i < given->header_count; i++)
        needle__buf_append(&request->headers, given->headers[i], strlen(given->headers[i]) + 1);
    if (j->plain->sign)
        j->plain->sign(j->plain->signer, request);
    return NEEDLE_OK;
}

static needle_status judge(needle__transfer *transfer, const needle__reply *reply, needle__bytes error_body,
                           needle_error *err)
{
    ((job *)transfer)->status = reply->status;
    if (needle__retry_is_transient(reply->status))
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the server answered HTTP %ld", reply->status);
    const needle__plain_request *plain = ((job *)transfer)->plain;
    if (plain->is_transient && plain->is_transient(reply->status, error_body))
        return needle__fail(err, NEEDLE_EUNAVAILABLE,
                            "the server is throttling or briefly failing (HTTP %ld)", reply->status);
    needle__buf_append(transfer->sink, error_body.next, error_body.left);
    return needle__buf_status(transfer->sink, err);
}

needle_status needle__plain_request_send(const needle__plain_request *plain, long *status, needle__buf *reply,
                                         const needle__control *control, needle_error *err)
{
    const char *url = plain->request.url;
    size_t limit = plain->request.reply_limit, start = reply->size;
    *status = 0;
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return needle__fail(err, NEEDLE_EINVAL, "%s: is not an http:// or https:// URL",
                            needle__uri_show(url).text);
    job j = {.transfer = {.uri = url,
                          .prepare = prepare,
                          .judge = judge,
                          .sink = reply,
                          .sink_limit = limit ? limit : DEFAULT_REPLY_LIMIT},
             .plain = plain};
    needle__transport_limits limits = *plain->limits;
    if (plain->request.once)
        limits.max_attempts = 1;
    needle_status st = needle__transfer_all(&j.transfer, 1, sizeof j, &limits, NULL, control, err);
    *status = j.status;
    if (st != NEEDLE_OK)
        reply->size = start;
    return st;
}
