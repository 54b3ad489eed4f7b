/* A table of postings, which maps exact keys to their postings (posting.h). It takes two sections of an
 * object. postings_read.c searches a table, and postings_write.c writes one.
 *
 * Entries lie in small blocks, sorted and prefix-compressed, and a directory gives the span of each block.
 * In a hashed table, multiplying a key's hash gives its block, so blocks are in hash order and any range
 * of hashes is a range of blocks. In a sorted table the blocks are in key order. A long value lies outside
 * its block, so that finding a key never reads the long value of another key.
 *
 * A table of digests is a hashed table whose entries start with the high bytes of their key's hash, which are
 * the key's digest. A key of few rows has nothing more, so whoever finds it must confirm it in the lake. Each
 * entry is still that of one key, and so several entries may have the same digest. */
#ifndef NEEDLE_INDEX_FORMAT_POSTINGS_H
#define NEEDLE_INDEX_FORMAT_POSTINGS_H

#include "base/arena.h"
#include "index/format/object.h"
#include "index/format/object_writer.h"
#include "sort/record_sort.h"

enum {
    NEEDLE__MAX_KEY_BYTES = 1 << 20,
    NEEDLE__BLOCK_SIZE_BITS = 24, /* a directory entry is (offset << 24 | size) of a block */
    NEEDLE__NIBBLE_ESCAPE = 15
};

enum {
    NEEDLE__KEY_DIGEST_SIZE = 6,
    NEEDLE__DIGEST_TABLE = 1 << 30 /* is added to the number of a table of digests */
};

/* A hash without the bytes that its digest lacks. */
static inline uint64_t needle__hash_digest(uint64_t hash)
{
    return hash & ~(UINT64_MAX >> 8 * NEEDLE__KEY_DIGEST_SIZE);
}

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

/* The keys from `low` up to, but not including, `end`. There is no end if `end.next` is NULL. */
typedef struct {
    needle__bytes low;
    needle__bytes end;
} needle__key_interval;

static inline bool needle__key_interval_holds(const needle__key_interval *interval, needle__bytes key)
{
    return needle__bytes_compare(key, interval->low) >= 0 &&
           (!interval->end.next || needle__bytes_compare(key, interval->end) < 0);
}

/* The first ends an interval just after `last`. The second makes the interval of all keys that start with
 * `prefix`. They return false when out of memory. */
bool needle__key_interval_through(needle__arena *arena, needle__bytes last, needle__key_interval *interval);
bool needle__key_interval_of_prefix(needle__arena *arena, needle__bytes prefix, needle__key_interval *out);

/* One table of postings in one object. */
typedef struct {
    const needle__object *object;
    uint64_t directory; /* the offset of that section in the object */
    uint64_t block_count;
    uint64_t key_count;
    uint64_t ranges; /* the table holds one of this many ranges of hashes */
    bool exists;     /* the object has the table, even if with no keys */
    bool digests;
    uint64_t doubtful; /* entries of digests that may repeat the key of another entry */
} needle__postings;

/* Finds the table with the number `table` in a loaded object. */
needle__postings needle__postings_of(const needle__object *object, uint32_t table, uint64_t ranges);

/* The number of the block that would hold a hash. The table must be hashed, and must have blocks. */
static inline uint64_t needle__postings_bucket(const needle__postings *table, uint64_t hash)
{
    uint64_t place = table->digests ? needle__hash_digest(hash) : hash;
    bool cut_off = needle__hash_range(place, table->ranges) != needle__hash_range(hash, table->ranges);
    return cut_off ? 0 : needle__hash_range(place * table->ranges, table->block_count);
}

/* What an entry says of its key. */
typedef struct {
    needle__bytes key; /* `next` is NULL if the entry has only the digest */
    uint64_t hash;     /* then without the bytes that the digest lacks */
} needle__entry_key;

/* Interprets the key that a walk gives. */
needle__entry_key needle__postings_entry_key(const needle__postings *table, needle__bytes stored);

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

/* Takes the postings of an entry, which is the wanted key's own if `certain`, and otherwise has its digest.
 */
typedef needle_status (*needle__match_fn)(void *context, needle__bytes value, bool certain,
                                          needle_error *err);

/* Visits the entries of a block of digests that are, or may be, those of a key. */
needle_status needle__postings_match(const needle__postings *table, needle__span block, needle__bytes key,
                                     needle__match_fn visit, void *context, const needle__control *control,
                                     needle_error *err);

/* What becomes of the mapped pages that a walk has passed. A long pass evicts them to stay within its
 * memory, and a lookup keeps them for the next lookup. */
typedef enum { NEEDLE__KEEP_PAGES, NEEDLE__EVICT_PAGES } needle__walk_pages;

/* Visits the entries of the blocks from `first` to `last`, inclusive. */
needle_status needle__postings_walk(const needle__postings *table, uint64_t first, uint64_t last,
                                    needle__walk_pages pages, needle__entry_fn visit, void *context,
                                    const needle__control *control, needle_error *err);

/* Visits the entries in an interval. Unless the table is `sorted`, that takes a pass over all of it. */
needle_status needle__postings_between(const needle__postings *table, bool sorted,
                                       const needle__key_interval *interval, needle__entry_fn visit,
                                       void *context, const needle__control *control, needle_error *err);

typedef struct {
    uint32_t table;
    uint64_t block_count; /* 0 for a sorted table */
    uint64_t ranges;
    uint64_t *pairs;   /* NULL, or a counter for each file, to which its keys are added */
    const char *spill; /* the folder for temporary files */
    bool digests;
} needle__postings_layout;

/* Writes a table from all the records of a sorter. A record's prefix is the hash of its key, or for a
 * sorted table its needle__key_prefix(). Its tie is (file number << 32 | order of the posting within that
 * file), and its value is the body of a posting. In a table of digests, a record whose prefix is not the
 * hash of its key has only a digest, and its key just tells it from other entries with that digest. */
needle_status needle__postings_write(needle__object_writer *writer, const needle__postings_layout *layout,
                                     needle__sorter *records, const needle__control *control,
                                     needle_error *err);

#endif
