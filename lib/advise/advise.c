/* Implements <needle/advise.h>. A survey of the lake tells how many files, partitions and rows a lookup
 * reads. A miniature tells what reading one file would cost after each change, and the two are multiplied. */
#include <math.h>

#include "advise/commands.h"
#include "advise/costs.h"
#include "advise/miniature.h"
#include "advise/values.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "index/read/snapshot.h"
#include "query/dimension.h"
#include "store/request_cost.h"

typedef struct {
    needle__arena arena;
    needle_advise_options prices;
    needle__workload workload;
    needle__survey_result survey;       /* of the lake as it is */
    bool *needed;                       /* for each column of the table, whether a lookup reads it */
    const needle__dimension *dimension; /* NULL if lookups are by the key */
    needle_index_spec spec;             /* of the prepared lake */
    needle__miniature miniature;
    needle__choice choices[NEEDLE__CHOICE_COUNT];
} advice;

/* Takes the caller's keys at even steps, because a long list may be sorted. */
static needle_status take_keys(advice *a, const needle_text *keys, size_t key_count, needle_error *err)
{
    NEEDLE__REQUIRE(keys, err);
    size_t count = NEEDLE__MIN(key_count, NEEDLE__SURVEY_KEYS);
    needle_text *taken = needle__arena_alloc(&a->arena, count, sizeof *taken);
    if (!taken)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++)
        taken[i] = keys[i * key_count / count];
    a->workload.keys = taken;
    a->workload.key_count = count;
    return NEEDLE_OK;
}

static needle_status load_workload(advice *a, needle_index *index, const needle_text *keys, size_t key_count,
                                   const needle_query_options *query, needle_error *err)
{
    static const needle_text no_key;
    needle__workload *w = &a->workload;
    needle_query_options *o = &w->options;
    NEEDLE__TRY(NEEDLE__OPTIONS(o, query, err));
    o->struct_size = sizeof *o;
    o->flags &= ~(uint64_t)NEEDLE_QUERY_RESULT_LIST;
    if (o->scope || o->flags & NEEDLE_QUERY_HIDE_PATHS)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "advice names files, which this caller may not see");
    if (o->after || o->untils)
        return needle__fail(err, NEEDLE_EINVAL,
                            "advice is for any key, so it takes no cursor and no bounds by key");
    if (o->range_start || o->range_end) {
        if (key_count > 0)
            return needle__fail(err, NEEDLE_EINVAL, "a range takes no key");
        keys = &no_key;
        key_count = 1;
    }
    if (key_count > 0)
        return take_keys(a, keys, key_count, err);
    if (o->flags & NEEDLE_QUERY_PREFIX)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the cost of a prefix depends on its length, so give some typical prefixes as keys");
    NEEDLE__TRY(needle__workload_draw(w, index, NEEDLE__SURVEY_KEYS, &a->arena, err));
    if (o->dimension)
        NEEDLE__TRY(needle__workload_draw_values(w, &a->arena, err));
    if (w->key_count == 0)
        return needle__fail(err, NEEDLE_ENOTFOUND, "found no keys to look up in the index %s; give some",
                            w->snapshot->index_root->root);
    return NEEDLE_OK;
}

static needle_status find_needed_columns(advice *a, needle_error *err)
{
    needle_query *q;
    a->needed =
        needle__arena_alloc(&a->arena, a->workload.snapshot->table.schema->child_count, sizeof *a->needed);
    if (!a->needed)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__workload_start(&a->workload, 0, &q, err));
    for (size_t i = 0; i < q->shape.work.child_count; i++)
        a->needed[q->shape.columns[i]] = true;
    needle_status st = needle__query_find_dimension(q, 0, &a->dimension, err);
    needle_query_close(q);
    return st;
}

/* The bytes that the needed columns of a row take in memory. */
static double needed_row_bytes(const advice *a)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < a->workload.snapshot->table.schema->child_count; i++)
        bytes += a->needed[i] ? a->miniature.column_bytes[i] : 0;
    return (double)bytes / (double)a->miniature.rows;
}

static double lake_rows(const advice *a)
{
    return (double)a->workload.snapshot->registry.totals.rows;
}

/* Whether one lookup finds many values, as a range or a prefix does. */
static bool is_spread(const advice *a)
{
    const needle_query_options *o = &a->workload.options;
    return o->range_start || o->range_end || o->flags & NEEDLE_QUERY_PREFIX;
}

/* A key with more rows than a row group holds costs what its rows take, and not what a group does. `share` is
 * the part of a stored row that a lookup fetches. */
