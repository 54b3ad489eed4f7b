/* Verifies a bearer token, which is either the operator's token or a JWT in compact form (RFC 7515). A
 * JWT's "alg" only chooses among the keys that were set up for that algorithm, and its claims are not
 * parsed until its signature is verified. */
#include "auth/claims.h"
#include "auth/key_source.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "base/options.h"

#define PEM_BEGIN "-----BEGIN "

enum { LONGEST_TOKEN = 16384, MOST_KEY_SOURCES = 8 };

typedef struct {
    uint8_t bytes[NEEDLE__SHA256_SIZE];
} digest;

struct needle_auth {
    needle__arena arena;
    needle_auth_options rules; /* only its secret and its rules for claims count, and lie in `arena` */
    bool has_operator;
    digest operator_digest;
    needle__key_source *sources[MOST_KEY_SOURCES + 1]; /* one more for `public_keys` */
    size_t source_count;
    bool rotates; /* some source is a file or a URL */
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

static needle_status open_sources(needle_auth *auth, const needle_auth_options *opts, needle_error *err)
{
    if (opts->key_source_count > MOST_KEY_SOURCES)
        return needle__fail(err, NEEDLE_EINVAL, "there are more than %d sources of keys", MOST_KEY_SOURCES);
    auth->rotates = opts->key_source_count > 0;
    if (opts->public_keys)
        NEEDLE__TRY(needle__key_source_open(opts->public_keys, NULL, opts,
                                            &auth->sources[auth->source_count++], err));
    for (size_t i = 0; i < opts->key_source_count; i++) {
        if (!opts->key_sources || !opts->key_sources[i])
            return needle__fail(err, NEEDLE_EINVAL, "source %zu of keys is NULL", i + 1);
        NEEDLE__TRY(needle__key_source_open(NULL, opts->key_sources[i], opts,
                                            &auth->sources[auth->source_count++], err));
    }
    return NEEDLE_OK;
}

static needle_status check_options(const needle_auth_options *opts, needle_error *err)
{
    const char *token = opts->operator_token;
    if (!token && !opts->secret.data && !opts->public_keys && opts->key_source_count == 0)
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
    *rules = *opts;
    rules->operator_token = rules->public_keys = NULL;
    if (opts->secret.data)
        rules->secret.data = needle__arena_copy(&auth->arena, opts->secret.data, opts->secret.size);
    if (!rules->secret.data != !opts->secret.data)
        return needle__no_memory(err);
    const char **texts[] = {&rules->issuer,          &rules->audience,     &rules->key_claim,
                            &rules->namespace_claim, &rules->tables_claim, &rules->scope_claim,
                            &rules->read_scope,      &rules->write_scope};
    for (size_t i = 0; i < NEEDLE__COUNT(texts); i++) {
        if (*texts[i] && !(*texts[i] = needle__arena_text(&auth->arena, *texts[i])))
            return needle__no_memory(err);
    }

    auth->has_operator = opts->operator_token != NULL;
    if (opts->operator_token)
        auth->operator_digest = digest_of((needle_text){opts->operator_token, strlen(opts->operator_token)});
    return open_sources(auth, opts, err);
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
    for (size_t i = 0; i < auth->source_count; i++)
        needle__key_source_close(auth->sources[i]);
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

static needle__verdict ask_sources(const needle_auth *auth, const needle__signed_token *token,
                                   bool look_for_new)
{
    needle__verdict best = NEEDLE__NO_KEY_FOR_ALGORITHM;
    for (size_t i = 0; i < auth->source_count && best != NEEDLE__SIGNATURE_RIGHT; i++) {
        needle__verdict verdict = needle__key_source_verify(auth->sources[i], token, look_for_new);
        best = NEEDLE__MAX(best, verdict);
    }
    return best;
}

static needle__verdict judge_signature(const needle_auth *auth, const json_t *header, const jwt *parts)
{
    needle__signed_token token = {.algorithm = json_object_get(header, "alg"),
                                  .key_id = json_object_get(header, "kid"),
                                  .signed_text = parts->signed_text,
                                  .signature = needle__buf_bytes(&parts->signature)};
    if (auth->rules.secret.data && needle__claim_is(token.algorithm, "HS256"))
        return hmac_valid(auth, parts) ? NEEDLE__SIGNATURE_RIGHT : NEEDLE__SIGNATURE_WRONG;
    if (!needle__claim_is(token.algorithm, "RS256") && !needle__claim_is(token.algorithm, "ES256"))
        return NEEDLE__NO_KEY_FOR_ALGORITHM;
    memcpy(token.digest, parts->whole.bytes, sizeof token.digest);
    needle__verdict verdict = ask_sources(auth, &token, false);
    return verdict == NEEDLE__SIGNATURE_RIGHT || !auth->rotates ? verdict : ask_sources(auth, &token, true);
}

static needle_status check_signature(const needle_auth *auth, const json_t *header, const jwt *parts,
                                     needle_error *err)
{
    static const char *const causes[] = {
        [NEEDLE__NO_KEY_FOR_ALGORITHM] = "the token is not signed with an algorithm that is accepted here",
        [NEEDLE__NO_KEY_WITH_ID] = "the token's \"kid\" names no key that is known here",
        [NEEDLE__SIGNATURE_WRONG] = "the token's signature is wrong"};
    if (json_object_get(header, "crit")) /* RFC 7515, 4.1.11 */
        return needle__bad_token(err, "the token demands an extension, and none is supported");
    needle__verdict verdict = judge_signature(auth, header, parts);
    return verdict == NEEDLE__SIGNATURE_RIGHT ? NEEDLE_OK : needle__bad_token(err, "%s", causes[verdict]);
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
