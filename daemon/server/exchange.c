#include "server/exchange.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>

#include "base/buf.h"
#include "base/memory.h"
#include "http/origin_check.h"
#include "routes/admission.h"
#include "server/port.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/threads.h"
#include "support/words.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A chunked body that has been refused is read and thrown away, up to this size: libmicrohttpd cannot answer
 * in the middle of one. */
enum { DISCARD_BYTES = 64 << 20 };

/* A connection and its current request. */
typedef struct {
    client client;
    char peer[ADDRESS_TEXT_SIZE];
    uint64_t next_id;
    seat seat;

    request request;
    needle__buf target;
    needle_text authority; /* of a target that is a whole URL; `data` NULL otherwise */
    bool admitted;
    bool answered;
    bool answered_early;
    uint64_t body_bytes;
} exchange;

static void release(const port *listener, exchange *self)
{
    request_release(&self->request);
    needle__buf_release(&self->target);
    if (!self->seat.lasting) {
        tenants_leave(&listener->service->tenants, self->seat.tenant);
        self->seat.tenant = NULL;
    }
}

void exchange_connection_changed(void *owner, struct MHD_Connection *connection, void **state,
                                 enum MHD_ConnectionNotificationCode change)
{
    port *listener = owner;
    exchange *self = *state;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (self) {
            connections_remove(&listener->connections, &self->client);
            self->seat.lasting = false;
            release(listener, self);
        }
        free(self);
        return;
    }
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *state = self = calloc(1, sizeof *self);
    if (!self) {
        shutdown(socket, SHUT_RDWR);
        return;
    }
    if (getrandom(&self->next_id, sizeof self->next_id, GRND_NONBLOCK) < 0)
        self->next_id = clock_us() << 20;
    address_format(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
                   self->peer);
    connections_add(&listener->connections, &self->client, socket);
}

/* The target is copied here because libmicrohttpd goes on to decode it, and lets bad escapes through. */
void *exchange_begin(void *owner, const char *target, struct MHD_Connection *connection)
{
    port *listener = owner;
    exchange *self = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!self)
        return NULL;
    release(listener, self);
    target = target ? target : "";
    if (!needle__buf_append(&self->target, target, strlen(target)))
        return NULL;
    self->admitted = self->answered = self->answered_early = false;
    self->body_bytes = 0;
    request *req = &self->request;
    *req = (request){.service = listener->service,
                     .query = (char *)needle__buf_string(&self->target),
                     .socket = self->client.socket,
                     .seat = &self->seat,
                     .status = 200,
                     .content_type = "application/json"};
    req->path = strsep(&req->query, "?");
    /* RFC 9112, 3.2.2: a server accepts a whole URL too. */
    const char *authority = req->path[0] == '/' ? NULL : strstr(req->path, "://");
    self->authority = (needle_text){0};
    if (authority) {
        authority += strlen("://");
        req->path = strchrnul(authority, '/');
        self->authority = (needle_text){authority, (size_t)(req->path - authority)};
    }
    connections_set_phase(&listener->connections, &self->client, CLIENT_RECEIVING, 0);
    return self;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* The caller's own id is kept if it is safe to put in a header and a log. */
