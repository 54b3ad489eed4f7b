/* This file also has the public reports of a table's parts and of a lake's figures for monitoring. */
#include "lake/read/report.h"

#include <needle/table.h>

#include "base/json.h"
#include "base/memory.h"
#include "catalog/change_feed.h"
#include "catalog/connection_pool.h"
#include "column/text.h"
#include "lake/state/pin.h"

void needle__lake_report_instant(needle__buf *json, const char *name, int64_t ms)
{
    needle__json_next(json, name);
    needle__buf_byte(json, '"');
    needle__text_instant(ms, json);
    needle__buf_byte(json, '"');
}

void needle__lake_report_part(needle__buf *json, const needle_lake *lake, const needle__table_def *table,
                              const needle__part *part)
{
    char *uri = needle__lake_uri(lake, part->name, NEEDLE__PART_DATA);
    json->failed |= !uri;
    needle__json_int(json, "id", part->id);
    needle__json_text(json, "path", uri);
    needle__json_uint(json, "rows", part->rows);
    needle__json_uint(json, "bytes", part->identity.size);
    needle__json_int(json, "level", part->level);
    if (part->partition == NEEDLE__NULL_PARTITION ||
        (part->partition == 0 && (!table || !table->partition_ms)))
        needle__json_text(json, "partition", NULL);
    else
        needle__lake_report_instant(json, "partition", part->partition);
    free(uri);
}

needle_status needle__lake_report_begin(const needle_lake *lake, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    return lake ? NEEDLE_OK : needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
}

needle_status needle__lake_report_end(needle__buf *json, needle_status st, char **report, needle_error *err)
{
    needle__json_close(json, '}');
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(json, report, err);
    needle__buf_release(json);
    return st;
}

needle_status needle_table_parts(needle_lake *lake, const char *table, char **report, needle_error *err)
{
    needle__pinned pinned;
    needle__buf json = {0};
    NEEDLE__TRY(needle__lake_report_begin(lake, report, err));
    if (!table)
        return needle__fail(err, NEEDLE_EINVAL, "no table was named");
    NEEDLE__TRY(needle__lake_pin(lake, table, 0, NULL, &pinned, NULL, err));
    needle__json_open(&json, NULL, '{');
    needle__json_text(&json, "table", table);
    needle__json_uint(&json, "seq", pinned.seq);
    needle__json_open(&json, "parts", '[');
    for (size_t i = 0; i < pinned.part_count; i++) {
        const needle__part *part = &pinned.parts[i]->info;
        needle__json_open(&json, NULL, '{');
        needle__lake_report_part(&json, lake, pinned.table, part);
        needle__json_uint(&json, "masked_rows", part->rows - needle__part_visible_rows(part));
        needle__json_uint(&json, "added_seq", part->added_seq);
        needle__json_close(&json, '}');
    }
    needle__json_close(&json, ']');
    needle__pinned_release(&pinned);
    return needle__lake_report_end(&json, NEEDLE_OK, report, err);
}

typedef struct {
    uint64_t parts, rows, bytes;
} part_totals;

static void report_totals(needle__buf *json, part_totals t)
{
    needle__json_uint(json, "parts", t.parts);
    needle__json_uint(json, "rows", t.rows);
    needle__json_uint(json, "bytes", t.bytes);
}

static void report_levels(needle__buf *json, const needle__pinned *pinned)
{
    part_totals all = {0};
    needle__json_open(json, NULL, '{');
    needle__json_text(json, "name", pinned->table->name);
    needle__json_open(json, "levels", '[');
    for (int64_t level = 0, next; level != INT64_MAX; level = next) {
        part_totals t = {0};
        next = INT64_MAX;
        for (size_t i = 0; i < pinned->part_count; i++) {
            const needle__part *part = &pinned->parts[i]->info;
            if (part->level == level)
                t = (part_totals){t.parts + 1, t.rows + needle__part_visible_rows(part),
                                  t.bytes + part->identity.size};
            else if (part->level > level && part->level < next)
                next = part->level;
        }
        all = (part_totals){all.parts + t.parts, all.rows + t.rows, all.bytes + t.bytes};
        needle__json_open(json, NULL, '{');
        needle__json_int(json, "level", level);
        report_totals(json, t);
        needle__json_close(json, '}');
    }
    needle__json_close(json, ']');
    report_totals(json, all);
    size_t unchecked = 0;
    for (size_t i = 0; i < pinned->part_count; i++)
        unchecked += !pinned->parts[i]->info.has_checksums;
    needle__json_uint(json, "parts_without_checksums", unchecked);
    needle__json_close(json, '}');
}

