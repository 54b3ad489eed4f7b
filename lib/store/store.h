/* The library's one interface to storage. An object is a local file or an object on a remote service, and
 * a path or URI names it. Every error names the object, and `control` may always be NULL.
 *
 * backend.h describes how these functions reach local/ and remote/. */
#ifndef NEEDLE_STORE_STORE_H
#define NEEDLE_STORE_STORE_H

#include <needle/store.h>

#include "base/buf.h"
#include "base/control.h"

enum { NEEDLE__TAG_SIZE = 128 };

#define NEEDLE__ANY_TIME INT64_MIN

/* Identifies one version of an object. A local file is identified by its size and time. A remote object is
 * identified by its size and, if the server gives one, a tag; the time is then ignored. A listing and a
 * stat of the same version give equal identities. */
typedef struct {
    uint64_t size;
    int64_t mtime_ns;
    char tag[NEEDLE__TAG_SIZE]; /* opaque; "" if none */
} needle__identity;

/* An identity that matches every version of this size. It suits a copy of a file whose bytes are checked
 * by other means. */
static inline needle__identity needle__identity_of_size(uint64_t size)
{
    return (needle__identity){.size = size, .mtime_ns = NEEDLE__ANY_TIME};
}

bool needle__identity_equal(const needle__identity *a, const needle__identity *b);

/* Gives a new reference to `given`, or a new store that is configured from the environment if `given` is
 * NULL. The caller closes *out in both cases. */
needle_status needle__store_use(needle_store *given, needle_store **out, needle_error *err);

/* Whether a catalog supplies some of its settings and credentials (store/http.h). */
bool needle__store_is_derived(const needle_store *store);

/* Converts a path or URI to the only spelling that the functions below accept. Local files, file:// URIs
 * included, become absolute paths, s3a:// becomes s3://, and a trailing slash is dropped. Object keys stay
 * verbatim. The caller frees *out. */
needle_status needle__uri_normalize(const char *text, char **out, needle_error *err);

static inline bool needle__uri_is_local(const char *uri)
{
    return uri[0] == '/';
}

/* NEEDLE_ENOTFOUND if there is no such object; NEEDLE_EINVAL for a local folder, FIFO or device. */
needle_status needle__store_stat(needle_store *store, const char *uri, needle__identity *out,
                                 const needle__control *control, needle_error *err);

/* How a read of a remote object uses the disk cache. */
typedef enum {
    NEEDLE__READ_CACHED,
    NEEDLE__READ_REFRESHING, /* it asks the store, and caches the reply */
    NEEDLE__READ_UNCACHED
} needle__read_caching;

typedef struct {
    const char *uri;
    const needle__identity *expect; /* NULL: any version */
    uint64_t offset;
    size_t size;
    void *buffer;
    needle__read_caching caching;
} needle__read;

/* Sends the reads together, as one wave, and either fills every buffer or fails. The status is
 * NEEDLE_ESTALE if an object is gone or is not the expected version, and NEEDLE_ECORRUPT if a range lies
 * past its end. Adds to `traffic`; if that is NULL, remote reads are added to the control's `other_traffic`.
 */
needle_status needle__store_read(needle_store *store, const needle__read *reads, size_t count,
                                 needle__traffic *traffic, const needle__control *control, needle_error *err);

/* Appends a whole object to `out`; NEEDLE_ELIMIT if it is larger than `limit`. `identity` may be NULL. */
needle_status needle__store_get(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                                needle__identity *identity, const needle__control *control,
                                needle_error *err);

typedef enum { NEEDLE__PUT_ALWAYS, NEEDLE__PUT_IF_ABSENT, NEEDLE__PUT_IF_MATCH } needle__put_mode;

/* Writes an object whole and durably, or not at all, and makes local folders as needed. The status is
 * NEEDLE_ECONFLICT if the condition fails. `match` is an identity from needle__store_get().
 *
 * The data of a conditional write should hold a unique id, because after a lost reply the object is read
 * back and compared with it. After any failure the write may still have landed, even if the winner's then
 * replaced it, so the caller must not delete anything that the data refers to. */
needle_status needle__store_put(needle_store *store, const char *uri, needle__bytes data,
                                needle__put_mode mode, const needle__identity *match,
                                const needle__control *control, needle_error *err);

/* An object that is already gone is no error. */
needle_status needle__store_remove(needle_store *store, const char *uri, const needle__control *control,
                                   needle_error *err);

/* Removes the draft of an object. A draft is the hidden local file that a killed writer may leave, and it
 * holds the object's bytes too. No writer of this name may still be at work. An object that has no draft
 * is no error. */
needle_status needle__store_remove_draft(const char *uri, needle_error *err);

/* Listings show drafts. This turns the name of a draft, in place, into the name of the object that it was
 * to become. Any other name stays as it is. */
void needle__store_final_name(char *name);

/* `name` is relative to the folder listed. */
typedef needle_status (*needle__list_fn)(void *context, const char *name, const needle__identity *identity,
                                         needle_error *err);

/* Visits every object below a folder, at any depth and in any order. A missing folder counts as empty. */
needle_status needle__store_list(needle_store *store, const char *uri, needle__list_fn visit, void *context,
                                 const needle__control *control, needle_error *err);

/* Does the same, but spares the work for entries of the folder whose names sort before `after`. A store that
 * cannot skip them visits them too. */
needle_status needle__store_list_after(needle_store *store, const char *uri, const char *after,
                                       needle__list_fn visit, void *context, const needle__control *control,
                                       needle_error *err);

/* Gives the disk cache, if there is one, a whole remote object that was just written. */
needle_status needle__store_cache_object(needle_store *store, const char *uri,
                                         const needle__identity *identity, needle__bytes data,
                                         needle_error *err);

/* For how long cached rows of a remote object are returned without a request. */
uint64_t needle__store_recheck_ms(const needle_store *store);

/* Drops every version of an object from the disk cache, as needle__store_remove() also does for a remote
 * object. */
needle_status needle__store_uncache(needle_store *store, const char *uri, needle_error *err);

/* These errors have the same words on every kind of store. `found` is NULL for an object that is gone. */
needle_status needle__fail_stale(const char *uri, const needle__identity *expect,
                                 const needle__identity *found, needle_error *err);
needle_status needle__fail_past_end(const needle__read *read, uint64_t size, needle_error *err);
needle_status needle__fail_conflict(const char *uri, needle_error *err);

/* An upload writes an object through many calls, in bounded memory. The object appears whole at the
 * commit, or not at all. */
typedef struct needle__upload needle__upload;

/* `control` must outlive the upload. */
needle_status needle__upload_open(needle_store *store, const char *uri, const needle__control *control,
                                  needle__upload **out, needle_error *err);
/* Asks for a remote object to go into the disk cache too, if there is one. Call it before the first write. */
void needle__upload_cache(needle__upload *upload);
needle_status needle__upload_write(needle__upload *upload, const void *data, size_t size, needle_error *err);
needle_status needle__upload_commit(needle__upload *upload, needle__identity *identity,
                                    needle_error *err); /* `identity` may be NULL */
void needle__upload_close(needle__upload *upload);      /* aborts one that was not committed */

#endif
