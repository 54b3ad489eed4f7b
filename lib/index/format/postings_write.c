/* Writing a table of postings, by packing sorted records into blocks. Only the keys and short values of
 * one block are ever in memory. */
#include <assert.h>

#include "base/memory.h"
#include "index/format/posting.h"
#include "index/format/postings.h"

enum {
    LONGEST_INLINE = 255,
    VALUE_FLUSH = 64 << 10,
    SORTED_BLOCK_KEYS = 64,
    SORTED_BLOCK_BYTES = 4096,
    FEW_KEYS = 128,
    MOST_ROWS_TO_CONFIRM = 4, /* a key of more rows is stored whole, also in a table of digests */
    LONGEST_FRAMING = 1 + 4 * NEEDLE__VARINT_MAX
};

/* Its key, and after that its value unless that lies outside, are in the packer's `held`. */
typedef struct {
    uint32_t at;
    uint32_t key_size;
    uint32_t stored_size; /* the leading bytes of the key that the block gets */
    uint64_t outside;     /* the value's offset in the object; 0 if it is held */
    uint64_t value_size;
} entry;

typedef struct {
    uint64_t prefix; /* of the key, after the bytes that all in the block share */
    const entry *entry;
} rank;

typedef struct {
    needle__object_writer *writer;
    const needle__postings_layout *layout;
    needle__spill_buffer directory;
    uint64_t blocks, keys;
    needle__buf held, block;
    entry *entries;
    rank *ranks;
    size_t count, capacity, rank_capacity;
    uint64_t prefix, file; /* of the last record */

    /* In a table of digests: */
    size_t lead;      /* the bytes that are held before each key; otherwise 0 */
    uint64_t rows;    /* of the last key */
    bool key_known;   /* the last key is more than a digest */
    bool digest_only; /* some key with the last digest is not */
    uint64_t doubtful;
} packer;

static inline needle__bytes key_of(const packer *p, const entry *e)
{
    return (needle__bytes){p->held.data + e->at, e->stored_size};
}

/* Reads whole words, which the slack of a buffer allows. */
static inline size_t shared_bytes(needle__bytes a, needle__bytes b)
{
    size_t most = NEEDLE__MIN(a.left, b.left);
    for (size_t at = 0; at < most; at += 8) {
        uint64_t differ = needle__load64(a.next + at) ^ needle__load64(b.next + at);
        if (differ)
            return NEEDLE__MIN(at + (size_t)__builtin_ctzll(differ) / 8, most);
    }
    return most;
}

static inline int compare_ranks(const void *left, const void *right, void *context)
{
    const rank *a = left, *b = right;
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return needle__bytes_compare(key_of(context, a->entry), key_of(context, b->entry));
}

static void rank_entries(packer *p)
{
    needle__bytes common = p->count > 0 ? key_of(p, &p->entries[0]) : (needle__bytes){0};
    for (size_t i = 1; i < p->count; i++)
        common.left = shared_bytes(common, key_of(p, &p->entries[i]));
    for (size_t i = 0; i < p->count; i++) {
        needle__bytes key = key_of(p, &p->entries[i]);
        size_t left = key.left - common.left, at = i;
        rank r = {__builtin_bswap64(needle__load64(key.next + common.left)), &p->entries[i]};
        if (left < 8)
            r.prefix &= ~(UINT64_MAX >> 8 * left);
        for (; p->count <= FEW_KEYS && at > 0 && compare_ranks(&p->ranks[at - 1], &r, p) > 0; at--)
            p->ranks[at] = p->ranks[at - 1];
        p->ranks[at] = r;
    }
    if (p->count > FEW_KEYS)
        qsort_r(p->ranks, p->count, sizeof *p->ranks, compare_ranks, p);
}