static needle_status report_tables(needle__buf *json, needle_lake *lake, const needle__control *control,
                                   needle_error *err)
{
    needle__table_def **tables;
    size_t count;
    needle_status st = needle__lake_pin_tables(lake, &tables, &count, control, err);
    needle__json_open(json, "tables", '[');
    for (size_t i = 0; i < count; i++) {
        needle__pinned pinned = {0};
        if (st == NEEDLE_OK)
            st = needle__lake_pin(lake, NULL, tables[i]->id, &(needle__part_filter){.as_is = true}, &pinned,
                                  control, err);
        if (st == NEEDLE_OK)
            report_levels(json, &pinned);
        st = st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* dropped meanwhile */
        needle__pinned_release(&pinned);
        needle__table_release(tables[i]);
    }
    needle__json_close(json, ']');
    free((void *)tables);
    return st;
}

static void report_load(needle__buf *json, needle_lake *lake)
{
    needle__connection_pool_load load = needle__connection_pool_measure(lake->catalog);
    needle__cache_stats cache = lake->cache ? needle__cache_measure(lake->cache) : (needle__cache_stats){0};
    needle__json_uint(json, "commits", load.commits);
    needle__json_uint(json, "conflicts", load.conflicts);
    needle__json_open(json, "pool", '{');
    needle__json_uint(json, "connections", load.connections);
    needle__json_uint(json, "busy", load.busy);
    needle__json_uint(json, "limit", load.most_connections);
    needle__json_close(json, '}');
    needle__json_open(json, "cache", '{');
    needle__json_uint(json, "capacity", cache.capacity);
    needle__json_uint(json, "bytes", cache.bytes);
    needle__json_uint(json, "hits", cache.hits);
    needle__json_uint(json, "misses", cache.misses);
    needle__json_close(json, '}');
}

needle_status needle_lake_stats(needle_lake *lake, uint64_t timeout_ms, char **report, needle_error *err)
{
    needle__control control;
    needle__buf json = {0};
    NEEDLE__TRY(needle__lake_report_begin(lake, report, err));
    NEEDLE__TRY(needle__control_init(&control, NULL, timeout_ms, err));
    needle__json_open(&json, NULL, '{');
    needle__json_text(&json, "id", needle__catalog_id(lake->catalog));
    needle__json_text(&json, "store", needle__catalog_store(lake->catalog));
    report_load(&json, lake);
    needle_status st = needle__lake_report_cursors(&json, lake, &control, err);
    if (st == NEEDLE_OK)
        st = report_tables(&json, lake, &control, err);
    return needle__lake_report_end(&json, st, report, err);
}

typedef struct {
    needle__buf *json;
    uint64_t head;
} cursor_writer;

static needle_status write_cursor(void *context, const char *name, uint64_t seq, int64_t ms,
                                  needle_error *err)
{
    const cursor_writer *w = context;
    needle__json_open(w->json, NULL, '{');
    needle__json_text(w->json, "name", name);
    needle__json_uint(w->json, "seq", seq);
    needle__json_uint(w->json, "lag", w->head - NEEDLE__MIN(seq, w->head));
    needle__lake_report_instant(w->json, "updated_at", ms);
    needle__json_close(w->json, '}');
    return needle__buf_status(w->json, err);
}

needle_status needle__lake_report_cursors(needle__buf *json, needle_lake *lake,
                                          const needle__control *control, needle_error *err)
{
    cursor_writer w = {json, 0};
    NEEDLE__TRY(needle__change_feed_head(lake->catalog, &w.head, control, err));
    needle__json_uint(json, "head", w.head);
    needle__json_open(json, "cursors", '[');
    NEEDLE__TRY(needle__change_feed_cursors(lake->catalog, NULL, write_cursor, &w, control, err));
    needle__json_close(json, ']');
    return NEEDLE_OK;
}
