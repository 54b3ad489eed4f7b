#include "store/remote/client/api_call.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/counters.h"
#include "base/system.h"
#include "store/uri.h"

static const uint64_t ROUTE_LIFE_NS =
    500000000; /* then keys are asked for again, in case they were renewed */

needle_status needle__client_open(needle__client *client, needle_store *store, const needle__control *control,
                                  needle_error *err)
{
    *client = (needle__client){.store = store, .control = control};
    return needle__session_of(store, &client->session, err);
}

void needle__client_close(needle__client *client)
{
    needle__signing_cache_release(&client->signing_cache);
    needle__buf_release(&client->remote_signature.asked);
    needle__buf_release(&client->remote_signature.url);
    needle__buf_release(&client->remote_signature.headers);
    explicit_bzero(&client->keys, sizeof client->keys);
}

needle__bucket_correction *needle__session_correction(needle__session *session, const char *uri, bool create)
{
    size_t size = needle__uri_bucket_end(uri);
    needle__bucket_correction *correction = session->corrections;
    while (correction && (strncmp(correction->bucket, uri, size) != 0 || correction->bucket[size]))
        correction = correction->next;
    if (correction || !create)
        return correction;
    const char *bucket = needle__arena_copy(&session->arena, uri, size);
    correction = bucket ? needle__arena_alloc(&session->arena, 1, sizeof *correction) : NULL;
    if (correction) {
        *correction = (needle__bucket_correction){.next = session->corrections, .bucket = bucket};
        session->corrections = correction;
    }
    return correction;
}

/* The caller holds the session's lock. */
static needle_status find_address_locked(needle__client *client, const char *uri, needle_error *err)
{
    needle__session *session = client->session;
    NEEDLE__TRY(needle__session_service(session, needle__service_of(uri), &client->service, err));
    client->address = client->service->settings.address;
    client->grant = (needle__grant_in_use){0};
    NEEDLE__TRY(
        needle__grants_apply(client->store, uri, &client->address, &client->keys, &client->grant, err));

    const needle__bucket_correction *correction = needle__session_correction(session, uri, false);
    client->skew_ms = correction ? correction->skew_ms : 0;
    if (correction && correction->region[0])
        memcpy(client->address.region, correction->region, sizeof correction->region);
    if (correction && correction->service)
        client->address.service = correction->service;
    return NEEDLE_OK;
}

static needle_status find_address(needle__client *client, const char *uri, needle_error *err)
{
    pthread_mutex_lock(&client->session->lock);
    needle_status st = find_address_locked(client, uri, err);
    pthread_mutex_unlock(&client->session->lock);
    return st;
}

static needle_status renew_grant_if_due(needle__client *client, const char *uri, needle_error *err)
{
    const needle_store *derived = client->grant.store;
    if (!derived || !derived->issuer.renew || !derived->renew_ms || needle__wall_ms() < derived->renew_ms)
        return NEEDLE_OK;
    NEEDLE__TRY(
        needle__grants_renew(&client->grant, needle__wall_ms() >= derived->expires_ms, client->control, err));
    return find_address(client, uri, err);
}

/* A bucket that anyone may read often lets only its owner list it, so a listing uses keys that are at hand.
 */
static bool wants_signature(const needle__service_settings *settings, const needle__api_call *call)
{
    if (settings->options->anonymous)
        return false;
    bool reads = !call->method || strcmp(call->method, "HEAD") == 0;
    return !settings->anonymous_reads || !reads || (call->of_bucket && settings->key_variables);
}

static needle_status find_keys(needle__client *client, const char *uri, needle_error *err)
{
    needle__service_state *state = client->service;
    const needle__service *service = state->settings.address.service;
    needle_status st = NEEDLE_ENOTFOUND;
    if (service->keys_for)
        st = service->keys_for(&state->settings, uri, &client->keys, err);
    if (st != NEEDLE_ENOTFOUND)
        return st;
    return needle__credential_provider_get(&state->provider, &state->settings, &client->session->limits,
                                           &client->keys, client->control, err);
}

static needle_status route(needle__client *client, const needle__api_call *call, needle_error *err)
{
    uint64_t now = needle__monotonic_ns();
    if (client->uri == call->transfer.uri && call->transfer.sent == 0 &&
        now - client->routed_ns < ROUTE_LIFE_NS)
        return NEEDLE_OK;
    client->uri = NULL;
    NEEDLE__TRY(find_address(client, call->transfer.uri, err));
    NEEDLE__TRY(renew_grant_if_due(client, call->transfer.uri, err));
    bool granted = client->grant.store != NULL;
    needle__service_state *service = client->service;
    client->signs = granted || wants_signature(&service->settings, call);
    if (client->signs && !granted)
        NEEDLE__TRY(find_keys(client, call->transfer.uri, err));
    client->uri = call->transfer.uri;
    client->routed_ns = now;
    return NEEDLE_OK;
}

