/* Fetches the temporary credentials of an AWS role from a container's agent, or from the instance metadata
 * service. Both functions give NEEDLE_ENOTFOUND, and no message, where there is no such role. */
#ifndef NEEDLE_STORE_REMOTE_S3_ROLES_H
#define NEEDLE_STORE_REMOTE_S3_ROLES_H

#include "store/remote/client/credentials.h"
#include "store/remote/s3/profile.h"

needle_status needle__aws_role_of_container(const needle__key_search *search, needle__access_keys *out,
                                            needle_error *err);

/* `profile` may say how to reach the service. */
needle_status needle__aws_role_of_instance(const needle__key_search *search, const needle__profile *profile,
                                           needle__access_keys *out, needle_error *err);

#endif
