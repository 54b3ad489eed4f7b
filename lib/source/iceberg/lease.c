/* A lease holds the storage credentials that a REST catalog hands out with a table (vended credentials).
 * If they have an expiry, a thread loads the table again when half of their lifetime has passed, and gives
 * the store the new credentials. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <strings.h>
#include <time.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"
#include "source/iceberg/metadata.h"
#include "source/iceberg/rest_client.h"
#include "store/http.h"
#include "store/uri.h"

enum { SHORTEST_WAIT_MS = 1000, LONGEST_WAIT_MS = 3600 * 1000, RETRY_WAIT_MS = 10 * 1000 };

#define NEVER INT64_MAX

struct needle_iceberg_lease {
    needle__ice_rest rest;
    needle_store *base;
    needle_store *store;
    int64_t expires_ms;
    bool has_thread;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_bool closing;
};

/* The settings of one service for one prefix. */
typedef struct {
    const needle__ice_rest *rest;
    const json_t *result;
    const json_t *own; /* the `config` of a storage credential, which outranks the table's; or NULL */
    int64_t *expires_ms;
} settings;

static const char *setting(const settings *s, const char *name)
{
    const char *value = needle__doc_text(s->own, name);
    return value ? value : needle__ice_rest_setting(s->rest, s->result, name);
}

/* A value that belongs to the secret called `secret`, so that two credentials are never mixed. */
static const char *beside(const settings *s, const char *secret, const char *name)
{
    return needle__doc_text(s->own, secret) ? needle__doc_text(s->own, name) : setting(s, name);
}

static void note_expiry(const settings *s, const char *secret, const char *name)
{
    int64_t expires_ms;
    if (needle__ice_number(beside(s, secret, name), &expires_ms) && expires_ms > 0)
        *s->expires_ms = NEEDLE__MIN(*s->expires_ms, expires_ms);
}

static needle__store_grant s3_grant(const settings *s, const char *prefix)
{
    static const char key[] = "s3.access-key-id";
    const char *path_style = setting(s, "s3.path-style-access"), *region = setting(s, "s3.region");
    needle__store_grant grant = {.prefix = prefix,
                                 .endpoint = setting(s, "s3.endpoint"),
                                 .region = region ? region : setting(s, "client.region"),
                                 .access_key = setting(s, key),
                                 .secret_key = beside(s, key, "s3.secret-access-key"),
                                 .session_token = beside(s, key, "s3.session-token")};
    if (path_style)
        grant.addressing =
            strcasecmp(path_style, "true") == 0 ? NEEDLE_ADDRESSING_PATH : NEEDLE_ADDRESSING_VIRTUAL;
    note_expiry(s, key, "s3.session-token-expires-at-ms");
    return grant;
}

static needle__store_grant gcs_grant(const settings *s, const char *prefix)
{
    static const char token[] = "gcs.oauth2.token";
    note_expiry(s, token, "gcs.oauth2.token-expires-at");
    return (needle__store_grant){
        .prefix = prefix, .endpoint = setting(s, "gcs.service.host"), .bearer_token = setting(s, token)};
}

/* Makes the store, or renews its credentials. */
static needle_status grant(needle_iceberg_lease *lease, const json_t *result, needle_error *err)
{
    const json_t *credentials = json_object_get(result, "storage-credentials");
    needle__store_grant *grants = needle__calloc(json_array_size(credentials) + 2, sizeof *grants);
    if (!grants)
        return needle__no_memory(err);
    size_t count = 0;
    int64_t expires_ms = NEVER;
    settings s = {&lease->rest, result, NULL, &expires_ms};
    grants[count++] = s3_grant(&s, "s3");
    grants[count++] = gcs_grant(&s, "gs");
    for (size_t i = 0; i < json_array_size(credentials); i++) {
        const char *prefix = needle__doc_text(json_array_get(credentials, i), "prefix");
        s.own = json_object_get(json_array_get(credentials, i), "config");
        if (prefix && strncmp(prefix, "s3", 2) == 0)
            grants[count++] = s3_grant(&s, prefix);
        else if (prefix && strncmp(prefix, "gs", 2) == 0)
            grants[count++] = gcs_grant(&s, prefix);
    }
    needle_status st = lease->store ? needle__store_regrant(lease->store, grants, count, err)
                                    : needle__store_derive(lease->base, grants, count, &lease->store, err);
    if (st == NEEDLE_OK)
        lease->expires_ms = expires_ms;
    free(grants);
    return st;
}

/* False once the lease is closing. */
static bool sleep_for(needle_iceberg_lease *lease, int64_t ms)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t ns = until.tv_nsec + ms * 1000000;
    until = (struct timespec){until.tv_sec + ns / 1000000000, ns % 1000000000};
    pthread_mutex_lock(&lease->lock);
    for (int woken = 0; !lease->closing && woken == 0;)
        woken = pthread_cond_timedwait(&lease->wake, &lease->lock, &until);
    pthread_mutex_unlock(&lease->lock);
    return !lease->closing;
}

