#include "store/remote/client/part_upload.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/temporary.h"
#include "store/local/local.h"

static void upload_cache(void *state)
{
    needle__part_upload *upload = state;
    upload->caching = upload->client.session->disk_cache.folder != NULL;
}

/* A failure here only costs later reads. */
static void copy_pending(needle__part_upload *upload)
{
    const needle__disk_cache *cache = &upload->client.session->disk_cache;
    upload->caching &= upload->size <= cache->capacity / 2;
    if (upload->caching && upload->copy < 0)
        upload->caching = needle__temporary_open(cache->folder, &upload->copy, NULL) == NEEDLE_OK;
    if (upload->caching)
        upload->caching = needle__write_all(upload->copy, upload->pending.data, upload->pending.size);
}

static void fill_cache(needle__part_upload *upload)
{
    bool copied = upload->copy >= 0;
    void *data =
        copied ? mmap(NULL, upload->size, PROT_READ, MAP_PRIVATE, upload->copy, 0) : upload->pending.data;
    if (data == MAP_FAILED)
        return;
    needle__store_cache_object(upload->client.store, upload->uri, &upload->identity,
                               (needle__bytes){data, upload->size}, NULL);
    if (copied)
        munmap(data, upload->size);
}

static needle_status send_pending(needle__part_upload *upload, needle_error *err)
{
    if (upload->part_count >= upload->protocol->most_parts)
        return needle__fail(err, NEEDLE_ELIMIT, "%s: is larger than the store allows", upload->uri);
    needle__bytes parts[NEEDLE__PARTS_AT_ONCE];
    size_t count = 0, part_size = upload->protocol->part_size(upload);
    for (size_t at = 0; at < upload->pending.size; at += part_size) {
        assert(count < NEEDLE__PARTS_AT_ONCE);
        size_t size = NEEDLE__MIN(upload->pending.size - at, part_size);
        parts[count++] = (needle__bytes){upload->pending.data + at, size};
    }
    NEEDLE__TRY(upload->protocol->send(upload, parts, count, err));
    upload->part_count += count;
    copy_pending(upload);
    upload->pending.size = 0;
    return NEEDLE_OK;
}

static size_t buffer_size(const needle__part_upload *upload)
{
    return NEEDLE__PARTS_AT_ONCE * upload->protocol->part_size(upload);
}

static needle_status require_sound(const needle__part_upload *upload, needle_error *err)
{
    return upload->failed ? needle__fail(err, NEEDLE_EIO, "%s: an earlier write failed", upload->uri)
                          : NEEDLE_OK;
}

static needle_status upload_write(void *state, const void *data, size_t size, needle_error *err)
{
    needle__part_upload *upload = state;
    NEEDLE__TRY(require_sound(upload, err));
    upload->failed = true;
    for (size_t at = 0, taken; at < size; at += taken) {
        if (upload->pending.size == buffer_size(upload))
            NEEDLE__TRY(send_pending(upload, err));
        taken = NEEDLE__MIN(size - at, buffer_size(upload) - upload->pending.size);
        if (!needle__buf_append(&upload->pending, (const char *)data + at, taken))
            return needle__no_memory(err);
    }
    upload->size += size;
    upload->failed = false;
    return NEEDLE_OK;
}

static needle_status send_rest(needle__part_upload *upload, needle_error *err)
{
    if (upload->part_count == 0)
        return needle__client_put(&upload->client, upload->uri, needle__buf_bytes(&upload->pending),
                                  &upload->identity, err);
    NEEDLE__TRY(send_pending(upload, err));
    return upload->protocol->complete(upload, err);
}

static needle_status upload_commit(void *state, needle__identity *identity, needle_error *err)
{
    needle__part_upload *upload = state;
    NEEDLE__TRY(require_sound(upload, err));
    needle_status st = send_rest(upload, err);
    upload->failed = st != NEEDLE_OK;
    if (st == NEEDLE_OK && upload->caching)
        fill_cache(upload);
    if (st == NEEDLE_OK && identity)
        *identity = upload->identity;
    return st;
}

static void upload_close(void *state)
{
    needle__part_upload *upload = state;
    if (!upload)
        return;
    if (upload->protocol->release)
        upload->protocol->release(upload);
    if (upload->copy >= 0)
        close(upload->copy);
    needle__client_close(&upload->client);
    needle_store_close(upload->client.store);
    needle__buf_release(&upload->pending);
    free(upload->uri);
    free(upload);
}

needle_status needle__part_upload_open(const needle__part_protocol *protocol, needle_store *store,
                                       const char *uri, needle__upload *out, needle_error *err)
{
    static const needle__upload_steps steps = {upload_cache, upload_write, upload_commit, upload_close};
    needle__part_upload *upload = needle__calloc(1, protocol->state_size);
    if (!upload)
        return needle__no_memory(err);
    upload->protocol = protocol;
    upload->copy = -1;
    out->steps = &steps;
    out->state = upload;
    NEEDLE__TRY(needle__store_use(store, &store, err));
    NEEDLE__TRY(needle__client_open(&upload->client, store, out->control, err));
    upload->uri = needle__strdup(uri);
    return upload->uri ? NEEDLE_OK : needle__no_memory(err);
}
