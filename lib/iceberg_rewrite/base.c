#include "iceberg_rewrite/base.h"

#include "base/hash.h"
#include "base/memory.h"
#include "iceberg_rewrite/write_schema.h"
#include "source/iceberg/partition.h"

needle_status needle__ice_base_open(needle__ice_base *base, const needle_iceberg_table *table,
                                    needle_store *store, const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__ice_writer_open(&base->writer, table, store, control, err));
    if (needle__ice_property(&base->writer.base, NEEDLE__ICE_PUBLISHED))
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "%s: this is a managed table, as `needle publish` shows it; run `needle erase` "
                            "or `needle compact` on its lake",
                            base->writer.base.catalog.label);
    needle_status st = needle__ice_write_schema(&base->arena, &base->writer.base, &base->schema, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", base->writer.base.catalog.label);
}

void needle__ice_base_close(needle__ice_base *base)
{
    needle__hash_map_release(&base->by_path);
    needle__ice_deletes_close(base->deletes);
    needle__ice_delete_index_release(&base->delete_index);
    needle__ice_live_files_release(&base->files);
    needle__ice_writer_close(&base->writer);
    needle__arena_release(&base->arena);
    *base = (needle__ice_base){0};
}

needle__ice_input *needle__ice_base_find(const needle__ice_base *base, const char *path)
{
    const needle__hash_pair *pair = needle__hash_map_find(&base->by_path, needle__hash_key(path));
    return pair ? &base->inputs[pair->value] : NULL;
}

needle_status needle__ice_describe(needle__arena *arena, const needle__ice_metadata *table,
                                   needle__ice_entry *entry, needle__source_file *out, needle_error *err)
{
    *out = (needle__source_file){.identity.size = entry->size, .rows = entry->rows, .detail = entry};
    needle_status st = needle__table_path_kept(arena, entry->path, &out->uri, err);
    if (st == NEEDLE_OK && entry->content == NEEDLE__ICE_DATA)
        st = needle__ice_partition_values(arena, table, entry->partition, out, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", entry->path);
}

static needle_status add_input(needle__ice_base *base, size_t number, needle_error *err)
{
    needle__ice_input *input = &base->inputs[number];
    input->entry = &base->files.data[number];
    const needle__hash_pair *pair =
        needle__hash_map_add(&base->by_path, needle__hash_key(input->entry->path), (int64_t)number);
    if (!pair)
        return needle__no_memory(err);
    if ((size_t)pair->value != number)
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "the snapshot lists the data file %s twice; roll back the commit that added it again",
            input->entry->path);
    NEEDLE__TRY(needle__ice_describe(&base->arena, &needle__ice_base_table(base)->metadata, input->entry,
                                     &input->source, err));
    return needle__ice_match_digest(&base->delete_index, input->entry, &input->source.deletes, err);
}

static bool keep_bound(needle__arena *arena, needle__bytes bound, needle__bytes *out)
{
    if (bound.next)
        *out = (needle__bytes){needle__arena_copy(arena, bound.next, bound.left), bound.left};
    return !bound.next || out->next;
}

static needle_status add_details(void *context, const needle__ice_file *file, needle_error *err)
{
    needle__ice_base *base = context;
    if (file->entry.content != NEEDLE__ICE_DATA)
        return NEEDLE_OK;
    needle__ice_input *input = needle__ice_base_find(base, file->entry.path);
    if (!input)
        return needle__fail(err, NEEDLE_ESTALE, "a manifest changed while it was read");
    input->first_row_id = file->first_row_id;
    input->sort_order_id = file->sort_order_id;
    const int64_t facts[] = {file->entry.sequence, file->first_row_id, base->writer.base.format_version,
                             needle__ice_base_table(base)->metadata.schema_id};
    input->fingerprint = needle__hash(facts, sizeof facts, input->source.deletes);
    for (size_t i = 0; i < file->column_count; i++) {
        const needle__ice_column_stats *column = &file->columns[i];
        if (column->id == base->bounded_id && !(keep_bound(&base->arena, column->lower, &input->lower) &&
                                                keep_bound(&base->arena, column->upper, &input->upper)))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

needle_status needle__ice_base_list(needle__ice_base *base, int32_t bounded_id, size_t budget,
                                    needle_error *err)
{
    const needle__ice_table *table = needle__ice_base_table(base);
    base->bounded_id = bounded_id;
    NEEDLE__TRY(needle__ice_live_files_load(table, (needle__bytes){0}, &base->files, err));
    NEEDLE__TRY(needle__ice_delete_index_init(&base->delete_index, &table->metadata, &base->files, err));
    NEEDLE__TRY(needle__ice_deletes_open(table, &base->delete_index, budget, &base->deletes, err));
    base->inputs = needle__arena_alloc(&base->arena, base->files.data_count, sizeof *base->inputs);
    if (!base->inputs)
        return needle__no_memory(err);
    for (size_t i = 0; i < base->files.data_count; i++)
        NEEDLE__TRY(add_input(base, i, err));
    return needle__ice_each_file(&base->writer.base, add_details, base, err);
}

needle_status needle__ice_base_dangling(const needle__ice_base *base, const bool *leaving, needle__buf *out,
                                        needle_error *err)
{
    needle__ice_delete_index after = {0};
    needle_status st =
        needle__ice_delete_index_init(&after, &needle__ice_base_table(base)->metadata, &base->files, err);
    for (size_t i = 0; st == NEEDLE_OK && i < base->files.data_count; i++) {
        uint64_t digest;
        if (!leaving[i])
            st = needle__ice_match_digest(&after, &base->files.data[i], &digest, err);
    }
    for (size_t i = 0; st == NEEDLE_OK && i < after.group_count; i++) {
        const needle__ice_group *group = &after.groups[i];
        for (size_t j = group->needed; group->members->scope != NEEDLE__ICE_ONE_FILE && j < group->count; j++)
            needle__buf_append(out, group->members[j].entry, sizeof(needle__ice_entry));
    }
    needle__ice_delete_index_release(&after);
    return st == NEEDLE_OK ? needle__buf_status(out, err) : st;
}
