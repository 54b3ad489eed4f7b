#include "lake/write/parallel_write.h"

#include "base/memory.h"
#include "base/system.h"

enum { SMALLEST_SHARE = 16 << 20, BLOCK_BYTES = 1 << 20 };

typedef struct {
    needle__part_writer *writer;
    needle__column block;
} worker;

struct needle__parallel_write {
    needle__part_write_options options; /* of each writer */
    needle__sorted_rows rows;
    size_t *ends; /* of each partition */
    size_t partition_count, partition_capacity;
    worker *workers;
    size_t worker_count;
    needle__buf parts;
};

static int64_t partition_at(const needle__parallel_write *f, size_t at)
{
    const needle__column *partitions = &f->rows.batch->children[f->options.table->stored.child_count];
    return needle__column_int(partitions, f->rows.order ? f->rows.order[at] : at);
}

static bool find_partitions(needle__parallel_write *f, size_t *largest)
{
    *largest = 0;
    for (size_t first = 0, end; first < f->rows.batch->length; first = end) {
        end = f->rows.batch->length;
        for (size_t last = first; end - last > 1;) {
            size_t middle = last + (end - last) / 2;
            if (partition_at(f, middle) == partition_at(f, first))
                last = middle;
            else
                end = middle;
        }
        if (!NEEDLE__GROW(f->ends, f->partition_capacity, f->partition_count + 1))
            return false;
        f->ends[f->partition_count++] = end;
        *largest = NEEDLE__MAX(*largest, end - first);
    }
    return true;
}

/* With no workers, leaves the rows to one writer. */
static needle_status choose_workers(needle__parallel_write *f, needle_error *err)
{
    size_t largest, threads = f->options.threads ? f->options.threads : needle__core_count();
    if (!find_partitions(f, &largest))
        return needle__no_memory(err);
    /* Twice the threads, since each spends much of its time waiting. */
    size_t count =
        NEEDLE__MIN(NEEDLE__MIN(2 * threads, f->partition_count), f->options.memory_bytes / SMALLEST_SHARE);
    if (threads < 2 || count < 2 || largest > f->rows.batch->length / 4 * 3)
        return NEEDLE_OK;
    f->workers = needle__calloc(count, sizeof *f->workers);
    if (!f->workers)
        return needle__no_memory(err);
    f->worker_count = count;
    f->options.memory_bytes /= count;
    f->options.threads = NEEDLE__MAX(threads / count, 1);
    return NEEDLE_OK;
}

needle_status needle__parallel_write_plan(const needle__part_write_options *opts, needle__sorted_rows rows,
                                          needle__parallel_write **out, needle_error *err)
{
    needle__parallel_write *f = needle__calloc(1, sizeof *f);
    *out = NULL;
    if (!f)
        return needle__no_memory(err);
    f->options = *opts;
    f->rows = rows;
    needle_status st = choose_workers(f, err);
    if (f->worker_count > 0)
        *out = f;
    else
        needle__parallel_write_close(f, false);
    return st;
}

/* Rows differ in size, and the large ones may sort together, so a block grows in steps. */
static needle_status gather(const needle__parallel_write *f, size_t *at, size_t end, needle__column *block,
                            needle_error *err)
{
    needle__column rows = {
        .field = block->field, .length = f->rows.batch->length, .children = f->rows.batch->children};
    size_t step = BLOCK_BYTES / 8 / (needle__column_bytes(&rows) / rows.length + 1) + 1;
    needle__column_clear(block);
    while (*at < end && needle__column_bytes(block) < BLOCK_BYTES) {
        size_t count = NEEDLE__MIN(step, end - *at);
        NEEDLE__TRY(f->rows.order ? needle__column_append_rows(block, &rows, f->rows.order + *at, count, err)
                                  : needle__column_append_slice(block, &rows, *at, count, err));
        *at += count;
    }
    return NEEDLE_OK;
}

static needle_status write_partition(void *context, size_t task, size_t thread, needle_error *err)
{
    const needle__parallel_write *f = context;
    worker *w = &f->workers[thread];
    size_t at = task > 0 ? f->ends[task - 1] : 0;
    int64_t partition = partition_at(f, at);
    if (!w->writer) {
        NEEDLE__TRY(needle__column_init(&w->block, &f->options.table->stored, err));
        NEEDLE__TRY(needle__part_writer_open(&f->options, &w->writer, err));
    }
    while (at < f->ends[task]) {
        NEEDLE__TRY(needle__control_check(f->options.control, err));
        NEEDLE__TRY(gather(f, &at, f->ends[task], &w->block, err));
        if (needle__part_writer_bytes(w->writer) >= f->options.table->target_file_bytes)
            NEEDLE__TRY(needle__part_writer_cut(w->writer, err));
        NEEDLE__TRY(needle__part_writer_add(w->writer, partition, &w->block, err));
    }
    return needle__part_writer_cut(w->writer, err);
}

static int compare_parts(const void *left, const void *right)
{
    const needle__part *a = left, *b = right;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    return (a->run_position > b->run_position) - (a->run_position < b->run_position);
}

needle_status needle__parallel_write_finish(needle__parallel_write *f, const needle__part **parts,
                                            size_t *count, needle_error *err)
{
    NEEDLE__TRY(needle__parallel(f->partition_count, f->worker_count, write_partition, f, err));
    for (size_t i = 0; i < f->worker_count; i++) {
        if (!f->workers[i].writer)
            continue;
        NEEDLE__TRY(needle__part_writer_finish(f->workers[i].writer, parts, count, err));
        needle__buf_append(&f->parts, *parts, *count * sizeof **parts);
    }
    NEEDLE__TRY(needle__buf_status(&f->parts, err));
    needle__part *all = (needle__part *)f->parts.data;
    *parts = all;
    *count = f->parts.size / sizeof *all;
    qsort(all, *count, sizeof *all, compare_parts);
    for (size_t i = 0; i < *count; i++)
        all[i].run_position = i;
    return NEEDLE_OK;
}

void needle__parallel_write_close(needle__parallel_write *f, bool discard)
{
    if (!f)
        return;
    for (size_t i = 0; i < f->worker_count; i++) {
        needle__part_writer_close(f->workers[i].writer, discard);
        needle__column_release(&f->workers[i].block);
    }
    needle__buf_release(&f->parts);
    free(f->workers);
    free(f->ends);
    free(f);
}
