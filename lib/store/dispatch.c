/* Opens and closes a store, and passes each operation to the backend of its URI. */
#include "store/store.h"

#include "base/memory.h"
#include "base/options.h"
#include "store/backend.h"
#include "store/handle.h"

static const needle__backend *const BACKENDS[] = {&needle__local_backend, &needle__remote_backend};

static const needle__backend *backend_of(const char *uri)
{
    return needle__uri_is_local(uri) ? &needle__local_backend : &needle__remote_backend;
}

bool needle__store_own_text(needle__arena *arena, const char **text)
{
    bool given = *text && **text;
    *text = given ? needle__arena_text(arena, *text) : NULL;
    return !given || *text;
}

static needle_status copy_service(needle_store *store, needle__service_kind kind,
                                  const needle_service_options *theirs, needle_error *err)
{
    needle_service_options *ours = &store->services[kind];
    NEEDLE__TRY(NEEDLE__OPTIONS(ours, theirs, err));
    const char **texts[] = {&ours->endpoint, &ours->region, &ours->access_key, &ours->secret_key,
                            &ours->session_token};
    for (size_t i = 0; i < NEEDLE__COUNT(texts); i++) {
        if (!needle__store_own_text(&store->arena, texts[i]))
            return needle__no_memory(err);
    }
    if (ours->addressing > NEEDLE_ADDRESSING_VIRTUAL)
        return needle__fail(err, NEEDLE_EINVAL, "addressing is %u, which is no needle_addressing",
                            ours->addressing);
    if (!ours->access_key != !ours->secret_key)
        return needle__fail(err, NEEDLE_EINVAL, "give both access_key and secret_key, or neither");
    return NEEDLE_OK;
}

static needle_status copy_options(needle_store *store, const needle_store_options *theirs, needle_error *err)
{
    needle_store_options *ours = &store->options;
    NEEDLE__TRY(NEEDLE__OPTIONS(ours, theirs, err));
    NEEDLE__TRY(copy_service(store, NEEDLE__SERVICE_S3, ours->s3, err));
    NEEDLE__TRY(copy_service(store, NEEDLE__SERVICE_GCS, ours->gcs, err));
    ours->s3 = ours->gcs = NULL;
    if (!needle__store_own_text(&store->arena, &ours->ca_file) ||
        !needle__store_own_text(&store->arena, &ours->cache_dir))
        return needle__no_memory(err);
    return NEEDLE_OK;
}

needle_status needle_store_open(const needle_store_options *opts, needle_store **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    needle_store *store = needle__calloc(1, sizeof *store);
    if (!store)
        return needle__no_memory(err);
    atomic_init(&store->references, 1);
    needle_status st = copy_options(store, opts, err);
    if (st == NEEDLE_OK)
        *out = store;
    else
        needle_store_close(store);
    return st;
}

void needle_store_close(needle_store *store)
{
    while (store && atomic_fetch_sub(&store->references, 1) == 1) {
        needle_store *base = store->base;
        for (size_t i = 0; i < NEEDLE__COUNT(BACKENDS); i++) {
            if (BACKENDS[i]->close)
                BACKENDS[i]->close(store);
        }
        needle__arena_release(&store->arena);
        free(store);
        store = base;
    }
}

needle_status needle__store_use(needle_store *given, needle_store **out, needle_error *err)
{
    if (!given)
        return needle_store_open(NULL, out, err);
    atomic_fetch_add(&given->references, 1);
    *out = given;
    return NEEDLE_OK;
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
    traffic = traffic ? traffic : &uncounted;
    NEEDLE__TRY(needle__local_backend.read(store, reads, count, traffic, control, err));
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
    return backend_of(uri)->list(store, uri, visit, context, control, err);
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
