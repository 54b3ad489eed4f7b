#include "catalog/commit.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/utf8.h"
#include "catalog/fence.h"
#include "catalog/handle.h"
#include "catalog/owner_marker.h"
#include "catalog/view_records.h"

#define BYTES(span) needle__db_blob((span).next, (span).left)

enum { LONGEST_ID = 512 };

static const char find_commit[] = "SELECT seq, digest FROM needle_commits WHERE id = $1 AND table_id = $2";

static needle_status check_id(const char *id, needle_error *err)
{
    size_t size = strlen(id);
    return size > 0 && size <= LONGEST_ID && needle__utf8_valid(id, size)
               ? NEEDLE_OK
               : needle__fail(err, NEEDLE_EINVAL, "a commit's id must be 1 to %d bytes of UTF-8", LONGEST_ID);
}

static needle_status read_landed(void *context, const needle__db_value *row, needle_error *err)
{
    needle__commit_landed *landed = context;
    (void)err;
    landed->seq = (uint64_t)row[0].number;
    if (row[1].type == NEEDLE__DB_TEXT)
        (void)snprintf(landed->digest, sizeof landed->digest, "%s", needle__db_string(row[1]));
    return NEEDLE_OK;
}

needle_status needle__commit_find_landed(needle__catalog *catalog, int64_t table_id, const char *id,
                                         needle__commit_landed *out, const needle__control *control,
                                         needle_error *err)
{
    needle__statement statement = {
        find_commit, NEEDLE__DB_VALUES(needle__db_text(id), NEEDLE__SQL_INT(table_id)), read_landed, out};
    *out = (needle__commit_landed){0};
    NEEDLE__TRY(check_id(id, err));
    return needle__transaction_run_statement(catalog, NEEDLE__ONE_STATEMENT, &statement, NULL, control, err);
}

needle_status needle__commit_check_repeat(const needle__commit *commit, const needle__commit_landed *landed,
                                          needle_error *err)
{
    const char *first = strrchr(landed->digest, ':');
    if (!commit->digest || !first || strcmp(first, strrchr(commit->digest, ':')) == 0)
        return NEEDLE_OK;
    if (strcmp(commit->kind, "ingest") == 0) /* its id is a hash, which tells the caller nothing */
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the idempotency key has been used for other rows, so these were not written; give "
            "them a key of their own");
    return needle__fail(
        err, NEEDLE_EINVAL,
        "the id \"%s\" has been used for other rows or removals, so nothing was changed; give this "
        "commit an id of its own",
        commit->id);
}

typedef struct {
    const needle__catalog *catalog;
    needle__commit_head *head;
} head_reader;

static needle_status read_head(void *context, const needle__db_value *row, needle_error *err)
{
    const head_reader *reader = context;
    *reader->head = (needle__commit_head){(uint64_t)row[0].number, row[1].number, row[2].number};
    return needle__catalog_handle_check_current(reader->catalog, row[3], row[4], err);
}

needle_status needle__commit_begin(needle__catalog *catalog, needle__db *db, const char *id, const char *kind,
                                   int64_t table_id, size_t new_parts, needle__commit_head *head,
                                   bool *repeated, needle_error *err)
{
    head_reader reader = {catalog, head};
    uint64_t nonce;
    NEEDLE__TRY(needle__random(&nonce, sizeof nonce, err));
    assert(!db->commit_begun); /* a transaction takes one sequence number at most */
    db->commit_begun = true;
    if (catalog->folder && !catalog->begun_writable)
        return needle__fail(err, NEEDLE_EIO, "%s/" NEEDLE__HEAD_FILE " cannot be written", catalog->folder);
    NEEDLE__TRY(needle__db_query(
        db, err,
        "UPDATE needle_lake SET head = head + 1, head_ms = CASE WHEN head_ms > $1 THEN head_ms ELSE $1 END,"
        " last_part = last_part + $2 RETURNING head, head_ms, last_part - $2, version, store",
        read_head, &reader, NEEDLE__SQL_INT(needle__wall_ms()), NEEDLE__SQL_INT(new_parts)));
    NEEDLE__TRY(needle__db_exec(db, err,
                                "INSERT INTO needle_commits VALUES ($1, $2, $3, $4, $5, NULL, $6) ON "
                                "CONFLICT (id, table_id) DO NOTHING",
                                NEEDLE__SQL_INT(head->seq), needle__db_text(id), needle__db_text(kind),
                                NEEDLE__SQL_INT(table_id), NEEDLE__SQL_INT(head->ms),
                                NEEDLE__SQL_INT(nonce >> NEEDLE__MARKER_SHIFT)));
    *repeated = db->rows == 0;
    if (*repeated)
        return needle__db_query(db, err, find_commit, needle__db_read_int, &head->seq, needle__db_text(id),
                                NEEDLE__SQL_INT(table_id));
    if (catalog->begun)
        *catalog->begun = head->seq;
    return NEEDLE_OK;
}

