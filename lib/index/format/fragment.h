/* Reading a fragment, which is the immutable index of some files. It holds a dictionary of those files,
 * and postings that name the files by number. A fragment can be read without a registry.
 *
 * Most fragments are a single object. Where there are several objects, each holds the postings of an equal
 * range of hashes, and the first also holds the dictionary. */
#ifndef NEEDLE_INDEX_FORMAT_FRAGMENT_H
#define NEEDLE_INDEX_FORMAT_FRAGMENT_H

#include <pthread.h>

#include "index/format/postings.h"
#include "index/format/relocation.h"
#include "index/format/settings.h"
#include "parquet/map/mapped_file.h"
#include "source/source.h"

/* The numbers of a fragment's tables of postings. Each dimension has a table, from the last number on. */
enum {
    NEEDLE__TABLE_KEYS = 0,
    NEEDLE__TABLE_HIDDEN = 1, /* from the digest of a forgotten key to the files that hold it */
    NEEDLE__TABLE_DIMENSIONS = 2
};

/* In NEEDLE__TABLE_HIDDEN, the key of the files whose hidden rows may hold any key. */
#define NEEDLE__UNNAMED_HIDDEN_KEY ((needle__bytes){(const uint8_t *)"?", 1})

/* The table by the leading parts of a compound key follows those of the dimensions. */
static inline size_t needle__table_of_leading_parts(const needle__settings *settings)
{
    return NEEDLE__TABLE_DIMENSIONS + settings->spec.dimension_count;
}

static inline size_t needle__table_count(const needle__settings *settings)
{
    return needle__table_of_leading_parts(settings) + settings->has_leading_parts;
}

/* The flags of a file's record. */
enum {
    NEEDLE__FILE_PRESENT = 1, /* the file is fully indexed; only a checkpoint has files without this flag */
    NEEDLE__FILE_NULL_TIMES = 2,
    NEEDLE__FILE_MAPPED_IDS = 4,   /* its field ids come from the name mapping of a table */
    NEEDLE__FILE_NULL_COLUMNS = 8, /* some leaf holds only nulls */
    NEEDLE__FILE_SKIPPED = 16,     /* it could not be read; see build/skipped_files.h */
    NEEDLE__FILE_CHECKSUMS = 32,   /* it was scanned, and its map has checksums */
    NEEDLE__FILE_ODD_TIMES = 64    /* a time is plausible only in another unit; see build/epoch_check.h */
};

/* A file of the dictionary, as it is stored. The offsets of `names` and `map` count from the start of
 * their sections. */
typedef struct {
    needle__span names;
    needle__span map;
    uint32_t schema;
    uint32_t flags;
    uint64_t size;
    int64_t mtime_ns;
    uint64_t rows;
    int64_t min_ms;
    int64_t max_ms;
    uint64_t keys;
    uint64_t null_keys;
} needle__file_record;

/* A file of the dictionary, decoded. It borrows from the fragment. */
typedef struct {
    const needle__file_record *record;
    needle__bytes names; /* the stored form of the next three members */
    const char *uri;
    const char *tag;
    needle__bytes values; /* partition values, for needle__fragment_next_value() */
    bool moved;           /* `uri` was rewritten, because the index moved with its lake */
} needle__file_entry;

typedef struct {
    needle__object *objects;
    size_t object_count;
    size_t table_count;
    needle__postings *tables; /* `table_count` for each object in turn */
    needle__section files, names, maps, schemas;
    uint64_t file_count;
    _Atomic(needle__schema *) *decoded;   /* each schema, from its first use on */
    const needle__relocation *relocation; /* NULL if files lie at their stored URIs */
    _Atomic(const char *) *uris;          /* with a relocation, each file's URI from its first use on */
    pthread_mutex_t lock;                 /* guards `arena` */
    needle__arena arena;
} needle__fragment;

/* Allocates a fragment. The caller then maps each of (*out)->objects, and calls needle__fragment_load(). */
needle_status needle__fragment_new(size_t object_count, size_t table_count, needle__fragment **out,
                                   needle_error *err);
needle_status needle__fragment_load(needle__fragment *fragment, const needle__control *control,
                                    needle_error *err);
void needle__fragment_close(needle__fragment *fragment); /* accepts NULL */

/* Makes the fragment give each file's URI as it is after a move. `relocation` must outlive the fragment. */
needle_status needle__fragment_relocate(needle__fragment *fragment, const needle__relocation *relocation,
                                        needle_error *err);

static inline const needle__postings *needle__fragment_table(const needle__fragment *fragment, size_t object,
                                                             size_t table)
{
    return &fragment->tables[object * fragment->table_count + table];
}

/* These add spans to a wave. The first adds a file's record. Once that is fetched, the second adds the
 * file's names, map and schema. */
void needle__fragment_want_record(const needle__fragment *fragment, uint64_t file, needle__object_wave *wave);
needle_status needle__fragment_want_file(const needle__fragment *fragment, uint64_t file,
                                         needle__object_wave *wave, const needle__control *control,
                                         needle_error *err);

/* Adds to a wave all that a pass over the files needs, except their maps. */
void needle__fragment_want_files(const needle__fragment *fragment, needle__object_wave *wave);

needle_status needle__fragment_file(const needle__fragment *fragment, uint64_t file, needle__file_entry *out,
                                    const needle__control *control, needle_error *err);
needle_status needle__fragment_map(const needle__fragment *fragment, const needle__file_record *record,
                                   needle__bytes *out, const needle__control *control, needle_error *err);
needle_status needle__fragment_stored_schema(const needle__fragment *fragment, uint32_t number,
                                             needle__bytes *out, const needle__control *control,
                                             needle_error *err);
needle_status needle__fragment_schema(needle__fragment *fragment, uint32_t number, const needle__schema **out,
                                      const needle__control *control, needle_error *err);

/* The first gives the version of the file that was indexed, and the second the version that a read must
 * find. They differ for a moved file with checksums, since a copy has a time and a tag of its own. */
void needle__fragment_stored_identity(const needle__file_entry *file, needle__identity *out);
void needle__fragment_file_identity(const needle__file_entry *file, needle__identity *out);

/* These convert a file's URI, tag and partition values to and from their stored form. */
void needle__fragment_encode_names(const char *uri, const char *tag, const needle__partition_value *values,
                                   size_t count, needle__buf *out);
bool needle__fragment_decode_names(needle__bytes names, needle__file_entry *out);

/* Takes the next stored partition value. False at the end. */
bool needle__fragment_next_value(needle__bytes *values, needle__partition_value *out);
needle_status needle__fragment_decode_values(needle__arena *arena, needle__bytes values,
                                             const needle__partition_value **out, size_t *count,
                                             needle_error *err);

#endif
