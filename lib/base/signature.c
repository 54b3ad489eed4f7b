#include "base/signature.h"

#include <mbedtls/ecdsa.h>
#include <mbedtls/pk.h>
#include <mbedtls/version.h>

#include "base/system.h"

enum { WEAKEST_RSA_BITS = 2048, P256_BYTES = NEEDLE__P256_BYTES, ES256_BYTES = 2 * P256_BYTES };

static int fill_random(void *unused, unsigned char *out, size_t size)
{
    (void)unused;
    return needle__random(out, size, NULL) == NEEDLE_OK ? 0 : MBEDTLS_ERR_ECP_RANDOM_FAILED;
}

/* mbedTLS 3 added a parameter to two functions, and made the members of a key pair private. Version 2 has no
 * function that exports them, so both versions reach them by name. */
#if MBEDTLS_VERSION_MAJOR >= 3
#define PARSE_PRIVATE_KEY(key, text, size) mbedtls_pk_parse_key(key, text, size, NULL, 0, fill_random, NULL)
#define SIGN_DIGEST(key, digest, out, size)                                                      \
    mbedtls_pk_sign(key, MBEDTLS_MD_SHA256, digest, NEEDLE__SHA256_SIZE, out, sizeof(out), size, \
                    fill_random, NULL)
#else
#define PARSE_PRIVATE_KEY(key, text, size) mbedtls_pk_parse_key(key, text, size, NULL, 0)
#define SIGN_DIGEST(key, digest, out, size) \
    mbedtls_pk_sign(key, MBEDTLS_MD_SHA256, digest, NEEDLE__SHA256_SIZE, out, size, fill_random, NULL)
#define MBEDTLS_PRIVATE(member) member
#endif

/* Free the context whatever the outcome. */
static bool parse(mbedtls_pk_context *key, const char *pem, bool is_private)
{
    const unsigned char *text = (const unsigned char *)pem;
    mbedtls_pk_init(key);
    if (is_private)
        return PARSE_PRIVATE_KEY(key, text, strlen(pem) + 1) == 0;
    return mbedtls_pk_parse_public_key(key, text, strlen(pem) + 1) == 0;
}

static bool is_rsa(const mbedtls_pk_context *key)
{
    return mbedtls_pk_get_type(key) == MBEDTLS_PK_RSA;
}

static needle_status check_key(const char *pem, bool is_private, needle__signing_key *out, needle_error *err)
{
    mbedtls_pk_context key;
    needle_status st = NEEDLE_OK;
    *out = (needle__signing_key){.pem = pem};
    if (!parse(&key, pem, is_private))
        st = needle__fail(err, NEEDLE_EINVAL, "it is not an RSA or P-256 %s in PEM form",
                          is_private ? "private key, unencrypted and" : "public key");
    else if (is_rsa(&key) && mbedtls_pk_get_bitlen(&key) >= WEAKEST_RSA_BITS)
        out->algorithm = "RS256";
    else if (is_rsa(&key))
        st = needle__fail(err, NEEDLE_EINVAL, "it has %zu bits, and RS256 needs at least %d",
                          mbedtls_pk_get_bitlen(&key), WEAKEST_RSA_BITS);
    else if (mbedtls_pk_can_do(&key, MBEDTLS_PK_ECDSA) &&
             mbedtls_pk_ec(key)->MBEDTLS_PRIVATE(grp).id == MBEDTLS_ECP_DP_SECP256R1)
        out->algorithm = "ES256";
    else
        st = needle__fail(err, NEEDLE_EINVAL, "its curve is not P-256, which ES256 needs");
    mbedtls_pk_free(&key);
    return st;
}

needle_status needle__public_key_check(const char *pem, needle__signing_key *out, needle_error *err)
{
    return check_key(pem, false, out, err);
}

needle_status needle__private_key_check(const char *pem, needle__signing_key *out, needle_error *err)
{
    return check_key(pem, true, out, err);
}

