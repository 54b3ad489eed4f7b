/* A source is the set of files that an index should hold. It comes from plain folders (directory/) or from
 * a table (table.h). */
#ifndef NEEDLE_SOURCE_SOURCE_H
#define NEEDLE_SOURCE_SOURCE_H

#include <needle/iceberg.h>

#include "base/memory.h"
#include "base/row_ranges.h"
#include "parquet/metadata/schema.h"
#include "store/store.h"

typedef enum { NEEDLE__ICEBERG, NEEDLE__DELTA, NEEDLE__HUDI } needle__table_format;

/* A value that all rows of a file share: of a Hive folder by name, or of a table's partition by field id. */
typedef struct {
    const char *name;
    int32_t id;
    needle_text text; /* `data` is NULL for a null */
} needle__partition_value;

typedef struct {
    const char *uri;
    /* Without has_identity, the URI and size alone say whether this is a file that the index knows. That
     * suits a table, whose files never change. */
    needle__identity identity;
    bool has_identity;
    const needle__partition_value *values;
    size_t value_count;
    uint64_t rows;    /* what the footer must say; 0: unknown */
    uint64_t deletes; /* a digest of all that deletes rows of this file; 0: nothing does */
    void *detail;     /* the source's own */
} needle__source_file;

/* Two files of a table that tell whether it has changed: it has not while `witness` is the same version and
 * `successor` does not exist. A catalog's answer is compared by its digest instead. */
typedef struct {
    char *witness; /* NULL for a catalog */
    needle__identity identity;
    char *successor; /* may be NULL */
    uint64_t digest;
    needle_iceberg_lease *lease; /* signed in to the catalog, so that asking it takes one request */
} needle__bookmark;

static inline void needle__bookmark_release(needle__bookmark *bookmark)
{
    free(bookmark->witness);
    free(bookmark->successor);
    needle_iceberg_lease_close(bookmark->lease);
    *bookmark = (needle__bookmark){0};
}

/* Which fields of a file get their ids from a name mapping. The mapping's root holds this as its `scale`. */
typedef enum {
    NEEDLE__MAP_WITHOUT_IDS, /* by name, in a file that has no ids */
    NEEDLE__MAP_BY_NAME,     /* by name in any letter case, whatever ids the file has */
    NEEDLE__MAP_BY_FILE_ID   /* by the file's own id, which each entry holds as its `scale` */
} needle__mapping_mode;

typedef struct needle__source {
    needle__source_file *files; /* by URI, each once */
    size_t file_count;

    /* The rest is for table formats, and NULL for plain files. */
    const needle__field *schema; /* the current one; files bind to it by field id */
    const char *table_id;        /* an index follows one table for life */
    const char *as_of;           /* a JSON object that names the snapshot */
    needle_store *store;         /* reads the data files; NULL: the job's */
    needle__bookmark bookmark;   /* the source releases it, unless the caller takes it over */
    /* Kept with the index, and given back when the source is next opened, so that it can skip work. */
    needle__bytes memo;
    /* Gives ids to the fields of files; NULL: a file without ids is refused. Each child has a name
     * and its id, and is repeated for each further name. It is a struct if it has children, which a list
     * calls "element" and a map "key" and "value"; otherwise its type is null. */
    const needle__field *name_mapping; /* a file is scanned again when its ids change */
    /* All deleted rows of a file, in an array that the caller frees. Called from several threads, only for
     * a file whose `deletes` digest is new to the index. */
    needle_status (*deleted_rows)(struct needle__source *self, const needle__source_file *file,
                                  needle__row_range **ranges, size_t *count, needle_error *err);

    void (*close)(struct needle__source *self);
} needle__source;

/* What an index already has of a table, and what opening the table may use. `store`, `control` and `memo`
 * must outlive the source. */
typedef struct {
    needle_store *store;
    const needle__control *control;
    const char *table_id; /* NULL: any table will do */
    needle__bytes memo;
    size_t memory_bytes; /* for delete files that are kept for later data files */
} needle__table_job;

#endif
