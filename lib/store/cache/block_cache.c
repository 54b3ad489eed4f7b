/* Blocks are found through sharded hash tables, so a hit takes only the lock of its shard. They are
 * evicted from one queue for the whole cache, so a large block can use the room of every shard. Entries of
 * the row cache have a second queue, which is taken from only when they exceed their share. Eviction
 * follows the CLOCK algorithm: a hit gives a block credits, called lives, and the oldest block either
 * spends one to go to the back of the queue, or is evicted.
 *
 * Keeping a block costs more than reading a small part of it, and pays only if the block is hit. A table
 * of recent misses therefore tells which blocks come back soon enough. Threads may
 * overwrite each other's entries in that table, which only costs a miss.
 *
 * The queues' lock is taken before a shard's lock. A published block holds one pin for the cache itself. */
#include "store/cache/block_cache.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/hash.h"
#include "base/memory.h"

enum {
    SHARD_BITS = 6,
    SHARDS = 1 << SHARD_BITS,
    FIRST_BUCKETS = 16,
    FAVOURED_LIVES = 3,
    LARGEST_SHARE = 4, /* one block takes at most a quarter of the cache */
    BLOCK_SHARE = 4,   /* rows give way to blocks until those have a quarter */
    CACHE_LINE = 64,
    BYTES_FOR_A_NOTE = 4096,
    MOST_NOTES = 1 << 22,
    TICK_BYTES = 256
};

typedef struct entry {
    needle__cached block; /* first, so that a block is its entry */
    needle__cache_key key;
    struct entry *chain;
    atomic_uint pins;
    atomic_uchar lives;
    uint8_t lives_on_hit;
    struct entry *older, *newer;
    _Alignas(16) uint8_t data[];
} entry;

typedef union {
    struct {
        pthread_mutex_t lock;
        entry **buckets;
        size_t bucket_count; /* 0, or a power of two */
        size_t count;
        uint64_t hits, misses;
    };
    char spacing[3 * CACHE_LINE]; /* however the array is aligned, no two shards share a line */
} shard;

typedef struct {
    _Atomic uint32_t clock; /* goes on by the size of each miss that is noted */
    atomic_bool full;       /* it has lost an entry to eviction */
    entry *oldest, *newest; /* the cache's lock guards these and the rest */
    uint64_t bytes;
    size_t count;
} queue;

struct needle__cache {
    shard shards[SHARDS];
    uint64_t capacity;
    _Atomic uint64_t *notes; /* of misses: 32 bits of the block's hash, and then the clock */
    size_t note_count;
    pthread_mutex_t lock;
    queue blocks, rows;
};

static queue *queue_of(needle__cache *cache, const needle__cache_key *key)
{
    return key->offset & NEEDLE__CACHE_ROWS ? &cache->rows : &cache->blocks;
}

static shard *shard_of(needle__cache *cache, const needle__cache_key *key)
{
    return &cache->shards[needle__cache_key_hash(key) >> (64 - SHARD_BITS)];
}

/* Where the key's entry is linked, or would be. The shard has buckets. */
static entry **link_of(shard *s, const needle__cache_key *key)
{
    entry **link = &s->buckets[needle__cache_key_hash(key) & (s->bucket_count - 1)];
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->chain;
    return link;
}

/* A table that cannot grow only gets slower. */
static void grow(shard *s)
{
    size_t count = s->bucket_count ? s->bucket_count * 2 : FIRST_BUCKETS;
    entry **buckets = needle__calloc(count, sizeof(entry *));
    if (!buckets)
        return;
    for (size_t i = 0; i < s->bucket_count; i++) {
        for (entry *e = s->buckets[i], *next; e; e = next) {
            next = e->chain;
            entry **head = &buckets[needle__cache_key_hash(&e->key) & (count - 1)];
            e->chain = *head;
            *head = e;
        }
    }
    free(s->buckets);
    s->buckets = buckets;
    s->bucket_count = count;
}

static uint64_t cost_of(size_t size)
{
    return sizeof(entry) + size + NEEDLE__BUF_SLACK;
}

static void enqueue(queue *q, entry *e)
{
    e->older = q->newest;
    e->newer = NULL;
    *(q->newest ? &q->newest->newer : &q->oldest) = e;
    q->newest = e;
    q->bytes += cost_of(e->block.size);
    q->count++;
}

static void dequeue(queue *q, entry *e)
{
    *(e->older ? &e->older->newer : &q->oldest) = e->newer;
    *(e->newer ? &e->newer->older : &q->newest) = e->older;
    q->bytes -= cost_of(e->block.size);
    q->count--;
}

/* Moves a dequeued entry from its shard to a chain, which is to be unpinned outside the lock. */
static void retire(needle__cache *cache, entry *e, entry **chain)
{
    shard *s = shard_of(cache, &e->key);
    pthread_mutex_lock(&s->lock);
    *link_of(s, &e->key) = e->chain;
    s->count--;
    pthread_mutex_unlock(&s->lock);
    e->chain = *chain;
    *chain = e;
}

