/* Finding the indexed columns in one file's batches. A column may be stored, be a partition value, or be
 * absent; a table's column may also be stored with an older type. */
#ifndef NEEDLE_INDEX_BUILD_COLUMN_BINDING_H
#define NEEDLE_INDEX_BUILD_COLUMN_BINDING_H

#include "column/key.h"
#include "index/build/fragment_builder.h"

enum {
    NEEDLE__MAX_BOUND_COLUMNS =
        (NEEDLE__MAX_KEY_PARTS + NEEDLE__MAX_DIMENSIONS) * (1 + NEEDLE__MAX_OPERANDS) + 1 +
        NEEDLE__MAX_AGGREGATES
};

/* Lists, in rising order, the top-level columns of `root` that indexing reads. `out` has room for
 * NEEDLE__MAX_BOUND_COLUMNS. NEEDLE_EINVAL if a plain file lacks a key column. */
needle_status needle__binding_select(const needle__indexing_rules *rules, const needle__field *root,
                                     const needle__partition_value *values, size_t value_count, size_t *out,
                                     size_t *count, needle_error *err);

/* The partition value of a table that stands in for a top-level field, or NULL. */
const needle__partition_value *needle__binding_value_for(const needle__partition_value *values, size_t count,
                                                         const needle__field *field);

/* The Hive folder that a column's name means, or NULL. */
const needle__partition_value *needle__binding_value_named(const needle__partition_value *values,
                                                           size_t count, const char *name);

const needle__field *needle__binding_folder_type(const needle__indexing_rules *rules,
                                                 const needle__partition_value *value);

/* Gives the declared type if it makes durations of a file's integers or the reverse, or has a coarser
 * unit. Otherwise gives NULL. Those types have other keys than the file's own type, so such a column is
 * cast before it is indexed. */
const needle__field *needle__binding_declared_count(const needle__settings *settings,
                                                    const needle__indexed_column *column,
                                                    const needle__field *own);

/* The indexed columns of one file. */
typedef struct {
    struct needle__bound *bound;
    /* The last batch's values of each of the settings' columns; NULL where all of them are null. */
    const needle__column **columns;
    /* The same values with their rows. Those of a key or dimension need not be one for each row, and the
     * parts of the key all have the same rows. */
    needle__elements *elements;
    size_t count;
    const needle__settings *settings;
    const needle__field *root;
    needle__element_room room;
    /* The first key or dimension that could not be computed for some row, and so is null there; or NULL. */
    const needle__indexed_column *failed;
    needle__expr_failure failure; /* why, unless the cause is malformed JSON in a key path */
} needle__binding;

/* Close the binding also after a failure. The arguments must outlive it. */
needle_status needle__binding_open(needle__binding *binding, const needle__indexing_rules *rules,
                                   const needle__field *root, const needle__partition_value *values,
                                   size_t value_count, needle_error *err);
needle_status needle__binding_load(needle__binding *binding, const needle__column *batch, needle_error *err);
void needle__binding_close(needle__binding *binding);

/* Takes a row range whose rows have a key, which is not null. Set *stop to end the reading. */
typedef needle_status (*needle__key_fn)(void *context, needle__bytes key, needle__row_range row_range,
                                        bool *stop, needle_error *err);

/* Where the last batch's rows have lists of keys, gives a byte for each row, which is set if one of its keys
 * is forgotten. *hidden is NULL if the rows have one key each, or if no key is forgotten. */
needle_status needle__binding_find_hidden(needle__binding *binding, const needle__forgotten *forgotten,
                                          size_t row_count, const uint8_t **hidden, needle_error *err);

/* Visits every key of every row of the last batch, in order of rows. `base` is the number of its first row.
 * A row that has a key twice may be visited twice. Rows whose byte in `hidden` is set are passed over. */
needle_status needle__binding_visit_keys(const needle__binding *binding, const uint8_t *hidden, uint64_t base,
                                         needle__key_fn visit, void *context, bool *stop, needle_error *err);

/* Gives the fields of a file the ids of a name mapping, which may be NULL, as the mapping's mode says. */
needle_status needle__binding_assign_ids(const needle__field *mapping, needle__field *root,
                                         const needle__source_file *file, bool *assigned, needle_error *err);

/* Whether the fields below `field` already have the ids that `mapping` would give them. */
bool needle__binding_has_ids(const needle__field *mapping, const needle__field *field,
                             const needle__source_file *file);

#endif
