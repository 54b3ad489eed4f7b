#include "query/cache/row_cache.h"

#include "base/counters.h"
#include "base/hash.h"
#include "base/memory.h"
#include "parquet/format/format.h"
#include "query/cache/row_entry.h"
#include "query/cache/row_tags.h"
#include "query/pins.h"
#include "store/cache/disk_cache.h"

enum {
    PINNED_BYTES = 32 << 20,
    MOST_DISK_WRITES = 16384, /* for one query, which each write delays */
    COSTLY_BYTES = 256 << 10, /* decompressing this takes several times as long as writing a record */
    CHECKED_FILES = 64
};

/* The name of an entry. */
typedef struct {
    needle__cache_key key;
    const char *uri;
    bool costly; /* its rows are known to be worth a record on disk, and room in a full cache */
} entry_name;

/* What one query knows of the cache. */
typedef struct needle__row_cache_user {
    needle__cache *memory;
    const needle__disk_cache *disk;
    const size_t
        *tagged_columns; /* those of the shape that `tags` are for; a sieve gives a query a new one */
    const needle__schema *tagged; /* and the file schema */
    uint64_t *tags;
    needle__pins pins;
    size_t pinned_bytes;
    const char *checked[CHECKED_FILES]; /* URIs of local files that were found unchanged */

    /* The rows of a hit may come in several slices, which are gathered and then stored at once. */
    needle__buf gathered;
    entry_name gathered_name;
    uint64_t gathered_rows;
    uint64_t stored_bytes;
    size_t disk_writes;
} user;

/* NULL if the unit's rows are not to be cached. Those of a scan or a range would only push keys out, and
 * included columns in a mapping are as near as the cache. */
static user *user_for(needle_query *q, const needle__unit *unit)
{
    if (!q->provider.owner.name || !unit->answer->text.data || unit->hit->mapped || q->is_pass ||
        needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
        return NULL;
    if (q->row_cache && q->row_cache->tagged_columns == q->shape.columns)
        return q->row_cache;
    const needle__disk_cache *disk;
    (void)needle__store_disk_cache(q->provider.store, &disk, NULL); /* a remote read reports the failure */
    if (!disk && !q->provider.cache)
        return NULL;
    user *u = q->row_cache ? q->row_cache : needle__arena_alloc(&q->arena, 1, sizeof *u);
    uint64_t *tags = needle__arena_alloc(&q->arena, q->shape.work.child_count, sizeof *tags);
    if (!u || !tags)
        return NULL;
    u->memory = q->provider.cache;
    u->disk = disk;
    u->tags = tags;
    u->tagged_columns = q->shape.columns;
    u->tagged = NULL;
    return q->row_cache = u;
}

static needle__row_selection selection_of(needle_query *q, user *u, const needle__unit *unit)
{
    if (u->tagged != unit->hit->file.schema)
        needle__row_tags(&q->shape, unit->hit->file.schema, u->tags);
    u->tagged = unit->hit->file.schema;
    size_t count = needle__unit_needs_time(q, unit) ? q->shape.work.child_count : q->shape.always_count;
    return (needle__row_selection){{unit->row_ranges, unit->range_count}, u->tags, count};
}

static entry_name name_of(const needle__unit *unit)
{
    const needle__hit *hit = unit->hit;
    needle_text key = unit->answer->text;
    entry_name name = {.key = needle__mapped_cache_key(&hit->file), .uri = hit->file.uri};
    name.key.file[0] ^= needle__hash(key.data, key.size, needle__row_tag_of_constants(hit));
    name.key.offset = NEEDLE__CACHE_ROWS | hit->row_ranges->first;
    return name;
}

/* Another release may decode a value differently, so each has records of its own. */
static needle__disk_record record_of(const needle_query *q, const entry_name *name)
{
    uint64_t release = needle__hash(needle_version(), strlen(needle_version()), 0);
    return (needle__disk_record){name->uri, q->provider.owner.name,
                                 needle__hash(&name->key, sizeof name->key, release),
                                 NEEDLE__ROW_ENTRY_FORMAT};
}

static needle__bytes bytes_of(const needle__cached *entry)
{
    return (needle__bytes){entry->data, entry->size};
}

/* Whether rows have been erased since the query began, so that it may hold some that no cache should. */
static bool is_overtaken(const needle_query *q)
{
    return q->provider.owner.generation < *q->provider.owner.purged;
}

/* Stores an entry in memory, on disk or both. A purge raises `purged` before it drops anything. So either it
 * drops this entry, or the second check here sees it. */
static void store(const needle_query *q, const user *u, const entry_name *name, needle__bytes entry,
                  bool on_disk)
{
    if (is_overtaken(q))
        return;
    needle__cached *block = u->memory ? needle__cache_reserve(u->memory, entry.left) : NULL;
    bool in_memory = block != NULL;
    if (!block && on_disk)
        block = needle__cache_allocate(entry.left);
    if (!block)
        return;
    memcpy(block->data, entry.next, entry.left);
    if (in_memory)
        needle__cache_publish(u->memory, &name->key, block, false);
    if (on_disk) {
        needle__disk_record record = record_of(q, name);
        needle__disk_cache_keep_record(u->disk, &record, (needle__bytes){block->data, block->size});
    }
    needle__cache_unpin(block);
    if (!is_overtaken(q))
        return;
    if (in_memory)
        needle__cache_drop(u->memory, &(uint64_t){needle__cache_object(name->uri)}, 1);
    if (on_disk)
        (void)needle__disk_cache_drop(u->disk, name->uri, NULL);
}

static needle__cached *load(const needle_query *q, const user *u, const entry_name *name)
{
    needle__disk_record record = record_of(q, name);
    return needle__disk_cache_load_record(u->disk, &record);
}

/* Gives the entry back if it has the selection, and otherwise unpins it. */
static needle__cached *if_covering(needle__cached *entry, const needle__row_selection *what)
{
    if (entry && needle__row_entry_covers(bytes_of(entry), what))
        return entry;
    needle__cache_unpin(entry);
    return NULL;
}

/* Returns a pinned entry that has the selection, or NULL. */
static needle__cached *find(const needle_query *q, user *u, const entry_name *name,
                            const needle__row_selection *what)
{
    needle__cached *entry = if_covering(needle__pins_find(&u->pins, &name->key), what);
    if (!entry && u->memory)
        entry = if_covering(needle__cache_find(u->memory, &name->key), what);
    if (entry || !u->disk)
        return entry;
    entry = if_covering(load(q, u, name), what);
    if (entry)
        store(q, u, name, bytes_of(entry), false);
    return entry;
}

static uint64_t memory_capacity(const user *u)
{
    return u->memory ? needle__cache_capacity(u->memory) : 0;
}

bool needle__row_cache_holds(needle_query *q, const needle__unit *unit)
{
    user *u = user_for(q, unit);
    if (!u)
        return false;
    entry_name name = name_of(unit);
    needle__row_selection what = selection_of(q, u, unit);
    needle__cached *entry = find(q, u, &name, &what);
    if (!entry)
        return false;
    size_t size = entry->size, pin_count = u->pins.count;
    if (u->pinned_bytes < NEEDLE__MAX(memory_capacity(u), PINNED_BYTES))
        needle__pins_add(&u->pins, &name.key, entry);
    else
        needle__cache_unpin(entry);
    u->pinned_bytes += u->pins.count > pin_count ? size : 0;
    return true;
}

bool needle__row_cache_spares_reads(needle_query *q, const needle__unit *unit)
{
    bool caller_checks = !q->own_io && !q->provider.immutable && needle__uri_is_local(unit->hit->file.uri);
    return !caller_checks && needle__row_cache_holds(q, unit);
}

/* A caller that brings its own I/O is given a few bytes to read instead, when the wave is planned. */
static needle_status check_file(const needle_query *q, user *u, const entry_name *name,
                                const needle__mapped_file *file, needle_error *err)
{
    const char **checked = &u->checked[name->key.file[1] % CHECKED_FILES];
    if (!q->own_io || q->provider.immutable || !needle__uri_is_local(file->uri) || *checked == file->uri)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__local_check(file, err));
    *checked = file->uri;
    return NEEDLE_OK;
}

