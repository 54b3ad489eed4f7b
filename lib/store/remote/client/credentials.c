#include "store/remote/client/credentials.h"

#include <stdio.h>
#include <time.h>

#include "base/memory.h"
#include "base/system.h"

enum {
    RENEW_AHEAD_MS = 5 * 60 * 1000,
    SEARCH_PAUSE_MS = 1000, /* after a search that failed, or found keys that look expired */
    WAIT_MS = 50
};

static void copy_text(char *to, const char *from)
{
    memcpy(to, from, strlen(from) + 1);
}

/* Copies only the bytes in use. */
static void copy_keys(needle__access_keys *to, const needle__access_keys *from)
{
    copy_text(to->secrets.access_key, from->secrets.access_key);
    copy_text(to->secrets.secret_key, from->secrets.secret_key);
    copy_text(to->secrets.session_token, from->secrets.session_token);
    copy_text(to->secrets.bearer_token, from->secrets.bearer_token);
    copy_text(to->quota_project, from->quota_project);
    copy_text(to->origin, from->origin);
    to->secrets.expires_ms = from->secrets.expires_ms;
    to->version = from->version;
}

needle_status needle__access_keys_set(needle__access_keys *keys, const char *access, const char *secret,
                                      const char *session, const char *bearer, needle_error *err)
{
    needle__secrets *c = &keys->secrets;
    keys->quota_project[0] = '\0';
    c->expires_ms = 0;
    NEEDLE__TRY(needle__setting_copy(c->access_key, sizeof c->access_key, access, "the access key", err));
    NEEDLE__TRY(needle__setting_copy(c->secret_key, sizeof c->secret_key, secret, "the secret key", err));
    NEEDLE__TRY(
        needle__setting_copy(c->session_token, sizeof c->session_token, session, "the session token", err));
    NEEDLE__TRY(
        needle__setting_copy(c->bearer_token, sizeof c->bearer_token, bearer, "the bearer token", err));
    if (!c->bearer_token[0] && (!c->access_key[0] || !c->secret_key[0]))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the %s key is missing",
                            c->access_key[0] ? "secret" : "access");
    return NEEDLE_OK;
}

static needle_status from_callback(const needle_service_options *options, needle__access_keys *out,
                                   needle_error *err)
{
    needle_credentials c = {.struct_size = sizeof c};
    NEEDLE__NAME_ORIGIN(out, "the credentials callback");
    int code = options->credentials(options->credentials_context, &c);
    c.access_key[sizeof c.access_key - 1] = c.secret_key[sizeof c.secret_key - 1] = '\0';
    c.session_token[sizeof c.session_token - 1] = c.bearer_token[sizeof c.bearer_token - 1] = '\0';
    c.long_bearer_token[sizeof c.long_bearer_token - 1] = '\0';
    const char *bearer = c.long_bearer_token[0] ? c.long_bearer_token : c.bearer_token;
    needle_status st =
        code ? needle__fail(err, NEEDLE_ESTOREACCESS, "it returned %d", code)
             : needle__access_keys_set(out, c.access_key, c.secret_key, c.session_token, bearer, err);
    out->secrets.expires_ms = c.expires_ms;
    explicit_bzero(&c, sizeof c);
    return st;
}

static needle_status from_family(const needle__variable_family *family, needle__access_keys *out,
                                 needle_error *err)
{
    const char *prefix = family->prefix;
    const char *bearer = family->has_token ? needle__family_variable(family, "TOKEN") : NULL;
    if (bearer)
        NEEDLE__NAME_ORIGIN(out, "%sTOKEN", prefix);
    else
        NEEDLE__NAME_ORIGIN(out, "%sACCESS_KEY and %sSECRET_KEY", prefix, prefix);
    return needle__access_keys_set(out, needle__family_variable(family, "ACCESS_KEY"),
                                   needle__family_variable(family, "SECRET_KEY"),
                                   needle__family_variable(family, "SESSION_TOKEN"), bearer, err);
}

static needle_status search(const needle__service_settings *settings, const needle__key_search *request,
                            needle__access_keys *out, needle_error *err)
{
    const needle_service_options *options = settings->options;
    const needle__service *service = settings->address.service;
    needle_status st;
    NEEDLE__NAME_ORIGIN(out, "the store's options");
    if (options->credentials)
        st = from_callback(options, out, err);
    else if (options->access_key)
        st = needle__access_keys_set(out, options->access_key, options->secret_key, options->session_token,
                                     NULL, err);
    else if (settings->key_variables)
        st = from_family(settings->key_variables, out, err);
    else
        st = service->find_keys(request, out, err);

    if (st == NEEDLE_OK || st == NEEDLE_ECANCELLED || st == NEEDLE_ETIMEOUT || st == NEEDLE_ENOMEM)
        return st;
    if (st != NEEDLE_ENOTFOUND)
        return needle__error_prefix(err, NEEDLE_ESTOREACCESS, "no credentials from %s", out->origin);
    return needle__fail(err, NEEDLE_ESTOREACCESS, "%s", service->no_keys_message);
}

void needle__signing_cache_release(needle__signing_cache *cache)
{
    needle__buf_release(&cache->text);
    explicit_bzero(cache, sizeof *cache);
}

struct needle__derived_keys {
    needle__derived_keys *next;
    int64_t renew_ms;
    needle__access_keys keys;
    char name[];
};

static void drop_derived(needle__derived_keys **link)
{
    needle__derived_keys *dropped = *link;
    *link = dropped->next;
    explicit_bzero(&dropped->keys, sizeof dropped->keys);
    free(dropped);
}

