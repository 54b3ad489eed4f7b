/* The table of functions behind which each remote service stands: S3, GCS, Azure and plain HTTP.
 *
 * Reading ranges, getting, putting and removing an object are the same HTTP requests everywhere, so the
 * client makes them, and a service only addresses and signs them. Listing, uploads and bucket settings
 * differ, so a service brings its own.
 *
 * To add a service, write its table, and list it in remote/services.c. Its scheme also needs a row in
 * needle__uri_normalize(), and its options a needle__service_kind. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_SERVICE_H
#define NEEDLE_STORE_REMOTE_CLIENT_SERVICE_H

#include "store/backend.h"
#include "store/bucket.h"
#include "store/handle.h"
#include "store/remote/transport/transfer.h"

typedef struct needle__access_keys needle__access_keys;
typedef struct needle__api_call needle__api_call;
typedef struct needle__client needle__client;
typedef struct needle__key_search needle__key_search;
typedef struct needle__service needle__service;
typedef struct needle__service_address needle__service_address;
typedef struct needle__service_settings needle__service_settings;

struct needle__service {
    const char *schemes[2]; /* how its normalized URIs start; the second may be NULL */

    /* Sets the URL of a request, adds the call's conditions, and signs it if the call is to be signed. */
    needle_status (*prepare)(const needle__api_call *call, needle__request *request, needle_error *err);

    /* A service without buckets can only be read, has no credentials, and leaves all that follows empty. */
    bool has_buckets;
    bool has_generations;    /* it names an object's version by a number rather than by its ETag */
    bool has_regions;        /* a request must go to the region of its bucket */
    bool limits_overwrites;  /* it throttles an object that is replaced more than once a second */
    bool takes_bearer_token; /* an OAuth 2 token can stand in for a pair of keys */
    needle__service_kind kind;
    const char *global_host; /* the one host that serves all its buckets, or NULL */
    const char *default_region;

    needle_status (*load_settings)(const needle_service_options *options, needle__service_settings *out,
                                   needle_error *err);

    /* Adds the settings that no other service has, as `particulars` in the arena. May be NULL. */
    needle_status (*load_particulars)(const needle_store *store, needle__arena *arena,
                                      needle__service_settings *settings, needle_error *err);

    /* Gives keys that serve this URI and not all others, or else NEEDLE_ENOTFOUND. They outrank those of the
     * service's provider. May be NULL. */
    needle_status (*keys_for)(const needle__service_settings *settings, const char *uri,
                              needle__access_keys *out, needle_error *err);

    /* Looks for keys when neither the options nor Needle's own variables give any. NEEDLE_ENOTFOUND means
     * that there are none, and the user is then shown `no_keys_message`. */
    needle_status (*find_keys)(const needle__key_search *search, needle__access_keys *out, needle_error *err);
    const char *no_keys_message;

    /* Returns the service that an endpoint really speaks, if the message of an error reply shows it to be
     * another. Otherwise it returns NULL. The function itself may be NULL. */
    const needle__service *(*detect_other)(const needle__service_address *address, const char *message);

    /* Gives the error for a reply that S3's rules would misread, and otherwise NEEDLE_OK. `said` quotes the
     * reply. May be NULL. */
    needle_status (*explain)(const needle__api_call *call, const needle__reply *reply, const char *said,
                             needle_error *err);

    /* Sets the region of `out` if the last error code of a call shows that its region is wrong, and the
     * bucket's region can be learned in another way. May be NULL. */
    void (*find_region)(const needle__api_call *call, needle__service_address *out);

    needle_status (*list)(needle_store *store, const char *uri, const char *after, needle__list_fn visit,
                          void *context, const needle__control *control, needle_error *err);
    needle_status (*upload_open)(needle_store *store, const char *uri, needle__upload *upload,
                                 needle_error *err);

    /* Each fills its part of a bucket's policy. The second is NULL for a service without soft deletion. */
    needle_status (*read_versioning)(needle__client *client, const char *uri, needle__bucket_policy *out,
                                     needle_error *err);
    needle_status (*read_soft_delete)(needle__client *client, const char *uri, needle__bucket_policy *out,
                                      needle_error *err);
};

/* The service that the scheme of a normalized URI names. Settings may send its requests to another service,
 * as when s3:// is used with the endpoint of GCS. */
const needle__service *needle__service_of(const char *uri);

/* The service whose `global_host` this is, or NULL. */
const needle__service *needle__service_at(const char *host);

/* Loads the settings for the URIs of a service. */
needle_status needle__service_load_settings(const needle__service *service, const needle_store *store,
                                            needle__service_settings *out, needle_error *err);

#endif
