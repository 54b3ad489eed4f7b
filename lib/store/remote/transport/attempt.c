#include "store/remote/transport/attempt.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/uri.h"

enum {
    ERROR_BODY_LIMIT = 64 << 10,
    RECEIVE_BUFFER = 96 << 10,
    LEAST_PROGRESS = 128, /* bytes in one stall timeout; fewer is a trickle that would never end */
    PATIENCE = 30,
    MOST_REDIRECTS = 5,
    CURL_COUNTS_REQUESTS = 0x075000 /* the version that added CURLOPT_PREREQFUNCTION */
};

#define SET(option, value) needle__curl.easy_setopt(easy, CURLOPT_##option, value)

void needle__request_header(needle__request *request, const char *name, const char *value)
{
    needle__buf_text(&request->headers, name);
    needle__buf_text(&request->headers, value[0] ? ": " : ":");
    needle__buf_append(&request->headers, value, strlen(value) + 1);
}

static size_t on_header(char *line, size_t one, size_t size, void *context)
{
    needle__attempt *a = context;
    (void)one;
    if (!a->answered_ns)
        a->answered_ns = a->transfer->heard_ns = needle__monotonic_ns();
    needle__reply_add_line(&a->reply, line, size);
    return size;
}

/* Copies the bytes that lie inside the range. False once no later ones are wanted. */
static bool fill_range(needle__attempt *a, const char *data, size_t size)
{
    const needle__read *range = a->transfer->range;
    const needle__reply *reply = &a->reply;
    uint64_t start = (reply->status == 206 ? reply->first : 0) + reply->received;
    uint64_t end = range->offset + range->size;
    uint64_t from = NEEDLE__MAX(start, range->offset), to = NEEDLE__MIN(start + size, end);
    uint8_t *buffer = a->is_hedge ? a->hedge_bytes.data : range->buffer;
    if (from < to)
        memcpy(buffer + (from - range->offset), data + (from - start), to - from);
    return start + size <= end && range->offset < start + NEEDLE__SLICE_LIMIT;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    needle__attempt *a = context;
    const needle__transfer *t = a->transfer;
    (void)one;
    if (a->reply.status / 100 != 2) {
        a->satisfied = a->error_body.size > ERROR_BODY_LIMIT;
        if (!needle__buf_append(&a->error_body, data, size))
            a->refusal = NEEDLE_ENOMEM;
    } else if (t->range) {
        a->satisfied = !fill_range(a, data, size);
        a->transfer->heard_ns = needle__monotonic_ns();
    } else if (!t->sink) {
        a->satisfied = a->reply.received > ERROR_BODY_LIMIT;
    } else if (a->reply.received + size > t->sink_limit) {
        a->refusal = NEEDLE_ELIMIT;
    } else if (!needle__buf_append(t->sink, data, size)) {
        a->refusal = NEEDLE_ENOMEM;
    }
    a->reply.received += size;
    a->traffic.bytes += size;
    return a->satisfied || a->refusal != NEEDLE_OK ? 0 : size;
}

static int on_resolve(void *resolver, void *reserved, void *context)
{
    (void)resolver;
    (void)reserved;
    ((needle__attempt *)context)->resolving = true;
    return 0;
}

static int on_new_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)purpose;
    ((needle__attempt *)context)->resolving = false;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

static int on_send(void *context, char *peer, char *local, int peer_port, int local_port)
{
    needle__attempt *a = context;
    (void)peer;
    (void)local;
    (void)peer_port;
    (void)local_port;
    a->transfer->sent++;
    a->traffic.requests++;
    a->answered_ns = 0;
    a->mark_ns = a->sent_ns = a->transfer->heard_ns = needle__monotonic_ns();
    return CURL_PREREQFUNC_OK;
}

static void set_constants(CURL *easy)
{
    SET(NOSIGNAL, 1L);
    SET(PATH_AS_IS, 1L);
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(TCP_KEEPALIVE, 1L);
    SET(SUPPRESS_CONNECT_HEADERS, 1L);
    SET(MAXREDIRS, (long)MOST_REDIRECTS);
    SET(BUFFERSIZE, (long)RECEIVE_BUFFER);
    SET(USERAGENT, "needle/" NEEDLE_VERSION_TEXT);
    SET(HEADERFUNCTION, on_header);
    SET(WRITEFUNCTION, on_body);
    SET(RESOLVER_START_FUNCTION, on_resolve);
    SET(SOCKOPTFUNCTION, on_new_socket);
    SET(PREREQFUNCTION, on_send);
}

