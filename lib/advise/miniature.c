#include "advise/miniature.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>

#include <needle/prepare.h>

#include "base/json_load.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/temporary.h"
#include "index/read/snapshot.h"
#include "prepare/sorted_file.h"
#include "query/lookup.h"
#include "query/query.h"
#include "query/stages.h"

/* A partition needs about ten row groups for its last, short one not to matter. Bytes are those in the lake.
 */
enum { PARTITION_BYTES = 8 << 20, PARTITION_ROWS = 1 << 20, PARTITIONS = 2 };
enum { MOST_HITS = 20000, TRIAL_KEYS = 300, MEMORY_BYTES = 256 << 20 };

typedef struct {
    uint64_t partition;
    needle__hit hit;
} candidate;

/* The files from which rows may be taken. They point into the queries. */
typedef struct {
    needle_query **queries;
    size_t query_count;
    candidate *items;
    size_t count, capacity;
} candidates;

static needle_status gather(const needle__workload *workload, candidates *c, needle_error *err)
{
    needle__workload all_rows = *workload;
    const needle_query_options *o = &workload->options;
    all_rows.options = (needle_query_options){.struct_size = sizeof *o,
                                              .dimension = o->dimension,
                                              .range_start = o->range_start,
                                              .range_end = o->range_end,
                                              .flags = o->flags & NEEDLE_QUERY_PREFIX,
                                              .hooks = o->hooks};
    size_t keys = NEEDLE__MIN(workload->key_count, NEEDLE__SURVEY_KEYS);
    c->queries = needle__calloc(keys, sizeof(needle_query *));
    if (!c->queries)
        return needle__no_memory(err);
    for (; c->query_count < keys && c->count < MOST_HITS; c->query_count++) {
        NEEDLE__TRY(needle__workload_start(&all_rows, c->query_count, &c->queries[c->query_count], err));
        const needle__hits *hits = &c->queries[c->query_count]->answers->hits;
        if (hits->count > 0 && !NEEDLE__GROW(c->items, c->capacity, c->count + hits->count)) {
            needle_query_close(c->queries[c->query_count]);
            return needle__no_memory(err);
        }
        for (size_t i = 0; i < hits->count; i++) {
            const needle__hit *hit = needle__hit_origin(&hits->items[i]);
            c->items[c->count++] = (candidate){needle__hit_partition(workload->snapshot, hit), *hit};
        }
    }
    return NEEDLE_OK;
}

static void release_candidates(candidates *c)
{
    for (size_t i = 0; i < c->query_count; i++)
        needle_query_close(c->queries[i]);
    free((void *)c->queries);
    free(c->items);
}

static int by_partition_and_file(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    return strcmp(a->hit.file.uri, b->hit.file.uri);
}

/* The part of a partition's allowance that one row of a file uses. */
static double row_share(const needle__mapped_file *file)
{
    double row_bytes = (double)file->identity.size / (double)file->rows;
    return NEEDLE__MAX(row_bytes / PARTITION_BYTES, 1.0 / PARTITION_ROWS);
}

/* Makes hits of the first rows of some files. Partitions come in order of their hashes, and so at random. */
static needle_status choose_rows(candidates *c, needle_query *q, needle_error *err)
{
    needle__hits *hits = &q->answers->hits;
    hits->items = needle__arena_alloc(&q->arena, c->count, sizeof *hits->items);
    needle__row_range *ranges = needle__arena_alloc(&q->arena, c->count, sizeof *ranges);
    if (!hits->items || !ranges)
        return needle__no_memory(err);
    qsort(c->items, c->count, sizeof *c->items, by_partition_and_file);
    double total = 0, room = 0;
    for (size_t i = 0; i < c->count; i++) {
        const candidate *item = &c->items[i];
        if (i == 0 || item->partition != item[-1].partition) {
            if (total >= PARTITIONS)
                break;
            room = 1;
        }
        if (room <= 0 || (i > 0 && by_partition_and_file(item - 1, item) == 0))
            continue;
        double share = row_share(&item->hit.file);
        uint64_t rows = NEEDLE__MIN(item->hit.file.rows, (uint64_t)(room / share) + 1);
        room -= (double)rows * share;
        total += (double)rows * share;
        ranges[i] = (needle__row_range){0, rows};
        needle__hit *hit = &hits->items[hits->count++];
        *hit = item->hit;
        hit->row_ranges = &ranges[i];
        hit->range_count = 1;
        hit->rows = rows;
        hit->covering = NULL;
    }
    return NEEDLE_OK;
}

