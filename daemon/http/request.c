#include "http/request.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "support/json.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/words.h"

/* Replies up to this size are never refused, so that large ones cannot starve ordinary lookups. */
enum { ORDINARY_REPLY_BYTES = 64 << 10 };

static unsigned http_status(needle_status status)
{
    switch (status) {
    case NEEDLE_EINVAL:
        return 400;
    case NEEDLE_EUNAUTHENTICATED:
        return 401;
    case NEEDLE_EFORBIDDEN:
        return 403;
    case NEEDLE_ESTALE:
    case NEEDLE_ECONFLICT:
    case NEEDLE_EEXISTS:
        return 409;
    case NEEDLE_ELIMIT:
        return 413;
    case NEEDLE_EUNSUPPORTED:
        return 501;
    case NEEDLE_ESTOREACCESS:
        return 502;
    case NEEDLE_ENOMEM:
    case NEEDLE_ECANCELLED:
    case NEEDLE_EUNAVAILABLE:
        return 503;
    case NEEDLE_ETIMEOUT:
        return 504;
    default:
        return 500;
    }
}

bool reply_error(request *req, unsigned status, const char *error, const char *fmt, ...)
{
    if (req->error)
        return false;
    va_list args;
    va_start(args, fmt);
    vsnprintf(req->detail.message, sizeof req->detail.message, fmt, args);
    va_end(args);
    req->status = status;
    req->error = error;
    return false;
}

bool reply_failure(request *req, const needle_error *err)
{
    return reply_error(req, http_status(err->status), needle_status_name(err->status), "%s", err->message);
}

bool reply_lake_failure(request *req, const needle_error *err)
{
    if (err->status == NEEDLE_ENOTFOUND)
        return reply_error(req, 404, needle_status_name(err->status), "%s", err->message);
    return reply_failure(req, err);
}

bool reply_no_memory(request *req)
{
    return reply_error(req, 503, needle_status_name(NEEDLE_ENOMEM), "out of memory");
}

bool reply_overloaded(request *req, const char *cause)
{
    return reply_error(req, 503, "overloaded", "%s; try again shortly", cause);
}

bool reply_throttled(request *req, metric limit, uint64_t retry_after_s, const char *cause)
{
    if (req->error)
        return false;
    metric_add(limit, 1);
    snprintf(req->retry_after, sizeof req->retry_after, "%" PRIu64, retry_after_s);
    return reply_error(req, 429, "too_many_requests", "%s; try again in %s s", cause, req->retry_after);
}

void reply_header(request *req, const char *name, const char *value)
{
    assert(req->header_count < MAX_REPLY_HEADERS);
    req->headers[req->header_count].name = name;
    req->headers[req->header_count++].value = value;
}

/* What all requests hold of one kind of memory, and the tenant of one of them. */
typedef struct {
    uint64_t total, own;
} holdings;

static holdings hold(const request *req, memory kind, int64_t change)
{
    metric which = kind == MEMORY_REPLIES ? METRIC_REPLY_MEMORY : METRIC_INGEST_MEMORY;
    holdings held = {.total = (uint64_t)metric_add(which, change)};
    if (req->tenant)
        held.own = atomic_fetch_add(&req->tenant->memory[kind], (uint64_t)change) + (uint64_t)change;
    return held;
}

/* `held` includes the `size` of this request. */
static bool over_share(const request *req, holdings held, uint64_t size, uint64_t limit_mb)
{
    return req->tenant && req->tenant->limited &&
           !share_allows(share_of(limit_mb << 20, 0), held.own - size, held.total - size, size);
}

int reply_write(void *context, const void *data, size_t size)
{
    request *req = context;
    uint64_t limit_mb = req->service->settings->reply_memory_mb;
    holdings held = hold(req, MEMORY_REPLIES, (int64_t)size);
    req->charged += size;
    bool large = req->charged > ORDINARY_REPLY_BYTES;
    if (req->charged > limit_mb << 20)
        reply_error(req, 413, needle_status_name(NEEDLE_ELIMIT),
                    "the reply would exceed %" PRIu64 " MiB; ask for fewer rows or columns", limit_mb);
    else if (large && over_share(req, held, req->charged, limit_mb))
        reply_throttled(req, METRIC_REFUSED_MEMORY, 1, "the tenant has too many large replies under way");
    else if (large && held.total > limit_mb << 20)
        reply_overloaded(req, "too many large replies are under way");
    else if (!needle__buf_append(&req->reply, data, size))
        reply_no_memory(req);
    return req->error ? ENOMEM : 0;
}

