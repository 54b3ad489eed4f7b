#include "store/remote/client/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "store/uri.h"

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const char *first_of(const char *a, const char *b)
{
    return a ? a : b;
}

static const char *find_usual_ca_file(void)
{
    static const char *const variables[] = {"CURL_CA_BUNDLE", "SSL_CERT_FILE"};
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                          "/etc/ssl/cert.pem"};
    const char *found = NULL;
    for (size_t i = 0; i < NEEDLE__COUNT(variables) && !found; i++)
        found = needle__env(variables[i]);
    for (size_t i = 0; i < NEEDLE__COUNT(bundles) && !found; i++)
        found = access(bundles[i], R_OK) == 0 ? bundles[i] : NULL;
    return found;
}

needle_status needle__settings_limits(const needle_store_options *options, needle__arena *arena,
                                      needle__transport_limits *out, needle_error *err)
{
    const struct {
        uint64_t *out, given, fallback;
        const char *variable;
    } numbers[] = {
        {&out->connect_timeout_ms, options->connect_timeout_ms, 5000, "NEEDLE_STORE_CONNECT_TIMEOUT_MS"},
        {&out->stall_timeout_ms, options->stall_timeout_ms, 10000, "NEEDLE_STORE_STALL_TIMEOUT_MS"},
        {&out->retry_timeout_ms, options->retry_timeout_ms, 20000, "NEEDLE_STORE_RETRY_TIMEOUT_MS"},
        {&out->max_attempts, options->max_attempts, 8, "NEEDLE_STORE_MAX_ATTEMPTS"},
        {&out->max_connections, options->max_connections, 2048, "NEEDLE_STORE_MAX_CONNECTIONS"},
    };
    for (size_t i = 0; i < NEEDLE__COUNT(numbers); i++) {
        *numbers[i].out =
            numbers[i].given ? NEEDLE__MIN(numbers[i].given, NEEDLE__LARGEST_SETTING) : numbers[i].fallback;
        if (!numbers[i].given)
            NEEDLE__TRY(needle__env_number(numbers[i].variable, 1, numbers[i].out, err));
    }
    const char *chosen =
        first_of(options->ca_file, first_of(needle__env("NEEDLE_CA_FILE"), needle__env("AWS_CA_BUNDLE")));
    out->ca_file_is_chosen = chosen != NULL;
    out->ca_file = first_of(chosen, find_usual_ca_file());
    return needle__store_own_text(arena, &out->ca_file) ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__settings_disk_cache(const needle_store_options *options, char **folder, uint64_t *bytes,
                                          needle_error *err)
{
    const char *given = first_of(options->cache_dir, needle__env("NEEDLE_CACHE_DIR"));
    uint64_t megabytes = 1024;
    *folder = NULL;
    if (given && !options->cache_disk_bytes)
        NEEDLE__TRY(needle__env_number("NEEDLE_CACHE_DISK_MB", 0, &megabytes, err));
    *bytes = options->cache_disk_bytes ? options->cache_disk_bytes : megabytes << 20;
    if (!given || *bytes == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__uri_normalize(given, folder, err));
    if (!needle__uri_is_local(*folder))
        return needle__fail(err, NEEDLE_EINVAL, "the disk cache must be a local folder, not %s",
                            needle__uri_show(given).text);
    return NEEDLE_OK;
}

needle_status needle__service_address_set_endpoint(needle__service_address *address, const char *endpoint,
                                                   int tls, needle_error *err)
{
    char text[sizeof address->endpoint - 8] = "";
    NEEDLE__TRY(needle__setting_copy(text, sizeof text, endpoint, "the endpoint", err));
    if (!text[0])
        return NEEDLE_OK;
    char *host = text;
    bool secure = tls < 0 ? !needle__url_is_nearby(text) : tls;
    if (strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0) {
        secure = text[4] != ':';
        host += 7 + secure;
    }
    if (!host[0] || strchr(":/", host[0]) || strstr(host, "://") ||
        host[strspn(host, ALPHANUMERICS "-._~:/[]%")])
        return needle__fail(err, NEEDLE_EINVAL,
                            "the endpoint \"%s\" is not of the form http(s)://host[:port]",
                            strpbrk(text, "@?") ? "..." : text);

    /* Servers and proxies drop a default port from the host that they check the signature against. */
    int size = (int)strcspn(host, "/");
    const char *path = host + size, *port = secure ? ":443" : ":80";
    if (size > (int)strlen(port) && strncmp(path - strlen(port), port, strlen(port)) == 0)
        size -= (int)strlen(port);
    int end = snprintf(address->endpoint, sizeof address->endpoint, "%s://%.*s%s", secure ? "https" : "http",
                       size, host, path);
    while (address->endpoint[end - 1] == '/')
        address->endpoint[--end] = '\0';

    /* GCS ignores the conditions of an S3 write, so it must be told apart even behind s3://. */
    const needle__service *owner = needle__service_at(address->endpoint + 7 + secure);
    if (owner)
        address->service = owner;
    return NEEDLE_OK;
}

needle_status needle__service_address_set_region(needle__service_address *address, const char *region,
                                                 needle_error *err)
{
    char text[sizeof address->region] = "";
    NEEDLE__TRY(needle__setting_copy(text, sizeof text, region, "the region", err));
    if (text[strspn(text, ALPHANUMERICS "-_")])
        return needle__fail(err, NEEDLE_EINVAL, "\"%s\" is not the name of a region, such as us-east-1",
                            text);
    if (text[0])
        memcpy(address->region, text, sizeof text);
    return NEEDLE_OK;
}

enum { VARIABLE_NAME_SIZE = 64 };

const char *needle__family_variable(const needle__variable_family *family, const char *suffix)
{
    char name[VARIABLE_NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", family->prefix, suffix);
    return needle__env(name);
}

/* The value from the first family that sets this variable, or NULL. `name` receives the variable's full name.
 */
static const char *find_variable(const needle__settings_sources *sources, const char *suffix,
                                 char name[VARIABLE_NAME_SIZE])
{
    for (size_t i = 0; i < sources->family_count; i++) {
        snprintf(name, VARIABLE_NAME_SIZE, "%s%s", sources->families[i].prefix, suffix);
        if (needle__env(name))
            return needle__env(name);
    }
    return NULL;
}

const char *needle__settings_variable(const needle__settings_sources *sources, const char *suffix)
{
    char name[VARIABLE_NAME_SIZE];
    return find_variable(sources, suffix, name);
}

/* *out is 1, 0, or -1 if no variable says. */
static needle_status find_flag(const needle__settings_sources *sources, const char *suffix, int *out,
                               needle_error *err)
{
    char name[VARIABLE_NAME_SIZE];
    bool value = false;
    *out = -1;
    if (find_variable(sources, suffix, name)) {
        NEEDLE__TRY(needle__env_flag(name, &value, err));
        *out = value;
    }
    return NEEDLE_OK;
}

static needle_status find_address(const needle_service_options *options,
                                  const needle__settings_sources *sources, needle__service_address *address,
                                  needle_error *err)
{
    const char *endpoint = first_of(options->endpoint, needle__settings_variable(sources, "ENDPOINT"));
    const char *region = first_of(options->region, needle__settings_variable(sources, "REGION"));
    const char *style = sources->addressing_style;
    int tls, path_style;
    NEEDLE__TRY(find_flag(sources, "TLS", &tls, err));
    NEEDLE__TRY(find_flag(sources, "PATH_STYLE", &path_style, err));
    if (path_style < 0 && style && strcmp(style, "auto") != 0)
        path_style = strcmp(style, "path") == 0;
    address->plain = tls == 0;
    address->addressing = (needle_addressing)options->addressing;
    if (address->addressing == NEEDLE_ADDRESSING_AUTO && path_style >= 0)
        address->addressing = path_style ? NEEDLE_ADDRESSING_PATH : NEEDLE_ADDRESSING_VIRTUAL;
    NEEDLE__TRY(
        needle__service_address_set_endpoint(address, first_of(endpoint, sources->endpoint), tls, err));
    region = first_of(region, sources->region);
    return needle__service_address_set_region(address, first_of(region, address->service->default_region),
                                              err);
}

static bool has_keys(const needle__variable_family *family)
{
    return needle__family_variable(family, "ACCESS_KEY") || needle__family_variable(family, "SECRET_KEY") ||
           (family->has_token && needle__family_variable(family, "TOKEN"));
}

needle_status needle__settings_service(const needle_service_options *options,
                                       const needle__settings_sources *sources, needle__service_settings *out,
                                       needle_error *err)
{
    *out = (needle__service_settings){.address.service = sources->service, .options = options};
    NEEDLE__TRY(find_address(options, sources, &out->address, err));

    int anonymous;
    NEEDLE__TRY(find_flag(sources, "ANON_READ", &anonymous, err));
    out->anonymous_reads = anonymous == 1 && !options->access_key && !options->credentials;

    /* The keys of one family are never mixed with those of another. */
    for (size_t i = 0; i < sources->key_family_count && !out->key_variables; i++) {
        if (has_keys(&sources->families[i]))
            out->key_variables = &sources->families[i];
    }
    return NEEDLE_OK;
}
