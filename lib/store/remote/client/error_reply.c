/* Interprets the error replies of a store. If a reply shows that the region, the clock or the choice of
 * service was wrong, that is corrected and the call is retried. Any other reply becomes an error that
 * names its cause and the remedy. */
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/remote/client/api_call.h"
#include "store/remote/transport/retry.h"
#include "store/remote/transport/xml.h"

enum { TOLERABLE_SKEW_MS = 4 * 60 * 1000, TELLTALE_SIZE = 12 };

typedef struct {
    needle__api_call *call;
    const needle__reply *reply;
    char message[256], details[256], region[64];
    char said[640]; /* the status, code and message, for errors */
} refusal;

static bool code_is(const refusal *r, const char *code)
{
    return strcmp(r->call->code, code) == 0;
}

static bool quotes(const char *text, const char *secret)
{
    size_t size = strnlen(secret, TELLTALE_SIZE);
    return size > 0 && memmem(text, strlen(text), secret, size);
}

/* Some servers repeat the request in their message, token and all. */
static void describe(refusal *r)
{
    const needle__secrets *c = &r->call->client->keys.secrets;
    const char *code = r->call->code, *text = r->details[0] ? r->details : r->message;
    if (!r->call->service->has_buckets || quotes(text, c->secret_key) || quotes(text, c->session_token) ||
        quotes(text, c->bearer_token) || strstr(text, "sig="))
        text = "";
    int size = (int)strcspn(text, "\n"); /* Azure goes on with the request's id and time */
    snprintf(r->said, sizeof r->said, "HTTP %ld%s%s%s%.*s", r->reply->status, code[0] ? " " : "", code,
             size ? ": " : "", size, text);
}

static int64_t clock_difference(const refusal *r)
{
    int64_t theirs = needle__parse_http_time(r->reply->date);
    return theirs ? theirs - needle__wall_ms() : r->call->skew_ms;
}

/* Fills what `wanted` should change, and says so in `what`; or leaves that empty. */
static void find_correction(const refusal *r, needle__bucket_correction *wanted, char *what, size_t room)
{
    const needle__api_call *call = r->call;
    needle__service_address named = {0};
    int64_t skew = clock_difference(r);
    const needle__service *other = NULL;
    if (call->service->detect_other)
        other = call->service->detect_other(&call->client->address, r->message);
    needle__service_address_set_region(&named, r->reply->region[0] ? r->reply->region : r->region, NULL);
    if (!named.region[0] && call->service->find_region)
        call->service->find_region(call, &named);
    if (named.region[0] && strcmp(named.region, call->region) != 0 && call->service->has_regions) {
        memcpy(wanted->region, named.region, sizeof named.region);
        snprintf(what, room, "the bucket is in region %s, not %s; set AWS_REGION", named.region,
                 call->region);
    } else if (call->is_signed && llabs(skew - call->skew_ms) > TOLERABLE_SKEW_MS) {
        wanted->skew_ms = skew;
        snprintf(what, room, "this machine's clock is %lld s %s the store's; set the clock",
                 llabs(skew) / 1000, skew > 0 ? "behind" : "ahead of");
    } else if (other) {
        wanted->service = other;
        snprintf(what, room, "the endpoint for GCS is an S3 server");
    }
}

static needle_status correct(const refusal *r, needle_error *err)
{
    needle__api_call *call = r->call;
    needle__session *session = call->client->session;
    needle__bucket_correction wanted = {.skew_ms = call->skew_ms};
    char what[256] = "";
    find_correction(r, &wanted, what, sizeof what);
    if (!what[0])
        return NEEDLE_OK;

    pthread_mutex_lock(&session->lock);
    needle__bucket_correction *correction = needle__session_correction(session, call->transfer.uri, true);
    bool news = false;
    if (correction && wanted.region[0]) {
        news = strcmp(correction->region, wanted.region) != 0;
        memcpy(correction->region, wanted.region, sizeof wanted.region);
    } else if (correction && wanted.service) {
        correction->service = wanted.service;
    } else if (correction) {
        news = llabs(correction->skew_ms - wanted.skew_ms) > TOLERABLE_SKEW_MS;
        correction->skew_ms = wanted.skew_ms;
    }
    pthread_mutex_unlock(&session->lock);
    if (!correction)
        return needle__no_memory(err);
    if (news)
        needle__control_log(call->client->control, NEEDLE_LOG_WARNING, "%s: %s to save a round trip",
                            correction->bucket, what);
    call->client->uri = NULL;
    call->transfer.corrected = true;
    return needle__fail(err, NEEDLE_EUNAVAILABLE, "%s (%s)", what, r->said);
}

static bool has_expired(const refusal *r)
{
    return code_is(r, "ExpiredToken") || code_is(r, "TokenRefreshRequired") || code_is(r, "InvalidToken") ||
           code_is(r, "InvalidTokenId") || r->reply->status == 401;
}

static bool is_denial(const refusal *r)
{
    return r->reply->status == 403 || has_expired(r) || code_is(r, "InvalidSecurity") ||
           code_is(r, "AuthorizationHeaderMalformed");
}

