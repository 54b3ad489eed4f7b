#include "store/remote/azure/identity.h"

#include <strings.h>
#include <unistd.h>

#include "base/command.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "store/remote/azure/account.h"
#include "store/remote/azure/assertion.h"
#include "store/remote/client/oauth.h"
#include "store/remote/client/secret_text.h"
#include "store/uri.h"

#define RESOURCE "https://storage.azure.com"

/* Each identity's function gives NEEDLE_ENOTFOUND if nothing asks for that identity. One that is asked for
 * and fails ends the search, since going on would act as somebody else. */
typedef struct {
    const needle__key_search *search;
    const needle_azure_options *options;
    char tenant[256], client[256]; /* "" if not set */
    needle__buf url, form, secret;
    needle__access_keys *out;
} sign_in;

static const char *option_or_variable(const char *option, const char *variable)
{
    return option ? option : needle__env(variable);
}

static needle_status write_token_url(sign_in *s, needle_error *err)
{
    if (!s->tenant[0] || !s->client[0])
        return needle__fail(err, NEEDLE_ESTOREACCESS, "it also needs %s",
                            s->tenant[0] ? "AZURE_CLIENT_ID" : "AZURE_TENANT_ID");
    needle__service_address authority = {.endpoint = "https://login.microsoftonline.com"};
    NEEDLE__TRY(
        needle__service_address_set_endpoint(&authority, needle__env("AZURE_AUTHORITY_HOST"), 1, err));
    if (strncmp(authority.endpoint, "https:", strlen("https:")) != 0 &&
        !needle__url_is_nearby(authority.endpoint))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "AZURE_AUTHORITY_HOST must start with https://");
    needle__buf_printf(&s->url, "%s/", authority.endpoint);
    needle__uri_encode(&s->url, s->tenant, strlen(s->tenant), "");
    needle__buf_text(&s->url, "/oauth2/v2.0/token");
    needle__buf_string(&s->url);
    return needle__buf_status(&s->url, err);
}

/* The client credentials grant, in which the form's `field` carries the secret. */
static needle_status exchange(sign_in *s, const char *field, const char *remedy, needle_error *err)
{
    needle__token_request request = {
        .url = needle__buf_string(&s->url), .form = &s->form, .secret = needle__buf_string(&s->secret)};
    NEEDLE__TRY(needle__buf_status(&s->secret, err));
    needle__form_add(&s->form, "grant_type", "client_credentials");
    needle__form_add(&s->form, "client_id", s->client);
    needle__form_add(&s->form, "scope", RESOURCE "/.default");
    if (strcmp(field, "client_assertion") == 0)
        needle__form_add(&s->form, "client_assertion_type",
                         "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    needle__form_add(&s->form, field, request.secret);
    needle_status st = needle__oauth_fetch(s->search, &request, s->out, NULL, err);
    return st == NEEDLE_ESTOREACCESS ? needle__error_prefix(err, st, "%s", remedy) : st;
}

static needle_status as_service_principal(sign_in *s, needle_error *err)
{
    const char *secret = option_or_variable(s->options->client_secret, "AZURE_CLIENT_SECRET");
    const char *certificate = needle__env("AZURE_CLIENT_CERTIFICATE_PATH");
    if (secret) {
        NEEDLE__NAME_ORIGIN(s->out, "%s",
                            s->options->client_secret ? "the store's client_secret" : "AZURE_CLIENT_SECRET");
        NEEDLE__TRY(write_token_url(s, err));
        needle__buf_text(&s->secret, secret);
        needle__secret_trim(&s->secret);
        return exchange(s, "client_secret", "check the tenant, the client id, and that the secret is current",
                        err);
    }
    if (certificate) {
        NEEDLE__NAME_ORIGIN(s->out, "AZURE_CLIENT_CERTIFICATE_PATH");
        NEEDLE__TRY(write_token_url(s, err));
        NEEDLE__TRY(
            needle__azure_assertion(certificate, s->client, needle__buf_string(&s->url), &s->secret, err));
        return exchange(s, "client_assertion",
                        "check that the certificate is current and registered for the client", err);
    }
    if (!needle__env("AZURE_USERNAME") || !needle__env("AZURE_PASSWORD"))
        return NEEDLE_ENOTFOUND;
    NEEDLE__NAME_ORIGIN(s->out, "AZURE_USERNAME and AZURE_PASSWORD");
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "a user's password is not supported; unset them, and run `az login`");
}

