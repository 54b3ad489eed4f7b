/* A backend carries out the functions of store.h for one kind of URI. There are two: local files, and remote
 * objects. The remote backend in turn has one table for each service (remote/client/service.h). */
#ifndef NEEDLE_STORE_BACKEND_H
#define NEEDLE_STORE_BACKEND_H

#include "store/store.h"

/* The steps of an upload. `state` is the backend's own. */
typedef struct {
    void (*cache)(void *state); /* NULL if there is nothing to cache */
    needle_status (*write)(void *state, const void *data, size_t size, needle_error *err);
    needle_status (*commit)(void *state, needle__identity *identity, needle_error *err);
    void (*close)(void *state); /* accepts NULL */
} needle__upload_steps;

struct needle__upload {
    const needle__control *control;
    const needle__upload_steps *steps;
    void *state;
};

/* Each function does what its namesake in store.h does, except that `identity` is never NULL, nor is the
 * `traffic` of a local read.
 */
typedef struct {
    needle_status (*stat)(needle_store *store, const char *uri, needle__identity *out,
                          const needle__control *control, needle_error *err);
    /* Skips the reads that belong to the other backend. */
    needle_status (*read)(needle_store *store, const needle__read *reads, size_t count,
                          needle__traffic *traffic, const needle__control *control, needle_error *err);
    needle_status (*get)(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                         needle__identity *identity, const needle__control *control, needle_error *err);
    needle_status (*put)(needle_store *store, const char *uri, needle__bytes data, needle__put_mode mode,
                         const needle__identity *match, const needle__control *control, needle_error *err);
    needle_status (*remove)(needle_store *store, const char *uri, const needle__control *control,
                            needle_error *err);
    needle_status (*list)(needle_store *store, const char *uri, const char *after, needle__list_fn visit,
                          void *context, const needle__control *control, needle_error *err);
    /* Sets the upload's `steps` and `state`. If it has set them, the caller closes the state even after a
     * failure. */
    needle_status (*upload_open)(needle_store *store, const char *uri, needle__upload *upload,
                                 needle_error *err);

    /* These two are NULL if the backend has no drafts, or keeps nothing in the store. */
    needle_status (*remove_draft)(const char *uri, needle_error *err);
    void (*close)(needle_store *store);
} needle__backend;

extern const needle__backend needle__local_backend;

/* In a build without NEEDLE_WITH_REMOTE, each of its functions fails with a message that names the option. */
extern const needle__backend needle__remote_backend;

#endif
