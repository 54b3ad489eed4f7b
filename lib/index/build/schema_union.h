/* Making one schema for a set of plain Parquet files, for an index and for `needle prepare` alike.
 *
 * Only values shape the schema. A file without rows counts only if no file has rows. A column that holds
 * only nulls gives its type only if no file has a value in that column. A column that a Hive folder
 * outranks gives only its position. */
#ifndef NEEDLE_INDEX_BUILD_SCHEMA_UNION_H
#define NEEDLE_INDEX_BUILD_SCHEMA_UNION_H

#include "source/source.h"

typedef struct {
    const char *uri;
    uint64_t rows;
    /* Neighbouring files with equal schemas should share the pointer. The union replaces it by a copy in
     * which each field that does not count has the null type, or by NULL if the whole file does not count. */
    const needle__field *schema;
    const needle__partition_value *values;
    size_t value_count;
    bool has_null_columns; /* false if it is known to have none */
} needle__union_file;

/* Calls needle__union_blank() on each field that holds only nulls, at or below the disputed columns of a
 * file. `copy` is the file's schema, and `disputed` says for each of its columns whether files differ on
 * its type. */
typedef needle_status (*needle__blank_fn)(void *context, size_t file, const bool *disputed,
                                          needle__field *copy, needle_error *err);

typedef struct {
    needle__arena *arena;
    needle__union_file *files;
    size_t file_count;
    const needle__field *folders;  /* has a child for each Hive column, with its type */
    const needle__field *declared; /* has a child for each declared type, named "a" or "a.b" */
    bool stored_only;              /* leave out the Hive columns that no file stores */
    needle__blank_fn blank;
    /* NULL, unless `blank` finds only scalars. It is then asked about the columns in which a list, map or
     * struct still meets another kind of type. */
    needle__blank_fn blank_nested;
    void *context;
} needle__union;

static inline void needle__union_blank(needle__field *field)
{
    *field = (needle__field){.name = field->name, .type = NEEDLE__NULL, .nullable = true};
}

/* The files' columns in the order in which they first occur, and then those of their Hive folders. */
needle_status needle__union_make(const needle__union *u, needle__field *out, needle_error *err);

/* Makes a binary column text if any file has it as text, since some writers leave that annotation out. */
void needle__union_prefer_text(const needle__union *u, const char *name, needle__field *root);

/* Gives the columns that exist their declared types. NEEDLE_EINVAL names a file that cannot be read so. */
needle_status needle__union_declare(const needle__union *u, needle__field *root, needle_error *err);

/* NEEDLE_EINVAL unless the column of a declared type exists. */
needle_status needle__union_check_declared(const needle__field *root, const char *name, needle_error *err);

#endif
