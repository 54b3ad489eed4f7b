#include "catalog/change_feed.h"

#include <inttypes.h>

#include "base/system.h"
#include "catalog/fence.h"
#include "catalog/handle.h"
#include "catalog/transaction.h"

typedef struct {
    int64_t head; /* first, for needle__db_read_int() */
    void (*work)(void *context);
    void *context;
} head_question;

static void work_once(void *context)
{
    head_question *question = context;
    if (question->work)
        question->work(question->context);
    question->work = NULL;
}

static needle_status ask_head(void *context, needle__db *db, needle_error *err)
{
    needle__statement statement = {
        .sql = "SELECT head FROM needle_lake", .row = needle__db_read_int, .context = context};
    db->meanwhile = work_once;
    needle_status st = db->execute(db, &statement, err);
    db->meanwhile = NULL;
    return st;
}

needle_status needle__change_feed_head_during(needle__catalog *catalog, void (*work)(void *context),
                                              void *context, uint64_t *head, const needle__control *control,
                                              needle_error *err)
{
    head_question question = {0, work, context};
    needle_status st =
        needle__transaction_run(catalog, NEEDLE__ONE_STATEMENT, ask_head, &question, control, err);
    *head = (uint64_t)question.head;
    return st;
}

needle_status needle__change_feed_head(needle__catalog *catalog, uint64_t *head,
                                       const needle__control *control, needle_error *err)
{
    return needle__change_feed_head_during(catalog, NULL, NULL, head, control, err);
}

static needle_status read_entry(void *context, const needle__db_value *row, needle_error *err)
{
    const needle__change_feed_request *request = context;
    needle__change_feed_entry entry = {
        .seq = (uint64_t)row[0].number,
        .id = needle__db_string(row[1]),
        .kind = needle__db_string(row[2]),
        .table = needle__db_string(row[3]),
        .ms = row[4].number,
        .op = needle__db_string(row[5]),
        .part = {.id = row[6].number,
                 .table_id = row[7].number,
                 .name = needle__db_string(row[8]),
                 .partition = row[9].number,
                 .level = (int32_t)row[10].number,
                 .rows = (uint64_t)row[11].number,
                 .identity.size = (uint64_t)row[12].number},
    };
    return request->visit(request->context, &entry, err);
}

needle_status needle__change_feed_read(needle__catalog *catalog, const needle__change_feed_request *request,
                                       uint64_t head, const needle__control *control, needle_error *err)
{
    uint64_t limit = request->limit && request->limit < head ? request->limit : head;
    needle__statement statement = {
        "SELECT c.seq, c.id, c.kind, t.name, c.at_ms, h.op, h.part_id, h.table_id, h.name, h.partition_ms,"
        " h.level, h.row_count, h.bytes"
        " FROM (SELECT * FROM needle_commits k WHERE seq > $1 AND seq <= $2 AND ($3 IN (0, table_id, seq) OR"
        "  EXISTS (SELECT 1 FROM needle_changes WHERE seq = k.seq AND table_id = $3)) ORDER BY seq LIMIT $4) "
        "c"
        " LEFT JOIN needle_tables t ON t.id = CASE c.table_id WHEN 0 THEN c.seq ELSE c.table_id END"
        " LEFT JOIN needle_changes h ON h.seq = c.seq AND $3 IN (0, h.table_id)"
        " ORDER BY c.seq, h.op, h.part_id",
        NEEDLE__DB_VALUES(NEEDLE__SQL_INT(request->after), NEEDLE__SQL_INT(head),
                          NEEDLE__SQL_INT(request->table_id), NEEDLE__SQL_INT(limit)),
        read_entry, (void *)request};
    return needle__transaction_run_statement(catalog, NEEDLE__ONE_STATEMENT, &statement, NULL, control, err);
}

typedef struct {
    needle__change_feed_cursor_fn visit;
    void *context;
} cursor_reader;

static needle_status read_cursor(void *context, const needle__db_value *row, needle_error *err)
{
    const cursor_reader *reader = context;
    return reader->visit(reader->context, needle__db_string(row[0]), (uint64_t)row[1].number, row[2].number,
                         err);
}

needle_status needle__change_feed_cursors(needle__catalog *catalog, const char *name,
                                          needle__change_feed_cursor_fn visit, void *context,
                                          const needle__control *control, needle_error *err)
{
    cursor_reader reader = {visit, context};
    needle__statement statement = {name ? "SELECT name, seq, at_ms FROM needle_cursors WHERE name = $1"
                                        : "SELECT name, seq, at_ms FROM needle_cursors ORDER BY name",
                                   &(needle__db_value[]){needle__db_text(name)}[0], name != NULL, read_cursor,
                                   &reader};
    return needle__transaction_run_statement(catalog, NEEDLE__ONE_STATEMENT, &statement, NULL, control, err);
}

/* Saving the same position is no move, or a reader that keeps failing on one commit would never expire. */
#define MOVE_CURSOR \
    " SET seq = $2, at_ms = CASE WHEN needle_cursors.seq = $2 THEN needle_cursors.at_ms ELSE $3 END"

needle_status needle__change_feed_set_cursor(needle__catalog *catalog, const char *name, uint64_t seq,
                                             const uint64_t *expected, needle_error *err)
{
    /* Standing at `seq` counts as success, so that the statement may run again after a lost reply. */
    needle__statement statement = {"UPDATE needle_cursors" MOVE_CURSOR " WHERE name = $1 AND seq IN ($2, $4)",
                                   NEEDLE__DB_VALUES(needle__db_text(name), NEEDLE__SQL_INT(seq),
                                                     NEEDLE__SQL_INT(needle__wall_ms()),
                                                     NEEDLE__SQL_INT(expected ? *expected : 0)),
                                   NULL, NULL};
    if (!expected) {
        statement.sql = "INSERT INTO needle_cursors VALUES ($1, $2, $3)"
                        " ON CONFLICT (name) DO UPDATE" MOVE_CURSOR;
        statement.value_count = 3;
    }
    uint64_t rows;
    NEEDLE__TRY(needle__fence_run(catalog, &statement, &rows, NULL, err));
    if (expected && rows == 0)
        return needle__fail(err, NEEDLE_ECONFLICT, "the cursor \"%s\" does not stand at %" PRIu64, name,
                            *expected);
    return NEEDLE_OK;
}

needle_status needle__change_feed_drop_cursor(needle__catalog *catalog, const char *name, needle_error *err)
{
    needle__statement statement = {"DELETE FROM needle_cursors WHERE name = $1",
                                   NEEDLE__DB_VALUES(needle__db_text(name)), NULL, NULL};
    return needle__fence_run(catalog, &statement, NULL, NULL, err);
}

needle_status needle__change_feed_has_moved(needle__catalog *catalog, uint64_t seq, bool *changed,
                                            const needle__control *control, needle_error *err)
{
    /* Writers raise `begun` before they commit, and a crash can lose it only along with every reader. */
    uint64_t head = catalog->begun ? *catalog->begun : UINT64_MAX;
    if (seq == 0 || head != seq)
        NEEDLE__TRY(needle__change_feed_head(catalog, &head, control, err));
    *changed = head != seq;
    return NEEDLE_OK;
}
