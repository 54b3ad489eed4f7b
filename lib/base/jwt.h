/* Signs a JWT in compact form (RFC 7515). */
#ifndef NEEDLE_BASE_JWT_H
#define NEEDLE_BASE_JWT_H

#include "base/signature.h"

/* Appends the token for a header and claims, which are JSON. If the key has no `pem`, the algorithm is HS256
 * with `secret`. A buffer that has failed gives NEEDLE_ENOMEM. */
needle_status needle__jwt_sign(const needle__signing_key *key, needle_text secret, const needle__buf *header,
                               const needle__buf *claims, needle__buf *out, needle_error *err);

#endif
