#include "support/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/fail.h"
#include "support/words.h"

bool address_parse(const char *text, address *out, needle_error *err)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (!colon || colon == text || !parse_count(colon + 1, &port) || port > UINT16_MAX)
        return fail(err, "\"%s\" is not HOST:PORT, such as 127.0.0.1:7780 or [::1]:7780", text);

    char host[NI_MAXHOST];
    int brackets = text[0] == '[' && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int code = getaddrinfo(host, colon + 1, &wanted, &found);
    if (code != 0)
        return fail(err, "cannot resolve \"%s\": %s", host, gai_strerror(code));

    /* A name such as localhost has both kinds of address, and every client can reach the IPv4 one. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    *out = (address){.size = chosen->ai_addrlen};
    memcpy(&out->storage, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

bool address_is_loopback(const address *self)
{
    if (self->storage.ss_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)&self->storage)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const struct in6_addr *host = &((const struct sockaddr_in6 *)&self->storage)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(host) || (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET);
}

void address_format(const struct sockaddr *any, char text[ADDRESS_TEXT_SIZE])
{
    char host[64] = "?", port[8] = "?";
    bool v6 = any->sa_family == AF_INET6;
    getnameinfo(any, v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, ADDRESS_TEXT_SIZE, v6 ? "[%s]:%s" : "%s:%s", host, port);
}

int address_listen(address *self, needle_error *err)
{
    char text[ADDRESS_TEXT_SIZE];
    struct sockaddr *any = (struct sockaddr *)&self->storage;
    address_format(any, text);

    int on = 1, listener = socket(any->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(listener, any, self->size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, any, &self->size) == 0)
        return listener;
    fail(err, "cannot listen on %s: %m", text);
    if (listener >= 0)
        close(listener);
    return -1;
}
