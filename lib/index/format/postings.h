/* A table from exact keys to their pieces, in two sections of an object.
 *
 * Entries lie in small blocks, sorted and prefix-compressed. A directory gives each block's place. In a
 * hashed table a key's block follows from its hash by multiplying, so blocks are in hash order and any range
 * of hashes is a range of blocks. In a sorted table the blocks are in key order. A long value lies outside
 * its block, so that finding a key never reads another's long value. */
#ifndef NEEDLE_INDEX_FORMAT_POSTINGS_H
#define NEEDLE_INDEX_FORMAT_POSTINGS_H

#include "index/format/object.h"
#include "index/format/object_writer.h"
#include "sort/record_sort.h"

enum {
    NEEDLE__MAX_KEY_BYTES = 1 << 20,
    NEEDLE__BLOCK_SIZE_BITS = 24, /* a directory entry is a block's offset over its size */
    NEEDLE__NIBBLE_ESCAPE = 15
};

/* Which of `count` equal ranges a hash lies in. Its place inside that range is `hash * count`. */
static inline uint64_t needle__hash_range(uint64_t hash, uint64_t count)
{
    return (uint64_t)((unsigned __int128)hash * count >> 64);
}

/* The lowest hash of a range. The one after the last range wraps to 0. */
static inline uint64_t needle__hash_range_start(uint64_t range, uint64_t count)
{
    return (uint64_t)((((unsigned __int128)range << 64) + count - 1) / count);
}

static inline uint64_t needle__key_hash(needle__bytes key)
{
    return needle__hash(key.next, key.left, 0);
}

/* The first 8 bytes as a number that orders as they do. */
static inline uint64_t needle__key_prefix(needle__bytes key)
{
    uint64_t prefix = 0;
    if (key.left >= sizeof prefix)
        return __builtin_bswap64(needle__load64(key.next));
    for (size_t i = 0; i < key.left; i++)
        prefix |= (uint64_t)key.next[i] << (56 - 8 * i);
    return prefix;
}

typedef struct {
    const needle__object *object;
    uint64_t directory;
    uint64_t block_count;
    uint64_t key_count;
    uint64_t ranges; /* the table holds one of this many ranges of hashes */
} needle__postings;

needle__postings needle__postings_of(const needle__object *object, uint32_t table, uint64_t ranges);

/* Of a hashed table that has blocks. */
static inline uint64_t needle__postings_bucket(const needle__postings *table, uint64_t hash)
{
    return needle__hash_range(hash * table->ranges, table->block_count);
}

/* The block of a sorted table that would hold `key`. */
needle_status needle__postings_locate(const needle__postings *table, needle__bytes key, uint64_t *block,
                                      const needle__control *control, needle_error *err);

needle_status needle__postings_block(const needle__postings *table, uint64_t number, needle__span *block,
                                     const needle__control *control, needle_error *err);

/* `value` is empty if the block lacks the key. */
needle_status needle__postings_search(const needle__postings *table, needle__span block, needle__bytes key,
                                      needle__span *value, const needle__control *control, needle_error *err);

/* `key` lives during the call. */
typedef needle_status (*needle__entry_fn)(void *context, needle__bytes key, needle__bytes value,
                                          needle_error *err);

/* What becomes of the mapped pages that a walk has passed. A long pass evicts them to stay within its memory;
 * a lookup keeps them for the next one. */
typedef enum { NEEDLE__KEEP_PAGES, NEEDLE__EVICT_PAGES } needle__walk_pages;

/* Visits the entries of the blocks from `first` to `last`, inclusive. */
needle_status needle__postings_walk(const needle__postings *table, uint64_t first, uint64_t last,
                                    needle__walk_pages pages, needle__entry_fn visit, void *context,
                                    const needle__control *control, needle_error *err);

typedef struct {
    uint32_t table;
    uint64_t block_count; /* 0 for a sorted table */
    uint64_t ranges;
    uint64_t *pairs; /* NULL, or for each file a count of its keys to add to */
    const char *spill;
} needle__postings_layout;

/* Drains records whose prefix is the key's hash, or for a sorted table its needle__key_prefix(), whose tie is
 * a file's number over 32 bits that order its pieces, and whose value is a piece's body. */
needle_status needle__postings_write(needle__object_writer *writer, const needle__postings_layout *layout,
                                     needle__sorter *records, const needle__control *control,
                                     needle_error *err);

#endif
