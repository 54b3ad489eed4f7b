#include "catalog/garbage.h"

#include "base/memory.h"
#include "catalog/fence.h"

static void make_hold(const needle__db_value *row, void *item)
{
    int64_t stalled_ms = row[3].type == NEEDLE__DB_NULL ? 0 : NEEDLE__MAX(row[2].number, row[3].number);
    *(needle__cursor_hold *)item =
        (needle__cursor_hold){needle__db_string(row[0]), (uint64_t)row[1].number, stalled_ms};
}

needle_status needle__garbage_cursor_holds(needle__records r, needle__cursor_hold **out, size_t *count,
                                           needle_error *err)
{
    needle__statement statement = {.sql = "SELECT c.name, c.seq, c.at_ms, n.at_ms FROM needle_cursors c LEFT "
                                          "JOIN needle_commits n ON n.seq = c.seq + 1 ORDER BY c.name"};
    return needle__records_list(r, &statement, 4, make_hold, sizeof **out, (void *)out, count, err);
}

needle_status needle__garbage_expire_cursor(needle__records r, const needle__cursor_hold *cursor,
                                            bool *dropped, needle_error *err)
{
    return needle__records_change(
        r,
        NEEDLE__STATEMENT("DELETE FROM needle_cursors WHERE name = $1 AND seq = $2 AND at_ms <= $3",
                          needle__db_text(cursor->name), NEEDLE__SQL_INT(cursor->seq),
                          NEEDLE__SQL_INT(cursor->stalled_ms)),
        dropped, err);
}

static void make_garbage(const needle__db_value *row, void *item)
{
    *(needle__garbage *)item = (needle__garbage){row[0].number,           needle__db_string(row[1]),
                                                 (uint64_t)row[2].number, (uint64_t)row[3].number,
                                                 row[4].number,           row[5].number != 0};
}

needle_status needle__garbage_list(needle__records r, int64_t after, needle__garbage **out, size_t *count,
                                   needle_error *err)
{
    return needle__records_list(
        r,
        NEEDLE__STATEMENT(
            "SELECT part_id, name, bytes, removed_seq, removed_ms, (SELECT count(*) FROM"
            " needle_publications p WHERE p.table_id = g.table_id AND p.held_seq < g.removed_seq)"
            " FROM needle_garbage g WHERE part_id > $1 ORDER BY part_id LIMIT $2",
            NEEDLE__SQL_INT(after), NEEDLE__SQL_INT(NEEDLE__RECORDS_PAGE)),
        6, make_garbage, sizeof **out, (void *)out, count, err);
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
                                    NEEDLE__SQL_INT(gone->parts[i].part_id)));
    return NEEDLE_OK;
}

needle_status needle__garbage_forget(needle__records r, const needle__garbage *parts, size_t count,
                                     needle_error *err)
{
    return count ? needle__fence_write(r.catalog, forget, &(garbage_list){parts, count}, r.control, err)
                 : NEEDLE_OK;
}

needle_status needle__garbage_known_names(needle__records r, const char ***out, size_t *count,
                                          needle_error *err)
{
    needle__statement statement = {
        .sql = "SELECT name FROM needle_parts UNION ALL SELECT name FROM needle_garbage"
               " UNION ALL SELECT name FROM needle_intents WHERE swept < 2"};
    return needle__records_list(r, &statement, 1, needle__records_make_name, sizeof(const char *),
                                (void *)out, count, err);
}
