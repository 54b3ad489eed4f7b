#include "sort/record_sort.h"

#include <sys/mman.h>

#include "base/memory.h"
#include "base/system.h"
#include "sort/spill_buffer.h"
#include "sort/tournament.h"

enum {
    READ_SIZE = 64 << 10, /* of a spilled run, at a time */
    SMALLEST_LANE = 4 << 10,
    LARGEST_LANE = 1 << 30, /* a slot holds a 32-bit offset */
    LONGEST_HEADER = 8 + 3 * NEEDLE__VARINT_MAX,
    HUGE_PAGE = 2 << 20,
    RADIX_BITS = 11,
    FEW_SLOTS = 12,
    PREFETCH_AHEAD = 16,
    CHECK_EVERY = 1 << 16
};

/* A record is stored as its prefix, varints of its tie and two sizes, its key and its value. A slot holds the
 * top half of a prefix over the record's offset, so that most of the sort touches no record. */
typedef struct {
    needle__buf records;
    uint64_t *slots;
    size_t count, capacity;
    needle__spill_buffer spill;
    uint64_t *run_ends; /* offsets in the spill */
    size_t run_count, run_capacity;
    char apart[64]; /* from the next shard's cache line */
} shard;

struct needle__sorter {
    uint64_t memory_bytes;
    size_t shard_bytes;
    size_t shard_count;
    shard shards[];
};

/* Reads a sorted shard, or else a run. */
typedef struct {
    needle__record record;
    bool ended;
    const shard *memory;
    const needle__spill_buffer *spill;
    uint64_t next, end; /* slots, or offsets in the spill */
    needle__buf buffer;
    needle__bytes unread; /* in `buffer` */
} cursor;

__attribute__((always_inline)) static inline bool decode(needle__bytes *in, needle__record *out)
{
    needle__bytes rest = *in;
    uint64_t key_size, value_size;
    if (!needle__bytes_copy(&rest, &out->prefix, sizeof out->prefix) ||
        !needle__bytes_varint(&rest, &out->tie) || !needle__bytes_varint(&rest, &key_size) ||
        !needle__bytes_varint(&rest, &value_size) || !needle__bytes_take(&rest, key_size, &out->key.next) ||
        !needle__bytes_take(&rest, value_size, &out->value.next))
        return false;
    out->key.left = key_size;
    out->value.left = value_size;
    *in = rest;
    return true;
}

static inline bool encode(needle__buf *out, const needle__record *record)
{
    if (!needle__buf_reserve(out, LONGEST_HEADER + record->key.left + record->value.left))
        return false;
    uint8_t *p = mempcpy(out->data + out->size, &record->prefix, sizeof record->prefix);
    p = needle__put_varint(p, record->tie);
    p = needle__put_varint(p, record->key.left);
    p = needle__put_varint(p, record->value.left);
    if (record->key.left > 0)
        p = mempcpy(p, record->key.next, record->key.left);
    if (record->value.left > 0)
        p = mempcpy(p, record->value.next, record->value.left);
    out->size = (size_t)(p - out->data);
    return true;
}

static inline void record_at(const shard *l, uint64_t slot, needle__record *out)
{
    needle__bytes in = {l->records.data + (uint32_t)slot, l->records.size - (uint32_t)slot};
    if (!decode(&in, out))
        __builtin_unreachable();
}

static inline int compare(const needle__record *a, const needle__record *b)
{
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    int order = needle__bytes_compare(a->key, b->key);
    return order ? order : (a->tie > b->tie) - (a->tie < b->tie);
}

static int compare_slots(const void *a, const void *b, void *context)
{
    needle__record left, right;
    record_at(context, *(const uint64_t *)a, &left);
    record_at(context, *(const uint64_t *)b, &right);
    return compare(&left, &right);
}

/* Unless it is inlined, GCC finds that it has no effect, and drops the call. */
__attribute__((always_inline)) static inline void prefetch(const shard *l, size_t slot)
{
    if (slot < l->count) {
        __builtin_prefetch(l->records.data + (uint32_t)l->slots[slot]);
        __builtin_prefetch(l->records.data + (uint32_t)l->slots[slot] + 32);
    }
}

/* The radix sort is stable, and records mostly arrive in the order of their ties. */
static void settle(shard *l, uint64_t *slots, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t slot = slots[i];
        size_t at = i;
        for (; at > 0 && compare_slots(&slots[at - 1], &slot, l) > 0; at--)
            slots[at] = slots[at - 1];
        slots[at] = slot;
        if (i - at > FEW_SLOTS) {
            qsort_r(slots, count, sizeof *slots, compare_slots, l);
            return;
        }
    }
}

