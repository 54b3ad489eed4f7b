#include "auth/key_source.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/http.h"
#include "store/uri.h"

enum {
    LONGEST_TEXT = 1 << 20,
    READ_TIMEOUT_MS = 5000,
    FILE_INTERVAL_S = 1,
    URL_INTERVAL_S = 300,
    LONGEST_INTERVAL_S = 86400,
    /* Anybody can send tokens that fit no key, and must not be able to flood the provider through us. */
    URL_PAUSE_S = 5
};

static const uint64_t SECOND = 1000000000;

struct needle__key_source {
    char *location; /* NULL if the keys were given as text */
    needle_store *store;
    needle__control control;
    uint64_t interval_ns, pause_ns;

    pthread_mutex_t reading;
    _Atomic uint64_t due_ns; /* when it is read again anyway */
    uint64_t pause_end_ns;   /* under `reading`: no token can cause a read before this */
    atomic_bool failing;     /* the last read did */

    pthread_mutex_t lock; /* guards the pointer below */
    needle__key_set *keys;
};

static needle_status read_text(needle__key_source *source, needle__buf *text, needle_error *err)
{
    needle__control control = source->control;
    control.deadline_ns = needle__monotonic_ns() + (uint64_t)READ_TIMEOUT_MS * 1000000;
    if (strncmp(source->location, "http", 4) != 0)
        return needle__store_get(source->store, source->location, LONGEST_TEXT, text, NULL, &control, err);
    needle__http_request request = {.url = source->location, .reply_limit = LONGEST_TEXT};
    long status;
    needle_status st = needle__http(source->store, &request, &status, text, &control, err);
    if (st == NEEDLE_ETIMEOUT)
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "%s: it gave no keys within %d s",
                            needle__uri_show(source->location).text, READ_TIMEOUT_MS / 1000);
    if (st == NEEDLE_OK && status != 200)
        return needle__fail(err, NEEDLE_EIO, "%s: the server answered with status %ld%s",
                            needle__uri_show(source->location).text, status,
                            status / 100 == 3 ? "; give the URL that it redirects to" : "");
    return st;
}

static needle_status load(needle__key_source *source, needle_error *err)
{
    needle__buf text = {0};
    needle__key_set *keys = NULL;
    needle_status st = read_text(source, &text, err);
    const char *string = needle__buf_string(&text);
    st = st == NEEDLE_OK ? needle__buf_status(&text, err) : st;
    if (st == NEEDLE_OK && !(source->keys && needle__key_set_is_of(source->keys, string))) {
        st = needle__key_set_parse(string, &keys, err);
        if (st != NEEDLE_OK)
            needle__error_add_prefix(err, st, "%s", needle__uri_show(source->location).text);
    }
    needle__buf_release(&text);
    source->due_ns = needle__monotonic_ns() + source->interval_ns;
    if (!keys)
        return st;
    pthread_mutex_lock(&source->lock);
    needle__key_set *old = source->keys;
    source->keys = keys;
    pthread_mutex_unlock(&source->lock);
    if (old)
        needle__control_log(&source->control, NEEDLE_LOG_INFO, "%s: its keys have changed",
                            needle__uri_show(source->location).text);
    needle__key_set_release(old);
    return NEEDLE_OK;
}

/* The caller holds `reading`. A provider that is down, or a file that is half written, locks nobody out. */
static void reload(needle__key_source *source)
{
    needle_error err;
    bool failing = load(source, &err) != NEEDLE_OK;
    if (failing && !source->failing)
        needle__control_log(&source->control, NEEDLE_LOG_WARNING, "going on with the keys read before: %s",
                            err.message);
    source->failing = failing;
}

static needle_status locate(needle__key_source *source, const char *location, const needle_auth_options *opts,
                            needle_error *err)
{
    NEEDLE__TRY(needle__uri_normalize(location, &source->location, err));
    if (strncmp(source->location, "http:", 5) == 0 && !needle__url_is_nearby(source->location))
        return needle__fail(
            err, NEEDLE_EINVAL,
            "%s: anybody on the way could replace keys that come over plain HTTP; use https://",
            needle__uri_show(source->location).text);
    bool local = needle__uri_is_local(source->location);
    uint64_t seconds = opts->key_refresh_seconds ? opts->key_refresh_seconds : URL_INTERVAL_S;
    source->interval_ns = SECOND * (local ? FILE_INTERVAL_S : NEEDLE__MIN(seconds, LONGEST_INTERVAL_S));
    source->pause_ns = local ? 0 : SECOND * URL_PAUSE_S;
    NEEDLE__TRY(needle__control_init(&source->control, opts->hooks, 0, err));
    NEEDLE__TRY(needle__store_use(opts->store, &source->store, err));
    return load(source, err);
}

needle_status needle__key_source_open(const char *text, const char *location, const needle_auth_options *opts,
                                      needle__key_source **out, needle_error *err)
{
    needle__key_source *source = *out = needle__calloc(1, sizeof *source);
    if (!source)
        return needle__no_memory(err);
    pthread_mutex_init(&source->reading, NULL);
    pthread_mutex_init(&source->lock, NULL);
    NEEDLE__TRY(text ? needle__key_set_parse(text, &source->keys, err) : locate(source, location, opts, err));
    if (needle__key_set_is_empty(source->keys))
        return needle__fail(err, NEEDLE_EINVAL, "%s holds no key for RS256 (2048 bits or more) or ES256",
                            text ? "the JWKS" : needle__uri_show(source->location).text);
    return NEEDLE_OK;
}

void needle__key_source_close(needle__key_source *source)
{
    if (!source)
        return;
    needle__key_set_release(source->keys);
    needle_store_close(source->store);
    pthread_mutex_destroy(&source->reading);
    pthread_mutex_destroy(&source->lock);
    free(source->location);
    free(source);
}

static void reload_if_due(needle__key_source *source)
{
    if (needle__monotonic_ns() < source->due_ns || pthread_mutex_trylock(&source->reading) != 0)
        return;
    if (needle__monotonic_ns() >= source->due_ns)
        reload(source);
    pthread_mutex_unlock(&source->reading);
}

/* Waits for a read that is under way, since that may bring the key. But a provider that hangs must not hold
 * every thread that is sent a wrong token. */
static void reload_early(needle__key_source *source)
{
    if (!source->failing)
        pthread_mutex_lock(&source->reading);
    else if (pthread_mutex_trylock(&source->reading) != 0)
        return;
    if (needle__monotonic_ns() >= source->pause_end_ns) {
        reload(source);
        source->pause_end_ns = needle__monotonic_ns() + source->pause_ns;
    }
    pthread_mutex_unlock(&source->reading);
}

needle__verdict needle__key_source_verify(needle__key_source *source, const needle__signed_token *token,
                                          bool look_for_new)
{
    if (source->location && look_for_new)
        reload_early(source);
    else if (source->location)
        reload_if_due(source);
    pthread_mutex_lock(&source->lock);
    needle__key_set *keys = needle__key_set_retain(source->keys);
    pthread_mutex_unlock(&source->lock);
    needle__verdict verdict = needle__key_set_verify(keys, token);
    needle__key_set_release(keys);
    return verdict;
}
