#include "lake/maintenance/publications.h"

#include <inttypes.h>
#include <needle/publish.h>

#include "base/json.h"
#include "base/options.h"
#include "lake/maintenance/upkeep.h"
#include "lake/publish/publishing.h"

enum { EXPIRY_ATTEMPTS = 4 }; /* a publisher may commit at the same time */

/* Whether a failure is that of one table, so that the others should still have their turn. */
static bool fails_alone(needle_status st)
{
    return st != NEEDLE_ECANCELLED && st != NEEDLE_ETIMEOUT && st != NEEDLE_ENOMEM;
}

static bool is_ending(const needle__publication *table)
{
    return table->stopping || !table->spec;
}

static bool is_behind(const needle__publication *table)
{
    return !is_ending(table) && table->changed_seq > table->seq;
}

static needle_status publish_all(needle_lake *lake, needle__records r, needle__buf *json, needle_error *err)
{
    needle__publication *tables;
    size_t count;
    needle__buf problems = {0};
    needle_status st = needle__publication_list(r, &tables, &count, err);
    needle__json_open(json, NULL, '{');
    needle__json_open(json, "tables", '[');
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        needle_error problem;
        if (!is_behind(&tables[i]) ||
            needle__publish(lake, r, tables[i].table_id, false, 0, json, &problem) == NEEDLE_OK)
            continue;
        if (fails_alone(problem.status))
            needle__upkeep_note_problem(&problems, tables[i].name, &problem);
        else
            st = needle__fail(err, problem.status, "%s", problem.message);
    }
    needle__json_close(json, ']');
    needle__json_bool(json, "ok", problems.size == 0);
    needle__upkeep_close_report(json, &problems);
    return st;
}

static needle_status publish_one(needle_lake *lake, needle__records r, const char *name,
                                 const needle_publish_options *options, needle__buf *json, needle_error *err)
{
    needle__publication table;
    NEEDLE__TRY(needle__publication_find(r, name, 0, &table, err));
    if (options->flags & NEEDLE_PUBLISH_STOP)
        return needle__publish_stop(lake, r, &table, json, err);
    return needle__publish(lake, r, table.table_id, true, options->format_version, json, err);
}

needle_status needle_lake_publish(needle_lake *lake, const char *table, const needle_publish_options *opts,
                                  char **report, needle_error *err)
{
    needle_publish_options options;
    needle__control control;
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&options, opts, err));
    NEEDLE__TRY(needle__flags_check(options.flags, NEEDLE_PUBLISH_STOP, err));
    if (options.format_version != 0 && options.format_version != 2 && options.format_version != 3)
        return needle__fail(err, NEEDLE_EINVAL, "the format version must be 2 or 3, not %" PRIu64,
                            options.format_version);
    if (!table && (options.flags != 0 || options.format_version != 0))
        return needle__fail(err, NEEDLE_EINVAL,
                            "name the table to stop publishing, or to choose a version for");
    NEEDLE__TRY(needle__control_init(&control, options.hooks, 0, err));
    needle__arena arena = {0};
    needle__buf json = {0};
    needle__records r = {lake->catalog, &arena, &control};
    needle_status st =
        table ? publish_one(lake, r, table, &options, &json, err) : publish_all(lake, r, &json, err);
    needle__arena_release(&arena);
    return needle__upkeep_end(st, &json, report, err);
}

static needle_status collect_one(needle_lake *lake, needle__records r, const needle__publication *table,
                                 int64_t stalled_ms, int64_t replaced_ms, needle_error *err)
{
    if (is_ending(table))
        return needle__publish_stop(lake, r, table, NULL, err);
    if (is_behind(table) && table->held_ms != 0 && table->held_ms <= stalled_ms) {
        needle__buf report = {0};
        needle_status st = needle__publish(lake, r, table->table_id, false, 0, &report, err);
        needle__buf_release(&report);
        NEEDLE__TRY(st);
    }
    needle_status st = NEEDLE_ECONFLICT;
    for (int i = 0; st == NEEDLE_ECONFLICT && i < EXPIRY_ATTEMPTS; i++)
        st = needle__publish_expire(lake, r, table->table_id, replaced_ms, err);
    return st;
}

needle_status needle__publications_collect(needle_lake *lake, needle__records r, int64_t stalled_ms,
                                           int64_t replaced_ms, needle_error *err)
{
    needle__publication *tables;
    size_t count;
    NEEDLE__TRY(needle__publication_list(r, &tables, &count, err));
    for (size_t i = 0; i < count; i++) {
        needle_error problem;
        needle_status st = collect_one(lake, r, &tables[i], stalled_ms, replaced_ms, &problem);
        if (!fails_alone(st))
            return needle__fail(err, st, "%s", problem.message);
        if (st != NEEDLE_OK)
            needle__control_log(r.control, NEEDLE_LOG_WARNING, "the published table \"%s\": %s",
                                tables[i].name ? tables[i].name : "(dropped)", problem.message);
    }
    return NEEDLE_OK;
}
