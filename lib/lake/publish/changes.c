#include "lake/publish/changes.h"

#include "base/memory.h"

typedef struct {
    const needle_lake *lake;
    needle__arena *arena;
    const needle__publication *table;
    needle__table_changes *out;
} collector;

static void start(void *context)
{
    needle__table_changes *out = ((collector *)context)->out;
    out->changed.count = out->removed.count = 0;
    out->altered = false;
}

static needle_status note_table(void *context, int64_t id, const char *json, needle_error *err)
{
    collector *c = context;
    if (id != c->table->table_id)
        return NEEDLE_OK;
    c->out->altered = true;
    if (json && strcmp(json, c->table->spec) == 0)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECONFLICT, "the table was altered or dropped meanwhile");
}

static needle_status keep(const collector *c, needle__published_parts *parts, needle__published_part part,
                          const char *name, needle_error *err)
{
    char *uri = needle__lake_uri(c->lake, name, NEEDLE__PART_DATA);
    part.uri = uri ? needle__arena_text(c->arena, uri) : NULL;
    free(uri);
    if (!part.uri || !NEEDLE__GROW(parts->items, parts->capacity, parts->count + 1))
        return needle__no_memory(err);
    parts->items[parts->count++] = part;
    return NEEDLE_OK;
}

static needle_status note_part(void *context, const needle__part *part, needle_error *err)
{
    collector *c = context;
    if (part->table_id != c->table->table_id)
        return NEEDLE_OK;
    needle__published_part kept = {.id = part->id,
                                   .rows = part->rows,
                                   .size = part->identity.size,
                                   .min_ms = part->min_ms,
                                   .max_ms = part->max_ms,
                                   .null_times = part->null_times,
                                   .is_old = !part->has_checksums,
                                   .mask.count = part->mask_count};
    if (part->mask_count > 0 &&
        !(kept.mask.items = needle__arena_copy(c->arena, part->mask, part->mask_count * sizeof *part->mask)))
        return needle__no_memory(err);
    return keep(c, &c->out->changed, kept, part->name, err);
}

static needle_status note_removal(void *context, int64_t table_id, int64_t part, const char *name,
                                  needle_error *err)
{
    collector *c = context;
    if (table_id != c->table->table_id)
        return NEEDLE_OK;
    return keep(c, &c->out->removed, (needle__published_part){.id = part}, name, err);
}

static needle_status skip_view_cursor(void *context, int64_t view_id, const needle__view_cursor *cursor,
                                      needle_error *err)
{
    (void)context, (void)view_id, (void)cursor, (void)err;
    return NEEDLE_OK;
}

needle_status needle__table_changes_read(needle_lake *lake, needle__records r,
                                         const needle__publication *table, needle__catalog_point since,
                                         needle__table_changes *out, needle_error *err)
{
    *out = (needle__table_changes){.point = since};
    collector c = {lake, r.arena, table, out};
    needle__catalog_follower follower = {.context = &c,
                                         .start = start,
                                         .table = note_table,
                                         .part = note_part,
                                         .removed = note_removal,
                                         .view_cursor = skip_view_cursor};
    return needle__catalog_follow(r.catalog, &out->point, &follower, r.control, err);
}

void needle__table_changes_release(needle__table_changes *changes)
{
    free(changes->changed.items);
    free(changes->removed.items);
    *changes = (needle__table_changes){0};
}
