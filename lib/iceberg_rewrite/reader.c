#include "iceberg_rewrite/reader.h"

#include <inttypes.h>

#include "base/memory.h"
#include "column/cast.h"
#include "column/key.h"
#include "index/build/column_binding.h"
#include "parquet/mapping/page_copies.h"
#include "store/uri.h"

static needle_status in_file(const needle__ice_reader *r, needle_status st, needle_error *err)
{
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", needle__uri_show(r->uri).text);
}

static needle_status check_file(needle__scan *scan, const needle__source_file *file, needle_error *err)
{
    uint64_t size = needle__scan_identity(scan)->size, rows = needle__scan_rows(scan);
    if (size != file->identity.size || rows != file->rows)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "it has %" PRIu64 " rows in %" PRIu64 " bytes, but its manifest says %" PRIu64
                            " in %" PRIu64,
                            rows, size, file->rows, file->identity.size);
    return NEEDLE_OK;
}

/* Needle converts such values as Spark's own reader does, and Iceberg's readers do not. */
static needle_status check_calendar(const needle__schema *schema, needle_error *err)
{
    for (size_t i = 0; i < schema->leaf_count; i++) {
        if (schema->leaves[i].legacy)
            return needle__fail(err, NEEDLE_EUNSUPPORTED,
                                "column \"%s\" is in Spark's legacy calendar; run rewrite_data_files first",
                                schema->leaves[i].path);
    }
    return NEEDLE_OK;
}

static needle_status use_partition_values(needle__field *schema, const needle__source_file *file,
                                          needle_error *err)
{
    for (size_t i = 0; i < file->value_count; i++) {
        needle_text text = file->values[i].text;
        needle__path path;
        if (!needle__ice_schema_find(schema, file->values[i].id, &path))
            continue;
        if (text.data && strlen(text.data) != text.size)
            return needle__fail(err, NEEDLE_EUNSUPPORTED, "its partition value of \"%s\" holds a NUL",
                                path.field->name);
        needle__field *field = schema;
        for (size_t level = 0; level < path.depth; level++)
            field = &field->children[path.steps[level]];
        field->absent = text.data;
    }
    return NEEDLE_OK;
}

static needle_status bind(needle__ice_reader *r, const needle__ice_table *table,
                          const needle__source_file *file, needle_error *err)
{
    needle__field *root = &needle__scan_schema(r->scan)->root;
    bool assigned;
    NEEDLE__TRY(check_file(r->scan, file, err));
    NEEDLE__TRY(check_calendar(needle__scan_schema(r->scan), err));
    NEEDLE__TRY(needle__binding_assign_ids(table->metadata.name_mapping, root, file, &assigned, err));
    NEEDLE__TRY(use_partition_values(&r->schema, file, err));
    return needle__cast_check(root, &r->schema, NEEDLE__BY_ID, err);
}

needle_status needle__ice_reader_open(needle__ice_reader *r, const needle__ice_table *table,
                                      const needle__source_file *file, const needle__field *schema,
                                      needle_error *err)
{
    r->uri = file->uri;
    if (!needle__field_copy(&r->arena, schema, &r->schema))
        return needle__no_memory(err);
    NEEDLE__TRY(needle__control_check(table->control, err));
    NEEDLE__TRY(needle__scan_open(table->store, file->uri, NULL, table->control, &r->scan, err));
    NEEDLE__TRY(in_file(r, bind(r, table, file, err), err));
    NEEDLE__TRY(needle__scan_select_by_id(r->scan, &r->schema, err));
    return needle__column_init(&r->batch, &r->schema, err);
}

needle_status needle__ice_reader_open_live(needle__ice_reader *r, const needle__ice_base *base,
                                           const needle__ice_input *input, size_t batch_bytes,
                                           needle_error *err)
{
    if (input->source.deletes)
        NEEDLE__TRY(
            needle__ice_deleted_rows(base->deletes, &input->source, &r->deleted, &r->deleted_count, err));
    NEEDLE__TRY(needle__ice_reader_open(r, needle__ice_base_table(base), &input->source, &base->schema, err));
    needle__scan_spare_memory(r->scan, batch_bytes);
    if (base->writer.base.format_version >= 3)
        r->input = input;
    return needle__column_init(&r->live, &r->schema, err);
}

