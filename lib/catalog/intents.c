#include "catalog/intents.h"

#include "base/system.h"
#include "catalog/fence.h"

needle_status needle__intent_record(needle__catalog *catalog, const needle__intent *intent,
                                    const needle__control *control, needle_error *err)
{
    /* Rows that were read before an erasure must not be uploaded once its receipt says that they are gone. */
    needle__statement statement = {
        "INSERT INTO needle_intents SELECT $1, $2, 0, $3, CASE WHEN $4 > 0 THEN $4 ELSE head END, $5 FROM "
        "needle_lake"
        " WHERE $4 = 0 OR NOT EXISTS (SELECT 1 FROM needle_erasures WHERE id > $4 AND destroyed_ms > 0"
        " AND ($3 IN (table_id, dead_table_id) OR (SELECT NULLIF(source_id, 0) FROM needle_tables t WHERE "
        "t.id = $3)"
        " IN (table_id, dead_table_id))) ON CONFLICT (name) DO UPDATE SET at_ms = $2",
        NEEDLE__DB_VALUES(needle__db_text(intent->name), NEEDLE__SQL_INT(needle__wall_ms()),
                          NEEDLE__SQL_INT(intent->table_id), NEEDLE__SQL_INT(intent->base_seq),
                          needle__db_text(intent->writer)),
        NULL, NULL};
    uint64_t rows;
    /* The commit checks again, so the parts of one commit need not each read the marker. */
    if (needle__fence_just_passed(catalog))
        NEEDLE__TRY(needle__transaction_run_statement(catalog, NEEDLE__WRITING_UNFENCED, &statement, &rows,
                                                      control, err));
    else
        NEEDLE__TRY(needle__fence_run(catalog, &statement, &rows, control, err));
    return rows > 0 ? NEEDLE_OK
                    : needle__fail(err, NEEDLE_ECONFLICT, "rows of the table have been erased meanwhile");
}

needle_status needle__intent_retract(needle__catalog *catalog, const char *name,
                                     const needle__control *control, needle_error *err)
{
    needle__statement statement = {"DELETE FROM needle_intents WHERE name = $1",
                                   NEEDLE__DB_VALUES(needle__db_text(name)), NULL, NULL};
    return needle__transaction_run_statement(catalog, NEEDLE__WRITING_UNFENCED, &statement, NULL, control,
                                             err);
}

static void make_upload(const needle__db_value *row, void *item)
{
    *(needle__listed_intent *)item =
        (needle__listed_intent){needle__db_string(row[0]), needle__db_string(row[1]), row[2].number,
                                (needle__intent_state)row[3].number};
}

needle_status needle__intent_list(needle__records r, needle__listed_intent **out, size_t *count,
                                  needle_error *err)
{
    needle__statement statement = {
        .sql = "SELECT name, writer, max(at_ms) OVER (PARTITION BY writer), swept FROM needle_intents"};
    return needle__records_list(r, &statement, 4, make_upload, sizeof **out, (void *)out, count, err);
}

needle_status needle__intent_set_state(needle__records r, const char *name, needle__intent_state state,
                                       bool *found, needle_error *err)
{
    return needle__records_change(r,
                                  NEEDLE__STATEMENT("UPDATE needle_intents SET swept = $2 WHERE name = $1",
                                                    needle__db_text(name), NEEDLE__SQL_INT(state)),
                                  found, err);
}