static void unpin_chain(entry *chain)
{
    for (entry *next; chain; chain = next) {
        next = chain->chain;
        needle__cache_unpin(&chain->block);
    }
}

/* The queue that has to give up room when `arriving_rows` more bytes of rows need some. */
static queue *queue_to_shrink(needle__cache *cache, uint64_t arriving_rows)
{
    bool rows_exceed = cache->rows.bytes + arriving_rows > cache->capacity - cache->capacity / BLOCK_SHARE;
    if (!cache->blocks.oldest || (rows_exceed && cache->rows.oldest))
        return &cache->rows;
    return &cache->blocks;
}

/* Returns the evicted entries as a chain. */
static entry *make_room(needle__cache *cache, const queue *target, uint64_t cost)
{
    entry *evicted = NULL;
    /* Hits on other threads could renew lives forever. */
    size_t reprieves = (cache->blocks.count + cache->rows.count) * (FAVOURED_LIVES + 1);
    while (cache->blocks.bytes + cache->rows.bytes + cost > cache->capacity) {
        queue *q = queue_to_shrink(cache, target == &cache->rows ? cost : 0);
        entry *e = q->oldest;
        if (!e)
            break;
        dequeue(q, e);
        uint8_t lives = atomic_load_explicit(&e->lives, memory_order_relaxed);
        if (lives > 0 && reprieves > 0) {
            reprieves--;
            atomic_store_explicit(&e->lives, lives - 1, memory_order_relaxed);
            enqueue(q, e);
            continue;
        }
        retire(cache, e, &evicted);
        atomic_store_explicit(&q->full, true, memory_order_relaxed);
    }
    return evicted;
}

static int compare_objects(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* `objects` is sorted, or is NULL for all of them. */
static void drop(needle__cache *cache, const uint64_t *objects, size_t count)
{
    queue *queues[] = {&cache->blocks, &cache->rows};
    entry *dropped = NULL;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < NEEDLE__COUNT(queues); i++) {
        for (entry *e = queues[i]->oldest, *next; e; e = next) {
            next = e->newer;
            if (objects && !bsearch(&e->key.file[1], objects, count, sizeof *objects, compare_objects))
                continue;
            dequeue(queues[i], e);
            retire(cache, e, &dropped);
        }
    }
    for (size_t i = 0; dropped && i < NEEDLE__COUNT(queues); i++)
        atomic_store_explicit(&queues[i]->full, false, memory_order_relaxed);
    pthread_mutex_unlock(&cache->lock);
    unpin_chain(dropped);
}

void needle__cache_drop(needle__cache *cache, uint64_t *objects, size_t count)
{
    if (count == 0)
        return;
    qsort(objects, count, sizeof *objects, compare_objects);
    drop(cache, objects, count);
}

void needle__cache_drop_all(needle__cache *cache)
{
    drop(cache, NULL, 0);
}

needle_status needle__cache_open(uint64_t capacity, needle__cache **out, needle_error *err)
{
    size_t note_count = NEEDLE__MIN(capacity / BYTES_FOR_A_NOTE + SHARDS, MOST_NOTES);
    needle__cache *cache = *out = needle__calloc(1, sizeof *cache + note_count * sizeof *cache->notes);
    if (!cache)
        return needle__no_memory(err);
    cache->notes = (_Atomic uint64_t *)(cache + 1);
    cache->note_count = note_count;
    cache->capacity = capacity;
    pthread_mutex_init(&cache->lock, NULL);
    for (size_t i = 0; i < SHARDS; i++)
        pthread_mutex_init(&cache->shards[i].lock, NULL);
    return NEEDLE_OK;
}

void needle__cache_close(needle__cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < SHARDS; i++) {
        for (size_t bucket = 0; bucket < cache->shards[i].bucket_count; bucket++)
            unpin_chain(cache->shards[i].buckets[bucket]);
        free(cache->shards[i].buckets);
        pthread_mutex_destroy(&cache->shards[i].lock);
    }
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

needle__cache_key needle__cache_key_of(const char *uri, const needle__identity *identity)
{
    XXH128_hash_t name = XXH3_128bits(uri, strlen(uri)), version = {(uint64_t)identity->mtime_ns, 0};
    if (identity->tag[0])
        version = XXH3_128bits(identity->tag, strlen(identity->tag));
    uint64_t parts[] = {name.low64, name.high64, version.low64, version.high64, identity->size};
    XXH128_hash_t file = XXH3_128bits(parts, sizeof parts);
    return (needle__cache_key){.file = {file.low64, name.low64}};
}

uint64_t needle__cache_object(const char *uri)
{
    return XXH3_128bits(uri, strlen(uri)).low64;
}

uint64_t needle__cache_capacity(const needle__cache *cache)
{
    return cache->capacity;
}

size_t needle__cache_largest(const needle__cache *cache)
{
    return cache->capacity / LARGEST_SHARE;
}

