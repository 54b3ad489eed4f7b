#include "catalog/define.h"

#include "base/memory.h"
#include "catalog/commit.h"
#include "catalog/commit_id.h"
#include "catalog/fence.h"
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

static needle_status drop_contents(needle__db *db, int64_t table_id, const needle__commit_head *head,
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
    NEEDLE__TRY(needle__view_records_forget(db, table_id, err));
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

static const char *commit_kind(const definer *d)
{
    if (!d->previous)
        return "create_table";
    return d->next ? "alter_table" : "drop_table";
}

static needle_status define(void *context, needle__db *db, needle_error *err)
{
    const definer *d = context;
    const char *kind = commit_kind(d);
    needle__commit_head head;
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
    NEEDLE__TRY(needle__commit_id_make(d.id, err));
    return needle__fence_write(catalog, define, &d, control, err);
}