/* Gives each null the value `first` plus `step` for each row before it. */
static void inherit(needle__column *column, int64_t first, int64_t step)
{
    int64_t *values = (int64_t *)(void *)column->data.data;
    for (size_t row = 0; column->null_count > 0 && row < column->length; row++) {
        if (needle__column_is_null(column, row))
            values[row] = (int64_t)((uint64_t)first + (uint64_t)step * row);
    }
    column->null_count = column->validity.size = 0;
}

/* The specification's "Row lineage assignment". A row of a table that has only just been upgraded has no id
 * yet, and gets one from the commit. */
static void inherit_lineage(needle__ice_reader *r)
{
    needle__column *row_id = &r->batch.children[r->schema.child_count - 2];
    if (r->input->first_row_id != NEEDLE__ICE_UNKNOWN)
        inherit(row_id, (int64_t)((uint64_t)r->input->first_row_id + r->position), 1);
    inherit(row_id + 1, r->input->entry->sequence, 0);
}

static needle_status drop_deleted(needle__ice_reader *r, const needle__column **batch, needle_error *err)
{
    size_t next = needle__row_ranges_seek((needle__row_ranges){r->deleted, r->deleted_count}, r->position);
    if (next == r->deleted_count || r->deleted[next].first >= r->position + (*batch)->length)
        return NEEDLE_OK;
    r->rows.size = 0;
    for (uint32_t row = 0; row < (*batch)->length; row++) {
        uint64_t position = r->position + row;
        if (next < r->deleted_count && position >= r->deleted[next].first + r->deleted[next].count)
            next++;
        if (next == r->deleted_count || position < r->deleted[next].first)
            needle__buf_append(&r->rows, &row, sizeof row);
    }
    NEEDLE__TRY(needle__buf_status(&r->rows, err));
    const needle__column *all = *batch;
    *batch = &r->live;
    needle__column_clear(&r->live);
    if (r->rows.size == 0)
        return NEEDLE_OK;
    return needle__column_append_rows(&r->live, all, (const uint32_t *)(void *)r->rows.data,
                                      r->rows.size / sizeof(uint32_t), err);
}

needle_status needle__ice_reader_next(needle__ice_reader *r, const needle__column **batch, needle_error *err)
{
    do {
        needle__column *stored;
        NEEDLE__TRY(needle__scan_next(r->scan, &stored, err));
        *batch = stored;
        if (!stored)
            return NEEDLE_OK;
        if (r->input || !needle__field_same(stored->field, &r->schema, NEEDLE__BY_ID)) {
            needle__column_clear(&r->batch);
            NEEDLE__TRY(in_file(r, needle__cast_append(&r->batch, stored, NEEDLE__BY_ID, err), err));
            *batch = &r->batch;
        }
        if (r->input)
            inherit_lineage(r);
        NEEDLE__TRY(drop_deleted(r, batch, err));
        r->position += stored->length;
    } while ((*batch)->length == 0);
    return NEEDLE_OK;
}

static size_t key_ids(const needle__field *root, const json_t *names, int32_t *ids)
{
    if (json_array_size(names) > NEEDLE__MAX_KEY_PARTS)
        return 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = needle__doc_string(json_array_get(names, i));
        needle__path path;
        needle_error ignored;
        if (!name || needle__field_resolve(root, name, &path, &ignored) != NEEDLE_OK || !path.field->has_id)
            return 0;
        ids[i] = path.field->id;
    }
    return json_array_size(names);
}

needle_status needle__ice_reader_layout(const needle__ice_reader *r, int32_t *ids, size_t *count,
                                        needle_error *err)
{
    const needle__bytes *text = needle__footer_find(needle__scan_footer(r->scan), NEEDLE__LAYOUT_ENTRY);
    json_t *entry = NULL;
    *count = 0;
    if (text)
        NEEDLE__TRY(needle__json_load(text->next, text->left, 0, &entry, NULL, err));
    const char *mode = needle__doc_text(entry, "mode");
    if (mode && strcmp(mode, "row-groups") == 0)
        *count = key_ids(&needle__scan_schema(r->scan)->root, json_object_get(entry, "key_columns"), ids);
    json_decref(entry);
    return NEEDLE_OK;
}

void needle__ice_reader_close(needle__ice_reader *r)
{
    needle__column_release(&r->live);
    needle__column_release(&r->batch);
    needle__buf_release(&r->rows);
    free(r->deleted);
    needle__scan_close(r->scan);
    needle__arena_release(&r->arena);
    *r = (needle__ice_reader){0};
}
