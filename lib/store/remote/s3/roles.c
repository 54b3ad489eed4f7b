#include "store/remote/s3/roles.h"

#include <jansson.h>

#include "base/json_load.h"
#include "base/memory.h"
#include "base/system.h"
#include "store/local/local.h"
#include "store/remote/s3/sigv4.h"
#include "store/remote/transport/plain_request.h"
#include "store/remote/transport/xml.h"
#include "store/uri.h"

enum { REPLY_LIMIT = 1 << 20, PROBE_TIMEOUT_MS = 1000, AGENT_TIMEOUT_MS = 2000, AGENT_ATTEMPTS = 3 };

static void release_secret(needle__buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->size);
    needle__buf_release(buf);
}

static void trim_end(needle__buf *text)
{
    while (text->size > 0 && text->data[text->size - 1] <= ' ')
        text->size--;
}

/* Tokens in files are replaced as they age, so each renewal reads the file again. */
static needle_status append_token_file(const char *path, needle__buf *out, needle_error *err)
{
    needle__identity identity;
    needle_status st = needle__local_get(path, REPLY_LIMIT, out, &identity, err);
    trim_end(out);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_ESTOREACCESS : st;
}

static void append_base_url(needle__buf *url, const char *base)
{
    needle__buf_text(url, base);
    while (url->size > 0 && (url->data[url->size - 1] == '/' || url->data[url->size - 1] <= ' '))
        url->size--;
}

static void add_parameter(needle__buf *form, const char *name, const char *value)
{
    if (value) {
        needle__buf_printf(form, "&%s=", name);
        needle__uri_encode(form, value, strlen(value), "");
    }
}

static needle_status read_sts_reply(long status, needle__bytes reply, needle__access_keys *out,
                                    needle_error *err)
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
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "STS refused (HTTP %ld %s); check the role's trust policy", status, code);
    if (st != NEEDLE_OK || !c->access_key[0] || !c->secret_key[0] || !c->session_token[0])
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the reply of STS holds no credentials");
    c->bearer_token[0] = '\0';
    c->expires_ms = needle__parse_iso_time(expiration);
    return NEEDLE_OK;
}

static void sign_for_sts(void *input, needle__request *request)
{
    needle__signing_cache signer = {0};
    needle__sigv4_sign(&signer, input, request);
    needle__signing_cache_release(&signer);
}

static needle_status call_sts(const needle__key_search *s, const needle__buf *form, bool sign,
                              needle__access_keys *keys, needle_error *err)
{
    static const char *const headers[] = {"content-type: application/x-www-form-urlencoded"};
    needle__buf url = {0}, reply = {0};
    const char *endpoint = needle__env("AWS_ENDPOINT_URL_STS");
    endpoint = endpoint ? endpoint : needle__env("AWS_ENDPOINT_URL");
    if (endpoint)
        append_base_url(&url, endpoint);
    else
        needle__buf_printf(&url, "https://sts.%s.amazonaws.com%s", s->settings->address.region,
                           strncmp(s->settings->address.region, "cn-", 3) == 0 ? ".cn" : "");
    needle__buf_byte(&url, '/');

    uint8_t digest[NEEDLE__SHA256_SIZE];
    char payload[2 * sizeof digest + 1];
    needle__sha256(form->data, form->size, digest);
    needle__hex(digest, sizeof digest, payload);
    needle__sigv4_input signing = {&keys->secrets,
                                   &needle__sigv4_aws,
                                   s->settings->address.region,
                                   "sts",
                                   needle__wall_ms(),
                                   payload,
                                   true};
    needle__plain_request plain = {.request = {"POST", needle__buf_string(&url), headers, 1,
                                               needle__buf_bytes(form), .reply_limit = REPLY_LIMIT},
                                   .limits = s->limits,
                                   .sign = sign ? sign_for_sts : NULL,
                                   .signer = &signing};
    long status;
    needle_status st = url.failed || form->failed
                           ? needle__no_memory(err)
                           : needle__plain_request_send(&plain, &status, &reply, s->control, err);
    if (st == NEEDLE_OK)
        st = read_sts_reply(status, needle__buf_bytes(&reply), keys, err);
    needle__buf_release(&url);
    release_secret(&reply);
    return st;
}

needle_status needle__aws_role_assume(const needle__key_search *search, const needle__aws_role *role,
                                      needle__access_keys *keys, needle_error *err)
{
    needle__buf form = {0}, token = {0};
    needle_status st = role->token_file ? append_token_file(role->token_file, &token, err) : NEEDLE_OK;
    needle__buf_printf(&form, "Action=AssumeRole%s&Version=2011-06-15",
                       role->token_file ? "WithWebIdentity" : "");
    add_parameter(&form, "RoleArn", role->arn);
    add_parameter(&form, "RoleSessionName", role->session_name ? role->session_name : "needle");
    if (role->token_file)
        add_parameter(&form, "WebIdentityToken", needle__buf_string(&token));
    else
        add_parameter(&form, "ExternalId", role->external_id);
    if (st == NEEDLE_OK)
        st = call_sts(search, &form, !role->token_file, keys, err);
    release_secret(&form);
    release_secret(&token);
    return st;
}

/* A service on this machine or its link, which answers at once or not at all. */
typedef struct {
    const needle__key_search *search;
    needle__transport_limits limits;
    needle__buf url, header, reply;
    long status;
} agent;

static agent agent_for(const needle__key_search *search)
{
    agent a = {.search = search, .limits = *search->limits};
    a.limits.connect_timeout_ms = a.limits.stall_timeout_ms = AGENT_TIMEOUT_MS;
    a.limits.max_attempts = AGENT_ATTEMPTS;
    return a;
}

