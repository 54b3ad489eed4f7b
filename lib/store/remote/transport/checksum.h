/* The checksums that S3, GCS and HTTP servers send with a whole object. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_CHECKSUM_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_CHECKSUM_H

#include "base/buf.h"

/* The later ones are cheaper to compute, and so preferred. */
typedef enum {
    NEEDLE__CHECKSUM_NONE,
    NEEDLE__CHECKSUM_SHA256,
    NEEDLE__CHECKSUM_SHA1,
    NEEDLE__CHECKSUM_MD5,
    NEEDLE__CHECKSUM_CRC64NVME,
    NEEDLE__CHECKSUM_CRC32,
    NEEDLE__CHECKSUM_CRC32C
} needle__checksum_kind;

typedef struct {
    needle__checksum_kind kind;
    bool of_parts; /* it is a checksum of the checksums of an upload's parts, which a reader cannot redo */
    char base64[48];
} needle__checksum;

/* Takes a header, named in lower case, which may or may not be a checksum. */
void needle__checksum_note(needle__checksum *sum, const char *name, const char *value);

void needle__checksum_compute(needle__checksum_kind kind, needle__bytes data, needle__checksum *out);

/* True too if there is nothing to check. */
bool needle__checksum_holds(const needle__checksum *sum, needle__bytes data);

#endif
