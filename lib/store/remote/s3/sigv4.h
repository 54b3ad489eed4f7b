/* AWS Signature Version 4, and GCS's dialect of it, which differs only in its names. libcurl's own neither
 * sorts the query nor encodes the path. */
#ifndef NEEDLE_STORE_REMOTE_S3_SIGV4_H
#define NEEDLE_STORE_REMOTE_S3_SIGV4_H

#include "base/digest.h"
#include "store/remote/transport/transfer.h"

#define NEEDLE__EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

typedef struct {
    const needle_credentials *credentials;
    bool google;
    const char *region;
    const char *service; /* "s3", "sts" or "storage" */
    int64_t time_ms;
    const char *payload; /* the body's SHA-256 in hex, or "UNSIGNED-PAYLOAD" */
} needle__sigv4_input;

/* Keeps the derived key from one request to the next. It starts zeroed. */
typedef struct {
    char secret[sizeof((needle_credentials *)0)->secret_key];
    char scope[128];
    uint8_t key[NEEDLE__SHA256_SIZE];
    needle__buf text;
} needle__sigv4_signer;

/* Adds the host, date, payload, token and authorization headers, and signs all that the request then has.
 * What is sent is what is signed, so the URL must be canonical already: its path encoded once, and its query
 * encoded, sorted by name, with "=" after each. Header names are lower case. Failing marks the headers. */
void needle__sigv4_sign(needle__sigv4_signer *signer, const needle__sigv4_input *signing,
                        needle__request *request);

void needle__sigv4_signer_release(needle__sigv4_signer *signer);

#endif
