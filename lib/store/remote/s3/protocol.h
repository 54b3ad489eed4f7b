/* The parts of S3's protocol. GCS's XML API follows it closely, and so builds its table from these too. */
#ifndef NEEDLE_STORE_REMOTE_S3_PROTOCOL_H
#define NEEDLE_STORE_REMOTE_S3_PROTOCOL_H

#include "store/remote/client/api_call.h"
#include "store/remote/s3/sigv4.h"

/* Sets the URL and the headers that describe the body. `mark_header` carries the call's `upload_mark`. */
needle_status needle__s3_start_request(const needle__api_call *call, const char *mark_header,
                                       needle__request *request, needle_error *err);

/* Signs a request that has all its other headers. `service` is the name in the signature's scope. */
void needle__s3_sign_request(const needle__api_call *call, const needle__secrets *secrets,
                             const needle__sigv4_dialect *dialect, const char *service,
                             needle__request *request);

/* Whether the URI is in a directory bucket of S3 Express One Zone. */
bool needle__s3_is_directory_bucket(const char *uri);

/* The size of the part of an upload that follows `sent` others. `fixed` is the user's choice, or 0. */
size_t needle__s3_part_size(const needle__service_address *address, size_t fixed, size_t sent);

/* These are members of a needle__service. */
needle_status needle__s3_list(needle_store *store, const char *uri, const char *after, needle__list_fn visit,
                              void *context, const needle__control *control, needle_error *err);
needle_status needle__s3_upload_open(needle_store *store, const char *uri, needle__upload *out,
                                     needle_error *err);
needle_status needle__s3_read_versioning(needle__client *client, const char *uri, needle__bucket_policy *out,
                                         needle_error *err);
void needle__s3_find_region(const needle__api_call *call, needle__service_address *out);

#endif
