#include "catalog/logical_table.h"

#include "base/buf.h"
#include "catalog/fence.h"

/* A logical table's columns are stored as a varint field id and a sized name for each. */
needle_status needle__logical_table_put(needle__catalog *catalog, needle_text namespace_id,
                                        const needle__logical_table *table, const needle__control *control,
                                        needle_error *err)
{
    needle__buf columns = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        needle__buf_varint(&columns, (uint32_t)table->columns[i].id);
        needle__buf_sized(&columns, table->columns[i].name, strlen(table->columns[i].name));
    }
    needle__statement statement = {
        "INSERT INTO needle_logical_tables VALUES ($1, $2, $3, $4) ON CONFLICT (namespace, name) DO UPDATE "
        "SET table_id = $3, columns = $4",
        NEEDLE__DB_VALUES(needle__db_blob(namespace_id.data, namespace_id.size), needle__db_text(table->name),
                          needle__db_int(table->table_id), needle__db_blob(columns.data, columns.size)),
        NULL, NULL};
    if (table->column_count == 0) {
        statement.sql = "DELETE FROM needle_logical_tables WHERE namespace = $1 AND name = $2";
        statement.value_count = 2;
    }
    needle_status st = needle__buf_status(&columns, err);
    if (st == NEEDLE_OK)
        st = needle__fence_run(catalog, &statement, NULL, control, err);
    needle__buf_release(&columns);
    return st;
}

typedef struct {
    needle__arena *arena;
    needle__buf tables;
} table_list;

static needle_status read_logical(void *context, const needle__db_value *row, needle_error *err)
{
    table_list *c = context;
    needle__logical_table table = {
        needle__arena_copy(c->arena, row[0].bytes.next, row[0].bytes.left), row[1].number,
        needle__arena_alloc(c->arena, row[2].bytes.left / 2, sizeof *table.columns), 0};
    bool copied = table.name && table.columns;
    for (needle__bytes in = row[2].bytes, name; copied && in.left > 0; table.column_count++) {
        uint64_t id;
        if (!needle__bytes_varint(&in, &id) || !needle__bytes_sized(&in, &name))
            return needle__fail(err, NEEDLE_ECORRUPT, "the catalog's row of logical table \"%s\" is damaged",
                                table.name);
        table.columns[table.column_count] =
            (struct needle__logical_column){needle__arena_copy(c->arena, name.next, name.left), (int32_t)id};
        copied = table.columns[table.column_count].name != NULL;
    }
    return copied && needle__buf_append(&c->tables, &table, sizeof table) ? NEEDLE_OK
                                                                          : needle__no_memory(err);
}

needle_status needle__logical_table_list(needle__catalog *catalog, needle_text namespace_id,
                                         needle__arena *arena, needle__logical_table **out, size_t *count,
                                         const needle__control *control, needle_error *err)
{
    table_list c = {arena, {0}};
    needle__statement statement = {
        "SELECT name, table_id, columns FROM needle_logical_tables WHERE namespace = $1 ORDER BY name",
        NEEDLE__DB_VALUES(needle__db_blob(namespace_id.data, namespace_id.size)), read_logical, &c};
    needle_status st =
        needle__transaction_run_statement(catalog, NEEDLE__ONE_STATEMENT, &statement, NULL, control, err);
    *out = needle__arena_copy(arena, c.tables.data, c.tables.size);
    *count = st == NEEDLE_OK && *out ? c.tables.size / sizeof **out : 0;
    needle__buf_release(&c.tables);
    return st == NEEDLE_OK && !*out ? needle__no_memory(err) : st;
}