static void set_context(CURL *easy, needle__attempt *a)
{
    SET(PRIVATE, a);
    SET(HEADERDATA, a);
    SET(WRITEDATA, a);
    SET(RESOLVER_START_DATA, a);
    SET(SOCKOPTDATA, a);
    SET(PREREQDATA, a);
    SET(ERRORBUFFER, a->detail);
}

static bool set_method(CURL *easy, const needle__request *request)
{
    bool get = strcmp(request->method, "GET") == 0, head = strcmp(request->method, "HEAD") == 0;
    SET(HTTPGET, 1L);
    if (head) {
        SET(NOBODY, 1L);
    } else if (request->method[0] == 'P' || request->body.left > 0) {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.left);
        SET(POSTFIELDS, request->body.left ? (const char *)request->body.next : "");
    }
    return SET(CUSTOMREQUEST, get || head ? NULL : request->method) == CURLE_OK;
}

static bool set_route(CURL *easy, needle__request *request, const needle__transport_limits *limits)
{
    const char *url = needle__buf_string(&request->url);
    bool secure = strncasecmp(url, "https:", 6) == 0;
    if (secure || request->follow) {
        bool has_own = request->ca_file && request->ca_file[0] && !limits->ca_file_is_chosen;
        const char *ca_file = has_own ? request->ca_file : limits->ca_file;
        /* libcurl keeps parsed certificates from one connection to the next only without a CAPATH. */
        if (ca_file && SET(CAINFO, ca_file) != CURLE_OK)
            return false;
        if (ca_file)
            SET(CAPATH, NULL);
    }
    SET(FOLLOWLOCATION, (long)request->follow);
    /* CURLOPT_REDIR_PROTOCOLS, which is deprecated for a successor that libraries before 7.85 lack. */
    needle__curl.easy_setopt(easy, (CURLoption)(CURLOPTTYPE_LONG + 182),
                             (long)(CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP)));
    SET(CONNECTTIMEOUT_MS, (long)limits->connect_timeout_ms);
    return SET(URL, url) == CURLE_OK &&
           SET(PROXY, request->direct || needle__url_is_nearby(url) ? "" : NULL) == CURLE_OK &&
           SET(ACCEPT_ENCODING, request->decompress ? "" : NULL) == CURLE_OK;
}

static needle_status set_headers(needle__attempt *a, needle_error *err)
{
    const needle__buf *headers = &a->request.headers;
    size_t count = 0;
    for (size_t at = 0; at < headers->size; at++, count++) {
        if (count == NEEDLE__MOST_HEADERS)
            return needle__fail(err, NEEDLE_ELIMIT, "more than %d headers", NEEDLE__MOST_HEADERS);
        a->header_list[count] = (struct curl_slist){(char *)headers->data + at, NULL};
        if (count > 0)
            a->header_list[count - 1].next = &a->header_list[count];
        for (; headers->data[at]; at++) {
            if (headers->data[at] < ' ' || headers->data[at] == 0x7f)
                return needle__fail(err, NEEDLE_EINVAL, "a header or credential holds a control character");
        }
    }
    needle__curl.easy_setopt(a->easy, CURLOPT_HTTPHEADER, count ? a->header_list : NULL);
    return NEEDLE_OK;
}

needle_status needle__attempt_start(needle__attempt *a, needle__transfer *transfer, needle__event_loop *loop,
                                    const needle__transport_limits *limits, needle_error *err)
{
    needle__request *request = &a->request;
    *request = (needle__request){.method = "GET", .url = request->url, .headers = request->headers};
    request->url.size = request->headers.size = a->error_body.size = 0;
    needle__buf_reserve(&request->headers, 512);
    a->is_hedge = transfer->running > 0;
    if (a->is_hedge && !needle__buf_reserve(&a->hedge_bytes, transfer->range->size))
        return needle__no_memory(err);
    NEEDLE__TRY(transfer->prepare(transfer, request, err));
    if (!a->easy) {
        bool fresh;
        a->easy = needle__event_loop_handle(loop, &fresh);
        if (!a->easy)
            return needle__no_memory(err);
        if (fresh)
            set_constants(a->easy);
        set_context(a->easy, a);
    }
    if (request->url.failed || request->headers.failed || !set_method(a->easy, request) ||
        !set_route(a->easy, request, limits))
        return needle__no_memory(err);
    NEEDLE__TRY(set_headers(a, err));
    if (needle__curl.multi_add_handle(loop->multi, a->easy) != CURLM_OK)
        return needle__no_memory(err);

    if (transfer->sink)
        transfer->sink->size = transfer->sink_start;
    needle__reply_reset(&a->reply);
    a->transfer = transfer;
    transfer->running++;
    transfer->heard_ns = a->is_hedge ? needle__monotonic_ns() : 0;
    a->resolving = a->satisfied = false;
    a->refusal = NEEDLE_OK;
    a->moved = 0;
    a->mark_ns = needle__monotonic_ns() + limits->connect_timeout_ms * 1000000;
    a->detail[0] = '\0';
    if (needle__curl.version < CURL_COUNTS_REQUESTS)
        on_send(a, NULL, NULL, 0, 0);
    return NEEDLE_OK;
}

