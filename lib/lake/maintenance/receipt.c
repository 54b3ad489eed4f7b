/* This file also has the public needle_lake_receipt(). */
#include "lake/maintenance/receipt.h"

#include <inttypes.h>
#include <needle/upkeep.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "catalog/erasures.h"
#include "catalog/garbage.h"
#include "catalog/publications.h"
#include "column/text.h"
#include "lake/maintenance/upkeep.h"
#include "lake/read/damage.h"
#include "lake/state/pin.h"
#include "store/bucket.h"

enum { BUCKET_TIMEOUT_MS = 5000 };

/* When the last part that held its rows was replaced; 0 while one is live. */
static int64_t rewritten_ms(const needle__erasure *e)
{
    if (e->rewritten_ms)
        return e->rewritten_ms;
    if (e->masked_parts + e->view_partitions > 0)
        return 0;
    return NEEDLE__MAX(e->hidden_ms, e->last_removal_ms);
}

static const char *state_name(const needle__erasure *e)
{
    if (e->destroyed_ms)
        return "destroyed";
    return rewritten_ms(e) ? "rewritten" : "hidden";
}

static bool is_unheld(const needle__erasure *e)
{
    return e->masked_parts + e->view_partitions + e->garbage_parts + e->uploads == 0;
}

needle_status needle__receipt_note_rewrites(needle__records r, needle_error *err)
{
    needle__erasure *pending;
    size_t count;
    NEEDLE__TRY(needle__erasures_list(r, 0, &pending, &count, err));
    for (size_t i = 0; i < count; i++) {
        if (rewritten_ms(&pending[i]) != pending[i].rewritten_ms)
            NEEDLE__TRY(
                needle__erasure_note_times(r, pending[i].id, rewritten_ms(&pending[i]), 0, NULL, err));
    }
    return NEEDLE_OK;
}

needle_status needle__receipt_note_destroyed(needle__records r, uint64_t *destroyed, needle_error *err)
{
    needle__erasure *pending;
    size_t count;
    bool scrubbed = false;
    NEEDLE__TRY(needle__erasures_list(r, 0, &pending, &count, err));
    for (size_t i = 0; i < count; i++) {
        if (!is_unheld(&pending[i]))
            continue;
        if (!scrubbed)
            NEEDLE__TRY(needle__erasure_scrub(r, &scrubbed, err));
        if (!scrubbed) {
            needle__control_log(
                r.control, NEEDLE_LOG_WARNING,
                "a reader keeps the catalog's log from being emptied; run garbage collection again");
            return NEEDLE_OK;
        }
        int64_t rewritten = rewritten_ms(&pending[i]), now = needle__wall_ms();
        bool noted;
        NEEDLE__TRY(needle__erasure_note_times(r, pending[i].id, rewritten, NEEDLE__MAX(now, rewritten),
                                               &noted, err));
        *destroyed += noted;
    }
    return NEEDLE_OK;
}

static void write_time(needle__buf *out, const char *name, int64_t ms)
{
    needle__json_next(out, name);
    needle__buf_text(out, ms ? "\"" : "null");
    if (ms) {
        needle__text_instant(ms, out);
        needle__buf_byte(out, '"');
    }
}

static void write_hold(needle__buf *out, const char *what, const char *name, uint64_t count,
                       const char *remedy)
{
    if (count == 0)
        return;
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "what", what);
    needle__json_text(out, "name", name);
    needle__json_uint(out, "count", count);
    needle__json_text(out, "until", remedy);
    needle__json_close(out, '}');
}

static needle_status write_damaged_parts(needle__records r, const needle__erasure *e, needle__buf *out,
                                         needle_error *err)
{
    const char **names;
    size_t count;
    NEEDLE__TRY(needle__erasure_damaged_parts(r, e->id, &names, &count, err));
    for (size_t i = 0; i < count; i++) {
        char *remedy = needle__format("it is restored, or " NEEDLE__SALVAGE_COMMAND " replaces it", names[i]);
        if (!remedy)
            return needle__no_memory(err);
        write_hold(out, "damaged_part", names[i], 1, remedy);
        free(remedy);
    }
    return NEEDLE_OK;
}

