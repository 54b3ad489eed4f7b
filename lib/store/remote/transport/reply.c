#include "store/remote/transport/reply.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/date.h"
#include "base/hash.h"
#include "base/memory.h"
#include "store/remote/transport/curl.h"

enum { LONGEST_LINE = 1024 }; /* no header that we use is longer */

bool needle__parse_count(const char **text, uint64_t *out)
{
    const char *p = *text;
    uint64_t value = 0;
    for (; *p >= '0' && *p <= '9'; p++) {
        if (value > (INT64_MAX - 9) / 10)
            return false;
        value = value * 10 + (uint64_t)(*p - '0');
    }
    if (p == *text)
        return false;
    *out = value;
    *text = p;
    return true;
}

int64_t needle__parse_iso_time(const char *text)
{
    struct tm time = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!rest)
        return 0;
    strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
    int64_t days = needle__date_days((needle__date){time.tm_year + 1900, time.tm_mon + 1, time.tm_mday});
    return (((days * 24 + time.tm_hour) * 60 + time.tm_min) * 60 + time.tm_sec - zone.tm_gmtoff) * 1000;
}

int64_t needle__parse_http_time(const char *text)
{
    time_t seconds = text[0] ? needle__curl.getdate(text, NULL) : 0;
    return seconds > 0 && seconds < INT64_MAX / 1000000000 ? (int64_t)seconds * 1000 : 0;
}

void needle__etag_normalize(const char *etag, char out[NEEDLE__TAG_SIZE])
{
    size_t size = strlen(etag);
    bool plain = size + 3 <= NEEDLE__TAG_SIZE;
    for (size_t i = 0; i < size; i++)
        plain = plain && etag[i] >= ' ' && etag[i] < 0x7f;
    if (!plain)
        snprintf(out, NEEDLE__TAG_SIZE, "W/\"%016" PRIx64 "\"", needle__hash(etag, size, 0));
    else if (size == 0 || etag[size - 1] == '"')
        memcpy(out, etag, size + 1);
    else
        snprintf(out, NEEDLE__TAG_SIZE, "\"%.124s\"", etag);
    if (needle__tag_is_generation(out))
        snprintf(out, NEEDLE__TAG_SIZE, "W/\"%016" PRIx64 "\"", needle__hash(etag, size, 0));
}

void needle__reply_reset(needle__reply *reply)
{
    *reply = (needle__reply){.length = NEEDLE__UNKNOWN_SIZE, .total = NEEDLE__UNKNOWN_SIZE};
}

/* RFC 9110, 14.4: "bytes first-last/total", where the range or the total may be a star. */
static void parse_content_range(needle__reply *reply, const char *value)
{
    if (strncasecmp(value, "bytes ", 6) != 0)
        return;
    value += 6;
    reply->has_range = needle__parse_count(&value, &reply->first) && *value++ == '-' &&
                       needle__parse_count(&value, &reply->last) && reply->first <= reply->last;
    value = reply->has_range || value[-1] ? strchr(value, '/') : NULL;
    if (value++)
        needle__parse_count(&value, &reply->total);
}

/* A value that does not fit is dropped, because half of one would mislead. */
static void keep(char *out, size_t room, const char *value)
{
    size_t size = strlen(value);
    if (size < room)
        memcpy(out, value, size + 1);
}

static bool is_compression(const char *value)
{
    return value[0] && !strcasestr(value, "identity") &&
           (strcasestr(value, "gzip") || strcasestr(value, "deflate") || strcasestr(value, "zstd") ||
            strcasecmp(value, "br") == 0);
}

static void add_extension(needle__reply *reply, const char *name, const char *value)
{
    uint64_t number;
    const char *end = value;
    if (strcmp(name, "x-goog-generation") == 0 && needle__parse_count(&end, &number) && !*end)
        keep(reply->generation, sizeof reply->generation, value);
    else if (strcmp(name, "x-goog-stored-content-encoding") == 0)
        reply->compressed = reply->compressed || is_compression(value);
    else if (strcmp(name, "x-amz-bucket-region") == 0)
        keep(reply->region, sizeof reply->region, value);
    else if (strcmp(name, "x-amz-meta-needle-upload") == 0 || strcmp(name, "x-goog-meta-needle-upload") == 0)
        keep(reply->upload_mark, sizeof reply->upload_mark, value);
    else if (strcmp(name, "x-ms-error-code") == 0)
        keep(reply->error_code, sizeof reply->error_code, value);
    else if (strcmp(name, "x-ms-resource-type") == 0)
        reply->is_folder |= strcmp(value, "directory") == 0;
    else if (strcmp(name, "x-ms-meta-hdi_isfolder") == 0)
        reply->is_folder |= strcasecmp(value, "true") == 0;
    else if (strcmp(name, "x-ms-blob-content-md5") == 0) /* of the whole blob, in the reply for a range */
        needle__checksum_note(&reply->checksum, "content-md5", value);
    else
        needle__checksum_note(&reply->checksum, name, value);
}

static void add_header(needle__reply *reply, const char *name, const char *value)
{
    if (name[0] == 'x') {
        add_extension(reply, name, value);
    } else if (strcmp(name, "content-length") == 0) {
        needle__parse_count(&value, &reply->length);
    } else if (strcmp(name, "content-range") == 0) {
        parse_content_range(reply, value);
    } else if (strcmp(name, "etag") == 0) {
        needle__etag_normalize(value, reply->etag);
        keep(reply->part_etag, sizeof reply->part_etag, value);
    } else if (strcmp(name, "date") == 0) {
        keep(reply->date, sizeof reply->date, value);
    } else if (strcmp(name, "last-modified") == 0) {
        keep(reply->modified, sizeof reply->modified, value);
    } else if (strcmp(name, "content-encoding") == 0) {
        reply->compressed = reply->compressed || is_compression(value);
    } else if (strcmp(name, "transfer-encoding") == 0) {
        reply->chunked = strcasestr(value, "chunked") != NULL;
    } else if (strcmp(name, "retry-after") == 0) {
        needle__parse_count(&value, &reply->retry_after_s);
    } else {
        needle__checksum_note(&reply->checksum, name, value);
    }
}

void needle__reply_add_line(needle__reply *reply, const char *line, size_t size)
{
    char text[LONGEST_LINE];
    while (size > 0 && (uint8_t)line[size - 1] <= ' ')
        size--;
    if (size == 0) {
        reply->headers_ended = reply->status >= 200;
        return;
    }
    size = NEEDLE__MIN(size, sizeof text - 1);
    memcpy(text, line, size);
    text[size] = '\0';
    if (strncmp(text, "HTTP/", 5) == 0) {
        uint64_t status = 0;
        const char *code = text + strcspn(text, " ");
        code += *code == ' ';
        needle__reply_reset(reply);
        needle__parse_count(&code, &status);
        reply->status = (long)status;
        return;
    }
    char *value = text;
    for (; *value && *value != ':'; value++)
        *value = (char)(*value >= 'A' && *value <= 'Z' ? *value | 0x20 : *value);
    if (*value) {
        *value++ = '\0';
        add_header(reply, text, value + strspn(value, " \t"));
    }
}

uint64_t needle__reply_object_size(const needle__reply *reply)
{
    return reply->status == 200 ? reply->length : reply->total;
}

void needle__reply_identity(const needle__reply *reply, bool generations, needle__identity *out)
{
    *out = (needle__identity){.size = needle__reply_object_size(reply),
                              .mtime_ns = needle__parse_http_time(reply->modified) * 1000000};
    keep(out->tag, sizeof out->tag, generations && reply->generation[0] ? reply->generation : reply->etag);
}
