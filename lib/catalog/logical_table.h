/* Stores logical tables. A logical table gives one namespace its own table name and column names over a
 * shared physical table. */
#ifndef NEEDLE_CATALOG_LOGICAL_TABLE_H
#define NEEDLE_CATALOG_LOGICAL_TABLE_H

#include "base/arena.h"
#include "base/control.h"
#include "catalog/fwd.h"

/* The name, the physical table and the chosen columns. */
typedef struct {
    const char *name;
    int64_t table_id;
    struct needle__logical_column {
        const char *name;
        int32_t id; /* the physical column's field id; a dropped column is left out */
    } * columns;
    size_t column_count;
} needle__logical_table;

/* Lists a namespace's logical tables. `namespace_id` is text as needle__key_format() spells it. */
needle_status needle__logical_table_list(needle__catalog *catalog, needle_text namespace_id,
                                         needle__arena *arena, needle__logical_table **out, size_t *count,
                                         const needle__control *control, needle_error *err);

/* Creates or replaces one of a namespace's logical tables. A table with no columns is removed instead. */
needle_status needle__logical_table_put(needle__catalog *catalog, needle_text namespace_id,
                                        const needle__logical_table *table, const needle__control *control,
                                        needle_error *err);

#endif
