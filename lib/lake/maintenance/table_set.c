#include "lake/maintenance/table_set.h"

#include "base/memory.h"
#include "catalog/view.h"
#include "lake/state/dead_letters_name.h"

needle_status needle__table_set_pin_dead_letters(const needle__pinned *source,
                                                 const needle__part_filter *filter, needle__pinned *out,
                                                 const needle__control *control, needle_error *err)
{
    char name[NEEDLE__DEAD_LETTER_NAME_SIZE];
    needle__dead_letters_name(source->table->name, name);
    needle_status st = needle__lake_pin(source->lake, name, 0, filter, out, control, err);
    if (st == NEEDLE_OK && out->table->view)
        needle__pinned_release(out);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

/* The ids of a table and of its dead letters; 0: none. */
static needle_status find_named(needle_lake *lake, const char *name, int64_t ids[2],
                                const needle__control *control, needle_error *err)
{
    needle__part_filter no_parts = {.no_parts = true};
    needle__pinned table, dead = {0};
    NEEDLE__TRY(needle__lake_pin(lake, name, 0, &no_parts, &table, control, err));
    needle_status st = needle__table_set_pin_dead_letters(&table, &no_parts, &dead, control, err);
    ids[0] = table.table->id;
    ids[1] = dead.table ? dead.table->id : 0;
    needle__pinned_release(&dead);
    needle__pinned_release(&table);
    return st;
}

needle_status needle__table_set_find(needle_lake *lake, const char *name, needle__table_set *out,
                                     const needle__control *control, needle_error *err)
{
    needle__table_def **tables;
    size_t count;
    int64_t named[2] = {0};
    *out = (needle__table_set){0};
    if (name)
        NEEDLE__TRY(find_named(lake, name, named, control, err));
    NEEDLE__TRY(needle__lake_pin_tables(lake, &tables, &count, control, err));
    out->ids = needle__calloc(count, sizeof *out->ids);
    for (size_t i = 0; i < count; i++) {
        int64_t id = tables[i]->id, source = tables[i]->view ? tables[i]->view->source_id : id;
        if (out->ids && (!name || id == named[0] || source == named[0] || source == named[1]))
            out->ids[out->count++] = id;
        needle__table_release(tables[i]);
    }
    free((void *)tables);
    return out->ids ? NEEDLE_OK : needle__no_memory(err);
}
