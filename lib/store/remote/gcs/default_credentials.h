/* Finds Google's application default credentials: the file that GOOGLE_APPLICATION_CREDENTIALS names, then
 * gcloud's file, and then the instance's service account. */
#ifndef NEEDLE_STORE_REMOTE_GCS_DEFAULT_CREDENTIALS_H
#define NEEDLE_STORE_REMOTE_GCS_DEFAULT_CREDENTIALS_H

#include "store/remote/client/credentials.h"

/* Both return NEEDLE_ENOTFOUND if their source is not set up. */
needle_status needle__google_token_from_file(const needle__key_search *search, needle__access_keys *out,
                                             needle_error *err);
needle_status needle__google_token_of_instance(const needle__key_search *search, needle__access_keys *out,
                                               needle_error *err);

#endif
