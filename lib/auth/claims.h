/* Turns the claims of a JWT into a scope. The token's signature has already been verified. */
#ifndef NEEDLE_AUTH_CLAIMS_H
#define NEEDLE_AUTH_CLAIMS_H

#include <jansson.h>

#include "auth/scope.h"

#define needle__bad_token(err, ...) needle__fail((err), NEEDLE_EUNAUTHENTICATED, __VA_ARGS__)

/* Whether `value` is exactly this string. `value` may be NULL. */
bool needle__claim_is(const json_t *value, const char *text);

/* Whether `value` is this string, or a list that holds it. */
bool needle__claim_has(const json_t *value, const char *text);

/* Applies the issuer, audience, leeway and names of `rules`. */
needle_status needle__claims_read(const json_t *claims, const needle_auth_options *rules, needle_scope **out,
                                  needle_error *err);

#endif
