#include "store/remote/azure/shared_key.h"

#include "base/digest.h"
#include "base/memory.h"
#include "store/uri.h"

static const char *next_header(const needle__request *request, const char *header)
{
    const char *start = (const char *)request->headers.data;
    const char *next = header ? header + strlen(header) + 1 : start;
    return next < start + request->headers.size ? next : NULL;
}

static void add_value(needle__buf *text, const needle__request *request, const char *name)
{
    for (const char *header = NULL; (header = next_header(request, header));) {
        if (strncmp(header, name, strlen(name)) == 0)
            needle__buf_text(text, header + strlen(name));
    }
    needle__buf_byte(text, '\n');
}

static void add_headers(needle__buf *text, const needle__request *request)
{
    static const char *const standard[] = {
        "content-md5: ",   "content-type: ",        "date: ", "if-modified-since: ", "if-match: ",
        "if-none-match: ", "if-unmodified-since: ", "range: "};
    add_value(text, request, "content-encoding: ");
    add_value(text, request, "content-language: ");
    if (request->body.left > 0)
        needle__buf_printf(text, "%zu", request->body.left);
    needle__buf_byte(text, '\n');
    for (size_t i = 0; i < NEEDLE__COUNT(standard); i++)
        add_value(text, request, standard[i]);
    for (const char *header = NULL; (header = next_header(request, header));) {
        if (strncmp(header, "x-ms-", strlen("x-ms-")) != 0)
            continue;
        const char *value = strchr(header, ' ') + 1;
        needle__buf_append(text, header, (size_t)(value - 1 - header));
        needle__buf_text(text, value);
        needle__buf_byte(text, '\n');
    }
}

/* The path is signed as it is sent, and the query's values without their escapes. */
static void add_resource(needle__buf *text, const char *account, const char *url)
{
    const char *path = url + needle__uri_bucket_end(url);
    const char *query = path + strcspn(path, "?");
    needle__buf_printf(text, "/%s%.*s", account, (int)(query - path), path);
    size_t start = text->size;
    for (; *query; query++) {
        if (*query == '?' || *query == '&')
            needle__buf_byte(text, '\n');
        else
            needle__buf_byte(text, *query == '=' ? ':' : (uint8_t)*query);
    }
    needle__buf_string(text);
    if (text->failed)
        return;
    char *parameters = (char *)text->data + start;
    needle__uri_decode(parameters);
    text->size = start + strlen(parameters);
}

needle_status needle__shared_key_sign(const char *account, const char *key, needle__request *request,
                                      needle__buf *text)
{
    const char *url = needle__buf_string(&request->url);
    if (request->url.failed || request->headers.failed)
        return NEEDLE_ENOMEM;
    text->size = 0;
    needle__buf_printf(text, "%s\n", request->method);
    add_headers(text, request);
    add_resource(text, account, url);
    size_t size = text->size;
    bool decoded = needle__buf_unbase64(text, key, strlen(key), NEEDLE__BASE64_STANDARD);
    if (text->failed)
        return NEEDLE_ENOMEM;
    if (!decoded)
        return NEEDLE_EINVAL;

    uint8_t signature[NEEDLE__SHA256_SIZE];
    needle__hmac_sha256(text->data + size, text->size - size, text->data, size, signature);
    explicit_bzero(text->data + size, text->size - size);
    needle__buf_printf(&request->headers, "Authorization: SharedKey %s:", account);
    needle__buf_base64(&request->headers, signature, sizeof signature, NEEDLE__BASE64_STANDARD);
    needle__buf_byte(&request->headers, '\0');
    return NEEDLE_OK;
}
