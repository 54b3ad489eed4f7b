#include "store/remote/gcs/default_credentials.h"

#include "base/json.h"
#include "base/jwt.h"
#include "base/memory.h"
#include "base/system.h"
#include "store/remote/client/oauth.h"
#include "store/remote/client/secret_text.h"
#include "store/uri.h"

#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"

enum { ASSERTION_LIFE_S = 3600 };

static needle_status require_member(const json_t *file, const char *name, const char **out, needle_error *err)
{
    *out = needle__secret_member(file, name);
    return *out ? NEEDLE_OK : needle__fail(err, NEEDLE_ESTOREACCESS, "it lacks %s", name);
}

static needle_status set_quota_project(const json_t *file, needle__access_keys *out, needle_error *err)
{
    const char *project = needle__env("GOOGLE_CLOUD_QUOTA_PROJECT");
    project = project ? project : needle__secret_member(file, "quota_project_id");
    return needle__setting_copy(out->quota_project, sizeof out->quota_project, project, "the quota project",
                                err);
}

static needle_status exchange(const needle__key_search *search, const json_t *file, const needle__buf *form,
                              const char *secret, const char *remedy, needle__access_keys *out,
                              needle_error *err)
{
    const char *url = needle__secret_member(file, "token_uri");
    needle__token_request request = {.url = url ? url : TOKEN_URL, .form = form, .secret = secret};
    if (strncasecmp(request.url, "https://", 8) != 0 && !needle__url_is_nearby(request.url))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its token_uri must use https");
    needle_error cause = {0};
    needle_status st = needle__oauth_fetch(search, &request, out, NULL, &cause);
    if (st == NEEDLE_ESTOREACCESS)
        return needle__fail(err, st, "%s; %s", cause.message, remedy);
    return st == NEEDLE_OK ? set_quota_project(file, out, err) : needle__fail(err, st, "%s", cause.message);
}

/* Writes the JWT that RFC 7523 exchanges for a token. */
static needle_status write_assertion(const json_t *file, needle__buf *out, needle_error *err)
{
    const char *email, *pem, *key_id = needle__secret_member(file, "private_key_id");
    needle__signing_key key;
    NEEDLE__TRY(require_member(file, "client_email", &email, err));
    NEEDLE__TRY(require_member(file, "private_key", &pem, err));
    if (needle__private_key_check(pem, &key, err) != NEEDLE_OK)
        return needle__error_prefix(err, NEEDLE_ESTOREACCESS, "its private_key");

    needle__buf header = {0}, claims = {0};
    needle__json_open(&header, NULL, '{');
    needle__json_text(&header, "alg", key.algorithm);
    needle__json_text(&header, "typ", "JWT");
    if (key_id)
        needle__json_text(&header, "kid", key_id);
    needle__json_close(&header, '}');
    int64_t now = needle__wall_ms() / 1000;
    needle__json_open(&claims, NULL, '{');
    needle__json_text(&claims, "iss", email);
    needle__json_text(&claims, "aud", TOKEN_URL);
    needle__json_text(&claims, "scope", SCOPE);
    needle__json_int(&claims, "iat", now);
    needle__json_int(&claims, "exp", now + ASSERTION_LIFE_S);
    needle__json_close(&claims, '}');
    needle_status st = needle__jwt_sign(&key, (needle_text){0}, &header, &claims, out, err);
    needle__buf_release(&header);
    needle__buf_release(&claims);
    return st;
}