typedef struct {
    needle__catalog *catalog;
    const needle__commit *commit;
    const char *id;
    needle__commit_head head;
    bool repeated;
    bool sent; /* an earlier attempt got as far as its COMMIT */
} committer;

/* Conflicts unless the last statement changed a row. */
#define EXPECT_ROW(db, err, ...) \
    ((db)->rows > 0 ? NEEDLE_OK : needle__fail((err), NEEDLE_ECONFLICT, __VA_ARGS__))

static needle_status touch_table(const committer *c, needle__db *db, int64_t table_id,
                                 uint64_t unchanged_since, needle_error *err)
{
    NEEDLE__TRY(needle__db_exec(
        db, err,
        "UPDATE needle_tables SET parts_seq = $1 WHERE id = $2 AND name IS NOT NULL AND parts_seq <= $3",
        NEEDLE__SQL_INT(c->head.seq), NEEDLE__SQL_INT(table_id), NEEDLE__SQL_INT(unchanged_since)));
    return EXPECT_ROW(db, err, "the table has changed meanwhile, or been dropped");
}

static needle_status log_change(const committer *c, needle__db *db, const char *op, int64_t part,
                                uint64_t unchanged_since, needle_error *err)
{
    NEEDLE__TRY(needle__db_exec(
        db, err,
        "INSERT INTO needle_changes SELECT $1, id, $2, table_id, name, partition_ms, level, row_count, bytes"
        " FROM needle_parts WHERE id = $3 AND changed_seq <= $4",
        NEEDLE__SQL_INT(c->head.seq), needle__db_text(op), NEEDLE__SQL_INT(part),
        NEEDLE__SQL_INT(unchanged_since)));
    return EXPECT_ROW(db, err, "part %" PRId64 " has been replaced, removed or masked meanwhile", part);
}

static needle_status check_unmasked(needle__db *db, int64_t part, needle_error *err)
{
    NEEDLE__TRY(needle__db_exec(db, err, "SELECT 1 FROM needle_parts WHERE id = $1 AND masked_seq > 0",
                                NEEDLE__SQL_INT(part)));
    if (db->rows == 0)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECONFLICT,
                        "rows of part %" PRId64
                        " have been erased, and replacing it could bring them back; give "
                        "the seq that you read it at as the commit's base",
                        part);
}

static needle_status remove_part(const committer *c, needle__db *db, int64_t part, needle_error *err)
{
    int64_t owner = c->commit->table_id;
    if (c->commit->unmasked_only)
        NEEDLE__TRY(check_unmasked(db, part, err));
    NEEDLE__TRY(log_change(c, db, "remove", part, c->commit->base_seq, err));
    if (strcmp(c->commit->kind, "compact") != 0)
        NEEDLE__TRY(needle__view_record_loss(db, c->head.seq, part, (needle__bytes){0}, err));
    NEEDLE__TRY(needle__db_exec(db, err,
                                "INSERT INTO needle_garbage SELECT id, table_id, name, bytes + side_bytes, "
                                "$1, $2, " NEEDLE__MASKED_SINCE " FROM needle_parts WHERE id = $3",
                                NEEDLE__SQL_INT(c->head.seq), NEEDLE__SQL_INT(c->head.ms),
                                NEEDLE__SQL_INT(part)));
    NEEDLE__TRY(needle__db_query(db, err, "DELETE FROM needle_parts WHERE id = $1 RETURNING table_id",
                                 needle__db_read_int, &owner, NEEDLE__SQL_INT(part)));
    if (owner != c->commit->table_id && strcmp(c->commit->kind, "user") == 0)
        return needle__fail(err, NEEDLE_EINVAL, "part %" PRId64 " belongs to another table", part);
    return NEEDLE_OK;
}