static void release_agent(agent *a)
{
    needle__buf_release(&a->url);
    release_secret(&a->header);
    release_secret(&a->reply);
}

static needle_status ask(agent *a, const char *method, needle_error *err)
{
    const char *header = needle__buf_string(&a->header);
    needle__plain_request plain = {.request = {method, needle__buf_string(&a->url), &header,
                                               header[0] != '\0', .reply_limit = REPLY_LIMIT},
                                   .limits = &a->limits,
                                   .direct = true};
    if (a->url.failed || a->header.failed)
        return needle__no_memory(err);
    a->reply.size = 0;
    return needle__plain_request_send(&plain, &a->status, &a->reply, a->search->control, err);
}

static const char *member(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static needle_status ask_for_keys(agent *a, needle__access_keys *out, needle_error *err)
{
    NEEDLE__TRY(ask(a, "GET", err));
    if (a->status != 200)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its service answered HTTP %ld", a->status);
    json_t *reply;
    NEEDLE__TRY(needle__json_load(a->reply.data, a->reply.size, 0, &reply, NULL, err));
    needle_status st =
        needle__access_keys_set(out, member(reply, "AccessKeyId"), member(reply, "SecretAccessKey"),
                                member(reply, "Token"), NULL, err);
    if (member(reply, "Expiration"))
        out->secrets.expires_ms = needle__parse_iso_time(member(reply, "Expiration"));
    json_decref(reply);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "the reply of its service");
}

/* The agent's token must not cross a network in the clear. */
static bool is_safe_for_token(const char *url)
{
    return strncasecmp(url, "https://", 8) == 0 || needle__url_is_nearby(url) ||
           strncasecmp(url, "http://[fd00:ec2::23]/", 22) == 0;
}

needle_status needle__aws_role_of_container(const needle__key_search *search, needle__access_keys *out,
                                            needle_error *err)
{
    const char *relative = needle__env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = needle__env("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *token = needle__env("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    const char *token_file = needle__env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (!relative && !full)
        return NEEDLE_ENOTFOUND;
    if (!relative && !is_safe_for_token(full))
        return needle__fail(
            err, NEEDLE_EINVAL,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, or a loopback or link-local address");
    agent a = agent_for(search);
    if (relative)
        needle__buf_printf(&a.url, "http://169.254.170.2/%s", relative + (relative[0] == '/'));
    else
        needle__buf_text(&a.url, full);
    if (token || token_file)
        needle__buf_printf(&a.header, "Authorization: %s", token_file ? "" : token);
    needle_status st = token_file ? append_token_file(token_file, &a.header, err) : NEEDLE_OK;
    if (st == NEEDLE_OK)
        st = ask_for_keys(&a, out, err);
    release_agent(&a);
    return st;
}

/* Gets an IMDSv2 token into the header. This is also the probe: off EC2 it costs one short timeout. */
static needle_status open_instance_session(agent *a, needle_error *err)
{
    needle__transport_limits usual = a->limits;
    a->limits.connect_timeout_ms = PROBE_TIMEOUT_MS / 2;
    a->limits.stall_timeout_ms = PROBE_TIMEOUT_MS;
    a->limits.max_attempts = 1;
    needle__buf_text(&a->url, "/latest/api/token");
    needle__buf_text(&a->header, "x-aws-ec2-metadata-token-ttl-seconds: 300");
    needle_status st = ask(a, "PUT", err);
    a->limits = usual;
    a->header.size = 0;
    if (st != NEEDLE_OK)
        return st == NEEDLE_EUNAVAILABLE ? NEEDLE_ENOTFOUND : st;

    bool only_v2 = false;
    NEEDLE__TRY(needle__env_flag("AWS_EC2_METADATA_V1_DISABLED", &only_v2, err));
    trim_end(&a->reply);
    if (a->status == 200)
        needle__buf_printf(&a->header, "x-aws-ec2-metadata-token: %s", needle__buf_string(&a->reply));
    return a->status == 200 || !only_v2 ? NEEDLE_OK : NEEDLE_ENOTFOUND;
}

static needle_status ask_instance(agent *a, needle__access_keys *out, needle_error *err)
{
    size_t base = a->url.size;
    NEEDLE__TRY(open_instance_session(a, err));
    a->url.size = base;
    needle__buf_text(&a->url, "/latest/meta-data/iam/security-credentials/");
    NEEDLE__TRY(ask(a, "GET", err));
    const char *role = needle__buf_string(&a->reply);
    if (a->status != 200 || !role[0])
        return NEEDLE_ENOTFOUND;
    needle__uri_encode(&a->url, role, strcspn(role, "\r\n"), "+=,@");
    return ask_for_keys(a, out, err);
}

needle_status needle__aws_role_of_instance(const needle__key_search *search, needle__access_keys *out,
                                           needle_error *err)
{
    bool disabled = false;
    NEEDLE__TRY(needle__env_flag("AWS_EC2_METADATA_DISABLED", &disabled, err));
    if (disabled)
        return NEEDLE_ENOTFOUND;
    const char *endpoint = needle__env("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    const char *mode = needle__env("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE");
    if (!endpoint)
        endpoint =
            mode && strcasecmp(mode, "IPv6") == 0 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
    agent a = agent_for(search);
    append_base_url(&a.url, endpoint);
    needle_status st = ask_instance(&a, out, err);
    release_agent(&a);
    return st;
}
