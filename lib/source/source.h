/* A source is the set of files that an index should hold. It comes from plain folders (directory/) or from
 * a table format (iceberg/). */
#ifndef NEEDLE_SOURCE_SOURCE_H
#define NEEDLE_SOURCE_SOURCE_H

#include "base/row_ranges.h"
#include "parquet/metadata/schema.h"
#include "store/store.h"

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

typedef struct needle__source {
    needle__source_file *files; /* by URI, each once */
    size_t file_count;

    /* The rest is for table formats, and NULL for plain files. */
    const needle__field *schema; /* the current one; files bind to it by field id */
    const char *table_id;        /* an index follows one table for life */
    const char *as_of;           /* a JSON object that names the snapshot */
    needle_store *store;         /* reads the data files; NULL: the job's */
    /* Kept with the index, and given back when the source is next opened, so that it can skip work. */
    needle__bytes memo;
    /* Gives ids to the fields of a file that has none; NULL: such a file is refused. Each child has a name
     * and its id, and is repeated for each further name. It is a struct if it has children, which a list
     * calls "element" and a map "key" and "value"; otherwise its type is null. */
    const needle__field *name_mapping; /* a file is scanned again when its ids change */
    /* All deleted rows of a file, in an array that the caller frees. Called from several threads, only for
     * a file whose `deletes` digest is new to the index. */
    needle_status (*deleted_rows)(struct needle__source *self, const needle__source_file *file,
                                  needle__row_range **ranges, size_t *count, needle_error *err);

    void (*close)(struct needle__source *self);
} needle__source;

#endif
