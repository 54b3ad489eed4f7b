/* Uploads an object in bounded memory. An object that fits the buffer is sent in a single PUT. A larger
 * object is sent in parts, a few at once, which the service then joins. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_PART_UPLOAD_H
#define NEEDLE_STORE_REMOTE_CLIENT_PART_UPLOAD_H

#include "store/remote/client/api_call.h"

enum { NEEDLE__PARTS_AT_ONCE = 4 };

typedef struct needle__part_protocol needle__part_protocol;

/* A service's own state starts with this. */
typedef struct {
    const needle__part_protocol *protocol;
    needle__client client;
    char *uri;
    needle__buf pending;
    size_t part_count; /* of those sent before `pending` */
    uint64_t size;
    needle__identity identity;
    bool failed;
    /* Chunks are cached under the object's tag, which comes last. Until then a nameless file has what was
     * sent. */
    bool caching;
    int copy; /* -1: none */
} needle__part_upload;

struct needle__part_protocol {
    size_t state_size;
    size_t most_parts; /* a multiple of NEEDLE__PARTS_AT_ONCE */
    size_t (*part_size)(const needle__part_upload *upload);
    /* Sends at most NEEDLE__PARTS_AT_ONCE parts, as one wave. */
    needle_status (*send)(needle__part_upload *upload, const needle__bytes *parts, size_t count,
                          needle_error *err);
    /* Joins the parts, and sets the upload's `identity`. */
    needle_status (*complete)(needle__part_upload *upload, needle_error *err);
    /* Aborts an upload that did not complete, and releases the service's own state. May be NULL. */
    void (*release)(needle__part_upload *upload);
};

/* Does what a backend's `upload_open` does. */
needle_status needle__part_upload_open(const needle__part_protocol *protocol, needle_store *store,
                                       const char *uri, needle__upload *out, needle_error *err);

#endif
