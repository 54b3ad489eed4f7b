/* Rows are sorted with their partition as one more column, which comes last in a batch and first in the
 * order. */
#include "lake/write/staging.h"

#include "base/memory.h"
#include "base/system.h"
#include "catalog/view.h"
#include "column/key.h"
#include "lake/write/parallel_write.h"
#include "sort/row_sort.h"

struct needle__staging {
    const needle__table_def *table;
    needle__arena arena;
    needle__field schema;
    needle__column *children; /* of a batch that borrows all but its partitions */
    needle__column partitions;
    needle__column slice;
    needle__row_sorter *sorter;
    needle__part_write_options writing;
    needle__part_writer *writer;
    needle__parallel_write *parallel;
};

static needle_status set_up(needle__staging *s, needle__part_write_options options, needle_error *err)
{
    const needle__field *stored = &s->table->stored;
    size_t count = stored->child_count;
    needle__row_order order;
    NEEDLE__TRY(needle__view_refuse_writes(s->table, err));
    NEEDLE__TRY(needle__part_write_order(s->table, &s->arena, &order, err));
    needle__field *fields = needle__arena_alloc(&s->arena, count + 1, sizeof *fields);
    needle__path *paths = needle__arena_alloc(&s->arena, order.count + 1, sizeof *paths);
    s->children = needle__arena_alloc(&s->arena, count + 1, sizeof *s->children);
    if (!fields || !paths || !s->children)
        return needle__no_memory(err);
    memcpy(fields, stored->children, count * sizeof *fields);
    fields[count] = (needle__field){.name = "", .type = NEEDLE__INT, .width = sizeof(int64_t)};
    s->schema =
        (needle__field){.name = "", .type = NEEDLE__STRUCT, .child_count = count + 1, .children = fields};
    paths[0] = (needle__path){&fields[count], 1, {(uint32_t)count}};
    memcpy(paths + 1, order.paths, order.count * sizeof *paths);

    needle__row_sort_options sorting = {.schema = &s->schema,
                                        .order = {paths, order.count + 1},
                                        .memory_bytes = options.memory_bytes / 3 * 2,
                                        .control = options.control,
                                        .threads = options.threads ? options.threads : needle__core_count()};
    options.memory_bytes /= 3;
    s->writing = options;
    NEEDLE__TRY(needle__column_init(&s->partitions, &fields[count], err));
    NEEDLE__TRY(needle__column_init(&s->slice, stored, err));
    NEEDLE__TRY(needle__row_sorter_open(&sorting, &s->sorter, err));
    return needle__part_writer_open(&options, &s->writer, err);
}

needle_status needle__staging_open(const needle__part_write_options *opts, needle__staging **out,
                                   needle_error *err)
{
    needle__staging *s = needle__calloc(1, sizeof *s);
    *out = NULL;
    if (!s)
        return needle__no_memory(err);
    s->table = opts->table;
    needle_status st = set_up(s, *opts, err);
    if (st == NEEDLE_OK)
        *out = s;
    else
        needle__staging_close(s, false);
    return st;
}

needle_status needle__staging_add(needle__staging *s, const needle__column *batch, needle_error *err)
{
    size_t count = s->table->stored.child_count;
    memcpy(s->children, batch->children, count * sizeof *s->children);
    const needle__column *times = needle__part_write_times(s->table, batch);
    needle__column_clear(&s->partitions);
    int64_t *partitions =
        (int64_t *)needle__buf_extend(&s->partitions.data, batch->length * sizeof *partitions);
    if (!partitions)
        return needle__no_memory(err);
    for (size_t row = 0; row < batch->length; row++)
        partitions[row] = needle__part_write_partition(s->table, times, row);
    NEEDLE__TRY(needle__column_commit(&s->partitions, NULL, batch->length, err));

    s->children[count] = s->partitions;
    return needle__row_sorter_add(
        s->sorter, &(needle__column){.field = &s->schema, .length = batch->length, .children = s->children},
        err);
}

static needle_status write_sorted(needle__staging *s, const needle__column *sorted, needle_error *err)
{
    const needle__column *partitions = &sorted->children[s->table->stored.child_count];
    needle__column rows = {
        .field = &s->table->stored, .length = sorted->length, .children = sorted->children};
    for (size_t first = 0, end; first < rows.length; first = end) {
        end = needle__key_next_change(&partitions, 1, first);
        bool whole = end - first == rows.length;
        needle__column_clear(&s->slice);
        if (!whole)
            NEEDLE__TRY(needle__column_append_slice(&s->slice, &rows, first, end - first, err));
        if (needle__part_writer_bytes(s->writer) >= s->table->target_file_bytes)
            NEEDLE__TRY(needle__part_writer_cut(s->writer, err));
        NEEDLE__TRY(needle__part_writer_add(s->writer, needle__column_int(partitions, first),
                                            whole ? &rows : &s->slice, err));
    }
    return NEEDLE_OK;
}

needle_status needle__staging_finish(needle__staging *s, const needle__part **parts, size_t *count,
                                     needle_error *err)
{
    needle__sorted_rows held;
    NEEDLE__TRY(needle__row_sorter_held(s->sorter, &held.batch, &held.order, err));
    if (held.batch)
        NEEDLE__TRY(needle__parallel_write_plan(&s->writing, held, &s->parallel, err));
    if (s->parallel)
        return needle__parallel_write_finish(s->parallel, parts, count, err);
    for (;;) {
        needle__column *sorted;
        NEEDLE__TRY(needle__row_sorter_next(s->sorter, &sorted, err));
        if (!sorted)
            return needle__part_writer_finish(s->writer, parts, count, err);
        NEEDLE__TRY(write_sorted(s, sorted, err));
    }
}

void needle__staging_close(needle__staging *s, bool discard)
{
    if (!s)
        return;
    needle__part_writer_close(s->writer, discard);
    needle__parallel_write_close(s->parallel, discard);
    needle__row_sorter_close(s->sorter);
    needle__column_release(&s->partitions);
    needle__column_release(&s->slice);
    needle__arena_release(&s->arena);
    free(s);
}
