/* Reads one profile from ~/.aws/config and ~/.aws/credentials. The second file takes precedence. */
#ifndef NEEDLE_STORE_REMOTE_S3_PROFILE_H
#define NEEDLE_STORE_REMOTE_S3_PROFILE_H

#include "base/buf.h"

typedef struct {
    char name[128];
    bool found;
    needle__buf pairs; /* a name and a value, each ending in a NUL, and so on */
} needle__profile;

/* `name` NULL: that of AWS_PROFILE, or "default". Release `out` even after a failure. */
needle_status needle__profile_load(const char *name, needle__profile *out, needle_error *err);

/* NULL if it is not set. A nested setting is named like "s3.addressing_style". */
const char *needle__profile_get(const needle__profile *profile, const char *name);

void needle__profile_release(needle__profile *profile);

#endif
