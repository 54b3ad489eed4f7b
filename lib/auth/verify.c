/* Verifies a bearer token, which is either the operator's token or a JWT in compact form (RFC 7515). A
 * JWT's "alg" only chooses among the keys that were set up for that algorithm, and its claims are not
 * parsed until its signature is verified. */
#include <pthread.h>

#include "auth/claims.h"
#include "auth/signature.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "base/options.h"

#define PEM_BEGIN "-----BEGIN "

enum { LONGEST_TOKEN = 16384, MAX_PUBLIC_KEYS = 16, PROVEN_SLOTS = 4096 };

typedef struct {
    uint8_t bytes[NEEDLE__SHA256_SIZE];
} digest;

struct needle_auth {
    needle__arena arena;
    needle_auth_options rules; /* points into `arena`; holds neither the operator's token nor the keys */
    bool has_operator;
    digest operator_digest;
    needle__signing_key keys[MAX_PUBLIC_KEYS];
    size_t key_count;

    /* A public-key check takes longer than a lookup, so the digests of tokens that passed are kept. Their
     * claims are still read each time. */
    pthread_mutex_t lock;
    digest *proven;
};

typedef struct {
    digest whole;
    needle_text signed_text;
    needle__buf header;
    needle__buf claims;
    needle__buf signature;
} jwt;

static digest digest_of(needle_text text)
{
    digest out;
    needle__sha256(text.data, text.size, out.bytes);
    return out;
}

static bool same_digest(const digest *a, const digest *b)
{
    return needle__secret_equal(a->bytes, b->bytes, sizeof a->bytes);
}

static needle_status add_public_keys(needle_auth *auth, const char *text, needle_error *err)
{
    const char *start = strstr(text, PEM_BEGIN);
    if (!start)
        return needle__fail(err, NEEDLE_EINVAL, "the JWT public key is not in PEM form");
    for (const char *end; start; start = end) {
        if (auth->key_count == MAX_PUBLIC_KEYS)
            return needle__fail(err, NEEDLE_EINVAL, "there are more than %d JWT public keys",
                                MAX_PUBLIC_KEYS);
        end = strstr(start + 1, PEM_BEGIN);
        const char *pem =
            needle__arena_copy(&auth->arena, start, end ? (size_t)(end - start) : strlen(start));
        if (!pem)
            return needle__no_memory(err);
        needle_status st = needle__public_key_check(pem, &auth->keys[auth->key_count++], err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "JWT public key %zu", auth->key_count);
    }
    auth->proven = needle__arena_alloc(&auth->arena, PROVEN_SLOTS, sizeof *auth->proven);
    return auth->proven ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status check_options(const needle_auth_options *opts, needle_error *err)
{
    const char *token = opts->operator_token;
    if (!token && !opts->secret.data && !opts->public_keys)
        return needle__fail(err, NEEDLE_EINVAL, "give an operator token, a JWT secret or a JWT public key");
    if ((token && !*token) || (opts->secret.data && opts->secret.size == 0))
        return needle__fail(err, NEEDLE_EINVAL, "the %s is empty",
                            token && !*token ? "operator token" : "JWT secret");
    if (token && (strpbrk(token, "\r\n\t") || token[0] == ' ' || token[strlen(token) - 1] == ' '))
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the operator token has a line break, a tab or a blank at one end, which no header "
            "can carry");
    /* Whoever knows a public key could sign with it as a secret. */
    if (opts->secret.data && memmem(opts->secret.data, opts->secret.size, PEM_BEGIN, strlen(PEM_BEGIN)))
        return needle__fail(err, NEEDLE_EINVAL,
                            "the JWT secret is a PEM key; give it as the public key instead");
    return NEEDLE_OK;
}

static needle_status adopt(needle_auth *auth, const needle_auth_options *opts, needle_error *err)
{
    needle_auth_options *rules = &auth->rules;
    rules->leeway_seconds = opts->leeway_seconds;
    rules->secret.size = opts->secret.size;
    if (opts->secret.data)
        rules->secret.data = needle__arena_copy(&auth->arena, opts->secret.data, opts->secret.size);
    if (opts->issuer)
        rules->issuer = needle__arena_text(&auth->arena, opts->issuer);
    if (opts->audience)
        rules->audience = needle__arena_text(&auth->arena, opts->audience);
    if (!rules->secret.data != !opts->secret.data || !rules->issuer != !opts->issuer ||
        !rules->audience != !opts->audience)
        return needle__no_memory(err);

    auth->has_operator = opts->operator_token != NULL;
    if (opts->operator_token)
        auth->operator_digest = digest_of((needle_text){opts->operator_token, strlen(opts->operator_token)});
    return opts->public_keys ? add_public_keys(auth, opts->public_keys, err) : NEEDLE_OK;
}

needle_status needle_auth_open(const needle_auth_options *opts, needle_auth **out, needle_error *err)
{
    needle_auth_options ours;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    NEEDLE__TRY(NEEDLE__OPTIONS(&ours, opts, err));
    NEEDLE__TRY(needle__text_check(ours.secret, "the secret", err));
    NEEDLE__TRY(check_options(&ours, err));

    needle_auth *auth = needle__calloc(1, sizeof *auth);
    if (!auth)
        return needle__no_memory(err);
    pthread_mutex_init(&auth->lock, NULL);
    needle_status st = adopt(auth, &ours, err);
    if (st == NEEDLE_OK)
        *out = auth;
    else
        needle_auth_close(auth);
    return st;
}

