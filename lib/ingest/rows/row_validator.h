/* The rules for rows that enter a table, whatever their format: what its columns are called, whose rows may
 * be written, and how old they may be. A validator changes only between inputs, so threads may share it. */
#ifndef NEEDLE_INGEST_ROWS_ROW_VALIDATOR_H
#define NEEDLE_INGEST_ROWS_ROW_VALIDATOR_H

#include "column/text.h"
#include "ingest/rows/hive_values.h"
#include "lake/read/access.h"
#include "lake/write/computed_columns.h"
#include "lake/write/input_rules.h"

enum { NEEDLE__PACKING_KEY, NEEDLE__LOOKUP_KEY, NEEDLE__VALIDATED_KEY_COUNT };

typedef struct {
    size_t column;        /* in `stored` */
    size_t position;      /* in the schema */
    needle_text text;     /* the only value that may be written, and the default; `data` NULL: any */
    needle__bytes wanted; /* the same, canonical */
} needle__row_validator_key;

typedef struct {
    const needle__table_def *table;
    needle__field visible; /* the columns that the writer may know of */
    const char **names; /* for each column of `stored`, what input calls it; NULL if input cannot give it */
    bool computes;      /* a key, or a time that has a window */
    needle__row_validator_key keys[NEEDLE__VALIDATED_KEY_COUNT];
    ptrdiff_t time; /* in `stored`; -1 unless the table has a time window */
    needle__input_rules rules;
    const needle__hive_value *folder_values; /* for each column of `stored`; NULL outside Hive folders */
} needle__row_validator;

/* `access` may be NULL: all columns and all tenants. It, the table and the arena must outlive *out. */
needle_status needle__row_validator_init(needle__row_validator *out, const needle__table_def *table,
                                         const needle__access *access, needle__input_rules rules,
                                         needle__arena *arena, needle_error *err);

/* The column of `stored` that input calls `name`, in any case; -1 if there is none. */
ptrdiff_t needle__row_validator_find_column(const needle__row_validator *validator, needle_text name);

/* The column in which a row that was set aside has its reason. Input may always have it. */
#define NEEDLE__REASON_COLUMN "_bad_row"

/* For a name that it did not find: NEEDLE_OK if the column is to be left out, and otherwise NEEDLE_EINVAL,
 * which lists those that the caller may use. */
needle_status needle__row_validator_unknown_column(const needle__row_validator *validator, needle_text name,
                                                   needle_error *err);

/* Takes the values of the Hive folders above the next input, whose `path` is NULL if it is not a file. The
 * arena must outlive the input. */
needle_status needle__row_validator_take_folders(needle__row_validator *validator, const char *path,
                                                 needle__arena *arena, needle_error *err);

/* Whether a Hive folder gives a column of `stored` its value. The reader then skips the input's own values
 * for that column, and treats the column as one that the input lacks. */
static inline bool needle__row_validator_has_folder(const needle__row_validator *validator, size_t column)
{
    return validator->folder_values && validator->folder_values[column].present;
}

/* Whether a column that the input lacks gets a value: a folder's, or else the scope's own key. */
bool needle__row_validator_fills(const needle__row_validator *validator, size_t column);

/* Appends `count` rows to a column that the input gives no value: that value, or nulls. */
needle_status needle__row_validator_fill(const needle__row_validator *validator, needle__column *batch,
                                         size_t column, size_t count, needle_error *err);

/* The index refuses a longer pair of keys only when a part is written, too late to blame one event. */
enum { NEEDLE__LONGEST_KEY = 256 << 10 };

static inline bool needle__row_validator_key_fits(const needle__column *keys, size_t row)
{
    return keys->data.size <= NEEDLE__LONGEST_KEY || !needle__field_is_bytes(keys->field) ||
           needle__column_offsets(keys)[row + 1] - needle__column_offsets(keys)[row] <= NEEDLE__LONGEST_KEY;
}

/* NEEDLE_EINVAL for a row with a null or overlong key, a time outside the window, or a value that cannot be
 * computed; NEEDLE_EFORBIDDEN for another's. */
needle_status needle__row_validator_check(const needle__row_validator *validator, const needle__column *batch,
                                          size_t row, int64_t now_ms, needle__buf *scratch,
                                          needle__computed_columns *computed_columns, needle_error *err);

#endif
