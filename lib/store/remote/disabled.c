/* What a build without NEEDLE_WITH_REMOTE says to a remote URI. */
#include "store/bucket.h"
#include "store/remote/client/operations.h"
#include "store/uri.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static needle_status left_out(const char *uri, needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "%s: this build has no remote stores; configure it with -DNEEDLE_WITH_REMOTE=ON",
                        needle__uri_show(uri).text);
}

needle_status needle__remote_stat(needle_store *store, const char *uri, needle__identity *out,
                                  const needle__control *control, needle_error *err)
{
    return left_out(uri, err);
}

needle_status needle__remote_read(needle_store *store, const needle__read *reads, size_t count,
                                  needle__traffic *traffic, const needle__control *control, needle_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!needle__uri_is_local(reads[i].uri))
            return left_out(reads[i].uri, err);
    }
    return NEEDLE_OK;
}

needle_status needle__remote_get(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                                 needle__identity *identity, const needle__control *control,
                                 needle_error *err)
{
    return left_out(uri, err);
}

needle_status needle__remote_put(needle_store *store, const char *uri, needle__bytes data,
                                 needle__put_mode mode, const needle__identity *match,
                                 const needle__control *control, needle_error *err)
{
    return left_out(uri, err);
}

needle_status needle__remote_remove(needle_store *store, const char *uri, const needle__control *control,
                                    needle_error *err)
{
    return left_out(uri, err);
}

needle_status needle__remote_list(needle_store *store, const char *uri, needle__list_fn visit, void *context,
                                  const needle__control *control, needle_error *err)
{
    return left_out(uri, err);
}

needle_status needle__bucket_policy_read(needle_store *store, const char *uri, needle__bucket_policy *out,
                                         const needle__control *control, needle_error *err)
{
    *out = (needle__bucket_policy){.google = uri[0] == 'g'};
    (void)left_out(uri, &out->refusal);
    return NEEDLE_OK;
}

needle_status needle__multipart_open(needle_store *store, const char *uri, const needle__control *control,
                                     needle__multipart **out, needle_error *err)
{
    return left_out(uri, err);
}

void needle__multipart_cache(needle__multipart *upload)
{
    (void)upload;
}

needle_status needle__multipart_write(needle__multipart *upload, const void *data, size_t size,
                                      needle_error *err)
{
    return left_out("upload", err);
}

needle_status needle__multipart_commit(needle__multipart *upload, needle__identity *identity,
                                       needle_error *err)
{
    return left_out("upload", err);
}

void needle__multipart_close(needle__multipart *upload)
{
}

void needle__session_close(needle__session *session)
{
}

needle_status needle__store_cache_object(needle_store *store, const char *uri,
                                         const needle__identity *identity, needle__bytes data,
                                         needle_error *err)
{
    return NEEDLE_OK;
}

needle_status needle__store_uncache(needle_store *store, const char *uri, needle_error *err)
{
    return NEEDLE_OK;
}

needle_status needle__http(needle_store *store, const needle__http_request *request, long *status,
                           needle__buf *reply, const needle__control *control, needle_error *err)
{
    return left_out(request->url, err);
}

needle_status needle__store_derive(needle_store *base, const needle__store_grant *grants, size_t count,
                                   needle_store **out, needle_error *err)
{
    return needle__store_use(base, out, err);
}

needle_status needle__store_regrant(needle_store *derived, const needle__store_grant *grants, size_t count,
                                    needle_error *err)
{
    return NEEDLE_OK;
}

/* NOLINTEND(misc-unused-parameters) */
