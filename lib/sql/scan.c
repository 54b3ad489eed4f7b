#include "sql/scan.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "query/lookup.h"
#include "query/query.h"
#include "query/stages.h"
#include "sql/information.h"
#include "sql/result.h"

enum { BOUND_TEXT = 24 };

typedef struct {
    needle__sql_job *job;
    const needle__sql_table *table;
    needle_lake *lake; /* frozen; NULL for an index */
    needle__arena arena;
    needle__field schema;
    const size_t *columns;
    needle_query_options options;
    char since[BOUND_TEXT], until[BOUND_TEXT];
    needle_text *keys; /* NULL: any */
    size_t key_count;
    bool keys_are_tenants;
    size_t queries_left; /* still to open */
    needle_query *query; /* NULL between them */
    needle__column made; /* rows of information_schema */
} scan;

static needle_status choose_columns(scan *s, const needle__sql_selection *selection, needle_error *err)
{
    size_t count = NEEDLE__MAX(selection->column_count, 1);
    const char **names = needle__arena_alloc(&s->arena, count, sizeof *names);
    s->columns =
        needle__arena_copy(&s->arena, selection->column_count ? selection->columns : &s->table->cheapest,
                           count * sizeof(size_t));
    s->schema = (needle__field){.name = "", .type = NEEDLE__STRUCT, .child_count = count};
    s->schema.children = needle__arena_alloc(&s->arena, count, sizeof *s->schema.children);
    if (!names || !s->columns || !s->schema.children)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        s->schema.children[i] = s->table->schema.children[s->columns[i]];
        names[i] = s->schema.children[i].name;
    }
    s->options.columns = names;
    s->options.column_count = count;
    return NEEDLE_OK;
}

typedef struct {
    needle__bytes key;
    needle_text text;
} spelled_key;

static int compare_keys(const void *left, const void *right)
{
    return needle__bytes_compare(((const spelled_key *)left)->key, ((const spelled_key *)right)->key);
}

/* Gives the canonical form of a key, and the one spelling of it that a namespace may have. */
static needle_status spell_key(scan *s, const needle__field *const *parts, size_t part_count,
                               needle_text text, spelled_key *out, needle_error *err)
{
    needle__buf key = {0}, spelling = {0};
    needle_status st = needle__key_parse(parts, part_count, text, &key, err);
    *out = (spelled_key){{needle__arena_copy(&s->arena, key.data, key.size), key.size}, text};
    if (st == NEEDLE_OK && s->keys_are_tenants) {
        st = needle__key_format(parts, part_count, needle__buf_bytes(&key), &spelling, err);
        out->text = (needle_text){needle__arena_copy(&s->arena, spelling.data, spelling.size), spelling.size};
    }
    if (st == NEEDLE_OK && (key.failed || spelling.failed || !out->key.next || !out->text.data))
        st = needle__no_memory(err);
    needle__buf_release(&key);
    needle__buf_release(&spelling);
    return st;
}

/* A key that is asked for twice would give its rows twice. In a condition, a value of another type equals no
 * key; given to lookup(), it is a mistake. */
static needle_status choose_keys(scan *s, const needle__sql_selection *selection,
                                 const needle__field *const *parts, size_t part_count, needle_error *err)
{
    spelled_key *keys = needle__arena_alloc(&s->arena, selection->key_count, sizeof *keys);
    size_t count = 0;
    s->keys = needle__arena_alloc(&s->arena, selection->key_count, sizeof *s->keys);
    if (!keys || !s->keys)
        return needle__no_memory(err);
    for (size_t i = 0; i < selection->key_count; i++) {
        needle_status st = spell_key(s, parts, part_count, selection->keys[i], &keys[count], err);
        if (st == NEEDLE_OK)
            count++;
        else if (st != NEEDLE_EINVAL || selection->by == NEEDLE__WIRE_LOOK_UP)
            return needle__error_prefix(err, st, "a key of \"%s\"", s->table->name);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_keys(&keys[i - 1], &keys[i]) != 0)
            s->keys[s->key_count++] = keys[i].text;
    }
    s->queries_left = s->keys_are_tenants ? s->key_count : s->key_count > 0;
    return NEEDLE_OK;
}

