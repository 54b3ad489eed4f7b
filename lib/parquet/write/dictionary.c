/* The hash table uses open addressing, and is at most half full. Values are compared as bytes, so -0.0 and
 * each NaN keep their bits. */
#include "parquet/write/dictionary.h"

#include "base/hash.h"
#include "base/memory.h"

enum { FIRST_SLOTS = 256, LONGEST_PROBE = 256, SHORT = 16, FORECAST_RUNS = 32768 };

typedef struct {
    uint32_t hash;
    uint32_t entry; /* plus 1; 0: free */
} slot;

/* A value, with its first and last bytes at hand. For a SHORT one they are all of it. */
typedef struct {
    needle__bytes bytes;
    uint64_t head, tail;
} probe;

static inline probe probe_of(const needle__out_values *values, size_t i)
{
    needle__bytes v = needle__out_value(values, i);
    if (v.left >= 8)
        return (probe){v, needle__load64(v.next), needle__load64(v.next + v.left - 8)};
    if (v.left >= 4)
        return (probe){v, needle__load32(v.next), needle__load32(v.next + v.left - 4)};
    if (v.left > 0)
        return (probe){v, v.next[0] | (uint64_t)v.next[v.left / 2] << 8, v.next[v.left - 1]};
    return (probe){v, 0, 0};
}

static inline bool same(probe a, probe b)
{
    return ((a.bytes.left ^ b.bytes.left) | (a.head ^ b.head) | (a.tail ^ b.tail)) == 0 &&
           (a.bytes.left <= SHORT || memcmp(a.bytes.next, b.bytes.next, a.bytes.left) == 0);
}

static inline uint32_t hash_of(probe value)
{
    if (value.bytes.left > SHORT)
        return (uint32_t)needle__hash(value.bytes.next, value.bytes.left, 0);
    unsigned __int128 product = (unsigned __int128)(value.head ^ UINT64_C(0x9e3779b97f4a7c15)) *
                                (value.tail ^ (UINT64_C(0x94d049bb133111eb) + value.bytes.left));
    return (uint32_t)(((uint64_t)product ^ (uint64_t)(product >> 64)) * UINT64_C(0xbf58476d1ce4e5b9) >> 32);
}

/* Whether the dictionary is bound to outgrow `limit`, judged from `seen` of `total` values. As in the
 * birthday problem, n draws from d values repeat about n * n / 2d times. */
static bool is_hopeless(const needle__out_dictionary *d, size_t count, size_t seen, size_t total,
                        size_t limit)
{
    size_t different = NEEDLE__MIN(d->runs * d->runs / (2 * (d->runs - count)), count * total / seen);
    return different * (d->plain_size / count) > limit + limit / 2;
}

/* Moves the entries to a table of `count` slots, and returns it. */
static slot *rehash(needle__buf *slots, size_t count)
{
    needle__buf larger = {0};
    if (!needle__buf_zeros(&larger, count * sizeof(slot)))
        return NULL;
    slot *to = (slot *)(void *)larger.data;
    const slot *from = (const slot *)(void *)slots->data;
    for (size_t i = 0; i < slots->size / sizeof(slot); i++) {
        size_t at = from[i].hash & (count - 1);
        while (from[i].entry && to[at].entry)
            at = (at + 1) & (count - 1);
        if (from[i].entry)
            to[at] = from[i];
    }
    needle__buf_release(slots);
    *slots = larger;
    return to;
}

needle_status needle__out_dictionary_build(needle__out_dictionary *dictionary,
                                           const needle__out_values *values, size_t limit, needle_error *err)
{
    needle__out_dictionary *d = dictionary;
    d->count = d->plain_size = d->runs = d->first_memory.size = d->index_memory.size = d->slots.size = 0;
    size_t capacity = FIRST_SLOTS, count = 0, bytes = values->count * sizeof(uint32_t);
    uint32_t *firsts = (uint32_t *)(void *)needle__buf_extend(&d->first_memory, bytes);
    uint32_t *indices = (uint32_t *)(void *)needle__buf_extend(&d->index_memory, bytes);
    slot *table = rehash(&d->slots, capacity);
    if (!firsts || !indices || !table)
        return needle__no_memory(err);

    probe previous = {0};
    for (size_t i = 0; i < values->count; i++) {
        probe value = probe_of(values, i);
        if (i > 0 && same(value, previous)) {
            indices[i] = indices[i - 1];
            continue;
        }
        previous = value;
        if (++d->runs == FORECAST_RUNS && count > 0 && is_hopeless(d, count, i, values->count, limit))
            return NEEDLE_OK;
        uint32_t hash = hash_of(value);
        slot *s = &table[hash & (capacity - 1)];
        for (size_t probes = 1; s->entry; s = &table[(hash + probes++) & (capacity - 1)]) {
            if (s->hash == hash && same(value, probe_of(values, firsts[s->entry - 1])))
                break;
            if (probes > LONGEST_PROBE)
                return NEEDLE_OK; /* values that collide this much would take quadratic time */
        }
        if (s->entry) {
            indices[i] = s->entry - 1;
            continue;
        }
        d->plain_size += needle__out_plain_size(values, i, i + 1);
        if (d->plain_size > limit)
            return NEEDLE_OK;
        indices[i] = (uint32_t)count;
        firsts[count++] = (uint32_t)i;
        *s = (slot){hash, (uint32_t)count};
        if (2 * count > capacity)
            table = rehash(&d->slots, capacity *= 4);
        if (!table)
            return needle__no_memory(err);
    }
    d->count = count;
    d->firsts = firsts;
    d->indices = indices;
    return NEEDLE_OK;
}

void needle__out_dictionary_release(needle__out_dictionary *dictionary)
{
    needle__buf_release(&dictionary->first_memory);
    needle__buf_release(&dictionary->index_memory);
    needle__buf_release(&dictionary->slots);
}