void needle__credential_provider_init(needle__credential_provider *provider)
{
    pthread_mutex_init(&provider->lock, NULL);
    pthread_cond_init(&provider->searched, NULL);
}

void needle__credential_provider_release(needle__credential_provider *provider)
{
    pthread_mutex_destroy(&provider->lock);
    pthread_cond_destroy(&provider->searched);
    explicit_bzero(&provider->keys, sizeof provider->keys);
    while (provider->derived)
        drop_derived(&provider->derived);
}

/* Keys that the last search gave are used even if they look expired, because our clock may be wrong. */
static bool is_usable(const needle__credential_provider *p, int64_t now)
{
    int64_t expires = p->keys.secrets.expires_ms;
    return p->keys.version > 0 &&
           (expires == 0 || now < expires || (p->failure.status == NEEDLE_OK && now < p->renew_ms));
}

static int64_t renewal_time(int64_t expires, int64_t now)
{
    if (expires == 0)
        return INT64_MAX;
    return expires <= now ? now + SEARCH_PAUSE_MS
                          : expires - NEEDLE__MIN((expires - now) / 2, RENEW_AHEAD_MS);
}

/* Holds the lock before and after. Fails only for reasons that are this caller's own. */
static needle_status renew(needle__credential_provider *p, const needle__service_settings *settings,
                           const needle__key_search *request, needle__access_keys *found, needle_error *err)
{
    needle_error failure = {0};
    p->searching = true;
    pthread_mutex_unlock(&p->lock);
    needle_status st = search(settings, request, found, &failure);
    int64_t now = needle__wall_ms();
    pthread_mutex_lock(&p->lock);
    p->searching = false;
    pthread_cond_broadcast(&p->searched);

    if (st == NEEDLE_OK && p->keys.version > 0 && strcmp(found->origin, p->keys.origin) != 0)
        st = needle__fail(&failure, NEEDLE_ESTOREACCESS,
                          "the credentials came from %s, but would be renewed from %s, which may be someone "
                          "else; restore the first source, or restart",
                          p->keys.origin, found->origin);
    if (st == NEEDLE_OK) {
        found->version = p->keys.version + 1;
        copy_keys(&p->keys, found);
        p->failure.status = NEEDLE_OK;
        p->renew_ms = renewal_time(found->secrets.expires_ms, now);
    } else if (st == NEEDLE_ESTOREACCESS) {
        p->failure = failure;
        p->renew_ms = now + SEARCH_PAUSE_MS;
    } else {
        return needle__fail(err, st, "%s", failure.message);
    }
    return NEEDLE_OK;
}

static needle_status await_search(needle__credential_provider *p, const needle__control *control,
                                  needle_error *err)
{
    int64_t until = needle__wall_ms() + WAIT_MS;
    pthread_cond_timedwait(&p->searched, &p->lock, &(struct timespec){until / 1000, until % 1000 * 1000000});
    pthread_mutex_unlock(&p->lock);
    needle_status st = needle__control_check(control, err);
    pthread_mutex_lock(&p->lock);
    return st;
}

needle_status needle__credential_provider_get(needle__credential_provider *p,
                                              const needle__service_settings *settings,
                                              const needle__transport_limits *limits,
                                              needle__access_keys *out, const needle__control *control,
                                              needle_error *err)
{
    needle_status st = NEEDLE_OK;
    pthread_mutex_lock(&p->lock);
    while (st == NEEDLE_OK && p->searching && !is_usable(p, needle__wall_ms()))
        st = await_search(p, control, err);
    if (st == NEEDLE_OK && !p->searching && needle__wall_ms() >= p->renew_ms)
        st = renew(p, settings, &(needle__key_search){limits, settings, control}, out, err);
    if (st == NEEDLE_OK && p->failure.status != NEEDLE_OK && !is_usable(p, needle__wall_ms()))
        st = needle__fail(err, NEEDLE_ESTOREACCESS, "%s", p->failure.message);
    if (st == NEEDLE_OK)
        copy_keys(out, &p->keys);
    pthread_mutex_unlock(&p->lock);
    return st;
}

void needle__credential_provider_expire(needle__credential_provider *p, uint64_t version)
{
    pthread_mutex_lock(&p->lock);
    if (p->keys.version == version) {
        p->keys.secrets.expires_ms = 1;
        p->renew_ms = 0;
    }
    pthread_mutex_unlock(&p->lock);
}

bool needle__credential_provider_recall(needle__credential_provider *p, const char *name,
                                        needle__access_keys *out)
{
    int64_t now = needle__wall_ms();
    pthread_mutex_lock(&p->lock);
    needle__derived_keys **link = &p->derived;
    while (*link && (now >= (*link)->renew_ms || strcmp((*link)->name, name) != 0)) {
        if (now >= (*link)->renew_ms)
            drop_derived(link);
        else
            link = &(*link)->next;
    }
    bool found = *link != NULL;
    if (found)
        copy_keys(out, &(*link)->keys);
    pthread_mutex_unlock(&p->lock);
    return found;
}

needle_status needle__credential_provider_remember(needle__credential_provider *p, const char *name,
                                                   const needle__access_keys *keys, needle_error *err)
{
    needle__derived_keys *derived = needle__malloc(sizeof *derived + strlen(name) + 1);
    if (!derived)
        return needle__no_memory(err);
    copy_text(derived->name, name);
    copy_keys(&derived->keys, keys);
    derived->renew_ms = renewal_time(keys->secrets.expires_ms, needle__wall_ms());
    pthread_mutex_lock(&p->lock);
    derived->next = p->derived;
    p->derived = derived;
    pthread_mutex_unlock(&p->lock);
    return NEEDLE_OK;
}
