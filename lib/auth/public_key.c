#include "auth/public_key.h"

#include <mbedtls/pk.h>
#include <mbedtls/version.h>
#include <mbedtls/x509_crt.h>

#include "auth/claims.h"
#include "base/digest.h"

#if MBEDTLS_VERSION_MAJOR < 3
#define MBEDTLS_PRIVATE(member) member
#endif

enum { UNCOMPRESSED_POINT = 4 };

static bool write_pem(mbedtls_pk_context *key, needle__pem_key *out)
{
    return mbedtls_pk_write_pubkey_pem(key, (unsigned char *)out->text, sizeof out->text) == 0;
}

bool needle__public_key_of_certificate(needle__bytes certificate, needle__pem_key *out)
{
    mbedtls_x509_crt parsed;
    mbedtls_x509_crt_init(&parsed);
    bool ok = mbedtls_x509_crt_parse(&parsed, certificate.next, certificate.left) == 0 &&
              write_pem(&parsed.pk, out);
    mbedtls_x509_crt_free(&parsed);
    return ok;
}

static bool same_name(const mbedtls_x509_buf *a, const mbedtls_x509_buf *b)
{
    return a->len == b->len && memcmp(a->p, b->p, a->len) == 0;
}

bool needle__certificate_issued(const char *authority, const char *other)
{
    mbedtls_x509_crt chain;
    mbedtls_x509_crt_init(&chain);
    bool issued = mbedtls_x509_crt_parse(&chain, (const uint8_t *)other, strlen(other) + 1) == 0 &&
                  mbedtls_x509_crt_parse(&chain, (const uint8_t *)authority, strlen(authority) + 1) == 0 &&
                  same_name(&chain.issuer_raw, &chain.next->subject_raw) &&
                  !same_name(&chain.issuer_raw, &chain.subject_raw);
    mbedtls_x509_crt_free(&chain);
    return issued;
}

/* Appends the bytes of a member. Some providers pad it, although RFC 7515 says not to. */
static bool decode_member(const json_t *jwk, const char *name, needle__buf *out)
{
    const char *text = json_string_value(json_object_get(jwk, name));
    return text && needle__buf_unbase64(out, text, strcspn(text, "="), NEEDLE__BASE64_URL);
}

static bool import_rsa(const json_t *jwk, needle__buf *bytes, mbedtls_pk_context *key)
{
    if (!decode_member(jwk, "n", bytes))
        return false;
    size_t modulus = bytes->size;
    return decode_member(jwk, "e", bytes) && modulus > 0 &&
           mbedtls_pk_setup(key, mbedtls_pk_info_from_type(MBEDTLS_PK_RSA)) == 0 &&
           mbedtls_rsa_import_raw(mbedtls_pk_rsa(*key), bytes->data, modulus, NULL, 0, NULL, 0, NULL, 0,
                                  bytes->data + modulus, bytes->size - modulus) == 0 &&
           mbedtls_rsa_complete(mbedtls_pk_rsa(*key)) == 0;
}

static bool import_p256(const json_t *jwk, needle__buf *bytes, mbedtls_pk_context *key)
{
    if (!needle__claim_is(json_object_get(jwk, "crv"), "P-256") ||
        !needle__buf_byte(bytes, UNCOMPRESSED_POINT) || !decode_member(jwk, "x", bytes) ||
        !decode_member(jwk, "y", bytes) ||
        mbedtls_pk_setup(key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY)) != 0)
        return false;
    mbedtls_ecp_keypair *pair = mbedtls_pk_ec(*key);
    return mbedtls_ecp_group_load(&pair->MBEDTLS_PRIVATE(grp), MBEDTLS_ECP_DP_SECP256R1) == 0 &&
           mbedtls_ecp_point_read_binary(&pair->MBEDTLS_PRIVATE(grp), &pair->MBEDTLS_PRIVATE(Q), bytes->data,
                                         bytes->size) == 0;
}

needle_status needle__public_key_of_jwk(const json_t *jwk, needle__pem_key *out, needle_error *err)
{
    const json_t *type = json_object_get(jwk, "kty");
    const char *certificate = json_string_value(json_array_get(json_object_get(jwk, "x5c"), 0));
    needle__buf bytes = {0};
    mbedtls_pk_context key;
    mbedtls_pk_init(&key);
    bool ok = false;
    if (needle__claim_is(type, "RSA") && json_object_get(jwk, "n"))
        ok = import_rsa(jwk, &bytes, &key) && write_pem(&key, out);
    else if (needle__claim_is(type, "EC") && json_object_get(jwk, "x"))
        ok = import_p256(jwk, &bytes, &key) && write_pem(&key, out);
    else if (certificate &&
             needle__buf_unbase64(&bytes, certificate, strlen(certificate), NEEDLE__BASE64_STANDARD))
        ok = needle__public_key_of_certificate(needle__buf_bytes(&bytes), out);
    if (!ok)
        out->text[0] = '\0';
    mbedtls_pk_free(&key);
    needle_status st = needle__buf_status(&bytes, err);
    needle__buf_release(&bytes);
    return st;
}
