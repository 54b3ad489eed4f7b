/* Lists a bucket with ListObjectsV2. */
#include "store/remote/client/listing.h"
#include "store/remote/s3/protocol.h"
#include "store/uri.h"

static void read_item_field(needle__listing_page *p, const char *field, const char *text)
{
    needle__identity *identity = &p->next.identity;
    if (strcmp(field, "Key") == 0) {
        needle__listing_page_set_key(p, text);
    } else if (strcmp(field, "Size") == 0) {
        needle__listing_page_set_size(p, text);
    } else if (strcmp(field, "LastModified") == 0) {
        identity->mtime_ns = (int64_t)((uint64_t)needle__parse_iso_time(text) * 1000000);
    } else if (strcmp(field, "ETag") == 0 && !needle__tag_is_generation(identity->tag)) {
        needle__etag_normalize(text, identity->tag);
    } else if (strcmp(field, "Generation") == 0 && p->has_generations) {
        size_t size = strspn(text, "0123456789");
        if (size > 0 && size < sizeof identity->tag && !text[size])
            memcpy(identity->tag, text, size + 1);
    }
}

static void read_element(void *context, const char *path, const char *text)
{
    needle__listing_page *p = context;
    const char *field = strchr(path, '/');
    if (!field) {
        p->is_listing = strcmp(path, "ListBucketResult") == 0;
    } else if (strncmp(field, "/Contents/", 10) == 0) {
        read_item_field(p, field + 10, text);
    } else if (strcmp(field, "/Contents") == 0) {
        needle__listing_page_add(p);
    } else if (strcmp(field, "/IsTruncated") == 0) {
        p->truncated = strcasestr(text, "true") != NULL;
    } else if (strcmp(field, "/NextContinuationToken") == 0) {
        needle__buf_text(&p->token, text);
    } else if (strcasecmp(field, "/EncodingType") == 0 || strcasecmp(field, "/Encoding-Type") == 0) {
        p->url_encoded = strcmp(text, "url") == 0;
    }
}

static void write_query(needle__buf *query, const char *prefix, const char *after, needle__bytes token)
{
    if (token.left > 0) {
        needle__buf_text(query, "continuation-token=");
        needle__uri_encode(query, (const char *)token.next, token.left, "");
        needle__buf_byte(query, '&');
    }
    needle__buf_text(query, "encoding-type=url&list-type=2&prefix=");
    needle__uri_encode(query, prefix, strlen(prefix), "");
    if (after[0] && token.left == 0) {
        needle__buf_text(query, "&start-after=");
        needle__uri_encode(query, prefix, strlen(prefix), "");
        needle__uri_encode(query, after, strlen(after), "");
    }
}

needle_status needle__s3_list(needle_store *store, const char *uri, const char *after, needle__list_fn visit,
                              void *context, const needle__control *control, needle_error *err)
{
    static const needle__listing_protocol protocol = {"an S3 API", write_query, read_element};
    if (needle__s3_is_directory_bucket(uri))
        after = ""; /* its listings have no order, so they cannot start after a key */
    return needle__list_pages(&protocol, store, uri, after, visit, context, control, err);
}
