#include "http/origin_check.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "support/address.h"
#include "support/words.h"

bool origin_is_listed(const settings *config, const char *origin)
{
    const char *cursor = config->cors_origins;
    for (needle_text item; next_item(&cursor, ',', &item);) {
        if (text_is(item, "*") || text_is(item, origin))
            return true;
    }
    return false;
}

static needle_text whole(const char *text)
{
    return (needle_text){text, text ? strlen(text) : 0};
}

/* Without its port, its brackets and a last dot. */
static needle_text host_of(needle_text authority)
{
    size_t end = authority.size;
    while (end > 0 && authority.data[end - 1] >= '0' && authority.data[end - 1] <= '9')
        end--;
    needle_text host = authority;
    if (end > 0 && authority.data[end - 1] == ':')
        host.size = end - 1;
    if (host.size >= 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        return (needle_text){host.data + 1, host.size - 2};
    if (host.size > 0 && host.data[host.size - 1] == '.')
        host.size--;
    return host;
}

static bool same_host(needle_text a, needle_text b)
{
    return a.size > 0 && a.size == b.size && strncasecmp(a.data, b.data, a.size) == 0;
}

static bool is_configured(const settings *config, needle_text host)
{
    const char *cursor = config->allowed_hosts;
    for (needle_text item; next_item(&cursor, ',', &item);) {
        if (text_is(item, "*") || same_host(host_of(item), host))
            return true;
    }
    return same_host(host_of(whole(config->bind)), host) ||
           same_host(host_of(whole(config->metrics_listen)), host);
}

static bool is_loopback(needle_text host)
{
    char text[INET6_ADDRSTRLEN];
    address parsed = {0};
    if (text_is(host, "localhost"))
        return true;
    if (host.size >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)host.size, host.data);
    if (inet_pton(AF_INET, text, &((struct sockaddr_in *)&parsed.storage)->sin_addr) == 1)
        parsed.storage.ss_family = AF_INET;
    else if (inet_pton(AF_INET6, text, &((struct sockaddr_in6 *)&parsed.storage)->sin6_addr) == 1)
        parsed.storage.ss_family = AF_INET6;
    return parsed.storage.ss_family != AF_UNSPEC && address_is_loopback(&parsed);
}

/* A probe names the address that it connected to, which no page can take over as it can a name. */
static bool is_own_address(int socket, needle_text host)
{
    static const char mapped[] = "::ffff:";
    char text[ADDRESS_TEXT_SIZE];
    address own = {.size = sizeof own.storage};
    if (getsockname(socket, (struct sockaddr *)&own.storage, &own.size) != 0)
        return false;
    address_format((const struct sockaddr *)&own.storage, text);
    needle_text name = host_of(whole(text));
    if (strncmp(name.data, mapped, strlen(mapped)) == 0)
        name = (needle_text){name.data + strlen(mapped), name.size - strlen(mapped)};
    return same_host(name, host);
}

bool origin_check_host(request *req, needle_text authority)
{
    const settings *config = req->service->settings;
    needle_text host = host_of(authority);
    if (req->service->auth && !config->allowed_hosts)
        return true;
    if (is_loopback(host) || is_configured(config, host) || is_own_address(req->socket, host))
        return true;
    return reply_error(req, 403, needle_status_name(NEEDLE_EFORBIDDEN),
                       "this daemon does not answer to the host \"%.*s\"; list its names in allowed_hosts",
                       host.size < 100 ? (int)host.size : 100, host.data);
}

bool origin_check_post(request *req, const char *origin, const char *host)
{
    const settings *config = req->service->settings;
    const char *scheme_end = strstr(origin, "://");
    bool own = host && scheme_end && strcasecmp(scheme_end + strlen("://"), host) == 0;
    if (req->service->auth || own || origin_is_listed(config, origin))
        return true;
    return reply_error(req, 403, needle_status_name(NEEDLE_EFORBIDDEN),
                       "pages of this origin may not write or run queries; list it in cors_origins");
}
