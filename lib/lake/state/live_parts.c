#include "lake/state/live_parts.h"

#include <assert.h>

#include "base/hash.h"
#include "base/memory.h"
#include "lake/state/part_stats.h"
#include "lake/state/view_cursors.h"

enum { SEARCHES_BEFORE_MAP = 8, FEWEST_BUCKETS = 64, CACHE_LINE = 64, PART_STATS_BYTES = 128 };

static void drop_map(needle__live_parts *r)
{
    free(r->buckets);
    free(r->holders);
    r->buckets = NULL;
    r->holders = NULL;
    r->bucket_count = r->key_count = r->holder_count = r->holder_capacity = 0;
}

void needle__live_parts_release(needle__live_parts *r)
{
    for (size_t i = 0; i < r->slot_count; i++)
        needle__live_part_release(r->slots[i].part);
    free(r->slots);
    drop_map(r);
    needle__view_cursors_release(r->view_cursors);
    needle__table_release(r->table);
}

static uint64_t hash_of(needle__bytes key)
{
    return needle__hash(key.next, key.left, 0) | 1ULL << 63;
}

/* The bucket that has this hash, or the empty one where it would be. */
static needle__live_parts_bucket *find_bucket(const needle__live_parts *r, uint64_t hash)
{
    assert(r->key_count < r->bucket_count); /* so the probe meets an empty bucket */
    assert((r->bucket_count & (r->bucket_count - 1)) == 0);
    for (uint64_t at = hash;; at++) {
        needle__live_parts_bucket *bucket = &r->buckets[at & (r->bucket_count - 1)];
        if (bucket->hash == hash || bucket->hash == 0)
            return bucket;
    }
}

static bool double_buckets(needle__live_parts *r)
{
    needle__live_parts_bucket *old = r->buckets;
    size_t old_count = r->bucket_count;
    r->bucket_count = old ? old_count * 2 : FEWEST_BUCKETS;
    r->buckets = needle__calloc(r->bucket_count, sizeof *r->buckets);
    for (size_t i = 0; r->buckets && old && i < old_count; i++) {
        if (old[i].hash != 0)
            *find_bucket(r, old[i].hash) = old[i];
    }
    free(old);
    return r->buckets != NULL;
}

static bool add_holder(needle__live_parts *r, uint64_t hash, uint32_t slot)
{
    if (r->key_count >= r->bucket_count / 4 * 3 && !double_buckets(r))
        return false;
    needle__live_parts_bucket *bucket = find_bucket(r, hash);
    if (bucket->hash == 0) {
        *bucket = (needle__live_parts_bucket){hash, {slot, 0}};
        r->key_count++;
    } else if (bucket->newest.slot != slot) {
        if (r->holder_count == UINT32_MAX ||
            !NEEDLE__GROW(r->holders, r->holder_capacity, r->holder_count + 1))
            return false;
        r->holders[r->holder_count++] = bucket->newest;
        bucket->newest = (needle__holder){slot, (uint32_t)r->holder_count};
    }
    return true;
}

static bool add_holders(needle__live_parts *r, size_t slot)
{
    needle__bytes list = r->slots[slot].part->info.packing_keys;
    needle__buf key = {0};
    bool added = true;
    while (added && needle__part_stats_next_key(&list, &key))
        added = add_holder(r, hash_of(needle__buf_bytes(&key)), (uint32_t)slot);
    added &= !key.failed;
    needle__buf_release(&key);
    return added;
}

/* Maps the slots from `first` on. A map that cannot be finished is dropped, since it would hide parts. */
static needle_status map_slots(needle__live_parts *r, size_t first, needle_error *err)
{
    bool mapped = r->buckets || double_buckets(r);
    for (size_t i = first; mapped && i < r->slot_count; i++)
        mapped = !r->slots[i].part || add_holders(r, i);
    if (mapped)
        return NEEDLE_OK;
    drop_map(r);
    return needle__no_memory(err);
}

bool needle__live_parts_wants_map(const needle__live_parts *r, size_t searches)
{
    return !r->buckets && !r->one_key && atomic_load(&r->searches) + searches > SEARCHES_BEFORE_MAP;
}

needle_status needle__live_parts_map(needle__live_parts *r, needle_error *err)
{
    return r->buckets ? NEEDLE_OK : map_slots(r, 0, err);
}

