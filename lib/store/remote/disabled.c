/* Stands in for this folder in a build without NEEDLE_WITH_REMOTE. An operation on a remote URI fails with
 * a message that names the option. */
#include "store/backend.h"
#include "store/bucket.h"
#include "store/cache/disk_cache.h"
#include "store/http.h"
#include "store/uri.h"
#include "store/url_secrets.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static needle_status left_out(const char *uri, needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "%s: this build has no remote stores; configure it with -DNEEDLE_WITH_REMOTE=ON",
                        needle__uri_show(uri).text);
}

static needle_status refuse_stat(needle_store *store, const char *uri, needle__identity *out,
                                 const needle__control *control, needle_error *err)
{
    return left_out(uri, err);
}

static needle_status refuse_read(needle_store *store, const needle__read *reads, size_t count,
                                 needle__traffic *traffic, const needle__control *control, needle_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!needle__uri_is_local(reads[i].uri))
            return left_out(reads[i].uri, err);
    }
    return NEEDLE_OK;
}

static needle_status refuse_get(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                                needle__identity *identity, const needle__control *control, needle_error *err)
{
    return left_out(uri, err);
}

static needle_status refuse_put(needle_store *store, const char *uri, needle__bytes data,
                                needle__put_mode mode, const needle__identity *match,
                                const needle__control *control, needle_error *err)
{
    return left_out(uri, err);
}

static needle_status refuse_remove(needle_store *store, const char *uri, const needle__control *control,
                                   needle_error *err)
{
    return left_out(uri, err);
}

static needle_status refuse_list(needle_store *store, const char *uri, const char *after,
                                 needle__list_fn visit, void *context, const needle__control *control,
                                 needle_error *err)
{
    (void)after;
    return left_out(uri, err);
}

needle_status needle__bucket_policy_read(needle_store *store, const char *uri, needle__bucket_policy *out,
                                         const needle__control *control, needle_error *err)
{
    *out = (needle__bucket_policy){.has_soft_delete = strncmp(uri, "s3://", 5) != 0};
    (void)left_out(uri, &out->refusal);
    return NEEDLE_OK;
}

bool needle__bucket_limits_overwrites(const char *uri)
{
    return false;
}

static needle_status refuse_upload(needle_store *store, const char *uri, needle__upload *upload,
                                   needle_error *err)
{
    return left_out(uri, err);
}

const needle__backend needle__remote_backend = {
    .stat = refuse_stat,
    .read = refuse_read,
    .get = refuse_get,
    .put = refuse_put,
    .remove = refuse_remove,
    .list = refuse_list,
    .upload_open = refuse_upload,
};

needle_status needle__store_cache_object(needle_store *store, const char *uri,
                                         const needle__identity *identity, needle__bytes data,
                                         needle_error *err)
{
    return NEEDLE_OK;
}

needle_status needle__store_disk_cache(needle_store *store, const needle__disk_cache **out, needle_error *err)
{
    *out = NULL;
    return NEEDLE_OK;
}

needle_status needle__store_withhold_secrets(needle_store *store, const char *uri, needle__buf *out,
                                             bool *withheld, needle_error *err)
{
    *withheld = false; /* no URL can be read, and so none is stored */
    needle__buf_text(out, uri);
    return needle__buf_status(out, err);
}

needle_status needle__http(needle_store *store, const needle__http_request *request, long *status,
                           needle__buf *reply, const needle__control *control, needle_error *err)
{
    return left_out(request->url, err);
}

needle_status needle__aws_service_url(needle_store *store, const char *service, const char *region,
                                      needle__buf *out, needle_error *err)
{
    return left_out(service, err);
}

needle_status needle__store_derive(needle_store *base, const needle__grant_issuer *issuer, needle_store **out,
                                   needle_error *err)
{
    return left_out("a catalog's credentials", err);
}

needle_status needle__store_regrant(needle_store *derived, const needle__store_grant *grants, size_t count,
                                    needle_error *err)
{
    return NEEDLE_OK;
}

/* NOLINTEND(misc-unused-parameters) */
