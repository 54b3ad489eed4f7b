#include "routes/admission.h"

#include <inttypes.h>

#include "http/params.h"
#include "routes/route.h"
#include "support/words.h"

static void take_seat(request *req, tenant_kind kind, needle_text text, bool lasting)
{
    tenants *all = &req->service->tenants;
    seat *own = req->seat;
    tenant_name name;
    bool full = false;
    if (!tenant_name_make(kind, text, &name)) {
        reply_no_memory(req);
        return;
    }
    if (!own->tenant || !tenant_is(own->tenant, &name)) {
        tenants_leave(all, own->tenant);
        own->tenant = tenants_join(all, &name, &full);
    }
    own->lasting = lasting;
    req->tenant = own->tenant;
    req->closes = full;
    if (full)
        reply_throttled(req, METRIC_REFUSED_CONNECTIONS, 1, "the tenant has too many connections open");
    else if (!req->tenant)
        reply_no_memory(req);
}

/* Takes the reference, which may be NULL. The caller's connections serve all tenants, so the seat is for this
 * request alone. */
static void act_for(request *req, json_t *named)
{
    if (named)
        take_seat(req, TENANT_NAMESPACE, (needle_text){json_string_value(named), json_string_length(named)},
                  false);
    json_decref(named);
}

void admission_identify(request *req)
{
    const needle_scope_spec *spec = needle_scope_spec_of(req->scope);
    req->tenant = &req->service->tenants.unconfined;
    if (req->route->work == WORK_NONE)
        return;
    if (spec && spec->namespace_id.data)
        take_seat(req, TENANT_NAMESPACE, spec->namespace_id, true);
    else if (spec && spec->key.data)
        take_seat(req, TENANT_KEY, spec->key, true);
    else
        act_for(req, params_namespace_in_url(req));
}

static pool pool_of(const request *req)
{
    return req->route->work == WORK_SQL ? POOL_SQL : POOL_LOOKUPS;
}

/* What the request takes from one of its tenant's rates. */
static uint64_t cost_of(const request *req, rate *which)
{
    *which = req->route->work == WORK_INGEST ? RATE_INGEST : RATE_LOOKUPS;
    if (req->route->work == WORK_SQL)
        return 0;
    return req->route->work == WORK_INGEST ? req->body.size : 1;
}

static bool refuse_rate(request *req, rate which, uint64_t wait_s)
{
    if (which == RATE_INGEST)
        return reply_throttled(req, METRIC_REFUSED_INGEST, wait_s,
                               "the tenant has sent more than tenant_ingest_bytes_per_sec");
    return reply_throttled(req, METRIC_REFUSED_LOOKUPS, wait_s,
                           "the tenant has looked up more keys than tenant_lookups_per_sec");
}

static bool refuse_entry(request *req, work_queue_outcome outcome)
{
    if (outcome == WORK_QUEUE_FULL)
        return reply_overloaded(req, "every worker is busy");
    if (pool_of(req) == POOL_SQL)
        return reply_throttled(req, METRIC_REFUSED_SQL_WORKERS, 1,
                               "the tenant has too many queries under way");
    return reply_throttled(req, METRIC_REFUSED_WORKERS, 1, "the tenant has too many requests under way");
}

bool admission_enter(request *req)
{
    tenants *all = &req->service->tenants;
    if (!req->tenant->limited && req->route->work != WORK_INGEST)
        act_for(req, params_namespace_in_body(req));
    if (req->error)
        return false;

    rate which;
    uint64_t cost = cost_of(req, &which);
    uint64_t wait_s = cost > 0 ? tenants_spend(all, req->tenant, which, cost) : 0;
    if (wait_s > 0)
        return refuse_rate(req, which, wait_s);
    work_queue_outcome outcome =
        work_queue_enter(&req->service->work_queues[pool_of(req)], &req->tenant->lanes[pool_of(req)]);
    if (outcome != WORK_QUEUE_ENTERED) {
        tenants_charge(all, req->tenant, which, -(int64_t)cost);
        return refuse_entry(req, outcome);
    }
    req->entered_us = clock_us();
    return true;
}

void admission_pause(request *req)
{
    _Atomic uint64_t *used = req->tenant->used;
    work_queue_leave(&req->service->work_queues[pool_of(req)], &req->tenant->lanes[pool_of(req)]);
    used[pool_of(req) == POOL_SQL ? USAGE_SQL_US : USAGE_WORKER_US] += clock_us() - req->entered_us;
}

void admission_resume(request *req)
{
    work_queue_reenter(&req->service->work_queues[pool_of(req)], &req->tenant->lanes[pool_of(req)]);
    req->entered_us = clock_us();
}

void admission_leave(request *req)
{
    _Atomic uint64_t *used = req->tenant->used;
    admission_pause(req);
    if (req->route->work == WORK_SQL)
        used[USAGE_QUERIES]++;
    if (req->route->work == WORK_INGEST && !req->error)
        used[USAGE_INGESTED_BYTES] += req->body.size;
}

void admission_count_keys(request *req, size_t count)
{
    req->tenant->used[USAGE_LOOKUPS] += count > 0 ? count : 1;
    if (count > 1)
        tenants_charge(&req->service->tenants, req->tenant, RATE_LOOKUPS, (int64_t)count - 1);
}

void admission_count_reply(request *req)
{
    if (!req->tenant)
        return;
    req->tenant->used[USAGE_REQUESTS]++;
    req->tenant->used[USAGE_REFUSED] += req->status == 429;
    req->tenant->used[USAGE_REPLY_BYTES] += req->reply.size;
}

static void write_usage(request *req, const param_value *only)
{
    tenant_name name;
    if (only->name && !tenant_name_make(TENANT_NAMESPACE, param_text(only), &name))
        reply_no_memory(req);
    else
        tenants_write_usage(&req->service->tenants, only->name ? &name : NULL, &req->reply);
}

void serve_usage(request *req)
{
    static const param usage_params[] = {{"namespace", PARAM_WHOSE, 0}, {0}};
    param_value only = {0};
    needle_error err;
    if (needle_scope_check(req->scope, NEEDLE_ACTION_OPERATE, NULL, &err) != NEEDLE_OK)
        reply_failure(req, &err);
    else if (params_read(req, usage_params, &only))
        write_usage(req, &only);
    params_release(&only, 1);
}
