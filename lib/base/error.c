#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

enum { DRAFT_SIZE = 16384, ESCAPE_SIZE = 4 };

/* Copies `text` as one line. One too long loses its middle, because the cause stands at the end. */
static void store_line(needle_error *err, needle_status status, const char *text)
{
    char line[DRAFT_SIZE];
    size_t size = 0;
    const uint8_t *p = (const uint8_t *)text;
    for (size_t left = strlen(text); left > 0 && size + ESCAPE_SIZE < sizeof line;) {
        uint32_t code;
        size_t width = needle__utf8_next(p, left, &code);
        if (width == 0 || code < 0x20 || (code >= 0x7f && code < 0xa0)) {
            width = 1;
            size += (size_t)snprintf(line + size, ESCAPE_SIZE + 1, "\\x%02x", *p);
        } else {
            memcpy(line + size, p, width);
            size += width;
        }
        p += width;
        left -= width;
    }
    line[size] = '\0';

    err->status = status;
    if (size < sizeof err->message) {
        memcpy(err->message, line, size + 1);
        return;
    }
    size_t head = sizeof err->message / 2 - 4, tail = size - head;
    while ((line[head] & 0xc0) == 0x80)
        head--;
    while ((line[tail] & 0xc0) == 0x80)
        tail++;
    memcpy(err->message, line, head);
    memset(err->message + head, '.', 3);
    memcpy(err->message + head + 3, line + tail, size - tail + 1);
}

/* Cuts from each HTTP URL its password and its query, where signatures travel. */
static void drop_url_secrets(char *text)
{
    for (char *host = text; (host = strstr(host, "://"));) {
        bool http = (host - text >= 4 && strncasecmp(host - 4, "http", 4) == 0) ||
                    (host - text >= 5 && strncasecmp(host - 5, "https", 5) == 0);
        host += 3;
        if (!http)
            continue;
        const char *at = memrchr(host, '@', strcspn(host, "/?# \""));
        if (at)
            memmove(host, at + 1, strlen(at));
        char *query = host + strcspn(host, "? \""), *end = query + strcspn(query, " \"");
        while (end > query && strchr(":;,)?", end[-1])) /* the message's own */
            end--;
        memmove(query, end, strlen(end) + 1);
    }
}

NEEDLE__PRINTF(4, 0)
static void compose(needle_error *err, needle_status status, const char *cause, const char *fmt, va_list args)
{
    if (!err)
        return;
    char draft[DRAFT_SIZE];
    vsnprintf(draft, sizeof draft - sizeof err->message - 2, fmt, args);
    if (cause) {
        size_t size = strlen(draft);
        snprintf(draft + size, sizeof draft - size, ": %s", cause);
    }
    drop_url_secrets(draft);
    store_line(err, status, draft);
}

void needle__error_set(needle_error *err, needle_status status, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    compose(err, status, NULL, fmt, args);
    va_end(args);
}

void needle__error_add_prefix(needle_error *err, needle_status status, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    compose(err, status, err ? err->message : NULL, fmt, args);
    va_end(args);
}

needle_status needle__fail_errno(needle_error *err, int code, const char *fmt, ...)
{
    needle_status status = NEEDLE_EIO;
    if (code == ENOENT || code == ENOTDIR)
        status = NEEDLE_ENOTFOUND;
    else if (code == ENOMEM)
        status = NEEDLE_ENOMEM;
    else if (code == EEXIST)
        status = NEEDLE_EEXISTS;

    char scratch[128];
    va_list args;
    va_start(args, fmt);
    compose(err, status, strerror_r(code, scratch, sizeof scratch), fmt, args);
    va_end(args);
    return status;
}

const char *needle_status_name(needle_status status)
{
    static const char *const names[] = {
        [NEEDLE_OK] = "ok",
        [NEEDLE_ENOMEM] = "out_of_memory",
        [NEEDLE_ECORRUPT] = "corrupt",
        [NEEDLE_ECONFLICT] = "conflict",
        [NEEDLE_EINVAL] = "bad_request",
        [NEEDLE_ENOTFOUND] = "not_found",
        [NEEDLE_EIO] = "io_error",
        [NEEDLE_ESTALE] = "stale_file_identity",
        [NEEDLE_EUNSUPPORTED] = "unsupported",
        [NEEDLE_EVERSION] = "newer_format",
        [NEEDLE_ELIMIT] = "limit_exceeded",
        [NEEDLE_ECANCELLED] = "cancelled",
        [NEEDLE_ETIMEOUT] = "timeout",
        [NEEDLE_EEXISTS] = "already_exists",
        [NEEDLE_ESTOREACCESS] = "store_access_denied",
        [NEEDLE_EUNAVAILABLE] = "unavailable",
        [NEEDLE_EUNAUTHENTICATED] = "unauthenticated",
        [NEEDLE_EFORBIDDEN] = "forbidden",
    };
    return (size_t)status < sizeof names / sizeof names[0] ? names[status] : "unknown";
}

const char *needle_version(void)
{
    return NEEDLE_VERSION_TEXT;
}

needle_status needle__text_check(needle_text text, const char *what, needle_error *err)
{
    if (!text.data && text.size > 0)
        return needle__fail(err, NEEDLE_EINVAL, "%s has a size of %zu, but its data is NULL", what,
                            text.size);
    return NEEDLE_OK;
}
