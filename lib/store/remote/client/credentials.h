/* Finding a service's credentials, and renewing them before they expire. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_CREDENTIALS_H
#define NEEDLE_STORE_REMOTE_CLIENT_CREDENTIALS_H

#include <pthread.h>

#include "store/remote/client/settings.h"

typedef struct {
    needle_credentials secrets;
    char origin[192]; /* where they came from, for messages */
    uint64_t version; /* counts a provider's renewals; 0: they are not a provider's */
} needle__access_keys;

/* Any of the strings may be NULL. */
needle_status needle__access_keys_set(needle__access_keys *keys, const char *access, const char *secret,
                                      const char *session, const char *bearer, needle_error *err);

/* One thread at a time searches. The others go on with the old keys while those last, and otherwise wait. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t searched;
    bool searching;
    needle__access_keys keys;
    int64_t renew_ms;     /* no search starts before this */
    needle_error failure; /* of the last search */
} needle__credential_provider;

void needle__credential_provider_init(needle__credential_provider *provider);
void needle__credential_provider_release(needle__credential_provider *provider);

needle_status needle__credential_provider_get(needle__credential_provider *provider,
                                              const needle__service_settings *settings,
                                              const needle__transport_limits *limits,
                                              needle__access_keys *out, const needle__control *control,
                                              needle_error *err);

/* The store says that the keys of this version have expired. */
void needle__credential_provider_expire(needle__credential_provider *provider, uint64_t version);

#endif