/* The first slot whose id is not below this one. */
static size_t find_slot(const needle__live_parts *r, int64_t id)
{
    size_t low = 0, high = r->slot_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (r->slots[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

needle_status needle__live_parts_put(needle__live_parts *r, needle__live_part *part,
                                     needle__live_part **replaced, needle_error *err)
{
    assert(!r->one_key);
    size_t at = find_slot(r, part->info.id);
    *replaced = NULL;
    if (at < r->slot_count && r->slots[at].id == part->info.id && r->slots[at].part) {
        *replaced = r->slots[at].part;
        r->slots[at].part = part;
        return NEEDLE_OK;
    }
    if (at < r->slot_count || !NEEDLE__GROW(r->slots, r->slot_capacity, r->slot_count + 1)) {
        needle__live_part_release(part);
        return at < r->slot_count ? needle__fail(err, NEEDLE_ECORRUPT, "the catalog's parts are out of order")
                                  : needle__no_memory(err);
    }
    r->slots[r->slot_count++] = (needle__live_parts_slot){part->info.id, part};
    assert(at == 0 || r->slots[at - 1].id < part->info.id);
    return r->buckets ? map_slots(r, at, err) : NEEDLE_OK;
}

needle__live_part *needle__live_parts_take(needle__live_parts *r, int64_t id)
{
    size_t at = find_slot(r, id);
    needle__live_part *part = at < r->slot_count && r->slots[at].id == id ? r->slots[at].part : NULL;
    if (!part)
        return NULL;
    r->slots[at].part = NULL;
    if (++r->gaps > r->slot_count / 2) {
        size_t kept = 0;
        for (size_t i = 0; i < r->slot_count; i++) {
            if (r->slots[i].part)
                r->slots[kept++] = r->slots[i];
        }
        assert(kept + r->gaps == r->slot_count);
        r->slot_count = kept;
        r->gaps = 0;
        drop_map(r);
    }
    return part;
}

static bool add_part(needle__part_list *list, needle__live_part *part)
{
    if (!needle__grow((void *)&list->items, &list->capacity, list->count + 1, sizeof(needle__live_part *)))
        return false;
    list->items[list->count++] = needle__live_part_retain(part);
    return true;
}

static bool find_mapped(const needle__live_parts *r, needle__bytes key, needle__part_list *out)
{
    /* Equal hashes may let a part through in vain; its postings have the last word. */
    const needle__live_parts_bucket *bucket = find_bucket(r, hash_of(key));
    for (const needle__holder *holder = bucket->hash ? &bucket->newest : NULL; holder;
         holder = holder->older ? &r->holders[holder->older - 1] : NULL) {
        needle__live_part *part = r->slots[holder->slot].part;
        if (!part)
            continue;
        /* Planning reads most of a part, so its lines are fetched side by side. */
        for (size_t at = 0; at < sizeof *part + PART_STATS_BYTES; at += CACHE_LINE)
            __builtin_prefetch((const char *)part + at);
        if (!add_part(out, part))
            return false;
    }
    return true;
}

static bool find_unmapped(needle__live_parts *r, const needle__bytes *key, needle__part_list *out)
{
    needle__buf scratch = {0};
    bool found = true;
    atomic_fetch_add(&r->searches, key != NULL);
    for (size_t i = 0; found && i < r->slot_count; i++) {
        needle__live_part *part = r->slots[i].part;
        if (part && (!key || needle__part_stats_holds(&part->info, *key, &scratch)))
            found = add_part(out, part);
    }
    found &= !scratch.failed;
    needle__buf_release(&scratch);
    return found;
}

/* A rewritten part has a higher id than later commits, but its sorted run keeps its rows in their place. */
static int compare_parts(const void *left, const void *right)
{
    const needle__part *a = &(*(needle__live_part *const *)left)->info,
                       *b = &(*(needle__live_part *const *)right)->info;
    if (a->partition != b->partition)
        return a->partition > b->partition ? 1 : -1;
    if (a->sorted_run != b->sorted_run)
        return a->sorted_run > b->sorted_run ? 1 : -1;
    return (a->id > b->id) - (a->id < b->id);
}

needle_status needle__live_parts_find(needle__live_parts *r, const needle__bytes *packing_key,
                                      needle__part_list *out, needle_error *err)
{
    size_t first = out->count;
    packing_key = r->one_key ? NULL : packing_key;
    if (!(packing_key && r->buckets ? find_mapped(r, *packing_key, out) : find_unmapped(r, packing_key, out)))
        return needle__no_memory(err);
    if (out->count - first > 1)
        qsort((void *)(out->items + first), out->count - first, sizeof(needle__live_part *), compare_parts);
    return NEEDLE_OK;
}

needle_status needle__live_parts_copy(needle__live_parts *r, const needle__bytes *packing_key,
                                      needle__live_parts *out, needle_error *err)
{
    assert(out->slot_count == 0 && !out->buckets);
    needle__part_list parts = {0};
    bool found = packing_key && r->buckets ? find_mapped(r, *packing_key, &parts)
                                           : find_unmapped(r, packing_key, &parts);
    out->one_key = packing_key != NULL;
    out->slots = found ? needle__calloc(parts.count, sizeof *out->slots) : NULL;
    for (size_t i = 0; i < parts.count; i++) {
        if (out->slots)
            out->slots[out->slot_count++] =
                (needle__live_parts_slot){parts.items[i]->info.id, parts.items[i]};
        else
            needle__live_part_release(parts.items[i]);
    }
    free((void *)parts.items);
    return out->slots ? NEEDLE_OK : needle__no_memory(err);
}
