/* The multipart uploads of S3 and GCS. An upload that does not complete is aborted, since its parts would
 * otherwise be stored forever. */
#include "base/memory.h"
#include "base/system.h"
#include "store/remote/client/part_upload.h"
#include "store/remote/s3/protocol.h"
#include "store/remote/transport/xml.h"
#include "store/uri.h"

enum {
    FIRST_PART_SIZE = 5 << 20, /* the least allowed */
    PARTS_PER_DOUBLING = 1000, /* so 10,000 parts hold the 5 TiB that an object may have */
    MOST_PARTS = 10000,
    REPLY_LIMIT = 1 << 20,
    ABORT_TIMEOUT_MS = 10000
};

typedef struct {
    needle__part_upload base;
    char mark[33];          /* stored with the object, to tell ours from another's */
    needle__buf query;      /* "uploadId=..."; empty unless an upload is open on the store */
    size_t fixed_part_size; /* or 0 */
    needle__buf reply;
    needle__buf parts; /* the body of the request that completes it */
} multipart;

typedef struct {
    needle__api_call call;
    needle__buf query;
    char etag[sizeof((needle__reply *)0)->part_etag];
} part;

static needle_status post(multipart *upload, needle__api_call *call, needle_error *err)
{
    upload->reply.size = 0;
    call->transfer =
        (needle__transfer){.uri = upload->base.uri, .sink = &upload->reply, .sink_limit = REPLY_LIMIT};
    call->method = "POST";
    call->context = upload;
    return needle__client_call(&upload->base.client, call, err);
}

static needle_status accept_start(needle__api_call *call, const needle__reply *reply,
                                  needle__bytes error_body, needle_error *err)
{
    multipart *upload = call->context;
    char id[2048];
    if (reply->status != 200)
        return needle__api_call_refused(call, reply, error_body, err);
    needle__xml_field field = {"InitiateMultipartUploadResult/UploadId", id, sizeof id};
    needle_status st = needle__xml_pick(needle__buf_bytes(&upload->reply), &field, 1);
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    if (st != NEEDLE_OK || !id[0])
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the store gave no id for the upload");
    needle__buf_text(&upload->query, "uploadId=");
    needle__uri_encode(&upload->query, id, strlen(id), "");
    return needle__buf_status(&upload->query, err);
}

static needle_status start(multipart *upload, needle_error *err)
{
    uint8_t unique[16];
    NEEDLE__TRY(needle__random(unique, sizeof unique, err));
    needle__hex(unique, sizeof unique, upload->mark);
    needle__buf_text(&upload->parts, "<CompleteMultipartUpload>");
    return post(upload,
                &(needle__api_call){.query = "uploads=", .upload_mark = upload->mark, .accept = accept_start},
                err);
}

static needle_status accept_part(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                                 needle_error *err)
{
    if (reply->status != 200)
        return needle__api_call_refused(call, reply, error_body, err);
    if (!reply->part_etag[0])
        return needle__fail(err, NEEDLE_EIO, "the store gave no ETag for a part of the upload");
    memcpy(((part *)call)->etag, reply->part_etag, sizeof reply->part_etag);
    return NEEDLE_OK;
}

/* R2 demands that all parts but the last are equal. */
size_t needle__s3_part_size(const needle__service_address *address, size_t fixed, size_t sent)
{
    if (fixed)
        return fixed;
    bool is_r2 = strcasestr(address->endpoint, ".r2.cloudflarestorage.com") != NULL;
    return (size_t)FIRST_PART_SIZE << (is_r2 ? 0 : sent / PARTS_PER_DOUBLING);
}

/* The client has no address before its first call, but then the address makes no difference. */
static size_t part_size(const needle__part_upload *upload)
{
    return needle__s3_part_size(&upload->client.address, ((const multipart *)upload)->fixed_part_size,
                                upload->part_count);
}

static needle_status send_parts(needle__part_upload *base, const needle__bytes *bodies, size_t count,
                                needle_error *err)
{
    multipart *upload = (multipart *)base;
    if (upload->query.size == 0)
        NEEDLE__TRY(start(upload, err));
    part parts[NEEDLE__PARTS_AT_ONCE] = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; i < count; i++) {
        part *p = &parts[i];
        if (!needle__buf_printf(&p->query, "partNumber=%zu&%s", base->part_count + i + 1,
                                needle__buf_string(&upload->query)))
            st = needle__no_memory(err);
        p->call = (needle__api_call){.transfer.uri = base->uri,
                                     .method = "PUT",
                                     .query = needle__buf_string(&p->query),
                                     .body = bodies[i],
                                     .accept = accept_part};
    }
    if (st == NEEDLE_OK)
        st = needle__client_run(&base->client, &parts[0].call, count, sizeof parts[0], NULL, err);
    for (size_t i = 0; i < count; i++) {
        needle__buf_printf(&upload->parts, "<Part><PartNumber>%zu</PartNumber><ETag>",
                           base->part_count + i + 1);
        needle__xml_escape(&upload->parts, parts[i].etag);
        needle__buf_text(&upload->parts, "</ETag>");
        if (needle__s3_is_directory_bucket(base->uri)) {
            needle__checksum sum;
            needle__checksum_compute(NEEDLE__CHECKSUM_CRC32, bodies[i], &sum);
            needle__buf_printf(&upload->parts, "<ChecksumCRC32>%s</ChecksumCRC32>", sum.base64);
        }
        needle__buf_text(&upload->parts, "</Part>");
        needle__buf_release(&parts[i].query);
    }
    return st;
}

