#include "store/azure_uri.h"

#include <stdio.h>
#include <strings.h>

#include "base/memory.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-."

static bool copy_part(char *out, size_t room, const char *text, size_t size)
{
    if (size == 0 || size >= room)
        return false;
    memcpy(out, text, size);
    out[size] = '\0';
    return true;
}

bool needle__azure_host_parse(const char *text, size_t size, needle__azure_host *out)
{
    char host[256];
    if (!copy_part(host, sizeof host, text, size))
        return false;
    for (char *c = host; *c; c++) {
        if (*c >= 'A' && *c <= 'Z')
            *c |= 0x20;
    }
    const char *service = strstr(host, ".dfs.");
    if (!service)
        service = strstr(host, ".blob.");
    if (!service || host[strspn(host, HOST_LETTERS)])
        return false;
    const char *cloud = strchr(service + 1, '.') + 1;
    return copy_part(out->account, sizeof out->account, host, strcspn(host, ".")) &&
           copy_part(out->before, sizeof out->before, host, (size_t)(service - host)) &&
           copy_part(out->cloud, sizeof out->cloud, cloud, strlen(cloud));
}

bool needle__uri_is_azure(const char *text)
{
    static const char *const schemes[] = {"abfss", "abfs", "az", "azure", "wasbs", "wasb"};
    size_t size = strcspn(text, ":");
    for (size_t i = 0; i < NEEDLE__COUNT(schemes); i++) {
        if (strlen(schemes[i]) == size && strncasecmp(text, schemes[i], size) == 0)
            return true;
    }
    return false;
}

/* An account's name alone stands for its host in the public cloud. */
static bool parse_account(const char *text, size_t size, needle__azure_host *out)
{
    char host[128];
    if (size >= sizeof out->account || memchr(text, '.', size))
        return needle__azure_host_parse(text, size, out);
    snprintf(host, sizeof host, "%.*s.dfs." NEEDLE__AZURE_PUBLIC_CLOUD, (int)size, text);
    return needle__azure_host_parse(host, strlen(host), out);
}

needle_status needle__azure_uri_parse(const char *text, needle__azure_uri *out, needle_error *err)
{
    *out = (needle__azure_uri){.key = ""};
    const char *container = strstr(text, "://");
    container = container ? container + strlen("://") : "";
    const char *end = container + strcspn(container, "/");
    const char *at = memchr(container, '@', (size_t)(end - container));
    if (at && !parse_account(at + 1, (size_t)(end - at - 1), &out->host))
        return needle__fail(err, NEEDLE_EINVAL,
                            "the account's host is not of the form ACCOUNT.dfs." NEEDLE__AZURE_PUBLIC_CLOUD);
    if (!at && needle__azure_host_parse(container, (size_t)(end - container), &out->host)) {
        container = end + (*end == '/'); /* DuckDB puts the host first */
        end = container + strcspn(container, "/");
    }
    size_t size = (size_t)((at ? at : end) - container);
    if (size == 0)
        return needle__fail(err, NEEDLE_EINVAL, "the URI names no container");
    if (!copy_part(out->container, sizeof out->container, container, size) || container[0] == '.' ||
        strspn(out->container, HOST_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_$") != size)
        return needle__fail(err, NEEDLE_EINVAL, "the container's name may hold only letters, digits and '-'");
    out->key = end + (*end == '/');
    return NEEDLE_OK;
}

static bool holds_sas(const char *text)
{
    const char *query = strchr(text, '?');
    return query && (strstr(query, "?sig=") || strstr(query, "&sig="));
}

needle_status needle__azure_uri_normalize(const char *text, char **out, needle_error *err)
{
    /* Taken for a part of the key, a signature would reach messages and the index. */
    int shown = (int)strcspn(text, "?");
    if (holds_sas(text))
        return needle__fail(err, NEEDLE_EINVAL,
                            "%.*s: the URI holds a SAS; give that in AZURE_STORAGE_SAS_TOKEN instead", shown,
                            text);
    needle__azure_uri uri;
    needle_status st = needle__azure_uri_parse(text, &uri, err);
    const char *scheme_end = strchr(text, ':');
    if (st != NEEDLE_OK && strchr(scheme_end + 1, ':'))
        shown = (int)(scheme_end - text) + (int)strlen("://"); /* it may hold a password */
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%.*s", shown, text);

    int size = (int)strlen(uri.key);
    while (size > 0 && uri.key[size - 1] == '/')
        size--;
    const char *slash = size > 0 ? "/" : "";
    if (uri.host.account[0])
        *out = needle__format("abfss://%s@%s.dfs.%s%s%.*s", uri.container, uri.host.before, uri.host.cloud,
                              slash, size, uri.key);
    else
        *out = needle__format("az://%s%s%.*s", uri.container, slash, size, uri.key);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}
