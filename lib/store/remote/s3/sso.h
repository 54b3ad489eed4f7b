/* Gets the keys of a profile that was signed in through IAM Identity Center, with `aws sso login`. */
#ifndef NEEDLE_STORE_REMOTE_S3_SSO_H
#define NEEDLE_STORE_REMOTE_S3_SSO_H

#include "store/remote/client/credentials.h"
#include "store/remote/s3/profile.h"

needle_status needle__aws_keys_from_sso(const needle__key_search *search, const needle__profile *profile,
                                        needle__access_keys *out, needle_error *err);

#endif
