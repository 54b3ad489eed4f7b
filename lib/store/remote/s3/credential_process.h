/* Gets keys from the command that a profile's credential_process names. */
#ifndef NEEDLE_STORE_REMOTE_S3_CREDENTIAL_PROCESS_H
#define NEEDLE_STORE_REMOTE_S3_CREDENTIAL_PROCESS_H

#include "store/remote/client/credentials.h"

needle_status needle__aws_keys_from_process(const needle__key_search *search, const char *command,
                                            needle__access_keys *out, needle_error *err);

#endif