static needle_status mask_part(const committer *c, needle__db *db, const needle__mask *mask,
                               needle_error *err)
{
    assert(mask->range_count > 0);
    assert(needle__part_mask_is_valid(mask->row_ranges, mask->range_count, UINT64_MAX));
    NEEDLE__TRY(log_change(c, db, "mask", mask->part, c->commit->base_seq, err));
    NEEDLE__TRY(needle__view_record_loss(db, c->head.seq, mask->part, mask->tenants, err));
    return needle__db_exec(db, err,
                           "UPDATE needle_parts SET mask = $1, changed_seq = $2,"
                           " masked_seq = CASE WHEN masked_seq = 0 THEN $2 ELSE masked_seq END WHERE id = $3",
                           needle__db_blob(mask->row_ranges, mask->range_count * sizeof *mask->row_ranges),
                           NEEDLE__SQL_INT(c->head.seq), NEEDLE__SQL_INT(mask->part));
}

static needle_status add_part(const committer *c, needle__db *db, size_t number, needle_error *err)
{
    const needle__part *p = &c->commit->added[number];
    int64_t id = c->head.last_part + 1 + (int64_t)number;
    assert(db->commit_begun && !c->repeated);
    assert(p->name && p->rows > 0);
    assert(needle__part_mask_is_valid(p->mask, p->mask_count, p->rows));
    if (p->table_id != (number > 0 ? p[-1].table_id : c->commit->table_id))
        NEEDLE__TRY(touch_table(c, db, p->table_id, c->head.seq, err));
    NEEDLE__TRY(needle__db_exec(db, err, "DELETE FROM needle_intents WHERE name = $1 AND swept = 0",
                                needle__db_text(p->name)));
    NEEDLE__TRY(
        EXPECT_ROW(db, err, "the upload of %s took so long that gc deleted it as abandoned", p->name));
    NEEDLE__TRY(needle__db_exec(
        db, err,
        "INSERT INTO needle_parts VALUES ($1, $2, $3, $4, $5, $6, $3, $7, $8, $9, $10, $11, $12, $13, $14, "
        "$15, $16, $17, $18, $19, $20, $21, $22, 0, $23, $24, $25, $26, 0, $27)",
        NEEDLE__SQL_INT(id), NEEDLE__SQL_INT(p->table_id), NEEDLE__SQL_INT(c->head.seq),
        needle__db_text(p->name), NEEDLE__SQL_INT(p->partition), NEEDLE__SQL_INT(p->level),
        NEEDLE__SQL_INT(c->head.ms), NEEDLE__SQL_INT(p->rows), NEEDLE__SQL_INT(p->identity.size),
        NEEDLE__SQL_INT(p->identity.mtime_ns), needle__db_text(p->identity.tag),
        NEEDLE__SQL_INT(p->sidecar_bytes), NEEDLE__SQL_INT(p->sidecar_id), NEEDLE__SQL_INT(p->min_ms),
        NEEDLE__SQL_INT(p->max_ms), NEEDLE__SQL_INT(p->null_times),
        needle__db_blob(p->mask, p->mask_count * sizeof *p->mask), BYTES(p->first_key), BYTES(p->last_key),
        BYTES(p->spans), NEEDLE__SQL_INT(p->sorted_run ? p->sorted_run : c->head.seq),
        NEEDLE__SQL_INT(p->run_position),
        NEEDLE__SQL_INT(p->first_sorted_run ? p->first_sorted_run : c->head.seq),
        NEEDLE__SQL_INT(p->has_checksums), NEEDLE__SQL_INT(p->column_count),
        NEEDLE__SQL_INT(p->last_column_id), BYTES(p->packing_keys)));
    return log_change(c, db, "add", id, c->head.seq, err);
}

