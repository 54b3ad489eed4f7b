#include "catalog/publications.h"

#include "base/memory.h"

#define SELECT_PUBLICATIONS                                                                                 \
    "SELECT t.id, t.name, t.spec, t.changed_seq, t.parts_seq, p.table_id, p.stopping, p.seq, p.held_seq,"   \
    " p.version, (SELECT min(removed_ms) FROM needle_garbage g WHERE g.table_id = t.id AND g.removed_seq >" \
    " p.held_seq) FROM needle_tables t LEFT JOIN needle_publications p ON p.table_id = t.id"

enum { COLUMNS = 11 };

static const char *text_or_null(needle__db_value value)
{
    return value.type == NEEDLE__DB_TEXT ? needle__db_string(value) : NULL;
}

static void make_publication(const needle__db_value *row, void *item)
{
    *(needle__publication *)item =
        (needle__publication){.table_id = row[0].number,
                              .name = text_or_null(row[1]),
                              .spec = text_or_null(row[2]),
                              .changed_seq = (uint64_t)NEEDLE__MAX(row[3].number, row[4].number),
                              .published = row[5].type != NEEDLE__DB_NULL,
                              .stopping = row[6].number != 0,
                              .seq = (uint64_t)row[7].number,
                              .held_seq = (uint64_t)row[8].number,
                              .version = row[9].number,
                              .held_ms = row[10].number};
}

needle_status needle__publication_find(needle__records r, const char *name, int64_t table_id,
                                       needle__publication *out, needle_error *err)
{
    needle__publication *found;
    size_t count;
    needle__statement *statement =
        name ? NEEDLE__STATEMENT(SELECT_PUBLICATIONS " WHERE t.name = $1", needle__db_text(name))
             : NEEDLE__STATEMENT(SELECT_PUBLICATIONS " WHERE t.id = $1", NEEDLE__SQL_INT(table_id));
    NEEDLE__TRY(needle__records_list(r, statement, COLUMNS, make_publication, sizeof *found, (void *)&found,
                                     &count, err));
    if (count == 0)
        return needle__fail(err, NEEDLE_ENOTFOUND, "the lake has no table \"%s\"", name ? name : "");
    *out = found[0];
    return NEEDLE_OK;
}

needle_status needle__publication_list(needle__records r, needle__publication **out, size_t *count,
                                       needle_error *err)
{
    needle__statement statement = {.sql = SELECT_PUBLICATIONS " WHERE p.table_id IS NOT NULL ORDER BY t.id"};
    return needle__records_list(r, &statement, COLUMNS, make_publication, sizeof **out, (void *)out, count,
                                err);
}

needle_status needle__publication_begin(needle__records r, int64_t table_id, needle_error *err)
{
    return needle__records_change(
        r,
        NEEDLE__STATEMENT(
            "INSERT INTO needle_publications VALUES ($1, 0, 0, (SELECT head FROM needle_lake), 0)"
            " ON CONFLICT DO NOTHING",
            NEEDLE__SQL_INT(table_id)),
        NULL, err);
}

needle_status needle__publication_advance(needle__records r, const needle__publication *to, needle_error *err)
{
    bool found;
    NEEDLE__TRY(needle__records_change(
        r,
        NEEDLE__STATEMENT("UPDATE needle_publications SET seq = CASE WHEN seq > $2 THEN seq ELSE $2 END,"
                          " held_seq = CASE WHEN held_seq > $3 THEN held_seq ELSE $3 END,"
                          " version = CASE WHEN version > $4 THEN version ELSE $4 END"
                          " WHERE table_id = $1 AND stopping = 0",
                          NEEDLE__SQL_INT(to->table_id), NEEDLE__SQL_INT(to->seq),
                          NEEDLE__SQL_INT(to->held_seq), NEEDLE__SQL_INT(to->version)),
        &found, err));
    return found ? NEEDLE_OK : needle__fail(err, NEEDLE_ECONFLICT, "publishing was stopped meanwhile");
}

needle_status needle__publication_mark_stopping(needle__records r, int64_t table_id, needle_error *err)
{
    return needle__records_change(r,
                                  NEEDLE__STATEMENT("INSERT INTO needle_publications VALUES ($1, 1, 0, 0, 0)"
                                                    " ON CONFLICT (table_id) DO UPDATE SET stopping = 1",
                                                    NEEDLE__SQL_INT(table_id)),
                                  NULL, err);
}

needle_status needle__publication_forget(needle__records r, int64_t table_id, needle_error *err)
{
    return needle__records_change(
        r,
        NEEDLE__STATEMENT("DELETE FROM needle_publications WHERE table_id = $1 AND stopping = 1",
                          NEEDLE__SQL_INT(table_id)),
        NULL, err);
}
