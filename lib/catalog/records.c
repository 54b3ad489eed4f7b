#include "catalog/records.h"

#include "base/buf.h"
#include "catalog/fence.h"

typedef struct {
    needle__arena *arena;
    size_t columns, item_size;
    needle__records_item_fn make;
    needle__buf items;
} lister;

static needle_status add_item(void *context, const needle__db_value *row, needle_error *err)
{
    lister *l = context;
    needle__db_value kept[NEEDLE__DB_MAX_VALUES];
    for (size_t i = 0; i < l->columns; i++) {
        kept[i] = row[i];
        if (row[i].type != NEEDLE__DB_INT &&
            !(kept[i].bytes.next = needle__arena_copy(l->arena, row[i].bytes.next, row[i].bytes.left)))
            return needle__no_memory(err);
    }
    void *item = needle__buf_extend(&l->items, l->item_size);
    if (!item)
        return needle__no_memory(err);
    l->make(kept, item);
    return NEEDLE_OK;
}

needle_status needle__records_list(needle__records r, needle__statement *statement, size_t columns,
                                   needle__records_item_fn make, size_t item_size, void *out, size_t *count,
                                   needle_error *err)
{
    lister l = {r.arena, columns, item_size, make, {0}};
    statement->row = add_item;
    statement->context = &l;
    needle_status st =
        needle__transaction_run_statement(r.catalog, NEEDLE__ONE_STATEMENT, statement, NULL, r.control, err);
    statement->context = NULL;
    void *items = needle__arena_copy(r.arena, l.items.data, l.items.size);
    memcpy(out, (const void *)&items, sizeof items);
    *count = st == NEEDLE_OK && items ? l.items.size / item_size : 0;
    needle__buf_release(&l.items);
    return st == NEEDLE_OK && !items ? needle__no_memory(err) : st;
}

void needle__records_make_name(const needle__db_value *row, void *item)
{
    *(const char **)item = needle__db_string(row[0]);
}

needle_status needle__records_change(needle__records r, const needle__statement *statement, bool *found,
                                     needle_error *err)
{
    uint64_t rows;
    NEEDLE__TRY(needle__fence_run(r.catalog, statement, &rows, r.control, err));
    if (found)
        *found = rows > 0;
    return NEEDLE_OK;
}