static needle_status from_service_account(const needle__key_search *search, const json_t *file,
                                          needle__access_keys *out, needle_error *err)
{
    needle__buf assertion = {0}, form = {0};
    needle_status st = write_assertion(file, &assertion, err);
    needle__form_add(&form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    needle__form_add(&form, "assertion", needle__buf_string(&assertion));
    if (st == NEEDLE_OK)
        st = exchange(search, file, &form, needle__buf_string(&assertion),
                      "check that the key is still active, and this machine's clock", out, err);
    needle__secret_release(&assertion);
    needle__secret_release(&form);
    return st;
}

static needle_status from_user(const needle__key_search *search, const json_t *file, needle__access_keys *out,
                               needle_error *err)
{
    const char *id, *secret, *refresh;
    NEEDLE__TRY(require_member(file, "client_id", &id, err));
    NEEDLE__TRY(require_member(file, "client_secret", &secret, err));
    NEEDLE__TRY(require_member(file, "refresh_token", &refresh, err));
    needle__buf form = {0}, secrets = {0};
    needle__form_add(&form, "grant_type", "refresh_token");
    needle__form_add(&form, "client_id", id);
    needle__form_add(&form, "client_secret", secret);
    needle__form_add(&form, "refresh_token", refresh);
    form.failed |= !needle__buf_printf(&secrets, "%s %s", secret, refresh);
    needle_status st = exchange(search, file, &form, needle__buf_string(&secrets),
                                "run gcloud auth application-default login", out, err);
    needle__secret_release(&form);
    needle__secret_release(&secrets);
    return st;
}

static needle_status use_file(const needle__key_search *search, const json_t *file, needle__access_keys *out,
                              needle_error *err)
{
    const char *type, *universe = needle__secret_member(file, "universe_domain");
    NEEDLE__TRY(require_member(file, "type", &type, err));
    if (universe && strcmp(universe, "googleapis.com") != 0)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the universe_domain %.64s is not supported", universe);
    if (strcmp(type, "service_account") == 0)
        return from_service_account(search, file, out, err);
    if (strcmp(type, "authorized_user") == 0)
        return from_user(search, file, out, err);
    return needle__fail(err, NEEDLE_ESTOREACCESS,
                        "credentials of type \"%.64s\" are not supported; use a service_account or "
                        "authorized_user file, or put a token in NEEDLE_GCS_TOKEN",
                        type);
}

needle_status needle__google_token_from_file(const needle__key_search *search, needle__access_keys *out,
                                             needle_error *err)
{
    const char *named = needle__env("GOOGLE_APPLICATION_CREDENTIALS");
    const char *folder = needle__env("CLOUDSDK_CONFIG"), *home = needle__env("HOME");
    needle__buf path = {0};
    if (named)
        needle__buf_text(&path, named);
    else if (folder)
        needle__buf_printf(&path, "%s/application_default_credentials.json", folder);
    else if (home)
        needle__buf_printf(&path, "%s/.config/gcloud/application_default_credentials.json", home);
    else
        return NEEDLE_ENOTFOUND;
    needle__secret_trim(&path);
    NEEDLE__NAME_ORIGIN(out, "%s",
                        named ? "the file that GOOGLE_APPLICATION_CREDENTIALS names"
                              : "gcloud's application default credentials");

    json_t *file = NULL;
    needle_status st = needle__buf_status(&path, err);
    if (st == NEEDLE_OK)
        st = needle__secret_file_json(needle__buf_string(&path), &file, err);
    if (st == NEEDLE_OK)
        st = use_file(search, file, out, err);
    json_decref(file);
    needle__buf_release(&path);
    return st == NEEDLE_ENOTFOUND && named ? NEEDLE_ESTOREACCESS : st;
}

needle_status needle__google_token_of_instance(const needle__key_search *search, needle__access_keys *out,
                                               needle_error *err)
{
    bool disabled = false;
    NEEDLE__NAME_ORIGIN(out, "the instance's service account");
    NEEDLE__TRY(needle__env_flag("NO_GCE_CHECK", &disabled, err));
    if (disabled)
        return NEEDLE_ENOTFOUND;
    const char *given = needle__env("GCE_METADATA_HOST");
    given = given ? given : needle__env("GCE_METADATA_ROOT");
    given = given ? given : needle__env("GCE_METADATA_IP");
    char host[256], url[sizeof host + 80];
    /* The address of metadata.google.internal, whose name may take long to fail elsewhere. */
    NEEDLE__TRY(
        needle__setting_copy(host, sizeof host, given ? given : "169.254.169.254", "GCE_METADATA_HOST", err));
    snprintf(url, sizeof url, "http://%s/computeMetadata/v1/instance/service-accounts/default/token", host);

    long status = 0;
    needle__token_request request = {.url = url, .header = "Metadata-Flavor: Google", .is_metadata = true};
    needle_status st = needle__oauth_fetch(search, &request, out, &status, err);
    if (st == NEEDLE_OK)
        return set_quota_project(NULL, out, err);
    /* Other clouds have a service at the same address, which does not know this path. */
    bool is_silent = st == NEEDLE_EUNAVAILABLE && status == 0;
    bool is_absent = status == 404 || (!given && (is_silent || status == 400 || status == 401));
    return is_absent ? NEEDLE_ENOTFOUND : st;
}
