/* Reading the included objects of a fragment, which hold its rows of the included columns.
 *
 * An object holds segments. A segment is a Parquet file without a footer, whose rows come from files with one
 * schema, and are sorted by the hash of their key, then by file and row. Its directory says, for each hash,
 * where those rows start and which rows of which files they are. A lookup matches them to its hits by file
 * and row alone. So masks need no second mechanism, and two keys with one hash cannot be confused. */
#ifndef NEEDLE_INDEX_FORMAT_INCLUDED_H
#define NEEDLE_INDEX_FORMAT_INCLUDED_H

#include "index/format/posting.h"
#include "index/format/root.h"

/* The hash by which included rows are sorted. */
static inline uint32_t needle__included_hash(needle__bytes key)
{
    return (uint32_t)(needle__hash(key.next, key.left, 0) >> 32);
}

/* A segment, as it is stored. The offsets of `map`, `entries` and `buckets` count from the start of the
 * section of directories, and all others from the start of the object. */
typedef struct {
    uint32_t first_hash;
    uint32_t last_hash;
    uint64_t rows;
    uint64_t column_bytes; /* of the rows in memory */
    uint64_t schema;       /* its number in the object */
    needle__span map;
    needle__span entries;
    needle__span buckets;
} needle__segment_record;

/* Each bucket stands for an equal range of a segment's hashes. A last bucket marks the end of the others. */
typedef struct {
    uint64_t offset; /* of its first entry */
    uint64_t row;    /* of that entry's first row */
} needle__segment_bucket;

static inline uint64_t needle__segment_bucket_of(const needle__segment_record *record, uint32_t hash)
{
    uint64_t buckets = record->buckets.size / sizeof(needle__segment_bucket) - 1;
    return (hash - record->first_hash) * buckets / ((uint64_t)record->last_hash - record->first_hash + 1);
}

/* The rows of one hash. They follow one another in the segment, in the order of the postings. */
typedef struct {
    uint32_t hash;
    uint64_t first_row;
    uint64_t rows;
    needle__bytes postings;
} needle__segment_entry;

/* Reads the entry that follows *entry, which starts with only `first_row` set. False if the bytes are not an
 * entry. */
bool needle__segment_next_entry(needle__bytes *in, needle__segment_entry *entry);

typedef struct {
    needle__segment_record record; /* all its offsets count from the start of the object */
    const needle__object *object;
    const needle__schema *schema; /* the hash, and then the included columns */
} needle__segment;

/* Segments of one object and schema, in order of their hashes. */
typedef struct {
    const needle__segment *segments;
    size_t count;
} needle__segment_run;

/* {0} is closed, and has no rows. */
typedef struct {
    needle__object *objects;
    size_t object_count;
    needle__segment_run *runs;
    size_t run_count, run_capacity;
    needle__arena arena;
} needle__included;

/* Maps the objects, and adds to the wave what needle__included_load() will read. Close `included` also after
 * a failure. */
needle_status needle__included_map(needle__included *included, const needle__index_root *index_root,
                                   const needle__ref *refs, size_t count, needle__object_wave *wave,
                                   needle_error *err);
needle_status needle__included_load(needle__included *included, const needle__control *control,
                                    needle_error *err);
void needle__included_close(needle__included *included);

/* The position of the first segment that has `hash` or a higher hash. */
size_t needle__segment_run_seek(const needle__segment_run *run, uint32_t hash);

/* Describes a segment as a file that can be read through its map. */
needle_status needle__segment_file(const needle__segment *segment, needle__mapped_file *out,
                                   const needle__control *control, needle_error *err);

/* The included columns of a segment. */
static inline needle__field needle__segment_columns(const needle__segment *segment)
{
    needle__field root = segment->schema->root;
    root.children++;
    root.child_count--;
    return root;
}

#define needle__segment_damaged(segment, err) \
    needle__object_damaged((segment)->object, "bad directory of included rows", (err))

#endif
