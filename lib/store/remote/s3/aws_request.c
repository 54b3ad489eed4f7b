#include "store/remote/s3/aws_request.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/remote/s3/endpoints.h"
#include "store/remote/s3/s3.h"
#include "store/remote/s3/sigv4.h"
#include "store/remote/transport/plain_request.h"

static needle_status load_service(needle__session *session, needle__service_state **out, needle_error *err)
{
    pthread_mutex_lock(&session->lock);
    needle_status st = needle__session_service(session, &needle__s3_service, out, err);
    pthread_mutex_unlock(&session->lock);
    return st;
}

/* A signature wants names in lower case, and takes the header Authorization for itself. */
static void sign(void *input, needle__request *request)
{
    needle__buf given = request->headers;
    request->headers = (needle__buf){.failed = given.failed};
    for (size_t at = 0, size; !given.failed && at < given.size; at += size) {
        char *header = (char *)given.data + at;
        size = strlen(header) + 1;
        for (char *letter = header; *letter && *letter != ':'; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        if (strncmp(header, "authorization:", strlen("authorization:")) == 0)
            needle__buf_text(&request->headers, "original-");
        needle__buf_append(&request->headers, header, size);
    }
    needle__buf_release(&given);
    needle__signing_cache signer = {0};
    ((needle__sigv4_input *)input)->time_ms = needle__wall_ms();
    needle__sigv4_sign(&signer, input, request);
    needle__signing_cache_release(&signer);
}

static needle_status send_once(needle__session *session, needle__service_state *service,
                               const needle__http_request *request, needle__access_keys *keys, long *status,
                               needle__buf *reply, const needle__control *control, needle_error *err)
{
    needle_status st = needle__credential_provider_get(&service->provider, &service->settings,
                                                       &session->limits, keys, control, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "a request to %s must be signed", request->aws_service);
    uint8_t digest[NEEDLE__SHA256_SIZE];
    char payload[2 * sizeof digest + 1];
    needle__sha256(request->body.next, request->body.left, digest);
    needle__hex(digest, sizeof digest, payload);
    needle__sigv4_input signing = {.credentials = &keys->secrets,
                                   .dialect = &needle__sigv4_aws,
                                   .region = request->aws_region ? request->aws_region
                                                                 : service->settings.address.region,
                                   .service = request->aws_service,
                                   .payload = payload,
                                   .encodes_path_again = true};
    needle__plain_request plain = {.request = *request,
                                   .limits = &session->limits,
                                   .sign = sign,
                                   .signer = &signing,
                                   .ca_file = service->settings.s3.ca_file};
    return needle__plain_request_send(&plain, status, reply, control, err);
}

static bool holds(const needle__buf *reply, size_t start, const char *text)
{
    return text[0] && reply->size > start &&
           memmem(reply->data + start, reply->size - start, text, strlen(text));
}

needle_status needle__aws_request_send(needle__session *session, const needle__http_request *request,
                                       long *status, needle__buf *reply, const needle__control *control,
                                       needle_error *err)
{
    needle__service_state *service;
    NEEDLE__TRY(load_service(session, &service, err));
    needle__access_keys *keys = needle__calloc(1, sizeof *keys);
    if (!keys)
        return needle__no_memory(err);
    size_t start = reply->size;
    needle_status st = send_once(session, service, request, keys, status, reply, control, err);
    if (st == NEEDLE_OK && (*status == 400 || *status == 403) && holds(reply, start, "xpired")) {
        needle__credential_provider_expire(&service->provider, keys->version);
        reply->size = start;
        st = send_once(session, service, request, keys, status, reply, control, err);
    }
    /* AWS answers a wrong signature by quoting the request, with its session token. */
    if (st == NEEDLE_OK && *status >= 400 && holds(reply, start, keys->secrets.session_token))
        reply->size = start;
    if (st == NEEDLE_OK && request->aws_origin)
        needle__buf_text(request->aws_origin, keys->origin);
    explicit_bzero(keys, sizeof *keys);
    free(keys);
    return st;
}

needle_status needle__aws_service_url(needle_store *store, const char *name, const char *region,
                                      needle__buf *out, needle_error *err)
{
    needle__session *session;
    needle__service_state *service;
    NEEDLE__TRY(needle__session_of(store, &session, err));
    NEEDLE__TRY(load_service(session, &service, err));
    return needle__aws_endpoint(&service->settings, name, region, out, NULL, err);
}