/* A weak ETag never satisfies If-Match, so a reply is also compared with what was expected. */
void needle__api_call_add_etag_condition(const needle__api_call *call, needle__request *request)
{
    if (call->if_absent)
        needle__request_header(request, "if-none-match", "*");
    else if (call->match && call->match->tag[0] == '"')
        needle__request_header(request, "if-match", call->match->tag);
}

static void add_range(const needle__api_call *call, needle__request *request)
{
    const needle__read *range = call->transfer.range;
    if (range) {
        char text[64];
        snprintf(text, sizeof text, "bytes=%" PRIu64 "-%" PRIu64, range->offset,
                 range->offset + range->size - 1);
        needle__request_header(request, "range", text);
    }
}

/* Notes in the call how this attempt goes out, so that an error reply can be compared with it. */
static needle_status choose_route(needle__api_call *call, needle_error *err)
{
    needle__client *client = call->client;
    NEEDLE__TRY(route(client, call, err));
    call->service = client->address.service;
    call->is_signed = client->signs;
    call->skew_ms = client->skew_ms;
    call->keys_version = client->keys.version;
    call->grant = client->grant;
    memcpy(call->region, client->address.region, sizeof call->region);
    return NEEDLE_OK;
}

/* Sent without its condition, a conditional write would overwrite another writer's object. */
static needle_status require_usable_condition(const needle__api_call *call, needle_error *err)
{
    if (!call->match || !call->method)
        return NEEDLE_OK;
    bool generations = call->service->has_generations;
    if (generations ? needle__tag_is_generation(call->match->tag) : call->match->tag[0] == '"')
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "the store gave no %s, which a conditional write needs",
                        generations ? "generation" : "strong ETag");
}

static needle_status prepare(needle__transfer *transfer, needle__request *request, needle_error *err)
{
    needle__api_call *call = (needle__api_call *)transfer;
    request->method = call->method ? call->method : "GET";
    request->body = call->body;
    request->patient = call->patient;
    if (call->service->has_buckets) {
        NEEDLE__TRY(choose_route(call, err));
        NEEDLE__TRY(require_usable_condition(call, err));
    }
    add_range(call, request);
    return call->service->prepare(call, request, err);
}

static needle_status judge(needle__transfer *transfer, const needle__reply *reply, needle__bytes error_body,
                           needle_error *err)
{
    needle__api_call *call = (needle__api_call *)transfer;
    call->code[0] = '\0';
    return call->accept(call, reply, error_body, err);
}

void needle__client_count(const needle__client *client, needle__traffic *traffic, const needle__traffic *more)
{
    if (!traffic && client->control)
        traffic = client->control->other_traffic;
    if (traffic)
        needle__traffic_add(traffic, more);
}

needle_status needle__client_run(needle__client *client, needle__api_call *first, size_t count, size_t stride,
                                 needle__traffic *traffic, needle_error *err)
{
    for (size_t i = 0; i < count; i++) {
        needle__api_call *call = (needle__api_call *)((char *)first + i * stride);
        call->client = client;
        call->service = needle__service_of(call->transfer.uri);
        call->transfer.prepare = prepare;
        call->transfer.judge = judge;
    }
    client->uri = NULL;
    needle__traffic made = {0};
    needle_status st = needle__transfer_all(&first->transfer, count, stride, &client->session->limits, &made,
                                            client->control, err);
    needle__counter_add(NEEDLE__COUNT_STORE_REQUESTS, made.requests);
    needle__counter_add(NEEDLE__COUNT_STORE_BYTES_RECEIVED, made.bytes);
    for (size_t i = 0; i < count; i++) {
        const needle__api_call *call = (needle__api_call *)((char *)first + i * stride);
        needle__counter_add(NEEDLE__COUNT_STORE_BYTES_SENT, call->body.left * call->transfer.sent);
    }
    needle__client_count(client, traffic, &made);
    return st;
}

needle_status needle__api_call_require_plain(const needle__reply *reply, needle_error *err)
{
    if (!reply->compressed)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EUNSUPPORTED,
        "has a Content-Encoding such as gzip, so it cannot be read by ranges; store it without one");
}

needle_status needle__api_call_verify(const needle__reply *reply, needle__bytes object, needle_error *err)
{
    if (needle__checksum_holds(&reply->checksum, object))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNAVAILABLE, "the bytes received do not match the store's checksum");
}

needle_status needle__require_bucket(const char *uri, const char *action, needle_error *err)
{
    if (needle__service_of(uri)->has_buckets)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "%s: cannot %s over plain HTTP; use a folder, s3://, gs:// or abfss://",
                        needle__uri_show(uri).text, action);
}