static needle_status look_up_keys(scan *s, const needle__sql_selection *selection, needle_error *err)
{
    const needle__sql_table *table = s->table;
    if (table->route == NEEDLE__SQL_HITS)
        return needle__fail(err, NEEDLE_EINVAL,
                            "\"%s\" holds one key's rows; lookup() needs an index that has a name",
                            table->name);
    if (table->key_part_count == 0)
        return needle__fail(err, NEEDLE_EINVAL, "table \"%s\" has no column to look a key up in",
                            table->name);
    return choose_keys(s, selection, table->key_parts, table->key_part_count, err);
}

/* The empty text is a value of a packing key, but cannot be named as a namespace. */
static bool has_empty_key(const needle__sql_selection *selection)
{
    for (size_t i = 0; i < selection->key_count; i++) {
        if (selection->keys[i].size == 0)
            return true;
    }
    return false;
}

static needle_status choose_rows(scan *s, const needle__sql_selection *selection, needle_error *err)
{
    const needle__sql_table *table = s->table;
    if (selection->by == NEEDLE__WIRE_LOOK_UP)
        return look_up_keys(s, selection, err);
    if (table->route == NEEDLE__SQL_INDEX && s->job->visible.hits) {
        needle__sql_selection own = {
            .by = NEEDLE__WIRE_LOOK_UP, .keys = &s->job->visible.key, .key_count = 1};
        return look_up_keys(s, &own, err);
    }
    bool prunes = selection->by == NEEDLE__WIRE_PRUNE_KEYS && table->key >= 0;
    if (!prunes && table->route == NEEDLE__SQL_INDEX)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "index \"%s\" can only be read by key: use lookup(), or = or IN on its key column", table->name);
    s->keys_are_tenants = table->route == NEEDLE__SQL_BY_TENANT;
    if (!prunes || (s->keys_are_tenants && has_empty_key(selection)))
        return NEEDLE_OK;
    const needle__field *key = &table->schema.children[table->key];
    return choose_keys(s, selection, &key, 1, err);
}

static const char *spell_bound(int64_t ms, int64_t open_end, char out[BOUND_TEXT])
{
    (void)snprintf(out, BOUND_TEXT, "%+" PRId64, ms);
    return ms == open_end ? NULL : out;
}

static needle_status begin(scan *s, needle__sql_job *job, const needle__sql_selection *selection,
                           needle_error *err)
{
    needle__visible_tables *visible = &job->visible;
    const needle__sql_table *table = selection->table;
    *s = (scan){.job = job, .table = table, .queries_left = 1};
    s->options = (needle_query_options){.struct_size = sizeof s->options,
                                        .hooks = &job->control.hooks,
                                        .scope = table->snapshot ? visible->options->scope : visible->scope,
                                        .table = table->route == NEEDLE__SQL_HITS ? visible->options->table
                                                                                  : table->name};
    if (table->time >= 0) {
        s->options.since = spell_bound(selection->since_ms, INT64_MIN, s->since);
        s->options.until = spell_bound(selection->until_ms, INT64_MAX, s->until);
    }
    if (table->route <= NEEDLE__SQL_BY_TENANT)
        NEEDLE__TRY(needle__visible_tables_freeze(visible, &s->lake, err));
    NEEDLE__TRY(choose_columns(s, selection, err));
    NEEDLE__TRY(choose_rows(s, selection, err));
    if (selection->since_ms > selection->until_ms)
        s->queries_left = 0;
    return NEEDLE_OK;
}

static uint64_t ms_left(const needle__control *control)
{
    uint64_t now = needle__monotonic_ns(), end = control->deadline_ns;
    return end == 0 ? 0 : (end - NEEDLE__MIN(now, end)) / 1000000 + 1;
}

