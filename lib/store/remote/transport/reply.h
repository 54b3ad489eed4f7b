/* Parses the headers of an HTTP reply that stores use, including the checksum that its body should have. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_REPLY_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_REPLY_H

#include "store/remote/transport/checksum.h"
#include "store/store.h"

#define NEEDLE__UNKNOWN_SIZE UINT64_MAX

typedef struct {
    long status;
    bool headers_ended;
    bool chunked;
    bool compressed;             /* the object is stored or sent with a Content-Encoding */
    bool is_folder;              /* Azure says that the blob stands for a directory */
    bool has_range;              /* `first` and `last` are set */
    uint64_t length;             /* Content-Length */
    uint64_t first, last, total; /* Content-Range */
    uint64_t received;           /* bytes of the body */
    uint64_t retry_after_s;
    char etag[NEEDLE__TAG_SIZE]; /* as needle__etag_normalize() gives it */
    char part_etag[256];         /* as it came */
    char generation[24];
    char date[40], modified[40];
    char region[64];
    char error_code[64];  /* Azure gives it also where the reply has no body */
    char upload_mark[40]; /* our own metadata on a multipart upload */
    needle__checksum checksum;
} needle__reply;

void needle__reply_reset(needle__reply *reply);

/* Takes one line of the reply's head, with its line end. A status line starts the reply anew. */
void needle__reply_add_line(needle__reply *reply, const char *line, size_t size);

/* The size of the whole object, which may be NEEDLE__UNKNOWN_SIZE. */
uint64_t needle__reply_object_size(const needle__reply *reply);

/* The tag is the generation if there is one and `generations` is set, and otherwise the ETag. */
void needle__reply_identity(const needle__reply *reply, bool generations, needle__identity *out);

/* An ETag in quotes, as listings and headers do not always agree on them. One that is too long for a tag
 * becomes a weak one made of its hash, which can be compared but is never sent. */
void needle__etag_normalize(const char *etag, char out[NEEDLE__TAG_SIZE]);

static inline bool needle__tag_is_generation(const char *tag)
{
    return tag[0] >= '0' && tag[0] <= '9';
}

/* Reads a whole decimal number below 2^63, and moves *text past it. */
bool needle__parse_count(const char **text, uint64_t *out);

/* Milliseconds since 1970 of an RFC 3339 time, or of an HTTP date; 0 if the text is not one. */
int64_t needle__parse_iso_time(const char *text);
int64_t needle__parse_http_time(const char *text);

#endif
