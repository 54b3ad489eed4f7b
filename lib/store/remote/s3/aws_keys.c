#include "store/remote/s3/aws_keys.h"

#include "store/remote/s3/profile.h"
#include "store/remote/s3/roles.h"

enum { LONGEST_ROLE_CHAIN = 8 };

static bool has_aws_variables(void)
{
    return needle__env("AWS_ACCESS_KEY_ID") || needle__env("AWS_SECRET_ACCESS_KEY");
}

static needle_status from_aws_variables(needle__access_keys *out, needle_error *err)
{
    NEEDLE__NAME_ORIGIN(out, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return needle__access_keys_set(out, needle__env("AWS_ACCESS_KEY_ID"),
                                   needle__env("AWS_SECRET_ACCESS_KEY"), needle__env("AWS_SESSION_TOKEN"),
                                   NULL, err);
}

static needle_status from_profile_keys(const needle__profile *p, needle__access_keys *out, needle_error *err)
{
    return needle__access_keys_set(out, needle__profile_get(p, "aws_access_key_id"),
                                   needle__profile_get(p, "aws_secret_access_key"),
                                   needle__profile_get(p, "aws_session_token"), NULL, err);
}

static needle_status from_profile(const needle__key_search *s, const char *name, int depth,
                                  needle__access_keys *out, needle_error *err);

/* The keys with which a profile assumes its role. */
static needle_status role_source(const needle__key_search *s, const needle__profile *p, int depth,
                                 needle__access_keys *out, needle_error *err)
{
    const char *profile = needle__profile_get(p, "source_profile");
    const char *source = needle__profile_get(p, "credential_source");
    if (profile && strcmp(profile, p->name) == 0)
        return from_profile_keys(p, out, err);
    if (profile && depth < LONGEST_ROLE_CHAIN)
        return from_profile(s, profile, depth + 1, out, err);
    if (source && strcmp(source, "Environment") == 0)
        return from_aws_variables(out, err);
    if (source && strcmp(source, "EcsContainer") == 0)
        return needle__aws_role_of_container(s, out, err);
    if (source && strcmp(source, "Ec2InstanceMetadata") == 0)
        return needle__aws_role_of_instance(s, out, err);
    return NEEDLE_ENOTFOUND;
}

static needle_status use_profile(const needle__key_search *s, const needle__profile *p, int depth,
                                 needle__access_keys *out, needle_error *err)
{
    needle__aws_role role = {.arn = needle__profile_get(p, "role_arn"),
                             .session_name = needle__profile_get(p, "role_session_name"),
                             .external_id = needle__profile_get(p, "external_id"),
                             .token_file = needle__profile_get(p, "web_identity_token_file")};
    if (role.arn) {
        needle_status st = role.token_file ? NEEDLE_OK : role_source(s, p, depth, out, err);
        if (st == NEEDLE_ENOTFOUND)
            return needle__fail(err, NEEDLE_ESTOREACCESS,
                                "its role_arn has no source_profile or credential_source that gives keys");
        return st == NEEDLE_OK ? needle__aws_role_assume(s, &role, out, err) : st;
    }
    if (needle__profile_get(p, "aws_access_key_id") || needle__profile_get(p, "aws_secret_access_key"))
        return from_profile_keys(p, out, err);
    if (needle__profile_get(p, "credential_process") || needle__profile_get(p, "sso_session") ||
        needle__profile_get(p, "sso_start_url") || needle__profile_get(p, "login_session"))
        return needle__fail(
            err, NEEDLE_ESTOREACCESS,
            "SSO, aws login and credential_process are not supported; run: eval \"$(aws configure "
            "export-credentials --format env)\"");
    if (!p->found && strcmp(p->name, "default") != 0)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "\"%s\" is in neither ~/.aws/config nor ~/.aws/credentials", p->name);
    return NEEDLE_ENOTFOUND;
}

static needle_status from_profile(const needle__key_search *s, const char *name, int depth,
                                  needle__access_keys *out, needle_error *err)
{
    needle__profile profile;
    needle_status st = needle__profile_load(name, &profile, err);
    if (st == NEEDLE_OK)
        st = use_profile(s, &profile, depth, out, err);
    NEEDLE__NAME_ORIGIN(out, "the AWS profile \"%s\"", profile.name);
    needle__profile_release(&profile);
    return st;
}

/* Each source answers NEEDLE_ENOTFOUND if it is not set up. One that is set up and fails ends the search,
 * since going on would act as someone else. */
static needle_status from_aws_sources(const needle__key_search *s, needle__access_keys *out,
                                      needle_error *err)
{
    needle_status st = from_profile(s, NULL, 0, out, err);
    needle__aws_role role = {.arn = needle__env("AWS_ROLE_ARN"),
                             .session_name = needle__env("AWS_ROLE_SESSION_NAME"),
                             .token_file = needle__env("AWS_WEB_IDENTITY_TOKEN_FILE")};
    if (st == NEEDLE_ENOTFOUND && role.arn && role.token_file) {
        NEEDLE__NAME_ORIGIN(out, "the web identity of AWS_ROLE_ARN");
        st = needle__aws_role_assume(s, &role, out, err);
    }
    if (st == NEEDLE_ENOTFOUND) {
        NEEDLE__NAME_ORIGIN(out, "the container's role");
        st = needle__aws_role_of_container(s, out, err);
    }
    if (st == NEEDLE_ENOTFOUND) {
        NEEDLE__NAME_ORIGIN(out, "the instance's role");
        st = needle__aws_role_of_instance(s, out, err);
    }
    return st;
}

needle_status needle__aws_keys_from_variables(needle__access_keys *out, needle_error *err)
{
    return has_aws_variables() ? from_aws_variables(out, err) : NEEDLE_ENOTFOUND;
}

needle_status needle__aws_keys_find(const needle__key_search *search, needle__access_keys *out,
                                    needle_error *err)
{
    return has_aws_variables() ? from_aws_variables(out, err) : from_aws_sources(search, out, err);
}
