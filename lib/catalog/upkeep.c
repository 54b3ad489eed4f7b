#include "catalog/upkeep.h"

#include "base/memory.h"
#include "base/system.h"
#include "catalog/transaction.h"

#define INT(number) needle__db_int((int64_t)(number))
#define STATEMENT(sql, ...) (&(needle__statement){(sql), NEEDLE__DB_VALUES(__VA_ARGS__), NULL, NULL})

enum { PAGE_ROWS = 1000, RECENT_COMMITS = 10000 };

/* Makes an item of a row whose text and blobs have been copied to the arena. */
typedef void (*item_fn)(const needle__db_value *row, void *item);

typedef struct {
    needle__arena *arena;
    size_t columns, item_size;
    item_fn make;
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

/* `out` is the address of a pointer to the items. */
static needle_status list(needle__records r, needle__statement *statement, size_t columns, item_fn make,
                          size_t item_size, void *out, size_t *count, needle_error *err)
{
    lister l = {r.arena, columns, item_size, make, {0}};
    statement->row = add_item;
    statement->context = &l;
    needle_status st = needle__catalog_run(r.catalog, NEEDLE__ONE_STATEMENT, statement, NULL, r.control, err);
    statement->context = NULL;
    void *items = needle__arena_copy(r.arena, l.items.data, l.items.size);
    memcpy(out, (const void *)&items, sizeof items);
    *count = st == NEEDLE_OK && items ? l.items.size / item_size : 0;
    needle__buf_release(&l.items);
    return st == NEEDLE_OK && !items ? needle__no_memory(err) : st;
}

static needle_status change(needle__records r, const needle__statement *statement, bool *found,
                            needle_error *err)
{
    uint64_t rows;
    NEEDLE__TRY(needle__catalog_run(r.catalog, NEEDLE__WRITING, statement, &rows, r.control, err));
    if (found)
        *found = rows > 0;
    return NEEDLE_OK;
}

#define FORGET_RETENTION "DELETE FROM needle_retention WHERE table_id = $1 AND packing_key = $2"

needle_status needle__erasure_record(void *note, needle__db *db, uint64_t seq, int64_t ms, needle_error *err)
{
    const needle__erasure_note *n = note;
    NEEDLE__TRY(needle__db_exec(db, err, "INSERT INTO needle_erasures VALUES ($1, $2, $3, $4, $5, 0, 0)",
                                INT(seq), INT(n->table_id), INT(n->dead_table_id), INT(n->rows), INT(ms)));
    if (!n->namespace_id.data)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__db_exec(db, err,
                                "DELETE FROM needle_logical_tables WHERE namespace = $1 AND table_id IN"
                                " (SELECT id FROM needle_tables WHERE $2 IN (id, source_id))",
                                needle__db_blob(n->namespace_id.data, n->namespace_id.size),
                                INT(n->table_id)));
    return needle__db_exec(db, err, FORGET_RETENTION, INT(n->table_id),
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
    return list(r, STATEMENT(sql, INT(id)), 13, make_erasure, sizeof **out, (void *)out, count, err);
}

needle_status needle__erasure_note_times(needle__records r, uint64_t id, int64_t rewritten_ms,
                                         int64_t destroyed_ms, bool *noted, needle_error *err)
{
    return change(
        r,
        STATEMENT("UPDATE needle_erasures AS e SET rewritten_ms = CASE WHEN rewritten_ms = 0 THEN $2 ELSE "
                  "rewritten_ms END,"
                  " destroyed_ms = CASE WHEN destroyed_ms = 0 THEN $3 ELSE destroyed_ms END"
                  " WHERE id = $1 AND ($3 = 0 OR NOT EXISTS (SELECT 1" ITS_UPLOADS ")",
                  INT(id), INT(rewritten_ms), INT(destroyed_ms)),
        noted, err);
}

needle_status needle__part_mark_damaged(needle__records r, const char *name, bool *live, needle_error *err)
{
    return change(r,
                  STATEMENT("UPDATE needle_parts SET damaged_ms = $2 WHERE name = $1", needle__db_text(name),
                            INT(needle__wall_ms())),
                  live, err);
}

static void make_name(const needle__db_value *row, void *item)
{
    *(const char **)item = needle__db_string(row[0]);
}

needle_status needle__erasure_damaged_parts(needle__records r, uint64_t id, const char ***out, size_t *count,
                                            needle_error *err)
{
    return list(r,
                STATEMENT("SELECT x.name FROM needle_erasures e, needle_parts" ITS_TABLES
                          "e.id = $1 AND x.damaged_ms > 0 AND (x.masked_seq BETWEEN 1 AND e.id OR EXISTS"
                          " (SELECT 1 FROM needle_view_losses l WHERE l.view_id" ITS_TABLE_IDS
                          "l.partition_ms = x.partition_ms AND l.since_seq <= e.id)) ORDER BY x.id",
                          INT(id)),
                1, make_name, sizeof(const char *), (void *)out, count, err);
}

/* The part may list keys whose erasures wait for the partition's other losses, so they wait for this one too.
 */
needle_status needle__results_record_loss(void *part, needle__db *db, uint64_t seq, int64_t ms,
                                          needle_error *err)
{
    const needle__part *p = part;
    (void)ms;
    NEEDLE__TRY(
        needle__db_exec(db, err,
                        "INSERT INTO needle_view_losses SELECT $1, $2, $3, COALESCE(min(since_seq), $3), $4"
                        " FROM needle_view_losses WHERE view_id = $1 AND partition_ms = $2",
                        INT(p->table_id), INT(p->partition), INT(seq),
                        needle__db_blob(p->packing_keys.next, p->packing_keys.left)));
    return needle__db_exec(
        db, err, "UPDATE needle_view_cursors SET changed_seq = $3 WHERE view_id = $1 AND partition_ms = $2",
        INT(p->table_id), INT(p->partition), INT(seq));
}

/* secure_delete wipes what is freed, but not the copies that splitting a page leaves in its unused middle. */
static needle_status scrub(void *context, needle__db *db, needle_error *err)
{
    NEEDLE__TRY(db->script(db, "VACUUM", err));
    return db->run(db,
                   &(needle__statement){.sql = "PRAGMA wal_checkpoint(TRUNCATE)",
                                        .row = needle__db_read_int,
                                        .context = context},
                   err);
}

bool needle__catalog_can_scrub(const needle__catalog *catalog)
{
    return catalog->folder != NULL;
}

needle_status needle__catalog_scrub(needle__records r, bool *done, needle_error *err)
{
    int64_t blocked = 0;
    if (needle__catalog_can_scrub(r.catalog))
        NEEDLE__TRY(
            needle__catalog_transact(r.catalog, NEEDLE__ONE_STATEMENT, scrub, &blocked, r.control, err));
    *done = blocked == 0;
    return NEEDLE_OK;
}

needle_status needle__retention_set(needle__records r, int64_t table_id, needle__retention retention,
                                    needle_error *err)
{
    needle__db_value key = needle__db_blob(retention.packing_key.next, retention.packing_key.left);
    if (retention.keep_ms == 0)
        return change(r, STATEMENT(FORGET_RETENTION, INT(table_id), key), NULL, err);
    return change(r,
                  STATEMENT("INSERT INTO needle_retention VALUES ($1, $2, $3) ON CONFLICT (table_id, "
                            "packing_key) DO UPDATE SET keep_ms = $3",
                            INT(table_id), key, INT(retention.keep_ms)),
                  NULL, err);
}

static void make_retention(const needle__db_value *row, void *item)
{
    *(needle__retention *)item = (needle__retention){row[0].bytes, row[1].number};
}

needle_status needle__retention_list(needle__records r, int64_t table_id, const needle__bytes *after,
                                     needle__retention **out, size_t *count, needle_error *err)
{
#define SELECT_RETENTION(test)                                                                    \
    "SELECT packing_key, keep_ms FROM needle_retention WHERE table_id = $1 AND packing_key " test \
    " $2 ORDER BY packing_key LIMIT $3"
    needle__db_value key = after ? needle__db_blob(after->next, after->left) : needle__db_blob("", 0);
    return list(
        r,
        STATEMENT(after ? SELECT_RETENTION(">") : SELECT_RETENTION(">="), INT(table_id), key, INT(PAGE_ROWS)),
        2, make_retention, sizeof **out, (void *)out, count, err);
}

static void make_hold(const needle__db_value *row, void *item)
{
    int64_t stalled_ms = row[3].type == NEEDLE__DB_NULL ? 0 : NEEDLE__MAX(row[2].number, row[3].number);
    *(needle__cursor_hold *)item =
        (needle__cursor_hold){needle__db_string(row[0]), (uint64_t)row[1].number, stalled_ms};
}

needle_status needle__cursor_holds(needle__records r, needle__cursor_hold **out, size_t *count,
                                   needle_error *err)
{
    needle__statement statement = {.sql = "SELECT c.name, c.seq, c.at_ms, n.at_ms FROM needle_cursors c LEFT "
                                          "JOIN needle_commits n ON n.seq = c.seq + 1 ORDER BY c.name"};
    return list(r, &statement, 4, make_hold, sizeof **out, (void *)out, count, err);
}

needle_status needle__cursor_expire(needle__records r, const needle__cursor_hold *cursor, bool *dropped,
                                    needle_error *err)
{
    return change(r,
                  STATEMENT("DELETE FROM needle_cursors WHERE name = $1 AND seq = $2 AND at_ms <= $3",
                            needle__db_text(cursor->name), INT(cursor->seq), INT(cursor->stalled_ms)),
                  dropped, err);
}

static void make_garbage(const needle__db_value *row, void *item)
{
    *(needle__garbage *)item =
        (needle__garbage){row[0].number, needle__db_string(row[1]), (uint64_t)row[2].number,
                          (uint64_t)row[3].number, row[4].number};
}

needle_status needle__garbage_list(needle__records r, int64_t after, needle__garbage **out, size_t *count,
                                   needle_error *err)
{
    return list(r,
                STATEMENT("SELECT part_id, name, bytes, removed_seq, removed_ms FROM needle_garbage WHERE "
                          "part_id > $1 ORDER BY part_id LIMIT $2",
                          INT(after), INT(PAGE_ROWS)),
                5, make_garbage, sizeof **out, (void *)out, count, err);
}

typedef struct {
    const needle__garbage *parts;
    size_t count;
} garbage_list;

static needle_status forget(void *context, needle__db *db, needle_error *err)
{
    const garbage_list *gone = context;
    for (size_t i = 0; i < gone->count; i++)
        NEEDLE__TRY(needle__db_exec(db, err, "DELETE FROM needle_garbage WHERE part_id = $1",
                                    INT(gone->parts[i].part_id)));
    return NEEDLE_OK;
}

needle_status needle__garbage_forget(needle__records r, const needle__garbage *parts, size_t count,
                                     needle_error *err)
{
    return count ? needle__catalog_transact(r.catalog, NEEDLE__WRITING, forget, &(garbage_list){parts, count},
                                            r.control, err)
                 : NEEDLE_OK;
}

static void make_upload(const needle__db_value *row, void *item)
{
    *(needle__upload_record *)item =
        (needle__upload_record){needle__db_string(row[0]), needle__db_string(row[1]), row[2].number,
                                (needle__upload_state)row[3].number};
}

needle_status needle__uploads_list(needle__records r, needle__upload_record **out, size_t *count,
                                   needle_error *err)
{
    needle__statement statement = {
        .sql = "SELECT name, writer, max(at_ms) OVER (PARTITION BY writer), swept FROM needle_intents"};
    return list(r, &statement, 4, make_upload, sizeof **out, (void *)out, count, err);
}

needle_status needle__upload_mark(needle__records r, const char *name, needle__upload_state state,
                                  bool *found, needle_error *err)
{
    return change(
        r,
        STATEMENT("UPDATE needle_intents SET swept = $2 WHERE name = $1", needle__db_text(name), INT(state)),
        found, err);
}

needle_status needle__part_names(needle__records r, const char ***out, size_t *count, needle_error *err)
{
    needle__statement statement = {
        .sql = "SELECT name FROM needle_parts UNION ALL SELECT name FROM needle_garbage"
               " UNION ALL SELECT name FROM needle_intents WHERE swept < 2"};
    return list(r, &statement, 1, make_name, sizeof(const char *), (void *)out, count, err);
}

static needle_status read_totals(void *context, const needle__db_value *row, needle_error *err)
{
    (void)err;
    *(needle__upkeep_totals *)context =
        (needle__upkeep_totals){(uint64_t)row[0].number, (uint64_t)row[1].number, (uint64_t)row[2].number,
                                row[3].number,           (uint64_t)row[4].number, (uint64_t)row[5].number};
    return NEEDLE_OK;
}

needle_status needle__upkeep_totals_read(needle__records r, needle__upkeep_totals *out, needle_error *err)
{
#define RECENT_BYTES                                                                                    \
    "(SELECT CAST(sum(a.bytes) AS BIGINT) FROM needle_changes a JOIN needle_commits c ON c.seq = a.seq" \
    " WHERE a.op = 'add' AND a.seq > (SELECT head FROM needle_lake) - $1"
    needle__statement statement = {"SELECT (SELECT count(*) FROM needle_garbage), (SELECT CAST(sum(bytes) AS "
                                   "BIGINT) FROM needle_garbage),"
                                   " (SELECT count(*) FROM needle_erasures WHERE destroyed_ms = 0), (SELECT "
                                   "min(hidden_ms) FROM needle_erasures WHERE destroyed_ms = 0),"
                                   " " RECENT_BYTES "), " RECENT_BYTES " AND c.kind IN ('compact', 'view'))",
                                   NEEDLE__DB_VALUES(INT(RECENT_COMMITS)), read_totals, out};
    return needle__catalog_run(r.catalog, NEEDLE__ONE_STATEMENT, &statement, NULL, r.control, err);
}
