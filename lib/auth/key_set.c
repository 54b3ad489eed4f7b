#include "auth/key_set.h"

#include <pthread.h>
#include <stdatomic.h>

#include "auth/claims.h"
#include "auth/public_key.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "base/signature.h"

#define PEM_BEGIN "-----BEGIN "

enum { MOST_KEYS = 64, PROVEN_SLOTS = 4096 };

typedef struct {
    needle__signing_key key;
    const char *id; /* NULL if it has none */
} named_key;

struct needle__key_set {
    atomic_size_t references;
    needle__arena arena;
    const char *text;
    named_key keys[MOST_KEYS];
    size_t count;

    /* A public-key check takes longer than a lookup, so the digests of tokens that passed are kept. */
    pthread_mutex_t lock;
    uint8_t proven[PROVEN_SLOTS][NEEDLE__SHA256_SIZE];
};

static needle_status add(needle__key_set *set, const char *pem, const char *id, needle_error *err)
{
    if (set->count == MOST_KEYS)
        return needle__fail(err, NEEDLE_EINVAL, "there are more than %d JWT public keys", MOST_KEYS);
    named_key *added = &set->keys[set->count];
    pem = needle__arena_text(&set->arena, pem);
    added->id = id ? needle__arena_text(&set->arena, id) : NULL;
    if (!pem || !added->id != !id)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__public_key_check(pem, &added->key, err));
    set->count++;
    return NEEDLE_OK;
}

/* `previous` is the block before, or NULL. In a chain, the certificates after the first are of authorities,
 * which do not sign tokens. */
static needle_status add_block(needle__key_set *set, const char *block, const char *previous, const char *id,
                               needle_error *err)
{
    if (strncmp(block, PEM_BEGIN "CERTIFICATE", strlen(PEM_BEGIN "CERTIFICATE")) != 0)
        return add(set, block, id, err);
    needle__pem_key key;
    if (!needle__public_key_of_certificate((needle__bytes){(const uint8_t *)block, strlen(block) + 1}, &key))
        return needle__fail(err, NEEDLE_EINVAL, "it is not an X.509 certificate of an RSA or P-256 key");
    return previous && needle__certificate_issued(block, previous) ? NEEDLE_OK : add(set, key.text, id, err);
}

static needle_status add_pem(needle__key_set *set, const char *text, const char *id, needle_error *err)
{
    const char *start = text ? strstr(text, PEM_BEGIN) : NULL, *previous = NULL;
    if (!start)
        return needle__fail(err, NEEDLE_EINVAL, "the JWT public key is not in PEM form, and is no JWKS");
    for (const char *end; start; start = end) {
        end = strstr(start + 1, PEM_BEGIN);
        const char *block =
            needle__arena_copy(&set->arena, start, end ? (size_t)(end - start) : strlen(start));
        needle_status st = block ? add_block(set, block, previous, id, err) : needle__no_memory(err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "JWT public key %zu", set->count + 1);
        previous = block;
    }
    return NEEDLE_OK;
}

/* RFC 7517, 4.2 and 4.3. */
static bool is_for_signatures(const json_t *jwk)
{
    const json_t *use = json_object_get(jwk, "use"), *operations = json_object_get(jwk, "key_ops");
    return (!use || needle__claim_is(use, "sig")) && (!operations || needle__claim_has(operations, "verify"));
}

/* RFC 7517, 5: a key that is not understood is ignored. */
static needle_status add_jwk(needle__key_set *set, const json_t *jwk, needle_error *err)
{
    needle__pem_key key = {""};
    if (is_for_signatures(jwk))
        NEEDLE__TRY(needle__public_key_of_jwk(jwk, &key, err));
    if (!key.text[0])
        return NEEDLE_OK;
    needle_status st = add(set, key.text, json_string_value(json_object_get(jwk, "kid")), err);
    const json_t *algorithm = json_object_get(jwk, "alg");
    if (st == NEEDLE_OK && algorithm && !needle__claim_is(algorithm, set->keys[set->count - 1].key.algorithm))
        set->count--;
    return st == NEEDLE_EINVAL && set->count < MOST_KEYS ? NEEDLE_OK : st;
}

