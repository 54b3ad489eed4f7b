#include "store/remote/s3/sts.h"

#include "base/memory.h"
#include "base/system.h"
#include "store/remote/client/oauth.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/s3/endpoints.h"
#include "store/remote/s3/sigv4.h"
#include "store/remote/transport/plain_request.h"
#include "store/remote/transport/xml.h"

/* STS reports these with status 400. */
static bool is_transient(long status, needle__bytes error_body)
{
    char code[64] = "";
    if (status != 200)
        needle__xml_pick(error_body, &(needle__xml_field){"Error/Code", code, sizeof code}, 1);
    return strstr(code, "Throttl") || strcmp(code, "RequestLimitExceeded") == 0 ||
           strcmp(code, "IDPCommunicationError") == 0;
}

static const char *remedy_for(const char *code, const needle__aws_role *role)
{
    static const struct {
        const char *code, *remedy;
    } remedies[] = {
        {"AccessDenied", "check the role's trust policy"},
        {"InvalidIdentityToken", "check the token file and the role's identity provider"},
        {"IDPRejectedClaim", "check the token file and the role's identity provider"},
        {"InvalidClientTokenId", "check the keys of the role's source"},
        {"SignatureDoesNotMatch", "check the keys of the role's source, and this machine's clock"},
        {"RegionDisabled", "activate STS in the region, or choose another"},
    };
    if (strstr(code, "ExpiredToken"))
        return role->token_file ? "renew the token file" : "renew the keys of the role's source";
    for (size_t i = 0; i < NEEDLE__COUNT(remedies); i++) {
        if (strstr(code, remedies[i].code))
            return remedies[i].remedy;
    }
    return "check the role's settings";
}

static needle_status read_reply(const needle__aws_role *role, long status, needle__bytes reply,
                                needle__access_keys *out, needle_error *err)
{
    needle__secrets *c = &out->secrets;
    char expiration[64], code[64];
    const needle__xml_field fields[] = {
        {"Credentials/AccessKeyId", c->access_key, sizeof c->access_key},
        {"Credentials/SecretAccessKey", c->secret_key, sizeof c->secret_key},
        {"Credentials/SessionToken", c->session_token, sizeof c->session_token},
        {"Credentials/Expiration", expiration, sizeof expiration},
        {"Error/Code", code, sizeof code},
    };
    needle_status st = needle__xml_pick(reply, fields, NEEDLE__COUNT(fields));
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    if (status != 200)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "STS refused %s (HTTP %ld %s); %s", role->arn, status,
                            code, remedy_for(code, role));
    if (st != NEEDLE_OK || !c->access_key[0] || !c->secret_key[0] || !c->session_token[0])
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the reply of STS holds no credentials");
    c->bearer_token[0] = '\0';
    c->expires_ms = needle__parse_iso_time(expiration);
    return NEEDLE_OK;
}

static void sign(void *input, needle__request *request)
{
    needle__signing_cache signer = {0};
    needle__sigv4_sign(&signer, input, request);
    needle__signing_cache_release(&signer);
}

static needle_status call(const needle__key_search *s, const needle__aws_role *role, const needle__buf *form,
                          needle__access_keys *keys, needle_error *err)
{
    static const char *const headers[] = {"content-type: application/x-www-form-urlencoded"};
    uint8_t digest[NEEDLE__SHA256_SIZE];
    char payload[2 * sizeof digest + 1];
    NEEDLE__TRY(needle__buf_status(form, err));
    needle__sha256(form->data, form->size, digest);
    needle__hex(digest, sizeof digest, payload);
    needle__sigv4_input signing = {
        &keys->secrets, &needle__sigv4_aws, NULL, "sts", needle__wall_ms(), payload, true};

    needle__buf url = {0}, reply = {0};
    needle_status st = needle__aws_endpoint(s->settings, "sts", NULL, &url, &signing.region, err);
    if (st == NEEDLE_OK && !needle__buf_byte(&url, '/'))
        st = needle__no_memory(err);
    needle__plain_request plain = {.request = {"POST", needle__buf_string(&url), headers, 1,
                                               needle__buf_bytes(form),
                                               .reply_limit = NEEDLE__SECRET_TEXT_LIMIT},
                                   .limits = s->limits,
                                   .sign = role->token_file ? NULL : sign,
                                   .signer = &signing,
                                   .is_transient = is_transient,
                                   .ca_file = s->settings->s3.ca_file};
    long status;
    if (st == NEEDLE_OK)
        st = needle__plain_request_send(&plain, &status, &reply, s->control, err);
    if (st == NEEDLE_OK)
        st = read_reply(role, status, needle__buf_bytes(&reply), keys, err);
    needle__buf_release(&url);
    needle__secret_release(&reply);
    return st;
}

needle_status needle__aws_role_assume(const needle__key_search *search, const needle__aws_role *role,
                                      needle__access_keys *keys, needle_error *err)
{
    needle__buf form = {0}, token = {0};
    needle_status st = role->token_file ? needle__secret_file_read(role->token_file, &token, err) : NEEDLE_OK;
    needle__form_add(&form, "Action", role->token_file ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    needle__form_add(&form, "Version", "2011-06-15");
    needle__form_add(&form, "RoleArn", role->arn);
    needle__form_add(&form, "RoleSessionName", role->session_name ? role->session_name : "needle");
    needle__form_add(&form, "ExternalId", role->external_id);
    needle__form_add(&form, "DurationSeconds", role->duration_seconds);
    if (role->token_file)
        needle__form_add(&form, "WebIdentityToken", needle__buf_string(&token));
    if (st == NEEDLE_OK)
        st = call(search, role, &form, keys, err);
    needle__secret_release(&form);
    needle__secret_release(&token);
    return st;
}
