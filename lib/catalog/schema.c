#include "catalog/schema.h"

#include <inttypes.h>

#include "base/memory.h"

static const char *const upgrades[] = {
    /* One row. Updating it is the lock that puts commits in order. */
    "CREATE TABLE needle_lake (version BIGINT NOT NULL, id TEXT, store TEXT, head BIGINT NOT NULL,"
    " head_ms BIGINT NOT NULL, last_part BIGINT NOT NULL);"
    "INSERT INTO needle_lake VALUES (0, NULL, NULL, 0, 0, 0);"

    /* A table's id is the commit that made it. A dropped one keeps its row, without name or spec. */
    "CREATE TABLE needle_tables (id BIGINT PRIMARY KEY, name TEXT UNIQUE, spec TEXT, changed_seq BIGINT NOT "
    "NULL,"
    " parts_seq BIGINT NOT NULL, source_id BIGINT NOT NULL);" /* of a view; 0: it is none */
    "CREATE TABLE needle_logical_tables (namespace BYTEA NOT NULL, name TEXT NOT NULL, table_id BIGINT NOT "
    "NULL,"
    " columns BYTEA NOT NULL, PRIMARY KEY (namespace, name));"

    /* Live parts only. A removed one moves to needle_garbage, and leaves its keys behind. */
    "CREATE TABLE needle_parts (id BIGINT PRIMARY KEY, table_id BIGINT NOT NULL, changed_seq BIGINT NOT NULL,"
    " name TEXT NOT NULL, partition_ms BIGINT NOT NULL, level BIGINT NOT NULL, added_seq BIGINT NOT NULL,"
    " added_ms BIGINT NOT NULL, row_count BIGINT NOT NULL, bytes BIGINT NOT NULL, mtime_ns BIGINT NOT NULL,"
    " tag TEXT NOT NULL, side_bytes BIGINT NOT NULL, side_id BIGINT NOT NULL, min_ms BIGINT NOT NULL,"
    " max_ms BIGINT NOT NULL, null_times BIGINT NOT NULL, mask BYTEA NOT NULL, first_key BYTEA NOT NULL,"
    " last_key BYTEA NOT NULL, spans BYTEA NOT NULL, run BIGINT NOT NULL,"
    " place BIGINT NOT NULL, masked_seq BIGINT NOT NULL,"       /* its first mask; 0: none */
    " first_run BIGINT NOT NULL, packing_keys BYTEA NOT NULL);" /* last, so that SQLite can skip it unread */
    "CREATE INDEX needle_parts_changed ON needle_parts (changed_seq);"
    "CREATE TABLE needle_garbage (part_id BIGINT PRIMARY KEY, table_id BIGINT NOT NULL, name TEXT NOT NULL,"
    " bytes BIGINT NOT NULL, removed_seq BIGINT NOT NULL, removed_ms BIGINT NOT NULL, masked_seq BIGINT NOT "
    "NULL);"
    /* `swept` is 1 while garbage collection removes the objects, and 2 afterwards. */
    "CREATE TABLE needle_intents (name TEXT PRIMARY KEY, at_ms BIGINT NOT NULL, swept BIGINT NOT NULL,"
    " table_id BIGINT NOT NULL, seq BIGINT NOT NULL, writer TEXT NOT NULL);"

    /* An erasure's id is its commit. It names no key. A time of 0 has not come yet. */
    "CREATE TABLE needle_erasures (id BIGINT PRIMARY KEY, table_id BIGINT NOT NULL, dead_table_id BIGINT NOT "
    "NULL,"
    " row_count BIGINT NOT NULL, hidden_ms BIGINT NOT NULL, rewritten_ms BIGINT NOT NULL,"
    " destroyed_ms BIGINT NOT NULL);"
    "CREATE TABLE needle_retention (table_id BIGINT NOT NULL, packing_key BYTEA NOT NULL, keep_ms BIGINT NOT "
    "NULL,"
    " PRIMARY KEY (table_id, packing_key));"

    /* See view_records.h. Erasures from `since_seq` on wait for a loss to go. */
    "CREATE TABLE needle_view_cursors (view_id BIGINT NOT NULL, partition_ms BIGINT NOT NULL,"
    " seq BIGINT NOT NULL, changed_seq BIGINT NOT NULL, PRIMARY KEY (view_id, partition_ms));"
    "CREATE INDEX needle_view_cursors_changed ON needle_view_cursors (changed_seq);"
    "CREATE TABLE needle_view_losses (view_id BIGINT NOT NULL, partition_ms BIGINT NOT NULL,"
    " seq BIGINT NOT NULL, since_seq BIGINT NOT NULL, packing_keys BYTEA NOT NULL);"
    "CREATE INDEX needle_view_losses_place ON needle_view_losses (view_id, partition_ms);"

    /* The change feed. It holds no key, so it outlives erasure and garbage collection. The commit that
     * creates a table has table_id 0. */
    "CREATE TABLE needle_commits (seq BIGINT PRIMARY KEY, id TEXT NOT NULL, kind TEXT NOT NULL,"
    " table_id BIGINT NOT NULL, at_ms BIGINT NOT NULL, UNIQUE (id, table_id));"
    "CREATE TABLE needle_changes (seq BIGINT NOT NULL, part_id BIGINT NOT NULL, op TEXT NOT NULL,"
    " table_id BIGINT NOT NULL, name TEXT NOT NULL, partition_ms BIGINT NOT NULL, level BIGINT NOT NULL,"
    " row_count BIGINT NOT NULL, bytes BIGINT NOT NULL, PRIMARY KEY (seq, part_id));"
    "CREATE TABLE needle_cursors (name TEXT PRIMARY KEY, seq BIGINT NOT NULL, at_ms BIGINT NOT NULL);"

    "CREATE TABLE needle_offsets (table_id BIGINT NOT NULL, source TEXT NOT NULL, partition_id BIGINT NOT "
    "NULL,"
    " epoch BIGINT NOT NULL, next_offset BIGINT NOT NULL, PRIMARY KEY (table_id, source, partition_id));",

    /* Version 2. */
    "ALTER TABLE needle_parts ADD COLUMN has_checksums BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE needle_parts ADD COLUMN column_count BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE needle_parts ADD COLUMN last_column_id BIGINT NOT NULL DEFAULT 0;"
    "ALTER TABLE needle_parts ADD COLUMN damaged_ms BIGINT NOT NULL DEFAULT 0;" /* 0: none was found */

    /* The keys move to the end again. */
    "ALTER TABLE needle_parts RENAME COLUMN packing_keys TO former_keys;"
    "ALTER TABLE needle_parts ADD COLUMN packing_keys BYTEA NOT NULL DEFAULT '';"
    "UPDATE needle_parts SET packing_keys = former_keys, former_keys = '';"
    "ALTER TABLE needle_parts DROP COLUMN former_keys;"

    "ALTER TABLE needle_offsets ADD COLUMN last_offset BIGINT NOT NULL DEFAULT -1;"
    "ALTER TABLE needle_offsets ADD COLUMN last_mark BIGINT NOT NULL DEFAULT 0;"

    /* Of what a commit with a caller's id held; NULL: not recorded. */
    "ALTER TABLE needle_commits ADD COLUMN digest TEXT;"
    /* Random, so that it tells a commit from one of the same number in a copy. Where NULL, `at_ms` serves. */
    "ALTER TABLE needle_commits ADD COLUMN nonce BIGINT;"

    /* See publications.h. */
    "CREATE TABLE needle_publications (table_id BIGINT PRIMARY KEY, stopping BIGINT NOT NULL,"
    " seq BIGINT NOT NULL, held_seq BIGINT NOT NULL, version BIGINT NOT NULL);",
};

