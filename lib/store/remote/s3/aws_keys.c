#include "store/remote/s3/aws_keys.h"

#include "base/memory.h"
#include "store/remote/s3/credential_process.h"
#include "store/remote/s3/login.h"
#include "store/remote/s3/roles.h"
#include "store/remote/s3/sso.h"
#include "store/remote/s3/sts.h"

enum { LONGEST_ROLE_CHAIN = 16 };

typedef struct {
    const needle__key_search *search;
    const needle__profile *chosen; /* the profile that the search started from */
    needle__access_keys *out;
} chain;

needle_status needle__aws_keys_from_variables(needle__access_keys *out, needle_error *err)
{
    const char *access = needle__env("AWS_ACCESS_KEY_ID"), *secret = needle__env("AWS_SECRET_ACCESS_KEY");
    const char *token = needle__env("AWS_SECURITY_TOKEN");
    if (!access && !secret)
        return NEEDLE_ENOTFOUND;
    NEEDLE__NAME_ORIGIN(out, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return needle__access_keys_set(out, access, secret, token ? token : needle__env("AWS_SESSION_TOKEN"),
                                   NULL, err);
}

/* The keys of one file are never mixed with those of another. */
static needle_status from_section(const needle__config_section *section, needle__access_keys *out,
                                  needle_error *err)
{
    const char *access = needle__config_section_get(section, "aws_access_key_id");
    const char *token = needle__config_section_get(section, "aws_security_token");
    if (!access)
        return NEEDLE_ENOTFOUND;
    token = token ? token : needle__config_section_get(section, "aws_session_token");
    return needle__access_keys_set(out, access, needle__config_section_get(section, "aws_secret_access_key"),
                                   token, NULL, err);
}

/* Each setting comes from its variable, if variables count, and otherwise from the profile. */
static needle_status from_web_identity(const chain *c, const needle__profile *p, bool uses_variables,
                                       needle_error *err)
{
    needle__aws_role role = {
        .arn = needle__profile_setting(p, uses_variables ? "AWS_ROLE_ARN" : NULL, "role_arn"),
        .session_name =
            needle__profile_setting(p, uses_variables ? "AWS_ROLE_SESSION_NAME" : NULL, "role_session_name"),
        .token_file = needle__profile_setting(p, uses_variables ? "AWS_WEB_IDENTITY_TOKEN_FILE" : NULL,
                                              "web_identity_token_file")};
    if (!role.token_file)
        return NEEDLE_ENOTFOUND;
    if (uses_variables && needle__env("AWS_WEB_IDENTITY_TOKEN_FILE"))
        NEEDLE__NAME_ORIGIN(c->out, "the web identity of AWS_WEB_IDENTITY_TOKEN_FILE");
    if (!role.arn)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "a web identity needs a role; set AWS_ROLE_ARN, or role_arn in the profile");
    return needle__aws_role_assume(c->search, &role, c->out, err);
}

static bool has_static_keys(const needle__profile *p)
{
    return needle__profile_has(p, "aws_access_key_id") || needle__profile_has(p, "aws_secret_access_key");
}

static bool assumes_role(const needle__profile *p)
{
    return needle__profile_has(p, "role_arn") && !needle__profile_has(p, "web_identity_token_file");
}

/* Tries all that a profile can hold, except a role that needs a source. */
static needle_status from_own_settings(const chain *c, const needle__profile *p, bool uses_variables,
                                       needle_error *err)
{
    needle_status st = from_web_identity(c, p, uses_variables, err);
    if (st == NEEDLE_ENOTFOUND &&
        (needle__profile_has(p, "sso_role_name") || needle__profile_has(p, "sso_account_id")))
        st = needle__aws_keys_from_sso(c->search, p, c->out, err);
    if (st == NEEDLE_ENOTFOUND)
        st = from_section(&p->credentials, c->out, err);
    if (st == NEEDLE_ENOTFOUND && needle__profile_has(p, "login_session"))
        st = needle__aws_keys_from_login(c->search, p, c->out, err);
    if (st == NEEDLE_ENOTFOUND && needle__profile_has(p, "credential_process"))
        st = needle__aws_keys_from_process(c->search, needle__profile_get(p, "credential_process"), c->out,
                                           err);
    if (st == NEEDLE_ENOTFOUND)
        st = from_section(&p->config, c->out, err);
    if (st != NEEDLE_ENOTFOUND)
        return st;

    /* These show that the user meant the profile to give keys. */
    if (has_static_keys(p))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the access key is missing; set aws_access_key_id");
    if (needle__profile_has(p, "sso_session") || needle__profile_has(p, "sso_start_url"))
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "it uses SSO but lacks sso_account_id and sso_role_name; run aws configure sso");
    return NEEDLE_ENOTFOUND;
}

static needle_status from_named_source(const chain *c, const char *source, needle_error *err)
{
    needle_status st;
    if (strcmp(source, "Environment") == 0)
        st = needle__aws_keys_from_variables(c->out, err);
    else if (strcmp(source, "EcsContainer") == 0)
        st = needle__aws_role_of_container(c->search, c->out, err);
    else if (strcmp(source, "Ec2InstanceMetadata") == 0)
        st = needle__aws_role_of_instance(c->search, c->chosen, c->out, err);
    else
        return needle__fail(
            err, NEEDLE_ESTOREACCESS,
            "its credential_source is \"%s\"; use Environment, EcsContainer or Ec2InstanceMetadata", source);
    return st == NEEDLE_ENOTFOUND
               ? needle__fail(err, NEEDLE_ESTOREACCESS, "its credential_source %s gives no keys", source)
               : st;
}

