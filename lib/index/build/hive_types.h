/* The types of Hive columns. They are decided over the whole listing before any file is scanned, since the
 * keys of an index depend on them. In this order, a column has:
 *
 * - the type that is declared for it, or that the index already has for it;
 * - date, if it is named as the time column and every folder holds a date;
 * - the type that it has in files outside such folders;
 * - int64, if every folder holds an integer without a plus sign or leading zeros;
 * - the type of the column that the folder repeats, as Polars writes it; and otherwise text. */
#ifndef NEEDLE_INDEX_BUILD_HIVE_TYPES_H
#define NEEDLE_INDEX_BUILD_HIVE_TYPES_H

#include <needle/index.h>

#include "source/source.h"

typedef struct {
    needle__arena *arena;
    needle_store *store;
    const needle__control *control;
    const needle__field *declared;
    const needle__field *kept; /* the schema that the index has, or NULL */
    const char *time_column;   /* NULL unless the user named it */
} needle__folder_rules;

/* Makes a struct with a child for each Hive column. NEEDLE_EINVAL names a folder whose value does not fit
 * the type that is declared for its column, or that the index already has. */
needle_status needle__folders_type(const needle__folder_rules *rules, const needle__source *source,
                                   needle__field *out, needle_error *err);

#endif
