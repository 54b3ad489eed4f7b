/* Fetches the temporary credentials of an AWS role from STS, from a container's agent, or from the
 * instance metadata service. */
#ifndef NEEDLE_STORE_REMOTE_S3_ROLES_H
#define NEEDLE_STORE_REMOTE_S3_ROLES_H

#include "store/remote/client/credentials.h"

typedef struct {
    const char *arn;
    const char *session_name, *external_id; /* may be NULL */
    const char *token_file;                 /* a web identity; NULL: use the keys already in `keys` */
} needle__aws_role;

needle_status needle__aws_role_assume(const needle__key_search *search, const needle__aws_role *role,
                                      needle__access_keys *keys, needle_error *err);

/* These two give NEEDLE_ENOTFOUND, and no message, where there is no such role. */
needle_status needle__aws_role_of_container(const needle__key_search *search, needle__access_keys *out,
                                            needle_error *err);
needle_status needle__aws_role_of_instance(const needle__key_search *search, needle__access_keys *out,
                                           needle_error *err);

#endif