/* The profiles whose roles wait for keys, from the latest to the first. */
typedef struct waiting_role {
    const needle__profile *profile;
    const struct waiting_role *next;
    int depth;
} waiting_role;

static needle_status assume_role(const chain *c, const waiting_role *role, needle_error *err);

static bool closes_circle(const waiting_role *role, const char *source)
{
    if (strcmp(role->profile->name, source) == 0)
        return !has_static_keys(role->profile);
    while (role && strcmp(role->profile->name, source) != 0)
        role = role->next;
    return role != NULL;
}

/* A source that has keys of its own gives those, even if it also names a role. */
static needle_status use_source(const chain *c, const waiting_role *role, const needle__profile *source,
                                needle_error *err)
{
    NEEDLE__TRY(needle__profile_require(source, err));
    if (assumes_role(source) && !has_static_keys(source))
        return assume_role(c, &(waiting_role){source, role, role->depth + 1}, err);
    needle_status st = from_own_settings(c, source, false, err);
    return st == NEEDLE_ENOTFOUND ? needle__fail(err, NEEDLE_ESTOREACCESS, "it has no credentials") : st;
}

static needle_status from_source_profile(const chain *c, const waiting_role *role, const char *name,
                                         needle_error *err)
{
    if (closes_circle(role, name))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its source_profile \"%s\" leads in a circle", name);
    if (role->depth >= LONGEST_ROLE_CHAIN)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "more than %d roles are chained by source_profile",
                            LONGEST_ROLE_CHAIN);
    needle__profile source;
    needle_status st = needle__profile_load(name, &source, err);
    if (st == NEEDLE_OK)
        st = use_source(c, role, &source, err);
    needle__profile_release(&source);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "source_profile \"%s\"", name);
}

static needle_status assume_role(const chain *c, const waiting_role *waiting, needle_error *err)
{
    const needle__profile *p = waiting->profile;
    const char *profile = needle__profile_get(p, "source_profile"),
               *source = needle__profile_get(p, "credential_source");
    needle__aws_role role = {.arn = needle__profile_get(p, "role_arn"),
                             .session_name = needle__profile_get(p, "role_session_name"),
                             .external_id = needle__profile_get(p, "external_id"),
                             .duration_seconds = needle__profile_get(p, "duration_seconds")};
    if (role.duration_seconds && role.duration_seconds[strspn(role.duration_seconds, "0123456789")])
        role.duration_seconds = NULL;
    if (!role.arn)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "its role_arn is empty");
    if (!profile == !source)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "its role_arn needs either a source_profile or a credential_source");
    if (needle__profile_has(p, "mfa_serial"))
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            "mfa_serial is not supported, since it needs a prompt; run: eval \"$(aws "
                            "configure export-credentials --format env)\"");
    NEEDLE__TRY(profile ? from_source_profile(c, waiting, profile, err) : from_named_source(c, source, err));
    return needle__aws_role_assume(c->search, &role, c->out, err);
}

static needle_status from_boto_file(needle__access_keys *out, needle_error *err)
{
    static const char *const paths[] = {"/etc/boto.cfg", "~/.boto"};
    needle_status st = NEEDLE_ENOTFOUND;
    for (size_t i = 0; i < NEEDLE__COUNT(paths) && st == NEEDLE_ENOTFOUND; i++) {
        needle__config_section section;
        NEEDLE__NAME_ORIGIN(out, "%s",
                            needle__env("BOTO_CONFIG") ? "the file that BOTO_CONFIG names" : paths[i]);
        st = needle__config_section_load("BOTO_CONFIG", paths[i], NULL, "Credentials", &section, err);
        if (st == NEEDLE_OK)
            st = from_section(&section, out, err);
        needle__config_section_release(&section);
    }
    return st;
}

static needle_status from_machine(const chain *c, needle_error *err)
{
    if (needle__env("AWS_CREDENTIAL_FILE")) {
        NEEDLE__NAME_ORIGIN(c->out, "AWS_CREDENTIAL_FILE");
        return needle__fail(
            err, NEEDLE_ESTOREACCESS,
            "that file is not supported; unset the variable, and put its keys in ~/.aws/credentials");
    }
    needle_status st = from_boto_file(c->out, err);
    if (st == NEEDLE_ENOTFOUND) {
        NEEDLE__NAME_ORIGIN(c->out, "the container's role");
        st = needle__aws_role_of_container(c->search, c->out, err);
    }
    if (st == NEEDLE_ENOTFOUND) {
        NEEDLE__NAME_ORIGIN(c->out, "the instance's role");
        st = needle__aws_role_of_instance(c->search, c->chosen, c->out, err);
    }
    return st;
}

static needle_status follow_chain(const chain *c, needle_error *err)
{
    NEEDLE__TRY(needle__profile_require(c->chosen, err));
    needle_status st = needle__aws_keys_from_variables(c->out, err);
    if (st != NEEDLE_ENOTFOUND)
        return st;
    if (assumes_role(c->chosen))
        return assume_role(c, &(waiting_role){c->chosen, NULL, 1}, err);
    st = from_own_settings(c, c->chosen, true, err);
    return st == NEEDLE_ENOTFOUND ? from_machine(c, err) : st;
}

needle_status needle__aws_keys_find(const needle__key_search *search, needle__access_keys *out,
                                    needle_error *err)
{
    needle__profile profile;
    needle_status st = needle__profile_load(NULL, &profile, err);
    NEEDLE__NAME_ORIGIN(out, "the AWS profile \"%s\"", profile.name);
    if (st == NEEDLE_OK)
        st = follow_chain(&(chain){search, &profile, out}, err);
    needle__profile_release(&profile);
    return st;
}
