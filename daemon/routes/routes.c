#include "routes/routes.h"

#include <string.h>
#include <strings.h>

#include "base/buf.h"
#include "base/json.h"
#include "base/memory.h"
#include "routes/admission.h"
#include "routes/ingest.h"
#include "routes/lookups.h"
#include "routes/sql.h"
#include "routes/tables.h"
#include "support/metrics.h"
#include "support/words.h"
#include "workers/lake.h"
#include "workers/topics.h"

#define READS "GET, HEAD, OPTIONS"

static void serve_health(request *req)
{
    needle__buf_printf(&req->reply, "{\"ok\":true}\n");
}

static void write_lag(request *req, uint64_t lag_ms)
{
    needle__json_open(&req->reply, NULL, '{');
    needle__json_bool(&req->reply, "ok", true);
    needle__json_thousandths(&req->reply, "lag_seconds", lag_ms);
    if (indexes_failing(req->service->indexes))
        needle__json_bool(&req->reply, "failing", true);
    needle__buf_text(&req->reply, "}\n");
}

/* The cause would name paths, so it goes to the log alone. */
static void serve_readiness(request *req)
{
    uint64_t lag_ms;
    bool knows_lag = indexes_lag(req->service->indexes, &lag_ms);
    if (req->service->draining)
        reply_error(req, 503, "unavailable", "the daemon is shutting down");
    else if (!indexes_ready(req->service->indexes))
        reply_error(req, 503, "unavailable",
                    "an index is not built, is behind (by %.3f s), or cannot be reached with its lake; the "
                    "log and the metrics say which",
                    (double)lag_ms / 1000);
    else if (req->service->lake && !lake_ready(req->service->lake))
        reply_error(req, 503, "unavailable",
                    "the catalog or the store cannot be reached; the log says which");
    else if (knows_lag)
        write_lag(req, lag_ms);
    else
        serve_health(req);
}

static void serve_metrics(request *req)
{
    req->content_type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_write(&req->reply);
    indexes_write_metrics(req->service->indexes, &req->reply);
    if (req->service->lake)
        lake_write_metrics(req->service->lake, &req->reply);
    topics_write_metrics(req->service->settings, &req->reply);
    roles_write_metrics(req->service->roles, &req->reply);
}

static const route routes[] = {
    {"GET", "/v1/query", ROUTES_API, serve_query, READS ", POST", WORK_LOOKUP},
    {"POST", "/v1/query", ROUTES_API, serve_query_many, READS ", POST", WORK_LOOKUP},
    {"GET", "/v1/explain", ROUTES_API, serve_explain, READS, WORK_LOOKUP},
    {"GET", "/v1/stats", ROUTES_API, serve_stats, READS, WORK_LOOKUP},
    {"GET", "/v1/tables", ROUTES_API, serve_tables, READS, WORK_LOOKUP},
    {"GET", "/v1/usage", ROUTES_API, serve_usage, READS, WORK_NONE},
    {"POST", "/api/ingest", ROUTES_API, serve_ingest, "POST, OPTIONS", WORK_INGEST},
    {"POST", "/api/query", ROUTES_API, serve_sql, "POST, OPTIONS", WORK_SQL},
    {"GET", "/health", ROUTES_PROBES, serve_health, READS, WORK_NONE},
    {"GET", "/readyz", ROUTES_PROBES, serve_readiness, READS, WORK_NONE},
    {"GET", "/metrics", ROUTES_METRICS, serve_metrics, READS, WORK_NONE},
};

static void authenticate(request *req, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0) {
        reply_error(req, 401, needle_status_name(NEEDLE_EUNAUTHENTICATED),
                    "send a token in the header \"Authorization: Bearer TOKEN\"");
        return;
    }
    needle_text token;
    needle_error err;
    const char *rest = authorization + strlen(scheme);
    next_item(&rest, '\0', &token);
    if (needle_auth_verify(req->service->auth, token, &req->scope, &err) != NEEDLE_OK)
        reply_failure(req, &err);
}

/* A browser asks this, without the token, before it lets a page send one. */
static void answer_options(request *req)
{
    req->status = 204;
    reply_header(req, "Allow", req->route->methods);
    reply_header(req, "Access-Control-Allow-Methods", req->route->methods);
    reply_header(req, "Access-Control-Allow-Headers",
                 "Authorization, Content-Type, Idempotency-Key, X-Request-Id");
    reply_header(req, "Access-Control-Max-Age", "3600");
}

void routes_admit(request *req, unsigned groups, const char *method, const char *authorization)
{
    const char *meant = strcmp(method, "HEAD") == 0 ? "GET" : method;
    bool matched = false;
    for (size_t i = 0; i < NEEDLE__COUNT(routes) && !matched; i++) {
        if (routes[i].group & groups && strcmp(routes[i].path, req->path) == 0) {
            req->route = &routes[i];
            matched = strcmp(routes[i].method, meant) == 0;
        }
    }
    if (!req->route) {
        reply_error(req, 404, "not_found", "there is no such route on this port");
    } else if (strcmp(method, "OPTIONS") == 0) {
        answer_options(req);
    } else if (!matched) {
        reply_header(req, "Allow", req->route->methods);
        reply_error(req, 405, "method_not_allowed", "%s takes %s", req->route->path, req->route->methods);
    } else if (req->route->group == ROUTES_API) {
        if (req->service->auth)
            authenticate(req, authorization);
        if (!req->error)
            admission_identify(req);
    }
}

/* A fault of the catalog names its place, which a token's holder may not learn. */
static bool check_scope(request *req)
{
    needle_error err;
    needle_status st = indexes_check_scope(req->service->indexes, req->scope, req->service->lake, &err);
    if (st != NEEDLE_OK && st != NEEDLE_EFORBIDDEN) {
        needle_hooks hooks = request_hooks(req);
        hooks.log(hooks.context, NEEDLE_LOG_WARNING, err.message);
        snprintf(err.message, sizeof err.message, "the tables could not be read");
    }
    return st == NEEDLE_OK || reply_failure(req, &err);
}

void routes_serve(request *req)
{
    if (req->route->work == WORK_NONE) {
        req->route->serve(req);
    } else if (admission_enter(req)) {
        if (check_scope(req))
            req->route->serve(req);
        admission_leave(req);
    }
}
