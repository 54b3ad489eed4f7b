/* The rules for rows that enter a table, whatever their format: what the table's columns are called, whose
 * rows the writer may write, and how old the rows may be.
 *
 * Throughout ingest, `stored` is the table's struct of the columns that its parts hold, which leaves out
 * alias columns. A validator changes only between inputs, so threads may share it. */
#ifndef NEEDLE_INGEST_ROWS_ROW_VALIDATOR_H
#define NEEDLE_INGEST_ROWS_ROW_VALIDATOR_H

#include "column/text.h"
#include "ingest/rows/hive_values.h"
#include "lake/read/access.h"
#include "lake/write/computed_columns.h"
#include "lake/write/input_rules.h"

enum { NEEDLE__PACKING_KEY, NEEDLE__LOOKUP_KEY, NEEDLE__VALIDATED_KEY_COUNT };

typedef struct {
    size_t column;        /* the key's position in `stored` */
    size_t position;      /* the key's position in the table's schema */
    needle_text text;     /* the only value that may be written, and the default; `data` NULL allows any */
    needle__bytes wanted; /* that value as an encoded key */
} needle__row_validator_key;

typedef struct {
    const needle__table_def *table;
    needle__field visible; /* the columns that the writer may know of */
    const char **names;    /* the writer's name for each column of `stored`; NULL if input cannot give it */
    bool computes;         /* a key, or a time column with a window, is a computed column */
    needle__row_validator_key keys[NEEDLE__VALIDATED_KEY_COUNT];
    ptrdiff_t time; /* the time column's position in `stored`; -1 unless the table has a time window */
    needle__input_rules rules;
    const needle__hive_value *folder_values; /* for each column of `stored`; NULL outside Hive folders */
} needle__row_validator;

/* `access` may be NULL, which allows all columns and all tenants. The access, the table and the arena must
 * outlive *out. */
needle_status needle__row_validator_init(needle__row_validator *out, const needle__table_def *table,
                                         const needle__access *access, needle__input_rules rules,
                                         needle__arena *arena, needle_error *err);

/* Gives the position in `stored` of the column that input calls `name`, in any letter case, or -1. */
ptrdiff_t needle__row_validator_find_column(const needle__row_validator *validator, needle_text name);

/* A row that was set aside has its reason in this column. Input may always have the column, and it is
 * skipped. */
#define NEEDLE__REASON_COLUMN "_bad_row"

/* Decides about a name that needle__row_validator_find_column() did not find. NEEDLE_OK means that the column
 * is to be left out. The message of NEEDLE_EINVAL lists the columns that the writer may use. */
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

/* Whether a column that the input lacks is filled: by a Hive folder, or else with the key to which the
 * writer's scope is confined. */
bool needle__row_validator_fills(const needle__row_validator *validator, size_t column);

/* Appends `count` rows to a column that the input lacks. They hold the value that fills it, or else null. */
needle_status needle__row_validator_fill(const needle__row_validator *validator, needle__column *batch,
                                         size_t column, size_t count, needle_error *err);

/* The limit for one key, in bytes. The index would refuse a longer pair of keys only when a part is written,
 * which is too late to blame one event. */
enum { NEEDLE__LONGEST_KEY = 256 << 10 };

static inline bool needle__row_validator_key_fits(const needle__column *keys, size_t row)
{
    return keys->data.size <= NEEDLE__LONGEST_KEY || !needle__field_is_bytes(keys->field) ||
           needle__column_offsets(keys)[row + 1] - needle__column_offsets(keys)[row] <= NEEDLE__LONGEST_KEY;
}

/* Checks one row of a batch of `stored`. Gives NEEDLE_EINVAL for a null or overlong key, a time outside the
 * table's window, or a value that cannot be computed. Gives NEEDLE_EFORBIDDEN for a row outside the writer's
 * scope. */
needle_status needle__row_validator_check(const needle__row_validator *validator, const needle__column *batch,
                                          size_t row, int64_t now_ms, needle__buf *scratch,
                                          needle__computed_columns *computed_columns, needle_error *err);

#endif
