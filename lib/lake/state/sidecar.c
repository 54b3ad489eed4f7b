#include "lake/state/sidecar.h"


#include "base/memory.h"

enum {
    LARGEST_COPY = 4 << 10, /* of a map and a schema together */
    FETCH_WHOLE = 1 << 20,
    FETCH_END = 64 << 10
};

static needle_status open_side(needle_lake *lake, const needle__part *part, needle__sidecar *side,
                               needle_error *err)
{
    char *uri = needle__lake_uri(lake, part->name, NEEDLE__PART_SIDE);
    side->file = (needle__mapped_file){.uri = needle__lake_uri(lake, part->name, NEEDLE__PART_DATA),
                                       .identity = part->identity,
                                       .rows = part->rows};
    needle_status st = uri && side->file.uri
                           ? needle__fragment_new(1, NEEDLE__TABLE_DIMENSIONS + 1, &side->fragment, err)
                           : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__object_map(side->fragment->objects, lake->store, uri, part->side_bytes, part->side_id,
                                NULL, err);
    /* A reader that outlasts the grace period finds this of a sound lake. */
    if (st == NEEDLE_ENOTFOUND)
        st = needle__fail(
            err, NEEDLE_ESTALE,
            "%s: stale: the file is gone; try again, since its part may have been replaced and collected",
            uri);
    free(uri);
    return st;
}

needle_status needle__sidecar_acquire(needle_lake *lake, const needle__part *part, needle__sidecar **out,
                                      needle_error *err)
{
    *out = needle__sidecar_pool_find(lake->sides, part);
    if (*out) {
        needle__object_prepare((*out)->fragment->objects);
        return NEEDLE_OK;
    }

    needle__sidecar *side = needle__calloc(1, sizeof *side);
    if (!side)
        return needle__no_memory(err);
    atomic_init(&side->references, 1);
    side->part_id = part->id;
    side->loading = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    needle_status st = open_side(lake, part, side, err);
    if (st != NEEDLE_OK) {
        needle__sidecar_release(side);
        return st;
    }
    needle__sidecar_pool_put(lake->sides, side);
    *out = side;
    return NEEDLE_OK;
}

void needle__sidecar_want(const needle__sidecar *side, needle__object_wave *wave)
{
    const needle__object *object = side->fragment->objects;
    if (!object->remote || side->loaded)
        return;
    uint64_t end = object->data_size <= FETCH_WHOLE ? object->data_size : FETCH_END;
    needle__object_wave_want(wave, object, 0, sizeof(needle__object_header));
    needle__object_wave_want(wave, object, object->data_size - end, end);
}

/* Every use of a mapping costs two system calls, to see that its file is intact. That would dominate a lookup
 * in many small parts, so those keep their map and schema in memory. */
static needle_status load_schema(needle__sidecar *side, uint32_t schema_number,
                                 const needle__control *control, needle_error *err)
{
    needle__arena *arena = &side->fragment->arena;
    needle__bytes map = side->file.map, stored;
    needle__schema *schema;
    NEEDLE__TRY(needle__fragment_stored_schema(side->fragment, schema_number, &stored, control, err));
    side->map_source = side->fragment->objects;
    if (map.left + stored.left > LARGEST_COPY)
        return needle__fragment_schema(side->fragment, schema_number, &side->file.schema, control, err);
    map.next = needle__arena_copy(arena, map.next, map.left);
    stored.next = needle__arena_copy(arena, stored.next, stored.left);
    if (!map.next || !stored.next)
        return needle__no_memory(err);
    needle_status st = needle__schema_decode(arena, stored, &schema, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s", side->map_source->uri);
    side->file.map = map;
    side->file.schema = schema;
    side->map_source = NULL;
    return NEEDLE_OK;
}

static needle_status load(needle__sidecar *side, const needle__part *part, const needle__control *control,
                          needle_error *err)
{
    needle__fragment *fragment = side->fragment;
    needle__file_entry entry;
    if (!fragment->decoded)
        NEEDLE__TRY(needle__fragment_load(fragment, control, err));
    NEEDLE__TRY(needle__fragment_file(fragment, 0, &entry, control, err));
    if (entry.record->rows != part->rows || entry.record->size != part->identity.size)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s does not describe the part that the catalog does",
                            fragment->objects->uri);
    NEEDLE__TRY(needle__fragment_map(fragment, entry.record, &side->file.map, control, err));
    return load_schema(side, entry.record->schema, control, err);
}

needle_status needle__sidecar_load(needle__sidecar *side, const needle__part *part,
                                   const needle__control *control, needle_error *err)
{
    if (side->loaded)
        return NEEDLE_OK;
    pthread_mutex_lock(&side->loading);
    needle_status st = NEEDLE_OK;
    if (!side->loaded)
        st = needle__object_confirm(side->fragment->objects, load(side, part, control, err), err);
    side->loaded = st == NEEDLE_OK;
    pthread_mutex_unlock(&side->loading);
    return st;
}

needle_status needle__sidecar_find(const needle__sidecar *side, size_t table, needle__bytes key,
                                   needle__arena *arena, needle__row_ranges *out,
                                   const needle__control *control, needle_error *err)
{
    const needle__postings *postings = needle__fragment_table(side->fragment, 0, table);
    needle__span place;
    needle__bytes value;
    *out = (needle__row_ranges){0};
    if (postings->block_count == 0)
        return needle__object_damaged(postings->object, "it has no postings", err);
    NEEDLE__TRY(needle__postings_block(postings, needle__postings_bucket(postings, needle__key_hash(key)),
                                       &place, control, err));
    NEEDLE__TRY(needle__postings_search(postings, place, key, &place, control, err));
    NEEDLE__TRY(needle__object_bytes(postings->object, place.offset, place.size, &value, control, err));

    size_t count = 0;
    needle__posting piece = {0};
    for (needle__bytes rest = value; rest.left > 0; count += piece.range_count) {
        if (!needle__posting_next(&rest, false, &piece) || piece.file != 0)
            return needle__object_damaged(postings->object, "bad postings", err);
    }
    needle__row_range *runs = needle__arena_alloc(arena, count, sizeof *runs);
    if (!runs)
        return needle__no_memory(err);
    for (size_t at = 0; value.left > 0 && needle__posting_next(&value, false, &piece);
         at += piece.range_count)
        needle__posting_row_ranges(&piece, runs + at);
    *out = (needle__row_ranges){runs, count > 1 ? needle__row_ranges_order(runs, count) : count};
    if (count > 0 && runs[out->count - 1].first + runs[out->count - 1].count > side->file.rows)
        return needle__object_damaged(postings->object, "postings lie past the file's end", err);
    return NEEDLE_OK;
}