static needle_status append_rows(const needle__cached *entry, const needle__row_selection *what,
                                 uint64_t rows, needle__column *batch, needle_error *err)
{
    NEEDLE__TRY(needle__row_entry_read(bytes_of(entry), what, batch, err));
    for (size_t i = what->tag_count; i < batch->field->child_count; i++)
        NEEDLE__TRY(needle__column_append_nulls(&batch->children[i], rows, err));
    return needle__column_commit(batch, NULL, rows, err);
}

needle_status needle__row_cache_read(needle_query *q, const needle__unit *slice, needle__column *batch,
                                     bool *found, needle_error *err)
{
    *found = false;
    user *u = user_for(q, slice);
    if (!u)
        return NEEDLE_OK;
    entry_name name = name_of(slice);
    needle__row_selection what = selection_of(q, u, slice);
    what.tag_count = NEEDLE__MIN(what.tag_count, batch->field->child_count);
    needle__cached *entry = find(q, u, &name, &what);
    if (!entry)
        return NEEDLE_OK;
    needle_status st = check_file(q, u, &name, &slice->hit->file, err);
    if (st == NEEDLE_OK)
        st = append_rows(entry, &what, slice->rows, batch, err);
    needle__cache_unpin(entry);
    *found = st == NEEDLE_OK;
    if (*found) {
        slice->answer->traffic.row_cache_hits++;
        needle__counter_add(NEEDLE__COUNT_ROW_CACHE_HITS, 1);
    } else if (st != NEEDLE_ENOMEM) {
        needle__column_truncate(batch, batch->length);
    }
    return st;
}

/* The raw size of a page's last compressed stream; its first block may hold only levels. Snappy's blocks are
 * small, and are decompressed only in part. */