/* The store sends 200 before it starts to join the parts, so only the body tells how that went. */
static needle_status accept_completion(needle__api_call *call, const needle__reply *reply,
                                       needle__bytes error_body, needle_error *err)
{
    multipart *upload = call->context;
    needle__bytes body = needle__buf_bytes(&upload->reply);
    char etag[256];
    if (reply->status != 200)
        return needle__api_call_refused(call, reply, error_body, err);
    needle__xml_field field = {"CompleteMultipartUploadResult/ETag", etag, sizeof etag};
    if (needle__xml_pick(body, &field, 1) != NEEDLE_OK || !etag[0])
        return needle__api_call_refused(call, reply, body, err);
    needle__reply_identity(reply, call->service->has_generations, &upload->base.identity);
    upload->base.identity.size = upload->base.size;
    if (!call->service->has_generations)
        needle__etag_normalize(etag, upload->base.identity.tag);
    return NEEDLE_OK;
}

/* Asks the store which version it holds, and makes sure that it is ours. */
static needle_status confirm(multipart *upload, needle_error *err)
{
    needle__reply reply;
    NEEDLE__TRY(
        needle__client_head(&upload->base.client, upload->base.uri, &upload->base.identity, &reply, err));
    if (strcmp(reply.upload_mark, upload->mark) != 0)
        return needle__fail(err, NEEDLE_EIO, "%s: the store does not hold the object just uploaded",
                            upload->base.uri);
    return NEEDLE_OK;
}

static needle_status complete(needle__part_upload *base, needle_error *err)
{
    multipart *upload = (multipart *)base;
    needle__buf_text(&upload->parts, "</CompleteMultipartUpload>");
    NEEDLE__TRY(needle__buf_status(&upload->parts, err));
    needle__api_call call = {.query = needle__buf_string(&upload->query),
                             .body = needle__buf_bytes(&upload->parts),
                             .patient = true,
                             .accept = accept_completion};
    needle_status st = post(upload, &call, err);
    bool maybe_done =
        st == NEEDLE_ENOTFOUND && needle__api_call_in_doubt(&call); /* by an attempt left unanswered */
    if (maybe_done || (st == NEEDLE_OK && call.service->has_generations &&
                       !needle__tag_is_generation(upload->base.identity.tag)))
        st = confirm(upload, err);
    if (st == NEEDLE_OK)
        upload->query.size = 0;
    return st;
}

static needle_status accept_abort(needle__api_call *call, const needle__reply *reply,
                                  needle__bytes error_body, needle_error *err)
{
    return reply->status / 100 == 2 || reply->status == 404
               ? NEEDLE_OK
               : needle__api_call_refused(call, reply, error_body, err);
}

/* It has a deadline of its own, because the caller's may be why it is aborted. */
static void abort_upload(multipart *upload)
{
    const needle__control *callers = upload->base.client.control;
    needle__control own;
    needle_error err;
    needle__api_call call = {.transfer.uri = upload->base.uri,
                             .method = "DELETE",
                             .query = needle__buf_string(&upload->query),
                             .accept = accept_abort};
    needle__control_init(&own, NULL, ABORT_TIMEOUT_MS, NULL);
    upload->base.client.control = &own;
    if (needle__client_call(&upload->base.client, &call, &err) != NEEDLE_OK)
        needle__control_log(callers, NEEDLE_LOG_WARNING, "an unfinished upload keeps its parts: %s",
                            err.message);
    upload->base.client.control = callers;
}

static void release(needle__part_upload *base)
{
    multipart *upload = (multipart *)base;
    /* Without its id, the request would delete the object. */
    if (upload->query.size > 0 && !upload->query.failed)
        abort_upload(upload);
    needle__buf_release(&upload->query);
    needle__buf_release(&upload->reply);
    needle__buf_release(&upload->parts);
}

needle_status needle__s3_upload_open(needle_store *store, const char *uri, needle__upload *out,
                                     needle_error *err)
{
    static const needle__part_protocol protocol = {sizeof(multipart), MOST_PARTS, part_size,
                                                   send_parts,        complete,   release};
    NEEDLE__TRY(needle__part_upload_open(&protocol, store, uri, out, err));
    multipart *upload = out->state;
    needle__session *session = upload->base.client.session;
    needle__service_state *service;
    pthread_mutex_lock(&session->lock);
    needle_status st = needle__session_service(session, needle__service_of(uri), &service, err);
    pthread_mutex_unlock(&session->lock);
    if (st == NEEDLE_OK)
        upload->fixed_part_size = service->settings.s3.part_bytes;
    return st;
}