static needle_status start_reading(const needle__workload *workload, candidates *c, needle_query **out,
                                   needle_error *err)
{
    needle_query *q;
    needle_query_options options = {.struct_size = sizeof options, .hooks = workload->options.hooks};
    NEEDLE__TRY(needle__query_new(&options, &q, err));
    q->provider = (needle__provider){.table = needle__snapshot_table(workload->snapshot),
                                     .store = needle__snapshot_store(workload->snapshot)};
    needle_status st = needle__query_prepare(q, NULL, NULL, 0, &q->failure);
    if (st == NEEDLE_OK)
        st = choose_rows(c, q, &q->failure);
    return needle__query_launch(q, st, out, err);
}

/* Passes batches on, and adds up their sizes. */
typedef struct {
    needle__miniature *miniature;
    needle__batches rows;
} weighing;

static needle_status weigh_batch(void *self, needle__column **batch, needle_error *err)
{
    weighing *w = self;
    NEEDLE__TRY(w->rows.next(w->rows.self, batch, err));
    for (size_t i = 0; *batch && i < w->rows.schema->child_count; i++)
        w->miniature->column_bytes[i] += needle__column_bytes(&(*batch)->children[i]);
    w->miniature->rows += *batch ? (*batch)->length : 0;
    return NEEDLE_OK;
}

static void stop_weighing(void *self)
{
    weighing *w = self;
    w->rows.close(w->rows.self);
}

static const char *path_of(needle__miniature *m, const char *name)
{
    char *path = needle__format("%s/%s", m->folder, name);
    const char *kept = path ? needle__arena_text(&m->arena, path) : NULL;
    free(path);
    return kept;
}

/* Reads a number from a report, which it frees. */
static needle_status read_report(char *report, const char *name, uint64_t *number, needle_error *err)
{
    json_t *json;
    needle_status st = needle__json_load(report, strlen(report), JSON_ALLOW_NUL, &json, NULL, err);
    *number = (uint64_t)json_integer_value(json_object_get(json, name));
    json_decref(json);
    free(report);
    return st;
}

/* The miniature's jobs can be cancelled, but their progress and warnings would only mislead. */
static needle_hooks quiet_hooks(const needle__miniature *m)
{
    needle_hooks hooks = {0};
    (void)NEEDLE__OPTIONS(&hooks, m->workload->options.hooks, NULL);
    hooks.struct_size = sizeof hooks;
    hooks.progress = NULL;
    hooks.log = NULL;
    return hooks;
}

static needle_status write_files(needle__miniature *m, candidates *c, needle_error *err)
{
    const needle__field *schema = m->workload->snapshot->table.schema;
    const needle__hit *hit = &c->items->hit;
    size_t folder_count = hit->constant_count;
    const char **folders = needle__arena_alloc(&m->arena, folder_count, sizeof *folders);
    const char *out = path_of(m, "lake"), *index = path_of(m, "prepared");
    if (!folders || !out || !index)
        return needle__no_memory(err);
    for (size_t i = 0; i < folder_count; i++)
        folders[i] = schema->children[hit->constants[i].column].name;

    needle_query *q;
    struct ArrowArrayStream stream;
    NEEDLE__TRY(start_reading(m->workload, c, &q, err));
    weighing w = {m, needle__query_batches(q)};
    NEEDLE__TRY(needle__arrow_export_stream((needle__batches){w.rows.schema, &w, weigh_batch, stop_weighing},
                                            &stream, err));
    needle_hooks hooks = quiet_hooks(m);
    needle_prepare_options options = {.struct_size = sizeof options,
                                      .store = needle__snapshot_store(m->workload->snapshot),
                                      .hooks = &hooks,
                                      .mode = "row-groups",
                                      .index = index,
                                      .memory_bytes = MEMORY_BYTES,
                                      .partition_columns = folders,
                                      .partition_column_count = folder_count};
    if (m->workload->snapshot->registry.table_id)
        options.flags = NEEDLE__PREPARE_AS_ICEBERG;
    needle_index_spec spec = m->spec;
    if (m->stand_in) {
        spec.key_columns = &m->stand_in;
        spec.key_column_count = 1;
        options.index = NULL;
    }
    char *report;
    NEEDLE__TRY(needle_prepare_arrow(&stream, out, &spec, &options, &report, err));
    return read_report(report, "bytes", &m->file_bytes, err);
}

static needle_status make_folder(needle__miniature *m, const char *temp_dir, needle_error *err)
{
    const char *parent = needle__temporary_folder(temp_dir);
    char *folder = needle__format("%s/needle-advise-XXXXXX", parent);
    if (!folder)
        return needle__no_memory(err);
    if (mkdtemp(folder)) {
        m->folder = folder;
        return NEEDLE_OK;
    }
    int code = errno;
    free(folder);
    return needle__fail_errno(err, code, "cannot make a temporary folder in %s", parent);
}

