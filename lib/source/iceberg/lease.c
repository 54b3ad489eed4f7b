/* A lease is a store that uses the storage credentials which a REST catalog hands out with a table (vended
 * credentials). The catalog is that store's issuer: it loads the table again when the store wants new
 * credentials, and signs requests if the catalog keeps the keys to itself. */
#include <stdio.h>
#include <strings.h>

#include "base/hash.h"
#include "base/memory.h"
#include "source/iceberg/iceberg.h"
#include "source/iceberg/metadata.h"
#include "source/iceberg/signer.h"
#include "store/azure_uri.h"
#include "store/uri.h"

struct needle_iceberg_lease {
    needle_store *store; /* owns the issuer */
    struct issuer *issuer;
};

typedef struct issuer {
    needle__ice_rest rest;
    pthread_mutex_t lock; /* guards the pointer below */
    json_t *result;       /* the last LoadTableResult, without its metadata */
} issuer;

/* The settings of one service for one prefix. */
typedef struct {
    const needle__ice_rest *rest;
    const json_t *result;
    const json_t *own;  /* the `config` of a storage credential, which outranks the table's; or NULL */
    const char *folder; /* the table's */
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

static int64_t expiry(const settings *s, const char *secret, const char *name)
{
    int64_t expires_ms;
    return needle__ice_number(beside(s, secret, name), &expires_ms) && expires_ms > 0 ? expires_ms : 0;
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
    grant.expires_ms = expiry(s, key, "s3.session-token-expires-at-ms");
    grant.remote_signing = needle__ice_signs_remotely(s->rest, s->result);
    return grant;
}

static needle__store_grant gcs_grant(const settings *s, const char *prefix)
{
    static const char token[] = "gcs.oauth2.token";
    return (needle__store_grant){.prefix = prefix,
                                 .endpoint = setting(s, "gcs.service.host"),
                                 .bearer_token = setting(s, token),
                                 .expires_ms = expiry(s, token, "gcs.oauth2.token-expires-at")};
}

/* A setting of one account of Azure, whose name ends in either host of the account, or in the account's name.
 */
static const char *account_setting(const json_t *config, const char *name, const needle__azure_host *host)
{
    char names[3][sizeof *host + 64];
    snprintf(names[0], sizeof names[0], "%s.%s.dfs.%s", name, host->before, host->cloud);
    snprintf(names[1], sizeof names[1], "%s.%s.blob.%s", name, host->before, host->cloud);
    snprintf(names[2], sizeof names[2], "%s.%s", name, host->account);
    const char *value = NULL;
    for (size_t i = 0; i < NEEDLE__COUNT(names) && !value; i++)
        value = needle__doc_text(config, names[i]);
    return value;
}

/* Fills the credentials of a grant from one `config`, and tells whether that had any for the host. A secret
 * that names no account counts only if the config is `about` this host. */
static bool find_adls_secret(const json_t *config, const needle__azure_host *host, bool about,
                             needle__store_grant *grant)
{
    static const char sas[] = "adls.sas-token", expires[] = "adls.sas-token-expires-at-ms";
    const char *account = needle__doc_text(config, "adls.auth.shared-key.account.name");
    const char *key = needle__doc_text(config, "adls.auth.shared-key.account.key");
    if (!account) {
        account = needle__doc_text(config, "adls.account-name");
        key = needle__doc_text(config, "adls.account-key");
    }
    about = about && (!account || !host->account[0] || strcmp(account, host->account) == 0);
    const char *until = account_setting(config, expires, host);
    grant->bearer_token = account_setting(config, sas, host);
    if (!grant->bearer_token && about) {
        grant->bearer_token = needle__doc_text(config, sas);
        until = needle__doc_text(config, expires);
    }
    if (grant->bearer_token) {
        if (!needle__ice_number(until, &grant->expires_ms) || grant->expires_ms < 0)
            grant->expires_ms = 0;
    } else if (account && key && strcmp(account, host->account) == 0) {
        grant->access_key = account;
        grant->secret_key = key;
    } else {
        grant->bearer_token = needle__doc_text(config, "adls.token");
    }
    return grant->bearer_token || grant->access_key;
}

static needle__store_grant adls_grant(const settings *s, const char *prefix)
{
    needle__store_grant grant = {.prefix = prefix};
    needle__azure_uri uri, table;
    if (needle__azure_uri_parse(prefix, &uri, NULL) != NEEDLE_OK)
        return grant;
    bool with_table = needle__azure_uri_parse(s->folder, &table, NULL) == NEEDLE_OK &&
                      strcmp(table.host.account, uri.host.account) == 0 &&
                      strcmp(table.host.cloud, uri.host.cloud) == 0;
    const json_t *configs[] = {s->own, json_object_get(s->result, "config"),
                               json_object_get(s->rest->config, "overrides"),
                               json_object_get(s->rest->config, "defaults")};
    bool found = false;
    for (size_t i = 0; i < NEEDLE__COUNT(configs); i++) {
        found = found || find_adls_secret(configs[i], &uri.host, i == 0 || with_table, &grant);
        /* Despite its name, Iceberg's Java library takes this for the URL of the account. */
        const char *endpoint = account_setting(configs[i], "adls.connection-string", &uri.host);
        if (!grant.endpoint && endpoint && strncasecmp(endpoint, "http", strlen("http")) == 0)
            grant.endpoint = endpoint;
    }
    return grant;
}

static void add_grant(const settings *s, const char *prefix, needle__buf *grants)
{
    needle__store_grant grant;
    if (strncmp(prefix, "s3", 2) == 0)
        grant = s3_grant(s, prefix);
    else if (strncmp(prefix, "gs", 2) == 0 || strncmp(prefix, "gcs", 3) == 0)
        grant = gcs_grant(s, prefix);
    else if (needle__uri_is_azure(prefix))
        grant = adls_grant(s, prefix);
    else
        return;
    needle__buf_append(grants, &grant, sizeof grant);
}

/* What follows the scheme of a prefix or a URI; "" for a scheme alone, such as "s3". */
static const char *past_scheme(const char *prefix)
{
    const char *end = strstr(prefix, "://");
    return end ? end + strlen("://") : "";
}

/* The `config` of the storage credential with the longest prefix that covers a folder, or NULL. */
static const json_t *credential_for(const json_t *credentials, const char *folder)
{
    const json_t *best = NULL;
    for (size_t i = 0, longest = 0; i < json_array_size(credentials); i++) {
        const char *prefix = needle__doc_text(json_array_get(credentials, i), "prefix");
        const char *path = prefix ? past_scheme(prefix) : "";
        if (!prefix || prefix[0] != folder[0] || strlen(path) < longest ||
            strncmp(past_scheme(folder), path, strlen(path)) != 0)
            continue;
        longest = strlen(path);
        best = json_object_get(json_array_get(credentials, i), "config");
    }
    return best;
}

/* Credentials are for the table's `folder`, and for other places only where the catalog names them. So an
 * index beside the table, or in another bucket, is reached with the user's own. The rest of the table's
 * `bucket` gets the catalog's endpoint and region alone. */
static void list_grants(settings s, const char *bucket, needle__buf *grants)
{
    const char *folder = s.folder;
    const json_t *credentials = json_object_get(s.result, "storage-credentials");
    s.own = credential_for(credentials, folder);
    add_grant(&s, bucket, grants);
    if (grants->size > 0) {
        needle__store_grant *place = (needle__store_grant *)(void *)grants->data;
        *place = (needle__store_grant){.prefix = bucket,
                                       .endpoint = place->endpoint,
                                       .region = place->region,
                                       .addressing = place->addressing};
    }
    add_grant(&s, folder, grants);
    for (size_t i = 0; i < json_array_size(credentials); i++) {
        const char *prefix = needle__doc_text(json_array_get(credentials, i), "prefix");
        const char *path = prefix ? past_scheme(prefix) : "";
        s.own = json_object_get(json_array_get(credentials, i), "config");
        if (prefix && *path && strncmp(past_scheme(folder), path, strlen(path)) != 0)
            add_grant(&s, prefix, grants);
    }
}

static needle_status remember(issuer *self, json_t *result, needle_error *err)
{
    json_t *copy = json_copy(result);
    if (!copy)
        return needle__no_memory(err);
    json_object_del(copy, "metadata");
    pthread_mutex_lock(&self->lock);
    json_decref(self->result);
    self->result = copy;
    pthread_mutex_unlock(&self->lock);
    return NEEDLE_OK;
}

static needle_status grant(issuer *self, json_t *result, needle_store *store, needle_error *err)
{
    const char *location = needle__doc_text(json_object_get(result, "metadata"), "location");
    if (!location || !*past_scheme(location))
        return NEEDLE_OK;
    NEEDLE__TRY(remember(self, result, err));
    const char *path = past_scheme(location);
    char *folder = needle__format("%s%s", location, location[strlen(location) - 1] == '/' ? "" : "/");
    char *bucket = needle__format("%.*s/", (int)(path + strcspn(path, "/") - location), location);
    needle__buf grants = {0};
    if (folder && bucket)
        list_grants((settings){&self->rest, result, NULL, folder}, bucket, &grants);
    needle_status st = folder && bucket ? needle__buf_status(&grants, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__store_regrant(store, (const needle__store_grant *)(void *)grants.data,
                                   grants.size / sizeof(needle__store_grant), err);
    needle__buf_release(&grants);
    free(folder);
    free(bucket);
    return st;
}

static needle_status renew(void *context, needle_store *store, const needle__control *control,
                           needle_error *err)
{
    issuer *self = context;
    json_t *result;
    NEEDLE__TRY(needle__ice_rest_load(&self->rest, control, &result, err));
    needle_status st = grant(self, result, store, err);
    json_decref(result);
    return st;
}

static needle_status sign(void *context, const needle__unsigned_request *request, needle__buf *url,
                          needle__buf *headers, const needle__control *control, needle_error *err)
{
    issuer *self = context;
    pthread_mutex_lock(&self->lock);
    json_t *result = json_incref(self->result);
    pthread_mutex_unlock(&self->lock);
    needle_status st = needle__ice_sign(&self->rest, result, request, url, headers, control, err);
    json_decref(result);
    return st;
}

static void close_issuer(void *context)
{
    issuer *self = context;
    needle__ice_rest_close(&self->rest);
    json_decref(self->result);
    free(self);
}

/* The issuer uses the base store, which the derived store keeps alive. */
static needle_status open_store(const needle_iceberg_table *table, needle_store *given,
                                const needle__control *control, needle_store **out, issuer **self,
                                needle_error *err)
{
    needle_store *base;
    NEEDLE__TRY(needle__store_use(given, &base, err));
    *self = needle__calloc(1, sizeof **self);
    needle_status st =
        *self ? needle__ice_rest_open(&(*self)->rest, table, base, control, err) : needle__no_memory(err);
    if (st == NEEDLE_OK) {
        pthread_mutex_init(&(*self)->lock, NULL);
        st = needle__store_derive(base, &(needle__grant_issuer){*self, renew, sign, close_issuer}, out, err);
    }
    if (st != NEEDLE_OK && *self)
        close_issuer(*self);
    needle_store_close(base);
    return st;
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
    issuer *self;
    NEEDLE__TRY(open_store(table, store, control, &lease->store, &self, err));
    lease->issuer = self;
    NEEDLE__TRY(needle__ice_rest_load(&self->rest, control, &result, err));
    out->metadata = json_incref(json_object_get(result, "metadata"));
    out->bookmark.digest = digest_of(result);
    out->label = needle__strdup(needle__uri_show(self->rest.table_url).text);
    needle_status st = out->label ? grant(self, result, lease->store, err) : needle__no_memory(err);
    json_decref(result);
    return st;
}

needle_status needle__ice_digest(needle_iceberg_lease *lease, const needle__control *control, uint64_t *out,
                                 needle_error *err)
{
    json_t *result;
    NEEDLE__TRY(needle__ice_rest_load(&lease->issuer->rest, control, &result, err));
    *out = digest_of(result);
    json_decref(result);
    return NEEDLE_OK;
}

needle_status needle_iceberg_lease_open(const needle_iceberg_table *table, needle_store *store,
                                        needle_iceberg_lease **out, needle_error *err)
{
    needle_iceberg_table checked;
    needle__ice_catalog catalog = {0};
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    NEEDLE__TRY(needle__ice_table_options(table, &checked, err));
    if (!needle__ice_is_rest(&checked))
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
    needle_store_close(lease->store);
    free(lease);
}