static uint8_t *put_entry(uint8_t *out, const entry *e, needle__bytes key, size_t shared)
{
    size_t suffix = key.left - shared;
    *out++ = (uint8_t)(NEEDLE__MIN(shared, NEEDLE__NIBBLE_ESCAPE) << 4 |
                       NEEDLE__MIN(suffix, NEEDLE__NIBBLE_ESCAPE));
    if (shared >= NEEDLE__NIBBLE_ESCAPE)
        out = needle__put_varint(out, shared);
    if (suffix >= NEEDLE__NIBBLE_ESCAPE)
        out = needle__put_varint(out, suffix);
    out = mempcpy(out, key.next + shared, suffix);
    out = needle__put_varint(out, e->value_size << 1 | (e->outside != 0));
    return e->outside ? needle__put_varint(out, e->outside)
                      : mempcpy(out, key.next + e->key_size, e->value_size);
}

static needle_status write_block(packer *p, needle_error *err)
{
    if (!NEEDLE__GROW(p->ranks, p->rank_capacity, p->count) ||
        !needle__buf_reserve(&p->block, p->held.size + p->count * LONGEST_FRAMING))
        return needle__no_memory(err);
    rank_entries(p);
    uint8_t *out = p->block.data;
    needle__bytes previous = {0};
    for (size_t i = 0; i < p->count; i++) {
        needle__bytes key = key_of(p, p->ranks[i].entry);
        size_t shared = shared_bytes(previous, key);
        out = put_entry(out, p->ranks[i].entry, key,
                        p->layout->digests ? NEEDLE__MIN(shared, NEEDLE__KEY_DIGEST_SIZE) : shared);
        previous = key;
    }
    size_t size = (size_t)(out - p->block.data);
    if (size >> NEEDLE__BLOCK_SIZE_BITS || p->writer->offset >> (64 - NEEDLE__BLOCK_SIZE_BITS))
        return needle__fail(
            err, NEEDLE_ELIMIT,
            "postings exceed the limit of 16 MiB a bucket or 1 TiB an object; build in shares");
    uint64_t place = p->writer->offset << NEEDLE__BLOCK_SIZE_BITS | size;
    p->count = p->held.size = 0;
    p->blocks++;
    NEEDLE__TRY(needle__spill_buffer_append(&p->directory, &place, sizeof place, err));
    return needle__object_write(p->writer, p->block.data, size, err);
}

/* Accounts for what is held of the last key's value, and writes that out if the value is long. */
static needle_status settle_value(packer *p, needle_error *err)
{
    if (p->count == 0)
        return NEEDLE_OK;
    entry *e = &p->entries[p->count - 1];
    size_t start = (size_t)e->at + e->key_size, size = p->held.size - start;
    e->value_size += size;
    if (e->value_size <= LONGEST_INLINE)
        return NEEDLE_OK;
    if (!e->outside)
        e->outside = p->writer->offset;
    p->held.size = start;
    return needle__object_write(p->writer, p->held.data + start, size, err);
}

/* Holds the digest of a new key, and the byte that parts it from the key. */
static bool start_digest(packer *p, const needle__record *record)
{
    uint64_t digest = needle__hash_digest(record->prefix), stored = __builtin_bswap64(digest);
    bool repeats = p->keys > 0 && digest == needle__hash_digest(p->prefix);
    p->rows = 0;
    p->key_known = record->prefix != digest || needle__key_hash(record->key) == digest;
    p->digest_only = (repeats && p->digest_only) || !p->key_known;
    p->doubtful += repeats && p->digest_only;
    return needle__buf_append(&p->held, &stored, p->lead);
}

