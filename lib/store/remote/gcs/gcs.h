/* Google Cloud Storage, through its XML API. That is S3's protocol with other header names, and with
 * generation numbers in place of ETags in conditions. */
#ifndef NEEDLE_STORE_REMOTE_GCS_GCS_H
#define NEEDLE_STORE_REMOTE_GCS_GCS_H

#include "store/remote/client/service.h"

extern const needle__service needle__gcs_service;

/* Whether NEEDLE_OBJECT_STORE=gcs is set, which says that s3:// URIs and the S3 variables mean GCS. */
needle_status needle__gcs_replaces_s3(bool *out, needle_error *err);

#endif
