#include "index/build/included_builder.h"

#include <assert.h>

#include "base/memory.h"
#include "base/system.h"
#include "column/cast.h"
#include "index/build/included_writer.h"
#include "sort/row_sort.h"

enum {
    MOST_RANGES = 16,
    ROWS_A_RANGE = 1 << 18, /* fewer are not worth a thread and an object of their own */
    MEMORY_A_THREAD = 20 << 20,
    LEAST_SORT_MEMORY = 1 << 20
};

typedef struct {
    pthread_mutex_t lock; /* guards `sorter` while rows are added */
    needle__row_sorter *sorter;
    needle__included_writer *writer; /* NULL until the range has a row */
} hash_range;

struct needle__included_builder {
    needle__update *update;
    size_t range_count;
    hash_range ranges[MOST_RANGES];

    pthread_mutex_t lock; /* guards the rest during a pass */
    needle__arena arena;
    needle__bytes *schemas; /* the encoded schema of each pass so far */
    size_t schema_count, schema_capacity;
    bool has_schema; /* this pass has met its schema, which is the last of them */
    bool needs_pass; /* it has also met a schema that has had no pass */
    needle__field sorted;
    needle__path order;
};

/* The chosen rows of one range of hashes. */
typedef struct {
    needle__buf rows;                            /* uint32 positions in the batch */
    needle__buf extras[NEEDLE__INCLUDED_EXTRAS]; /* uint64 values */
} choice;

struct needle__included_feeder {
    needle__included_builder *builder;
    needle__column gathered; /* in the sorters' schema */
    needle__column pruned;   /* likewise; holds the columns that lose nested fields */
    choice choices[MOST_RANGES];
};

static size_t sort_memory(const needle__included_builder *b)
{
    const needle__job *job = &b->update->job;
    uint64_t spare = job->memory_bytes - NEEDLE__MIN(job->threads * MEMORY_A_THREAD, job->memory_bytes);
    return NEEDLE__MAX(spare / 4 * 3 / b->range_count, LEAST_SORT_MEMORY);
}

static needle_status start_pass(needle__included_builder *b, const needle__field *columns, needle_error *err)
{
    needle__field own;
    size_t count = columns->child_count;
    needle__field *fields = needle__arena_alloc(&b->arena, count + NEEDLE__INCLUDED_EXTRAS, sizeof *fields);
    if (!fields || !needle__field_copy(&b->arena, columns, &own))
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++)
        fields[i] = own.children[i];
    for (size_t i = 0; i < NEEDLE__INCLUDED_EXTRAS; i++)
        fields[count + i] = (needle__field){.name = "", .type = NEEDLE__UINT, .width = 8};
    b->sorted = (needle__field){.name = "",
                                .type = NEEDLE__STRUCT,
                                .child_count = count + NEEDLE__INCLUDED_EXTRAS,
                                .children = fields};
    size_t order = count + NEEDLE__INCLUDED_ORDER;
    b->order = (needle__path){.field = &fields[order], .depth = 1, .steps = {(uint32_t)order}};
    needle__row_sort_options options = {.schema = &b->sorted,
                                        .order = {&b->order, 1},
                                        .memory_bytes = sort_memory(b),
                                        .temp_dir = b->update->job.spill,
                                        .control = &b->update->job.control};
    for (size_t i = 0; i < b->range_count; i++) {
        if (!b->ranges[i].sorter)
            NEEDLE__TRY(needle__row_sorter_open(&options, &b->ranges[i].sorter, err));
    }
    return NEEDLE_OK;
}

/* Whether this pass takes rows of a schema. The first new schema that a pass meets becomes its own. */
static needle_status takes_schema(needle__included_builder *b, const needle__field *columns,
                                  needle__bytes encoded, bool *out, needle_error *err)
{
    for (size_t i = 0; i < b->schema_count; i++) {
        if (needle__bytes_compare(b->schemas[i], encoded) == 0) {
            *out = b->has_schema && i + 1 == b->schema_count;
            return NEEDLE_OK;
        }
    }
    *out = !b->has_schema;
    b->needs_pass |= b->has_schema;
    if (b->has_schema)
        return NEEDLE_OK;
    encoded.next = needle__arena_copy(&b->arena, encoded.next, encoded.left);
    if (!encoded.next || !NEEDLE__GROW(b->schemas, b->schema_capacity, b->schema_count + 1))
        return needle__no_memory(err);
    NEEDLE__TRY(start_pass(b, columns, err));
    b->schemas[b->schema_count++] = encoded;
    b->has_schema = true;
    return NEEDLE_OK;
}

