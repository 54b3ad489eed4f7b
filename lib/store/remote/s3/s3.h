/* Amazon S3, and the servers that speak its protocol, such as MinIO. */
#ifndef NEEDLE_STORE_REMOTE_S3_S3_H
#define NEEDLE_STORE_REMOTE_S3_S3_H

#include "store/remote/client/service.h"

extern const needle__service needle__s3_service;

#endif
