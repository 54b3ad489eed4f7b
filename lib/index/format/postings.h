/* A table of postings, which maps exact keys to their postings (posting.h). It takes two sections of an
 * object. postings_read.c searches a table, and postings_write.c writes one.
 *
 * Entries lie in small blocks, sorted and prefix-compressed, and a directory gives the span of each block.
 * In a hashed table, multiplying a key's hash gives its block, so blocks are in hash order and any range
 * of hashes is a range of blocks. In a sorted table the blocks are in key order. A long value lies outside
 * its block, so that finding a key never reads the long value of another key. */
#ifndef NEEDLE_INDEX_FORMAT_POSTINGS_H
#define NEEDLE_INDEX_FORMAT_POSTINGS_H

#include "index/format/object.h"
#include "index/format/object_writer.h"
#include "sort/record_sort.h"

enum {
    NEEDLE__MAX_KEY_BYTES = 1 << 20,
    NEEDLE__BLOCK_SIZE_BITS = 24, /* a directory entry is (offset << 24 | size) of a block */
    NEEDLE__NIBBLE_ESCAPE = 15
};

/* Which of `count` equal ranges of hashes holds `hash`. Its place inside that range is `hash * count`. */
static inline uint64_t needle__hash_range(uint64_t hash, uint64_t count)
{
    return (uint64_t)((unsigned __int128)hash * count >> 64);
}

/* The lowest hash of a range. For the range after the last, the result wraps to 0. */
static inline uint64_t needle__hash_range_start(uint64_t range, uint64_t count)
{
    return (uint64_t)((((unsigned __int128)range << 64) + count - 1) / count);
}

static inline uint64_t needle__key_hash(needle__bytes key)
{
    return needle__hash(key.next, key.left, 0);
}

/* The first 8 bytes of a key, as a number that sorts as those bytes do. */
static inline uint64_t needle__key_prefix(needle__bytes key)
{
    uint64_t prefix = 0;
    if (key.left >= sizeof prefix)
        return __builtin_bswap64(needle__load64(key.next));
    for (size_t i = 0; i < key.left; i++)
        prefix |= (uint64_t)key.next[i] << (56 - 8 * i);
    return prefix;
}

/* One table of postings in one object. */
typedef struct {
    const needle__object *object;
    uint64_t directory; /* the offset of that section in the object */
    uint64_t block_count;
    uint64_t key_count;
    uint64_t ranges; /* the table holds one of this many ranges of hashes */
} needle__postings;

/* Finds the table with the number `table` in a loaded object. */
needle__postings needle__postings_of(const needle__object *object, uint32_t table, uint64_t ranges);

/* The number of the block that would hold a hash. The table must be hashed, and must have blocks. */
static inline uint64_t needle__postings_bucket(const needle__postings *table, uint64_t hash)
{
    return needle__hash_range(hash * table->ranges, table->block_count);
}

/* The block of a sorted table that would hold `key`. */
needle_status needle__postings_locate(const needle__postings *table, needle__bytes key, uint64_t *block,
                                      const needle__control *control, needle_error *err);

/* Reads the span of a block from the directory. */
needle_status needle__postings_block(const needle__postings *table, uint64_t number, needle__span *block,
                                     const needle__control *control, needle_error *err);

/* Finds the span of a key's postings. `value` is empty if the block lacks the key. */
needle_status needle__postings_search(const needle__postings *table, needle__span block, needle__bytes key,
                                      needle__span *value, const needle__control *control, needle_error *err);

/* Takes one key and its postings. `key` is valid only during the call. */
typedef needle_status (*needle__entry_fn)(void *context, needle__bytes key, needle__bytes value,
                                          needle_error *err);

/* What becomes of the mapped pages that a walk has passed. A long pass evicts them to stay within its
 * memory, and a lookup keeps them for the next lookup. */
typedef enum { NEEDLE__KEEP_PAGES, NEEDLE__EVICT_PAGES } needle__walk_pages;

/* Visits the entries of the blocks from `first` to `last`, inclusive. */
needle_status needle__postings_walk(const needle__postings *table, uint64_t first, uint64_t last,
                                    needle__walk_pages pages, needle__entry_fn visit, void *context,
                                    const needle__control *control, needle_error *err);

typedef struct {
    uint32_t table;
    uint64_t block_count; /* 0 for a sorted table */
    uint64_t ranges;
    uint64_t *pairs;   /* NULL, or a counter for each file, to which its keys are added */
    const char *spill; /* the folder for temporary files */
} needle__postings_layout;

/* Writes a table from all the records of a sorter. A record's prefix is the hash of its key, or for a
 * sorted table its needle__key_prefix(). Its tie is (file number << 32 | order of the posting within that
 * file), and its value is the body of a posting. */
needle_status needle__postings_write(needle__object_writer *writer, const needle__postings_layout *layout,
                                     needle__sorter *records, const needle__control *control,
                                     needle_error *err);

#endif
