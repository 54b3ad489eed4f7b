/* needle_lake_backlog(), which reports the work that upkeep has yet to do, for metrics. */
#include <needle/upkeep.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "catalog/upkeep_totals.h"
#include "lake/maintenance/compaction_picker.h"
#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"
#include "lake/views/plan.h"

typedef struct {
    uint64_t parts, bytes, view_partitions;
    uint64_t without_checksums, with_dropped_columns;
} backlog;

static void count_partition(const needle__table_def *table, needle__live_part **parts, size_t count,
                            backlog *out)
{
    size_t others = 0; /* those that are due only if a merge is, which are moved to the front */
    for (size_t i = 0; i < count; i++) {
        needle__live_part *part = parts[i];
        out->without_checksums += !part->info.has_checksums;
        out->with_dropped_columns += needle__compaction_picker_has_dropped_column(table, &part->info);
        if (needle__compaction_picker_plan_in_place(table, &part, 1).count > 0) {
            out->parts++;
            out->bytes += part->info.identity.size;
        } else {
            parts[i] = parts[others];
            parts[others++] = part;
        }
    }
    needle__merge_plan plan = needle__compaction_picker_plan(table, parts, others, false, SIZE_MAX);
    out->parts += plan.count;
    for (size_t i = 0; i < plan.count; i++)
        out->bytes += plan.parts[i]->info.identity.size;
}

static needle_status count_table(needle_lake *lake, int64_t id, backlog *out, const needle__control *control,
                                 needle_error *err)
{
    needle__pinned pinned;
    needle_status st = needle__lake_pin(lake, NULL, id, NULL, &pinned, control, err);
    for (size_t first = 0, count; first < pinned.part_count; first += count) {
        count = needle__compaction_picker_partition_size(pinned.parts + first, pinned.part_count - first);
        count_partition(pinned.table, pinned.parts + first, count, out);
    }
    if (st == NEEDLE_OK && pinned.table->view)
        st = needle__view_plan_count_behind(lake, id, &out->view_partitions, control, err);
    needle__pinned_release(&pinned);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* dropped meanwhile */
}

needle_status needle_lake_backlog(needle_lake *lake, uint64_t timeout_ms, char **report, needle_error *err)
{
    needle__control control;
    needle__table_set tables;
    needle__upkeep_totals totals = {0};
    backlog due = {0};
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(needle__control_init(&control, NULL, timeout_ms, err));
    needle_status st = needle__table_set_find(lake, NULL, &tables, &control, err);
    for (size_t i = 0; st == NEEDLE_OK && i < tables.count; i++)
        st = count_table(lake, tables.ids[i], &due, &control, err);
    free(tables.ids);
    if (st == NEEDLE_OK)
        st = needle__upkeep_totals_read((needle__records){lake->catalog, NULL, &control}, &totals, err);

    uint64_t fresh_bytes = totals.written_bytes - totals.rewritten_bytes;
    int64_t age_ms = totals.pending_erasures ? needle__wall_ms() - totals.oldest_erasure_ms : 0;
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_uint(&json, "backlog_parts", due.parts);
    needle__json_uint(&json, "backlog_bytes", due.bytes);
    needle__json_thousandths(
        &json, "write_amplification",
        fresh_bytes ? (uint64_t)((unsigned __int128)totals.written_bytes * 1000 / fresh_bytes) : 1000);
    needle__json_uint(&json, "pending_erasures", totals.pending_erasures);
    needle__json_thousandths(&json, "oldest_erasure_seconds", (uint64_t)NEEDLE__MAX(age_ms, 0));
    needle__json_uint(&json, "garbage_parts", totals.garbage_parts);
    needle__json_uint(&json, "garbage_bytes", totals.garbage_bytes);
    needle__json_uint(&json, "view_partitions_behind", due.view_partitions);
    needle__json_uint(&json, "parts_without_checksums", due.without_checksums);
    needle__json_uint(&json, "parts_with_dropped_columns", due.with_dropped_columns);
    needle__json_close(&json, '}');
    return needle__upkeep_end(st, &json, report, err);
}
