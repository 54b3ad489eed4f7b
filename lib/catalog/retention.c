#include "catalog/retention.h"

needle_status needle__retention_set(needle__records r, int64_t table_id, needle__retention retention,
                                    needle_error *err)
{
    needle__db_value key = needle__db_blob(retention.packing_key.next, retention.packing_key.left);
    if (retention.keep_ms == 0)
        return needle__records_change(
            r, NEEDLE__STATEMENT(NEEDLE__RETENTION_FORGET, NEEDLE__SQL_INT(table_id), key), NULL, err);
    return needle__records_change(
        r,
        NEEDLE__STATEMENT("INSERT INTO needle_retention VALUES ($1, $2, $3) ON CONFLICT (table_id, "
                          "packing_key) DO UPDATE SET keep_ms = $3",
                          NEEDLE__SQL_INT(table_id), key, NEEDLE__SQL_INT(retention.keep_ms)),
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
    return needle__records_list(r,
                                NEEDLE__STATEMENT(after ? SELECT_RETENTION(">") : SELECT_RETENTION(">="),
                                                  NEEDLE__SQL_INT(table_id), key,
                                                  NEEDLE__SQL_INT(NEEDLE__RECORDS_PAGE)),
                                2, make_retention, sizeof **out, (void *)out, count, err);
}
