#include "index/read/stats.h"

#include "base/json.h"

static void write_column(const needle__snapshot *s, const char *member, const needle__path *path, bool type,
                         needle__buf *out)
{
    needle__buf text = {0};
    if (type)
        needle__field_describe(path->field, &text);
    else
        needle__key_path_name(s->table.schema, path, NULL, &text);
    needle__json_text(out, member, needle__buf_string(&text));
    out->failed |= text.failed;
    needle__buf_release(&text);
}

static void write_settings(const needle__snapshot *s, needle__buf *out)
{
    const needle__table *table = &s->table;
    needle__json_open(out, "key_columns", '[');
    for (size_t i = 0; i < table->key_count; i++)
        needle__json_text(out, NULL,
                          table->keys[i].depth > 0 ? table->key_names[i] : s->sources[i].definition->text);
    needle__json_close(out, ']');
    needle__json_open(out, "key_types", '[');
    for (size_t i = 0; i < table->key_count; i++)
        write_column(s, NULL, &table->keys[i], true, out);
    needle__json_close(out, ']');
    if (table->time)
        write_column(s, "time_column", table->time, false, out);
    else
        needle__json_text(out, "time_column", NULL);
    needle__json_text(out, "epoch_unit", s->registry.settings.spec.epoch_unit);
    needle__json_text(out, "covering", s->registry.settings.spec.covering);
    needle__json_open(out, "dimensions", '[');
    for (size_t i = 0; i < table->dimension_count; i++) {
        needle__json_open(out, NULL, '{');
        needle__json_text(out, "column", table->dimensions[i].name);
        if (table->dimensions[i].path.depth == 0)
            needle__json_text(out, "definition", table->dimensions[i].source->definition->text);
        needle__json_bool(out, "sorted", table->dimensions[i].sorted);
        write_column(s, "type", &table->dimensions[i].path, true, out);
        needle__json_close(out, '}');
    }
    needle__json_close(out, ']');
    needle__json_open(out, "include", '[');
    for (size_t i = 0; i < table->schema->child_count; i++) {
        if (needle__inclusion_lists(needle__snapshot_inclusion(s), &table->schema->children[i]))
            needle__json_text(out, NULL, table->schema->children[i].name);
    }
    needle__json_close(out, ']');
    needle__field_report(table->schema, out);
}

static uint64_t bytes_of(const needle__ref *refs, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += refs[i].size;
    return bytes;
}

static void write_fragments(const needle__snapshot *s, needle__buf *out)
{
    const needle__registry *registry = &s->registry;
    uint64_t bytes = s->registry_size + registry->state.size, included_bytes = 0;
    needle__json_uint(out, "num_fragments", registry->fragment_count);
    needle__json_open(out, "fragments", '[');
    for (size_t i = 0; i < registry->fragment_count; i++)
        needle__json_text(out, NULL, registry->fragments[i].name);
    needle__json_close(out, ']');
    needle__json_open(out, "fragment_details", '[');
    for (size_t i = 0; i < registry->fragment_count; i++) {
        const needle__fragment_ref *fragment = &registry->fragments[i];
        uint64_t included = bytes_of(fragment->included, fragment->included_count);
        uint64_t own = bytes_of(fragment->objects, fragment->object_count) + included;
        needle__json_open(out, NULL, '{');
        needle__json_text(out, "name", fragment->name);
        needle__json_uint(out, "files", s->fragments[i]->file_count);
        needle__json_uint(out, "objects", fragment->object_count + fragment->included_count);
        needle__json_uint(out, "bytes", own);
        needle__json_close(out, '}');
        bytes += own;
        included_bytes += included;
    }
    needle__json_close(out, ']');
    needle__json_uint(out, "index_bytes", bytes);
    needle__json_uint(out, "included_bytes", included_bytes);
}

/* An index of plain files keeps the JSON items of this list in the memo of its state. */
static needle_status write_skipped_files(const needle__snapshot *snapshot, needle__buf *out,
                                         const needle__control *control, needle_error *err)
{
    needle__bytes list = {0};
    if (!snapshot->registry.table_id)
        NEEDLE__TRY(
            needle__object_read(&snapshot->state.object, NEEDLE__SECTION_MEMO, 0, &list, control, err));
    needle__json_open(out, "skipped_files", '[');
    needle__buf_append(out, list.next, list.left);
    needle__json_close(out, ']');
    return NEEDLE_OK;
}

needle_status needle__snapshot_stats(needle__snapshot *s, uint64_t most_entries, needle__key_reader read_keys,
                                     needle__buf *out, const needle__control *control, needle_error *err)
{
    needle__key_counts counts;
    needle_status st = needle__key_stats_count(s, most_entries, read_keys, &counts, control, err);
    NEEDLE__TRY(needle__snapshot_confirm(s, st, err));
    const needle__registry_totals *totals = &s->registry.totals;
    needle__json_uint(out, "num_keys", counts.keys);
    needle__json_uint(out, "num_entries", counts.entries);
    needle__json_bool(out, "counts_exact", counts.exact);
    needle__json_bool(out, "key_digests", needle__key_stats_has_digests(s));
    needle__json_uint(out, "num_files", totals->files);
    needle__json_uint(out, "files_without_checksums", totals->files_without_checksums);
    needle__json_uint(out, "num_rows", totals->rows);
    needle__json_uint(out, "num_null_keys", totals->null_keys);
    needle__json_uint(out, "num_forgotten_keys",
                      needle__object_section(&s->state.object, NEEDLE__SECTION_FORGOTTEN, 0).count);
    write_fragments(s, out);
    needle__json_uint(out, "lake_bytes", totals->bytes);
    NEEDLE__TRY(write_skipped_files(s, out, control, err));
    needle__json_next(out, "as_of");
    needle__buf_text(out, s->table.as_of);
    write_settings(s, out);
    return NEEDLE_OK;
}

needle_status needle_index_describe(needle_index *index, char **report, needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(index, err);
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    write_settings(snapshot, &json);
    needle__json_close(&json, '}');
    needle__snapshot_release(snapshot);
    return needle__buf_finish(&json, report, err);
}
