/* Signs a scope as a JWT in compact form (RFC 7515). */
#include "auth/scope.h"
#include "base/json.h"
#include "base/jwt.h"
#include "base/options.h"
#include "base/system.h"

enum { DEFAULT_TTL_SECONDS = 3600, LONGEST_TTL_DAYS = 36500 };

static needle_status check_request(const needle_scope *scope, const needle_token_options *opts,
                                   needle_error *err)
{
    if (scope == needle__scope_none())
        return needle__fail(err, NEEDLE_EINVAL, "there is no scope to grant");
    if (!scope || scope->is_operator)
        return needle__fail(err, NEEDLE_EINVAL, "a JWT cannot grant what the operator may do");
    if (!opts->secret.data == !opts->private_key)
        return needle__fail(err, NEEDLE_EINVAL, "sign with either a secret or a private key");
    if (opts->secret.data && opts->secret.size == 0)
        return needle__fail(err, NEEDLE_EINVAL, "the JWT secret is empty");
    if (opts->ttl_seconds > (uint64_t)LONGEST_TTL_DAYS * 86400)
        return needle__fail(err, NEEDLE_EINVAL, "a token may live for at most %d days", LONGEST_TTL_DAYS);
    return NEEDLE_OK;
}

static void write_claims(const needle_scope *scope, const needle_token_options *opts, needle__buf *out)
{
    int64_t now = needle__wall_ms() / 1000;
    needle__json_open(out, NULL, '{');
    needle__scope_write_claims(scope, out);
    if (opts->issuer)
        needle__json_text(out, "iss", opts->issuer);
    if (opts->audience)
        needle__json_text(out, "aud", opts->audience);
    needle__json_int(out, "iat", now);
    needle__json_int(out, "exp",
                     now + (opts->ttl_seconds ? (int64_t)opts->ttl_seconds : DEFAULT_TTL_SECONDS));
    needle__json_close(out, '}');
}

needle_status needle_token_mint(const needle_scope *scope, const needle_token_options *opts, char **token,
                                needle_error *err)
{
    needle_token_options ours;
    needle__signing_key key = {.algorithm = "HS256"};
    NEEDLE__REQUIRE(token, err);
    *token = NULL;
    NEEDLE__TRY(NEEDLE__OPTIONS(&ours, opts, err));
    NEEDLE__TRY(needle__text_check(ours.secret, "the secret", err));
    NEEDLE__TRY(check_request(scope, &ours, err));
    needle_status st = ours.private_key ? needle__private_key_check(ours.private_key, &key, err) : NEEDLE_OK;
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "the private key");

    needle__buf header = {0}, claims = {0}, text = {0};
    needle__buf_printf(&header, "{\"alg\":\"%s\",\"typ\":\"JWT\"}", key.algorithm);
    write_claims(scope, &ours, &claims);
    st = needle__jwt_sign(&key, ours.secret, &header, &claims, &text, err);
    if (st == NEEDLE_OK)
        st = needle__buf_finish(&text, token, err);
    needle__buf_release(&header);
    needle__buf_release(&claims);
    needle__buf_release(&text);
    return st;
}
