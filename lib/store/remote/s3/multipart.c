/* Uploads an object to S3 or GCS. An object that fits the buffer is sent in a single PUT. A larger object
 * becomes a multipart upload, which sends a few parts at once. An upload that does not complete is
 * aborted, since its parts would otherwise be stored forever. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/temporary.h"
#include "store/local/local.h"
#include "store/remote/s3/protocol.h"
#include "store/remote/transport/xml.h"
#include "store/uri.h"

enum {
    FIRST_PART_SIZE = 5 << 20, /* the least allowed */
    PARTS_PER_DOUBLING = 1000, /* so 10,000 parts hold the 5 TiB that an object may have */
    MOST_PARTS = 10000,
    PARTS_AT_ONCE = 4,
    REPLY_LIMIT = 1 << 20,
    ABORT_TIMEOUT_MS = 10000
};

typedef struct {
    needle__client client;
    char *uri;
    char mark[33];     /* stored with the object, to tell ours from another's */
    needle__buf query; /* "uploadId=..."; empty unless an upload is open on the store */
    needle__buf pending, reply;
    needle__buf parts; /* the body of the request that completes it */
    size_t part_count;
    uint64_t size;
    needle__identity identity;
    bool failed;
    /* Chunks are cached under the object's tag, which comes last. Until then a nameless file has what was
     * sent. */
    bool caching;
    int copy; /* -1: none */
} multipart;

typedef struct {
    needle__api_call call;
    needle__buf query;
    char etag[sizeof((needle__reply *)0)->part_etag];
} part;

static void multipart_cache(void *state)
{
    multipart *upload = state;
    upload->caching = upload->client.session->disk_cache.folder != NULL;
}

/* A failure here only costs later reads. */
static void copy_pending(multipart *upload)
{
    const needle__disk_cache *cache = &upload->client.session->disk_cache;
    upload->caching &= upload->size <= cache->capacity / 2;
    if (upload->caching && upload->copy < 0)
        upload->caching = needle__temporary_open(cache->folder, &upload->copy, NULL) == NEEDLE_OK;
    if (upload->caching)
        upload->caching = needle__write_all(upload->copy, upload->pending.data, upload->pending.size);
}

static void fill_cache(multipart *upload)
{
    bool copied = upload->copy >= 0;
    void *data =
        copied ? mmap(NULL, upload->size, PROT_READ, MAP_PRIVATE, upload->copy, 0) : upload->pending.data;
    if (data == MAP_FAILED)
        return;
    needle__store_cache_object(upload->client.store, upload->uri, &upload->identity,
                               (needle__bytes){data, upload->size}, NULL);
    if (copied)
        munmap(data, upload->size);
}