static void forecast(const advice *a, const needle__trial *trial, double files, double share,
                     needle__choice *out)
{
    double own_bytes = a->survey.mean.rows * trial->row_bytes;
    if (is_spread(a)) /* it starts anywhere in a group, and reads on over the other columns of later ones */
        out->bytes = files * trial->bytes + own_bytes;
    else
        out->bytes = fmax(files * trial->bytes, own_bytes * share);
    out->requests = fmax(files * trial->requests, out->bytes / NEEDLE__LARGEST_JOINED_READ);
    out->storage_bytes = lake_rows(a) * trial->row_bytes;
}

static needle_status forecast_prepared(advice *a, needle_error *err)
{
    const needle__snapshot *snapshot = a->workload.snapshot;
    needle__choice *choice = &a->choices[NEEDLE__CHOICE_PREPARED];
    needle__trial trial;
    if (a->miniature.stand_in)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "prepare sorts by columns, and not by a list, JSON or an expression");
    if (!snapshot->registry.table_id)
        NEEDLE__TRY(needle__command_prepare(snapshot, &a->spec, &choice->command, err));
    else if (a->dimension)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "a table is sorted in place, and so only by its index's key");
    else
        NEEDLE__TRY(needle__command_optimize(snapshot, &a->spec, &choice->command, err));
    NEEDLE__TRY(needle__miniature_try_prepared(&a->miniature, &trial, err));
    uint64_t all_bytes = 1;
    for (size_t i = 0; i < snapshot->table.schema->child_count; i++)
        all_bytes += a->miniature.column_bytes[i];
    forecast(a, &trial, a->survey.mean.partitions,
             needed_row_bytes(a) * (double)a->miniature.rows / (double)all_bytes, choice);
    return NEEDLE_OK;
}

static double included_bytes(const needle__snapshot *snapshot)
{
    const needle__registry *registry = &snapshot->registry;
    uint64_t bytes = 0;
    for (size_t i = 0; i < registry->fragment_count; i++) {
        for (size_t k = 0; k < registry->fragments[i].included_count; k++)
            bytes += registry->fragments[i].included[k].size;
    }
    return (double)bytes;
}

static needle_status forecast_included(advice *a, needle_error *err)
{
    const needle__snapshot *snapshot = a->workload.snapshot;
    const needle__field *schema = snapshot->table.schema;
    needle__choice *choice = &a->choices[NEEDLE__CHOICE_INCLUDED];
    if (a->dimension || is_spread(a))
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "included columns serve only lookups by the whole key");
    if (snapshot->is_included && a->survey.mean.lake_units == 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "the index includes these columns already");
    const char **columns = needle__arena_alloc(&a->arena, schema->child_count, sizeof *columns);
    if (!columns)
        return needle__no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < schema->child_count; i++) { /* a new list replaces the stored one */
        if (a->needed[i] || (snapshot->is_included && snapshot->is_included[i]))
            columns[count++] = schema->children[i].name;
    }
    needle__trial trial;
    NEEDLE__TRY(needle__command_include(snapshot, columns, count, &choice->command, err));
    NEEDLE__TRY(needle__miniature_try_included(&a->miniature, columns, count, &trial, err));
    forecast(a, &trial, a->survey.mean.found, 1, choice);
    choice->storage_bytes = fmax(0, choice->storage_bytes - included_bytes(snapshot));
    return NEEDLE_OK;
}

/* The copy has only the needed columns, with no overhead, and a lookup reads only the rows that it returns.
 */
static void forecast_key_value(advice *a)
{
    needle__choice *choice = &a->choices[NEEDLE__CHOICE_KEY_VALUE];
    choice->bytes = a->survey.mean.rows * needed_row_bytes(a);
    for (size_t i = 0; i < a->survey.keys; i++)
        choice->requests +=
            fmax(1, ceil(a->survey.rows[i] * needed_row_bytes(a) / NEEDLE__KEY_VALUE_READ_BYTES));
    choice->requests /= (double)a->survey.keys;
    choice->storage_bytes = lake_rows(a) * needed_row_bytes(a);
}