static uint64_t stream_bytes(needle__page_ref ref)
{
    if (ref.page->block_count == 0)
        return 0;
    const needle__block *start = &ref.blocks[needle__chain_first(ref, ref.page->block_count - 1)];
    return needle__block_kind_of(start) == NEEDLE__BLOCK_CODEC ? ref.page->raw_size - start->raw_offset : 0;
}

/* The bytes that a decoder has to decompress in one go to reach a row of a leaf. */
static uint64_t bytes_to_decompress(const needle__mapped_file *file, size_t leaf, uint64_t row)
{
    needle__leaf_map map;
    needle__page_ref ref, dictionary;
    if (needle__map_leaf(file->map, leaf, &map, NULL) != NEEDLE_OK ||
        needle__map_page(&map, needle__map_find_row(&map, row), &ref, NULL) != NEEDLE_OK)
        return 0;
    uint64_t bytes = stream_bytes(ref);
    if (ref.page->encoding == NEEDLE__ENCODING_RLE_DICTIONARY &&
        needle__map_dictionary(&map, ref.page, &dictionary, NULL) == NEEDLE_OK)
        bytes += stream_bytes(dictionary);
    return bytes;
}

/* Whether it takes a request, or much decompression, to read the slice's rows again. */
static bool is_costly(needle_query *q, const needle__unit *slice)
{
    const needle__mapped_file *file = &slice->hit->file;
    if (!needle__uri_is_local(file->uri))
        return true;
    const needle__origin *origins = needle__shape_bind(&q->shape, file->schema);
    uint64_t bytes = 0;
    for (size_t i = 0; i < q->shape.slot_count && bytes < COSTLY_BYTES; i++) {
        if (origins[i].kind != NEEDLE__FROM_FILE && origins[i].kind != NEEDLE__FROM_CAST)
            continue;
        const needle__node *node = &file->schema->node.children[origins[i].index];
        for (size_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++)
            bytes += bytes_to_decompress(file, leaf, slice->row_ranges->first);
    }
    return bytes >= COSTLY_BYTES;
}

static bool goes_on_disk(const user *u, const entry_name *name)
{
    return u->disk && name->costly && u->disk_writes < MOST_DISK_WRITES;
}

/* A query that has filled the memory once would only evict its own rows. */
static bool fills_memory(const user *u)
{
    return u->stored_bytes < memory_capacity(u);
}

/* The largest entry that some cache takes, or 0. */
static size_t size_limit(const user *u, const entry_name *name)
{
    if (goes_on_disk(u, name))
        return NEEDLE__LARGEST_RECORD;
    if (!fills_memory(u))
        return 0;
    return NEEDLE__MIN(needle__cache_largest(u->memory), NEEDLE__LARGEST_RECORD);
}

static void store_gathered(needle_query *q, user *u)
{
    const entry_name *name = &u->gathered_name;
    bool on_disk = goes_on_disk(u, name);
    u->gathered_rows = 0;
    if (u->gathered.size == 0)
        return;
    if (name->costly || needle__cache_wants(u->memory, &name->key, u->gathered.size)) {
        needle__cached *older = u->memory ? needle__cache_find(u->memory, &name->key) : NULL;
        if (!older && on_disk)
            older = load(q, u, name);
        if (older)
            needle__row_entry_merge(&u->gathered, bytes_of(older), size_limit(u, name));
        needle__cache_unpin(older);
        store(q, u, name, needle__buf_bytes(&u->gathered), on_disk);
    }
    u->stored_bytes += u->gathered.size;
    u->disk_writes += on_disk;
    u->gathered.size = 0;
}

void needle__row_cache_keep(needle_query *q, const needle__unit *slice, const needle__column *batch,
                            size_t first)
{
    user *u = user_for(q, slice);
    if (!u)
        return;
    slice->answer->traffic.row_cache_misses++;
    needle__counter_add(NEEDLE__COUNT_ROW_CACHE_MISSES, 1);
    if (!fills_memory(u) && (!u->disk || u->disk_writes >= MOST_DISK_WRITES))
        return;
    entry_name name = name_of(slice);
    if (memcmp(&name.key, &u->gathered_name.key, sizeof name.key) != 0) {
        store_gathered(q, u);
        u->gathered_name = name;
        if (u->disk || needle__cache_is_full(u->memory, &name.key))
            u->gathered_name.costly = is_costly(q, slice);
    }
    size_t limit = size_limit(u, &u->gathered_name);
    if (limit == 0 || needle__object_confirm(q->unconfirmed, NEEDLE_OK, NULL) != NEEDLE_OK)
        return;
    needle__row_selection what = selection_of(q, u, slice);
    what.tag_count = NEEDLE__MIN(what.tag_count, batch->field->child_count);
    if (needle__row_entry_add(&u->gathered, &what, batch, first, limit))
        u->gathered_rows += slice->rows;
    if (u->gathered_rows >= slice->hit->rows)
        store_gathered(q, u);
}

void needle__row_cache_leave(needle_query *q)
{
    user *u = q->row_cache;
    if (!u)
        return;
    store_gathered(q, u);
    needle__buf_release(&u->gathered);
    needle__pins_release(&u->pins);
    u->pinned_bytes = 0;
}