static needle_status move_offset(const committer *c, needle__db *db, const needle__source_offset *o,
                                 needle_error *err)
{
    NEEDLE__TRY(needle__db_exec(db, err,
                                "UPDATE needle_offsets SET next_offset = $1, last_offset = $7, last_mark = "
                                "$8 WHERE table_id = $2 AND source = "
                                "$3 AND partition_id = $4 AND epoch = $5 AND next_offset = $6",
                                NEEDLE__SQL_INT(o->to), NEEDLE__SQL_INT(c->commit->table_id),
                                needle__db_text(o->source), NEEDLE__SQL_INT(o->partition),
                                NEEDLE__SQL_INT(o->epoch), NEEDLE__SQL_INT(o->from),
                                NEEDLE__SQL_INT(o->last_offset), NEEDLE__SQL_INT(o->last_mark)));
    return EXPECT_ROW(db, err, "another worker has taken over partition %d of %s", o->partition, o->source);
}

static needle_status move_cursor(const committer *c, needle__db *db, needle_error *err)
{
    const needle__commit *commit = c->commit;
    NEEDLE__TRY(needle__db_exec(db, err,
                                "UPDATE needle_cursors SET seq = $1, at_ms = $2 WHERE name = $3 AND seq = $4",
                                NEEDLE__SQL_INT(commit->cursor_to), NEEDLE__SQL_INT(c->head.ms),
                                needle__db_text(commit->cursor), NEEDLE__SQL_INT(commit->cursor_from)));
    return EXPECT_ROW(db, err, "the cursor \"%s\" has moved or expired meanwhile", commit->cursor);
}

static needle_status settle_repeat(const committer *c, needle__db *db, needle_error *err)
{
    needle__commit_landed landed = {0};
    NEEDLE__TRY(needle__db_query(db, err, find_commit, read_landed, &landed, needle__db_text(c->id),
                                 NEEDLE__SQL_INT(c->commit->table_id)));
    NEEDLE__TRY(needle__commit_check_repeat(c->commit, &landed, err));
    return NEEDLE__ROLL_BACK;
}

static needle_status apply(void *context, needle__db *db, needle_error *err)
{
    committer *c = context;
    const needle__commit *commit = c->commit;
    NEEDLE__TRY(needle__commit_begin(c->catalog, db, c->id, commit->kind, commit->table_id,
                                     commit->added_count, &c->head, &c->repeated, err));
    if (c->repeated)
        return settle_repeat(c, db, err);
    if (commit->digest)
        NEEDLE__TRY(needle__db_exec(db, err, "UPDATE needle_commits SET digest = $1 WHERE seq = $2",
                                    needle__db_text(commit->digest), NEEDLE__SQL_INT(c->head.seq)));
    NEEDLE__TRY(
        touch_table(c, db, commit->table_id, commit->exclusive ? commit->base_seq : c->head.seq, err));
    for (size_t i = 0; i < commit->offset_count; i++)
        NEEDLE__TRY(move_offset(c, db, &commit->offsets[i], err));
    if (commit->cursor)
        NEEDLE__TRY(move_cursor(c, db, err));
    for (size_t i = 0; i < commit->removed_count; i++)
        NEEDLE__TRY(remove_part(c, db, commit->removed[i], err));
    for (size_t i = 0; i < commit->mask_count; i++)
        NEEDLE__TRY(mask_part(c, db, &commit->masks[i], err));
    for (size_t i = 0; i < commit->added_count; i++)
        NEEDLE__TRY(add_part(c, db, i, err));
    if (commit->also)
        NEEDLE__TRY(commit->also(commit->context, db, c->head.seq, c->head.ms, err));
    c->sent = true;
    return NEEDLE_OK;
}

needle_status needle__catalog_commit(needle__catalog *catalog, const needle__commit *commit,
                                     needle__commit_result *out, const needle__control *control,
                                     needle_error *err)
{
    char random_id[NEEDLE__COMMIT_ID_SIZE];
    committer c = {.catalog = catalog, .commit = commit, .id = commit->id ? commit->id : random_id};
    *out = (needle__commit_result){0};
    NEEDLE__TRY(commit->id ? check_id(commit->id, err) : needle__commit_id_make(random_id, err));

    needle_status st = needle__fence_write(catalog, apply, &c, control, err);
    catalog->commits += st == NEEDLE_OK && c.sent;
    catalog->conflicts += st == NEEDLE_ECONFLICT;
    if (st == NEEDLE_OK)
        *out = (needle__commit_result){c.head.seq, c.repeated && !c.sent};
    return st;
}