static needle_status post(multipart *upload, needle__api_call *call, needle_error *err)
{
    upload->reply.size = 0;
    call->transfer =
        (needle__transfer){.uri = upload->uri, .sink = &upload->reply, .sink_limit = REPLY_LIMIT};
    call->method = "POST";
    call->context = upload;
    return needle__client_call(&upload->client, call, err);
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

static size_t part_size(const multipart *upload)
{
    return (size_t)FIRST_PART_SIZE << upload->part_count / PARTS_PER_DOUBLING;
}

static needle_status send_pending(multipart *upload, needle_error *err)
{
    if (upload->part_count >= MOST_PARTS)
        return needle__fail(err, NEEDLE_ELIMIT, "%s: is larger than the store allows", upload->uri);
    if (upload->query.size == 0)
        NEEDLE__TRY(start(upload, err));
    part parts[PARTS_AT_ONCE] = {0};
    size_t count = 0;
    needle_status st = NEEDLE_OK;
    for (size_t at = 0, size; at < upload->pending.size; at += size, count++) {
        part *p = &parts[count];
        size = NEEDLE__MIN(upload->pending.size - at, part_size(upload));
        if (!needle__buf_printf(&p->query, "partNumber=%zu&%s", upload->part_count + count + 1,
                                needle__buf_string(&upload->query)))
            st = needle__no_memory(err);
        p->call = (needle__api_call){.transfer.uri = upload->uri,
                                     .method = "PUT",
                                     .query = needle__buf_string(&p->query),
                                     .body = {upload->pending.data + at, size},
                                     .accept = accept_part};
    }
    if (st == NEEDLE_OK)
        st = needle__client_run(&upload->client, &parts[0].call, count, sizeof parts[0], NULL, err);
    for (size_t i = 0; i < count; i++) {
        needle__buf_printf(&upload->parts, "<Part><PartNumber>%zu</PartNumber><ETag>", ++upload->part_count);
        needle__xml_escape(&upload->parts, parts[i].etag);
        needle__buf_text(&upload->parts, "</ETag></Part>");
        needle__buf_release(&parts[i].query);
    }
    copy_pending(upload);
    upload->pending.size = 0;
    return st;
}

static needle_status require_sound(const multipart *upload, needle_error *err)
{
    return upload->failed ? needle__fail(err, NEEDLE_EIO, "%s: an earlier write failed", upload->uri)
                          : NEEDLE_OK;
}

static needle_status multipart_write(void *state, const void *data, size_t size, needle_error *err)
{
    multipart *upload = state;
    NEEDLE__TRY(require_sound(upload, err));
    upload->failed = true;
    for (size_t at = 0, taken; at < size; at += taken) {
        if (upload->pending.size == PARTS_AT_ONCE * part_size(upload))
            NEEDLE__TRY(send_pending(upload, err));
        taken = NEEDLE__MIN(size - at, PARTS_AT_ONCE * part_size(upload) - upload->pending.size);
        if (!needle__buf_append(&upload->pending, (const char *)data + at, taken))
            return needle__no_memory(err);
    }
    upload->size += size;
    upload->failed = false;
    return NEEDLE_OK;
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
    needle__reply_identity(reply, call->service->has_generations, &upload->identity);
    upload->identity.size = upload->size;
    if (!call->service->has_generations)
        needle__etag_normalize(etag, upload->identity.tag);
    return NEEDLE_OK;
}

/* Asks the store which version it holds, and makes sure that it is ours. */
static needle_status confirm(multipart *upload, needle_error *err)
{
    needle__reply reply;
    NEEDLE__TRY(needle__client_head(&upload->client, upload->uri, &upload->identity, &reply, err));
    if (strcmp(reply.upload_mark, upload->mark) != 0)
        return needle__fail(err, NEEDLE_EIO, "%s: the store does not hold the object just uploaded",
                            upload->uri);
    return NEEDLE_OK;
}

static needle_status complete(multipart *upload, needle_error *err)
{
    NEEDLE__TRY(send_pending(upload, err));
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
                       !needle__tag_is_generation(upload->identity.tag)))
        st = confirm(upload, err);
    if (st == NEEDLE_OK)
        upload->query.size = 0;
    return st;
}

static needle_status multipart_commit(void *state, needle__identity *identity, needle_error *err)
{
    multipart *upload = state;
    NEEDLE__TRY(require_sound(upload, err));
    needle_status st = upload->query.size > 0
                           ? complete(upload, err)
                           : needle__client_put(&upload->client, upload->uri,
                                                needle__buf_bytes(&upload->pending), &upload->identity, err);
    upload->failed = st != NEEDLE_OK;
    if (st == NEEDLE_OK && upload->caching)
        fill_cache(upload);
    if (st == NEEDLE_OK && identity)
        *identity = upload->identity;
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
    const needle__control *callers = upload->client.control;
    needle__control own;
    needle_error err;
    needle__api_call call = {.transfer.uri = upload->uri,
                             .method = "DELETE",
                             .query = needle__buf_string(&upload->query),
                             .accept = accept_abort};
    needle__control_init(&own, NULL, ABORT_TIMEOUT_MS, NULL);
    upload->client.control = &own;
    if (needle__client_call(&upload->client, &call, &err) != NEEDLE_OK)
        needle__control_log(callers, NEEDLE_LOG_WARNING, "an unfinished upload keeps its parts: %s",
                            err.message);
    upload->client.control = callers;
}

static void multipart_close(void *state)
{
    multipart *upload = state;
    if (!upload)
        return;
    /* Without its id, the request would delete the object. */
    if (upload->query.size > 0 && !upload->query.failed)
        abort_upload(upload);
    if (upload->copy >= 0)
        close(upload->copy);
    needle__client_close(&upload->client);
    needle_store_close(upload->client.store);
    needle__buf *buffers[] = {&upload->query, &upload->pending, &upload->reply, &upload->parts};
    for (size_t i = 0; i < NEEDLE__COUNT(buffers); i++)
        needle__buf_release(buffers[i]);
    free(upload->uri);
    free(upload);
}

needle_status needle__s3_upload_open(needle_store *store, const char *uri, needle__upload *out,
                                     needle_error *err)
{
    static const needle__upload_steps steps = {multipart_cache, multipart_write, multipart_commit,
                                               multipart_close};
    multipart *upload = needle__calloc(1, sizeof *upload);
    if (!upload)
        return needle__no_memory(err);
    upload->copy = -1;
    out->steps = &steps;
    out->state = upload;
    NEEDLE__TRY(needle__store_use(store, &store, err));
    NEEDLE__TRY(needle__client_open(&upload->client, store, out->control, err));
    upload->uri = needle__strdup(uri);
    return upload->uri ? NEEDLE_OK : needle__no_memory(err);
}