bool needle__attempt_has_stalled(needle__attempt *a, const needle__transport_limits *limits, uint64_t now_ns)
{
    curl_off_t uploaded = 0;
    needle__curl.easy_getinfo(a->easy, CURLINFO_SIZE_UPLOAD_T, &uploaded);
    uint64_t moved = (uint64_t)uploaded + a->reply.received;
    if (moved >= a->moved + LEAST_PROGRESS) {
        a->moved = moved;
        a->mark_ns = now_ns;
    }
    return now_ns > a->mark_ns + limits->stall_timeout_ms * 1000000 * (a->request.patient ? PATIENCE : 1);
}

void needle__attempt_stop(needle__attempt *a, needle__event_loop *loop)
{
    needle__curl.multi_remove_handle(loop->multi, a->easy);
    a->transfer->running--;
    a->transfer = NULL;
    a->resolving = false;
}

void needle__attempt_deliver(const needle__attempt *a, const needle__transfer *transfer)
{
    if (a->is_hedge && a->reply.status / 100 == 2)
        memcpy(transfer->range->buffer, a->hedge_bytes.data, transfer->range->size);
}

needle_status needle__attempt_outcome(const needle__attempt *a, const needle__transfer *transfer,
                                      CURLcode code, needle_error *err)
{
    const char *detail = a->detail[0] ? a->detail : needle__curl.easy_strerror(code);
    if (a->refusal == NEEDLE_ELIMIT)
        return needle__fail(err, NEEDLE_ELIMIT, "is larger than the %zu bytes allowed", transfer->sink_limit);
    if (a->refusal != NEEDLE_OK || code == CURLE_OUT_OF_MEMORY)
        return needle__no_memory(err);
    if (a->satisfied || (code == CURLE_OK && a->reply.headers_ended))
        return NEEDLE_OK;
    switch (code) {
    case CURLE_OK:
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the connection closed inside the reply's headers");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return needle__fail(err, NEEDLE_EIO,
                            "the server's TLS certificate is not trusted (%s); check the endpoint's name, or "
                            "set NEEDLE_CA_FILE to its authority's certificate",
                            detail);
    case CURLE_URL_MALFORMAT:
        return needle__fail(err, NEEDLE_EINVAL, "is not a valid URL");
    case CURLE_TOO_MANY_REDIRECTS:
        return needle__fail(err, NEEDLE_EIO, "the server redirects without end");
    case CURLE_SSL_CONNECT_ERROR:
        return needle__fail(err, NEEDLE_EUNAVAILABLE,
                            "TLS failed (%s); does the endpoint speak plain http://?", detail);
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "%s; check the endpoint and the network", detail);
    case CURLE_UNSUPPORTED_PROTOCOL: /* also what libcurl makes of a status line that was cut short */
        if (a->reply.status / 100 == 3)
            return needle__fail(err, NEEDLE_EIO, "the server redirects to a less secure protocol");
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the connection gave no HTTP reply");
    default:
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the connection failed: %s", detail);
    }
}

void needle__attempt_release(needle__attempt *a, needle__event_loop *loop)
{
    if (a->transfer)
        needle__attempt_stop(a, loop);
    if (a->easy) {
        needle__curl.easy_setopt(a->easy, CURLOPT_ERRORBUFFER, NULL);
        needle__curl.easy_setopt(a->easy, CURLOPT_HTTPHEADER, NULL);
        needle__event_loop_keep_handle(loop, a->easy);
    }
    needle__buf_release(&a->request.url);
    needle__buf_release(&a->request.headers);
    needle__buf_release(&a->error_body);
    needle__buf_release(&a->hedge_bytes);
}
