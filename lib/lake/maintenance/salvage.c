/* needle_lake_salvage(), which replaces each damaged part by those of its rows that can be proved right.
 *
 * One commit masks the lost rows, as retention would, which also tells the table's views and the readers of
 * the change feed. A second commit rewrites the remaining rows, as compaction would. */
#include <inttypes.h>
#include <needle/upkeep.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/view_records.h"
#include "lake/maintenance/materialize.h"
#include "lake/maintenance/salvage_rows.h"
#include "lake/maintenance/verify.h"
#include "lake/read/damage.h"

enum { DEFAULT_MEMORY = 1 << 30, MOST_ATTEMPTS = 50 };

typedef struct {
    needle_lake *lake;
    needle__control control;
    needle__rewrite_budget budget;
    bool drop, dry;
    uint64_t rows_kept, rows_lost;
    needle__buf parts, problems; /* JSON items */
} salvager;

/* What has become of one part. */
typedef struct {
    uint64_t rows_kept, rows_lost;
    bool done;
} outcome;

static needle_status commit_loss(salvager *s, const needle__pinned *pinned, needle__commit commit,
                                 needle_error *err)
{
    needle__commit_result result;
    commit.kind = "salvage";
    commit.table_id = pinned->table->id;
    commit.base_seq = pinned->seq;
    return needle__catalog_commit(s->lake->catalog, &commit, &result, &s->control, err);
}

/* A view loses nothing: the part's tenants are computed from the source again. */
static needle_status drop_results(salvager *s, const needle__pinned *pinned, const needle__part *part,
                                  needle_error *err)
{
    needle__commit commit = {.removed = &part->id,
                             .removed_count = 1,
                             .also = needle__view_record_lost_results,
                             .context = (void *)part};
    return commit_loss(s, pinned, commit, err);
}

static needle_status keep_only_sound_rows(salvager *s, const needle__salvage_rows *salvage, needle_error *err)
{
    const needle__part *part = salvage->part;
    if (salvage->row_count == 0)
        return commit_loss(s, salvage->pinned, (needle__commit){.removed = &part->id, .removed_count = 1},
                           err);
    needle__row_range *row_ranges = needle__calloc(salvage->sound_count + 1, sizeof *row_ranges);
    needle__mask mask = {.part = part->id, .row_ranges = row_ranges};
    if (!row_ranges)
        return needle__no_memory(err);
    uint64_t row = 0;
    for (size_t i = 0; i <= salvage->sound_count; i++) {
        needle__row_range sound =
            i < salvage->sound_count ? salvage->sound[i].rows : (needle__row_range){part->rows, 0};
        if (sound.first > row)
            row_ranges[mask.range_count++] = (needle__row_range){row, sound.first - row};
        row = sound.first + sound.count;
    }
    needle_status st =
        commit_loss(s, salvage->pinned, (needle__commit){.masks = &mask, .mask_count = 1}, err);
    free(row_ranges);
    return st;
}

/* Makes the next of the two commits. */
static needle_status salvage_rows(salvager *s, const needle__pinned *pinned, needle__live_part *part,
                                  outcome *out, needle_error *err)
{
    needle__salvage_rows salvage = {.pinned = pinned, .part = &part->info, .budget = &s->budget};
    needle_status st = s->drop ? NEEDLE_OK : needle__salvage_rows_find(&salvage, err);
    uint64_t lost = needle__part_visible_rows(&part->info) - salvage.row_count;
    if (st == NEEDLE_OK && !s->dry && lost > 0)
        st = keep_only_sound_rows(s, &salvage, err);
    else if (st == NEEDLE_OK && !s->dry)
        st = needle__part_merge_replace_rows(pinned, part, needle__salvage_rows_read(&salvage), &s->budget,
                                             err);
    if (st == NEEDLE_OK)
        *out = (outcome){salvage.row_count, out->rows_lost + lost,
                         s->dry || lost == 0 || salvage.row_count == 0};
    if (st == NEEDLE_OK && !s->dry && lost > 0)
        needle__control_log(&s->control, NEEDLE_LOG_WARNING,
                            "table \"%s\" has lost %" PRIu64 " rows of part %s", pinned->table->name, lost,
                            part->info.name);
    needle__salvage_rows_release(&salvage);
    return st;
}

static needle_status attempt(salvager *s, const needle__part *damaged, outcome *out, needle_error *err)
{
    needle__pinned pinned;
    needle__lake_invalidate(s->lake);
    needle_status st = needle__lake_pin(s->lake, NULL, damaged->table_id,
                                        &(needle__part_filter){.with_keys = true}, &pinned, &s->control, err);
    needle__live_part *part = needle__pinned_part(&pinned, damaged->id);
    if (st == NEEDLE_ENOTFOUND || (st == NEEDLE_OK && !part)) { /* another worker has removed it */
        st = NEEDLE_OK;
        out->done = true;
    } else if (st == NEEDLE_OK && pinned.table->view) {
        st = s->dry ? NEEDLE_OK : drop_results(s, &pinned, &part->info, err);
        out->done = st == NEEDLE_OK;
    } else if (st == NEEDLE_OK) {
        st = salvage_rows(s, &pinned, part, out, err);
    }
    needle__pinned_release(&pinned);
    return st;
}

