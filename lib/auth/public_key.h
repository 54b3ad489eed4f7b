/* Turns the other forms of a public key, a JWK or an X.509 certificate, into PEM. */
#ifndef NEEDLE_AUTH_PUBLIC_KEY_H
#define NEEDLE_AUTH_PUBLIC_KEY_H

#include <jansson.h>

#include "base/buf.h"

/* Has room for an RSA key of 8,192 bits. */
typedef struct {
    char text[2048];
} needle__pem_key;

/* `certificate` is DER, or PEM with its NUL. Its dates and its issuer are not checked: whoever lists a
 * certificate vouches for its key. */
bool needle__public_key_of_certificate(needle__bytes certificate, needle__pem_key *out);

/* Whether the PEM certificate `authority` is named as the issuer of another, which is not self-signed. */
bool needle__certificate_issued(const char *authority, const char *other);

/* Gives "" for a JWK that is damaged, or is neither RSA nor P-256. Fails only for lack of memory. */
needle_status needle__public_key_of_jwk(const json_t *jwk, needle__pem_key *out, needle_error *err);

#endif
