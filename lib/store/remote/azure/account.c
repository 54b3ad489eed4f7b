#include "store/remote/azure/account.h"

#include <strings.h>

#include "base/memory.h"
#include "store/remote/azure/sas.h"
#include "store/uri.h"

/* Microsoft publishes this account, which every Azurite has. */
#define EMULATOR_ACCOUNT "devstoreaccount1"
#define EMULATOR_KEY \
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

#define COPY(member, text, what) needle__setting_copy(member, sizeof(member), text, what, err)

/* What one source says of an account. Each may be NULL. */
typedef struct {
    const char *name, *key, *sas, *endpoint;
    const char *cloud, *protocol, *emulator, *emulator_proxy;
} description;

/* The endpoint names the account by its first label, or for an emulator by its path. */
static needle_status set_endpoint(needle__azure_account *account, const char *endpoint, needle_error *err)
{
    needle__service_address address = {0};
    NEEDLE__TRY(needle__service_address_set_endpoint(&address, endpoint, -1, err));
    if (!address.endpoint[0])
        return NEEDLE_OK;
    const char *host = strstr(address.endpoint, "://") + strlen("://");
    const char *path = strchr(host, '/');
    const char *named = path ? strrchr(path, '/') + 1 : NULL;
    size_t size = strcspn(host, ":/");
    needle__azure_host parts;
    if (needle__azure_host_parse(host, size, &parts)) {
        /* What follows an account's own host is a container, which every URI names for itself. */
        snprintf(account->endpoint, sizeof account->endpoint, "%.*s%s.blob.%s%.*s",
                 (int)(host - address.endpoint), address.endpoint, parts.before, parts.cloud,
                 (int)strcspn(host + size, "/"), host + size);
        memcpy(account->cloud, parts.cloud, sizeof parts.cloud);
        named = parts.account;
        if (account->name[0] && strcasecmp(account->name, named) != 0)
            return needle__fail(err, NEEDLE_EINVAL, "the endpoint is that of the account %s, not of %s",
                                named, account->name);
    } else {
        memcpy(account->endpoint, address.endpoint, sizeof address.endpoint);
    }
    return account->name[0] ? NEEDLE_OK : COPY(account->name, named, "the account's name");
}