static void report_part(salvager *s, const needle__checked_part *damaged, outcome result)
{
    const char *action = result.rows_kept > 0 ? "rewritten" : "dropped";
    needle__json_open(&s->parts, NULL, '{');
    needle__json_text(&s->parts, "table", damaged->table->name);
    needle__json_text(&s->parts, "part", damaged->part->info.name);
    needle__json_text(&s->parts, "action", damaged->table->view ? "recomputed" : action);
    needle__json_uint(&s->parts, "rows_kept", result.rows_kept);
    needle__json_uint(&s->parts, "rows_lost", result.rows_lost);
    needle__json_close(&s->parts, '}');
    s->rows_kept += result.rows_kept;
}

static needle_status salvage_part(salvager *s, const needle__checked_part *damaged, needle_error *err)
{
    const needle__part *part = &damaged->part->info;
    outcome result = {0};
    needle_error problem;
    needle_status st = NEEDLE_OK;
    for (int tries = 0; !result.done && (st == NEEDLE_OK || st == NEEDLE_ECONFLICT) && tries < MOST_ATTEMPTS;
         tries++)
        st = attempt(s, part, &result, &problem);
    if (st == NEEDLE_OK && !result.done)
        st = needle__fail(&problem, NEEDLE_ECORRUPT, "more of part %s fails each time that it is read",
                          part->name);
    s->rows_lost += result.rows_lost;
    if (st == NEEDLE_OK) {
        report_part(s, damaged, result);
    } else if (needle__damage_is_possible(st)) {
        needle__control_log(&s->control, NEEDLE_LOG_WARNING, "part %s was not salvaged: %s", part->name,
                            problem.message);
        needle__upkeep_note_problem(&s->problems, damaged->table->name, &problem);
    } else {
        return needle__fail(err, st, "%s", problem.message);
    }
    return NEEDLE_OK;
}

static needle_status salvage(salvager *s, needle__lake_verify *check, const needle__table_set *tables,
                             needle_error *err)
{
    /* In a store that is not mounted, every part would seem to be missing. */
    needle_status st = needle_lake_ping(s->lake, 0, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "nothing is salvaged while the lake's store cannot be found");
    NEEDLE__TRY(needle__lake_verify_run(check, tables, err));
    if (check->only && check->parts_checked == 0)
        return needle__fail(err, NEEDLE_ENOTFOUND, "there is no live part \"%s\"", check->only);
    for (size_t i = 0; i < check->damaged_count; i++)
        NEEDLE__TRY(salvage_part(s, &check->damaged[i], err));
    needle__lake_invalidate(s->lake);
    if (s->dry || check->damaged_count == 0)
        return NEEDLE_OK;
    return needle__materialize_losses(s->lake, tables, &s->budget, &s->problems, err);
}

static void write_report(salvager *s, const needle__lake_verify *check, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    needle__json_bool(out, "ok", s->problems.size == 0);
    needle__json_bool(out, "dry_run", s->dry);
    needle__json_uint(out, "parts_checked", check->parts_checked);
    needle__json_uint(out, "rows_kept", s->rows_kept);
    needle__json_uint(out, "rows_lost", s->rows_lost);
    needle__json_open(out, "parts", '[');
    needle__buf_append(out, s->parts.data, s->parts.size);
    needle__json_close(out, ']');
    out->failed |= s->parts.failed;
    needle__upkeep_close_report(out, &s->problems);
}

needle_status needle_lake_salvage(needle_lake *lake, const needle_salvage_options *opts, char **report,
                                  needle_error *err)
{
    needle_salvage_options o;
    needle__table_set tables;
    needle__buf json = {0};
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    NEEDLE__TRY(needle__flags_check(o.flags, NEEDLE_SALVAGE_DROP | NEEDLE_SALVAGE_DRY_RUN, err));
    salvager s = {
        .lake = lake, .drop = o.flags & NEEDLE_SALVAGE_DROP, .dry = o.flags & NEEDLE_SALVAGE_DRY_RUN};
    if (s.drop && !o.part)
        return needle__fail(err, NEEDLE_EINVAL, "to drop a part with all of its rows, name the part");
    NEEDLE__TRY(needle__control_init(&s.control, o.hooks, 0, err));
    s.budget = (needle__rewrite_budget){o.memory_bytes ? o.memory_bytes : DEFAULT_MEMORY,
                                        o.threads ? o.threads : needle__core_count(), &s.control};
    needle__lake_verify check = {lake, &s.control, .deep = true, .only = o.part, .threads = s.budget.threads};
    needle_status st = needle__table_set_find(lake, o.table, &tables, &s.control, err);
    if (st == NEEDLE_OK)
        st = salvage(&s, &check, &tables, err);
    write_report(&s, &check, &json);
    needle__lake_verify_release(&check);
    needle__buf_release(&s.parts);
    free(tables.ids);
    return needle__upkeep_end(st, &json, report, err);
}
