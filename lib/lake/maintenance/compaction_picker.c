#include "lake/maintenance/compaction_picker.h"

#include <assert.h>

#include "base/memory.h"
#include "base/system.h"

enum { TOP_LEVEL = 32 };

size_t needle__compaction_picker_partition_size(needle__live_part *const *parts, size_t count)
{
    size_t size = 0;
    while (size < count && parts[size]->info.partition == parts[0]->info.partition)
        size++;
    return size;
}

static int by_run(const void *left, const void *right)
{
    const needle__part *a = &(*(needle__live_part *const *)left)->info,
                       *b = &(*(needle__live_part *const *)right)->info;
    return a->sorted_run != b->sorted_run
               ? (a->sorted_run > b->sorted_run) - (a->sorted_run < b->sorted_run)
               : (a->run_position > b->run_position) - (a->run_position < b->run_position);
}

static int by_level(const void *left, const void *right)
{
    int32_t a = (*(needle__live_part *const *)left)->info.level,
            b = (*(needle__live_part *const *)right)->info.level;
    return a != b ? (a > b) - (a < b) : by_run(left, right);
}

/* Plans a merge of the leading parts, up to `most_runs` sorted runs, into the level above their highest. */
static needle__merge_plan take_runs(needle__live_part **parts, size_t count, size_t most_runs)
{
    needle__merge_plan plan = {.parts = parts};
    for (; plan.count < count; plan.count++) {
        const needle__part *part = &parts[plan.count]->info;
        bool starts = plan.count == 0 || part->sorted_run != parts[plan.count - 1]->info.sorted_run;
        if (starts && plan.sorted_run_count == most_runs)
            break;
        plan.sorted_run_count += starts;
        plan.level = NEEDLE__MAX(plan.level, NEEDLE__MIN(part->level, TOP_LEVEL - 1) + 1);
    }
    return plan;
}

static needle__merge_plan choose(const needle__table_def *table, needle__live_part **parts, size_t count,
                                 bool final, size_t most_runs)
{
    /* When all will not fit in one merge, the lowest levels go first, since they are the smallest. */
    if (final && (parts[0]->info.level == 0 || take_runs(parts, count, 2).sorted_run_count > 1))
        return take_runs(parts, count, most_runs);
    for (size_t first = 0, size; first < count; first += size) {
        int32_t level = parts[first]->info.level;
        for (size = 1; first + size < count && parts[first + size]->info.level == level;)
            size++;
        if (take_runs(parts + first, size, SIZE_MAX).sorted_run_count >=
            (level == 0 ? table->l0_fanout : table->fanout))
            return take_runs(parts + first, size, most_runs);
    }
    return (needle__merge_plan){0};
}

/* Ids only rise, so the part's columns that the table still has are those up to its last id. */
bool needle__compaction_picker_has_dropped_column(const needle__table_def *table, const needle__part *part)
{
    size_t kept = 0;
    for (size_t i = 0; i < table->stored.child_count; i++)
        kept += table->stored.children[i].id <= part->last_column_id;
    return kept < part->column_count;
}

static needle__merge_plan alone(needle__live_part **part)
{
    return (needle__merge_plan){part, 1, 1, (*part)->info.level, true};
}

needle__merge_plan needle__compaction_picker_plan_in_place(const needle__table_def *table,
                                                           needle__live_part **parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->info.mask_count > 0)
            return alone(&parts[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!parts[i]->info.has_checksums ||
            parts[i]->info.last_column_id < needle__table_last_dimension_id(table) ||
            needle__compaction_picker_has_dropped_column(table, &parts[i]->info))
            return alone(&parts[i]);
    }
    return (needle__merge_plan){0};
}

needle__merge_plan needle__compaction_picker_plan(const needle__table_def *table, needle__live_part **parts,
                                                  size_t count, bool final, size_t most_runs)
{
    assert(most_runs >= 2);
    assert(needle__compaction_picker_partition_size(parts, count) == count);
    int64_t newest_ms = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->info.mask_count > 0)
            return alone(&parts[i]);
        newest_ms = NEEDLE__MAX(newest_ms, parts[i]->info.added_ms);
    }
    if (count == 0)
        return (needle__merge_plan){0};
    bool cold = table->cold_after_ms > 0 && newest_ms <= needle__wall_ms() - table->cold_after_ms;
    qsort((void *)parts, count, sizeof(needle__live_part *), by_level);
    needle__merge_plan plan = choose(table, parts, count, final || cold, most_runs);
    if (plan.count > 1)
        qsort((void *)plan.parts, plan.count, sizeof(needle__live_part *), by_run);
    return plan.count > 0 ? plan : needle__compaction_picker_plan_in_place(table, parts, count);
}
