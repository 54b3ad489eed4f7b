#include "catalog/table.h"

#include <stdlib.h>

needle__table_def *needle__table_retain(needle__table_def *table)
{
    atomic_fetch_add_explicit(&table->references, 1, memory_order_relaxed);
    return table;
}

void needle__table_release(needle__table_def *table)
{
    if (!table || atomic_fetch_sub(&table->references, 1) != 1)
        return;
    needle__arena_release(&table->arena);
    free(table);
}
