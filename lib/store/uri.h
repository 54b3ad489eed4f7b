/* The parts of a URI, and percent-encoding. */
#ifndef NEEDLE_STORE_URI_H
#define NEEDLE_STORE_URI_H

#include "base/buf.h"

/* Appends `text` with every byte but RFC 3986's unreserved ones, and those in `keep`, as %XX. */
void needle__uri_encode(needle__buf *out, const char *text, size_t size, const char *keep);

/* Returns what follows "folder/" in `uri`, or NULL if `uri` does not lie below the folder. */
static inline const char *needle__uri_below(const char *uri, const char *folder, size_t folder_size)
{
    return strncmp(uri, folder, folder_size) == 0 && uri[folder_size] == '/' ? uri + folder_size + 1 : NULL;
}

/* Whether `uri` is the folder itself, or lies below it. */
static inline bool needle__uri_is_within(const char *uri, const char *folder, size_t folder_size)
{
    if (strlen(uri) == folder_size)
        return strncmp(uri, folder, folder_size) == 0;
    return needle__uri_below(uri, folder, folder_size) != NULL;
}

/* Where the bucket's name starts in a normalized URI such as "s3://bucket/key". */
static inline size_t needle__uri_bucket_start(const char *uri)
{
    const char *mark = strstr(uri, "://");
    return mark ? (size_t)(mark - uri) + 3 : 0;
}

/* The size of "s3://bucket". */
static inline size_t needle__uri_bucket_end(const char *uri)
{
    size_t start = needle__uri_bucket_start(uri);
    return start + strcspn(uri + start, "/");
}

/* The object's key, which is empty if the URI names only a bucket. */
static inline const char *needle__uri_key(const char *uri)
{
    const char *end = uri + needle__uri_bucket_end(uri);
    return end + (*end == '/');
}

/* Undoes %XX in place, and leaves other text as it is. False if that would give a NUL. */
bool needle__uri_decode(char *text);

typedef struct {
    char text[1024];
} needle__uri_label;

/* A URI as messages may show it: an HTTP one loses its password and its query, where signatures travel. */
needle__uri_label needle__uri_show(const char *uri);

/* The same as a JSON string: a member called `name`, or an array item if that is NULL. */
void needle__uri_report(needle__buf *json, const char *name, const char *uri);

/* Whether the host of a URL is this machine, or a link-local address: no proxy could reach those. */
bool needle__url_is_nearby(const char *url);

#endif
