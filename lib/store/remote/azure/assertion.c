#include "store/remote/azure/assertion.h"

#include <mbedtls/md.h>

#include "base/json.h"
#include "base/jwt.h"
#include "base/system.h"
#include "store/remote/client/secret_text.h"

enum { LIFE_S = 600, SHA1_SIZE = 20 };

typedef struct {
    needle__buf pem, text, der, header, claims;
} scratch;

/* Entra ID knows a certificate by the SHA-1 of its DER form. The file's first one is the client's own. */
static needle_status write_header(scratch *s, const char *pem, needle_error *err)
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----";
    const char *c = strstr(pem, begin);
    for (c = c ? c + strlen(begin) : ""; *c && *c != '-'; c++) {
        if (*c > ' ')
            needle__buf_byte(&s->text, (uint8_t)*c);
    }
    bool found = s->text.size > 0 && needle__buf_unbase64(&s->der, (const char *)s->text.data, s->text.size,
                                                          NEEDLE__BASE64_STANDARD);
    NEEDLE__TRY(needle__buf_status(&s->text, err));
    NEEDLE__TRY(needle__buf_status(&s->der, err));
    if (!found)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "it holds no certificate in PEM form; convert a PKCS #12 file with `openssl pkcs12 -nodes`");
    uint8_t thumbprint[SHA1_SIZE] = {0};
    (void)mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA1), s->der.data, s->der.size, thumbprint);
    needle__buf_text(&s->header, "{\"typ\":\"JWT\",\"alg\":\"RS256\",\"x5t\":\"");
    needle__buf_base64(&s->header, thumbprint, sizeof thumbprint, NEEDLE__BASE64_URL);
    needle__buf_text(&s->header, "\"}");
    return NEEDLE_OK;
}

static needle_status write_claims(needle__buf *claims, const char *client_id, const char *token_url,
                                  needle_error *err)
{
    uint8_t unique[16];
    char id[2 * sizeof unique + 1];
    NEEDLE__TRY(needle__random(unique, sizeof unique, err));
    needle__hex(unique, sizeof unique, id);
    int64_t now = needle__wall_ms() / 1000;
    needle__json_open(claims, NULL, '{');
    needle__json_text(claims, "aud", token_url);
    needle__json_text(claims, "iss", client_id);
    needle__json_text(claims, "sub", client_id);
    needle__json_text(claims, "jti", id);
    needle__json_int(claims, "nbf", now);
    needle__json_int(claims, "exp", now + LIFE_S);
    needle__json_close(claims, '}');
    return NEEDLE_OK;
}

static needle_status sign(scratch *s, const char *client_id, const char *token_url, needle__buf *out,
                          needle_error *err)
{
    needle__signing_key key;
    const char *pem = needle__buf_string(&s->pem);
    NEEDLE__TRY(needle__buf_status(&s->pem, err));
    NEEDLE__TRY(write_header(s, pem, err));
    NEEDLE__TRY(needle__private_key_check(pem, &key, err));
    if (strcmp(key.algorithm, "RS256") != 0)
        return needle__fail(err, NEEDLE_EINVAL, "Entra ID takes only RSA keys");
    NEEDLE__TRY(write_claims(&s->claims, client_id, token_url, err));
    return needle__jwt_sign(&key, (needle_text){0}, &s->header, &s->claims, out, err);
}

needle_status needle__azure_assertion(const char *path, const char *client_id, const char *token_url,
                                      needle__buf *out, needle_error *err)
{
    scratch s = {0};
    needle_status st = needle__secret_file_read(path, &s.pem, err);
    if (st == NEEDLE_OK)
        st = sign(&s, client_id, token_url, out, err);
    needle__secret_release(&s.pem);
    needle__buf_release(&s.text);
    needle__buf_release(&s.der);
    needle__buf_release(&s.header);
    needle__buf_release(&s.claims);
    return st;
}