/* Other engines see the erased rows until the table is published again, and in its older snapshots. */
static needle_status write_publications(needle__records r, const needle__erasure *e, needle__buf *out,
                                        needle_error *err)
{
    needle__publication *tables;
    size_t count;
    NEEDLE__TRY(needle__publication_list(r, &tables, &count, err));
    for (size_t i = 0; i < count && !is_unheld(e); i++) {
        const needle__publication *table = &tables[i];
        uint64_t due =
            NEEDLE__MAX(NEEDLE__MIN(e->id, table->changed_seq), table->held_ms ? e->last_removal_seq : 0);
        if ((table->table_id == e->table_id || table->table_id == e->dead_table_id) && table->held_seq < due)
            write_hold(out, "published_table", table->name, 1,
                       table->seq < due ? "it is published again" : "gc expires its older snapshots");
    }
    return NEEDLE_OK;
}

static needle_status write_holds(needle__records r, const needle__erasure *e, needle__buf *out,
                                 needle_error *err)
{
    needle__cursor_hold *cursors;
    size_t count;
    write_hold(out, "masked_parts", NULL, e->masked_parts, "compaction rewrites them");
    write_hold(out, "view_partitions", NULL, e->view_partitions,
               "compaction or the role views computes them again");
    if (e->masked_parts + e->view_partitions > 0)
        NEEDLE__TRY(write_damaged_parts(r, e, out, err));
    write_hold(out, "replaced_parts", NULL, e->garbage_parts, "gc deletes them, after its grace period");
    NEEDLE__TRY(write_publications(r, e, out, err));
    write_hold(out, "uploads", NULL, e->uploads, "they are committed, or gc sweeps them");
    write_hold(out, "catalog", NULL, is_unheld(e), "gc runs once more");
    NEEDLE__TRY(needle__garbage_cursor_holds(r, &cursors, &count, err));
    for (size_t i = 0; i < count; i++) {
        if (cursors[i].seq < e->last_removal_seq)
            write_hold(out, "cursor", cursors[i].name, e->last_removal_seq - cursors[i].seq,
                       "it reads that many commits, or expires");
    }
    return NEEDLE_OK;
}

static void write_bucket(const needle__bucket_policy *bucket, needle__buf *out)
{
    static const char *const settings[] = {[NEEDLE__SETTING_UNKNOWN] = "unknown",
                                           [NEEDLE__SETTING_OFF] = "off",
                                           [NEEDLE__SETTING_ENABLED] = "enabled",
                                           [NEEDLE__SETTING_SUSPENDED] = "suspended"};
    needle__json_open(out, "bucket", '{');
    needle__json_text(out, "versioning", settings[bucket->versioning]);
    if (bucket->has_soft_delete)
        needle__json_text(out, "soft_delete", settings[bucket->soft_delete]);
    if (bucket->soft_delete == NEEDLE__SETTING_ENABLED)
        needle__json_uint(out, "soft_delete_seconds", bucket->soft_delete_seconds);
    if (bucket->refusal.status != NEEDLE_OK)
        needle__json_text(out, "unknown_because", bucket->refusal.message);
    needle__json_close(out, '}');
}

static void warn_of_bucket(const needle__bucket_policy *bucket, needle__buf *out)
{
    static const char *const of_versioning[] = {
        [NEEDLE__SETTING_UNKNOWN] =
            "Needle could not tell whether the bucket has versioning. If it has, the rows "
            "stay in noncurrent versions until those are deleted.",
        [NEEDLE__SETTING_OFF] = NULL,
        [NEEDLE__SETTING_ENABLED] =
            "The bucket has versioning, so the rows stay in noncurrent versions until you "
            "or a lifecycle rule delete those.",
        [NEEDLE__SETTING_SUSPENDED] = "The bucket's versioning is suspended. Rows from before that stay in "
                                      "noncurrent versions until you or a lifecycle rule delete those."};
    if (of_versioning[bucket->versioning])
        needle__json_text(out, NULL, of_versioning[bucket->versioning]);
    if (bucket->soft_delete == NEEDLE__SETTING_ENABLED)
        needle__json_text(out, NULL,
                          "The bucket has soft deletion, so the rows can be restored for soft_delete_seconds "
                          "after destroyed_at.");
    if (bucket->has_soft_delete && bucket->soft_delete == NEEDLE__SETTING_UNKNOWN)
        needle__json_text(
            out, NULL,
            "Needle could not tell whether the bucket has soft deletion. By default it has, and "
            "the rows can then be restored for 7 days after destroyed_at.");
}

