/* The values that a file's Hive folders, such as `day=2024-01-31/`, give to the columns of a table.
 *
 * The rules are those of an index whose data is that one file. The folders that count are the unbroken series
 * of Hive folders just above the file. A folder's value outranks the file's own column of the same name. */
#ifndef NEEDLE_INGEST_ROWS_HIVE_VALUES_H
#define NEEDLE_INGEST_ROWS_HIVE_VALUES_H

#include "lake/write/input_rules.h"

typedef struct {
    bool present;        /* a folder has the column's name */
    needle_text text;    /* the folder's value, unescaped; `data` is NULL for a null */
    needle__bytes value; /* the same value as the column stores it */
} needle__hive_value;

/* Gives a value for each column of `stored`, or NULL if the file at `path` lies in no Hive folder. `names`
 * says what the writer calls each column, and is NULL for a column that the writer cannot give. The result
 * lives in the arena. NEEDLE_EINVAL names a folder whose value its column cannot hold. */
needle_status needle__hive_values_parse(const char *path, const needle__field *stored,
                                        const char *const *names, const needle__input_rules *rules,
                                        needle__arena *arena, const needle__hive_value **out,
                                        needle_error *err);

#endif