static needle_status sort_shard(shard *l, needle_error *err)
{
    uint64_t *spare = needle__malloc(l->count * sizeof *spare);
    if (!spare)
        return needle__no_memory(err);
    for (unsigned shift = 32; shift < 64; shift += RADIX_BITS) {
        uint32_t starts[(1 << RADIX_BITS) + 1] = {0};
        const uint64_t mask = (1 << RADIX_BITS) - 1;
        for (size_t i = 0; i < l->count; i++)
            starts[(l->slots[i] >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < l->count; i++)
            spare[starts[l->slots[i] >> shift & mask]++] = l->slots[i];
        uint64_t *sorted = spare;
        spare = l->slots;
        l->slots = sorted;
    }
    free(spare);
    l->capacity = l->count;

    for (size_t first = 0, end; first < l->count; first = end) {
        end = first;
        do {
            size_t ahead = ++end + PREFETCH_AHEAD;
            if (ahead < l->count && l->slots[ahead - 1] >> 32 == l->slots[ahead] >> 32) {
                prefetch(l, ahead - 1);
                prefetch(l, ahead);
            }
        } while (end < l->count && l->slots[end] >> 32 == l->slots[first] >> 32);
        settle(l, l->slots + first, end - first);
    }
    return NEEDLE_OK;
}

static needle_status refill(cursor *c, needle_error *err)
{
    size_t kept = c->unread.left; /* a long record doubles the buffer until it fits */
    size_t more = NEEDLE__MIN(kept > READ_SIZE / 2 ? kept : READ_SIZE - kept, c->end - c->next);
    if (kept > 0)
        memmove(c->buffer.data, c->unread.next, kept);
    c->buffer.size = kept;
    uint8_t *room = needle__buf_extend(&c->buffer, more);
    if (!room)
        return needle__no_memory(err);
    c->unread = needle__buf_bytes(&c->buffer);
    c->next += more;
    return needle__spill_buffer_read(c->spill, c->next - more, room, more, err);
}

static inline needle_status advance(cursor *c, needle_error *err)
{
    if (c->memory) {
        c->ended = c->next == c->end;
        prefetch(c->memory, c->next + PREFETCH_AHEAD);
        if (!c->ended)
            record_at(c->memory, c->memory->slots[c->next++], &c->record);
    } else {
        while ((c->ended = !decode(&c->unread, &c->record)) && c->next < c->end)
            NEEDLE__TRY(refill(c, err));
    }
    if (c->ended)
        c->record.prefix = UINT64_MAX;
    return NEEDLE_OK;
}

static inline bool before(const void *cursors, uint32_t a, uint32_t b)
{
    const cursor *x = (const cursor *)cursors + a, *y = (const cursor *)cursors + b;
    if (x->record.prefix != y->record.prefix)
        return x->record.prefix < y->record.prefix;
    return !x->ended && (y->ended || compare(&x->record, &y->record) < 0);
}

static needle_status merge(cursor *cursors, size_t count, needle__record_fn visit, void *context,
                           const needle__control *control, needle_error *err)
{
    if (count == 0)
        return NEEDLE_OK;
    uint32_t *tree = needle__calloc(2 * count, sizeof *tree);
    needle_status st = tree ? NEEDLE_OK : needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
        st = advance(&cursors[i], err);
    if (st == NEEDLE_OK)
        needle__tournament_start(tree, count, before, cursors);
    for (size_t done = 1; st == NEEDLE_OK && !cursors[tree[0]].ended; done++) {
        st = visit(context, &cursors[tree[0]].record, err);
        if (st == NEEDLE_OK && done % CHECK_EVERY == 0)
            st = needle__control_check(control, err);
        if (st == NEEDLE_OK)
            st = advance(&cursors[tree[0]], err);
        if (st == NEEDLE_OK)
            needle__tournament_replay(tree, count, before, cursors);
    }
    for (size_t i = 0; i < count; i++)
        needle__buf_release(&cursors[i].buffer);
    free(tree);
    return st;
}

typedef struct {
    needle__spill_buffer *spill;
    needle__buf pending;
} run_writer;

static needle_status write_record(void *context, const needle__record *record, needle_error *err)
{
    run_writer *run = context;
    if (!encode(&run->pending, record))
        return needle__no_memory(err);
    size_t size = run->pending.size;
    if (size < READ_SIZE)
        return NEEDLE_OK;
    run->pending.size = 0;
    return needle__spill_buffer_append(run->spill, run->pending.data, size, err);
}

static needle_status merge_to_run(cursor *cursors, size_t count, needle__spill_buffer *spill,
                                  const needle__control *control, needle_error *err)
{
    run_writer run = {.spill = spill};
    needle_status st = merge(cursors, count, write_record, &run, control, err);
    if (st == NEEDLE_OK)
        st = needle__spill_buffer_append(spill, run.pending.data, run.pending.size, err);
    needle__buf_release(&run.pending);
    return st;
}

static needle_status spill_shard(shard *l, needle_error *err)
{
    if (!NEEDLE__GROW(l->run_ends, l->run_capacity, l->run_count + 1))
        return needle__no_memory(err);
    NEEDLE__TRY(sort_shard(l, err));
    NEEDLE__TRY(merge_to_run(&(cursor){.memory = l, .end = l->count}, 1, &l->spill, NULL, err));
    l->run_ends[l->run_count++] = needle__spill_buffer_size(&l->spill);
    l->count = 0;
    l->records.size = 0;
    return NEEDLE_OK;
}

static void release_memory(shard *l)
{
    needle__buf_release(&l->records);
    free(l->slots);
    l->slots = NULL;
    l->count = l->capacity = 0;
}

needle_status needle__sorter_open(size_t shards, uint64_t memory_bytes, const char *folder,
                                  needle__sorter **out, needle_error *err)
{
    needle__sorter *sorter = *out = needle__calloc(1, sizeof *sorter + shards * sizeof(shard));
    if (!sorter)
        return needle__no_memory(err);
    sorter->memory_bytes = memory_bytes;
    sorter->shard_bytes = NEEDLE__MIN(NEEDLE__MAX(memory_bytes / shards, SMALLEST_LANE), LARGEST_LANE);
    sorter->shard_count = shards;
    for (size_t i = 0; i < shards; i++)
        sorter->shards[i].spill.folder = folder;
    return NEEDLE_OK;
}

void needle__sorter_close(needle__sorter *sorter)
{
    for (size_t i = 0; sorter && i < sorter->shard_count; i++) {
        release_memory(&sorter->shards[i]);
        needle__spill_buffer_release(&sorter->shards[i].spill);
        free(sorter->shards[i].run_ends);
    }
    free(sorter);
}

/* Records are read back in random order, which in small pages misses the TLB each time. So a shard that turns
 * out large takes its whole room at once, as huge pages. What it does not fill is never resident. */
static void take_room(const needle__sorter *sorter, shard *l)
{
    if (sorter->shard_bytes < 8 * HUGE_PAGE || !needle__buf_reserve(&l->records, sorter->shard_bytes))
        return;
    size_t skipped = (0 - (uintptr_t)l->records.data) % HUGE_PAGE;
    madvise(l->records.data + skipped, (l->records.capacity - skipped) / HUGE_PAGE * HUGE_PAGE,
            MADV_HUGEPAGE);
}

needle_status needle__sorter_add(needle__sorter *sorter, size_t number, const needle__record *record,
                                 needle_error *err)
{
    shard *l = &sorter->shards[number];
    if (l->records.size + l->count * 2 * sizeof *l->slots >= sorter->shard_bytes)
        NEEDLE__TRY(spill_shard(l, err));
    if (l->records.size >= HUGE_PAGE && l->records.capacity < sorter->shard_bytes && !l->records.failed)
        take_room(sorter, l);
    uint64_t slot = record->prefix >> 32 << 32 | l->records.size;
    if (!NEEDLE__GROW(l->slots, l->capacity, l->count + 1) || !encode(&l->records, record))
        return needle__no_memory(err);
    l->slots[l->count++] = slot;
    return NEEDLE_OK;
}

static size_t count_runs(const needle__sorter *sorter)
{
    size_t runs = 0;
    for (size_t i = 0; i < sorter->shard_count; i++)
        runs += sorter->shards[i].run_count;
    return runs;
}

typedef struct {
    needle__sorter *sorter;
    bool spill; /* the runs' buffers need the memory */
} ending;

static needle_status end_shard(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const ending *end = context;
    shard *l = &end->sorter->shards[task];
    if (!end->spill)
        return sort_shard(l, err);
    needle_status st = spill_shard(l, err);
    release_memory(l);
    return st;
}

needle_status needle__sorter_drain(needle__sorter *sorter, needle__record_fn visit, void *context,
                                   const needle__control *control, needle_error *err)
{
    size_t fan_in = NEEDLE__MAX(sorter->memory_bytes / 2 / READ_SIZE, 4);
    ending end = {sorter, count_runs(sorter) > fan_in / 8};
    NEEDLE__TRY(needle__parallel(sorter->shard_count, sorter->shard_count, end_shard, &end, err));

    /* Each early merge adds one cursor and retires at least two. */
    cursor *cursors = needle__calloc(2 * (count_runs(sorter) + sorter->shard_count), sizeof *cursors);
    if (!cursors)
        return needle__no_memory(err);
    size_t first = 0, count = 0;
    for (const shard *l = sorter->shards; l < sorter->shards + sorter->shard_count; l++) {
        for (size_t i = 0; i < l->run_count; i++)
            cursors[count++] =
                (cursor){.spill = &l->spill, .next = i ? l->run_ends[i - 1] : 0, .end = l->run_ends[i]};
        if (l->count > 0)
            cursors[count++] = (cursor){.memory = l, .end = l->count};
    }
    needle_status st = NEEDLE_OK;
    needle__spill_buffer *spill = &sorter->shards[0].spill;
    while (st == NEEDLE_OK && end.spill && count - first > fan_in) {
        size_t taken = NEEDLE__MIN(fan_in, count - first - fan_in + 1);
        uint64_t start = needle__spill_buffer_size(spill);
        st = merge_to_run(cursors + first, taken, spill, control, err);
        cursors[count++] = (cursor){.spill = spill, .next = start, .end = needle__spill_buffer_size(spill)};
        first += taken;
    }
    if (st == NEEDLE_OK)
        st = merge(cursors + first, count - first, visit, context, control, err);
    free(cursors);
    return st;
}