/* `bucket` is NULL for a lake in a folder. */
static void write_warnings(const needle_lake *lake, const needle__erasure *e,
                           const needle__bucket_policy *bucket, needle__buf *out)
{
    needle__json_open(out, "warnings", '[');
    if (e->rows == 0)
        needle__json_text(
            out, NULL,
            "This erasure matched no row. Check the table, the namespace and the spelling of the "
            "key, unless the rows had been erased before.");
    if (bucket)
        warn_of_bucket(bucket, out);
    if (!needle__erasure_can_scrub(lake->catalog))
        needle__json_text(out, NULL,
                          "The catalog is on Postgres, whose log, replicas and dead rows may hold the key.");
    needle__json_close(out, ']');
}

/* Leaves *out empty if the table has been dropped. */
static needle_status pin_table(needle_lake *lake, int64_t id, needle__pinned *out, needle_error *err)
{
    needle_status st =
        needle__lake_pin(lake, NULL, id, &(needle__part_filter){.no_parts = true}, out, NULL, err);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

static needle_status write_receipt(needle_lake *lake, needle__records r, const needle__erasure *e,
                                   const needle__bucket_policy *bucket, needle__buf *out, needle_error *err)
{
    needle__pinned pinned;
    needle__json_open(out, NULL, '{');
    needle__json_uint(out, "id", e->id);
    NEEDLE__TRY(pin_table(lake, e->table_id, &pinned, err));
    needle__json_text(out, "table", pinned.table ? pinned.table->name : NULL);
    needle__pinned_release(&pinned);
    needle__json_text(out, "state", state_name(e));
    needle__json_uint(out, "rows", e->rows);
    write_time(out, "hidden_at", e->hidden_ms);
    write_time(out, "rewritten_at", rewritten_ms(e));
    write_time(out, "destroyed_at", e->destroyed_ms);

    /* Dead letters whose keys could not be read may hold the key until retention takes them. */
    NEEDLE__TRY(pin_table(lake, e->dead_table_id, &pinned, err));
    int64_t keep_ms = pinned.table ? pinned.table->retention_ms : 0;
    write_time(out, "dead_letters_expire_at",
               keep_ms ? e->hidden_ms + keep_ms + pinned.table->partition_ms : 0);
    needle__json_uint(out, "dead_letters_kept_seconds", (uint64_t)keep_ms / 1000);
    needle__pinned_release(&pinned);

    if (bucket)
        write_bucket(bucket, out);
    write_warnings(lake, e, bucket, out);
    needle__json_open(out, "held_by", '[');
    if (!e->destroyed_ms)
        NEEDLE__TRY(write_holds(r, e, out, err));
    needle__buf_text(out, "]}");
    return NEEDLE_OK;
}

static needle_status ask_bucket(needle_lake *lake, needle__bucket_policy *out, needle_error *err)
{
    needle__control control;
    NEEDLE__TRY(needle__control_init(&control, NULL, BUCKET_TIMEOUT_MS, err));
    return needle__bucket_policy_read(lake->store, needle__catalog_store(lake->catalog), out, &control, err);
}

needle_status needle_lake_receipt(needle_lake *lake, uint64_t id, char **report, needle_error *err)
{
    needle__arena arena = {0};
    needle__buf json = {0};
    needle__erasure *erasures;
    size_t count;
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    needle__records r = {lake->catalog, &arena, NULL};
    needle_status st = needle__erasures_list(r, id, &erasures, &count, err);
    if (st == NEEDLE_OK && id && count == 0)
        st = needle__fail(err, NEEDLE_ENOTFOUND, "the lake has no erasure %" PRIu64, id);
    needle__bucket_policy bucket;
    bool in_bucket = !needle__uri_is_local(needle__catalog_store(lake->catalog));
    if (st == NEEDLE_OK && count > 0 && in_bucket)
        st = ask_bucket(lake, &bucket, err);
    needle__buf_text(&json, id ? "" : "{\"erasures\":[");
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
        st = write_receipt(lake, r, &erasures[i], in_bucket ? &bucket : NULL, &json, err);
    needle__buf_text(&json, id ? "" : "]}");
    needle__arena_release(&arena);
    return needle__upkeep_end(st, &json, report, err);
}
