#include "store/remote/s3/roles.h"

#include "base/json_load.h"
#include "base/memory.h"
#include "store/remote/client/oauth.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/transport/plain_request.h"
#include "store/uri.h"

enum { PROBE_TIMEOUT_MS = 1000, CONTAINER_CONNECT_MS = 2000, LARGEST_COUNT = 3600 };

/* A service on this machine or its link, which answers at once or not at all. */
typedef struct {
    const needle__key_search *search;
    needle__transport_limits limits;
    needle__buf url, header, reply;
    long status;
} agent;

static agent agent_for(const needle__key_search *search)
{
    return (agent){.search = search, .limits = needle__metadata_limits(search)};
}

static void release_agent(agent *a)
{
    needle__buf_release(&a->url);
    needle__secret_release(&a->header);
    needle__secret_release(&a->reply);
}

static needle_status ask(agent *a, const char *method, needle_error *err)
{
    const char *header = needle__buf_string(&a->header);
    needle__plain_request plain = {.request = {method, needle__buf_string(&a->url), &header,
                                               header[0] != '\0', .reply_limit = NEEDLE__SECRET_TEXT_LIMIT},
                                   .limits = &a->limits,
                                   .direct = true};
    if (a->url.failed || a->header.failed)
        return needle__no_memory(err);
    a->reply.size = 0;
    return needle__plain_request_send(&plain, &a->status, &a->reply, a->search->control, err);
}

static needle_status ask_for_keys(agent *a, needle__access_keys *out, needle_error *err)
{
    NEEDLE__TRY(ask(a, "GET", err));
    if (a->status != 200)
        return needle__fail(
            err, NEEDLE_ESTOREACCESS,
            "its service answered HTTP %ld; check that the role is attached, and any authorization token",
            a->status);
    json_t *reply;
    NEEDLE__TRY(needle__json_load(a->reply.data, a->reply.size, 0, &reply, NULL, err));
    needle_status st = needle__access_keys_set(out, needle__secret_member(reply, "AccessKeyId"),
                                               needle__secret_member(reply, "SecretAccessKey"),
                                               needle__secret_member(reply, "Token"), NULL, err);
    if (needle__secret_member(reply, "Expiration"))
        out->secrets.expires_ms = needle__parse_iso_time(needle__secret_member(reply, "Expiration"));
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
    a.limits.connect_timeout_ms = CONTAINER_CONNECT_MS;
    if (relative)
        needle__buf_printf(&a.url, "http://169.254.170.2/%s", relative + (relative[0] == '/'));
    else
        needle__buf_text(&a.url, full);
    if (token || token_file)
        needle__buf_printf(&a.header, "Authorization: %s", token_file ? "" : token);
    needle_status st = token_file ? needle__secret_file_read(token_file, &a.header, err) : NEEDLE_OK;
    if (st == NEEDLE_OK)
        st = ask_for_keys(&a, out, err);
    release_agent(&a);
    return st;
}

/* The probe is the first request of a kind. Off EC2 it costs one short timeout, unless the user asks for more
 * patience. */
static needle__transport_limits probe_limits(const agent *a, const needle__profile *profile)
{
    needle__transport_limits limits = a->limits;
    const char *seconds =
        needle__profile_setting(profile, "AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout");
    const char *attempts = needle__profile_setting(profile, "AWS_METADATA_SERVICE_NUM_ATTEMPTS",
                                                   "metadata_service_num_attempts");
    uint64_t count;
    limits.stall_timeout_ms = PROBE_TIMEOUT_MS;
    limits.max_attempts = 1;
    if (seconds && needle__parse_count(&seconds, &count) && count > 0)
        limits.connect_timeout_ms = limits.stall_timeout_ms = NEEDLE__MIN(count, LARGEST_COUNT) * 1000;
    if (attempts && needle__parse_count(&attempts, &count) && count > 0)
        limits.max_attempts = NEEDLE__MIN(count, LARGEST_COUNT);
    return limits;
}

/* Gets an IMDSv2 token into the header, or leaves that empty for IMDSv1. In a container whose hop limit is 1,
 * the reply with the token never arrives. */
static needle_status open_instance_session(agent *a, const needle__profile *profile, needle_error *err)
{
    needle__transport_limits usual = a->limits;
    a->limits = probe_limits(a, profile);
    needle__buf_text(&a->url, "/latest/api/token");
    needle__buf_text(&a->header, "x-aws-ec2-metadata-token-ttl-seconds: 300");
    needle_status st = ask(a, "PUT", err);
    a->header.size = 0;
    if (st != NEEDLE_OK && st != NEEDLE_EUNAVAILABLE)
        return st;
    if (a->status == 400)
        return NEEDLE_ENOTFOUND;
    if (a->status == 200) {
        a->limits.max_attempts = NEEDLE__MAX(a->limits.max_attempts, usual.max_attempts);
        a->limits.stall_timeout_ms = NEEDLE__MAX(a->limits.stall_timeout_ms, usual.stall_timeout_ms);
        needle__secret_trim(&a->reply);
        needle__buf_printf(&a->header, "x-aws-ec2-metadata-token: %s", needle__buf_string(&a->reply));
    } else if (needle__profile_flag(profile, "AWS_EC2_METADATA_V1_DISABLED", "ec2_metadata_v1_disabled")) {
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "its service gave no IMDSv2 token, and IMDSv1 is disabled; in a container, raise "
                            "the instance's hop limit to 2");
    }
    return NEEDLE_OK;
}

static needle_status ask_instance(agent *a, const needle__profile *profile, needle__access_keys *out,
                                  needle_error *err)
{
    size_t base = a->url.size;
    NEEDLE__TRY(open_instance_session(a, profile, err));
    a->url.size = base;
    needle__buf_text(&a->url, "/latest/meta-data/iam/security-credentials/");
    needle_status st = ask(a, "GET", err);
    if (st != NEEDLE_OK)
        return st == NEEDLE_EUNAVAILABLE && a->header.size == 0 ? NEEDLE_ENOTFOUND : st;
    const char *role = needle__buf_string(&a->reply);
    if (a->status != 200 || !role[0])
        return NEEDLE_ENOTFOUND;
    needle__uri_encode(&a->url, role, strcspn(role, "\r\n"), "+=,@");
    return ask_for_keys(a, out, err);
}

static const char *instance_endpoint(const needle__profile *profile)
{
    const char *endpoint = needle__profile_setting(profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                                   "ec2_metadata_service_endpoint");
    const char *mode = needle__profile_setting(profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                               "ec2_metadata_service_endpoint_mode");
    if (endpoint)
        return endpoint;
    bool ipv6 = mode ? strcasecmp(mode, "IPv6") == 0
                     : needle__profile_flag(profile, "AWS_IMDS_USE_IPV6", "imds_use_ipv6");
    return ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
}

needle_status needle__aws_role_of_instance(const needle__key_search *search, const needle__profile *profile,
                                           needle__access_keys *out, needle_error *err)
{
    bool disabled = false;
    NEEDLE__TRY(needle__env_flag("AWS_EC2_METADATA_DISABLED", &disabled, err));
    if (disabled)
        return NEEDLE_ENOTFOUND;
    agent a = agent_for(search);
    needle__buf_text(&a.url, instance_endpoint(profile));
    needle__secret_trim(&a.url);
    while (a.url.size > 0 && a.url.data[a.url.size - 1] == '/')
        a.url.size--;
    needle_status st = ask_instance(&a, profile, out, err);
    release_agent(&a);
    return st;
}