/* Intervals of one type may be stored in forms that hold different values. */
static void encode_storage(const needle__field *field, needle__buf *out)
{
    needle__buf_byte(out, (uint8_t)needle__field_annotation(field)->storage);
    for (size_t i = 0; i < field->child_count; i++)
        encode_storage(&field->children[i], out);
}

static needle_status takes_root(needle__included_builder *b, const needle__field *root, bool *out,
                                needle_error *err)
{
    needle__arena arena = {0};
    needle__buf encoded = {0};
    needle__field columns;
    needle_status st =
        needle__inclusion_project(needle__update_inclusion(b->update), root, &arena, &columns, err);
    if (st == NEEDLE_OK) {
        needle__field_encode(&columns, &encoded);
        encode_storage(&columns, &encoded);
        st = encoded.data && !encoded.failed ? NEEDLE_OK : needle__no_memory(err);
    }
    if (st == NEEDLE_OK) {
        pthread_mutex_lock(&b->lock);
        st = takes_schema(b, &columns, needle__buf_bytes(&encoded), out, err);
        pthread_mutex_unlock(&b->lock);
    }
    needle__buf_release(&encoded);
    needle__arena_release(&arena);
    return st;
}

needle_status needle__included_feeder_open(needle__included_builder *b, const needle__field *root,
                                           needle__included_feeder **out, needle_error *err)
{
    bool taken = false;
    *out = NULL;
    NEEDLE__TRY(takes_root(b, root, &taken, err));
    if (!taken)
        return NEEDLE_OK;
    needle__included_feeder *f = needle__calloc(1, sizeof *f);
    if (!f)
        return needle__no_memory(err);
    f->builder = b;
    needle_status st = needle__column_init(&f->gathered, &b->sorted, err);
    if (st == NEEDLE_OK)
        st = needle__column_init(&f->pruned, &b->sorted, err);
    if (st == NEEDLE_OK)
        *out = f;
    else
        needle__included_feeder_close(f);
    return st;
}

void needle__included_feeder_close(needle__included_feeder *f)
{
    if (!f)
        return;
    for (size_t i = 0; i < f->builder->range_count; i++) {
        needle__buf_release(&f->choices[i].rows);
        for (size_t k = 0; k < NEEDLE__INCLUDED_EXTRAS; k++)
            needle__buf_release(&f->choices[i].extras[k]);
    }
    needle__column_release(&f->gathered);
    needle__column_release(&f->pruned);
    free(f);
}