static needle_status start_key(packer *p, const needle__record *record, needle_error *err)
{
    NEEDLE__TRY(settle_value(p, err));
    uint64_t block = p->blocks;
    if (p->layout->block_count > 0)
        block = needle__postings_bucket(&(needle__postings){.block_count = p->layout->block_count,
                                                            .ranges = p->layout->ranges,
                                                            .digests = p->layout->digests},
                                        record->prefix);
    else if (p->count >= SORTED_BLOCK_KEYS || p->held.size >= SORTED_BLOCK_BYTES)
        block++;
    while (p->blocks < block)
        NEEDLE__TRY(write_block(p, err));
    if (p->held.size >> 30)
        return needle__fail(err, NEEDLE_ELIMIT, "too many keys share one hash bucket");

    entry e = {.at = (uint32_t)p->held.size, .key_size = (uint32_t)(p->lead + record->key.left)};
    e.stored_size = p->layout->digests ? NEEDLE__KEY_DIGEST_SIZE : e.key_size;
    if (!NEEDLE__GROW(p->entries, p->capacity, p->count + 1) ||
        (p->layout->digests && !start_digest(p, record)) ||
        !needle__buf_append(&p->held, record->key.next, record->key.left))
        return needle__no_memory(err);
    p->entries[p->count++] = e;
    p->keys++;
    p->prefix = record->prefix;
    p->file = 0;
    return NEEDLE_OK;
}

static needle__bytes last_key(const packer *p)
{
    const entry *e = &p->entries[p->count - 1];
    return (needle__bytes){p->held.data + e->at + p->lead, e->key_size - p->lead};
}

static needle_status add_record(void *context, const needle__record *record, needle_error *err)
{
    packer *p = context;
    uint64_t file = record->tie >> 32;
    bool fresh =
        p->count == 0 || record->prefix != p->prefix || needle__bytes_compare(record->key, last_key(p)) != 0;
    assert(record->prefix >= p->prefix);
    assert(fresh || file >= p->file);
    if (fresh)
        NEEDLE__TRY(start_key(p, record, err));
    if (p->layout->pairs)
        p->layout->pairs[file] += fresh || file != p->file;
    if (!needle__posting_append(file - p->file, record->value, &p->held))
        return needle__no_memory(err);
    p->file = file;
    entry *e = &p->entries[p->count - 1];
    if (p->layout->digests && p->key_known &&
        (p->rows += needle__posting_body_rows(record->value)) > MOST_ROWS_TO_CONFIRM)
        e->stored_size = e->key_size;
    return p->held.size - e->at - e->key_size >= VALUE_FLUSH ? settle_value(p, err) : NEEDLE_OK;
}

static needle_status pack(packer *p, needle__sorter *records, const needle__control *control,
                          needle_error *err)
{
    uint32_t number = p->layout->table + (p->layout->digests ? NEEDLE__DIGEST_TABLE : 0);
    p->lead = p->layout->digests ? NEEDLE__KEY_DIGEST_SIZE + 1 : 0;
    NEEDLE__TRY(needle__object_begin(p->writer, NEEDLE__SECTION_BLOCKS, number, err));
    NEEDLE__TRY(needle__sorter_drain(records, add_record, p, control, err));
    NEEDLE__TRY(settle_value(p, err));
    while (p->count > 0 || p->blocks < p->layout->block_count)
        NEEDLE__TRY(write_block(p, err));
    NEEDLE__TRY(needle__object_end(p->writer, p->keys, err));

    NEEDLE__TRY(needle__object_begin(p->writer, NEEDLE__SECTION_DIRECTORY, number, err));
    NEEDLE__TRY(needle__object_write_spilled(p->writer, &p->directory, err));
    return needle__object_end(p->writer, p->layout->digests ? p->doubtful : p->blocks, err);
}

needle_status needle__postings_write(needle__object_writer *writer, const needle__postings_layout *layout,
                                     needle__sorter *records, const needle__control *control,
                                     needle_error *err)
{
    packer p = {.writer = writer, .layout = layout, .directory = {.folder = layout->spill, .limit = 1 << 20}};
    needle_status st = pack(&p, records, control, err);
    needle__spill_buffer_release(&p.directory);
    needle__buf_release(&p.held);
    needle__buf_release(&p.block);
    free(p.entries);
    free(p.ranks);
    return st;
}