static needle_status as_workload(sign_in *s, needle_error *err)
{
    const char *file = needle__env("AZURE_FEDERATED_TOKEN_FILE");
    if (!file)
        return NEEDLE_ENOTFOUND;
    NEEDLE__NAME_ORIGIN(s->out, "the workload identity of AZURE_FEDERATED_TOKEN_FILE");
    NEEDLE__TRY(write_token_url(s, err));
    NEEDLE__TRY(needle__secret_file_read(file, &s->secret, err));
    return exchange(s, "client_assertion", "check the client's federated credential", err);
}

/* The URL is written up to its query. */
static needle_status ask_host(sign_in *s, const char *version, needle__token_request request, long *status,
                              needle_error *err)
{
    needle__buf_byte(&s->url, '?');
    needle__form_add(&s->url, "api-version", version);
    needle__form_add(&s->url, "resource", RESOURCE);
    needle__form_add(&s->url, "client_id", s->client[0] ? s->client : NULL);
    request.url = needle__buf_string(&s->url);
    NEEDLE__TRY(needle__buf_status(&s->url, err));
    needle_status st = needle__oauth_fetch(s->search, &request, s->out, status, err);
    if (st != NEEDLE_ESTOREACCESS)
        return st;
    return needle__error_prefix(
        err, st, "assign an identity to this host, and name a user-assigned one in AZURE_CLIENT_ID");
}

static needle_status from_app_service(sign_in *s, const char *endpoint, const char *secret, needle_error *err)
{
    NEEDLE__NAME_ORIGIN(s->out, "the managed identity at IDENTITY_ENDPOINT");
    needle__buf_text(&s->url, endpoint);
    needle__buf_printf(&s->secret, "X-IDENTITY-HEADER: %s", secret);
    needle__token_request request = {.header = needle__buf_string(&s->secret), .secret = secret};
    NEEDLE__TRY(needle__buf_status(&s->secret, err));
    return ask_host(s, "2019-08-01", request, NULL, err);
}

static needle_status from_instance(sign_in *s, needle_error *err)
{
    needle__service_address host = {.endpoint = "http://169.254.169.254"};
    NEEDLE__NAME_ORIGIN(s->out, "the instance's managed identity");
    NEEDLE__TRY(needle__service_address_set_endpoint(&host, needle__env("AZURE_POD_IDENTITY_AUTHORITY_HOST"),
                                                     0, err));
    needle__buf_printf(&s->url, "%s/metadata/identity/oauth2/token", host.endpoint);
    long status = 0;
    needle__token_request request = {.header = "Metadata: true", .is_metadata = true};
    needle_status st = ask_host(s, "2018-02-01", request, &status, err);
    if (st != NEEDLE_ESTOREACCESS && st != NEEDLE_EUNAVAILABLE)
        return st;
    /* Nothing answers off Azure, and other clouds refuse this request. Status 400 means no such identity. */
    bool is_busy = st == NEEDLE_EUNAVAILABLE ? status != 0 : status == 410; /* 410: it is being updated */
    bool is_at_fault = is_busy || status == 200 || (status == 400 && s->client[0]);
    return is_at_fault ? st : NEEDLE_ENOTFOUND;
}

static needle_status as_managed_identity(sign_in *s, needle_error *err)
{
    bool wanted = true;
    NEEDLE__NAME_ORIGIN(s->out, "the managed identity");
    NEEDLE__TRY(needle__env_flag("NEEDLE_AZURE_MANAGED_IDENTITY", &wanted, err));
    if (!wanted)
        return NEEDLE_ENOTFOUND;
    const char *endpoint = needle__env("IDENTITY_ENDPOINT"), *secret = needle__env("IDENTITY_HEADER");
    if (endpoint && secret && !needle__env("IDENTITY_SERVER_THUMBPRINT"))
        return from_app_service(s, endpoint, secret, err);
    if (!endpoint && !needle__env("MSI_ENDPOINT"))
        return from_instance(s, err);
    return needle__fail(
        err, NEEDLE_EUNSUPPORTED,
        "those of Service Fabric, Azure Arc, Azure ML and Cloud Shell are not supported; use a "
        "service principal, or set NEEDLE_AZURE_MANAGED_IDENTITY=off and run `az login`");
}

