#include "index/build/file_indexer.h"

#include <inttypes.h>

#include "base/memory.h"
#include "column/cast.h"
#include "column/key.h"
#include "index/build/column_binding.h"
#include "index/build/row_indexer.h"
#include "index/format/included_columns.h"
#include "parquet/metadata/pandas.h"
#include "parquet/scan.h"
#include "store/uri.h"

/* The scan names the file in its own errors; this is for the others. */
static needle_status in_file(needle_status st, const char *uri, needle_error *err)
{
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", needle__uri_show(uri).text);
}

static needle_status find_columns(needle__scan *scan, const needle__indexing_rules *rules,
                                  const needle__source_file *file, size_t *columns, size_t *count,
                                  needle_error *err)
{
    const needle__settings *settings = rules->settings;
    *count = 0;
    if (!rules->table && needle__scan_rows(scan) == 0)
        return NEEDLE_OK;
    needle_status st = needle__binding_select(rules, &needle__scan_schema(scan)->root, file->values,
                                              file->value_count, columns, count, err);
    for (size_t i = 0; st == NEEDLE_EINVAL && !rules->table && i < settings->spec.key_column_count; i++)
        NEEDLE__TRY(needle__pandas_check(needle__scan_footer(scan), settings->columns[i].name, err));
    return st;
}

static needle_status select_columns(needle__scan *scan, const needle__indexing_rules *rules,
                                    const needle__source_file *file, bool map, needle_error *err)
{
    size_t columns[NEEDLE__MAX_BOUND_COLUMNS], count;
    NEEDLE__TRY(in_file(find_columns(scan, rules, file, columns, &count, err), file->uri, err));
    return needle__scan_select(scan, columns, count, map, err);
}

static needle_status check_listing(const needle__scan *scan, const needle__source_file *file,
                                   needle_error *err)
{
    uint64_t size = needle__scan_identity(scan)->size, rows = needle__scan_rows(scan);
    if (size != file->identity.size)
        return needle__fail(err, NEEDLE_ESTALE, "it has %" PRIu64 " bytes, but was listed with %" PRIu64,
                            size, file->identity.size);
    if (file->rows > 0 && rows != file->rows)
        return needle__fail(err, NEEDLE_ECORRUPT, "it has %" PRIu64 " rows, but was listed with %" PRIu64,
                            rows, file->rows);
    return NEEDLE_OK;
}

static needle_status bind_to_table(needle__scan *scan, const needle__indexing_rules *rules,
                                   const needle__source_file *file, bool *assigned, needle_error *err)
{
    bool remade;
    NEEDLE__TRY(needle__binding_assign_ids(rules->name_mapping, &needle__scan_schema(scan)->root, file,
                                           assigned, err));
    NEEDLE__TRY(needle__scan_expect_variants(scan, rules->table, &remade, err));
    needle__field *root = &needle__scan_schema(scan)->root;
    if (remade)
        NEEDLE__TRY(needle__binding_assign_ids(rules->name_mapping, root, file, assigned, err));
    return needle__cast_check(root, rules->table, NEEDLE__BY_ID, err);
}

static needle_status index_rows(needle__scan *scan, needle__row_indexer *indexer, const char *uri,
                                needle__buf *map, needle_error *err)
{
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__scan_next(scan, &batch, err));
        if (!batch)
            break;
        NEEDLE__TRY(in_file(needle__row_indexer_add(indexer, batch, err), uri, err));
    }
    NEEDLE__TRY(needle__scan_map(scan, map, err));
    needle__mapped_file file = {uri, *needle__scan_identity(scan), needle__scan_rows(scan),
                                needle__scan_schema(scan), needle__buf_bytes(map)};
    return in_file(needle__row_indexer_finish(indexer, &file, err), uri, err);
}

needle_status needle__file_indexer_scan(needle__builder *builder, uint64_t number, needle_store *store,
                                        const needle__source_file *file, needle__row_ranges deleted,
                                        needle_error *err)
{
    const needle__indexing_rules *rules = needle__builder_rules(builder);
    needle__scan *scan;
    needle__row_indexer *indexer = NULL;
    needle__buf map = {0};
    bool assigned = false;
    NEEDLE__TRY(needle__scan_open(store, file->uri, file->has_identity ? &file->identity : NULL,
                                  &needle__builder_job(builder)->control, &scan, err));
    needle_status st = check_listing(scan, file, err);
    if (st == NEEDLE_OK && rules->table)
        st = bind_to_table(scan, rules, file, &assigned, err);
    st = in_file(st, file->uri, err);
    if (st == NEEDLE_OK)
        st = select_columns(scan, rules, file, true, err);
    if (st == NEEDLE_OK)
        st = in_file(needle__row_indexer_open(builder, number, needle__scan_selection(scan), file->values,
                                              file->value_count, deleted,
                                              assigned ? NEEDLE__FILE_MAPPED_IDS : 0, &indexer, err),
                     file->uri, err);
    if (st == NEEDLE_OK)
        st = index_rows(scan, indexer, file->uri, &map, err);
    needle__buf_release(&map);
    needle__row_indexer_close(indexer);
    needle__scan_close(scan);
    return st;
}

/* The index does not keep a table's name mapping, but it keeps the ids that it gave. */
static void copy_ids(const needle__field *from, needle__field *to)
{
    for (size_t i = 0; i < from->child_count && i < to->child_count; i++) {
        to->children[i].id = from->children[i].id;
        to->children[i].has_id = from->children[i].has_id;
        copy_ids(&from->children[i], &to->children[i]);
    }
}

