/* Gets the keys of a profile that was signed in with `aws login`. */
#ifndef NEEDLE_STORE_REMOTE_S3_LOGIN_H
#define NEEDLE_STORE_REMOTE_S3_LOGIN_H

#include "store/remote/client/credentials.h"
#include "store/remote/s3/profile.h"

needle_status needle__aws_keys_from_login(const needle__key_search *search, const needle__profile *profile,
                                          needle__access_keys *out, needle_error *err);

#endif