/* The CLI takes a second to start, so it runs only where somebody has signed in. */
static needle_status find_cli_profile(sign_in *s, needle_error *err)
{
    const char *folder = needle__env("AZURE_CONFIG_DIR"), *home = needle__env("HOME");
    if (!folder && !home)
        return NEEDLE_ENOTFOUND;
    needle__buf_printf(&s->url, "%s%s/azureProfile.json", folder ? folder : home, folder ? "" : "/.azure");
    const char *path = needle__buf_string(&s->url);
    NEEDLE__TRY(needle__buf_status(&s->url, err));
    return access(path, F_OK) == 0 ? NEEDLE_OK : NEEDLE_ENOTFOUND;
}

static needle_status as_cli_user(sign_in *s, needle_error *err)
{
    static const char *const command[] = {"az",   "account",    "get-access-token", "--output",
                                          "json", "--resource", RESOURCE,           NULL};
    NEEDLE__TRY(find_cli_profile(s, err));
    NEEDLE__NAME_ORIGIN(s->out, "the Azure CLI (`az login`)");
    NEEDLE__TRY(needle__command_run(command, &s->secret, s->search->control, err));
    json_t *reply = NULL;
    NEEDLE__TRY(needle__json_load(s->secret.data, s->secret.size, 0, &reply, NULL, err));
    const char *token = needle__secret_member(reply, "accessToken");
    json_int_t expires = json_integer_value(json_object_get(reply, "expires_on"));
    needle_status st = token ? needle__access_keys_set(s->out, NULL, NULL, NULL, token, err)
                             : needle__fail(err, NEEDLE_ESTOREACCESS, "it printed no accessToken");
    /* Before version 2.54 it gives no such time, and the token is then renewed when the store refuses it. */
    if (expires > 0 && expires < INT64_MAX / 1000)
        s->out->secrets.expires_ms = expires * 1000;
    json_decref(reply);
    return st;
}

static const struct {
    const char *name, *group; /* as AZURE_TOKEN_CREDENTIALS has them */
    needle_status (*try)(sign_in *s, needle_error *err);
} IDENTITIES[] = {{"EnvironmentCredential", "prod", as_service_principal},
                  {"WorkloadIdentityCredential", "prod", as_workload},
                  {"ManagedIdentityCredential", "prod", as_managed_identity},
                  {"AzureCliCredential", "dev", as_cli_user}};

static needle_status try_each(sign_in *s, needle_error *err)
{
    char only[64];
    const char *choice = s->options->client_secret ? NULL : needle__env("AZURE_TOKEN_CREDENTIALS");
    const char *tenant = option_or_variable(s->options->tenant_id, "AZURE_TENANT_ID");
    const char *client = option_or_variable(s->options->client_id, "AZURE_CLIENT_ID");
    NEEDLE__NAME_ORIGIN(s->out, "Entra ID");
    NEEDLE__TRY(needle__setting_copy(only, sizeof only, choice, "AZURE_TOKEN_CREDENTIALS", err));
    NEEDLE__TRY(needle__setting_copy(s->tenant, sizeof s->tenant, tenant, "the tenant id", err));
    NEEDLE__TRY(needle__setting_copy(s->client, sizeof s->client, client, "the client id", err));
    bool tried = false;
    for (size_t i = 0; i < NEEDLE__COUNT(IDENTITIES); i++) {
        if (only[0] && strcasecmp(only, IDENTITIES[i].name) != 0 &&
            strcasecmp(only, IDENTITIES[i].group) != 0)
            continue;
        tried = true;
        s->url.size = 0;
        needle_status st = IDENTITIES[i].try(s, err);
        if (st != NEEDLE_ENOTFOUND)
            return st;
    }
    if (tried)
        return NEEDLE_ENOTFOUND;
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "AZURE_TOKEN_CREDENTIALS names %s, which is not supported",
                        only);
}

needle_status needle__azure_find_token(const needle__key_search *search, needle__access_keys *out,
                                       needle_error *err)
{
    const needle__azure_account *account = search->settings->particulars;
    sign_in s = {.search = search, .options = account->options, .out = out};
    needle_status st = try_each(&s, err);
    needle__buf_release(&s.url);
    needle__secret_release(&s.form);
    needle__secret_release(&s.secret);
    return st;
}