needle__cached *needle__cache_find(needle__cache *cache, const needle__cache_key *key)
{
    shard *s = shard_of(cache, key);
    pthread_mutex_lock(&s->lock);
    entry *e = s->buckets ? *link_of(s, key) : NULL;
    if (e) {
        atomic_fetch_add_explicit(&e->pins, 1, memory_order_relaxed);
        atomic_store_explicit(&e->lives, e->lives_on_hit, memory_order_relaxed);
    }
    if (!(key->offset & NEEDLE__CACHE_ROWS)) {
        s->hits += e != NULL;
        s->misses += e == NULL;
    }
    pthread_mutex_unlock(&s->lock);
    return e ? &e->block : NULL;
}

bool needle__cache_holds(needle__cache *cache, const needle__cache_key *key)
{
    shard *s = shard_of(cache, key);
    pthread_mutex_lock(&s->lock);
    bool found = s->buckets && *link_of(s, key);
    pthread_mutex_unlock(&s->lock);
    return found;
}

bool needle__cache_is_full(needle__cache *cache, const needle__cache_key *key)
{
    return atomic_load_explicit(&queue_of(cache, key)->full, memory_order_relaxed);
}

bool needle__cache_wants(needle__cache *cache, const needle__cache_key *key, size_t size)
{
    if (key->offset & NEEDLE__CACHE_ROWS && !needle__cache_is_full(cache, key))
        return true;
    queue *q = queue_of(cache, key);
    uint64_t hash = needle__cache_key_hash(key), mark = hash >> 32 << 32;
    _Atomic uint64_t *slot = &cache->notes[(uint32_t)hash % cache->note_count];
    uint32_t now =
        atomic_fetch_add_explicit(&q->clock, (uint32_t)(size / TICK_BYTES + 1), memory_order_relaxed);
    uint64_t note = atomic_exchange_explicit(slot, mark | now, memory_order_relaxed);
    return note >> 32 << 32 == mark && (uint32_t)(now - note) <= cache->capacity / TICK_BYTES;
}

needle__cached *needle__cache_reserve(needle__cache *cache, size_t size)
{
    if (size > needle__cache_largest(cache) || cost_of(size) > cache->capacity)
        return NULL;
    return needle__cache_allocate(size);
}

needle__cached *needle__cache_allocate(size_t size)
{
    entry *e = needle__malloc(cost_of(size));
    if (!e)
        return NULL;
    e->block = (needle__cached){e->data, size};
    atomic_init(&e->pins, 1);
    memset(e->data + size, 0, NEEDLE__BUF_SLACK);
    return &e->block;
}

/* Links `e` in the place of any entry with its key, which it returns in *replaced. */
static bool insert(shard *s, entry *e, entry **replaced)
{
    pthread_mutex_lock(&s->lock);
    if (s->count >= s->bucket_count / 4) /* so that most misses find an empty bucket */
        grow(s);
    bool inserted = s->buckets != NULL;
    if (inserted) {
        entry **link = link_of(s, &e->key);
        *replaced = *link;
        e->chain = *link ? (*link)->chain : NULL;
        s->count += *link == NULL;
        *link = e;
        atomic_fetch_add_explicit(&e->pins, 1, memory_order_relaxed);
    }
    pthread_mutex_unlock(&s->lock);
    return inserted;
}

void needle__cache_publish(needle__cache *cache, const needle__cache_key *key, needle__cached *block,
                           bool favoured)
{
    entry *e = (entry *)block, *replaced = NULL;
    e->key = *key;
    e->lives_on_hit = favoured ? FAVOURED_LIVES + 1 : 1;
    atomic_init(&e->lives, favoured ? FAVOURED_LIVES : 0);

    queue *q = queue_of(cache, key);
    pthread_mutex_lock(&cache->lock);
    entry *evicted = make_room(cache, q, cost_of(block->size));
    if (insert(shard_of(cache, key), e, &replaced))
        enqueue(q, e);
    if (replaced) {
        dequeue(q, replaced);
        replaced->chain = evicted;
        evicted = replaced;
    }
    pthread_mutex_unlock(&cache->lock);
    unpin_chain(evicted);
}

needle__cached *needle__cache_pin(needle__cached *block)
{
    atomic_fetch_add_explicit(&((entry *)block)->pins, 1, memory_order_relaxed);
    return block;
}

void needle__cache_unpin(needle__cached *block)
{
    entry *e = (entry *)block;
    if (e && atomic_fetch_sub_explicit(&e->pins, 1, memory_order_acq_rel) == 1)
        free(e);
}

needle__cache_stats needle__cache_measure(needle__cache *cache)
{
    needle__cache_stats stats = {.capacity = cache->capacity};
    pthread_mutex_lock(&cache->lock);
    stats.bytes = cache->blocks.bytes + cache->rows.bytes;
    pthread_mutex_unlock(&cache->lock);
    for (size_t i = 0; i < SHARDS; i++) {
        shard *s = &cache->shards[i];
        pthread_mutex_lock(&s->lock);
        stats.hits += s->hits;
        stats.misses += s->misses;
        pthread_mutex_unlock(&s->lock);
    }
    return stats;
}
