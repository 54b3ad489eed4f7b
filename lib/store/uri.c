#include "store/uri.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/json.h"
#include "base/memory.h"
#include "store/azure_uri.h"
#include "store/store.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_unreserved(uint8_t c)
{
    return (uint8_t)((c | 0x20) - 'a') < 26 || (uint8_t)(c - '0') < 10 || c == '-' || c == '.' || c == '_' ||
           c == '~';
}

void needle__uri_encode(needle__buf *out, const char *text, size_t size, const char *keep)
{
    static const uint8_t digits[] = "0123456789ABCDEF";
    if (!needle__buf_reserve(out, 3 * size))
        return;
    uint8_t *end = out->data + out->size;
    for (size_t i = 0; i < size; i++) {
        uint8_t c = (uint8_t)text[i];
        if (is_unreserved(c) || (c && strchr(keep, c))) {
            *end++ = c;
        } else {
            *end++ = '%';
            *end++ = digits[c >> 4];
            *end++ = digits[c & 15];
        }
    }
    out->size = (size_t)(end - out->data);
}

bool needle__uri_decode(char *text)
{
    char *out = text;
    for (; *text; text++, out++) {
        char byte = *text;
        if (byte == '%' && text[1] && needle__hex_parse((char[]){text[1], text[2], '\0'}, &byte, 1))
            text += 2;
        if (byte == '\0')
            return false;
        *out = byte;
    }
    *out = '\0';
    return true;
}

needle__uri_label needle__uri_show(const char *uri)
{
    needle__uri_label label;
    const char *host = strncasecmp(uri, "http", 4) == 0 ? strstr(uri, "://") : NULL;
    if (!host) {
        snprintf(label.text, sizeof label.text, "%s", uri);
        return label;
    }
    host += 3;
    int scheme = (int)(host - uri);
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    host = at ? at + 1 : host;
    snprintf(label.text, sizeof label.text, "%.*s%.*s", scheme, uri, (int)strcspn(host, "?#"), host);
    return label;
}

void needle__uri_report(needle__buf *json, const char *name, const char *uri)
{
    if (strncmp(uri, "http", 4) == 0)
        needle__json_text(json, name, needle__uri_show(uri).text);
    else
        needle__json_text(json, name, uri); /* whole, however long */
}

/* Steps to the parent as the kernel would, which for a symbolic link is that of its target. */
static void leave_folder(needle__buf *path)
{
    struct stat info;
    if (lstat(needle__buf_string(path), &info) == 0 && S_ISLNK(info.st_mode)) {
        char *target = realpath(needle__buf_string(path), NULL);
        if (target) {
            path->size = 0;
            needle__buf_text(path, target);
        }
        free(target);
    }
    while (path->size > 0 && path->data[--path->size] != '/')
        continue;
}

/* Table formats put literal escapes in file: URIs, while other programs escape them as RFC 8089 says. So the
 * name that starts at `start` is decoded only if it exists that way alone. */
static void decode_if_needed(needle__buf *path, size_t start)
{
    const char *verbatim = needle__buf_string(path);
    if (path->failed || !strchr(verbatim + start, '%') || access(verbatim, F_OK) == 0)
        return;
    char *decoded = needle__strdup(verbatim);
    path->failed = !decoded;
    if (decoded && needle__uri_decode(decoded + start) && !strchr(decoded + start, '/') &&
        access(decoded, F_OK) == 0) {
        path->size = 0;
        needle__buf_text(path, decoded);
    }
    free(decoded);
}

