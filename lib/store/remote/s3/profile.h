/* An AWS profile, which has a section in ~/.aws/config, in ~/.aws/credentials, or in both. */
#ifndef NEEDLE_STORE_REMOTE_S3_PROFILE_H
#define NEEDLE_STORE_REMOTE_S3_PROFILE_H

#include "store/remote/s3/config_file.h"

typedef struct {
    char name[128];
    bool is_chosen; /* it was asked for by name, so it must exist */
    needle__config_section config, credentials;
} needle__profile;

/* `name` NULL: that of AWS_DEFAULT_PROFILE or AWS_PROFILE, or "default". Release `out` even after a failure.
 */
needle_status needle__profile_load(const char *name, needle__profile *out, needle_error *err);

/* Fails for a chosen profile that neither file has. */
needle_status needle__profile_require(const needle__profile *profile, needle_error *err);

/* Whether the setting is there, if only with an empty value. */
bool needle__profile_has(const needle__profile *profile, const char *name);

/* NULL if it is not set, or empty. The credentials file takes precedence. */
const char *needle__profile_get(const needle__profile *profile, const char *name);

/* The value of the environment variable, or else of the setting, or NULL. */
const char *needle__profile_setting(const needle__profile *profile, const char *variable, const char *name);

/* The same for a switch, which only the word "true" turns on. */
bool needle__profile_flag(const needle__profile *profile, const char *variable, const char *name);

/* Loads the section [kind X] of the config file, where X is the value of the profile's `setting`. *out is
 * empty if the profile has no such setting. Release it even after a failure. */
needle_status needle__profile_link(const needle__profile *profile, const char *setting, const char *kind,
                                   needle__config_section *out, needle_error *err);

void needle__profile_release(needle__profile *profile);

#endif
