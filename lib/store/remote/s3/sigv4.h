/* Signs requests with AWS Signature Version 4. GCS has a dialect of it that differs only in its names.
 * libcurl's own signer is not used, because it neither sorts the query nor encodes the path. */
#ifndef NEEDLE_STORE_REMOTE_S3_SIGV4_H
#define NEEDLE_STORE_REMOTE_S3_SIGV4_H

#include "store/remote/client/credentials.h"
#include "store/remote/transport/transfer.h"

#define NEEDLE__EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

/* The names that a service uses in its signatures. */
typedef struct {
    const char *algorithm, *key_prefix, *terminator, *date_header, *payload_header;
    const char *token_header; /* NULL if the service has no session tokens */
} needle__sigv4_dialect;

extern const needle__sigv4_dialect needle__sigv4_aws;

typedef struct {
    const needle__secrets *credentials;
    const needle__sigv4_dialect *dialect;
    const char *region;
    const char *service; /* "s3", "sts" or "storage" */
    int64_t time_ms;
    const char *payload;     /* the body's SHA-256 in hex, or "UNSIGNED-PAYLOAD" */
    bool encodes_path_again; /* every service but S3 signs the path with its escapes escaped */
} needle__sigv4_input;

/* Adds the host, date, payload, token and authorization headers, and signs all that the request then has.
 * What is sent is what is signed, so the URL must be canonical already: its path encoded once, and its query
 * encoded, sorted by name, with "=" after each. Header names are lower case. Failing marks the headers. */
void needle__sigv4_sign(needle__signing_cache *signer, const needle__sigv4_input *signing,
                        needle__request *request);

#endif
