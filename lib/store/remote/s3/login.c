#include "store/remote/s3/login.h"

#include "base/json.h"
#include "base/jwt.h"
#include "base/memory.h"
#include "base/system.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/s3/endpoints.h"
#include "store/remote/s3/sign_in.h"

enum { REFRESH_AHEAD_MS = 5 * 60 * 1000 };

static void write_coordinate(needle__buf *json, const char *name, const uint8_t *bytes)
{
    needle__json_next(json, name);
    needle__buf_byte(json, '"');
    needle__buf_base64(json, bytes, NEEDLE__P256_BYTES, NEEDLE__BASE64_URL);
    needle__buf_byte(json, '"');
}

static void write_proof_header(needle__buf *json, const uint8_t *point)
{
    needle__buf_text(json,
                     "{\"typ\":\"dpop+jwt\",\"alg\":\"ES256\",\"jwk\":{\"kty\":\"EC\",\"crv\":\"P-256\"");
    write_coordinate(json, "x", point);
    write_coordinate(json, "y", point + NEEDLE__P256_BYTES);
    needle__buf_text(json, "}}");
}

static void write_proof_claims(needle__buf *json, const char *url, const uint8_t unique[16])
{
    char hex[33], uuid[40];
    needle__hex(unique, 16, hex);
    snprintf(uuid, sizeof uuid, "%.8s-%.4s-4%.3s-a%.3s-%.12s", hex, hex + 8, hex + 13, hex + 17, hex + 20);
    needle__json_open(json, NULL, '{');
    needle__json_text(json, "htm", "POST");
    needle__json_text(json, "htu", url);
    needle__json_int(json, "iat", needle__wall_ms() / 1000);
    needle__json_text(json, "jti", uuid);
    needle__json_close(json, '}');
}

/* The refresh token is bound to a key, and the header DPoP proves that we hold that key (RFC 9449). */
static needle_status write_proof(const char *pem, const char *url, needle__buf *out, needle_error *err)
{
    uint8_t point[2 * NEEDLE__P256_BYTES], unique[16];
    if (!pem || !needle__private_key_point(pem, point))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its cached token has no P-256 key");
    NEEDLE__TRY(needle__random(unique, sizeof unique, err));
    needle__buf header = {0}, claims = {0};
    write_proof_header(&header, point);
    write_proof_claims(&claims, url, unique);
    needle__buf_text(out, "DPoP: ");
    needle_status st =
        needle__jwt_sign(&(needle__signing_key){pem, "ES256"}, (needle_text){0}, &header, &claims, out, err);
    needle__buf_release(&header);
    needle__buf_release(&claims);
    return st;
}

static needle_status keep_refreshed(needle__sign_in *sign_in, const json_t *reply, needle_error *err)
{
    static const char *const names[] = {"accessKeyId", "secretAccessKey", "sessionToken"};
    json_t *keys = json_object_get(sign_in->token, "accessToken");
    const json_t *fresh = json_object_get(reply, "accessToken");
    const char *refresh = needle__secret_member(reply, "refreshToken");
    bool is_whole = refresh != NULL;
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++)
        is_whole = is_whole && needle__secret_member(fresh, names[i]);
    if (!is_whole)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the reply of AWS holds no credentials");
    bool ok = needle__sign_in_set(sign_in->token, "refreshToken", refresh) &&
              needle__sign_in_set_expiry(keys, reply);
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++)
        ok = ok && needle__sign_in_set(keys, names[i], needle__secret_member(fresh, names[i]));
    return ok ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status refresh(const needle__key_search *search, needle__sign_in *sign_in, needle_error *err)
{
    needle__buf url = {0}, proof = {0};
    json_t *reply = NULL;
    needle_status st = needle__aws_endpoint(
        search->settings, "signin", needle__secret_member(sign_in->token, "signInRegion"), &url, NULL, err);
    needle__buf_text(&url, "/v1/token");
    if (st == NEEDLE_OK)
        st = write_proof(needle__secret_member(sign_in->token, "dpopKey"), needle__buf_string(&url), &proof,
                         err);
    if (st == NEEDLE_OK)
        st = needle__sign_in_call(search, &url, &proof, sign_in->token, &reply, err);
    if (st == NEEDLE_OK)
        st = keep_refreshed(sign_in, reply, err);
    if (st == NEEDLE_OK)
        needle__sign_in_save(sign_in, search->control);
    json_decref(reply);
    needle__buf_release(&url);
    needle__secret_release(&proof);
    return st;
}

static needle_status use_session(const needle__key_search *search, const char *name, needle__sign_in *sign_in,
                                 needle__access_keys *out, needle_error *err)
{
    const char *folder = needle__env("AWS_LOGIN_CACHE_DIRECTORY");
    NEEDLE__TRY(
        needle__sign_in_load(folder ? folder : "~/.aws/login/cache", name ? name : "", false, sign_in, err));
    const json_t *keys = json_object_get(sign_in->token, "accessToken");
    if (!needle__sign_in_time(keys, "expiresAt"))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its cached token is malformed");
    int64_t left = needle__sign_in_time(keys, "expiresAt") - needle__wall_ms();
    if (left <= REFRESH_AHEAD_MS) {
        needle_status st = refresh(search, sign_in, err);
        bool can_wait = left > 0 && (st == NEEDLE_ESTOREACCESS || st == NEEDLE_EUNAVAILABLE);
        if (st != NEEDLE_OK && !can_wait)
            return st;
    }
    NEEDLE__TRY(needle__access_keys_set(out, needle__secret_member(keys, "accessKeyId"),
                                        needle__secret_member(keys, "secretAccessKey"),
                                        needle__secret_member(keys, "sessionToken"), NULL, err));
    out->secrets.expires_ms = needle__sign_in_time(keys, "expiresAt");
    return NEEDLE_OK;
}

needle_status needle__aws_keys_from_login(const needle__key_search *search, const needle__profile *profile,
                                          needle__access_keys *out, needle_error *err)
{
    needle__sign_in sign_in = {0};
    needle_error cause = {0};
    needle_status st =
        use_session(search, needle__profile_get(profile, "login_session"), &sign_in, out, &cause);
    needle__sign_in_release(&sign_in);
    if (st == NEEDLE_ESTOREACCESS)
        return needle__fail(err, st, "%s; run aws login --profile %s", cause.message, profile->name);
    return st == NEEDLE_OK ? st : needle__fail(err, st, "%s", cause.message);
}
