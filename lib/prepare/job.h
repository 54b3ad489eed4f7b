/* A job is one execution of prepare, which rewrites a dataset sorted by key. The input comes one Hive
 * folder at a time, and each folder is sorted and written before the next is read. */
#ifndef NEEDLE_PREPARE_JOB_H
#define NEEDLE_PREPARE_JOB_H

#include <needle/prepare.h>

#include "prepare/sorted_file.h"
#include "prepare/swap.h"
#include "sort/row_sort.h"

typedef struct {
    needle_index_spec spec;
    needle_prepare_options opts;
    needle__arena arena;
    needle__control control;
    needle_store *store;
    char *out;
    char *index_root; /* NULL without an index */
    needle__update *update;
    needle__target target; /* for a new output */
    needle__swap swap;     /* for an earlier output; then the index is not built in the same pass */

    needle__row_sort_options sort; /* by partition columns, key and time */
    needle__row_order partition;
    needle__field file_schema; /* without the partition columns */
    size_t *file_columns;      /* the positions of its columns in the input */
    needle__file_options file;
    const char *arrow_entry[2]; /* the name and value of ARROW:schema, if the inputs share that entry */

    needle__field declared; /* has a child for each of the spec's column_types */
    needle__field folders;  /* has a child for each Hive column of the input and, once bound, of the output */
    needle__buf skipped;    /* damaged inputs, as JSON items */

    size_t budget; /* bytes of memory as asked for; opts.memory_bytes is what fixed costs leave */
    bool warned_of_memory;

    uint64_t input_files, input_bytes;
    uint64_t total_rows; /* 0 if unknown */
    uint64_t rows_read, rows_written;
    uint64_t partitions_written, partitions_unchanged; /* Hive folders of the input */
    uint64_t files, bytes, spilled_bytes;
} needle__prepare_job;

/* Checks the names in the spec and the options, and parses the declared types. */
needle_status needle__prepare_check_names(needle__prepare_job *job, needle_error *err);

/* Sets the sort order and the output files' schema from the input's schema, which must outlive the job. A
 * key or time column may also be one of the job's `folders`, because the value of a Hive folder never
 * varies within a file. */
needle_status needle__prepare_bind(needle__prepare_job *job, const needle__field *schema, needle_error *err);

/* Sorts all of `rows`, and writes them below `folder`, which is "" or a relative path that ends in a
 * slash. `digest` is that of the files' provenance, or 0 if they have none. */
needle_status needle__prepare_folder(needle__prepare_job *job, const char *folder, uint64_t digest,
                                     const needle__batches *rows, needle_error *err);

/* Binds the job to the files' common schema, and prepares each of their folders, unless an earlier
 * output holds it already. */
needle_status needle__prepare_files(needle__prepare_job *job, const needle__source *source,
                                    needle_error *err);

#endif