needle_status needle__included_feeder_choose(needle__included_feeder *f, needle__included_rows chosen,
                                             needle_error *err)
{
    uint64_t order = (uint64_t)chosen.hash << 32 | chosen.file;
    choice *c = &f->choices[(uint64_t)chosen.hash * f->builder->range_count >> 32];
    for (uint64_t i = 0; i < chosen.rows.count; i++) {
        uint32_t position = (uint32_t)(chosen.first + i);
        uint64_t row = chosen.rows.first + i;
        if (!needle__buf_append(&c->rows, &position, sizeof position) ||
            !needle__buf_append(&c->extras[NEEDLE__INCLUDED_ORDER], &order, sizeof order) ||
            !needle__buf_append(&c->extras[NEEDLE__INCLUDED_ROW], &row, sizeof row))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

static needle__match match_of(const needle__included_builder *b)
{
    return b->update->rules.table ? NEEDLE__BY_ID : NEEDLE__BY_NAME;
}

/* The batch's values of an included column. The result is NULL if they must be pruned first. */
static const needle__column *find_column(const needle__included_builder *b, const needle__column *batch,
                                         size_t number, const needle__column **stored)
{
    const needle__field *wanted = &b->sorted.children[number];
    ptrdiff_t position = needle__field_pair(batch->field, wanted, match_of(b));
    assert(position >= 0);
    *stored = &batch->children[position];
    return needle__field_same((*stored)->field, wanted, match_of(b)) ? *stored : NULL;
}

static needle_status gather(needle__included_feeder *f, const needle__column *batch, choice *c,
                            needle_error *err)
{
    size_t count = c->rows.size / sizeof(uint32_t);
    size_t columns = f->builder->sorted.child_count - NEEDLE__INCLUDED_EXTRAS;
    needle__column_clear(&f->gathered);
    for (size_t i = 0; i < columns; i++) {
        const needle__column *stored, *values = find_column(f->builder, batch, i, &stored);
        if (!values && f->pruned.children[i].length == 0)
            NEEDLE__TRY(needle__cast_append(&f->pruned.children[i], stored, match_of(f->builder), err));
        NEEDLE__TRY(needle__column_append_rows(&f->gathered.children[i],
                                               values ? values : &f->pruned.children[i],
                                               (const uint32_t *)(void *)c->rows.data, count, err));
    }
    for (size_t k = 0; k < NEEDLE__INCLUDED_EXTRAS; k++) {
        needle__column *extra = &f->gathered.children[columns + k];
        if (!needle__buf_append(&extra->data, c->extras[k].data, c->extras[k].size))
            return needle__no_memory(err);
        NEEDLE__TRY(needle__column_commit(extra, NULL, count, err));
        c->extras[k].size = 0;
    }
    c->rows.size = 0;
    return needle__column_commit(&f->gathered, NULL, count, err);
}

static needle_status sort_range(needle__included_feeder *f, const needle__column *batch, size_t number,
                                needle_error *err)
{
    NEEDLE__TRY(gather(f, batch, &f->choices[number], err));
    return needle__row_sorter_add(f->builder->ranges[number].sorter, &f->gathered, err);
}

/* A sorter is held for long while it spills, so the ranges that are free go first. */
needle_status needle__included_feeder_add(needle__included_feeder *f, const needle__column *batch,
                                          needle_error *err)
{
    needle__column_clear(&f->pruned);
    for (int waits = 0; waits < 2; waits++) {
        for (size_t i = 0; i < f->builder->range_count; i++) {
            pthread_mutex_t *lock = &f->builder->ranges[i].lock;
            if (f->choices[i].rows.size == 0 ||
                (waits ? pthread_mutex_lock(lock) : pthread_mutex_trylock(lock)))
                continue;
            needle_status st = f->builder->ranges[i].sorter ? sort_range(f, batch, i, err) : NEEDLE_OK;
            if (st != NEEDLE_OK) { /* other feeders must not add to a sorter that has failed */
                needle__row_sorter_close(f->builder->ranges[i].sorter);
                f->builder->ranges[i].sorter = NULL;
            }
            pthread_mutex_unlock(lock);
            NEEDLE__TRY(st);
        }
    }
    return NEEDLE_OK;
}

static needle_status write_range(void *context, size_t number, size_t worker, needle_error *err)
{
    (void)worker;
    needle__included_builder *b = context;
    hash_range *range = &b->ranges[number];
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__row_sorter_next(range->sorter, &batch, err));
        if (!batch)
            break;
        if (!range->writer)
            NEEDLE__TRY(needle__included_writer_open(b->update, &range->writer, err));
        NEEDLE__TRY(needle__included_writer_add(range->writer, batch, err));
    }
    if (range->writer)
        NEEDLE__TRY(needle__included_writer_end_run(range->writer, err));
    needle__row_sorter_close(range->sorter);
    range->sorter = NULL;
    return NEEDLE_OK;
}

static needle_status store_objects(needle__included_builder *b, needle_error *err)
{
    needle__update *u = b->update;
    u->included = needle__arena_alloc(&u->arena, b->range_count, sizeof *u->included);
    if (!u->included)
        return needle__no_memory(err);
    u->owns_included = true;
    for (hash_range *range = b->ranges; range < b->ranges + b->range_count; range++) {
        if (!range->writer)
            continue;
        NEEDLE__TRY(needle__included_writer_finish(range->writer, &u->included[u->included_count], err));
        u->included_count++;
    }
    return NEEDLE_OK;
}

static needle_status run_passes(needle__included_builder *b, const needle__included_source *source,
                                needle_error *err)
{
    do {
        b->has_schema = b->needs_pass = false;
        NEEDLE__TRY(source->feed(source->context, b, err));
        if (b->has_schema)
            NEEDLE__TRY(needle__parallel(b->range_count, b->update->job.threads, write_range, b, err));
    } while (b->needs_pass);
    return store_objects(b, err);
}

needle_status needle__included_build(needle__update *u, const needle__included_source *source,
                                     needle_error *err)
{
    assert(!u->included);
    needle__included_builder b = {.update = u, .lock = PTHREAD_MUTEX_INITIALIZER};
    b.range_count = NEEDLE__MIN(NEEDLE__MIN(u->job.threads, MOST_RANGES), source->rows / ROWS_A_RANGE + 1);
    for (size_t i = 0; i < b.range_count; i++)
        pthread_mutex_init(&b.ranges[i].lock, NULL);
    needle_status st = run_passes(&b, source, err);
    for (size_t i = 0; i < b.range_count; i++) {
        needle__included_writer_close(b.ranges[i].writer);
        needle__row_sorter_close(b.ranges[i].sorter);
        pthread_mutex_destroy(&b.ranges[i].lock);
    }
    free(b.schemas);
    needle__arena_release(&b.arena);
    return st;
}
