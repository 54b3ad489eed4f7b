#include "iceberg_writer/manifest_reader.h"

#include <stddef.h>

#include "base/memory.h"
#include "iceberg_writer/stats_maps.h"
#include "source/formats/avro/reader.h"

needle_status needle__ice_manifest_load(const needle__ice_table *table, const needle__ice_listed *listed,
                                        needle__ice_loaded_manifest *out, needle_error *err)
{
    *out = (needle__ice_loaded_manifest){0};
    NEEDLE__TRY(needle__control_check(table->control, err));
    needle_status st = needle__ice_fetch(table, listed->manifest.path, &out->file, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "manifest");
    st = needle__ice_manifest_pack(&table->metadata, &listed->manifest, needle__buf_bytes(&out->file),
                                   &out->packed, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "manifest: %s", listed->manifest.path);
}

void needle__ice_manifest_release(needle__ice_loaded_manifest *loaded)
{
    needle__buf_release(&loaded->file);
    needle__buf_release(&loaded->packed);
}

typedef struct {
    const needle__ice_listed *listed;
    needle__bytes packed; /* the live entries that are still to come */
    int64_t next_row_id;
    needle__buf columns;
    needle__buf splits;
} reader;

/* The maps of one entry tend to share their order, so the search starts after the last column found. */
static needle__ice_column_stats *column_for(needle__buf *columns, int32_t id, size_t *cursor)
{
    size_t count = columns->size / sizeof(needle__ice_column_stats);
    needle__ice_column_stats *items = (needle__ice_column_stats *)(void *)columns->data;
    for (size_t i = 0; i < count; i++) {
        size_t at = (*cursor + i) % count;
        if (items[at].id == id) {
            *cursor = at + 1;
            return &items[at];
        }
    }
    needle__ice_column_stats fresh = needle__ice_column_unknown(id);
    if (!needle__buf_append(columns, &fresh, sizeof fresh))
        return NULL;
    return (needle__ice_column_stats *)(void *)columns->data + count;
}

static void read_map(needle__avro_value file, const needle__ice_stats_map *map, needle__buf *columns)
{
    size_t cursor = 0;
    needle__avro_iterator pairs = needle__avro_iterate(needle__avro_field(file, map->id, map->name));
    for (needle__avro_value pair; needle__avro_iterator_next(&pairs, &pair);) {
        int64_t id;
        if (!needle__avro_get_long(needle__avro_child(pair, 0), &id) || id != (int32_t)id)
            continue;
        char *column = (char *)column_for(columns, (int32_t)id, &cursor);
        if (column && map->is_bound)
            needle__avro_get_bytes(needle__avro_child(pair, 1), (void *)(column + map->offset));
        else if (column)
            needle__avro_get_long(needle__avro_child(pair, 1), (void *)(column + map->offset));
    }
}

static needle_status read_statistics(reader *r, needle__avro_value file, needle__ice_file *out,
                                     needle_error *err)
{
    r->columns.size = r->splits.size = 0;
    for (size_t i = 0; i < NEEDLE__COUNT(NEEDLE__ICE_STATS_MAPS); i++)
        read_map(file, &NEEDLE__ICE_STATS_MAPS[i], &r->columns);
    needle__avro_iterator splits = needle__avro_iterate(needle__avro_field(file, 132, "split_offsets"));
    for (needle__avro_value split; needle__avro_iterator_next(&splits, &split);) {
        int64_t offset;
        if (needle__avro_get_long(split, &offset))
            needle__buf_append(&r->splits, &offset, sizeof offset);
    }
    out->columns = (const needle__ice_column_stats *)(void *)r->columns.data;
    out->column_count = r->columns.size / sizeof *out->columns;
    out->split_offsets = (const int64_t *)(void *)r->splits.data;
    out->split_count = r->splits.size / sizeof *out->split_offsets;
    NEEDLE__TRY(needle__buf_status(&r->columns, err));
    return needle__buf_status(&r->splits, err);
}

