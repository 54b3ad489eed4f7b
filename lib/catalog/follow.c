#include "catalog/follow.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "catalog/handle.h"
#include "catalog/transaction.h"

typedef struct {
    const needle__catalog *catalog;
    const needle__catalog_follower *follower;
    needle__catalog_point after;
    needle__catalog_point reached;
    needle__buf mask; /* a copy, which is aligned */
} following;

static needle_status read_head(void *context, const needle__db_value *row, needle_error *err)
{
    following *f = context;
    NEEDLE__TRY(needle__catalog_handle_check_current(f->catalog, row[0], row[1], err));
    f->reached = (needle__catalog_point){(uint64_t)row[2].number, row[4].number, row[3].number};
    if (f->reached.seq < f->after.seq)
        return needle__fail(err, NEEDLE_ESTALE,
                            "the catalog has gone back from commit %" PRIu64 " to %" PRIu64
                            ", as after a restore; open the lake again",
                            f->after.seq, f->reached.seq);
    if (row[5].number != f->after.nonce)
        return needle__fail(err, NEEDLE_ESTALE,
                            "the catalog has another commit %" PRIu64
                            " than it had, as after a restore; open the lake again",
                            f->after.seq);
    return NEEDLE_OK;
}

static needle_status read_table(void *context, const needle__db_value *row, needle_error *err)
{
    const needle__catalog_follower *follower = ((following *)context)->follower;
    return follower->table(follower->context, row[0].number, needle__db_string(row[1]), err);
}

static needle_status read_removal(void *context, const needle__db_value *row, needle_error *err)
{
    const needle__catalog_follower *follower = ((following *)context)->follower;
    return follower->removed(follower->context, row[0].number, row[1].number, needle__db_string(row[2]), err);
}

static needle_status read_view_cursor(void *context, const needle__db_value *row, needle_error *err)
{
    const needle__catalog_follower *follower = ((following *)context)->follower;
    needle__view_cursor cursor = {row[1].number, (uint64_t)row[2].number, row[3].bytes};
    return follower->view_cursor(follower->context, row[0].number, &cursor, err);
}

static needle_status read_part(void *context, const needle__db_value *row, needle_error *err)
{
    following *f = context;
    f->mask.size = 0;
    if (!needle__buf_append(&f->mask, row[16].bytes.next, row[16].bytes.left))
        return needle__no_memory(err);
    needle__part part = {
        .id = row[0].number,
        .table_id = row[1].number,
        .name = needle__db_string(row[2]),
        .partition = row[3].number,
        .level = (int32_t)row[4].number,
        .added_seq = (uint64_t)row[5].number,
        .added_ms = row[6].number,
        .rows = (uint64_t)row[7].number,
        .identity = {.size = (uint64_t)row[8].number, .mtime_ns = row[9].number},
        .sidecar_bytes = (uint64_t)row[11].number,
        .sidecar_id = (uint64_t)row[12].number,
        .min_ms = row[13].number,
        .max_ms = row[14].number,
        .null_times = row[15].number != 0,
        .mask = (const needle__row_range *)f->mask.data,
        .mask_count = f->mask.size / sizeof(needle__row_range),
        .first_key = row[17].bytes,
        .last_key = row[18].bytes,
        .spans = row[19].bytes,
        .packing_keys = row[20].bytes,
        .sorted_run = (uint64_t)row[21].number,
        .run_position = (uint64_t)row[22].number,
        .first_sorted_run = (uint64_t)row[23].number,
        .has_checksums = row[24].number != 0,
        .column_count = (uint32_t)row[25].number,
        .last_column_id = (int32_t)row[26].number,
    };
    if (row[2].type != NEEDLE__DB_TEXT || row[10].type != NEEDLE__DB_TEXT ||
        f->mask.size % sizeof(needle__row_range) != 0 ||
        !needle__part_mask_is_valid(part.mask, part.mask_count, part.rows))
        return needle__fail(err, NEEDLE_ECORRUPT, "the catalog's row of part %" PRId64 " is damaged",
                            part.id);
    (void)snprintf(part.identity.tag, sizeof part.identity.tag, "%s", needle__db_string(row[10]));
    return f->follower->part(f->follower->context, &part, err);
}

static needle_status read_changes(void *context, needle__db *db, needle_error *err)
{
    following *f = context;
    needle__db_value after = needle__db_int((int64_t)f->after.seq);
    f->follower->start(f->follower->context);
    NEEDLE__TRY(needle__db_query(db, err,
                                 "SELECT version, store, head, head_ms,"
                                 " (SELECT nonce FROM needle_commits WHERE seq = head),"
                                 " (SELECT nonce FROM needle_commits WHERE seq = $1) FROM needle_lake",
                                 read_head, f, after));
    if (db->rows == 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "the catalog names no store");
    if (f->reached.seq == f->after.seq && !f->follower->every_part)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__db_query(db, err,
                                 "SELECT id, spec FROM needle_tables WHERE changed_seq > $1 ORDER BY id",
                                 read_table, f, after));
    if (f->after.seq > 0)
        NEEDLE__TRY(needle__db_query(
            db, err, "SELECT table_id, part_id, name FROM needle_changes WHERE seq > $1 AND op = 'remove'",
            read_removal, f, after));
    NEEDLE__TRY(
        needle__db_query(db, err,
                         "SELECT view_id, partition_ms, c.seq, packing_keys FROM needle_view_cursors c"
                         " LEFT JOIN needle_view_losses USING (view_id, partition_ms)"
                         " WHERE changed_seq > $1 ORDER BY view_id + 0, partition_ms",
                         read_view_cursor, f, after));
    /* "id + 0" keeps the planner from walking the whole primary key for the sake of its order. */
    return needle__db_query(
        db, err,
        "SELECT id, table_id, name, partition_ms, level, added_seq, added_ms, row_count, bytes, mtime_ns, "
        "tag, side_bytes,"
        " side_id, min_ms, max_ms, null_times, mask, first_key, last_key, spans,"
        " CASE WHEN $2 > CAST(0 AS BIGINT) THEN packing_keys END, run, place, first_run, has_checksums,"
        " column_count, last_column_id"
        " FROM needle_parts WHERE changed_seq > $1 ORDER BY id + 0",
        read_part, f, f->follower->every_part ? needle__db_int(0) : after,
        needle__db_int(f->follower->with_keys));
}

needle_status needle__catalog_follow(needle__catalog *catalog, needle__catalog_point *point,
                                     const needle__catalog_follower *follower, const needle__control *control,
                                     needle_error *err)
{
    following f = {.catalog = catalog, .follower = follower, .after = *point};
    needle_status st = needle__transaction_run(catalog, NEEDLE__READING, read_changes, &f, control, err);
    needle__buf_release(&f.mask);
    *point = f.reached;
    return st;
}