int64_t needle__catalog_schema_newest(void)
{
    return NEEDLE__COUNT(upgrades);
}

needle_status needle__catalog_schema_version(needle__db *db, int64_t *version, needle_error *err)
{
    const char *exists = db->postgres
                             ? "SELECT 1 FROM pg_class WHERE relname = $1::name AND pg_table_is_visible(oid)"
                             : "SELECT 1 FROM sqlite_master WHERE name = $1";
    *version = 0;
    NEEDLE__TRY(needle__db_exec(db, err, exists, needle__db_text("needle_lake")));
    if (db->rows > 0)
        NEEDLE__TRY(db->execute(db,
                                &(needle__statement){.sql = "SELECT version FROM needle_lake",
                                                     .row = needle__db_read_int,
                                                     .context = version},
                                err));
    if (*version > needle__catalog_schema_newest() || *version < 0)
        return needle__fail(err, NEEDLE_EVERSION,
                            "the catalog has version %" PRId64 ", and this release reads up to %" PRId64
                            "; upgrade Needle",
                            *version, needle__catalog_schema_newest());
    return NEEDLE_OK;
}

needle_status needle__catalog_schema_migrate(needle__db *db, needle_error *err)
{
    int64_t version;
    if (db->postgres) /* the number spells "needle" */
        NEEDLE__TRY(db->script(db, "SELECT pg_advisory_xact_lock(121381771832421)", err));
    NEEDLE__TRY(needle__catalog_schema_version(db, &version, err));
    for (; version < needle__catalog_schema_newest(); version++)
        NEEDLE__TRY(db->script(db, upgrades[version], err));
    return needle__db_exec(db, err, "UPDATE needle_lake SET version = $1", needle__db_int(version));
}
