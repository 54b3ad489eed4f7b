#include "lake/state/sidecar.h"

#include "base/memory.h"

enum {
    LARGEST_COPY = 4 << 10, /* of a map and a schema together */
    FETCH_WHOLE = 1 << 20,
    FETCH_END = 64 << 10
};

static needle_status open_sidecar(needle_lake *lake, const needle__part *part, needle__sidecar *sidecar,
                                  needle_error *err)
{
    char *uri = needle__lake_uri(lake, part->name, NEEDLE__PART_SIDECAR);
    sidecar->file = (needle__mapped_file){.uri = needle__lake_uri(lake, part->name, NEEDLE__PART_DATA),
                                          .identity = part->identity,
                                          .rows = part->rows};
    needle_status st = uri && sidecar->file.uri
                           ? needle__fragment_new(1, NEEDLE__TABLE_DIMENSIONS + 1, &sidecar->fragment, err)
                           : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__object_map(sidecar->fragment->objects, lake->store, uri, part->sidecar_bytes,
                                part->sidecar_id, NULL, err);
    /* A reader that outlasts the grace period finds this of a sound lake. */
    if (st == NEEDLE_ENOTFOUND)
        st = needle__fail(
            err, NEEDLE_ESTALE,
            "%s: stale: the file is gone; try again, since its part may have been replaced and deleted", uri);
    free(uri);
    return st;
}

needle_status needle__sidecar_acquire(needle_lake *lake, const needle__part *part, needle__sidecar **out,
                                      needle_error *err)
{
    *out = needle__sidecar_pool_find(lake->sidecars, part);
    if (*out) {
        needle__object_prepare((*out)->fragment->objects);
        return NEEDLE_OK;
    }

    needle__sidecar *sidecar = needle__calloc(1, sizeof *sidecar);
    if (!sidecar)
        return needle__no_memory(err);
    atomic_init(&sidecar->references, 1);
    sidecar->part_id = part->id;
    sidecar->loading = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    needle_status st = open_sidecar(lake, part, sidecar, err);
    if (st != NEEDLE_OK) {
        needle__sidecar_release(sidecar);
        return st;
    }
    needle__sidecar_pool_put(lake->sidecars, sidecar);
    *out = sidecar;
    return NEEDLE_OK;
}

void needle__sidecar_want(const needle__sidecar *sidecar, needle__object_wave *wave)
{
    const needle__object *object = sidecar->fragment->objects;
    if (!object->remote || sidecar->loaded)
        return;
    uint64_t end = object->data_size <= FETCH_WHOLE ? object->data_size : FETCH_END;
    needle__object_wave_want(wave, object, 0, sizeof(needle__object_header));
    needle__object_wave_want(wave, object, object->data_size - end, end);
}

/* Every use of a mapping costs two system calls, to see that its file is intact. That would dominate a lookup
 * in many small parts, so those keep their map and schema in memory. */
static needle_status load_schema(needle__sidecar *sidecar, uint32_t schema_number,
                                 const needle__control *control, needle_error *err)
{
    needle__arena *arena = &sidecar->fragment->arena;
    needle__bytes map = sidecar->file.map, stored;
    needle__schema *schema;
    NEEDLE__TRY(needle__fragment_stored_schema(sidecar->fragment, schema_number, &stored, control, err));
    sidecar->map_source = sidecar->fragment->objects;
    if (map.left + stored.left > LARGEST_COPY)
        return needle__fragment_schema(sidecar->fragment, schema_number, &sidecar->file.schema, control, err);
    map.next = needle__arena_copy(arena, map.next, map.left);
    stored.next = needle__arena_copy(arena, stored.next, stored.left);
    if (!map.next || !stored.next)
        return needle__no_memory(err);
    needle_status st = needle__schema_decode(arena, stored, &schema, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s", sidecar->map_source->uri);
    sidecar->file.map = map;
    sidecar->file.schema = schema;
    sidecar->map_source = NULL;
    return NEEDLE_OK;
}

static needle_status load(needle__sidecar *sidecar, const needle__part *part, const needle__control *control,
                          needle_error *err)
{
    needle__fragment *fragment = sidecar->fragment;
    needle__file_entry entry;
    if (!fragment->decoded)
        NEEDLE__TRY(needle__fragment_load(fragment, control, err));
    NEEDLE__TRY(needle__fragment_file(fragment, 0, &entry, control, err));
    if (entry.record->rows != part->rows || entry.record->size != part->identity.size)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s does not describe the part that the catalog does",
                            fragment->objects->uri);
    NEEDLE__TRY(needle__fragment_map(fragment, entry.record, &sidecar->file.map, control, err));
    return load_schema(sidecar, entry.record->schema, control, err);
}

