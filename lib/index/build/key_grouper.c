#include "index/build/key_grouper.h"

#include <assert.h>

#include "base/memory.h"

enum { FIRST_SLOTS = 256 };

typedef struct {
    uint64_t hash;
    uint32_t key_at;
    uint32_t key_size;
    uint32_t range_count;
    uint32_t hidden;
} group;

typedef struct {
    uint32_t group;
    uint32_t first;
    uint32_t count;
} logged_range;

static inline group *groups_of(const needle__key_grouper *t)
{
    return (group *)(void *)t->groups.data;
}

static inline needle__bytes key_of(const needle__key_grouper *t, const group *g)
{
    return (needle__bytes){t->keys.data + g->key_at, g->key_size};
}

static inline needle__covering *covering_of(const needle__key_grouper *t, size_t number)
{
    return (needle__covering *)(void *)(t->coverings.data + number * t->covering_size);
}

/* With what flushing will take. */
static inline size_t memory_of(const needle__key_grouper *t)
{
    return t->groups.size * 2 + t->keys.size +
           t->log.size / sizeof(logged_range) * (sizeof(logged_range) + sizeof(needle__row_range)) +
           t->coverings.size + t->extremes.total;
}

static bool grow_slots(needle__key_grouper *t)
{
    size_t count = NEEDLE__MAX(t->slot_count * 2, FIRST_SLOTS);
    uint64_t *slots = needle__malloc(count * sizeof *slots);
    if (!slots)
        return false;
    explicit_bzero(slots, count * sizeof *slots); /* a fresh page that is read first would fault twice */
    for (size_t i = 0; i < t->slot_count; i++) {
        if (!t->slots[i])
            continue;
        size_t at = t->slots[i] >> 32 & (count - 1);
        while (slots[at])
            at = (at + 1) & (count - 1);
        slots[at] = t->slots[i];
    }
    free(t->slots);
    t->slots = slots;
    t->slot_count = count;
    return true;
}

static needle_status add_group(needle__key_grouper *t, needle__bytes key, uint64_t hash, needle_error *err)
{
    if (key.left > NEEDLE__MAX_KEY_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT, "a key of %zu bytes exceeds the limit of %d", key.left,
                            NEEDLE__MAX_KEY_BYTES);
    const needle__forgotten *forgotten = &needle__builder_rules(t->builder)->forgotten;
    group g = {hash, (uint32_t)t->keys.size, (uint32_t)key.left, 0,
               t->table == NEEDLE__TABLE_KEYS && needle__forgotten_find(forgotten, key)};
    if (!needle__buf_append(&t->keys, key.next, key.left) || !needle__buf_reserve(&t->groups, sizeof g))
        return needle__no_memory(err);
    if (t->covering_size > 0) {
        if (!needle__buf_zeros(&t->coverings, t->covering_size))
            return needle__no_memory(err);
        covering_of(t, t->groups.size / sizeof g)->times = NEEDLE__NO_TIMES;
    }
    needle__buf_append(&t->groups, &g, sizeof g);
    return NEEDLE_OK;
}

static inline needle_status find_group(needle__key_grouper *t, needle__bytes key, uint64_t hash,
                                       uint32_t *number, needle_error *err)
{
    size_t count = t->groups.size / sizeof(group);
    if (count * 2 >= t->slot_count && !grow_slots(t))
        return needle__no_memory(err);
    size_t mask = t->slot_count - 1, at = hash >> 32 & mask;
    for (; t->slots[at]; at = (at + 1) & mask) {
        *number = (uint32_t)t->slots[at] - 1;
        if (t->slots[at] >> 32 == hash >> 32 &&
            needle__bytes_compare(key_of(t, &groups_of(t)[*number]), key) == 0)
            return NEEDLE_OK;
    }
    NEEDLE__TRY(add_group(t, key, hash, err));
    *number = (uint32_t)count;
    t->slots[at] = hash >> 32 << 32 | (count + 1);
    return NEEDLE_OK;
}

/* A known key costs three dependent cache misses: its slot, its group and its bytes. Each pass overlaps one.
 */
void needle__key_grouper_expect(const needle__key_grouper *t, const uint64_t *hashes, size_t count)
{
    for (int pass = 0; t->slots && pass < 3; pass++) {
        for (size_t i = 0; i < count; i++) {
            const uint64_t *slot = &t->slots[hashes[i] >> 32 & (t->slot_count - 1)];
            if (pass == 0) {
                __builtin_prefetch(slot);
            } else if (*slot && *slot >> 32 == hashes[i] >> 32) {
                const group *g = &groups_of(t)[(uint32_t)*slot - 1];
                __builtin_prefetch(pass == 1 ? (const void *)&g->key_at : t->keys.data + g->key_at);
            }
        }
    }
}

