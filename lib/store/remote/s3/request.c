/* Addressing and signing a request of S3's protocol. */
#include "base/system.h"
#include "store/remote/s3/object_url.h"
#include "store/remote/s3/protocol.h"

needle_status needle__s3_start_request(const needle__api_call *call, const char *mark_header,
                                       needle__request *request, needle_error *err)
{
    NEEDLE__TRY(
        needle__object_url(&call->client->address, call->transfer.uri, call->of_bucket, &request->url, err));
    if (call->query)
        needle__buf_printf(&request->url, "?%s", call->query);
    if (strcmp(request->method, "PUT") != 0 && strcmp(request->method, "POST") != 0)
        return NEEDLE_OK;
    needle__checksum sum;
    needle__checksum_compute(NEEDLE__CHECKSUM_MD5, call->body, &sum);
    needle__request_header(request, "content-md5", sum.base64);
    needle__request_header(request, "content-type", "application/octet-stream");
    if (call->upload_mark)
        needle__request_header(request, mark_header, call->upload_mark);
    return NEEDLE_OK;
}

void needle__s3_sign_request(const needle__api_call *call, const needle__sigv4_dialect *dialect,
                             const char *service, needle__request *request)
{
    char hex[2 * NEEDLE__SHA256_SIZE + 1];
    needle__sigv4_input input = {.credentials = &call->client->keys.secrets,
                                 .dialect = dialect,
                                 .region = call->region,
                                 .service = service,
                                 .time_ms = needle__wall_ms() + call->skew_ms,
                                 .payload = NEEDLE__EMPTY_SHA256};
    if (call->body.left > 0 && strncmp(needle__buf_string(&request->url), "https:", 6) == 0) {
        input.payload = "UNSIGNED-PAYLOAD"; /* TLS and the signed MD5 cover it */
    } else if (call->body.left > 0) {
        uint8_t digest[NEEDLE__SHA256_SIZE];
        needle__sha256(call->body.next, call->body.left, digest);
        needle__hex(digest, sizeof digest, hex);
        input.payload = hex;
    }
    needle__sigv4_sign(&call->client->signing_cache, &input, request);
}
