#include "catalog/erasures.h"

#include "base/system.h"
#include "catalog/handle.h"
#include "catalog/retention.h"
#include "catalog/transaction.h"

needle_status needle__erasure_record(void *note, needle__db *db, uint64_t seq, int64_t ms, needle_error *err)
{
    const needle__erasure_note *n = note;
    NEEDLE__TRY(needle__db_exec(db, err, "INSERT INTO needle_erasures VALUES ($1, $2, $3, $4, $5, 0, 0)",
                                NEEDLE__SQL_INT(seq), NEEDLE__SQL_INT(n->table_id),
                                NEEDLE__SQL_INT(n->dead_table_id), NEEDLE__SQL_INT(n->rows),
                                NEEDLE__SQL_INT(ms)));
    if (!n->namespace_id.data)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__db_exec(db, err,
                                "DELETE FROM needle_logical_tables WHERE namespace = $1 AND table_id IN"
                                " (SELECT id FROM needle_tables WHERE $2 IN (id, source_id))",
                                needle__db_blob(n->namespace_id.data, n->namespace_id.size),
                                NEEDLE__SQL_INT(n->table_id)));
    return needle__db_exec(db, err, NEEDLE__RETENTION_FORGET, NEEDLE__SQL_INT(n->table_id),
                           needle__db_blob(n->packing_key.next, n->packing_key.left));
}

static void make_erasure(const needle__db_value *row, void *item)
{
    *(needle__erasure *)item = (needle__erasure){
        (uint64_t)row[0].number, row[1].number,           row[2].number,  (uint64_t)row[3].number,
        row[4].number,           row[5].number,           row[6].number,  (uint64_t)row[7].number,
        (uint64_t)row[8].number, (uint64_t)row[9].number, row[10].number, (uint64_t)row[11].number,
        (uint64_t)row[12].number};
}

/* An erasure keeps no key, so all that could hold one counts: parts that had a mask by the time of its
 * commit, parts that were removed by then, and uploads that began before it; in its tables and in their
 * views. */
#define ITS_TABLE_IDS                                                                      \
    " IN (SELECT t.id FROM needle_tables t WHERE t.id IN (e.table_id, e.dead_table_id) OR" \
    " NULLIF(t.source_id, 0) IN (e.table_id, e.dead_table_id)) AND "
#define ITS_TABLES " x WHERE x.table_id" ITS_TABLE_IDS
#define ITS_LOSSES                                                                                           \
    " FROM needle_view_cursors x WHERE x.view_id" ITS_TABLE_IDS "EXISTS (SELECT 1 FROM needle_view_losses l" \
    " WHERE l.view_id = x.view_id AND l.partition_ms = x.partition_ms AND l.since_seq <= e.id))"
#define ITS_GARBAGE \
    " FROM needle_garbage" ITS_TABLES "(x.removed_seq <= e.id OR x.masked_seq BETWEEN 1 AND e.id))"
#define ITS_UPLOADS " FROM needle_intents" ITS_TABLES "x.seq < e.id AND x.swept < 2)"
#define SELECT_ERASURES                                                                                      \
    "SELECT id, table_id, dead_table_id, row_count, hidden_ms, rewritten_ms, destroyed_ms,"                  \
    " (SELECT count(*) FROM needle_parts" ITS_TABLES "x.masked_seq > 0 AND x.masked_seq <= e.id),"           \
    " (SELECT count(*)" ITS_GARBAGE ", (SELECT max(removed_seq)" ITS_GARBAGE                                 \
    ", (SELECT max(removed_ms)" ITS_GARBAGE ", (SELECT count(*)" ITS_UPLOADS ", (SELECT count(*)" ITS_LOSSES \
    " FROM needle_erasures e"

needle_status needle__erasures_list(needle__records r, uint64_t id, needle__erasure **out, size_t *count,
                                    needle_error *err)
{
    const char *sql =
        id ? SELECT_ERASURES " WHERE id = $1" : SELECT_ERASURES " WHERE destroyed_ms = $1 ORDER BY id";
    return needle__records_list(r, NEEDLE__STATEMENT(sql, NEEDLE__SQL_INT(id)), 13, make_erasure,
                                sizeof **out, (void *)out, count, err);
}

