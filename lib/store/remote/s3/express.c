#include "store/remote/s3/express.h"

#include <inttypes.h>

#include "base/memory.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/s3/protocol.h"
#include "store/remote/transport/xml.h"
#include "store/uri.h"

static const char SESSION_QUERY[] = "session=";

static needle_status read_session(const needle__buf *reply, needle__secrets *out, needle_error *err)
{
    char expiration[64];
    const needle__xml_field fields[] = {
        {"Credentials/AccessKeyId", out->access_key, sizeof out->access_key},
        {"Credentials/SecretAccessKey", out->secret_key, sizeof out->secret_key},
        {"Credentials/SessionToken", out->session_token, sizeof out->session_token},
        {"Credentials/Expiration", expiration, sizeof expiration},
    };
    needle_status st = needle__xml_pick(needle__buf_bytes(reply), fields, NEEDLE__COUNT(fields));
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    if (st != NEEDLE_OK || !out->access_key[0] || !out->secret_key[0] || !out->session_token[0])
        return needle__fail(err, NEEDLE_EIO, "the reply holds no credentials");
    out->expires_ms = needle__parse_iso_time(expiration);
    return NEEDLE_OK;
}

/* It runs inside another call, and so needs a client of its own. */
static needle_status create_session(const needle__api_call *outer, needle__access_keys *out,
                                    needle_error *err)
{
    needle__client client;
    needle__buf reply = {0};
    needle__api_call call = {.transfer.uri = outer->transfer.uri, .query = SESSION_QUERY, .of_bucket = true};
    memset(out, 0, sizeof *out);
    needle_status st = needle__client_open(&client, outer->client->store, outer->client->control, err);
    if (st == NEEDLE_OK)
        st = needle__client_get_document(&client, &call, &reply, err);
    if (st == NEEDLE_OK)
        st = read_session(&reply, &out->secrets, err);
    needle__client_close(&client);
    needle__secret_release(&reply);
    if (st == NEEDLE_ENOTFOUND) /* that would pass for a missing object */
        st = NEEDLE_EIO;
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "s3express:CreateSession");
}

/* A session's name holds the version of the keys that bought it. So when the store says that a session has
 * expired, the renewal of those keys also leads to a new session. */
static needle_status find_session(const needle__api_call *call, needle__access_keys *out, needle_error *err)
{
    needle__client *client = call->client;
    char name[2 * NEEDLE__KEY_SIZE + 64];
    snprintf(name, sizeof name, "%" PRIu64 " %" PRIu64 " %s %.*s", call->keys_version, call->grant.version,
             client->keys.secrets.access_key, (int)needle__uri_bucket_end(call->transfer.uri),
             call->transfer.uri);
    if (needle__credential_provider_recall(&client->service->provider, name, out))
        return NEEDLE_OK;
    NEEDLE__TRY(create_session(call, out, err));
    return needle__credential_provider_remember(&client->service->provider, name, out, err);
}

needle_status needle__s3_express_sign(const needle__api_call *call, needle__request *request,
                                      needle_error *err)
{
    needle__client *client = call->client;
    needle__sigv4_dialect dialect = needle__sigv4_aws;
    if (call->query == SESSION_QUERY || client->service->settings.s3.no_express_sessions) {
        needle__s3_sign_request(call, &client->keys.secrets, &dialect, "s3express", request);
        return NEEDLE_OK;
    }
    needle__access_keys session;
    NEEDLE__TRY(find_session(call, &session, err));
    dialect.token_header = "x-amz-s3session-token";
    needle__s3_sign_request(call, &session.secrets, &dialect, "s3express", request);
    explicit_bzero(session.secrets.secret_key, sizeof session.secrets.secret_key);
    return NEEDLE_OK;
}
