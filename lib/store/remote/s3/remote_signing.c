#include "store/remote/s3/remote_signing.h"

#include "base/system.h"

static const uint64_t SIGNATURE_LIFE_NS = 30000000000; /* S3 accepts one for fifteen minutes */

static bool has_name(const char *header, const char *other)
{
    return strncasecmp(header, other, strcspn(other, ":") + 1) == 0;
}

static bool has_header(const needle__buf *headers, const char *header)
{
    for (size_t at = 0; at < headers->size; at += strlen((const char *)headers->data + at) + 1) {
        if (has_name((const char *)headers->data + at, header))
            return true;
    }
    return false;
}

/* Writes the method, the URL and the headers to sign, each with a NUL. Returns where the headers start. */
static size_t describe(const needle__api_call *call, needle__request *request, needle__buf *out)
{
    needle__buf_printf(out, "%s%c%s%c", request->method, 0, needle__buf_string(&request->url), 0);
    size_t start = out->size;
    for (size_t at = 0, size; at < request->headers.size; at += size) {
        const char *header = (const char *)request->headers.data + at;
        size = strlen(header) + 1;
        if (call->method || !(has_name(header, "range:") || has_name(header, "if-match:")))
            needle__buf_append(out, header, size);
    }
    return start;
}

static needle_status renew_signature(const needle__api_call *call, needle__request *request,
                                     needle_error *err)
{
    needle__client *client = call->client;
    needle__remote_signature *last = &client->remote_signature;
    needle__buf asked = {0};
    size_t start = describe(call, request, &asked);
    if (asked.failed || !asked.data) {
        needle__buf_release(&asked);
        return needle__no_memory(err);
    }
    uint64_t now = needle__monotonic_ns();
    needle_status st = NEEDLE_OK;
    bool reusable = call->transfer.sent == 0 && now - last->signed_ns < SIGNATURE_LIFE_NS &&
                    needle__bytes_compare(needle__buf_bytes(&asked), needle__buf_bytes(&last->asked)) == 0;
    if (!reusable) {
        const needle__grant_issuer *issuer = &client->grant.store->issuer;
        needle__unsigned_request unsigned_request = {request->method,
                                                     call->region,
                                                     needle__buf_string(&request->url),
                                                     {asked.data + start, asked.size - start}};
        last->asked.size = last->url.size = last->headers.size = 0;
        last->signed_ns = now;
        st = issuer->sign(issuer->context, &unsigned_request, &last->url, &last->headers, client->control,
                          err);
        if (st == NEEDLE_OK)
            needle__buf_append(&last->asked, asked.data, asked.size);
    }
    needle__buf_release(&asked);
    return st;
}

needle_status needle__s3_sign_remotely(const needle__api_call *call, needle__request *request,
                                       needle_error *err)
{
    const needle__remote_signature *signature = &call->client->remote_signature;
    NEEDLE__TRY(renew_signature(call, request, err));
    request->url.size = 0;
    needle__buf_append(&request->url, signature->url.data, signature->url.size);
    for (size_t at = 0, size; at < signature->headers.size; at += size) {
        const char *header = (const char *)signature->headers.data + at;
        size = strlen(header) + 1;
        if (!has_header(&request->headers, header))
            needle__buf_append(&request->headers, header, size);
    }
    return NEEDLE_OK;
}
