#include "catalog/define.h"

#include "base/memory.h"
#include "catalog/transaction.h"
#include "catalog/view.h"
#include "catalog/view_records.h"

typedef struct {
    needle__catalog *catalog;
    const needle__table_def *previous;
    const needle__table_def *next;
    uint64_t base_seq;
    char id[NEEDLE__COMMIT_ID_SIZE];
} definer;

static needle_status drop_contents(needle__db *db, int64_t table_id, const needle__head *head,
                                   needle_error *err)
{
    needle__db_value table = needle__db_int(table_id), seq = needle__db_int((int64_t)head->seq);
    NEEDLE__TRY(needle__db_exec(db, err,
                                "INSERT INTO needle_changes SELECT $2, id, 'remove', table_id, name, "
                                "partition_ms, level, row_count, bytes FROM needle_parts WHERE table_id = $1",
                                table, seq));
    NEEDLE__TRY(needle__db_exec(db, err,
                                "INSERT INTO needle_garbage SELECT id, table_id, name, bytes + side_bytes, "
                                "$2, $3, " NEEDLE__MASKED_SINCE " FROM needle_parts WHERE table_id = $1",
                                table, seq, needle__db_int(head->ms)));
    NEEDLE__TRY(needle__db_exec(db, err, "DELETE FROM needle_parts WHERE table_id = $1", table));
    NEEDLE__TRY(needle__view_forget(db, table_id, err));
    NEEDLE__TRY(needle__db_exec(db, err, "DELETE FROM needle_retention WHERE table_id = $1", table));
    NEEDLE__TRY(needle__db_exec(db, err, "DELETE FROM needle_offsets WHERE table_id = $1", table));
    return needle__db_exec(db, err, "DELETE FROM needle_logical_tables WHERE table_id = $1", table);
}

/* A view and a change to its source are each checked against the other as it was in the base state. */
static needle_status check_base(const definer *d, needle__db *db, needle_error *err)
{
    needle__db_value base = needle__db_int((int64_t)d->base_seq);
    if (d->previous)
        NEEDLE__TRY(needle__db_exec(db, err, "SELECT 1 FROM needle_tables WHERE source_id = $1 AND id > $2",
                                    needle__db_int(d->previous->id), base));
    else if (d->next->view)
        NEEDLE__TRY(needle__db_exec(db, err, "SELECT 1 FROM needle_tables WHERE id = $1 AND changed_seq > $2",
                                    needle__db_int(d->next->view->source_id), base));
    else
        return NEEDLE_OK;
    return db->rows == 0
               ? NEEDLE_OK
               : needle__fail(err, NEEDLE_ECONFLICT, "a view or its source has been defined meanwhile");
}

static needle_status define(void *context, needle__db *db, needle_error *err)
{
    const definer *d = context;
    const char *kind = !d->previous ? "create_table" : d->next ? "alter_table" : "drop_table";
    needle__head head;
    bool repeated;
    NEEDLE__TRY(needle__commit_begin(d->catalog, db, d->id, kind, d->previous ? d->previous->id : 0, 0, &head,
                                     &repeated, err));
    if (repeated)
        return NEEDLE__ROLL_BACK;
    NEEDLE__TRY(check_base(d, db, err));

    needle__db_value seq = needle__db_int((int64_t)head.seq),
                     name = needle__db_text(d->next ? d->next->name : NULL),
                     spec = needle__db_text(d->next ? d->next->json : NULL);
    if (!d->previous) {
        NEEDLE__TRY(needle__db_exec(
            db, err, "INSERT INTO needle_tables VALUES ($1, $2, $3, $1, $1, $4) ON CONFLICT DO NOTHING", seq,
            name, spec, needle__db_int(d->next->view ? d->next->view->source_id : 0)));
        return db->rows > 0 ? NEEDLE_OK
                            : needle__fail(err, NEEDLE_EEXISTS, "the lake has a table \"%s\" already",
                                           needle__db_string(name));
    }
    NEEDLE__TRY(needle__db_exec(
        db, err,
        "UPDATE needle_tables SET name = $1, spec = $2, changed_seq = $3 WHERE id = $4 AND spec = $5", name,
        spec, seq, needle__db_int(d->previous->id), needle__db_text(d->previous->catalog_json)));
    if (db->rows == 0)
        return needle__fail(err, NEEDLE_ECONFLICT, "table \"%s\" has been altered or dropped meanwhile",
                            d->previous->name);
    return d->next ? NEEDLE_OK : drop_contents(db, d->previous->id, &head, err);
}

needle_status needle__catalog_define(needle__catalog *catalog, const needle__table_def *previous,
                                     const needle__table_def *next, uint64_t base_seq,
                                     const needle__control *control, needle_error *err)
{
    definer d = {catalog, previous, next, base_seq, ""};
    NEEDLE__TRY(needle__commit_random_id(d.id, err));
    return needle__catalog_transact(catalog, NEEDLE__WRITING, define, &d, control, err);
}

/* A logical table's columns are stored as a varint field id and a sized name for each. */
needle_status needle__catalog_give(needle__catalog *catalog, needle_text namespace_id,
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
        st = needle__catalog_run(catalog, NEEDLE__WRITING, &statement, NULL, control, err);
    needle__buf_release(&columns);
    return st;
}

typedef struct {
    needle__arena *arena;
    needle__buf tables;
} collector;

static needle_status read_logical(void *context, const needle__db_value *row, needle_error *err)
{
    collector *c = context;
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

needle_status needle__catalog_logical_tables(needle__catalog *catalog, needle_text namespace_id,
                                             needle__arena *arena, needle__logical_table **out, size_t *count,
                                             const needle__control *control, needle_error *err)
{
    collector c = {arena, {0}};
    needle__statement statement = {
        "SELECT name, table_id, columns FROM needle_logical_tables WHERE namespace = $1 ORDER BY name",
        NEEDLE__DB_VALUES(needle__db_blob(namespace_id.data, namespace_id.size)), read_logical, &c};
    needle_status st = needle__catalog_run(catalog, NEEDLE__ONE_STATEMENT, &statement, NULL, control, err);
    *out = needle__arena_copy(arena, c.tables.data, c.tables.size);
    *count = st == NEEDLE_OK && *out ? c.tables.size / sizeof **out : 0;
    needle__buf_release(&c.tables);
    return st == NEEDLE_OK && !*out ? needle__no_memory(err) : st;
}
