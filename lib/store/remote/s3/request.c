/* Addressing and signing a request of S3's protocol. */
#include "base/system.h"
#include "store/remote/s3/object_url.h"
#include "store/remote/s3/protocol.h"

bool needle__s3_is_directory_bucket(const char *uri)
{
    return strncmp(uri, "s3:", 3) == 0 && needle__bucket_zone(uri).left > 0;
}

/* A directory bucket takes no MD5. On the POSTs of an upload, a checksum header would describe the whole
 * object, so those get none. */
static void add_checksum(const needle__api_call *call, needle__request *request)
{
    needle__checksum sum;
    if (!needle__s3_is_directory_bucket(call->transfer.uri)) {
        needle__checksum_compute(NEEDLE__CHECKSUM_MD5, call->body, &sum);
        needle__request_header(request, "content-md5", sum.base64);
    } else if (strcmp(request->method, "PUT") == 0) {
        needle__checksum_compute(NEEDLE__CHECKSUM_CRC32, call->body, &sum);
        needle__request_header(request, "x-amz-checksum-crc32", sum.base64);
    } else if (call->upload_mark) {
        needle__request_header(request, "x-amz-checksum-algorithm", "CRC32");
    }
}

needle_status needle__s3_start_request(const needle__api_call *call, const char *mark_header,
                                       needle__request *request, needle_error *err)
{
    NEEDLE__TRY(
        needle__object_url(&call->client->address, call->transfer.uri, call->of_bucket, &request->url, err));
    if (call->query)
        needle__buf_printf(&request->url, "?%s", call->query);
    if (strcmp(request->method, "PUT") != 0 && strcmp(request->method, "POST") != 0)
        return NEEDLE_OK;
    add_checksum(call, request);
    needle__request_header(request, "content-type", "application/octet-stream");
    if (call->upload_mark)
        needle__request_header(request, mark_header, call->upload_mark);
    return NEEDLE_OK;
}

void needle__s3_sign_request(const needle__api_call *call, const needle__secrets *secrets,
                             const needle__sigv4_dialect *dialect, const char *service,
                             needle__request *request)
{
    char hex[2 * NEEDLE__SHA256_SIZE + 1];
    needle__sigv4_input input = {.credentials = secrets,
                                 .dialect = dialect,
                                 .region = call->region,
                                 .service = service,
                                 .time_ms = needle__wall_ms() + call->skew_ms,
                                 .payload = NEEDLE__EMPTY_SHA256};
    if (call->body.left > 0 && strcmp(request->method, "PUT") == 0 &&
        strncmp(needle__buf_string(&request->url), "https:", 6) == 0) {
        input.payload = "UNSIGNED-PAYLOAD"; /* TLS and the signed checksum cover it */
    } else if (call->body.left > 0) {
        uint8_t digest[NEEDLE__SHA256_SIZE];
        needle__sha256(call->body.next, call->body.left, digest);
        needle__hex(digest, sizeof digest, hex);
        input.payload = hex;
    }
    needle__sigv4_sign(&call->client->signing_cache, &input, request);
}

static needle_status accept_any(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                                needle_error *err)
{
    (void)error_body;
    (void)err;
    needle__service_address_set_region(call->context, reply->region, NULL);
    return NEEDLE_OK;
}

/* HeadBucket names the region in any reply, even in a refusal. Another call of the wave may have asked
 * already. */
void needle__s3_find_region(const needle__api_call *outer, needle__service_address *out)
{
    needle__session *session = outer->client->session;
    if (strcmp(outer->code, "IllegalLocationConstraintException") != 0)
        return;
    pthread_mutex_lock(&session->lock);
    const needle__bucket_correction *known = needle__session_correction(session, outer->transfer.uri, false);
    if (known && strcmp(known->region, outer->region) != 0)
        memcpy(out->region, known->region, sizeof out->region);
    pthread_mutex_unlock(&session->lock);
    if (out->region[0])
        return;

    needle__client client;
    needle_error ignored;
    needle__api_call call = {.transfer.uri = outer->transfer.uri,
                             .method = "HEAD",
                             .of_bucket = true,
                             .accept = accept_any,
                             .context = out};
    if (needle__client_open(&client, outer->client->store, outer->client->control, &ignored) == NEEDLE_OK)
        needle__client_call(&client, &call, &ignored);
    needle__client_close(&client);
}
