/* A base is the table as one round of a rewrite plans from it: its live files, the deletes that apply to
 * them, and the schema in which they are written again. Threads may share it. */
#ifndef NEEDLE_ICEBERG_REWRITE_BASE_H
#define NEEDLE_ICEBERG_REWRITE_BASE_H

#include "iceberg_writer/writer.h"
#include "source/formats/hash_map.h"
#include "source/iceberg/deletes.h"

/* A live data file. */
typedef struct {
    needle__ice_entry *entry;
    needle__source_file source;
    int64_t first_row_id;       /* or NEEDLE__ICE_UNKNOWN */
    int64_t sort_order_id;      /* likewise */
    needle__bytes lower, upper; /* the manifest's bounds of the base's `bounded_id`, as in file.h */
    uint64_t fingerprint;       /* of all that decides which rows a rewrite of the file gives */
} needle__ice_input;

/* {0} is closed. It must not move while open. */
typedef struct {
    needle__arena arena;
    needle__ice_writer writer;
    needle__field schema; /* see write_schema.h */
    needle__ice_live_files files;
    needle__ice_delete_index delete_index;
    needle__ice_deletes *deletes;
    needle__ice_input *inputs; /* one for each of files.data */
    needle__hash_map by_path;
    int32_t bounded_id;
} needle__ice_base;

/* Loads the table's metadata, and refuses what a rewrite does not support. Close the base after a failure
 * too. */
needle_status needle__ice_base_open(needle__ice_base *base, const needle_iceberg_table *table,
                                    needle_store *store, const needle__control *control, needle_error *err);

/* Lists the files. `bounded_id` is the column whose bounds are kept, and `budget` is the memory for idle
 * delete files. */
needle_status needle__ice_base_list(needle__ice_base *base, int32_t bounded_id, size_t budget,
                                    needle_error *err);
void needle__ice_base_close(needle__ice_base *base);

static inline const needle__ice_table *needle__ice_base_table(const needle__ice_base *base)
{
    return &base->writer.base.table;
}

/* NULL if no live data file has this path. */
needle__ice_input *needle__ice_base_find(const needle__ice_base *base, const char *path);

/* Describes a data file or a delete file of any snapshot for the reader. */
needle_status needle__ice_describe(needle__arena *arena, const needle__ice_metadata *table,
                                   needle__ice_entry *entry, needle__source_file *out, needle_error *err);

/* Appends the needle__ice_entry of each delete file of a partition or of the whole table that applies to no
 * data file, once those have left for which `leaving` is true. */
needle_status needle__ice_base_dangling(const needle__ice_base *base, const bool *leaving, needle__buf *out,
                                        needle_error *err);

#endif
