/* Access to local files and object stores. */
#ifndef NEEDLE_STORE_H
#define NEEDLE_STORE_H

#include <needle/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A store holds credentials, connections and a disk cache, for every URI scheme at once. Wherever options
 * take a store, NULL means a store that is set up from the environment. Any number of threads and handles may
 * share a store. */
typedef struct needle_store needle_store;

typedef enum {
    NEEDLE_ADDRESSING_AUTO = 0,   /* virtual-hosted on AWS; path style elsewhere */
    NEEDLE_ADDRESSING_PATH = 1,   /* https://endpoint/bucket/key */
    NEEDLE_ADDRESSING_VIRTUAL = 2 /* https://bucket.endpoint/key */
} needle_addressing;

/* What a credentials callback fills. Each string ends in a NUL, and starts out empty. */
typedef struct {
    size_t struct_size; /* set by the library */
    char access_key[256];
    char secret_key[256];
    char session_token[8192];
    char bearer_token[4096]; /* for GCS or Azure: an OAuth 2 token, instead of the keys */
    int64_t expires_ms;      /* since 1970; 0: never */
    /* Takes the place of `bearer_token`, and has room for Google's longest, which is 12,288 bytes. */
    char long_bearer_token[12296];
} needle_credentials;

/* A callback that supplies credentials. It returns 0, or nonzero if it has none. It is called at the first
 * request, again before the credentials expire, and when the service says that they have expired. It may run
 * on any thread, but calls never overlap. It must not use the store that calls it. */
typedef int (*needle_credentials_fn)(void *context, needle_credentials *out);

/* How to reach one service. A field left out comes from the environment. */
typedef struct {
    size_t struct_size;
    const char *endpoint; /* such as "http://127.0.0.1:9000"; without a scheme, https unless on loopback */
    const char *region;
    const char *access_key;
    const char *secret_key;
    const char *session_token;
    needle_credentials_fn credentials; /* instead of the keys */
    void *credentials_context;         /* must live as long as the store */
    uint32_t addressing;               /* a needle_addressing */
    uint32_t anonymous;                /* nonzero: look for no credentials, and sign nothing */

    /* These are for S3 only. */
    const char *sse; /* NEEDLE_S3_SSE: how writes are encrypted: "AES256", "aws:kms" or "aws:kms:dsse" */
    const char *sse_kms_key_id; /* NEEDLE_S3_SSE_KMS_KEY_ID: the KMS key; it implies "aws:kms" */
    uint64_t requester_pays;    /* NEEDLE_S3_REQUESTER_PAYS; nonzero: accept the charges of such buckets */
    uint64_t fips;              /* AWS_USE_FIPS_ENDPOINT; nonzero: use the FIPS hosts of AWS */
    uint64_t dual_stack;        /* AWS_USE_DUALSTACK_ENDPOINT; nonzero: use its hosts that also have IPv6 */
    /* NEEDLE_S3_PART_MB: the size of every part of an upload but the last, from 5 MiB to 1 GiB. By default,
     * parts start at 5 MiB and grow, except on R2. */
    uint64_t part_bytes;
} needle_service_options;

/* How to reach Azure's Blob Storage and ADLS Gen2. A field left out comes from the AZURE_* variables. The
 * key, the SAS and the endpoint serve only the account that is named here, in which az:// URIs lie. */
typedef struct {
    size_t struct_size;
    const char *connection_string; /* instead of the next four */
    const char *account;
    const char *account_key;
    const char *sas_token;
    const char
        *endpoint; /* of the account's Blob service, such as "http://127.0.0.1:10000/devstoreaccount1" */
    const char *tenant_id; /* these three name a service principal */
    const char *client_id; /* alone, it names a managed or workload identity */
    const char *client_secret;
    /* Instead of the secrets above. It fills `bearer_token` with a token of Entra ID or with a SAS, or else
     * `access_key` with the account's name and `secret_key` with its key. */
    needle_credentials_fn credentials;
    void *credentials_context; /* must live as long as the store */
    uint64_t anonymous;        /* nonzero: look for no credentials */
} needle_azure_options;

/* The options of a store. A field left out comes from the environment variable named beside it, or else has
 * the default. */
typedef struct {
    size_t struct_size;
    const needle_service_options *s3;
    const needle_service_options *gcs;
    const char *ca_file;         /* NEEDLE_CA_FILE: PEM certificates to trust instead of the system's */
    uint64_t connect_timeout_ms; /* NEEDLE_STORE_CONNECT_TIMEOUT_MS; default 5 s */
    uint64_t stall_timeout_ms; /* NEEDLE_STORE_STALL_TIMEOUT_MS: a silent request is retried; default 10 s */
    uint64_t retry_timeout_ms; /* NEEDLE_STORE_RETRY_TIMEOUT_MS: no retry starts later; default 20 s */
    uint64_t max_attempts;     /* NEEDLE_STORE_MAX_ATTEMPTS: tries of one request; default 8 */
    uint64_t max_connections;  /* NEEDLE_STORE_MAX_CONNECTIONS: requests at once in one call; default 2048 */
    const char *cache_dir;     /* NEEDLE_CACHE_DIR: keeps chunks of remote objects there; default: none */
    uint64_t cache_disk_bytes; /* NEEDLE_CACHE_DISK_MB: bound on that folder; default 1 GiB */
    /* NEEDLE_STORE_REQUEST_COST_KB: the bytes that cost as much as one request. A lookup reads a gap of up to
     * this size between two byte ranges, rather than send a second request. Default 256 KiB. */
    uint64_t request_cost_bytes;
    uint64_t no_hedging; /* NEEDLE_STORE_HEDGING=off; nonzero: never repeat a read for being slow */
    /* NEEDLE_CACHE_RECHECK_SECS: what is cached of a remote file is used for this long after the store
     * has confirmed that the file is unchanged. Default 10 minutes; 1 confirms every lookup. */
    uint64_t cache_recheck_ms;
    const needle_azure_options *azure;
    /* NEEDLE_HTTP_CREDENTIALS_FILE: a file of whole URLs, with the passwords and signatures that an index
     * does not store. */
    const char *http_credentials_file;
    /* NEEDLE_HTTP_PUBLIC_PARAMETERS: more query parameters that an index may store, separated by commas. */
    const char *http_public_parameters;
} needle_store_options;

/* Opens a store, without making any request. Handles that use the store keep it alive until they close.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_store_open(const needle_store_options *opts, needle_store **out,
                                           needle_error *err);

/* Closes a store.
 * Ownership: takes `store`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_store_close(needle_store *store);

#ifdef __cplusplus
}
#endif
#endif
