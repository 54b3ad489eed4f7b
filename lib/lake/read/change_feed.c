/* The public calls that read the change feed, and that get, set, drop and list its cursors. */
#include <inttypes.h>
#include <needle/feed.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/utf8.h"
#include "catalog/change_feed.h"
#include "lake/read/report.h"
#include "lake/state/pin.h"

enum { ADDED, MASKED, REMOVED, LISTS, LONGEST_NAME = 512 };

/* A commit's entries arrive in the order of its lists, so each list is written as they come. */
typedef struct {
    needle_lake *lake;
    needle__table_def **tables;
    size_t table_count;
    needle__buf json;
    uint64_t seq; /* of the open commit */
    uint64_t commits;
    int list; /* the open one; -1: none yet */
    uint64_t rows[LISTS];
} feed_writer;

static void move_to_list(feed_writer *w, int list)
{
    static const char *const names[] = {"added", "masked", "removed"};
    while (w->list < list) {
        if (w->list++ >= 0)
            needle__json_close(&w->json, ']');
        if (w->list < LISTS)
            needle__json_open(&w->json, names[w->list], '[');
    }
}

static void end_commit(feed_writer *w)
{
    if (w->commits == 0)
        return;
    move_to_list(w, LISTS);
    needle__json_uint(&w->json, "rows_added", w->rows[ADDED]);
    needle__json_uint(&w->json, "rows_removed", w->rows[REMOVED]);
    needle__json_close(&w->json, '}');
}

static void begin_commit(feed_writer *w, const needle__change_feed_entry *entry)
{
    end_commit(w);
    w->seq = entry->seq;
    w->commits++;
    w->list = -1;
    memset(w->rows, 0, sizeof w->rows);
    needle__json_open(&w->json, NULL, '{');
    needle__json_uint(&w->json, "seq", entry->seq);
    needle__json_text(&w->json, "id", entry->id);
    needle__json_text(&w->json, "kind", entry->kind);
    needle__json_text(&w->json, "table", entry->table);
    needle__lake_report_instant(&w->json, "committed_at", entry->ms);
}

static int list_of(const char *op)
{
    if (strcmp(op, "add") == 0)
        return ADDED;
    return strcmp(op, "mask") == 0 ? MASKED : REMOVED;
}

static needle_status write_entry(void *context, const needle__change_feed_entry *entry, needle_error *err)
{
    feed_writer *w = context;
    if (entry->seq != w->seq)
        begin_commit(w, entry);
    if (!entry->op)
        return NEEDLE_OK;
    const needle__table_def *table = NULL;
    for (size_t i = 0; i < w->table_count; i++)
        table = w->tables[i]->id == entry->part.table_id ? w->tables[i] : table;
    int list = list_of(entry->op);
    move_to_list(w, list);
    w->rows[list] += entry->part.rows;
    needle__json_open(&w->json, NULL, '{');
    needle__lake_report_part(&w->json, w->lake, table, &entry->part);
    needle__json_text(&w->json, "table", table ? table->name : NULL);
    needle__json_close(&w->json, '}');
    return needle__buf_status(&w->json, err);
}

static needle_status check_position(needle_lake *lake, uint64_t seq, uint64_t *head, needle_error *err)
{
    NEEDLE__TRY(needle__change_feed_head(lake->catalog, head, NULL, err));
    if (seq > *head)
        return needle__fail(err, NEEDLE_EINVAL, "there is no commit %" PRIu64 ": the last is %" PRIu64, seq,
                            *head);
    return NEEDLE_OK;
}

static needle_status write_feed(feed_writer *w, const needle_feed_options *o, needle_error *err)
{
    needle__change_feed_request request = {0, o->after, o->limit, write_entry, w};
    uint64_t head;
    NEEDLE__TRY(check_position(w->lake, o->after, &head, err));
    needle__lake_invalidate(w->lake);
    NEEDLE__TRY(needle__lake_pin_tables(w->lake, &w->tables, &w->table_count, NULL, err));
    for (size_t i = 0; o->table && i < w->table_count; i++)
        request.table_id = strcmp(w->tables[i]->name, o->table) == 0 ? w->tables[i]->id : request.table_id;
    if (o->table && request.table_id == 0)
        return needle__fail(err, NEEDLE_ENOTFOUND, "the lake has no table \"%s\"", o->table);
    needle__json_open(&w->json, NULL, '{');
    needle__json_open(&w->json, "commits", '[');
    NEEDLE__TRY(needle__change_feed_read(w->lake->catalog, &request, head, NULL, err));
    end_commit(w);
    needle__json_close(&w->json, ']');
    needle__json_uint(&w->json, "after", o->after);
    needle__json_uint(&w->json, "next", o->limit && w->commits == o->limit ? w->seq : head);
    needle__json_uint(&w->json, "head", head);
    return NEEDLE_OK;
}

needle_status needle_feed_read(needle_lake *lake, const needle_feed_options *opts, char **report,
                               needle_error *err)
{
    needle_feed_options options;
    feed_writer w = {.lake = lake};
    NEEDLE__TRY(needle__lake_report_begin(lake, report, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&options, opts, err));
    needle_status st = write_feed(&w, &options, err);
    for (size_t i = 0; i < w.table_count; i++)
        needle__table_release(w.tables[i]);
    free((void *)w.tables);
    return needle__lake_report_end(&w.json, st, report, err);
}

static needle_status check_cursor(const needle_lake *lake, const char *name, needle_error *err)
{
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    if (!name || !*name || strlen(name) > LONGEST_NAME || !needle__utf8_valid(name, strlen(name)))
        return needle__fail(err, NEEDLE_EINVAL, "a cursor's name must be 1 to %d bytes of UTF-8",
                            LONGEST_NAME);
    return NEEDLE_OK;
}

static needle_status take_position(void *context, const char *name, uint64_t seq, int64_t ms,
                                   needle_error *err)
{
    (void)name, (void)ms, (void)err;
    *(uint64_t *)context = seq;
    return NEEDLE_OK;
}

needle_status needle_cursor_get(needle_lake *lake, const char *name, uint64_t *seq, needle_error *err)
{
    uint64_t found = UINT64_MAX;
    NEEDLE__REQUIRE(seq, err);
    *seq = 0;
    NEEDLE__TRY(check_cursor(lake, name, err));
    NEEDLE__TRY(needle__change_feed_cursors(lake->catalog, name, take_position, &found, NULL, err));
    if (found == UINT64_MAX)
        return needle__fail(err, NEEDLE_ENOTFOUND, "the lake has no cursor \"%s\"; set it to 0 to start",
                            name);
    *seq = found;
    return NEEDLE_OK;
}

needle_status needle_cursor_set(needle_lake *lake, const char *name, uint64_t seq, const uint64_t *expected,
                                needle_error *err)
{
    uint64_t head;
    NEEDLE__TRY(check_cursor(lake, name, err));
    NEEDLE__TRY(check_position(lake, seq, &head, err));
    return needle__change_feed_set_cursor(lake->catalog, name, seq, expected, err);
}

needle_status needle_cursor_drop(needle_lake *lake, const char *name, needle_error *err)
{
    NEEDLE__TRY(check_cursor(lake, name, err));
    return needle__change_feed_drop_cursor(lake->catalog, name, err);
}

needle_status needle_cursor_list(needle_lake *lake, char **report, needle_error *err)
{
    needle__buf json = {0};
    NEEDLE__TRY(needle__lake_report_begin(lake, report, err));
    needle__json_open(&json, NULL, '{');
    return needle__lake_report_end(&json, needle__lake_report_cursors(&json, lake, NULL, err), report, err);
}
