#include "store/remote/azure/sas.h"

#include <stdio.h>

#include "store/uri.h"

static const char *query_of(const char *sas)
{
    const char *mark = strchr(sas, '?');
    return mark ? mark + 1 : sas;
}

/* Where the value of a parameter such as "sig=" starts, or NULL. */
static const char *find_value(const char *sas, const char *name)
{
    const char *pair = query_of(sas);
    while (strncmp(pair, name, strlen(name)) != 0) {
        pair = strchr(pair, '&');
        if (!pair)
            return NULL;
        pair++;
    }
    return pair + strlen(name);
}

bool needle__is_sas(const char *token)
{
    return find_value(token, "sig=") != NULL;
}

void needle__sas_append(needle__buf *url, const char *sas)
{
    const char *query = query_of(sas);
    needle__uri_encode(url, query, strlen(query), "%&=");
}

void needle__sas_expiry(const char *sas, char *out, size_t room)
{
    const char *value = find_value(sas, "se=");
    out[0] = '\0';
    if (value)
        snprintf(out, room, "%.*s", (int)strspn(value, "0123456789-:.TZ%Aa"), value);
    if (!needle__uri_decode(out))
        out[0] = '\0';
}
