/* The public commit API, needle_commit_*(). Rows are staged as they are added, and become visible parts when
 * the commit is published. */
#include <needle/commit.h>

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "catalog/commit_id.h"
#include "catalog/view.h"
#include "column/arrow.h"
#include "lake/state/pin.h"
#include "lake/write/computed_columns.h"
#include "lake/write/conform.h"
#include "lake/write/idempotency.h"
#include "lake/write/staging.h"
#include "lake/write/view_check.h"

enum { DEFAULT_MEMORY_BYTES = 256 << 20 };

struct needle_commit {
    needle_commit_options options;
    needle__control control;
    needle__pinned pinned; /* with no parts */
    needle__arena arena;
    const needle__table_def *guarded; /* the table, with the tests of its views */
    char *id;
    needle__idempotency idempotency;
    needle__staging *staging;
    needle__column batch;
    needle__input_rules rules;
    needle__computed_columns computed_columns;
    uint64_t rows;
    int64_t *removed;
    size_t removed_count, removed_capacity;
    bool named; /* the catalog may name the staged parts, so they must stay */
    needle_error failure;
};

static needle_status set_up(needle_commit *c, needle_lake *lake, const char *table, needle_error *err)
{
    needle_commit_options *o = &c->options;
    char random_id[NEEDLE__COMMIT_ID_SIZE];
    NEEDLE__TRY(needle__flags_check(o->flags, NEEDLE_COMMIT_EXCLUSIVE, err));
    NEEDLE__TRY(needle__control_init(&c->control, o->hooks, 0, err));
    needle__lake_invalidate(lake);
    NEEDLE__TRY(needle__lake_pin(lake, table, 0, &(needle__part_filter){.no_parts = true}, &c->pinned,
                                 &c->control, err));
    NEEDLE__TRY(needle__view_refuse_writes(c->pinned.table, err));
    NEEDLE__TRY(needle__view_check_extend(lake, c->pinned.table, &c->arena, &c->guarded, &c->control, err));
    c->rules = needle__input_rules_of_table(c->rules, c->pinned.table);
    NEEDLE__TRY(needle__epoch_parse(o->epoch_unit, &c->rules.epoch_unit, err));
    if (o->base > c->pinned.seq)
        return needle__fail(err, NEEDLE_EINVAL, "the base %" PRIu64 " is past the last commit, %" PRIu64,
                            o->base, c->pinned.seq);
    NEEDLE__TRY(o->id ? needle__idempotency_open(lake->catalog, c->pinned.table, o->id, o->id,
                                                 &c->idempotency, &c->control, err)
                      : needle__commit_id_make(random_id, err));
    c->id = needle__strdup(o->id ? o->id : random_id);
    return c->id ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle_commit_open(needle_lake *lake, const char *table, const needle_commit_options *opts,
                                 needle_commit **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!lake || !table)
        return needle__fail(err, NEEDLE_EINVAL, "%s", lake ? "no table was named" : "the lake is NULL");
    needle_commit *c = needle__calloc(1, sizeof *c);
    if (!c)
        return needle__no_memory(err);
    needle_status st = NEEDLE__OPTIONS(&c->options, opts, err);
    if (st == NEEDLE_OK)
        st = set_up(c, lake, table, err);
    if (st == NEEDLE_OK)
        *out = c;
    else
        needle_commit_close(c);
    return st;
}

/* Each step reports to the commit's own error, which then fails every later call. */
static needle_status outcome(const needle_commit *c, needle_error *err)
{
    if (!c)
        return needle__fail(err, NEEDLE_EINVAL, "the commit is NULL");
    if (err && c->failure.status != NEEDLE_OK)
        *err = c->failure;
    return c->failure.status;
}

