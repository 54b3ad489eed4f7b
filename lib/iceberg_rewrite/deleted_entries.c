#include "iceberg_rewrite/deleted_entries.h"

#include "base/memory.h"
#include "iceberg_writer/stats_maps.h"
#include "source/formats/avro/reader.h"

/* The search of one manifest. */
typedef struct {
    const needle__ice_holders *holders;
    int32_t key_id;
    const needle__ice_spec *spec; /* NULL if the table does not have it */
    bool found;
} search;

static needle_status examine_value(search *s, needle__avro_value value, needle_error *err)
{
    int64_t number;
    needle__bytes bytes = {(const uint8_t *)&number, sizeof number};
    if (s->found || !(needle__avro_get_long(value, &number) || needle__avro_get_bytes(value, &bytes)))
        return NEEDLE_OK;
    return needle__ice_holders_is_key(s->holders, bytes, &s->found, err);
}

static needle_status examine_bounds(search *s, needle__avro_value bounds, needle_error *err)
{
    needle__avro_iterator pairs = needle__avro_iterate(bounds);
    for (needle__avro_value pair; needle__avro_iterator_next(&pairs, &pair);) {
        int64_t id;
        if (needle__avro_get_long(needle__avro_child(pair, 0), &id) && id == s->key_id)
            return examine_value(s, needle__avro_child(pair, 1), err);
    }
    return NEEDLE_OK;
}

static needle_status examine_file(search *s, needle__avro_value file, needle_error *err)
{
    for (size_t i = 0; i < NEEDLE__COUNT(NEEDLE__ICE_STATS_MAPS); i++) {
        const needle__ice_stats_map *map = &NEEDLE__ICE_STATS_MAPS[i];
        if (map->is_bound)
            NEEDLE__TRY(examine_bounds(s, needle__avro_field(file, map->id, map->name), err));
    }
    needle__avro_value partition = needle__avro_field(file, 102, "partition");
    for (size_t i = 0; s->spec && i < s->spec->field_count; i++) {
        const needle__ice_partition_field *field = &s->spec->fields[i];
        if (field->source && field->source_id == s->key_id)
            NEEDLE__TRY(examine_value(s, needle__avro_child(partition, i), err));
    }
    return NEEDLE_OK;
}

static needle_status examine_entries(search *s, needle__bytes manifest, needle_error *err)
{
    needle__avro avro;
    needle__avro_value entry;
    needle_status st = needle__avro_open(&avro, manifest, err);
    while (st == NEEDLE_OK && (st = needle__avro_next(&avro, &entry, err)) == NEEDLE_OK && entry.type) {
        int64_t status;
        if (needle__avro_get_long(needle__avro_field(entry, 0, "status"), &status) &&
            status == NEEDLE__ICE_DELETED)
            st = examine_file(s, needle__avro_field(entry, 2, "data_file"), err);
    }
    needle__avro_close(&avro);
    return st;
}

static needle_status judge_manifest(needle__ice_holders *holders, const needle__ice_manifest *manifest,
                                    needle_error *err)
{
    if (needle__hash_map_find(&holders->verdicts, needle__hash_key(manifest->path)))
        return NEEDLE_OK;
    const needle__ice_table *table = needle__ice_base_table(&holders->job->base);
    search s = {.holders = holders,
                .key_id = holders->job->order_ids[0],
                .spec = needle__ice_metadata_spec(&table->metadata, manifest->spec_id)};
    needle__buf file = {0};
    NEEDLE__TRY(needle__control_check(table->control, err));
    needle_status st = needle__ice_fetch(table, manifest->path, &file, err);
    if (st == NEEDLE_OK)
        st = examine_entries(&s, needle__buf_bytes(&file), err);
    needle__buf_release(&file);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "manifest");
    return needle__ice_holders_record(holders, manifest->path, s.found, err);
}

needle_status needle__ice_deleted_entries_search(needle__ice_holders *holders, const json_t *snapshot,
                                                 bool *found, needle_error *err)
{
    const char *path = needle__doc_text(snapshot, "manifest-list");
    *found = false;
    if (!path || holders->job->key_count > 1)
        return NEEDLE_OK;
    needle__arena arena = {0};
    needle__ice_list list;
    needle_status st =
        needle__ice_list_load(needle__ice_base_table(&holders->job->base), path, &arena, &list, err);
    for (size_t i = 0; st == NEEDLE_OK && !*found && i < list.count; i++) {
        const needle__ice_listed *listed = &list.items[i];
        if (listed->files[NEEDLE__ICE_DELETED] != 0)
            st = judge_manifest(holders, &listed->manifest, err);
        *found = needle__ice_holders_rows(holders, listed->manifest.path) > 0;
    }
    free(list.items);
    needle__arena_release(&arena);
    return st;
}
