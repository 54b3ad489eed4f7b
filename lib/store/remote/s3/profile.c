#include "store/remote/s3/profile.h"

#include "base/env.h"

static needle_status load_config(const char *kind, const char *name, needle__config_section *out,
                                 needle_error *err)
{
    return needle__config_section_load("AWS_CONFIG_FILE", "~/.aws/config", kind, name, out, err);
}

needle_status needle__profile_load(const char *name, needle__profile *out, needle_error *err)
{
    name = name ? name : needle__env("AWS_DEFAULT_PROFILE");
    name = name ? name : needle__env("AWS_PROFILE");
    *out = (needle__profile){.is_chosen = name != NULL};
    NEEDLE__TRY(needle__setting_copy(out->name, sizeof out->name, name ? name : "default",
                                     "the name of the AWS profile", err));
    NEEDLE__TRY(load_config("profile", out->name, &out->config, err));
    return needle__config_section_load("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", NULL, out->name,
                                       &out->credentials, err);
}

needle_status needle__profile_require(const needle__profile *profile, needle_error *err)
{
    if (!profile->is_chosen || profile->config.found || profile->credentials.found)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ESTOREACCESS,
                        "the AWS profile \"%s\" is in neither ~/.aws/config nor ~/.aws/credentials; add it, "
                        "or choose another",
                        profile->name);
}

static const char *find(const needle__profile *profile, const char *name)
{
    const char *value = needle__config_section_get(&profile->credentials, name);
    return value ? value : needle__config_section_get(&profile->config, name);
}

bool needle__profile_has(const needle__profile *profile, const char *name)
{
    return find(profile, name) != NULL;
}

const char *needle__profile_get(const needle__profile *profile, const char *name)
{
    const char *value = find(profile, name);
    return value && value[0] ? value : NULL;
}

const char *needle__profile_setting(const needle__profile *profile, const char *variable, const char *name)
{
    const char *value = variable ? needle__env(variable) : NULL;
    return value ? value : needle__profile_get(profile, name);
}

bool needle__profile_flag(const needle__profile *profile, const char *variable, const char *name)
{
    char word[sizeof "true"] = "";
    needle__setting_copy(word, sizeof word, needle__profile_setting(profile, variable, name), name, NULL);
    return strcasecmp(word, "true") == 0;
}

needle_status needle__profile_link(const needle__profile *profile, const char *setting, const char *kind,
                                   needle__config_section *out, needle_error *err)
{
    const char *name = needle__profile_get(profile, setting);
    *out = (needle__config_section){0};
    if (!name)
        return NEEDLE_OK;
    NEEDLE__TRY(load_config(kind, name, out, err));
    if (out->pairs.size > 0)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL, "the AWS profile \"%s\" names [%s %s], which ~/.aws/config lacks",
                        profile->name, kind, name);
}

void needle__profile_release(needle__profile *profile)
{
    needle__config_section_release(&profile->config);
    needle__config_section_release(&profile->credentials);
}
