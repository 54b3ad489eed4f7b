/* Passes each operation of store.h to the backend of its URI. */
#include "base/memory.h"
#include "store/backend.h"

static const needle__backend *backend_of(const char *uri)
{
    return needle__uri_is_local(uri) ? &needle__local_backend : &needle__remote_backend;
}

needle_status needle__store_stat(needle_store *store, const char *uri, needle__identity *out,
                                 const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(control, err));
    return backend_of(uri)->stat(store, uri, out, control, err);
}

needle_status needle__store_read(needle_store *store, const needle__read *reads, size_t count,
                                 needle__traffic *traffic, const needle__control *control, needle_error *err)
{
    needle__traffic uncounted = {0};
    NEEDLE__TRY(
        needle__local_backend.read(store, reads, count, traffic ? traffic : &uncounted, control, err));
    for (size_t i = 0; i < count; i++) {
        if (!needle__uri_is_local(reads[i].uri))
            return needle__remote_backend.read(store, reads + i, count - i, traffic, control, err);
    }
    return NEEDLE_OK;
}

needle_status needle__store_get(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                                needle__identity *identity, const needle__control *control, needle_error *err)
{
    needle__identity unwanted;
    identity = identity ? identity : &unwanted;
    NEEDLE__TRY(needle__control_check(control, err));
    return backend_of(uri)->get(store, uri, limit, out, identity, control, err);
}

needle_status needle__store_put(needle_store *store, const char *uri, needle__bytes data,
                                needle__put_mode mode, const needle__identity *match,
                                const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(control, err));
    return backend_of(uri)->put(store, uri, data, mode, match, control, err);
}

needle_status needle__store_remove(needle_store *store, const char *uri, const needle__control *control,
                                   needle_error *err)
{
    NEEDLE__TRY(needle__control_check(control, err));
    return backend_of(uri)->remove(store, uri, control, err);
}

needle_status needle__store_remove_draft(const char *uri, needle_error *err)
{
    const needle__backend *backend = backend_of(uri);
    return backend->remove_draft ? backend->remove_draft(uri, err) : NEEDLE_OK;
}

needle_status needle__store_list(needle_store *store, const char *uri, needle__list_fn visit, void *context,
                                 const needle__control *control, needle_error *err)
{
    return backend_of(uri)->list(store, uri, "", visit, context, control, err);
}

needle_status needle__store_list_after(needle_store *store, const char *uri, const char *after,
                                       needle__list_fn visit, void *context, const needle__control *control,
                                       needle_error *err)
{
    return backend_of(uri)->list(store, uri, after, visit, context, control, err);
}

needle_status needle__upload_open(needle_store *store, const char *uri, const needle__control *control,
                                  needle__upload **out, needle_error *err)
{
    *out = NULL;
    needle__upload *upload = needle__calloc(1, sizeof *upload);
    if (!upload)
        return needle__no_memory(err);
    upload->control = control;
    needle_status st = backend_of(uri)->upload_open(store, uri, upload, err);
    if (st == NEEDLE_OK)
        *out = upload;
    else
        needle__upload_close(upload);
    return st;
}

void needle__upload_cache(needle__upload *upload)
{
    if (upload->steps->cache)
        upload->steps->cache(upload->state);
}

needle_status needle__upload_write(needle__upload *upload, const void *data, size_t size, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(upload->control, err));
    return upload->steps->write(upload->state, data, size, err);
}

needle_status needle__upload_commit(needle__upload *upload, needle__identity *identity, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(upload->control, err));
    return upload->steps->commit(upload->state, identity, err);
}

void needle__upload_close(needle__upload *upload)
{
    if (!upload)
        return;
    if (upload->steps)
        upload->steps->close(upload->state);
    free(upload);
}