typedef struct {
    needle__scan *scan;
    needle__binding binding;
    needle__key_fn visit;
    needle__batch_fn take; /* NULL unless the included columns are read too */
    void *context;
    const needle__forgotten *forgotten; /* NULL, or keys whose rows are not to be visited under other keys */
} key_reader;

static needle_status visit_keys(key_reader *r, needle_error *err)
{
    bool stop = false;
    needle__column *batch;
    for (uint64_t base = 0; !stop; base += batch->length) {
        NEEDLE__TRY(needle__scan_next(r->scan, &batch, err));
        if (!batch)
            break;
        NEEDLE__TRY(needle__binding_load(&r->binding, batch, err));
        const uint8_t *hidden = NULL;
        if (r->forgotten)
            NEEDLE__TRY(needle__binding_find_hidden(&r->binding, r->forgotten, batch->length, &hidden, err));
        NEEDLE__TRY(needle__binding_visit_keys(&r->binding, hidden, base, r->visit, r->context, &stop, err));
        if (r->take)
            NEEDLE__TRY(r->take(r->context, batch, err));
    }
    return NEEDLE_OK;
}

/* Selects the columns that `keys_only` reads, and those that `rules` include. */
static needle_status select_included(needle__scan *scan, const needle__indexing_rules *rules,
                                     const needle__indexing_rules *keys_only, const needle__source_file *file,
                                     needle_error *err)
{
    size_t keys[NEEDLE__MAX_BOUND_COLUMNS], key_count, count = 0;
    NEEDLE__TRY(in_file(find_columns(scan, keys_only, file, keys, &key_count, err), file->uri, err));
    const needle__field *root = &needle__scan_schema(scan)->root;
    size_t *columns = needle__calloc(root->child_count, sizeof *columns);
    if (!columns)
        return needle__no_memory(err);
    for (size_t i = 0, next_key = 0; i < root->child_count; i++) {
        bool is_key = next_key < key_count && keys[next_key] == i;
        next_key += is_key;
        if (is_key ||
            needle__inclusion_has((needle__inclusion){rules->settings, rules->table}, &root->children[i]))
            columns[count++] = i;
    }
    needle_status st = needle__scan_select(scan, columns, count, false, err);
    free(columns);
    return st;
}

static needle_status read_keys(key_reader *r, const needle__indexing_rules *rules,
                               const needle__source_file *file, needle_error *err)
{
    needle__settings settings = *rules->settings;
    settings.column_count = settings.spec.key_column_count;
    needle__indexing_rules keys_only = {
        .settings = &settings, .table = rules->table, .folders = rules->folders};
    needle_status st = r->take ? select_included(r->scan, rules, &keys_only, file, err)
                               : select_columns(r->scan, &keys_only, file, false, err);
    if (st == NEEDLE_OK)
        st = in_file(needle__binding_open(&r->binding, &keys_only, needle__scan_selection(r->scan),
                                          file->values, file->value_count, err),
                     file->uri, err);
    if (st == NEEDLE_OK)
        st = visit_keys(r, err);
    needle__binding_close(&r->binding);
    return st;
}

static needle_status read_indexed(key_reader r, const needle__indexing_rules *rules, needle_store *store,
                                  needle__fragment *fragment, uint64_t number, const needle__control *control,
                                  needle_error *err)
{
    needle__file_entry entry;
    const needle__schema *schema;
    NEEDLE__TRY(needle__fragment_file(fragment, number, &entry, control, err));
    NEEDLE__TRY(needle__fragment_schema(fragment, entry.record->schema, &schema, control, err));
    needle__identity indexed;
    needle__fragment_file_identity(&entry, &indexed);
    NEEDLE__TRY(needle__scan_open(store, entry.uri, r.take ? &indexed : NULL, control, &r.scan, err));
    if (entry.record->flags & NEEDLE__FILE_MAPPED_IDS)
        copy_ids(&schema->root, &needle__scan_schema(r.scan)->root);
    /* Release 0.1.0 made its keys without the types that footer entries give. */
    if (rules->settings->exact && needle__identity_equal(&indexed, needle__scan_identity(r.scan)))
        needle__scan_read_as(r.scan, schema);
    needle__arena arena = {0};
    needle__source_file file = {.uri = entry.uri};
    needle_status st =
        needle__fragment_decode_values(&arena, entry.values, &file.values, &file.value_count, err);
    if (st == NEEDLE_OK)
        st = read_keys(&r, rules, &file, err);
    needle__arena_release(&arena);
    needle__scan_close(r.scan);
    return st;
}

needle_status needle__file_indexer_keys(const needle__indexing_rules *rules, needle_store *store,
                                        needle__fragment *fragment, uint64_t number, needle__key_fn visit,
                                        void *context, const needle__control *control, needle_error *err)
{
    key_reader r = {.visit = visit, .context = context};
    return read_indexed(r, rules, store, fragment, number, control, err);
}

needle_status needle__file_indexer_included(const needle__indexing_rules *rules, needle_store *store,
                                            needle__fragment *fragment, uint64_t number, needle__key_fn visit,
                                            needle__batch_fn take, void *context,
                                            const needle__control *control, needle_error *err)
{
    key_reader r = {.visit = visit, .take = take, .context = context, .forgotten = &rules->forgotten};
    return read_indexed(r, rules, store, fragment, number, control, err);
}

needle_status needle__file_indexer_new_keys(const needle__indexing_rules *rules, needle_store *store,
                                            const needle__source_file *file, needle__key_fn visit,
                                            void *context, const needle__control *control, needle_error *err)
{
    key_reader r = {.visit = visit, .context = context};
    NEEDLE__TRY(needle__scan_open(store, file->uri, &file->identity, control, &r.scan, err));
    needle_status st = read_keys(&r, rules, file, err);
    needle__scan_close(r.scan);
    return st;
}