static needle_status normalize_path(const char *text, bool from_uri, char **out, needle_error *err)
{
    needle__buf path = {0};
    if (text[0] != '/') {
        char *folder = getcwd(NULL, 0);
        if (!folder)
            return needle__fail_errno(err, errno, "%s: the current folder", text);
        needle__buf_text(&path, folder[1] ? folder : "");
        free(folder);
    }
    for (size_t size; *text; text += size + (text[size] == '/')) {
        size = strcspn(text, "/");
        if (size == 2 && memcmp(text, "..", 2) == 0) {
            leave_folder(&path);
        } else if (size > 1 || (size == 1 && *text != '.')) {
            needle__buf_byte(&path, '/');
            needle__buf_append(&path, text, size);
            if (from_uri)
                decode_if_needed(&path, path.size - size);
        }
    }
    if (path.size == 0)
        needle__buf_byte(&path, '/');
    return needle__buf_finish(&path, out, err);
}

/* Hadoop writes file:/path, and most others file:///path. */
static needle_status normalize_file_uri(const char *text, char **out, needle_error *err)
{
    const char *path = text + strlen("file:");
    if (strncasecmp(path, "//localhost/", 12) == 0)
        path += 11;
    else if (path[1] == '/' && path[2] != '/')
        return needle__fail(err, NEEDLE_EINVAL, "%s: a file URI takes an absolute path, as in file:///data",
                            text);
    return normalize_path(path, true, out, err);
}

needle_status needle__uri_normalize(const char *text, char **out, needle_error *err)
{
    static const struct {
        const char *given, *ours;
        bool is_web; /* it names a host and may have a query, where the others name a bucket */
    } schemes[] = {{"s3", "s3", false},  {"s3a", "s3", false},   {"s3n", "s3", false},    {"gs", "gs", false},
                   {"gcs", "gs", false}, {"http", "http", true}, {"https", "https", true}};

    *out = NULL;
    if (!text || !text[0])
        return needle__fail(err, NEEDLE_EINVAL, "a path or URI is empty");
    if (strncasecmp(text, "file:/", 6) == 0)
        return normalize_file_uri(text, out, err);
    size_t length = strspn(text, LETTERS "0123456789+-");
    if (length == 0 || strncmp(text + length, "://", 3) != 0)
        return normalize_path(text, false, out, err);

    if (needle__uri_is_azure(text))
        return needle__azure_uri_normalize(text, out, err);

    const char *rest = text + length + 3;
    for (size_t i = 0; i < NEEDLE__COUNT(schemes); i++) {
        if (strlen(schemes[i].given) != length || strncasecmp(text, schemes[i].given, length) != 0)
            continue;
        bool http = schemes[i].is_web;
        if (rest[0] == '\0' || rest[0] == '/')
            return needle__fail(err, NEEDLE_EINVAL, "%s: the URI names no %s", needle__uri_show(text).text,
                                http ? "host" : "bucket");
        size_t size = strlen(rest);
        while (rest[size - 1] == '/' && !(http && strchr(rest, '?')))
            size--;
        *out = needle__format("%s://%.*s", schemes[i].ours, (int)size, rest);
        return *out ? NEEDLE_OK : needle__no_memory(err);
    }
    return needle__fail(
        err, NEEDLE_EUNSUPPORTED,
        "%.*s:// is not a supported store; use a path, s3://, gs://, abfss://, az:// or http(s)://",
        (int)length, text);
}

bool needle__url_is_nearby(const char *url)
{
    char host[256];
    const char *start = strstr(url, "://");
    start = start ? start + 3 : url;
    const char *at = memrchr(start, '@', strcspn(start, "/?#"));
    start = at ? at + 1 : start;
    bool bracketed = *start == '[';
    size_t size = strcspn(start + bracketed, bracketed ? "]" : ":/?#");
    if (size >= sizeof host)
        return false;
    memcpy(host, start + bracketed, size);
    host[size] = '\0';

    uint8_t v4[4];
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, v4) == 1)
        return v4[0] == 127 || v4[0] == 0 || (v4[0] == 169 && v4[1] == 254);
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_LINKLOCAL(&v6) ||
               (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == 127);
    return strcasecmp(host, "localhost") == 0 ||
           (size > 10 && strcasecmp(host + size - 10, ".localhost") == 0);
}