static needle_status describe(needle__azure_account *account, const description *given, needle_error *err)
{
    char built[sizeof account->endpoint];
    const char *endpoint = given->endpoint;
    NEEDLE__TRY(COPY(account->name, given->name, "the account's name"));
    NEEDLE__TRY(COPY(account->cloud, given->cloud, "EndpointSuffix"));
    NEEDLE__TRY(COPY(account->key, given->key, "the account key"));
    NEEDLE__TRY(COPY(account->sas, given->sas, "the SAS"));
    size_t size = strlen(account->name);
    if (strspn(account->name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-") != size)
        return needle__fail(err, NEEDLE_EINVAL, "the account's name may hold only letters and digits");
    for (size_t i = 0; i < size; i++)
        account->name[i] |= 0x20; /* digits and '-' have this bit already */
    if (!endpoint && size > 0 && (given->protocol || given->cloud)) {
        snprintf(built, sizeof built, "%.8s://%s.blob.%s", given->protocol ? given->protocol : "https",
                 account->name, account->cloud[0] ? account->cloud : NEEDLE__AZURE_PUBLIC_CLOUD);
        endpoint = built;
    }
    if (account->sas[0] && !needle__is_sas(account->sas))
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "the SAS has no sig= parameter; give all of it, and quote it in a shell");
    return set_endpoint(account, endpoint, err);
}

/* Drops blanks, and the quotes that a file of variables may leave. */
static char *trim(char *text)
{
    static const char around[] = " \t\r\n\"'";
    text += strspn(text, around);
    size_t size = strlen(text);
    while (size > 0 && strchr(around, text[size - 1]))
        text[--size] = '\0';
    return text;
}

/* Cuts `text` into its settings. Those of the account's other services are ignored. */
static needle_status split_connection_string(char *text, description *out, needle_error *err)
{
    const struct {
        const char *name, **value;
    } settings[] = {{"AccountName", &out->name},
                    {"AccountKey", &out->key},
                    {"SharedAccessSignature", &out->sas},
                    {"BlobEndpoint", &out->endpoint},
                    {"EndpointSuffix", &out->cloud},
                    {"DefaultEndpointsProtocol", &out->protocol},
                    {"UseDevelopmentStorage", &out->emulator},
                    {"DevelopmentStorageProxyUri", &out->emulator_proxy}};
    while (text) {
        char *value = trim(strsep(&text, ";"));
        if (!*value)
            continue;
        const char *name = trim(strsep(&value, "="));
        if (!value)
            return needle__fail(err, NEEDLE_EINVAL, "it is not of the form Name=value;Name=value");
        value = trim(value);
        for (size_t i = 0; i < NEEDLE__COUNT(settings); i++) {
            if (*value && strcasecmp(name, settings[i].name) == 0)
                *settings[i].value = value;
        }
    }
    return NEEDLE_OK;
}

static needle_status describe_connection(needle__azure_account *account, description *given,
                                         needle_error *err)
{
    char endpoint[sizeof account->endpoint];
    if (given->emulator && strcasecmp(given->emulator, "true") == 0) {
        const char *host = given->emulator_proxy ? given->emulator_proxy : "http://127.0.0.1";
        const char *colon = strrchr(host, ':');
        bool has_port = colon && colon[1] >= '0' && colon[1] <= '9';
        int size = (int)strlen(host) - (host[strlen(host) - 1] == '/');
        snprintf(endpoint, sizeof endpoint, "%.*s%s/" EMULATOR_ACCOUNT, size, host, has_port ? "" : ":10000");
        *given = (description){.name = EMULATOR_ACCOUNT, .key = EMULATOR_KEY, .endpoint = endpoint};
    }
    if (!given->name && !given->endpoint)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "it has neither AccountName nor BlobEndpoint; quote it in a shell, which cuts it at ';'");
    return describe(account, given, err);
}

static needle_status read_connection_string(needle__azure_account *account, const char *text,
                                            const char *origin, needle_error *err)
{
    description given = {0};
    char *copy = needle__strdup(text);
    if (!copy)
        return needle__no_memory(err);
    account->origin = origin;
    needle_status st = split_connection_string(copy, &given, err);
    if (st == NEEDLE_OK)
        st = describe_connection(account, &given, err);
    explicit_bzero(copy, strlen(text));
    free(copy);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", origin);
}