/* A choice that cannot be made for this lake or this query is no failure of the advice. */
static needle_status rule_out(advice *a, needle__choice_kind kind, needle_status st, const needle_error *why,
                              needle_error *err)
{
    if (st == NEEDLE_OK)
        return st;
    if (st != NEEDLE_EINVAL && st != NEEDLE_EUNSUPPORTED)
        return needle__fail(err, st, "%s", why->message);
    a->choices[kind].unavailable = needle__arena_text(&a->arena, why->message);
    return a->choices[kind].unavailable ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status open_miniature(advice *a, needle_error *err)
{
    const needle_index_spec *stored = &a->workload.snapshot->registry.settings.spec;
    const needle_query_options *o = &a->workload.options;
    const needle__dimension *dimension = a->dimension;
    a->spec = (needle_index_spec){.struct_size = sizeof a->spec,
                                  .key_columns = dimension ? &dimension->name : stored->key_columns,
                                  .key_column_count = dimension ? 1 : stored->key_column_count,
                                  .time_column = stored->time_column,
                                  .epoch_unit = stored->epoch_unit};
    if (o->flags & NEEDLE_QUERY_COVERING_ONLY)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "the index alone answers these lookups");
    const needle__table *table = &a->workload.snapshot->table;
    bool derived =
        dimension ? !needle__key_source_is_column(dimension->source, table->schema) : table->key_is_derived;
    if (!dimension && !derived) /* a table may have renamed its columns */
        a->spec.key_columns = table->key_names;
    if (stored->time_column && table->time && table->time->depth == 1)
        a->spec.time_column = table->time->field->name;
    NEEDLE__TRY(
        needle__miniature_open(&a->miniature, &a->workload, &a->spec, derived, a->prices.temp_dir, err));
    if (a->miniature.rows == 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "none of the keys has any rows");
    return NEEDLE_OK;
}

static needle_status compare_choices(advice *a, needle_error *err)
{
    NEEDLE__TRY(find_needed_columns(a, err));
    NEEDLE__TRY(needle__survey(&a->workload, &a->survey, err));
    needle__choice *as_is = &a->choices[NEEDLE__CHOICE_AS_IS];
    as_is->requests = a->survey.mean.requests;
    as_is->bytes = a->survey.mean.bytes;
    needle__command_query(&a->workload, &as_is->command);

    needle_error why;
    needle_status st = open_miniature(a, &why);
    for (needle__choice_kind kind = NEEDLE__CHOICE_INCLUDED; kind < NEEDLE__CHOICE_COUNT; kind++)
        NEEDLE__TRY(rule_out(a, kind, st, &why, err));
    if (st != NEEDLE_OK)
        return NEEDLE_OK;
    forecast_key_value(a);
    NEEDLE__TRY(rule_out(a, NEEDLE__CHOICE_PREPARED, forecast_prepared(a, &why), &why, err));
    return rule_out(a, NEEDLE__CHOICE_INCLUDED, forecast_included(a, &why), &why, err);
}

static void write_notes(const advice *a, needle__buf *out)
{
    const needle__snapshot *snapshot = a->workload.snapshot;
    bool prepared = !a->choices[NEEDLE__CHOICE_PREPARED].unavailable;
    needle__json_open(out, "notes", '[');
    if (prepared && snapshot->registry.table_id)
        needle__json_text(out, NULL,
                          "The prepared choice rewrites the table's files in place. Its extra storage lasts "
                          "until you expire the older snapshots.");
    else if (prepared &&
             needle__object_section(&snapshot->state.object, NEEDLE__SECTION_FORGOTTEN, 0).count > 0)
        needle__json_text(
            out, NULL,
            "This index has forgotten some keys. The prepared lake gets a new index, in which you "
            "must forget them again.");
    if (prepared && a->dimension && !is_spread(a))
        needle__json_text(out, NULL, "In the prepared lake the dimension is the key, so look it up as one.");
    if (a->survey.remote_lake && !snapshot->state.object.remote)
        needle__json_text(
            out, NULL,
            "The forecast is for an index on the store. While this index stays on a local disk, "
            "its included columns take no request at all.");
    needle__json_close(out, ']');
}

static needle_status write_report(advice *a, char **report, needle_error *err)
{
    needle__buf out = {0};
    needle__json_open(&out, NULL, '{');
    needle__json_uint(&out, "keys", a->survey.keys);
    needle__costs_number(&out, "rows", a->survey.mean.rows, 1);
    needle__costs_report(a->choices, &a->prices, &out);
    write_notes(a, &out);
    needle__json_close(&out, '}');
    return needle__buf_finish(&out, report, err);
}

needle_status needle_index_advise(needle_index *index, const needle_text *keys, size_t key_count,
                                  const needle_query_options *query, const needle_advise_options *opts,
                                  char **report, needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(index, err);
    advice a = {.workload.snapshot = needle__snapshot_acquire(index)};
    needle_status st = needle__prices_load(opts, &a.prices, err);
    if (st == NEEDLE_OK)
        st = load_workload(&a, index, keys, key_count, query, err);
    if (st == NEEDLE_OK)
        st = compare_choices(&a, err);
    st = needle__snapshot_confirm(a.workload.snapshot, st, err);
    if (st == NEEDLE_OK)
        st = write_report(&a, report, err);
    for (size_t i = 0; i < NEEDLE__CHOICE_COUNT; i++)
        needle__buf_release(&a.choices[i].command);
    needle__miniature_close(&a.miniature);
    needle__snapshot_release(a.workload.snapshot);
    needle__arena_release(&a.arena);
    return st;
}
