/* The store's handle, and the choice between local files and remote objects. */
#include "store/store.h"

#include "base/memory.h"
#include "base/options.h"
#include "store/local/local.h"
#include "store/remote/client/operations.h"

/* One of `draft` and `multipart` is set. */
struct needle__upload {
    const needle__control *control;
    needle__draft *draft;
    needle__multipart *multipart;
};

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
        needle__session_close(atomic_load(&store->session));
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
    return needle__uri_is_local(uri) ? needle__local_stat(uri, out, err)
                                     : needle__remote_stat(store, uri, out, control, err);
}

needle_status needle__store_read(needle_store *store, const needle__read *reads, size_t count,
                                 needle__traffic *traffic, const needle__control *control, needle_error *err)
{
    needle__traffic uncounted = {0};
    traffic = traffic ? traffic : &uncounted;
    NEEDLE__TRY(needle__local_read(reads, count, traffic, control, err));
    for (size_t i = 0; i < count; i++) {
        if (!needle__uri_is_local(reads[i].uri))
            return needle__remote_read(store, reads + i, count - i, traffic, control, err);
    }
    return NEEDLE_OK;
}

needle_status needle__store_get(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                                needle__identity *identity, const needle__control *control, needle_error *err)
{
    needle__identity unwanted;
    identity = identity ? identity : &unwanted;
    NEEDLE__TRY(needle__control_check(control, err));
    return needle__uri_is_local(uri) ? needle__local_get(uri, limit, out, identity, err)
                                     : needle__remote_get(store, uri, limit, out, identity, control, err);
}

needle_status needle__store_put(needle_store *store, const char *uri, needle__bytes data,
                                needle__put_mode mode, const needle__identity *match,
                                const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(control, err));
    if (!needle__uri_is_local(uri))
        return needle__remote_put(store, uri, data, mode, match, control, err);
    needle__draft *draft = NULL;
    needle_status st = needle__draft_open(uri, &draft, err);
    if (st == NEEDLE_OK)
        st = needle__draft_write(draft, data.next, data.left, err);
    if (st == NEEDLE_OK)
        st = needle__draft_commit(draft, mode, match, NULL, err);
    needle__draft_close(draft);
    return st;
}

needle_status needle__store_remove(needle_store *store, const char *uri, const needle__control *control,
                                   needle_error *err)
{
    NEEDLE__TRY(needle__control_check(control, err));
    return needle__uri_is_local(uri) ? needle__local_remove(uri, err)
                                     : needle__remote_remove(store, uri, control, err);
}

needle_status needle__store_list(needle_store *store, const char *uri, needle__list_fn visit, void *context,
                                 const needle__control *control, needle_error *err)
{
    return needle__uri_is_local(uri) ? needle__local_list(uri, visit, context, control, err)
                                     : needle__remote_list(store, uri, visit, context, control, err);
}

needle_status needle__upload_open(needle_store *store, const char *uri, const needle__control *control,
                                  needle__upload **out, needle_error *err)
{
    *out = NULL;
    needle__upload *upload = needle__calloc(1, sizeof *upload);
    if (!upload)
        return needle__no_memory(err);
    upload->control = control;
    needle_status st = needle__uri_is_local(uri)
                           ? needle__draft_open(uri, &upload->draft, err)
                           : needle__multipart_open(store, uri, control, &upload->multipart, err);
    if (st == NEEDLE_OK)
        *out = upload;
    else
        needle__upload_close(upload);
    return st;
}

void needle__upload_cache(needle__upload *upload)
{
    if (upload->multipart)
        needle__multipart_cache(upload->multipart);
}

needle_status needle__upload_write(needle__upload *upload, const void *data, size_t size, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(upload->control, err));
    return upload->draft ? needle__draft_write(upload->draft, data, size, err)
                         : needle__multipart_write(upload->multipart, data, size, err);
}

needle_status needle__upload_commit(needle__upload *upload, needle__identity *identity, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(upload->control, err));
    return upload->draft ? needle__draft_commit(upload->draft, NEEDLE__PUT_ALWAYS, NULL, identity, err)
                         : needle__multipart_commit(upload->multipart, identity, err);
}

void needle__upload_close(needle__upload *upload)
{
    if (!upload)
        return;
    needle__draft_close(upload->draft);
    needle__multipart_close(upload->multipart);
    free(upload);
}
