/* Reads and applies equality delete files. Both the delete files and the data are read as the newest types
 * of their columns, dropped columns included. Values are compared as in Iceberg's Java library: null
 * equals null, NaN equals NaN, and -0.0 differs from 0.0. Because of that last rule, index keys cannot be
 * used here. */
#include <math.h>

#include "base/memory.h"
#include "column/cast.h"
#include "parquet/scan.h"
#include "source/formats/roaring/roaring.h"
#include "source/iceberg/delete_files.h"

/* Reads the equality columns of one file. */
typedef struct {
    needle__arena arena;
    needle__scan *scan;
    /* A child for each column: the column itself, or the structs around it with all else left out. */
    needle__field wanted;
    needle__column batch;
    needle__buf key;
} reader;

/* Only top-level ids count, as when the file is indexed. */
static bool has_ids(const needle__field *root)
{
    for (size_t i = 0; i < root->child_count; i++) {
        if (root->children[i].has_id)
            return true;
    }
    return false;
}

/* Equality columns lie inside structs only, so lists and maps need no ids. */
static void map_names(needle__field *parent, const needle__field *mapping)
{
    for (size_t i = 0; parent->type == NEEDLE__STRUCT && i < parent->child_count; i++) {
        needle__field *child = &parent->children[i];
        ptrdiff_t at = needle__field_find(mapping, child->name);
        if (at >= 0) {
            child->id = mapping->children[at].id;
            child->has_id = mapping->children[at].has_id;
            map_names(child, &mapping->children[at]);
        }
    }
}

static needle__field *leaf_of(needle__field *field)
{
    while (field->child_count > 0)
        field = field->children;
    return field;
}

static needle_status want_column(reader *r, const needle__ice_metadata *table, int32_t id, needle__field *out,
                                 needle_error *err)
{
    needle__path path;
    const needle__field *field = needle__ice_metadata_field(table, id, &path);
    if (!field)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "no schema of the table has equality column %d any more; run rewrite_data_files",
                            id);
    if (needle__field_is_nested(path.field))
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the equality column \"%s\" is nested; run rewrite_data_files", path.field->name);
    for (size_t level = 0;; level++) {
        field = &field->children[path.steps[level]];
        *out = *field;
        if (level + 1 == path.depth)
            return NEEDLE_OK;
        out->child_count = 1;
        out = out->children = needle__arena_alloc(&r->arena, 1, sizeof *out);
        if (!out)
            return needle__no_memory(err);
    }
}

static bool stores(const needle__field *parent, const needle__field *wanted)
{
    ptrdiff_t at = needle__field_pair(parent, wanted, NEEDLE__BY_ID);
    return at >= 0 && (wanted->child_count == 0 || stores(&parent->children[at], wanted->children));
}

/* `data` is NULL for a delete file, which must hold every column. */
static needle_status bind_columns(reader *r, const needle__ice_metadata *table, needle__bytes ids,
                                  const needle__source_file *data, needle_error *err)
{
    needle__field *root = &needle__scan_schema(r->scan)->root;
    if (!has_ids(root) && table->name_mapping) {
        map_names(root, table->name_mapping);
        for (size_t i = 0; data && i < data->value_count; i++) { /* these outrank the mapping */
            needle__field partition = {.id = data->values[i].id, .has_id = true};
            ptrdiff_t at = needle__field_pair(root, &partition, NEEDLE__BY_ID);
            if (at >= 0)
                root->children[at].has_id = false;
        }
    }

    size_t count = ids.left / sizeof(int32_t);
    r->wanted = (needle__field){.name = "", .type = NEEDLE__STRUCT, .child_count = count};
    r->wanted.children = needle__arena_alloc(&r->arena, count, sizeof *r->wanted.children);
    if (!r->wanted.children)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        needle__field *column = &r->wanted.children[i];
        NEEDLE__TRY(
            want_column(r, table, (int32_t)needle__load32(ids.next + i * sizeof(int32_t)), column, err));
        needle__field *leaf = leaf_of(column);
        if (!data && !stores(root, column))
            return needle__fail(err, NEEDLE_ECORRUPT, "it lacks the equality column \"%s\" (field id %d)",
                                leaf->name, leaf->id);
        for (size_t j = 0; data && j < data->value_count; j++) {
            if (data->values[j].id == leaf->id)
                leaf->absent = data->values[j].text.data;
        }
    }
    return needle__cast_check(root, &r->wanted, NEEDLE__BY_ID, err);
}