bool needle__private_key_point(const char *pem, uint8_t out[2 * NEEDLE__P256_BYTES])
{
    mbedtls_pk_context key;
    bool ok = parse(&key, pem, true) && mbedtls_pk_can_do(&key, MBEDTLS_PK_ECDSA);
    const mbedtls_ecp_keypair *pair = ok ? mbedtls_pk_ec(key) : NULL;
    ok = ok && pair->MBEDTLS_PRIVATE(grp).id == MBEDTLS_ECP_DP_SECP256R1 &&
         mbedtls_mpi_write_binary(&pair->MBEDTLS_PRIVATE(Q).MBEDTLS_PRIVATE(X), out, P256_BYTES) == 0 &&
         mbedtls_mpi_write_binary(&pair->MBEDTLS_PRIVATE(Q).MBEDTLS_PRIVATE(Y), out + P256_BYTES,
                                  P256_BYTES) == 0;
    mbedtls_pk_free(&key);
    return ok;
}

/* A JWT holds R and S side by side, not in the DER form that mbedtls_pk_verify() takes. */
static bool ecdsa_valid(mbedtls_ecp_keypair *key, const uint8_t *digest, needle__bytes signature)
{
    mbedtls_mpi r, s;
    mbedtls_mpi_init(&r);
    mbedtls_mpi_init(&s);
    bool valid = signature.left == ES256_BYTES &&
                 mbedtls_mpi_read_binary(&r, signature.next, P256_BYTES) == 0 &&
                 mbedtls_mpi_read_binary(&s, signature.next + P256_BYTES, P256_BYTES) == 0 &&
                 mbedtls_ecdsa_verify(&key->MBEDTLS_PRIVATE(grp), digest, NEEDLE__SHA256_SIZE,
                                      &key->MBEDTLS_PRIVATE(Q), &r, &s) == 0;
    mbedtls_mpi_free(&r);
    mbedtls_mpi_free(&s);
    return valid;
}

bool needle__signature_valid(const needle__signing_key *public_key, const uint8_t digest[NEEDLE__SHA256_SIZE],
                             needle__bytes signature)
{
    mbedtls_pk_context key;
    bool valid = parse(&key, public_key->pem, false);
    if (valid && is_rsa(&key))
        valid = mbedtls_pk_verify(&key, MBEDTLS_MD_SHA256, digest, NEEDLE__SHA256_SIZE, signature.next,
                                  signature.left) == 0;
    else if (valid)
        valid = ecdsa_valid(mbedtls_pk_ec(key), digest, signature);
    mbedtls_pk_free(&key);
    return valid;
}

static bool ecdsa_sign(mbedtls_ecp_keypair *key, const uint8_t *digest, uint8_t out[ES256_BYTES])
{
    mbedtls_mpi r, s;
    mbedtls_mpi_init(&r);
    mbedtls_mpi_init(&s);
    bool ok = mbedtls_ecdsa_sign(&key->MBEDTLS_PRIVATE(grp), &r, &s, &key->MBEDTLS_PRIVATE(d), digest,
                                 NEEDLE__SHA256_SIZE, fill_random, NULL) == 0 &&
              mbedtls_mpi_write_binary(&r, out, P256_BYTES) == 0 &&
              mbedtls_mpi_write_binary(&s, out + P256_BYTES, P256_BYTES) == 0;
    mbedtls_mpi_free(&r);
    mbedtls_mpi_free(&s);
    return ok;
}

needle_status needle__signature_make(const needle__signing_key *private_key,
                                     const uint8_t digest[NEEDLE__SHA256_SIZE], needle__buf *out,
                                     needle_error *err)
{
    uint8_t signature[MBEDTLS_PK_SIGNATURE_MAX_SIZE];
    size_t size = ES256_BYTES;
    mbedtls_pk_context key;
    bool ok = parse(&key, private_key->pem, true);
    if (ok && is_rsa(&key))
        ok = SIGN_DIGEST(&key, digest, signature, &size) == 0;
    else if (ok)
        ok = ecdsa_sign(mbedtls_pk_ec(key), digest, signature);
    mbedtls_pk_free(&key);
    if (!ok)
        return needle__fail(err, NEEDLE_EINVAL, "cannot sign with the private key");
    needle__buf_append(out, signature, size);
    return needle__buf_status(out, err);
}
