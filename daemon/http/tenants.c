#include "http/tenants.h"

#include <assert.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "support/json.h"

enum { DIGEST_BYTES = 32, SHOWN_DIGEST_BYTES = 16, KEPT_NAME_BYTES = 64 };

static void tenant_init(tenant *one, bool limited)
{
    one->limited = limited;
    one->since = time(NULL);
    for (size_t i = 0; i < POOL_COUNT; i++)
        work_queue_lane_init(&one->lanes[i], limited);
}

void tenants_init(tenants *self, const settings *config)
{
    *self = (tenants){.lock = PTHREAD_MUTEX_INITIALIZER, .settings = config};
    TAILQ_INIT(&self->held);
    TAILQ_INIT(&self->idle);
    tenant_init(&self->unconfined, false);
}

void tenants_release(tenants *self)
{
    tdestroy(self->tree, free);
    self->tree = NULL;
}

bool tenant_name_make(tenant_kind kind, needle_text text, tenant_name *out)
{
    unsigned char digest[DIGEST_BYTES];
    *out = (tenant_name){.kind = kind, .size = text.size};
    if (text.size <= sizeof out->text) {
        memcpy(out->text, text.data, text.size);
        return true;
    }
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text.data, text.size, digest) < 0)
        return false;
    size_t size = KEPT_NAME_BYTES;
    while (size > 0 && (text.data[size] & 0xc0) == 0x80) /* inside a character */
        size--;
    memcpy(out->text, text.data, size);
    size += (size_t)snprintf(out->text + size, sizeof out->text - size, "...");
    for (size_t i = 0; i < SHOWN_DIGEST_BYTES; i++)
        size += (size_t)snprintf(out->text + size, sizeof out->text - size, "%02x", digest[i]);
    out->size = size;
    return true;
}

static int compare_names(const void *left, const void *right)
{
    const tenant_name *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->text, b->text, a->size);
}

bool tenant_is(const tenant *one, const tenant_name *name)
{
    return compare_names(&one->name, name) == 0;
}

static tenant *find(const tenants *self, const tenant_name *name)
{
    tenant **found = (tenant **)tfind(name, &self->tree, compare_names);
    return found ? *found : NULL;
}

static void make_room(tenants *self)
{
    for (tenant *oldest;
         self->count >= self->settings->max_tenants && (oldest = TAILQ_LAST(&self->idle, tenant_list));) {
        TAILQ_REMOVE(&self->idle, oldest, link);
        tdelete(oldest, &self->tree, compare_names);
        free(oldest);
        self->count--;
        metric_add(METRIC_TENANTS, -1);
        metric_add(METRIC_TENANTS_FORGOTTEN, 1);
    }
}

static tenant *add(tenants *self, const tenant_name *name)
{
    make_room(self);
    tenant *one = calloc(1, sizeof *one);
    if (!one)
        return NULL;
    one->name = *name;
    tenant_init(one, true);
    if (!tsearch(one, &self->tree, compare_names)) {
        free(one);
        return NULL;
    }
    TAILQ_INSERT_HEAD(&self->idle, one, link);
    self->count++;
    metric_add(METRIC_TENANTS, 1);
    return one;
}

tenant *tenants_join(tenants *self, const tenant_name *name, bool *full)
{
    share connections = share_of(self->settings->max_connections, self->settings->tenant_connections);
    pthread_mutex_lock(&self->lock);
    tenant *one = find(self, name);
    if (!one)
        one = add(self, name);
    *full = one && one->connections >= connections.limit;
    if (*full) {
        one->used[USAGE_REQUESTS]++;
        one->used[USAGE_REFUSED]++;
        one = NULL;
    } else if (one && one->connections++ == 0) {
        TAILQ_REMOVE(&self->idle, one, link);
        TAILQ_INSERT_HEAD(&self->held, one, link);
    }
    pthread_mutex_unlock(&self->lock);
    return one;
}

void tenants_leave(tenants *self, tenant *one)
{
    if (!one)
        return;
    pthread_mutex_lock(&self->lock);
    assert(one->connections > 0);
    if (--one->connections == 0) {
        TAILQ_REMOVE(&self->held, one, link);
        TAILQ_INSERT_HEAD(&self->idle, one, link);
    }
    pthread_mutex_unlock(&self->lock);
}

/* 0: no limit. */
static double per_second(const tenants *self, const tenant *one, rate which)
{
    const settings *config = self->settings;
    if (!one->limited)
        return 0;
    return (double)(which == RATE_LOOKUPS ? config->tenant_lookups_per_sec
                                          : config->tenant_ingest_bytes_per_sec);
}