static needle_status reader_open(reader *r, const needle__ice_table *table, const char *uri,
                                 needle__bytes ids, const needle__source_file *data, needle_error *err)
{
    NEEDLE__TRY(needle__scan_open(table->store, uri, NULL, table->control, &r->scan, err));
    needle_status st = bind_columns(r, &table->metadata, ids, data, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s", uri);
    NEEDLE__TRY(needle__scan_select_by_id(r->scan, &r->wanted, err));
    return needle__column_init(&r->batch, &r->wanted, err);
}

static void reader_close(reader *r)
{
    needle__column_release(&r->batch);
    needle__buf_release(&r->key);
    needle__scan_close(r->scan);
    needle__arena_release(&r->arena);
}

/* Leaves the batch empty at the end. */
static needle_status reader_next(reader *r, const char *uri, needle_error *err)
{
    needle__column *stored;
    needle__column_clear(&r->batch);
    do
        NEEDLE__TRY(needle__scan_next(r->scan, &stored, err));
    while (stored && stored->length == 0);
    needle_status st = stored ? needle__cast_append(&r->batch, stored, NEEDLE__BY_ID, err) : NEEDLE_OK;
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", uri);
}

/* The values of one row as bytes, valid until the next call. Check `r->key` for failure. */
static needle__bytes row_key(reader *r, size_t row)
{
    enum { IS_NULL, IS_FALSE, IS_TRUE, IS_NAN, HAS_BYTES };
    r->key.size = 0;
    for (size_t i = 0; i < r->wanted.child_count; i++) {
        const needle__column *column = &r->batch.children[i];
        while (column->field->child_count > 0)
            column = column->children;
        if (needle__column_is_null(column, row)) {
            needle__buf_byte(&r->key, IS_NULL);
        } else if (column->field->type == NEEDLE__BOOL) {
            needle__buf_byte(&r->key, needle__bit(column->data.data, row) ? IS_TRUE : IS_FALSE);
        } else if (column->field->type == NEEDLE__FLOAT && isnan(needle__column_float(column, row))) {
            needle__buf_byte(&r->key, IS_NAN);
        } else {
            needle__bytes value = needle__column_value(column, row);
            needle__buf_byte(&r->key, HAS_BYTES);
            needle__buf_sized(&r->key, value.next, value.left);
        }
    }
    return needle__buf_bytes(&r->key);
}

static needle_status add_batch(reader *r, int64_t sequence, needle__ice_delete_set *into, needle_error *err)
{
    for (size_t row = 0; row < r->batch.length; row++) {
        needle__bytes key = row_key(r, row);
        NEEDLE__TRY(needle__buf_status(&r->key, err));
        needle__hash_pair *known = needle__hash_map_find(&into->map, key);
        if (known)
            known->value = NEEDLE__MAX(known->value, sequence);
        else if (!(key.next = needle__arena_copy(&into->keys, key.next, key.left)) ||
                 !needle__hash_map_add(&into->map, key, sequence))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

needle_status needle__ice_equality_load(const needle__ice_table *table, const needle__ice_entry *deletes,
                                        needle__ice_delete_set *into, needle_error *err)
{
    char *uri;
    reader r = {0};
    NEEDLE__TRY(needle__table_path(deletes->path, &uri, err));
    needle_status st = reader_open(&r, table, uri, deletes->ids, NULL, err);
    if (st == NEEDLE_OK)
        st = needle__ice_check_rows(r.scan, deletes, err);
    while (st == NEEDLE_OK && (st = reader_next(&r, uri, err)) == NEEDLE_OK && r.batch.length > 0)
        st = add_batch(&r, deletes->sequence, into, err);
    reader_close(&r);
    free(uri);
    return st;
}

needle_status needle__ice_equality_apply(const needle__ice_table *table, const needle__ice_delete_set *loaded,
                                         const needle__ice_entry *deletes, const needle__source_file *file,
                                         needle__buf *ranges, needle_error *err)
{
    const needle__ice_entry *data = file->detail;
    reader r = {0};
    uint64_t position = 0;
    needle_status st = reader_open(&r, table, file->uri, deletes->ids, file, err);
    while (st == NEEDLE_OK && (st = reader_next(&r, file->uri, err)) == NEEDLE_OK && r.batch.length > 0) {
        for (size_t row = 0; row < r.batch.length; row++, position++) {
            const needle__hash_pair *match = needle__hash_map_find(&loaded->map, row_key(&r, row));
            if (match && match->value > data->sequence)
                needle__row_ranges_append(ranges, position, 1);
        }
        st = needle__buf_status(&r.key, err);
    }
    reader_close(&r);
    return st;
}
