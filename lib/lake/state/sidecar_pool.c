#include "lake/state/sidecar_pool.h"

#include <sys/resource.h>

#include "base/memory.h"

enum {
    LOCAL_SLOTS = 16384, /* well below the kernel's limit on mappings */
    REMOTE_SLOTS = 512,  /* each holds a descriptor */
    MOST_SHARE = 2048
};

/* Part ids rise one by one, so indexing by id rarely puts two live parts in one slot. */
struct needle__sidecar_pool {
    pthread_mutex_t lock;
    size_t slot_count;
    size_t share;
    needle__sidecar *slots[];
};

needle__sidecar_pool *needle__sidecar_pool_new(bool remote)
{
    struct rlimit files = {1024, 1024}; /* of which connections to the store may take half */
    if (remote)
        getrlimit(RLIMIT_NOFILE, &files);
    size_t slots = remote ? NEEDLE__MIN(files.rlim_cur / 4 + 1, REMOTE_SLOTS) : LOCAL_SLOTS;
    needle__sidecar_pool *pool = needle__calloc(1, sizeof *pool + slots * sizeof(needle__sidecar *));
    if (pool) {
        pool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        pool->slot_count = slots;
        pool->share = remote ? NEEDLE__MIN(files.rlim_cur / 8 + 1, MOST_SHARE) : MOST_SHARE;
    }
    return pool;
}

void needle__sidecar_pool_free(needle__sidecar_pool *pool)
{
    for (size_t i = 0; pool && i < pool->slot_count; i++)
        needle__sidecar_release(pool->slots[i]);
    free(pool);
}

size_t needle__sidecar_pool_share(const needle__sidecar_pool *pool)
{
    return pool->share;
}

void needle__sidecar_release(needle__sidecar *sidecar)
{
    if (!sidecar || atomic_fetch_sub(&sidecar->references, 1) != 1)
        return;
    needle__fragment_close(sidecar->fragment);
    free((void *)sidecar->file.uri);
    free(sidecar);
}

static needle__sidecar **slot_of(needle__sidecar_pool *pool, int64_t part_id)
{
    return &pool->slots[(uint64_t)part_id % pool->slot_count];
}

void needle__sidecar_pool_drop(needle__sidecar_pool *pool, int64_t part_id)
{
    pthread_mutex_lock(&pool->lock);
    needle__sidecar **slot = slot_of(pool, part_id),
                    *sidecar = *slot && (*slot)->part_id == part_id ? *slot : NULL;
    if (sidecar)
        *slot = NULL;
    pthread_mutex_unlock(&pool->lock);
    needle__sidecar_release(sidecar);
}

needle__sidecar *needle__sidecar_pool_find(needle__sidecar_pool *pool, const needle__part *part)
{
    pthread_mutex_lock(&pool->lock);
    needle__sidecar *sidecar = *slot_of(pool, part->id);
    /* A takeover may have recorded another identity for the part. */
    bool usable = sidecar && sidecar->part_id == part->id &&
                  !needle__object_is_spoiled(sidecar->fragment->objects) &&
                  needle__identity_equal(&sidecar->file.identity, &part->identity);
    if (usable)
        atomic_fetch_add(&sidecar->references, 1);
    pthread_mutex_unlock(&pool->lock);
    return usable ? sidecar : NULL;
}

void needle__sidecar_pool_put(needle__sidecar_pool *pool, needle__sidecar *sidecar)
{
    needle__sidecar **slot = slot_of(pool, sidecar->part_id);
    atomic_fetch_add(&sidecar->references, 1);
    pthread_mutex_lock(&pool->lock);
    needle__sidecar *displaced = *slot;
    *slot = sidecar;
    pthread_mutex_unlock(&pool->lock);
    needle__sidecar_release(displaced);
}
