/* Finding keys where AWS's own tools keep them. Both functions return NEEDLE_ENOTFOUND if none are set up. */
#ifndef NEEDLE_STORE_REMOTE_S3_AWS_KEYS_H
#define NEEDLE_STORE_REMOTE_S3_AWS_KEYS_H

#include "store/remote/client/credentials.h"

/* Reads AWS_ACCESS_KEY_ID and its companions. */
needle_status needle__aws_keys_from_variables(needle__access_keys *out, needle_error *err);

/* Tries the sources of botocore's chain, in its order. A source that is set up and fails ends the search,
 * since going on would act as someone else. */
needle_status needle__aws_keys_find(const needle__key_search *search, needle__access_keys *out,
                                    needle_error *err);

#endif