static needle_status read_options(needle__azure_account *account, needle_error *err)
{
    const needle_azure_options *options = account->options;
    if (options->connection_string)
        return read_connection_string(account, options->connection_string, "the store's connection_string",
                                      err);
    account->origin = "the store's options";
    description given = {.name = options->account,
                         .key = options->account_key,
                         .sas = options->sas_token,
                         .endpoint = options->endpoint};
    needle_status st = describe(account, &given, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", account->origin);
}

/* The value of the first variable that is set, whose name goes to *found. */
static const char *first_variable(const char *const *names, const char **found)
{
    for (; *names; names++) {
        if (needle__env(*names)) {
            *found = *names;
            return needle__env(*names);
        }
    }
    return NULL;
}

/* The first name of each setting is the Azure CLI's. The others are those of delta-rs and adlfs. */
static needle_status read_variables(needle__azure_account *account, needle_error *err)
{
    static const char connection[] = "AZURE_STORAGE_CONNECTION_STRING";
    static const char *const endpoints[] = {"AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_STORAGE_ENDPOINT", NULL};
    static const char *const names[] = {"AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME", NULL};
    static const char *const signatures[] = {"AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY", NULL};
    static const char *const keys[] = {"AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY",
                                       "AZURE_STORAGE_ACCESS_KEY", NULL};
    if (needle__env(connection))
        return read_connection_string(account, needle__env(connection), connection, err);
    const char *unused;
    description given = {.endpoint = first_variable(endpoints, &unused),
                         .name = first_variable(names, &unused)};
    given.key = first_variable(keys, &account->origin);
    if (!given.key)
        given.sas = first_variable(signatures, &account->origin);
    needle_status st = describe(account, &given, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "the AZURE_STORAGE_* variables");
}

static bool has_secret(const needle__azure_account *account)
{
    return account->key[0] || account->sas[0];
}

/* Takes what the options leave out from the variables, if those describe the same account. */
static void complete(needle__azure_account *account, const needle__azure_account *variables)
{
    if (account->name[0] && variables->name[0] && strcmp(account->name, variables->name) != 0)
        return;
    if (!account->name[0])
        memcpy(account->name, variables->name, sizeof account->name);
    if (!account->endpoint[0]) {
        memcpy(account->endpoint, variables->endpoint, sizeof account->endpoint);
        memcpy(account->cloud, variables->cloud, sizeof account->cloud);
    }
    if (has_secret(account))
        return;
    memcpy(account->key, variables->key, sizeof account->key);
    memcpy(account->sas, variables->sas, sizeof account->sas);
    account->origin = variables->origin;
}

static needle_status complete_from_variables(needle__azure_account *account, needle_error *err)
{
    needle__azure_account variables = {0};
    needle_status st = read_variables(&variables, err);
    if (st == NEEDLE_OK)
        complete(account, &variables);
    explicit_bzero(&variables, sizeof variables);
    return st;
}

needle_status needle__azure_account_load(const needle_store *store, needle__arena *arena,
                                         needle__service_settings *settings, needle_error *err)
{
    needle__azure_account account = {.options = &store->azure};
    NEEDLE__TRY(read_options(&account, err));
    if (!store->azure.connection_string)
        NEEDLE__TRY(complete_from_variables(&account, err));
    const needle_azure_options *options = account.options;
    bool names_identity = options->credentials || options->client_secret || options->client_id;
    if (names_identity && !options->account_key && !options->sas_token)
        account.key[0] = account.sas[0] = '\0';
    if (!account.cloud[0])
        snprintf(account.cloud, sizeof account.cloud, NEEDLE__AZURE_PUBLIC_CLOUD);
    if (!has_secret(&account) && !names_identity)
        NEEDLE__TRY(needle__env_flag("AZURE_STORAGE_ANON", &settings->anonymous_reads, err));
    needle__azure_account *kept = needle__arena_alloc(arena, 1, sizeof *kept);
    if (!kept)
        return needle__no_memory(err);
    *kept = account;
    settings->particulars = kept;
    return NEEDLE_OK;
}

bool needle__azure_account_holds(const needle__azure_account *account, const needle__azure_uri *uri)
{
    return !uri->host.account[0] || (strcmp(uri->host.account, account->name) == 0 &&
                                     strcasecmp(uri->host.cloud, account->cloud) == 0);
}

needle_status needle__azure_account_keys(const needle__service_settings *settings, const char *uri,
                                         needle__access_keys *out, needle_error *err)
{
    const needle__azure_account *account = settings->particulars;
    needle__azure_uri parts;
    NEEDLE__TRY(needle__azure_uri_parse(uri, &parts, err));
    if (!parts.host.account[0] && !account->name[0] && !account->endpoint[0])
        return needle__fail(err, NEEDLE_EINVAL, NEEDLE__AZURE_NO_ACCOUNT);
    if (!account->name[0] && has_secret(account) && (account->key[0] || !account->endpoint[0]))
        return needle__fail(
            err, NEEDLE_ESTOREACCESS,
            "the %s from %s is sent only to its own account; name that in AZURE_STORAGE_ACCOUNT",
            account->key[0] ? "key" : "SAS", account->origin);
    if (!has_secret(account) || !needle__azure_account_holds(account, &parts))
        return NEEDLE_ENOTFOUND;
    out->version = 0;
    NEEDLE__NAME_ORIGIN(out, "%s", account->origin);
    if (account->key[0])
        return needle__access_keys_set(out, account->name, account->key, NULL, NULL, err);
    return needle__access_keys_set(out, NULL, NULL, NULL, account->sas, err);
}
