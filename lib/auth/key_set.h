/* A key set is the public keys that one text holds. The text is a JWKS (RFC 7517), a JSON object that maps
 * key ids to PEM text, as Firebase publishes, or PEM public keys and X.509 certificates. A set never changes
 * once it is parsed, and any thread may use it. */
#ifndef NEEDLE_AUTH_KEY_SET_H
#define NEEDLE_AUTH_KEY_SET_H

#include <jansson.h>

#include "base/digest.h"

typedef struct needle__key_set needle__key_set;

/* A JWKS may hold keys for other uses and algorithms, which are passed over, so the set may be empty. The
 * caller releases *out. */
needle_status needle__key_set_parse(const char *text, needle__key_set **out, needle_error *err);

needle__key_set *needle__key_set_retain(needle__key_set *set);
void needle__key_set_release(needle__key_set *set); /* accepts NULL */

bool needle__key_set_is_empty(const needle__key_set *set);

/* Whether the set was parsed from exactly this text. */
bool needle__key_set_is_of(const needle__key_set *set, const char *text);

/* A JWT, as far as its signature is concerned. */
typedef struct {
    const json_t *algorithm, *key_id; /* from its header; NULL if absent */
    needle_text signed_text;
    needle__bytes signature;
    uint8_t digest[NEEDLE__SHA256_SIZE]; /* of the whole token */
} needle__signed_token;

/* From the least to the most that a token can get. */
typedef enum {
    NEEDLE__NO_KEY_FOR_ALGORITHM,
    NEEDLE__NO_KEY_WITH_ID,
    NEEDLE__SIGNATURE_WRONG,
    NEEDLE__SIGNATURE_RIGHT
} needle__verdict;

/* Tries the keys of the token's algorithm. If both the token and a key have an id, they must be equal. */
needle__verdict needle__key_set_verify(needle__key_set *set, const needle__signed_token *token);

#endif
