/* A store's options, completed from the environment. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_SETTINGS_H
#define NEEDLE_STORE_REMOTE_CLIENT_SETTINGS_H

#include "store/handle.h"
#include "store/remote/transport/transfer.h"

/* NULL for a variable that is unset or empty. */
const char *needle__env(const char *name);

/* Leaves *out alone if the variable is unset. */
needle_status needle__env_flag(const char *name, bool *out, needle_error *err);

/* Copies a setting without the blanks and line ends that files and shells leave around it. `text` may be
 * NULL. The error names `what`, and never shows the text. */
needle_status needle__setting_copy(char *out, size_t room, const char *text, const char *what,
                                   needle_error *err);

/* Where a service's objects are. */
typedef struct {
    char endpoint[512]; /* scheme://host[:port][/path]; "": the service's own */
    char region[64];
    needle_addressing addressing;
    bool google;
    bool plain; /* the service's own endpoint is reached without TLS */
} needle__service_address;

/* `tls` is 1 or 0 for an endpoint without a scheme, or -1 to use TLS unless it is on this machine. */
needle_status needle__service_address_set_endpoint(needle__service_address *address, const char *endpoint,
                                                   int tls, needle_error *err);
needle_status needle__service_address_set_region(needle__service_address *address, const char *region,
                                                 needle_error *err);

typedef struct {
    needle__service_address address;
    const needle_service_options *options;
    bool anonymous_reads;
    char key_variables[24]; /* the prefix of the variables that hold its keys, such as "NEEDLE_S3_"; or "" */
} needle__service_settings;

needle_status needle__settings_service(const needle_store *store, needle__service_kind kind,
                                       needle__service_settings *out, needle_error *err);

/* Strings go into `arena`. */
needle_status needle__settings_limits(const needle_store_options *options, needle__arena *arena,
                                      needle__transport_limits *out, needle_error *err);

/* *folder, which the caller frees, is NULL if there is to be no disk cache. */
needle_status needle__settings_disk_cache(const needle_store_options *options, char **folder, uint64_t *bytes,
                                          needle_error *err);

#endif
