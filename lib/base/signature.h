/* Makes and verifies RS256 and ES256 signatures (RFC 7518, 3.3 and 3.4), using mbedTLS 2 or 3. A key
 * decides its own algorithm: an RSA key of 2048 bits or more means RS256, and a P-256 key means ES256. */
#ifndef NEEDLE_BASE_SIGNATURE_H
#define NEEDLE_BASE_SIGNATURE_H

#include "base/buf.h"
#include "base/digest.h"

enum { NEEDLE__P256_BYTES = 32 };

/* Kept as text and parsed for each use, since threads cannot share a parsed mbedTLS key. */
typedef struct {
    const char *pem;
    const char *algorithm;
} needle__signing_key;

needle_status needle__public_key_check(const char *pem, needle__signing_key *out, needle_error *err);
needle_status needle__private_key_check(const char *pem, needle__signing_key *out, needle_error *err);

/* Writes X and then Y of the public key that belongs to a private P-256 key. False for any other key. */
bool needle__private_key_point(const char *pem, uint8_t out[2 * NEEDLE__P256_BYTES]);

bool needle__signature_valid(const needle__signing_key *public_key, const uint8_t digest[NEEDLE__SHA256_SIZE],
                             needle__bytes signature);

/* Appends the signature. */
needle_status needle__signature_make(const needle__signing_key *private_key,
                                     const uint8_t digest[NEEDLE__SHA256_SIZE], needle__buf *out,
                                     needle_error *err);

#endif