/* The time column keeps the rows of each key in the order that they most likely have in the lake. */
static needle_status choose_stand_in(needle__miniature *m, needle_error *err)
{
    const needle__table *table = &m->workload->snapshot->table;
    if (table->time && table->time->depth == 1)
        m->stand_in = table->time->field->name;
    for (size_t i = 0; !m->stand_in && i < table->schema->child_count; i++) {
        const needle__field *column = &table->schema->children[i];
        if (!needle__field_is_nested(column) && column->type != NEEDLE__NULL)
            m->stand_in = column->name;
    }
    if (!m->stand_in)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "all columns are nested, so no sample can be sorted");
    return NEEDLE_OK;
}

needle_status needle__miniature_open(needle__miniature *m, const needle__workload *workload,
                                     const needle_index_spec *spec, bool derived, const char *temp_dir,
                                     needle_error *err)
{
    *m = (needle__miniature){.workload = workload, .spec = *spec};
    m->column_bytes = needle__arena_alloc(&m->arena, workload->snapshot->table.schema->child_count,
                                          sizeof *m->column_bytes);
    if (!m->column_bytes)
        return needle__no_memory(err);
    if (derived)
        NEEDLE__TRY(choose_stand_in(m, err));
    candidates c = {0};
    needle_status st = gather(workload, &c, err);
    if (st == NEEDLE_OK && c.count > 0)
        st = make_folder(m, temp_dir, err);
    if (st == NEEDLE_OK && c.count > 0)
        st = write_files(m, &c, err);
    release_candidates(&c);
    return st;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

void needle__miniature_close(needle__miniature *m)
{
    if (m->folder)
        (void)nftw(m->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(m->folder);
    needle__arena_release(&m->arena);
    *m = (needle__miniature){0};
}

/* The options that choose files and skip rows are left out, since the miniature has other rows than the lake.
 */
static needle_status try_lookups(needle__miniature *m, needle_index *index, needle__trial *out,
                                 needle_error *err)
{
    const needle_query_options *o = &m->workload->options;
    needle__workload trial = {.options = {.struct_size = sizeof *o,
                                          .columns = o->columns,
                                          .column_count = o->column_count,
                                          .limit = o->limit,
                                          .order = o->order,
                                          .goal = o->goal,
                                          .hooks = o->hooks,
                                          .where = o->where}};
    NEEDLE__TRY(needle__workload_draw(&trial, index, TRIAL_KEYS, &m->arena, err));
    needle__survey_result survey;
    trial.snapshot = needle__snapshot_acquire(index);
    needle_status st = needle__survey(&trial, &survey, err);
    needle__snapshot_release(trial.snapshot);
    NEEDLE__TRY(st);
    needle__lookup_cost cost = survey.mean;
    *out = (needle__trial){0};
    if (cost.files > 0)
        *out = (needle__trial){.requests = cost.requests / cost.files, .bytes = cost.bytes / cost.files};
    return NEEDLE_OK;
}

static needle_status try_index(needle__miniature *m, const char *root, needle__trial *out, needle_error *err)
{
    needle_index *index;
    needle_index_options options = {.struct_size = sizeof options,
                                    .store = needle__snapshot_store(m->workload->snapshot),
                                    .flags = NEEDLE_INDEX_NO_CACHE};
    NEEDLE__TRY(needle_index_open(root, &options, &index, err));
    needle_status st = try_lookups(m, index, out, err);
    needle_index_close(index);
    return st;
}

needle_status needle__miniature_try_prepared(needle__miniature *m, needle__trial *out, needle_error *err)
{
    const char *root = path_of(m, "prepared");
    NEEDLE__TRY(root ? try_index(m, root, out, err) : needle__no_memory(err));
    out->row_bytes = (double)m->file_bytes / (double)m->rows;
    return NEEDLE_OK;
}

needle_status needle__miniature_try_included(needle__miniature *m, const char *const *columns, size_t count,
                                             needle__trial *out, needle_error *err)
{
    const char *lake = path_of(m, "lake"), *root = path_of(m, "prepared");
    if (!lake || !root)
        return needle__no_memory(err);
    needle_index_spec spec = m->spec;
    spec.include = columns;
    spec.include_count = count;
    needle_hooks hooks = quiet_hooks(m);
    needle_job_options options = {.struct_size = sizeof options,
                                  .store = needle__snapshot_store(m->workload->snapshot),
                                  .hooks = &hooks,
                                  .memory_bytes = MEMORY_BYTES};
    char *report;
    uint64_t included_bytes;
    NEEDLE__TRY(needle_index_build(root, &lake, 1, &spec, &options, &report, err));
    NEEDLE__TRY(read_report(report, "included_bytes", &included_bytes, err));
    NEEDLE__TRY(try_index(m, root, out, err));
    out->row_bytes = (double)included_bytes / (double)m->rows;
    return NEEDLE_OK;
}