static needle_status open_query(scan *s, needle_error *err)
{
    const needle__sql_table *table = s->table;
    if (table->route == NEEDLE__SQL_HITS)
        return needle__snapshot_lookup(table->snapshot, &s->job->visible.key, 1, &s->options, &s->query, err);
    if (table->route == NEEDLE__SQL_INDEX)
        return needle__snapshot_lookup(table->snapshot, s->keys, s->key_count, &s->options, &s->query, err);
    if (s->keys && !s->keys_are_tenants)
        return needle_lake_lookup(s->lake, s->keys, s->key_count, &s->options, &s->query, err);
    if (s->keys)
        s->options.namespace_id = s->keys[s->key_count - s->queries_left];
    return needle_lake_scan(s->lake, &s->options, &s->query, err);
}

static needle_status open_next(scan *s, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(&s->job->control, err));
    s->options.timeout_ms = ms_left(&s->job->control);
    NEEDLE__TRY(open_query(s, err));
    s->queries_left--;

    /* The table was described before the lake was frozen, and a logical one is kept in the catalog alone. */
    if (!s->lake || needle__field_same(needle__query_batches(s->query).schema, &s->schema, NEEDLE__BY_ID))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECONFLICT, "table \"%s\" was redefined during the query; try again",
                        s->table->name);
}

/* Adds what it has read to the result's totals. Accepts NULL. */
static void close_query(const needle__sql_job *job, needle_query *query)
{
    needle__sql_totals *totals = &job->result->totals;
    for (size_t i = 0; query && i < query->answer_count; i++) {
        const needle__answer *answer = &query->answers[i];
        totals->rows += answer->rows;
        totals->files += answer->files_touched;
        totals->bytes += answer->traffic.bytes;
        totals->requests += answer->traffic.requests;
    }
    if (query) {
        totals->bytes += query->index_traffic.bytes;
        totals->requests += query->index_traffic.requests;
    }
    needle_query_close(query);
}

static needle_status next_made(void *self, needle__column **batch, needle_error *err)
{
    scan *s = self;
    *batch = NULL;
    if (s->queries_left == 0)
        return NEEDLE_OK;
    s->queries_left = 0;
    NEEDLE__TRY(needle__column_init(&s->made, &s->schema, err));
    NEEDLE__TRY(needle__sql_information_rows(&s->job->visible, s->table, s->columns, &s->made, err));
    *batch = s->made.length > 0 ? &s->made : NULL;
    return NEEDLE_OK;
}

static needle_status next_read(void *self, needle__column **batch, needle_error *err)
{
    scan *s = self;
    *batch = NULL;
    while (s->query || s->queries_left > 0) {
        if (!s->query)
            NEEDLE__TRY(open_next(s, err));
        needle__batches rows = needle__query_batches(s->query);
        NEEDLE__TRY(rows.next(rows.self, batch, err));
        if (*batch)
            break;
        close_query(s->job, s->query);
        s->query = NULL;
    }
    return NEEDLE_OK;
}

static void close_scan(void *self)
{
    scan *s = self;
    close_query(s->job, s->query);
    needle__column_release(&s->made);
    needle__arena_release(&s->arena);
    free(s);
}

needle_status needle__sql_scan(needle__sql_job *job, const needle__sql_selection *selection,
                               needle__shared_scan *shared_scan, needle__batches *out, needle_error *err)
{
    bool is_made = selection->table->route >= NEEDLE__SQL_ABOUT_TABLES;
    scan *s = needle__malloc(sizeof *s);
    *out = (needle__batches){0};
    if (!s)
        return needle__no_memory(err);
    needle_status st = begin(s, job, selection, err);
    if (st == NEEDLE_OK && !is_made && s->queries_left == 1) {
        st = open_next(s, err);
        if (st == NEEDLE_OK && s->query->answer_count == 1)
            st = needle__shared_scan_join(s->query, shared_scan, err);
    }
    if (st == NEEDLE_OK)
        *out = (needle__batches){&s->schema, s, is_made ? next_made : next_read, close_scan};
    else
        close_scan(s);
    return st;
}