static int is_closing(void *context)
{
    return ((needle_iceberg_lease *)context)->closing;
}

/* A failure has nobody to go to: it is tried again, and the store reports credentials that have expired. */
static void *renew(void *context)
{
    needle_iceberg_lease *lease = context;
    needle__control control = {
        .hooks = {.struct_size = sizeof control.hooks, .context = lease, .cancelled = is_closing}};
    while (lease->expires_ms != NEVER) {
        int64_t half = (lease->expires_ms - needle__wall_ms()) / 2;
        int64_t wait_ms = half < 0 ? RETRY_WAIT_MS : NEEDLE__MAX(half, SHORTEST_WAIT_MS);
        if (!sleep_for(lease, NEEDLE__MIN(wait_ms, LONGEST_WAIT_MS)))
            break;
        json_t *result;
        if (needle__ice_rest_load(&lease->rest, &control, &result, NULL) == NEEDLE_OK)
            grant(lease, result, NULL);
        json_decref(result);
    }
    return NULL;
}

static needle_status start_renewing(needle_iceberg_lease *lease, needle_error *err)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&lease->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&lease->lock, NULL);

    sigset_t all, before; /* signals belong to the program's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&lease->thread, NULL, renew, lease);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    lease->has_thread = code == 0;
    return code == 0 ? NEEDLE_OK
                     : needle__fail_errno(err, code, "cannot start a thread to renew credentials");
}

/* Every commit gives a table a new metadata file. A catalog need not name it, so the time counts too. */
static uint64_t digest_of(const json_t *result)
{
    static const char *const members[] = {"last-updated-ms", "current-snapshot-id", "current-schema-id"};
    const char *file = needle__doc_text(result, "metadata-location");
    uint64_t digest = file ? needle__hash(file, strlen(file), 0) : 0;
    for (size_t i = 0; i < NEEDLE__COUNT(members); i++) {
        int64_t value = 0;
        needle__doc_int64(json_object_get(result, "metadata"), members[i], &value);
        digest = needle__hash(&value, sizeof value, digest);
    }
    return digest;
}

needle_status needle__ice_lease_load(const needle_iceberg_table *table, needle_store *store,
                                     const needle__control *control, needle__ice_catalog *out,
                                     needle_error *err)
{
    json_t *result;
    needle_iceberg_lease *lease = out->lease = needle__calloc(1, sizeof *lease);
    if (!lease)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__store_use(store, &lease->base, err));
    NEEDLE__TRY(needle__ice_rest_open(&lease->rest, table, lease->base, control, err));
    NEEDLE__TRY(needle__ice_rest_load(&lease->rest, control, &result, err));
    out->metadata = json_incref(json_object_get(result, "metadata"));
    out->bookmark.digest = digest_of(result);
    out->label = needle__strdup(needle__uri_show(lease->rest.table_url).text);
    needle_status st = out->label ? grant(lease, result, err) : needle__no_memory(err);
    json_decref(result);
    return st == NEEDLE_OK && lease->expires_ms != NEVER ? start_renewing(lease, err) : st;
}

needle_status needle_iceberg_lease_open(const needle_iceberg_table *table, needle_store *store,
                                        needle_iceberg_lease **out, needle_error *err)
{
    needle_iceberg_table checked;
    needle__ice_catalog catalog = {0};
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    NEEDLE__TRY(needle__ice_table_options(table, &checked, err));
    if (!checked.rest_uri)
        return needle__fail(err, NEEDLE_EINVAL, "only a REST catalog hands out credentials");
    needle_status st = needle__ice_lease_load(&checked, store, NULL, &catalog, err);
    if (st == NEEDLE_OK) {
        *out = catalog.lease;
        catalog.lease = NULL;
    }
    needle__ice_catalog_release(&catalog);
    return st;
}

needle_store *needle_iceberg_lease_store(const needle_iceberg_lease *lease)
{
    return lease->store;
}

void needle_iceberg_lease_close(needle_iceberg_lease *lease)
{
    if (!lease)
        return;
    if (lease->has_thread) {
        pthread_mutex_lock(&lease->lock);
        lease->closing = true;
        pthread_cond_signal(&lease->wake);
        pthread_mutex_unlock(&lease->lock);
        pthread_join(lease->thread, NULL);
        pthread_cond_destroy(&lease->wake);
        pthread_mutex_destroy(&lease->lock);
    }
    needle__ice_rest_close(&lease->rest);
    needle_store_close(lease->store);
    needle_store_close(lease->base);
    free(lease);
}
