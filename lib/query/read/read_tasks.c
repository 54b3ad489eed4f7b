#include "query/read/read_tasks.h"

#include <assert.h>

#include "base/helpers.h"
#include "base/memory.h"
#include "parquet/read/cost.h"

/* What one thread reads at a time: a leaf, or a whole column that is not simply assembled from its leaves. */
typedef struct {
    uint64_t cost_ns;
    size_t read;
    size_t slot;
    size_t leaf; /* SIZE_MAX for the whole column */
} task;

static const needle__origin *origins_of(const needle__file_read *read)
{
    return needle__shape_bind(read->request.shape, read->request.hit->file.schema);
}

static uint64_t leaf_cost(const needle__reader_request *r, size_t leaf)
{
    needle__leaf_map map;
    if (needle__map_leaf(r->hit->file.map, leaf, &map, NULL) != NEEDLE_OK)
        return 0;
    return needle__read_cost(&map, (needle__row_ranges){r->row_ranges, r->range_count}, r->rows, r->input);
}

static bool add_tasks(needle__buf *list, const needle__file_read *read, size_t number,
                      needle__task_costs *costs)
{
    const needle__origin *origins = origins_of(read);
    for (size_t slot = 0; slot < read->batch->field->child_count; slot++) {
        const needle__node *node = needle__read_node(&read->request, origins[slot], slot);
        bool by_leaf =
            node && node->leaf_count > 0 && origins[slot].kind == NEEDLE__FROM_FILE && !node->has_variant;
        size_t count = by_leaf ? node->leaf_count : 1;
        task *tasks = (task *)needle__buf_extend(list, count * sizeof *tasks);
        if (!tasks)
            return false;
        for (size_t i = 0; i < count; i++)
            tasks[i] = (task){0, number, slot, by_leaf ? node->first_leaf + i : SIZE_MAX};
        for (size_t i = 0; node && i < node->leaf_count; i++) {
            task *t = by_leaf ? &tasks[i] : tasks;
            uint64_t cost = leaf_cost(&read->request, node->first_leaf + i);
            t->cost_ns += cost;
            costs->total_ns += cost;
            costs->longest_ns = NEEDLE__MAX(costs->longest_ns, t->cost_ns);
        }
    }
    return true;
}

needle__task_costs needle__read_tasks_list(needle__reader *reader, const needle__file_read *reads,
                                           size_t count)
{
    needle__task_costs costs = {0};
    reader->tasks.size = 0;
    for (size_t i = 0; i < count; i++) {
        assert(reads[i].request.hit->file.schema == reads->request.hit->file.schema);
        if (!add_tasks(&reader->tasks, &reads[i], i, &costs))
            return (needle__task_costs){0};
    }
    return costs;
}

static int longest_first(const void *left, const void *right)
{
    const task *a = left, *b = right;
    return (a->cost_ns < b->cost_ns) - (a->cost_ns > b->cost_ns);
}

typedef struct {
    const needle__file_read *reads;
    const needle__origin *origins;
    const task *tasks;
    needle__reader *callers_reader;
    atomic_bool missing;
    atomic_bool out_of_memory;
} shared_read;

static needle_status read_task(const shared_read *s, task t, needle__reader *reader, needle_error *err)
{
    needle__column *column = &s->reads[t.read].batch->children[t.slot];
    reader->request = &s->reads[t.read].request;
    assert(reader->request->input->concurrent);
    needle_status st = t.leaf == SIZE_MAX
                           ? needle__read_column(reader, s->origins[t.slot], t.slot, column, err)
                           : needle__read_leaf(reader, s->origins[t.slot], t.leaf, column, err);
    needle__cursor_close(&reader->cursor);
    return st;
}

static needle_status run_task(void *context, size_t number, size_t worker, needle_error *err)
{
    shared_read *s = context;
    /* A helper takes a reader from its own core's pool, where the buffers are in that core's cache. */
    needle__reader *reader = worker == 0 ? s->callers_reader : needle__reader_take();
    needle_status st = reader ? read_task(s, s->tasks[number], reader, err) : needle__no_memory(err);
    if (worker > 0)
        needle__reader_give_back(reader);
    if (st == NEEDLE_ENOMEM)
        s->out_of_memory = true;
    if (st != NEEDLE__NEED_MORE)
        return st;
    s->missing = true;
    return NEEDLE_OK;
}

static needle_status check_columns(const needle__file_read *read, const needle__origin *origins,
                                   needle_error *err)
{
    const needle__column *batch = read->batch;
    for (size_t slot = 0; slot < batch->field->child_count; slot++) {
        if (needle__read_node(&read->request, origins[slot], slot))
            NEEDLE__TRY(
                needle__assemble_check(&batch->children[slot], batch->length + read->request.rows, err));
    }
    return NEEDLE_OK;
}

needle_status needle__read_tasks_run(needle__reader *reader, const needle__file_read *reads, size_t count,
                                     needle_error *err)
{
    task *tasks = (task *)reader->tasks.data;
    size_t task_count = reader->tasks.size / sizeof *tasks;
    qsort(tasks, task_count, sizeof *tasks, longest_first);

    shared_read s = {.reads = reads, .origins = origins_of(reads), .tasks = tasks, .callers_reader = reader};
    needle_status st = needle__helpers_run(task_count, reads->request.threads, run_task, &s, err);
    if (s.out_of_memory) /* after which a batch cannot be put back as it was, whatever else failed */
        return needle__no_memory(err);
    NEEDLE__TRY(st);
    if (s.missing)
        return NEEDLE__NEED_MORE;
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(check_columns(&reads[i], s.origins, err));
    return NEEDLE_OK;
}