needle_status needle__sidecar_load(needle__sidecar *sidecar, const needle__part *part,
                                   const needle__control *control, needle_error *err)
{
    if (sidecar->loaded)
        return NEEDLE_OK;
    pthread_mutex_lock(&sidecar->loading);
    needle_status st = NEEDLE_OK;
    if (!sidecar->loaded)
        st = needle__object_confirm(sidecar->fragment->objects, load(sidecar, part, control, err), err);
    sidecar->loaded = st == NEEDLE_OK;
    pthread_mutex_unlock(&sidecar->loading);
    return st;
}

/* The row ranges of some entries, in any order. */
typedef struct {
    const needle__object *object;
    needle__row_range *items;
    size_t count, capacity;
} range_list;

static needle_status take_entry(void *context, needle__bytes key, needle__bytes value, needle_error *err)
{
    (void)key;
    range_list *list = context;
    for (needle__posting posting = {0}; value.left > 0; list->count += posting.range_count) {
        if (!needle__posting_next(&value, false, &posting) || posting.file != 0)
            return needle__object_damaged(list->object, "bad postings", err);
        if (!NEEDLE__GROW(list->items, list->capacity, list->count + posting.range_count))
            return needle__no_memory(err);
        needle__posting_row_ranges(&posting, list->items + list->count);
    }
    return NEEDLE_OK;
}

static needle_status take_key(const needle__postings *postings, needle__bytes key, range_list *list,
                              const needle__control *control, needle_error *err)
{
    needle__span place;
    needle__bytes value;
    if (postings->block_count == 0)
        return needle__object_damaged(postings->object, "it has no postings", err);
    NEEDLE__TRY(needle__postings_block(postings, needle__postings_bucket(postings, needle__key_hash(key)),
                                       &place, control, err));
    NEEDLE__TRY(needle__postings_search(postings, place, key, &place, control, err));
    NEEDLE__TRY(needle__object_bytes(postings->object, place.offset, place.size, &value, control, err));
    return take_entry(list, key, value, err);
}

/* Takes the list over. */
static needle_status keep_ranges(const needle__sidecar *sidecar, range_list *list, needle_status st,
                                 needle__arena *arena, needle__row_ranges *out, needle_error *err)
{
    size_t count = list->count > 1 ? needle__row_ranges_order(list->items, list->count) : list->count;
    const needle__row_range *kept = needle__arena_copy(arena, list->items, count * sizeof *kept);
    free(list->items);
    *out = (needle__row_ranges){0};
    NEEDLE__TRY(st);
    if (!kept)
        return needle__no_memory(err);
    if (count > 0 && kept[count - 1].first + kept[count - 1].count > sidecar->file.rows)
        return needle__object_damaged(list->object, "postings lie past the file's end", err);
    *out = (needle__row_ranges){kept, count};
    return NEEDLE_OK;
}

needle_status needle__sidecar_find(const needle__sidecar *sidecar, size_t table, needle__bytes key,
                                   needle__arena *arena, needle__row_ranges *out,
                                   const needle__control *control, needle_error *err)
{
    range_list list = {.object = sidecar->fragment->objects};
    needle_status st =
        take_key(needle__fragment_table(sidecar->fragment, 0, table), key, &list, control, err);
    return keep_ranges(sidecar, &list, st, arena, out, err);
}

needle_status needle__sidecar_find_values(const needle__sidecar *sidecar, uint32_t table, bool sorted,
                                          const needle__key_interval *interval, needle__arena *arena,
                                          needle__row_ranges *out, bool *indexed,
                                          const needle__control *control, needle_error *err)
{
    range_list list = {.object = sidecar->fragment->objects};
    needle__postings postings = needle__postings_of(list.object, table, 1);
    *indexed = postings.exists;
    if (!postings.exists)
        return NEEDLE_OK;
    needle_status st =
        sorted ? needle__postings_between(&postings, true, interval, take_entry, &list, control, err)
               : take_key(&postings, interval->low, &list, control, err);
    return keep_ranges(sidecar, &list, st, arena, out, err);
}
