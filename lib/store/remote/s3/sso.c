#include "store/remote/s3/sso.h"

#include "base/system.h"
#include "store/remote/client/oauth.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/s3/endpoints.h"
#include "store/remote/s3/sign_in.h"

enum { REFRESH_AHEAD_MS = 15 * 60 * 1000 };

typedef struct {
    const needle__key_search *search;
    const needle__profile *profile;
    needle__config_section session; /* empty for a legacy profile, which names no sso_session */
    const char *start_url, *region, *account, *role;
    needle__sign_in sign_in;
} sso;

static needle_status find_setting(const sso *s, const char *name, const char **out, needle_error *err)
{
    const char *own = needle__profile_get(s->profile, name),
               *shared = needle__config_section_get(&s->session, name);
    *out = own ? own : shared;
    if (!*out)
        return needle__fail(err, NEEDLE_EINVAL, "it uses SSO but lacks %s; run aws configure sso", name);
    if (own && shared && strcmp(own, shared) != 0)
        return needle__fail(err, NEEDLE_EINVAL, "its %s differs from that of its sso-session", name);
    return NEEDLE_OK;
}

static needle_status keep_refreshed(sso *s, const json_t *reply, needle_error *err)
{
    json_t *token = s->sign_in.token;
    const char *access = needle__secret_member(reply, "accessToken"),
               *refresh = needle__secret_member(reply, "refreshToken");
    if (!access)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the reply of SSO holds no token");
    if (!needle__sign_in_set(token, "accessToken", access) || !needle__sign_in_set_expiry(token, reply) ||
        (refresh && !needle__sign_in_set(token, "refreshToken", refresh)))
        return needle__no_memory(err);
    needle__sign_in_save(&s->sign_in, s->search->control);
    return NEEDLE_OK;
}

static needle_status refresh(sso *s, needle_error *err)
{
    needle__buf url = {0};
    json_t *reply = NULL;
    needle_status st = needle__aws_endpoint(s->search->settings, "sso_oidc", s->region, &url, NULL, err);
    needle__buf_text(&url, "/token");
    if (st == NEEDLE_OK)
        st = needle__sign_in_call(s->search, &url, NULL, s->sign_in.token, &reply, err);
    if (st == NEEDLE_OK)
        st = keep_refreshed(s, reply, err);
    json_decref(reply);
    needle__buf_release(&url);
    return st;
}

/* A token that cannot be refreshed serves until it expires. */
static needle_status ensure_fresh(sso *s, needle_error *err)
{
    const json_t *token = s->sign_in.token;
    int64_t now = needle__wall_ms(), left = needle__sign_in_time(token, "expiresAt") - now;
    bool can_refresh = s->session.found && needle__secret_member(token, "refreshToken") &&
                       needle__sign_in_time(token, "registrationExpiresAt") > now;
    if (can_refresh && left < REFRESH_AHEAD_MS) {
        needle_status st = refresh(s, err);
        bool can_wait = left > 0 && (st == NEEDLE_ESTOREACCESS || st == NEEDLE_EUNAVAILABLE);
        if (!can_wait)
            return st;
    }
    if (left <= 0 || !needle__secret_member(token, "accessToken"))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its SSO session has expired");
    return NEEDLE_OK;
}

static needle_status fetch_keys(sso *s, needle__access_keys *out, needle_error *err)
{
    needle__buf url = {0}, header = {0};
    json_t *reply = NULL;
    needle_status st = needle__aws_endpoint(s->search->settings, "sso", s->region, &url, NULL, err);
    needle__buf_text(&url, "/federation/credentials?");
    needle__form_add(&url, "role_name", s->role);
    needle__form_add(&url, "account_id", s->account);
    const char *token = needle__secret_member(s->sign_in.token, "accessToken");
    needle__buf_printf(&header, "x-amz-sso_bearer_token: %s", token ? token : "");
    if (st == NEEDLE_OK)
        st = needle__sign_in_call(s->search, &url, &header, NULL, &reply, err);
    const json_t *keys = json_object_get(reply, "roleCredentials");
    if (st == NEEDLE_OK)
        st = needle__access_keys_set(out, needle__secret_member(keys, "accessKeyId"),
                                     needle__secret_member(keys, "secretAccessKey"),
                                     needle__secret_member(keys, "sessionToken"), NULL, err);
    json_int_t expires_ms = json_integer_value(json_object_get(keys, "expiration"));
    out->secrets.expires_ms = expires_ms > 0 ? expires_ms : 0;
    json_decref(reply);
    needle__buf_release(&url);
    needle__secret_release(&header);
    return st;
}

static needle_status use_session(sso *s, needle__access_keys *out, needle_error *err)
{
    NEEDLE__TRY(needle__profile_link(s->profile, "sso_session", "sso-session", &s->session, err));
    NEEDLE__TRY(find_setting(s, "sso_start_url", &s->start_url, err));
    NEEDLE__TRY(find_setting(s, "sso_region", &s->region, err));
    NEEDLE__TRY(find_setting(s, "sso_account_id", &s->account, err));
    NEEDLE__TRY(find_setting(s, "sso_role_name", &s->role, err));
    const char *name = s->session.found ? needle__profile_get(s->profile, "sso_session") : s->start_url;
    NEEDLE__TRY(needle__sign_in_load("~/.aws/sso/cache", name, true, &s->sign_in, err));
    NEEDLE__TRY(ensure_fresh(s, err));
    return fetch_keys(s, out, err);
}

needle_status needle__aws_keys_from_sso(const needle__key_search *search, const needle__profile *profile,
                                        needle__access_keys *out, needle_error *err)
{
    sso s = {.search = search, .profile = profile};
    needle_error cause = {0};
    needle_status st = use_session(&s, out, &cause);
    needle__config_section_release(&s.session);
    needle__sign_in_release(&s.sign_in);
    if (st == NEEDLE_ESTOREACCESS)
        return needle__fail(err, st, "%s; run aws sso login --profile %s", cause.message, profile->name);
    return st == NEEDLE_OK ? st : needle__fail(err, st, "%s", cause.message);
}