/* Follows the specification's "Sequence Number Inheritance" and "First Row ID Inheritance". */
static needle_status read_entry(reader *r, needle__avro_value entry, int64_t status, needle__ice_file *out,
                                needle_error *err)
{
    const needle__ice_manifest *manifest = &r->listed->manifest;
    needle__avro_value file = needle__avro_field(entry, 2, "data_file");
    *out = needle__ice_file_empty();
    if (!needle__ice_entry_unpack(&r->packed, manifest->sequence, &out->entry))
        return needle__fail(err, NEEDLE_ECORRUPT, "manifest: %s: an entry is malformed", manifest->path);
    out->snapshot_id = r->listed->snapshot_id;
    bool inherits = status == NEEDLE__ICE_ADDED || manifest->sequence == 0;
    out->file_sequence = inherits ? manifest->sequence : NEEDLE__ICE_UNKNOWN;
    needle__avro_get_long(needle__avro_field(entry, 1, "snapshot_id"), &out->snapshot_id);
    needle__avro_get_long(needle__avro_field(entry, 4, "file_sequence_number"), &out->file_sequence);
    needle__avro_get_long(needle__avro_field(file, 140, "sort_order_id"), &out->sort_order_id);
    if (out->entry.content == NEEDLE__ICE_DATA && r->next_row_id >= 0 &&
        !needle__avro_get_long(needle__avro_field(file, 142, "first_row_id"), &out->first_row_id)) {
        out->first_row_id = r->next_row_id;
        if (__builtin_add_overflow(r->next_row_id, out->entry.rows, &r->next_row_id))
            return needle__fail(err, NEEDLE_ECORRUPT, "manifest: %s: its row ids overflow", manifest->path);
    }
    return read_statistics(r, file, out, err);
}

needle_status needle__ice_manifest_visit(const needle__ice_loaded_manifest *loaded,
                                         const needle__ice_listed *listed, needle__ice_file_fn visit,
                                         void *context, needle_error *err)
{
    reader r = {
        .listed = listed, .packed = needle__buf_bytes(&loaded->packed), .next_row_id = listed->first_row_id};
    needle__avro avro;
    needle__avro_value entry;
    needle_status st = needle__avro_open(&avro, needle__buf_bytes(&loaded->file), err);
    while (st == NEEDLE_OK && (st = needle__avro_next(&avro, &entry, err)) == NEEDLE_OK && entry.type) {
        int64_t status = NEEDLE__ICE_DELETED;
        needle__ice_file file;
        needle__avro_get_long(needle__avro_field(entry, 0, "status"), &status);
        if (status != NEEDLE__ICE_DELETED && (st = read_entry(&r, entry, status, &file, err)) == NEEDLE_OK)
            st = visit(context, &file, err);
    }
    needle__avro_close(&avro);
    needle__buf_release(&r.columns);
    needle__buf_release(&r.splits);
    return st;
}

needle_status needle__ice_each_file(const needle__ice_version *version, needle__ice_file_fn visit,
                                    void *context, needle_error *err)
{
    const char *path = needle__doc_text(version->table.metadata.snapshot, "manifest-list");
    if (!path)
        return NEEDLE_OK;
    needle__arena arena = {0};
    needle__ice_list list;
    needle_status st = needle__ice_list_load(&version->table, path, &arena, &list, err);
    for (size_t i = 0; st == NEEDLE_OK && i < list.count; i++) {
        needle__ice_loaded_manifest loaded;
        st = needle__ice_manifest_load(&version->table, &list.items[i], &loaded, err);
        if (st == NEEDLE_OK)
            st = needle__ice_manifest_visit(&loaded, &list.items[i], visit, context, err);
        needle__ice_manifest_release(&loaded);
    }
    free(list.items);
    needle__arena_release(&arena);
    return st;
}