/* The generic cell rate algorithm: a token bucket, kept as the time at which it is full again. */
uint64_t tenants_spend(tenants *self, tenant *one, rate which, uint64_t amount)
{
    static const double burst_s = 1, rounding_s = 1e-6;
    double limit = per_second(self, one, which);
    if (limit == 0)
        return 0;
    double cost_s = (double)amount / limit;
    pthread_mutex_lock(&self->lock);
    double now_s = (double)clock_us() / 1e6;
    double owed_s = one->paid_until_s[which] > now_s ? one->paid_until_s[which] - now_s : 0;
    double wait_s = owed_s + (cost_s < burst_s ? cost_s : burst_s) - burst_s;
    if (wait_s < rounding_s)
        one->paid_until_s[which] = now_s + owed_s + cost_s;
    pthread_mutex_unlock(&self->lock);
    return wait_s < rounding_s ? 0 : (uint64_t)wait_s + 1;
}

void tenants_charge(tenants *self, tenant *one, rate which, int64_t amount)
{
    double limit = per_second(self, one, which);
    if (limit == 0)
        return;
    pthread_mutex_lock(&self->lock);
    double now_s = (double)clock_us() / 1e6;
    if (one->paid_until_s[which] < now_s)
        one->paid_until_s[which] = now_s;
    one->paid_until_s[which] += (double)amount / limit;
    pthread_mutex_unlock(&self->lock);
}

static void write_figures(const tenant *one, needle__buf *out)
{
    static const char *const names[USAGE_COUNT] = {[USAGE_REQUESTS] = "requests",
                                                   [USAGE_REFUSED] = "refused",
                                                   [USAGE_LOOKUPS] = "lookups",
                                                   [USAGE_QUERIES] = "queries",
                                                   [USAGE_INGESTED_BYTES] = "ingested_bytes",
                                                   [USAGE_REPLY_BYTES] = "reply_bytes",
                                                   [USAGE_WORKER_US] = "worker_us",
                                                   [USAGE_SQL_US] = "sql_worker_us"};
    const work_queue_lane *lookups = &one->lanes[POOL_LOOKUPS], *sql = &one->lanes[POOL_SQL];
    needle__buf_printf(out, "\"since\":%" PRId64, one->since);
    for (size_t i = 0; i < USAGE_COUNT; i++)
        needle__buf_printf(out, ",\"%s\":%" PRIu64, names[i], atomic_load(&one->used[i]));
    needle__buf_printf(out, ",\"workers\":%" PRIu64 ",\"sql_workers\":%" PRIu64 ",\"queued\":%" PRIu64,
                       atomic_load(&lookups->busy), atomic_load(&sql->busy), lookups->waiting + sql->waiting);
}

static void write_tenant(const tenant *one, needle__buf *out)
{
    needle__buf_printf(out, "{\"%s\":", one->name.kind == TENANT_KEY ? "key" : "namespace");
    json_write(out, json_stringn(one->name.text, one->name.size));
    needle__buf_printf(out, ",\"connections\":%" PRIu64 ",", one->connections);
    write_figures(one, out);
    needle__buf_printf(out, "}");
}

static void copy_figures(const tenant *from, tenant *to)
{
    *to = (tenant){.name = from->name, .connections = from->connections, .since = from->since};
    for (size_t i = 0; i < USAGE_COUNT; i++)
        atomic_init(&to->used[i], from->used[i]);
    for (size_t i = 0; i < POOL_COUNT; i++) {
        atomic_init(&to->lanes[i].busy, from->lanes[i].busy);
        atomic_init(&to->lanes[i].waiting, from->lanes[i].waiting);
    }
}

/* Copies, so that no request waits for the lock while they are written out. NULL if memory is short. */
static tenant *copy_records(tenants *self, const tenant_name *only, size_t *count)
{
    pthread_mutex_lock(&self->lock);
    tenant *copies = malloc((only ? 1 : self->count + 1) * sizeof *copies);
    const tenant_list *lists[] = {&self->held, &self->idle};
    *count = 0;
    for (size_t i = 0; copies && i < sizeof lists / sizeof lists[0]; i++) {
        for (const tenant *one = TAILQ_FIRST(lists[i]); one; one = TAILQ_NEXT(one, link)) {
            if (!only || tenant_is(one, only))
                copy_figures(one, &copies[(*count)++]);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return copies;
}

void tenants_write_usage(tenants *self, const tenant_name *only, needle__buf *out)
{
    size_t count;
    tenant *copies = copy_records(self, only, &count);
    out->failed = out->failed || !copies;
    needle__buf_printf(out, "{\"tenants\":[");
    for (size_t i = 0; i < count; i++) {
        needle__buf_printf(out, "%s", i > 0 ? "," : "");
        write_tenant(&copies[i], out);
    }
    needle__buf_printf(out, "],\"unconfined\":{");
    write_figures(&self->unconfined, out);
    needle__buf_printf(out, "}}\n");
    free(copies);
}
