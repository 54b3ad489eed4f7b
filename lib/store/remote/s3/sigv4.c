#include "store/remote/s3/sigv4.h"

#include <stdio.h>

#include "base/date.h"
#include "store/uri.h"

const needle__sigv4_dialect needle__sigv4_aws = {
    "AWS4-HMAC-SHA256", "AWS4", "aws4_request", "x-amz-date", "x-amz-content-sha256", "x-amz-security-token"};

enum { STAMP_SIZE = 32, DAY_SECONDS = 86400 };

static void format_stamp(int64_t seconds, char out[STAMP_SIZE])
{
    needle__date date = needle__date_of(seconds / DAY_SECONDS);
    int clock = (int)(seconds % DAY_SECONDS);
    snprintf(out, STAMP_SIZE, "%08dT%02d%02d%02dZ", (int)(date.year * 10000 + date.month * 100 + date.day),
             clock / 3600, clock / 60 % 60, clock % 60);
}

/* The key is the secret, put through one HMAC for each part of the scope. */
static void derive_key(needle__signing_cache *signer, const needle__sigv4_dialect *d, const char *secret,
                       const char *scope)
{
    if (strcmp(signer->scope, scope) == 0 && strcmp(signer->secret, secret) == 0)
        return;
    char seed[sizeof signer->secret + 8];
    snprintf(signer->scope, sizeof signer->scope, "%s", scope);
    snprintf(signer->secret, sizeof signer->secret, "%s", secret);
    size_t size = (size_t)snprintf(seed, sizeof seed, "%s%s", d->key_prefix, signer->secret);
    const void *key = seed;
    for (size_t part; *scope; scope += part + (scope[part] == '/')) {
        part = strcspn(scope, "/");
        needle__hmac_sha256(key, size, scope, part, signer->key);
        key = signer->key;
        size = sizeof signer->key;
    }
    explicit_bzero(seed, sizeof seed);
}

static bool sorts_before(const char *a, const char *b)
{
    needle__bytes x = {(const uint8_t *)a, strcspn(a, ":")}, y = {(const uint8_t *)b, strcspn(b, ":")};
    return needle__bytes_compare(x, y) < 0;
}

static size_t sort_headers(const needle__buf *headers, const char **sorted)
{
    size_t count = 0;
    for (size_t at = 0; at < headers->size && count < NEEDLE__MOST_HEADERS;) {
        const char *header = (const char *)headers->data + at;
        size_t i = count++;
        for (; i > 0 && sorts_before(header, sorted[i - 1]); i--)
            sorted[i] = sorted[i - 1];
        sorted[i] = header;
        at += strlen(header) + 1;
    }
    return count;
}

/* Writes the canonical request, and gives the place of its list of signed headers. */
static void canonicalize(const needle__request *request, const char *path, const needle__sigv4_input *signing,
                         needle__buf *out, size_t *names_at, size_t *names_size)
{
    const char *sorted[NEEDLE__MOST_HEADERS];
    size_t count = sort_headers(&request->headers, sorted), path_size = strcspn(path, "?");
    out->size = 0;
    needle__buf_text(out, request->method);
    needle__buf_byte(out, '\n');
    if (signing->encodes_path_again)
        needle__uri_encode(out, path, path_size, "/");
    else
        needle__buf_append(out, path, path_size);
    needle__buf_byte(out, '\n');
    needle__buf_text(out, path + path_size + (path[path_size] == '?'));
    needle__buf_byte(out, '\n');
    for (size_t i = 0; i < count; i++) {
        size_t name = strcspn(sorted[i], ":") + 1;
        needle__buf_append(out, sorted[i], name);
        needle__buf_text(out, sorted[i] + name + strspn(sorted[i] + name, " "));
        needle__buf_byte(out, '\n');
    }
    needle__buf_byte(out, '\n');
    *names_at = out->size;
    for (size_t i = 0; i < count; i++) {
        needle__buf_append(out, sorted[i], strcspn(sorted[i], ":"));
        needle__buf_byte(out, i + 1 < count ? ';' : '\n');
    }
    *names_size = out->size - 1 - *names_at;
    needle__buf_text(out, signing->payload);
}

static void authorize(needle__signing_cache *signer, const needle__sigv4_dialect *d,
                      const needle__sigv4_input *signing, const char *stamp, const char *path,
                      needle__request *request)
{
    char hex[2 * NEEDLE__SHA256_SIZE + 1], to_sign[256];
    uint8_t digest[NEEDLE__SHA256_SIZE];
    size_t names_at, names_size;
    canonicalize(request, path, signing, &signer->text, &names_at, &names_size);
    if (signer->text.failed) {
        request->headers.failed = true;
        return;
    }
    needle__sha256(signer->text.data, signer->text.size, digest);
    needle__hex(digest, sizeof digest, hex);
    int size = snprintf(to_sign, sizeof to_sign, "%s\n%s\n%s\n%s", d->algorithm, stamp, signer->scope, hex);
    needle__hmac_sha256(signer->key, sizeof signer->key, to_sign, (size_t)size, digest);
    needle__hex(digest, sizeof digest, hex);

    const char *parts[] = {
        "Authorization: ", d->algorithm,      " Credential=", signing->credentials->access_key, "/",
        signer->scope,     ", SignedHeaders="};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        needle__buf_text(&request->headers, parts[i]);
    needle__buf_append(&request->headers, signer->text.data + names_at, names_size);
    needle__buf_text(&request->headers, ", Signature=");
    needle__buf_append(&request->headers, hex, sizeof hex);
}

void needle__sigv4_sign(needle__signing_cache *signer, const needle__sigv4_input *signing,
                        needle__request *request)
{
    const needle__sigv4_dialect *d = signing->dialect;
    const char *host = strstr(needle__buf_string(&request->url), "://");
    if (!host) {
        request->headers.failed = true;
        return;
    }
    host += 3;
    const char *path = host + strcspn(host, "/");

    char stamp[STAMP_SIZE], scope[sizeof signer->scope];
    format_stamp(signing->time_ms / 1000, stamp);
    snprintf(scope, sizeof scope, "%.8s/%s/%s/%s", stamp, signing->region, signing->service, d->terminator);
    derive_key(signer, d, signing->credentials->secret_key, scope);

    needle__buf_text(&request->headers, "host: ");
    needle__buf_append(&request->headers, host, (size_t)(path - host));
    needle__buf_byte(&request->headers, '\0');
    needle__request_header(request, d->date_header, stamp);
    needle__request_header(request, d->payload_header, signing->payload);
    if (signing->credentials->session_token[0] && d->token_header)
        needle__request_header(request, d->token_header, signing->credentials->session_token);
    if (!request->headers.failed)
        authorize(signer, d, signing, stamp, path, request);
}