static void choose_id(exchange *self, const char *offered)
{
    size_t size = offered ? strspn(offered, CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789._:-") : 0;
    if (size > 0 && size < REQUEST_ID_SIZE && !offered[size])
        memcpy(self->request.id, offered, size + 1);
    else
        snprintf(self->request.id, REQUEST_ID_SIZE, "%016" PRIx64, self->next_id++);
}

static bool is_upload(const request *req)
{
    return req->route && req->route->work == WORK_INGEST;
}

static uint64_t body_limit(const request *req)
{
    const settings *config = req->service->settings;
    return is_upload(req) ? config->max_ingest_bytes : config->max_body_bytes;
}

static void check_body_size(request *req, uint64_t size)
{
    uint64_t limit = body_limit(req);
    if (size > limit)
        reply_error(req, 413, needle_status_name(NEEDLE_ELIMIT), "the body is larger than %" PRIu64 " bytes",
                    limit);
}

static void check_upload(request *req, struct MHD_Connection *connection)
{
    const char *coding = header(connection, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (coding && !text_is((needle_text){coding, strlen(coding)}, "identity"))
        reply_bad_request(req, "send the body without Content-Encoding");
}

/* A proxy might go by another copy of one of these than we would. */
static const char *const single_headers[] = {"Authorization", "Host", "Origin", "Idempotency-Key"};

static enum MHD_Result count_header(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    unsigned *counts = context;
    (void)kind;
    (void)value;
    for (size_t i = 0; i < NEEDLE__COUNT(single_headers); i++)
        counts[i] += strcasecmp(name, single_headers[i]) == 0;
    return MHD_YES;
}

/* Whether the request is meant for this daemon, and comes from no web page that may not send it. */
static bool check_sender(exchange *self, struct MHD_Connection *connection, const char *method)
{
    request *req = &self->request;
    const char *host = header(connection, "Host"), *origin = header(connection, "Origin");
    unsigned counts[NEEDLE__COUNT(single_headers)] = {0};
    MHD_get_connection_values(connection, MHD_HEADER_KIND, count_header, counts);
    for (size_t i = 0; i < NEEDLE__COUNT(single_headers); i++) {
        if (counts[i] > 1)
            return reply_bad_request(req, "the header %s is given twice", single_headers[i]);
    }
    if (host && !origin_check_host(req, (needle_text){host, strlen(host)}))
        return false;
    if (self->authority.data && !origin_check_host(req, self->authority))
        return false;
    return !origin || strcmp(method, "POST") != 0 || origin_check_post(req, origin, host);
}

/* Returns whether to wait for the body. */
static bool admit(const port *listener, exchange *self, struct MHD_Connection *connection, const char *method)
{
    request *req = &self->request;
    uint64_t limit = req->service->settings->max_header_bytes, declared = 0;
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *coding = header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    choose_id(self, header(connection, "X-Request-Id"));
    req->accept = header(connection, MHD_HTTP_HEADER_ACCEPT);
    req->idempotency_key = header(connection, "Idempotency-Key");

    /* RFC 9112, 6.1: a proxy might frame such a body otherwise than we do. */
    if (coding && (length || !text_is((needle_text){coding, strlen(coding)}, "chunked")))
        return reply_bad_request(req, "send the body either with Content-Length or chunked");
    if (self->client.surplus)
        reply_overloaded(req, "there are too many connections");
    else if (self->target.size > limit)
        reply_error(req, 414, needle_status_name(NEEDLE_ELIMIT),
                    "the URL is longer than %" PRIu64 " bytes; POST the keys instead", limit);
    else if (MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
             limit)
        reply_error(req, 431, needle_status_name(NEEDLE_ELIMIT),
                    "the headers are larger than %" PRIu64 " bytes", limit);
    else if (check_sender(self, connection, method))
        routes_admit(req, listener->groups, method, header(connection, MHD_HTTP_HEADER_AUTHORIZATION));
    if (!req->error && is_upload(req))
        check_upload(req, connection);
    if (length && parse_count(length, &declared))
        check_body_size(req, declared);
    if (req->closes)
        return false;
    return !req->error || (declared <= req->service->settings->max_body_bytes &&
                           !header(connection, MHD_HTTP_HEADER_EXPECT));
}

static bool receive(exchange *self, const char *chunk, size_t size)
{
    request *req = &self->request;
    self->body_bytes += size;
    check_body_size(req, self->body_bytes);
    if (!req->error && is_upload(req))
        request_charge_upload(req, size);
    if (!req->error && req->route->group == ROUTES_API && !needle__buf_append(&req->body, chunk, size))
        reply_no_memory(req);
    if (req->error)
        request_drop_body(req);
    return !req->error || self->body_bytes <= body_limit(req) + DISCARD_BYTES;
}

/* Keys are personal data, so neither the query string nor a client error's message is logged. */
static void log_request(const exchange *self, const char *method, const char *path, uint64_t duration_us)
{
    const request *req = &self->request;
    bool our_fault = req->status >= 500 || req->status == 409;
    bool is_lookup = req->route && req->route->group == ROUTES_API;
    if (!req->error && !(is_lookup && req->service->settings->access_log))
        return;
    needle__buf line = {0};
    log_begin(&line, our_fault ? LOG_ERROR : LOG_INFO, "request");
    needle__buf_printf(
        &line,
        ",\"request_id\":\"%s\",\"client\":\"%s\",\"method\":\"%.16s\",\"route\":\"%s\",\"status\":%u,"
        "\"bytes\":%zu,\"duration_ms\":%" PRIu64 ".%03" PRIu64,
        req->id, self->peer, method[strspn(method, CAPITALS)] ? "?" : method, path, req->status,
        req->reply.size, duration_us / 1000, duration_us % 1000);
    if (*req->table)
        log_text(&line, "table", req->table);
    if (req->error)
        log_text(&line, "error", req->error);
    if (our_fault || req->status == 401)
        log_text(&line, "message", req->detail.message);
    log_submit(&line);
}

static bool add_headers(const exchange *self, struct MHD_Connection *connection,
                        struct MHD_Response *response)
{
    const request *req = &self->request;
    const settings *config = req->service->settings;
    const char *origin = config->cors_origins ? header(connection, "Origin") : NULL;
    bool ok = MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, req->content_type) &&
              MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store") &&
              MHD_add_response_header(response, "X-Content-Type-Options", "nosniff") &&
              MHD_add_response_header(response, "X-Request-Id", req->id);
    for (size_t i = 0; ok && i < req->header_count; i++)
        ok = MHD_add_response_header(response, req->headers[i].name, req->headers[i].value);
    if (ok && origin && *origin && origin_is_listed(config, origin))
        ok = MHD_add_response_header(response, "Access-Control-Allow-Origin", origin) &&
             MHD_add_response_header(response, "Access-Control-Expose-Headers",
                                     "X-Request-Id, X-Needle-Truncated, X-Needle-Next, Retry-After");
    if (ok && (self->client.surplus || req->closes || req->service->draining))
        ok = MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    return ok;
}

static enum MHD_Result answer(port *listener, exchange *self, struct MHD_Connection *connection,
                              const char *method)
{
    request *req = &self->request;
    uint64_t start = clock_us();
    self->answered = true;
    if (req->status == 200) {
        connections_set_phase(&listener->connections, &self->client, CLIENT_WORKING, 0);
        routes_serve(req);
    }
    request_drop_body(req);
    reply_finish(req);
    admission_count_reply(req);

    const char *path = req->route ? req->route->path : "other";
    uint64_t duration = clock_us() - start;
    metrics_count_request(path, req->status, req->error, duration);
    metric_add(METRIC_REPLY_BYTES, (int64_t)req->reply.size);
    log_request(self, method, path, duration);

    connections_set_phase(&listener->connections, &self->client, CLIENT_SENDING, req->reply.size);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(req->reply.size, req->reply.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    enum MHD_Result queued = MHD_NO;
    if (add_headers(self, connection, response))
        queued = MHD_queue_response(connection, req->status, response);
    MHD_destroy_response(response);
    return queued;
}

enum MHD_Result exchange_advance(void *owner, struct MHD_Connection *connection, const char *url,
                                 const char *method, const char *version, const char *chunk,
                                 size_t *chunk_size, void **state)
{
    exchange *self = *state;
    (void)url;
    (void)version;
    if (!self || self->answered)
        return MHD_NO;
    if (!self->admitted) {
        self->admitted = true;
        /* A reply at this point closes the connection. */
        self->answered_early = !admit(owner, self, connection, method);
        return self->answered_early ? answer(owner, self, connection, method) : MHD_YES;
    }
    if (*chunk_size == 0)
        return answer(owner, self, connection, method);
    bool go_on = receive(self, chunk, *chunk_size);
    *chunk_size = 0;
    return go_on ? MHD_YES : MHD_NO;
}

/* RFC 9112, 9.6: many clients send their whole body before they read, and would see only a reset if we closed
 * now. This ends when the client hangs up, or when it is dropped for being slow. */
static void linger(port *listener, exchange *self)
{
    struct pollfd readable = {self->client.socket, POLLIN, 0};
    char unwanted[16 << 10];
    connections_set_phase(&listener->connections, &self->client, CLIENT_RECEIVING, 0);
    shutdown(readable.fd, SHUT_WR);
    while (poll(&readable, 1, -1) > 0 && recv(readable.fd, unwanted, sizeof unwanted, 0) > 0)
        continue;
}

void exchange_end(void *owner, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode outcome)
{
    port *listener = owner;
    exchange *self = *state;
    (void)connection;
    if (!self)
        return;
    release(listener, self);
    if (self->answered_early && outcome == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        linger(listener, self);
    connections_set_phase(&listener->connections, &self->client, CLIENT_IDLE, 0);
}
