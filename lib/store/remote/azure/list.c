/* Lists a container with List Blobs, which also shows whether blobs have versions. */
#include <strings.h>

#include "store/remote/azure/protocol.h"
#include "store/remote/client/listing.h"
#include "store/uri.h"

#define API "a Blob service"
#define BLOB "EnumerationResults/Blobs/Blob"

enum { VERSIONS_TIMEOUT_MS = 3000 }; /* a large folder must leave time to ask about soft deletion */

/* ADLS Gen2 lists its directories, and Hadoop marks folders with empty blobs. Neither ends in a slash. */
static void read_blob_field(needle__listing_page *page, const char *field, const char *text)
{
    needle__listed_object *blob = &page->next;
    if (strcmp(field, "Name") == 0)
        needle__listing_page_set_key(page, text);
    else if (strcmp(field, "Properties/Content-Length") == 0)
        needle__listing_page_set_size(page, text);
    else if (strcmp(field, "Properties/Last-Modified") == 0)
        blob->identity.mtime_ns = needle__parse_http_time(text) * 1000000;
    else if (strcmp(field, "Properties/Etag") == 0)
        needle__etag_normalize(text, blob->identity.tag);
    else if (strcmp(field, "Properties/ResourceType") == 0)
        blob->left_out |= strcmp(text, "directory") == 0;
    else if (strcasecmp(field, "Metadata/hdi_isfolder") == 0)
        blob->left_out |= strcasecmp(text, "true") == 0;
}

static void read_element(void *context, const char *path, const char *text)
{
    needle__listing_page *page = context;
    if (strncmp(path, BLOB "/", strlen(BLOB "/")) == 0) {
        read_blob_field(page, path + strlen(BLOB "/"), text);
    } else if (strcmp(path, BLOB) == 0) {
        needle__listing_page_add(page);
    } else if (strcmp(path, "EnumerationResults/NextMarker") == 0) {
        needle__buf_text(&page->token, text);
        page->truncated = text[0] != '\0';
    } else if (strcmp(path, "EnumerationResults") == 0) {
        page->is_listing = true;
    }
}

static void write_query(needle__buf *query, const char *include, const char *prefix, needle__bytes marker)
{
    needle__buf_printf(query, "comp=list&include=%s", include);
    if (marker.left > 0) {
        needle__buf_text(query, "&marker=");
        needle__uri_encode(query, (const char *)marker.next, marker.left, "");
    }
    if (prefix[0]) {
        needle__buf_text(query, "&prefix=");
        needle__uri_encode(query, prefix, strlen(prefix), "");
    }
    needle__buf_text(query, "&restype=container");
}

static void ask_for_blobs(needle__buf *query, const char *prefix, const char *after, needle__bytes marker)
{
    (void)after; /* a marker is opaque */
    write_query(query, "metadata", prefix, marker);
}

needle_status needle__azure_list(needle_store *store, const char *uri, const char *after,
                                 needle__list_fn visit, void *context, const needle__control *control,
                                 needle_error *err)
{
    static const needle__listing_protocol protocol = {API, ask_for_blobs, read_element};
    return needle__list_pages(&protocol, store, uri, after, visit, context, control, err);
}

static void ask_for_versions(needle__buf *query, const char *prefix, const char *after, needle__bytes marker)
{
    (void)after;
    write_query(query, "versions", prefix, marker);
}

/* Leaves out the blobs that have no version id, which follows the name. */
static void read_version(void *context, const char *path, const char *text)
{
    needle__listing_page *page = context;
    if (strcmp(path, BLOB "/Name") == 0)
        page->next.left_out = true;
    else if (strcmp(path, BLOB "/VersionId") == 0)
        page->next.left_out = !text[0];
    read_element(context, path, text);
}

static needle_status stop_at_version(void *context, const char *name, const needle__identity *identity,
                                     needle_error *err)
{
    (void)name;
    (void)identity;
    (void)err;
    ((needle__bucket_policy *)context)->versioning = NEEDLE__SETTING_ENABLED;
    return NEEDLE_ECANCELLED;
}

/* Only Azure's management API tells the setting. But under versioning every blob that is written or deleted
 * gets a version id, so a folder that lists none holds no old versions. */
needle_status needle__azure_read_versioning(needle__client *client, const char *uri,
                                            needle__bucket_policy *out, needle_error *err)
{
    static const needle__listing_protocol protocol = {API, ask_for_versions, read_version};
    needle__control limit;
    needle_error failure = {0};
    NEEDLE__TRY(needle__control_init(&limit, NULL, VERSIONS_TIMEOUT_MS, err));
    needle_status st =
        needle__list_pages(&protocol, client->store, uri, "", stop_at_version, out, &limit, &failure);
    if (out->versioning == NEEDLE__SETTING_ENABLED)
        return NEEDLE_OK;
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    bool cannot_have_versions = st == NEEDLE_EIO && strstr(failure.message, "ForHierarchicalNamespace");
    if (st == NEEDLE_OK || cannot_have_versions)
        out->versioning = NEEDLE__SETTING_OFF;
    else
        out->refusal = failure; /* soft deletion may still be told */
    return NEEDLE_OK;
}
