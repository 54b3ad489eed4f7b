/* TOP */
#ifndef NEEDLE_CATALOG_LOGICAL_TABLE_H
#define NEEDLE_CATALOG_LOGICAL_TABLE_H

#include "base/arena.h"
#include "base/control.h"
#include "catalog/fwd.h"

/* A tenant's own name and columns over a physical table. */
typedef struct {
    const char *name;
    int64_t table_id;
    struct needle__logical_column {
        const char *name;
        int32_t id; /* of the physical column; one that was dropped is left out */
    } * columns;
    size_t column_count;
} needle__logical_table;

/* The logical tables given to a namespace, which is text as needle__key_format() spells it. */
needle_status needle__logical_table_list(needle__catalog *catalog, needle_text namespace_id,
                                         needle__arena *arena, needle__logical_table **out, size_t *count,
                                         const needle__control *control, needle_error *err);

/* Makes or replaces one of a namespace's logical tables; with no columns, removes it. */
needle_status needle__logical_table_put(needle__catalog *catalog, needle_text namespace_id,
                                        const needle__logical_table *table, const needle__control *control,
                                        needle_error *err);

#endif
