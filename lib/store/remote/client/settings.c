#include "store/remote/client/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "store/remote/s3/profile.h"
#include "store/uri.h"

#define BLANKS " \t\r\n"
#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const uint64_t LARGEST_NUMBER = 1000000000;

const char *needle__env(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, BLANKS)] ? value : NULL;
}

needle_status needle__setting_copy(char *out, size_t room, const char *text, const char *what,
                                   needle_error *err)
{
    text = text ? text + strspn(text, BLANKS) : "";
    size_t size = strlen(text);
    while (size > 0 && strchr(BLANKS, text[size - 1]))
        size--;
    if (size >= room)
        return needle__fail(err, NEEDLE_EINVAL, "%s is longer than %zu bytes", what, room - 1);
    memcpy(out, text, size);
    out[size] = '\0';
    return NEEDLE_OK;
}

needle_status needle__env_flag(const char *name, bool *out, needle_error *err)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    char value[64] = "";
    NEEDLE__TRY(needle__setting_copy(value, sizeof value, needle__env(name), name, err));
    for (size_t i = 0; i < NEEDLE__COUNT(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *out = i % 2;
            return NEEDLE_OK;
        }
    }
    return value[0] ? needle__fail(err, NEEDLE_EINVAL, "%s is \"%s\"; use true or false", name, value)
                    : NEEDLE_OK;
}

/* Leaves *out alone if the variable is unset. */
static needle_status env_number(const char *name, uint64_t least, uint64_t *out, needle_error *err)
{
    char value[64] = "";
    const char *end = value;
    NEEDLE__TRY(needle__setting_copy(value, sizeof value, needle__env(name), name, err));
    if (value[0] && (!needle__parse_count(&end, out) || *end || *out < least || *out > LARGEST_NUMBER))
        return needle__fail(err, NEEDLE_EINVAL,
                            "%s is \"%s\"; use a whole number from %" PRIu64 " to %" PRIu64, name, value,
                            least, LARGEST_NUMBER);
    return NEEDLE_OK;
}

static const char *first_of(const char *a, const char *b)
{
    return a ? a : b;
}