void reply_report(request *req, char *report)
{
    if (reply_write(req, report, strlen(report)) == 0)
        reply_write(req, "\n", 1);
    needle_free(report);
}

void reply_clear(request *req)
{
    hold(req, MEMORY_REPLIES, -(int64_t)req->charged);
    req->charged = 0;
    needle__buf_release(&req->reply);
}

void reply_finish(request *req)
{
    if (req->reply.failed)
        reply_no_memory(req);
    if (!req->error)
        return;
    reply_clear(req);
    req->content_type = "application/json";
    json_write(&req->reply, json_pack("{s:s,s:o,s:s}", "error", req->error, "message",
                                      json_from_text(req->detail.message), "request_id", req->id));
    needle__buf_append(&req->reply, "\n", 1);
    if (req->status == 401)
        reply_header(req, "WWW-Authenticate", "Bearer");
    if (req->status == 503)
        reply_header(req, "Retry-After", "1");
    if (req->status == 429)
        reply_header(req, "Retry-After", req->retry_after);
}

static int is_cancelled(void *context)
{
    return ((const request *)context)->service->cancelled;
}

/* Among other things, this gets the details of an error that a scope hides from the caller. */
static void log_note(void *context, needle_log_level level, const char *message)
{
    needle__buf line = {0};
    log_begin(&line, level == NEEDLE_LOG_WARNING ? LOG_WARNING : LOG_INFO, "lookup");
    log_text(&line, "request_id", ((const request *)context)->id);
    log_text(&line, "message", message);
    log_submit(&line);
}

needle_hooks request_hooks(request *req)
{
    return (needle_hooks){
        .struct_size = sizeof(needle_hooks), .context = req, .log = log_note, .cancelled = is_cancelled};
}

/* How much an Accept header wants a type that it names outright, from 0 to 1. */
static double preference(const char *accept, const char *type)
{
    for (needle_text item; next_item(&accept, ',', &item);) {
        if (!text_is((needle_text){item.data, strcspn(item.data, ";, \t")}, type))
            continue;
        const char *weight = memmem(item.data, item.size, "q=", 2);
        return weight ? strtod(weight + 2, NULL) : 1;
    }
    return 0;
}

bool request_wants_arrow(const request *req)
{
    double arrow = preference(req->accept, ARROW_TYPE);
    return arrow > 0 && arrow >= preference(req->accept, "application/json");
}

bool request_wants_csv(const request *req)
{
    double csv = preference(req->accept, CSV_TYPE);
    return csv > preference(req->accept, ARROW_TYPE) && csv >= preference(req->accept, "application/json");
}

bool request_charge_upload(request *req, size_t size)
{
    uint64_t limit_mb = req->service->settings->ingest_memory_mb;
    holdings held = hold(req, MEMORY_UPLOADS, (int64_t)size);
    req->uploaded += size;
    if (over_share(req, held, req->uploaded, limit_mb))
        return reply_throttled(req, METRIC_REFUSED_MEMORY, 1, "the tenant has too many uploads under way");
    /* One that is alone always fits, or it would be told to try again for ever. */
    return held.total <= limit_mb << 20 || held.total == req->uploaded ||
           reply_overloaded(req, "too many uploads are under way");
}

void request_drop_body(request *req)
{
    hold(req, MEMORY_UPLOADS, -(int64_t)req->uploaded);
    req->uploaded = 0;
    needle__buf_release(&req->body);
}

void request_release(request *req)
{
    reply_clear(req);
    request_drop_body(req);
    needle_free(req->cursor);
    req->cursor = NULL;
    needle_scope_close(req->scope);
    req->scope = NULL;
    req->tenant = NULL;
}
