/* A bearer token, which must be refused as it is. Its first line and the rest are then signed, as a JWT's
 * header and claims. A scope that they give must come back unchanged from a token minted for it.
 * The input is also read as public keys, which may be a JWKS. */
#include <needle/auth.h>

#include "base/digest.h"
#include "fuzz.h"

static const char secret[] = "known to the target, and to no seed";
static const char public_key[] = "-----BEGIN PUBLIC KEY-----\n"
                                 "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEHePuaAVEzcQBiM0LLwlBIXhMkAoC\n"
                                 "Jsbjy9lKSgfjCiCDFtp0LDzjf0PJ8jwJdW0I0KTRvXl9n4rokiEi2428Tg==\n"
                                 "-----END PUBLIC KEY-----\n";

/* With `strict`, it wants an issuer and an audience. */
static needle_auth *verifier(bool strict)
{
    static needle_auth *verifiers[2];
    needle_error err;
    needle_auth_options options = {.struct_size = sizeof options,
                                   .secret = {secret, sizeof secret},
                                   .public_keys = public_key,
                                   .issuer = strict ? "us" : NULL,
                                   .audience = strict ? "lake" : NULL,
                                   .leeway_seconds = strict ? 60 : 0};
    FUZZ_REQUIRE(verifiers[strict] || FUZZ_MUST(needle_auth_open(&options, &verifiers[strict], &err)));
    return verifiers[strict];
}

static void sign(const uint8_t *data, size_t size, needle__buf *token)
{
    const uint8_t *end = memchr(data, '\n', size);
    size_t header = end ? (size_t)(end - data) : size;
    uint8_t signature[NEEDLE__SHA256_SIZE];
    needle__buf_base64(token, data, header, NEEDLE__BASE64_URL);
    needle__buf_byte(token, '.');
    needle__buf_base64(token, data + header, size - header, NEEDLE__BASE64_URL);
    needle__hmac_sha256(secret, sizeof secret, token->data, token->size, signature);
    needle__buf_byte(token, '.');
    needle__buf_base64(token, signature, sizeof signature, NEEDLE__BASE64_URL);
}

static void mint_again(const needle_scope *scope)
{
    needle_error err;
    needle_token_options options = {.struct_size = sizeof options, .secret = {secret, sizeof secret}};
    needle_scope *again = NULL;
    char *token = NULL, *before = NULL, *after = NULL;
    if (FUZZ_MUST(needle_token_mint(scope, &options, &token, &err)) &&
        FUZZ_OK(needle_auth_verify(verifier(false), (needle_text){token, strlen(token)}, &again, &err)) &&
        FUZZ_MUST(needle_scope_describe(scope, &before, &err)) &&
        FUZZ_MUST(needle_scope_describe(again, &after, &err)))
        FUZZ_REQUIRE(strcmp(before, after) == 0);
    needle_scope_close(again);
    needle_free(token);
    needle_free(before);
    needle_free(after);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle_scope *scope;
    needle__buf token = {0};
    char *keys = strndup((const char *)data, size);
    needle_auth *of_keys;
    if (FUZZ_OK(needle_auth_open(
            &(needle_auth_options){.struct_size = sizeof(needle_auth_options), .public_keys = keys}, &of_keys,
            &err)))
        needle_auth_close(of_keys);
    free(keys);

    needle_text raw = {(const char *)data, size};
    FUZZ_REQUIRE(!FUZZ_OK(needle_auth_verify(verifier(false), raw, &scope, &err)));
    FUZZ_REQUIRE(!FUZZ_OK(needle_scope_check(scope, NEEDLE_ACTION_READ, "t", &err)));
    needle_scope_close(scope);

    sign(data, size, &token);
    needle_auth *auth = verifier(memmem(data, size, "\"aud\"", 5) != NULL);
    if (FUZZ_OK(
            needle_auth_verify(auth, (needle_text){(const char *)token.data, token.size}, &scope, &err))) {
        FUZZ_REQUIRE(scope && !FUZZ_OK(needle_scope_check(scope, NEEDLE_ACTION_OPERATE, NULL, &err)));
        mint_again(scope);
    }
    needle_scope_close(scope);
    needle__buf_release(&token);
    return 0;
}
