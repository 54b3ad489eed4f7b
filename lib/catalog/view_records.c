#include "catalog/view_records.h"

#include "catalog/part.h"

#define PART_AND_VIEWS                                                                                     \
    " FROM needle_parts p JOIN needle_tables v ON v.source_id = p.table_id WHERE p.id = $2 AND v.name IS " \
    "NOT NULL"

/* A masked part still lists the keys that were erased from it, so its loss counts from that erasure. */
needle_status needle__view_record_loss(needle__db *db, uint64_t seq, int64_t part, needle__bytes tenants,
                                       needle_error *err)
{
    NEEDLE__TRY(needle__db_exec(
        db, err,
        "INSERT INTO needle_view_losses SELECT v.id, p.partition_ms, $1,"
        " CASE WHEN p.masked_seq > 0 AND length($3) = 0 THEN p.masked_seq ELSE $1 END,"
        " CASE WHEN length($3) = 0 THEN p.packing_keys ELSE $3 END" PART_AND_VIEWS,
        NEEDLE__SQL_INT(seq), NEEDLE__SQL_INT(part), needle__db_blob(tenants.next, tenants.left)));
    if (db->rows == 0)
        return NEEDLE_OK;
    return needle__db_exec(db, err,
                           "INSERT INTO needle_view_cursors SELECT v.id, p.partition_ms, 0, $1" PART_AND_VIEWS
                           " ON CONFLICT (view_id, partition_ms) DO UPDATE SET changed_seq = $1",
                           NEEDLE__SQL_INT(seq), NEEDLE__SQL_INT(part));
}

needle_status needle__view_record_advance(void *advance, needle__db *db, uint64_t seq, int64_t ms,
                                          needle_error *err)
{
    const needle__view_advance *a = advance;
    (void)ms;
    NEEDLE__TRY(
        needle__db_exec(db, err,
                        "INSERT INTO needle_view_cursors VALUES ($1, $2, $3, $4) ON CONFLICT (view_id, "
                        "partition_ms) DO UPDATE SET seq = $3, changed_seq = $4"
                        " WHERE needle_view_cursors.seq = $5",
                        NEEDLE__SQL_INT(a->view_id), NEEDLE__SQL_INT(a->partition), NEEDLE__SQL_INT(a->to),
                        NEEDLE__SQL_INT(seq), NEEDLE__SQL_INT(a->from)));
    if (db->rows == 0)
        return needle__fail(err, NEEDLE_ECONFLICT, "another worker has brought the view further meanwhile");
    return needle__db_exec(
        db, err, "DELETE FROM needle_view_losses WHERE view_id = $1 AND partition_ms = $2 AND seq <= $3",
        NEEDLE__SQL_INT(a->view_id), NEEDLE__SQL_INT(a->partition), NEEDLE__SQL_INT(a->to));
}

needle_status needle__view_records_forget(needle__db *db, int64_t view_id, needle_error *err)
{
    NEEDLE__TRY(needle__db_exec(db, err, "DELETE FROM needle_view_losses WHERE view_id = $1",
                                NEEDLE__SQL_INT(view_id)));
    return needle__db_exec(db, err, "DELETE FROM needle_view_cursors WHERE view_id = $1",
                           NEEDLE__SQL_INT(view_id));
}

/* The part may list keys whose erasures wait for the partition's other losses, so they wait for this one too.
 */
needle_status needle__view_record_lost_results(void *part, needle__db *db, uint64_t seq, int64_t ms,
                                               needle_error *err)
{
    const needle__part *p = part;
    (void)ms;
    NEEDLE__TRY(
        needle__db_exec(db, err,
                        "INSERT INTO needle_view_losses SELECT $1, $2, $3, COALESCE(min(since_seq), $3), $4"
                        " FROM needle_view_losses WHERE view_id = $1 AND partition_ms = $2",
                        NEEDLE__SQL_INT(p->table_id), NEEDLE__SQL_INT(p->partition), NEEDLE__SQL_INT(seq),
                        needle__db_blob(p->packing_keys.next, p->packing_keys.left)));
    return needle__db_exec(
        db, err, "UPDATE needle_view_cursors SET changed_seq = $3 WHERE view_id = $1 AND partition_ms = $2",
        NEEDLE__SQL_INT(p->table_id), NEEDLE__SQL_INT(p->partition), NEEDLE__SQL_INT(seq));
}
