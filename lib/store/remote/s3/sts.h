/* Assumes an AWS role through STS. */
#ifndef NEEDLE_STORE_REMOTE_S3_STS_H
#define NEEDLE_STORE_REMOTE_S3_STS_H

#include "store/remote/client/credentials.h"

typedef struct {
    const char *arn;
    const char *session_name, *external_id, *duration_seconds; /* may be NULL */
    const char *token_file; /* a web identity; NULL: use the keys already in `keys` */
} needle__aws_role;

needle_status needle__aws_role_assume(const needle__key_search *search, const needle__aws_role *role,
                                      needle__access_keys *keys, needle_error *err);

#endif
