/* Completes a store's options from environment variables and defaults. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_SETTINGS_H
#define NEEDLE_STORE_REMOTE_CLIENT_SETTINGS_H

#include "base/env.h"
#include "store/remote/client/service.h"

/* Which of the hosts of a service of AWS is wanted. */
typedef struct {
    bool fips, dual_stack;
    bool accelerate; /* S3 Transfer Acceleration */
    bool global;     /* in us-east-1, S3's host without a region */
} needle__aws_variant;

/* The settings that only S3 has. */
typedef struct {
    bool has_region; /* the region is not just the default */
    bool requester_pays;
    bool no_express_sessions; /* requests to a directory bucket are signed with the ordinary keys */
    size_t part_bytes;        /* 0: not fixed */
    char sse[16], sse_kms_key_id[2049];
    char ca_file[4096]; /* see needle__request; "": none */
} needle__s3_settings;

/* Where a service's objects are. */
struct needle__service_address {
    const needle__service *service; /* whose protocol the endpoint speaks */
    char endpoint[512];             /* scheme://host[:port][/path]; "": the service's own */
    char region[64];
    needle_addressing addressing;
    bool plain; /* the service's own endpoint is reached without TLS */
    needle__aws_variant variant;
};

/* `tls` is 1 or 0 for an endpoint without a scheme, or -1 to use TLS unless it is on this machine. */
needle_status needle__service_address_set_endpoint(needle__service_address *address, const char *endpoint,
                                                   int tls, needle_error *err);
needle_status needle__service_address_set_region(needle__service_address *address, const char *region,
                                                 needle_error *err);

/* A family is the environment variables that share a prefix, such as NEEDLE_S3_ENDPOINT and NEEDLE_S3_REGION.
 */
typedef struct {
    const char *prefix;
    bool has_token; /* its variable TOKEN holds a bearer token */
} needle__variable_family;

/* The value of a family's variable, as needle__env() gives it. */
const char *needle__family_variable(const needle__variable_family *family, const char *suffix);

struct needle__service_settings {
    needle__service_address address;
    const needle_service_options *options;
    bool anonymous_reads;
    needle__s3_settings s3;
    const needle__variable_family *key_variables; /* the family that holds its keys, or NULL */
    const void *particulars;                      /* see the service's `load_particulars` */
};

/* Where a service looks for the settings that its options leave out. */
typedef struct {
    const needle__service *service;
    const needle__variable_family *families; /* an earlier family outranks a later one */
    size_t family_count;
    size_t key_family_count; /* keys are looked for in this many families, which may be more */
    const char *endpoint, *region,
        *addressing_style; /* used if no family has the setting; each may be NULL */
} needle__settings_sources;

needle_status needle__settings_service(const needle_service_options *options,
                                       const needle__settings_sources *sources, needle__service_settings *out,
                                       needle_error *err);

/* The value of a variable from the first family that sets it, or NULL. */
const char *needle__settings_variable(const needle__settings_sources *sources, const char *suffix);

/* Strings go into `arena`. */
needle_status needle__settings_limits(const needle_store_options *options, needle__arena *arena,
                                      needle__transport_limits *out, needle_error *err);

/* *folder, which the caller frees, is NULL if there is to be no disk cache. */
needle_status needle__settings_disk_cache(const needle_store_options *options, char **folder, uint64_t *bytes,
                                          needle_error *err);

#endif
