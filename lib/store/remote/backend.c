/* The table of the remote backend, and the other functions that the rest of the library calls here. The
 * client carries out what all services do alike, and the rest is passed to the service of the URI. */
#include "store/remote/client/api_call.h"
#include "store/remote/client/operations.h"
#include "store/remote/s3/aws_request.h"
#include "store/remote/transport/plain_request.h"

static needle_status list_objects(needle_store *store, const char *uri, const char *after,
                                  needle__list_fn visit, void *context, const needle__control *control,
                                  needle_error *err)
{
    NEEDLE__TRY(needle__require_bucket(uri, "list files", err));
    return needle__service_of(uri)->list(store, uri, after, visit, context, control, err);
}

static needle_status open_upload(needle_store *store, const char *uri, needle__upload *upload,
                                 needle_error *err)
{
    NEEDLE__TRY(needle__require_bucket(uri, "write", err));
    return needle__service_of(uri)->upload_open(store, uri, upload, err);
}

static void close_store(needle_store *store)
{
    if (store->issuer.close)
        store->issuer.close(store->issuer.context);
    needle__session_close(atomic_load(&store->session));
}

const needle__backend needle__remote_backend = {
    .stat = needle__remote_stat,
    .read = needle__remote_read,
    .get = needle__remote_get,
    .put = needle__remote_put,
    .remove = needle__remote_remove,
    .list = list_objects,
    .upload_open = open_upload,
    .close = close_store,
};

static needle_status read_policy(needle__client *client, const char *uri, needle__bucket_policy *out,
                                 needle_error *err)
{
    const needle__service *service = needle__service_of(uri);
    NEEDLE__TRY(needle__require_bucket(uri, "ask for a bucket's settings", err));
    NEEDLE__TRY(service->read_versioning(client, uri, out, err));
    if (!service->read_soft_delete)
        service = client->address.service; /* an s3:// URI may have led to GCS */
    return service->read_soft_delete ? service->read_soft_delete(client, uri, out, err) : NEEDLE_OK;
}

needle_status needle__bucket_policy_read(needle_store *store, const char *uri, needle__bucket_policy *out,
                                         const needle__control *control, needle_error *err)
{
    needle__client client;
    *out = (needle__bucket_policy){.has_soft_delete = needle__service_of(uri)->read_soft_delete != NULL};
    needle_status st = needle__client_open(&client, store, control, &out->refusal);
    if (st == NEEDLE_OK)
        st = read_policy(&client, uri, out, &out->refusal);
    needle__client_close(&client);
    return st == NEEDLE_ENOMEM ? needle__no_memory(err) : NEEDLE_OK;
}

bool needle__bucket_limits_overwrites(const char *uri)
{
    return !needle__uri_is_local(uri) && needle__service_of(uri)->limits_overwrites;
}

needle_status needle__http(needle_store *store, const needle__http_request *request, long *status,
                           needle__buf *reply, const needle__control *control, needle_error *err)
{
    needle__session *session;
    NEEDLE__TRY(needle__session_of(store, &session, err));
    if (request->aws_service)
        return needle__aws_request_send(session, request, status, reply, control, err);
    return needle__plain_request_send(
        &(needle__plain_request){.request = *request, .limits = &session->limits}, status, reply, control,
        err);
}
