/* Finds the keys for a service, and renews them before they expire. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_CREDENTIALS_H
#define NEEDLE_STORE_REMOTE_CLIENT_CREDENTIALS_H

#include <pthread.h>
#include <stdio.h>

#include "base/digest.h"
#include "store/remote/client/settings.h"

enum { NEEDLE__KEY_SIZE = 256, NEEDLE__LONGEST_TOKEN = 12288 };

typedef struct {
    char access_key[NEEDLE__KEY_SIZE];
    char secret_key[NEEDLE__KEY_SIZE];
    char session_token[NEEDLE__LONGEST_TOKEN + 1];
    char bearer_token[NEEDLE__LONGEST_TOKEN + 1];
    int64_t expires_ms; /* since 1970; 0: never */
} needle__secrets;

struct needle__access_keys {
    needle__secrets secrets;
    char quota_project[128]; /* the Google project that is charged for requests, or "" */
    char origin[192];        /* where they came from, for messages */
    uint64_t version;        /* counts a provider's renewals; 0: they are not a provider's */
};

#define NEEDLE__NAME_ORIGIN(keys, ...) snprintf((keys)->origin, sizeof(keys)->origin, __VA_ARGS__)

/* What a search for keys needs in order to make requests of its own. */
struct needle__key_search {
    const needle__transport_limits *limits;
    const needle__service_settings *settings;
    const needle__control *control;
};

/* Any of the strings may be NULL. */
needle_status needle__access_keys_set(needle__access_keys *keys, const char *access, const char *secret,
                                      const char *session, const char *bearer, needle_error *err);

/* Keeps the signing key that was derived from a secret, and a scratch buffer, from one request to the next.
 * It starts zeroed. */
typedef struct {
    char secret[NEEDLE__KEY_SIZE];
    char scope[128];
    uint8_t key[NEEDLE__SHA256_SIZE];
    needle__buf text;
} needle__signing_cache;

void needle__signing_cache_release(needle__signing_cache *cache);

typedef struct needle__derived_keys needle__derived_keys;

/* A provider holds the current keys of one service. One thread at a time searches for new keys. The other
 * threads go on with the old keys while those are valid, and otherwise wait. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t searched;
    bool searching;
    needle__access_keys keys;
    int64_t renew_ms;     /* no search starts before this */
    needle_error failure; /* of the last search */
    needle__derived_keys *derived;
} needle__credential_provider;

void needle__credential_provider_init(needle__credential_provider *provider);
void needle__credential_provider_release(needle__credential_provider *provider);

needle_status needle__credential_provider_get(needle__credential_provider *provider,
                                              const needle__service_settings *settings,
                                              const needle__transport_limits *limits,
                                              needle__access_keys *out, const needle__control *control,
                                              needle_error *err);

/* Call this when the store says that the keys of this version have expired. */
void needle__credential_provider_expire(needle__credential_provider *provider, uint64_t version);

/* A provider also keeps the short-lived keys that were bought with other keys, such as those of an S3 Express
 * session, each under a name. It forgets them when they are due for renewal. */
bool needle__credential_provider_recall(needle__credential_provider *provider, const char *name,
                                        needle__access_keys *out);
needle_status needle__credential_provider_remember(needle__credential_provider *provider, const char *name,
                                                   const needle__access_keys *keys, needle_error *err);

#endif