static needle_status add_document(needle__key_set *set, json_t *document, needle_error *err)
{
    const json_t *keys = json_object_get(document, "keys");
    if (json_object_get(document, "kty"))
        return add_jwk(set, document, err);
    if (json_object_get(document, "jwks_uri"))
        return needle__fail(err, NEEDLE_EINVAL,
                            "it is an OpenID configuration; give its \"jwks_uri\" instead");
    for (size_t i = 0; i < json_array_size(keys); i++)
        NEEDLE__TRY(add_jwk(set, json_array_get(keys, i), err));
    if (json_is_array(keys))
        return NEEDLE_OK;
    if (json_object_size(document) == 0)
        return needle__fail(err, NEEDLE_EINVAL, "it is no JWKS, because it has no list \"keys\"");
    const char *id;
    json_t *pem;
    json_object_foreach(document, id, pem)
    {
        NEEDLE__TRY(add_pem(set, json_string_value(pem), id, err));
    }
    return NEEDLE_OK;
}

static needle_status add_text(needle__key_set *set, const char *text, needle_error *err)
{
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (text[strspn(text, " \t\r\n")] != '{')
        return add_pem(set, text, NULL, err);
    json_t *document;
    json_error_t problem;
    NEEDLE__TRY(needle__json_load(text, strlen(text), JSON_REJECT_DUPLICATES, &document, &problem, err));
    if (!document)
        return needle__fail(err, NEEDLE_EINVAL, "the JWKS is not valid JSON, at line %d", problem.line);
    needle_status st = add_document(set, document, err);
    json_decref(document);
    return st;
}

needle_status needle__key_set_parse(const char *text, needle__key_set **out, needle_error *err)
{
    *out = NULL;
    needle__key_set *set = needle__calloc(1, sizeof *set);
    if (!set)
        return needle__no_memory(err);
    atomic_init(&set->references, 1);
    pthread_mutex_init(&set->lock, NULL);
    set->text = needle__arena_text(&set->arena, text);
    needle_status st = set->text ? add_text(set, text, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        *out = set;
    else
        needle__key_set_release(set);
    return st;
}

needle__key_set *needle__key_set_retain(needle__key_set *set)
{
    atomic_fetch_add(&set->references, 1);
    return set;
}

void needle__key_set_release(needle__key_set *set)
{
    if (!set || atomic_fetch_sub(&set->references, 1) > 1)
        return;
    pthread_mutex_destroy(&set->lock);
    needle__arena_release(&set->arena);
    free(set);
}

bool needle__key_set_is_empty(const needle__key_set *set)
{
    return set->count == 0;
}

bool needle__key_set_is_of(const needle__key_set *set, const char *text)
{
    return strcmp(set->text, text) == 0;
}

static bool prove(needle__key_set *set, const needle__signing_key *key, const needle__signed_token *token)
{
    uint8_t *slot = set->proven[(token->digest[0] << 8 | token->digest[1]) % PROVEN_SLOTS];
    pthread_mutex_lock(&set->lock);
    bool proven = needle__secret_equal(slot, token->digest, sizeof token->digest);
    pthread_mutex_unlock(&set->lock);
    if (proven)
        return true;

    uint8_t signed_digest[NEEDLE__SHA256_SIZE];
    needle__sha256(token->signed_text.data, token->signed_text.size, signed_digest);
    if (!needle__signature_valid(key, signed_digest, token->signature))
        return false;
    pthread_mutex_lock(&set->lock);
    memcpy(slot, token->digest, sizeof token->digest);
    pthread_mutex_unlock(&set->lock);
    return true;
}

needle__verdict needle__key_set_verify(needle__key_set *set, const needle__signed_token *token)
{
    needle__verdict best = NEEDLE__NO_KEY_FOR_ALGORITHM;
    for (const named_key *each = set->keys; each < set->keys + set->count; each++) {
        if (!needle__claim_is(token->algorithm, each->key.algorithm))
            continue;
        bool named = !each->id || !token->key_id || needle__claim_is(token->key_id, each->id);
        if (named && prove(set, &each->key, token))
            return NEEDLE__SIGNATURE_RIGHT;
        best = NEEDLE__MAX(best, named ? NEEDLE__SIGNATURE_WRONG : NEEDLE__NO_KEY_WITH_ID);
    }
    return best;
}