static const char *find_ca_file(void)
{
    static const char *const variables[] = {"NEEDLE_CA_FILE", "AWS_CA_BUNDLE", "CURL_CA_BUNDLE",
                                            "SSL_CERT_FILE"};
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
            numbers[i].given ? NEEDLE__MIN(numbers[i].given, LARGEST_NUMBER) : numbers[i].fallback;
        if (!numbers[i].given)
            NEEDLE__TRY(env_number(numbers[i].variable, 1, numbers[i].out, err));
    }
    out->ca_file = first_of(options->ca_file, find_ca_file());
    return needle__store_own_text(arena, &out->ca_file) ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__settings_disk_cache(const needle_store_options *options, char **folder, uint64_t *bytes,
                                          needle_error *err)
{
    const char *given = first_of(options->cache_dir, needle__env("NEEDLE_CACHE_DIR"));
    uint64_t megabytes = 1024;
    *folder = NULL;
    if (given && !options->cache_disk_bytes)
        NEEDLE__TRY(env_number("NEEDLE_CACHE_DISK_MB", 0, &megabytes, err));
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
    if (strcasecmp(address->endpoint + 7 + secure, "storage.googleapis.com") == 0)
        address->google = true;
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

/* The families of variables, in the order in which they count. */
static const char *const FAMILIES[] = {"NEEDLE_GCS_", "RAP_GCS_", "NEEDLE_S3_", "RAP_S3_"};
enum { FIRST_S3_FAMILY = 2 };

typedef struct {
    size_t first, end;
    char name[48]; /* of the variable last found */
} families;

static const char *find(families *f, const char *suffix)
{
    for (size_t i = f->first; i < NEEDLE__MIN(f->end, NEEDLE__COUNT(FAMILIES)); i++) {
        snprintf(f->name, sizeof f->name, "%s%s", FAMILIES[i], suffix);
        if (needle__env(f->name))
            return needle__env(f->name);
    }
    return NULL;
}

/* *out is 1, 0, or -1 if no variable says. */
static needle_status find_flag(families *f, const char *suffix, int *out, needle_error *err)
{
    bool value = false;
    *out = -1;
    if (find(f, suffix)) {
        NEEDLE__TRY(needle__env_flag(f->name, &value, err));
        *out = value;
    }
    return NEEDLE_OK;
}

static needle_status find_address(const needle_service_options *options, families *f,
                                  const needle__profile *profile, needle__service_address *address,
                                  needle_error *err)
{
    const char *endpoint = first_of(options->endpoint, find(f, "ENDPOINT"));
    const char *region = first_of(options->region, find(f, "REGION"));
    const char *style = needle__profile_get(profile, "s3.addressing_style");
    if (!address->google) {
        endpoint =
            first_of(endpoint, first_of(needle__env("AWS_ENDPOINT_URL_S3"), needle__env("AWS_ENDPOINT_URL")));
        endpoint = first_of(endpoint, needle__profile_get(profile, "s3.endpoint_url"));
        endpoint = first_of(endpoint, needle__profile_get(profile, "endpoint_url"));
        region = first_of(region, first_of(needle__env("AWS_REGION"), needle__env("AWS_DEFAULT_REGION")));
        region = first_of(region, needle__profile_get(profile, "region"));
    }
    int tls, path_style;
    NEEDLE__TRY(find_flag(f, "TLS", &tls, err));
    NEEDLE__TRY(find_flag(f, "PATH_STYLE", &path_style, err));
    if (path_style < 0 && style && strcmp(style, "auto") != 0)
        path_style = strcmp(style, "path") == 0;
    address->plain = tls == 0;
    address->addressing = (needle_addressing)options->addressing;
    if (address->addressing == NEEDLE_ADDRESSING_AUTO && path_style >= 0)
        address->addressing = path_style ? NEEDLE_ADDRESSING_PATH : NEEDLE_ADDRESSING_VIRTUAL;
    NEEDLE__TRY(needle__service_address_set_endpoint(address, endpoint, tls, err));
    return needle__service_address_set_region(address,
                                              first_of(region, address->google ? "auto" : "us-east-1"), err);
}

/* NEEDLE_OBJECT_STORE=gcs says that the S3 variables and s3:// URIs mean GCS. */
static needle_status s3_means_gcs(bool *out, needle_error *err)
{
    char kind[32] = "";
    const char *given = first_of(needle__env("NEEDLE_OBJECT_STORE"), needle__env("RAP_OBJECT_STORE"));
    NEEDLE__TRY(needle__setting_copy(kind, sizeof kind, given, "NEEDLE_OBJECT_STORE", err));
    *out = strcasecmp(kind, "gcs") == 0 || strcasecmp(kind, "gs") == 0;
    if (!*out && kind[0] && strcasecmp(kind, "s3") != 0 && strcasecmp(kind, "minio") != 0)
        return needle__fail(err, NEEDLE_EINVAL, "NEEDLE_OBJECT_STORE is \"%s\"; use s3 or gcs", kind);
    return NEEDLE_OK;
}

needle_status needle__settings_service(const needle_store *store, needle__service_kind kind,
                                       needle__service_settings *out, needle_error *err)
{
    bool merged;
    NEEDLE__TRY(s3_means_gcs(&merged, err));
    bool google = merged || kind == NEEDLE__SERVICE_GCS;
    *out = (needle__service_settings){.address.google = google, .options = &store->services[kind]};
    families f = {.first = google ? 0 : FIRST_S3_FAMILY,
                  .end = google && !merged ? FIRST_S3_FAMILY : NEEDLE__COUNT(FAMILIES)};

    needle__profile profile = {0};
    needle_status st = google ? NEEDLE_OK : needle__profile_load(NULL, &profile, err);
    if (st == NEEDLE_OK)
        st = find_address(out->options, &f, &profile, &out->address, err);
    needle__profile_release(&profile);
    NEEDLE__TRY(st);

    int anonymous;
    NEEDLE__TRY(find_flag(&f, "ANON_READ", &anonymous, err));
    out->anonymous_reads = anonymous == 1 && !out->options->access_key && !out->options->credentials;

    /* An HMAC key for GCS is often kept in the S3 variables. The keys of one family are never mixed with
     * those of another. */
    for (size_t i = f.first; i < NEEDLE__COUNT(FAMILIES) && !out->key_variables[0]; i++) {
        families one = {.first = i, .end = i + 1};
        if (find(&one, "ACCESS_KEY") || find(&one, "SECRET_KEY") ||
            (i < FIRST_S3_FAMILY && find(&one, "TOKEN")))
            snprintf(out->key_variables, sizeof out->key_variables, "%s", FAMILIES[i]);
    }
    return NEEDLE_OK;
}