static needle_status stage(needle_commit *c, const needle__batches *rows, needle_error *err)
{
    const needle__table_def *table = c->pinned.table;
    NEEDLE__TRY(needle__conform_check(table, &c->rules, rows->schema, err));
    if (!c->staging) {
        needle__part_write_options options = {
            .lake = c->pinned.lake,
            .table = table,
            .memory_bytes = c->options.memory_bytes ? c->options.memory_bytes : DEFAULT_MEMORY_BYTES,
            .threads = c->options.threads,
            .control = &c->control};
        NEEDLE__TRY(needle__column_init(&c->batch, &table->stored, err));
        NEEDLE__TRY(needle__staging_open(&options, &c->staging, err));
    }
    for (uint64_t before = 0;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__control_check(&c->control, err));
        NEEDLE__TRY(rows->next(rows->self, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        NEEDLE__TRY(needle__conform(table, &c->rules, batch, before, &c->batch, err));
        size_t row = 0;
        needle_status st = needle__computed_columns_fill_batch(&c->computed_columns, c->guarded,
                                                               &c->guarded->schema, &c->batch, &row, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "row %" PRIu64, before + row + 1);
        before += batch->length;
        c->rows += batch->length;
        needle__idempotency_add(&c->idempotency, &c->batch);
        if (!c->idempotency.landed.seq)
            NEEDLE__TRY(needle__staging_add(c->staging, &c->batch, err));
    }
}

needle_status needle_commit_add(needle_commit *c, struct ArrowArrayStream *rows, needle_error *err)
{
    if (outcome(c, err) != NEEDLE_OK || needle__idempotency_is_unverifiable(&c->idempotency)) {
        if (rows && rows->release)
            rows->release(rows);
        return outcome(c, err);
    }
    needle__batches batches;
    needle_status st = needle__arrow_import_stream(rows, &batches, &c->failure);
    if (st == NEEDLE_OK) {
        st = stage(c, &batches, &c->failure);
        batches.close(batches.self);
    }
    c->failure.status = st;
    return outcome(c, err);
}

needle_status needle_commit_remove(needle_commit *c, const int64_t *parts, size_t count, needle_error *err)
{
    NEEDLE__TRY(outcome(c, err));
    if (count > 0 && !parts)
        needle__error_set(&c->failure, NEEDLE_EINVAL, "the list of parts is NULL");
    else if (!NEEDLE__GROW(c->removed, c->removed_capacity, c->removed_count + count))
        needle__error_set(&c->failure, NEEDLE_ENOMEM, "out of memory");
    for (size_t i = 0; parts && c->failure.status == NEEDLE_OK && i < count; i++)
        c->removed[c->removed_count++] = parts[i];
    return outcome(c, err);
}

static int compare_ids(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static size_t sort_distinct(int64_t *ids, size_t count)
{
    size_t kept = 0;
    if (count > 0)
        qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || ids[kept - 1] != ids[i])
            ids[kept++] = ids[i];
    }
    return kept;
}

static needle_status publish(needle_commit *c, needle__buf *json, needle_error *err)
{
    enum { REPORT_BYTES = 4096 }; /* taken first, so that nothing can fail once the commit has landed */
    needle__commit_result result = {c->idempotency.landed.seq, true};
    needle__commit commit = {.id = c->id,
                             .kind = "user",
                             .table_id = c->pinned.table->id,
                             .base_seq = c->options.base ? c->options.base : c->pinned.seq,
                             .exclusive = c->options.flags & NEEDLE_COMMIT_EXCLUSIVE,
                             /* With no base, its rows may have been read before an erasure. */
                             .unmasked_only = !c->options.base && c->rows > 0,
                             .removed = c->removed,
                             .removed_count = sort_distinct(c->removed, c->removed_count)};
    if (!needle__buf_reserve(json, REPORT_BYTES))
        return needle__no_memory(err);
    NEEDLE__TRY(needle__idempotency_finish(&c->idempotency, &commit, err));
    if (c->staging && !c->idempotency.landed.seq)
        NEEDLE__TRY(needle__staging_finish(c->staging, &commit.added, &commit.added_count, err));
    if (!c->idempotency.landed.seq) {
        needle_status st =
            needle__catalog_commit(c->pinned.lake->catalog, &commit, &result, &c->control, err);
        c->named = st == NEEDLE_OK ? !result.repeated : st == NEEDLE_EUNAVAILABLE;
        needle__lake_invalidate(c->pinned.lake);
        NEEDLE__TRY(st);
    }
    needle__json_open(json, NULL, '{');
    needle__json_uint(json, "seq", result.seq);
    needle__json_text(json, "id", c->id);
    needle__json_bool(json, "repeated", result.repeated);
    needle__json_uint(json, "rows", result.repeated ? 0 : c->rows);
    needle__json_uint(json, "parts_added", result.repeated ? 0 : commit.added_count);
    needle__json_uint(json, "parts_removed", result.repeated ? 0 : commit.removed_count);
    needle__json_close(json, '}');
    return NEEDLE_OK;
}

needle_status needle_commit_publish(needle_commit *c, char **report, needle_error *err)
{
    needle__buf json = {0};
    if (report)
        *report = NULL;
    NEEDLE__TRY(outcome(c, err));
    c->failure.status = publish(c, &json, &c->failure);
    needle_status st = outcome(c, err);
    if (st == NEEDLE_OK)
        needle__error_set(&c->failure, NEEDLE_EINVAL, "the commit has been published");
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    return st;
}

void needle_commit_close(needle_commit *c)
{
    if (!c)
        return;
    needle__staging_close(c->staging, !c->named);
    needle__column_release(&c->batch);
    needle__computed_columns_release(&c->computed_columns);
    needle__arena_release(&c->arena);
    needle__pinned_release(&c->pinned);
    free(c->removed);
    free(c->id);
    free(c);
}