needle_status needle__key_grouper_add(needle__key_grouper *t, needle__bytes key, uint64_t hash,
                                      needle__row_range row_range, bool *hidden, needle__covering **covering,
                                      needle_error *err)
{
    assert(row_range.count > 0 && row_range.first >= t->base);
    if (memory_of(t) >= t->limit || (row_range.first + row_range.count - t->base) >> 32) {
        NEEDLE__TRY(needle__key_grouper_flush(t, err));
        t->base = row_range.first;
    }
    uint32_t number = 0;
    NEEDLE__TRY(find_group(t, key, hash, &number, err));
    group *g = &groups_of(t)[number];
    *hidden = g->hidden;
    *covering = t->covering_size > 0 && !g->hidden ? covering_of(t, number) : NULL;
    if (g->hidden)
        return NEEDLE_OK;
    logged_range entry = {number, (uint32_t)(row_range.first - t->base), (uint32_t)row_range.count};
    if (!needle__buf_append(&t->log, &entry, sizeof entry))
        return needle__no_memory(err);
    g->range_count++;
    return NEEDLE_OK;
}

/* Afterwards a group's `range_count` is the position in `out` where its ranges end. */
static void order_log(needle__key_grouper *t, needle__row_range *out)
{
    group *groups = groups_of(t);
    uint32_t start = 0;
    for (size_t i = 0; i < t->groups.size / sizeof *groups; i++) {
        uint32_t count = groups[i].range_count;
        groups[i].range_count = start;
        start += count;
    }
    const logged_range *log = (const logged_range *)(const void *)t->log.data;
    for (size_t i = 0; i < t->log.size / sizeof *log; i++)
        out[groups[log[i].group].range_count++] = (needle__row_range){t->base + log[i].first, log[i].count};
}

static needle_status hand_over(needle__key_grouper *t, size_t lane, needle__row_range *row_ranges,
                               needle__buf *body, needle__buf *values, needle_error *err)
{
    const needle__indexing_rules *rules = needle__builder_rules(t->builder);
    uint64_t tie = t->file << 32 | (uint32_t)t->flushes++;
    for (size_t i = 0, start = 0; i < t->groups.size / sizeof(group); start = groups_of(t)[i++].range_count) {
        const group *g = &groups_of(t)[i];
        if (g->hidden) {
            const needle__forgotten_key *key = needle__forgotten_find(&rules->forgotten, key_of(t, g));
            NEEDLE__TRY(needle__builder_add_hidden(t->builder, lane, key, tie, err));
            continue;
        }
        body->size = values->size = 0;
        size_t count = needle__row_ranges_join(row_ranges + start, g->range_count - start);
        assert(count > 0 && needle__row_ranges_are_ordered((needle__row_ranges){row_ranges + start, count}));
        needle__posting_encode(row_ranges + start, count, body);
        if (t->covering_size > 0) {
            needle__covering_encode(rules->settings, covering_of(t, i), values);
            needle__buf_sized(body, values->data, values->size);
        }
        if (body->failed || values->failed)
            return needle__no_memory(err);
        NEEDLE__TRY(needle__builder_add_posting(t->builder, lane, t->table, key_of(t, g), g->hash, tie,
                                                needle__buf_bytes(body), err));
    }
    return NEEDLE_OK;
}

needle_status needle__key_grouper_flush(needle__key_grouper *t, needle_error *err)
{
    if (t->groups.size == 0)
        return NEEDLE_OK;
    needle__row_range *row_ranges = needle__malloc(t->log.size / sizeof(logged_range) * sizeof *row_ranges);
    if (!row_ranges)
        return needle__no_memory(err);
    order_log(t, row_ranges);
    needle__buf body = {0}, values = {0};
    size_t lane = needle__builder_take_lane(t->builder);
    needle_status st = hand_over(t, lane, row_ranges, &body, &values, err);
    needle__builder_leave_lane(t->builder, lane);
    needle__buf_release(&body);
    needle__buf_release(&values);
    free(row_ranges);

    t->groups.size = t->keys.size = t->log.size = t->coverings.size = 0;
    needle__arena_release(&t->extremes);
    memset(t->slots, 0, t->slot_count * sizeof *t->slots);
    return st;
}

void needle__key_grouper_release(needle__key_grouper *t)
{
    free(t->slots);
    needle__buf_release(&t->groups);
    needle__buf_release(&t->keys);
    needle__buf_release(&t->log);
    needle__buf_release(&t->coverings);
    needle__arena_release(&t->extremes);
}