static void make_number(const needle__db_value *row, void *item)
{
    *(uint64_t *)item = (uint64_t)row[0].number;
}

needle_status needle__erasures_progress(needle__records r, uint64_t *out, needle_error *err)
{
    uint64_t *numbers;
    size_t count;
    NEEDLE__TRY(needle__records_list(
        r,
        NEEDLE__STATEMENT("SELECT COUNT(*) + COUNT(NULLIF(destroyed_ms, $1)) FROM needle_erasures",
                          NEEDLE__SQL_INT(0)),
        1, make_number, sizeof *numbers, (void *)&numbers, &count, err));
    *out = count > 0 ? numbers[0] : 0;
    return NEEDLE_OK;
}

needle_status needle__erasure_note_times(needle__records r, uint64_t id, int64_t rewritten_ms,
                                         int64_t destroyed_ms, bool *noted, needle_error *err)
{
    return needle__records_change(
        r,
        NEEDLE__STATEMENT(
            "UPDATE needle_erasures AS e SET rewritten_ms = CASE WHEN rewritten_ms = 0 THEN $2 ELSE "
            "rewritten_ms END,"
            " destroyed_ms = CASE WHEN destroyed_ms = 0 THEN $3 ELSE destroyed_ms END"
            " WHERE id = $1 AND ($3 = 0 OR NOT EXISTS (SELECT 1" ITS_UPLOADS ")",
            NEEDLE__SQL_INT(id), NEEDLE__SQL_INT(rewritten_ms), NEEDLE__SQL_INT(destroyed_ms)),
        noted, err);
}

needle_status needle__erasure_note_damage(needle__records r, const char *name, bool *live, needle_error *err)
{
    return needle__records_change(r,
                                  NEEDLE__STATEMENT("UPDATE needle_parts SET damaged_ms = $2 WHERE name = $1",
                                                    needle__db_text(name),
                                                    NEEDLE__SQL_INT(needle__wall_ms())),
                                  live, err);
}

needle_status needle__erasure_damaged_parts(needle__records r, uint64_t id, const char ***out, size_t *count,
                                            needle_error *err)
{
    return needle__records_list(
        r,
        NEEDLE__STATEMENT("SELECT x.name FROM needle_erasures e, needle_parts" ITS_TABLES
                          "e.id = $1 AND x.damaged_ms > 0 AND (x.masked_seq BETWEEN 1 AND e.id OR EXISTS"
                          " (SELECT 1 FROM needle_view_losses l WHERE l.view_id" ITS_TABLE_IDS
                          "l.partition_ms = x.partition_ms AND l.since_seq <= e.id)) ORDER BY x.id",
                          NEEDLE__SQL_INT(id)),
        1, needle__records_make_name, sizeof(const char *), (void *)out, count, err);
}

/* secure_delete wipes what is freed, but not the copies that splitting a page leaves in its unused middle. */
static needle_status scrub(void *context, needle__db *db, needle_error *err)
{
    NEEDLE__TRY(db->script(db, "VACUUM", err));
    return db->execute(db,
                       &(needle__statement){.sql = "PRAGMA wal_checkpoint(TRUNCATE)",
                                            .row = needle__db_read_int,
                                            .context = context},
                       err);
}

bool needle__erasure_can_scrub(const needle__catalog *catalog)
{
    return catalog->folder != NULL;
}

needle_status needle__erasure_scrub(needle__records r, bool *done, needle_error *err)
{
    int64_t blocked = 0;
    if (needle__erasure_can_scrub(r.catalog))
        NEEDLE__TRY(
            needle__transaction_run(r.catalog, NEEDLE__ONE_STATEMENT, scrub, &blocked, r.control, err));
    *done = blocked == 0;
    return NEEDLE_OK;
}