void needle_auth_close(needle_auth *auth)
{
    if (!auth)
        return;
    if (auth->rules.secret.data)
        explicit_bzero((char *)auth->rules.secret.data, auth->rules.secret.size);
    pthread_mutex_destroy(&auth->lock);
    needle__arena_release(&auth->arena);
    free(auth);
}

static needle_status split(needle_text token, jwt *out, needle_error *err)
{
    const char *first = memchr(token.data, '.', token.size), *last = memrchr(token.data, '.', token.size);
    const char *end = token.data + token.size;
    if (first == last)
        return needle__bad_token(err, "the token is not valid");
    out->signed_text = (needle_text){token.data, (size_t)(last - token.data)};
    if (needle__buf_unbase64(&out->header, token.data, (size_t)(first - token.data), NEEDLE__BASE64_URL) &&
        needle__buf_unbase64(&out->claims, first + 1, (size_t)(last - first - 1), NEEDLE__BASE64_URL) &&
        needle__buf_unbase64(&out->signature, last + 1, (size_t)(end - last - 1), NEEDLE__BASE64_URL))
        return NEEDLE_OK;
    if (out->header.failed || out->claims.failed || out->signature.failed)
        return needle__no_memory(err);
    return needle__bad_token(err, "the token is not valid");
}

/* The caller releases *out, also after a failure. */
static needle_status parse_object(const needle__buf *text, const char *what, json_t **out, needle_error *err)
{
    NEEDLE__TRY(
        needle__json_load(text->data, text->size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, out, NULL, err));
    return json_is_object(*out) ? NEEDLE_OK
                                : needle__bad_token(err, "the token's %s is not a JSON object", what);
}

static bool hmac_valid(const needle_auth *auth, const jwt *token)
{
    uint8_t expected[NEEDLE__SHA256_SIZE];
    needle__hmac_sha256(auth->rules.secret.data, auth->rules.secret.size, token->signed_text.data,
                        token->signed_text.size, expected);
    return token->signature.size == sizeof expected &&
           needle__secret_equal(token->signature.data, expected, sizeof expected);
}

static digest *proven_slot(needle_auth *auth, const jwt *token)
{
    return &auth->proven[(token->whole.bytes[0] << 8 | token->whole.bytes[1]) % PROVEN_SLOTS];
}

static bool was_proven(needle_auth *auth, const jwt *token)
{
    pthread_mutex_lock(&auth->lock);
    bool proven = same_digest(proven_slot(auth, token), &token->whole);
    pthread_mutex_unlock(&auth->lock);
    return proven;
}

static bool prove(needle_auth *auth, const needle__signing_key *key, const jwt *token)
{
    digest signed_digest = digest_of(token->signed_text);
    if (!needle__signature_valid(key, signed_digest.bytes, needle__buf_bytes(&token->signature)))
        return false;
    pthread_mutex_lock(&auth->lock);
    *proven_slot(auth, token) = token->whole;
    pthread_mutex_unlock(&auth->lock);
    return true;
}

static needle_status check_signature(needle_auth *auth, const json_t *header, const jwt *token,
                                     needle_error *err)
{
    const json_t *algorithm = json_object_get(header, "alg");
    if (json_object_get(header, "crit")) /* RFC 7515, 4.1.11 */
        return needle__bad_token(err, "the token demands an extension, and none is supported");

    bool known = auth->rules.secret.data && needle__claim_is(algorithm, "HS256");
    if (known && hmac_valid(auth, token))
        return NEEDLE_OK;
    for (size_t i = 0; i < auth->key_count; i++) {
        if (!needle__claim_is(algorithm, auth->keys[i].algorithm))
            continue;
        known = true;
        if (was_proven(auth, token) || prove(auth, &auth->keys[i], token))
            return NEEDLE_OK;
    }
    return known ? needle__bad_token(err, "the token's signature is wrong")
                 : needle__bad_token(err, "the token is not signed with an algorithm that is accepted here");
}

needle_status needle_auth_verify(needle_auth *auth, needle_text token, needle_scope **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = needle__scope_none();
    NEEDLE__REQUIRE(auth, err);
    NEEDLE__TRY(needle__text_check(token, "the token", err));
    if (!token.data || token.size == 0 || token.size > LONGEST_TOKEN)
        return needle__bad_token(err, "the token is %s", token.size > LONGEST_TOKEN ? "too long" : "empty");
    jwt parts = {.whole = digest_of(token)};
    if (auth->has_operator && same_digest(&parts.whole, &auth->operator_digest))
        return needle__scope_operator(out, err);

    json_t *header = NULL, *claims = NULL;
    needle_status st = split(token, &parts, err);
    if (st == NEEDLE_OK)
        st = parse_object(&parts.header, "header", &header, err);
    if (st == NEEDLE_OK)
        st = check_signature(auth, header, &parts, err);
    if (st == NEEDLE_OK)
        st = parse_object(&parts.claims, "payload", &claims, err);
    if (st == NEEDLE_OK)
        st = needle__claims_read(claims, &auth->rules, out, err);
    json_decref(header);
    json_decref(claims);
    needle__buf_release(&parts.header);
    needle__buf_release(&parts.claims);
    needle__buf_release(&parts.signature);
    return st;
}