static needle_status deny(const refusal *r, needle_error *err)
{
    const needle__api_call *call = r->call;
    const needle_status st = NEEDLE_ESTOREACCESS;
    const char *origin = call->client->keys.origin;
    if (!call->service->has_buckets)
        return needle__fail(
            err, st,
            "the server denies access (%s); has a signed URL expired? An index stores no password or "
            "signature, so list the whole URL in the file that NEEDLE_HTTP_CREDENTIALS_FILE names",
            r->said);
    if (!call->is_signed)
        return needle__fail(
            err, st, "access denied without credentials, or no such object (%s); give credentials", r->said);
    if (code_is(r, "RequestTimeTooSkewed"))
        return needle__fail(err, st, "this machine's clock is too far from the store's (%s); set the clock",
                            r->said);
    if (code_is(r, "AuthorizationHeaderMalformed"))
        return needle__fail(err, st,
                            "the store rejects the region %s or the credentials (%s); set AWS_REGION",
                            call->region, r->said);
    if (has_expired(r))
        return needle__fail(err, st, "the credentials from %s have expired or are not valid (%s); renew them",
                            origin, r->said);
    if (code_is(r, "SignatureDoesNotMatch") || code_is(r, "InvalidAccessKeyId") ||
        code_is(r, "InvalidSecurity"))
        return needle__fail(err, st, "the store rejects the %s key (%s); check the credentials from %s",
                            code_is(r, "SignatureDoesNotMatch") ? "secret" : "access", r->said, origin);
    return needle__fail(
        err, st, "access denied (%s); the credentials from %s lack permission%s", r->said, origin,
        call->method || call->of_bucket ? "" : ", or the object is missing and they may not list the bucket");
}

/* The reply to a HEAD has no body, so there S3 tells of an expired token only by its status. Azure has
 * no code of its own for an expired SAS, and MinIO forgets temporary keys once they have expired. */
static bool may_be_renewed(const refusal *r)
{
    const needle__api_call *call = r->call;
    bool mute = r->reply->status == 400 && call->method && strcmp(call->method, "HEAD") == 0;
    bool vague = code_is(r, "AuthenticationFailed") || code_is(r, "AuthorizationFailure");
    bool forgotten = code_is(r, "InvalidAccessKeyId") && call->client->keys.secrets.session_token[0];
    bool renewable = call->grant.store ? call->grant.store->issuer.renew != NULL : call->keys_version != 0;
    return (has_expired(r) || mute || vague || forgotten) && call->is_signed && renewable &&
           call->transfer.corrections < 2;
}

static needle_status classify(const refusal *r, needle_error *err)
{
    needle__api_call *call = r->call;
    long status = r->reply->status;
    if (may_be_renewed(r)) {
        if (call->grant.store)
            NEEDLE__TRY(needle__grants_renew(&call->grant, true, call->client->control, err));
        else
            needle__credential_provider_expire(&call->client->service->provider, call->keys_version);
        call->transfer.corrected = true;
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the credentials have expired (%s)", r->said);
    }
    if (call->service->explain)
        NEEDLE__TRY(call->service->explain(call, r->reply, r->said, err));
    if (is_denial(r))
        return deny(r, err);
    if (code_is(r, "NoSuchBucket") || code_is(r, "InvalidBucketName"))
        return needle__fail(err, NEEDLE_EIO, "no such bucket (%s); check its name and the endpoint", r->said);
    if (status == 404 || status == 410)
        return needle__fail(err, NEEDLE_ENOTFOUND, "no such object (%s)", r->said);
    if (status == 412)
        return needle__fail(err, NEEDLE_ECONFLICT, "the object has changed (%s)", r->said);
    if (status / 100 == 3)
        return needle__fail(
            err, NEEDLE_EIO,
            "the store redirects (%s), which signed requests do not follow; check the region and "
            "the endpoint",
            r->said);
    if (needle__retry_is_transient(status) || status == 409 || status == 200 ||
        code_is(r, "RequestTimeout") || code_is(r, "BadDigest") || code_is(r, "XAmzContentSHA256Mismatch") ||
        code_is(r, "IncompleteBody"))
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the store answered %s", r->said);
    if (code_is(r, "IllegalLocationConstraintException"))
        return needle__fail(err, NEEDLE_EIO, "the bucket is not in region %s (%s); set AWS_REGION",
                            call->region, r->said);
    if (status == 501)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "the store cannot do this%s (%s)",
                            call->method && (call->match || call->if_absent) ? " conditional write" : "",
                            r->said);
    return needle__fail(err, NEEDLE_EIO, "the store refused the request (%s)", r->said);
}

needle_status needle__api_call_refused(needle__api_call *call, const needle__reply *reply,
                                       needle__bytes error_body, needle_error *err)
{
    refusal r = {.call = call, .reply = reply};
    const needle__xml_field fields[] = {{"Error/Code", call->code, sizeof call->code},
                                        {"Error/Message", r.message, sizeof r.message},
                                        {"Error/Details", r.details, sizeof r.details},
                                        {"Error/Region", r.region, sizeof r.region}};
    if (needle__xml_pick(error_body, fields, NEEDLE__COUNT(fields)) == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    if (!call->code[0])
        snprintf(call->code, sizeof call->code, "%s", reply->error_code);
    describe(&r);
    long status = reply->status;
    call->refusals += (status >= 300 && status < 500) || code_is(&r, "SlowDown");
    if (call->service->has_buckets && (status / 100 == 3 || status == 400 || status == 403))
        NEEDLE__TRY(correct(&r, err));
    return classify(&r, err);
}
