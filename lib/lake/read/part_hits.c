#include "lake/read/part_hits.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/memory.h"
#include "column/key_form.h"
#include "column/text.h"
#include "lake/read/damage.h"
#include "lake/read/dimensions.h"
#include "lake/state/part_stats.h"

static void release_reading(void *self)
{
    needle__part_hits *reading = self;
    if (reading->serves && reading->query->answers) {
        const needle__answer *own = reading->query->answers;
        reading->serves->files_touched += own->files_touched;
        needle__traffic_add(&reading->serves->traffic, &own->traffic);
        needle__traffic_add(&reading->serves->traffic, &reading->query->index_traffic);
    }
    if (reading->view)
        reading->close_view(reading->view);
    for (size_t i = 0; i < reading->sidecar_count; i++)
        needle__sidecar_release(reading->sidecars[i]);
    needle__pinned_release(&reading->access.pinned);
}

static needle_status visit_count(void *self, const needle__hit *hit, needle__covering_fn visit, void *context,
                                 needle_error *err)
{
    char count[24];
    (void)self, (void)err;
    visit(context, "value_count",
          (needle_text){count, (size_t)snprintf(count, sizeof count, "%" PRIu64, hit->rows)});
    return NEEDLE_OK;
}

needle_status needle__part_hits_new(needle_query *q, needle_lake *lake, needle__part_hits **out,
                                    needle_error *err)
{
    *out = needle__arena_alloc(&q->arena, 1, sizeof **out);
    if (!*out)
        return needle__no_memory(err);
    (*out)->query = q;
    q->provider = (needle__provider){.table = &(*out)->table,
                                     .store = lake->store,
                                     .cache = lake->cache,
                                     .immutable = true,
                                     .self = *out,
                                     .release = release_reading,
                                     .advise = needle__damage_advise_reader,
                                     .covering = visit_count};
    return NEEDLE_OK;
}

static const needle__path *set_path(needle__path *path, const needle__field *schema, ptrdiff_t column)
{
    if (column < 0)
        return NULL;
    path->field = &schema->children[column];
    path->depth = 1;
    path->steps[0] = (uint32_t)column;
    return path;
}

needle_status needle__part_hits_describe(needle_query *q, needle__part_hits *reading, needle_error *err)
{
    const needle__access *a = &reading->access;
    reading->tenant = (needle__constant){(size_t)a->packing_key, a->tenant_text};
    reading->table = (needle__table){
        .schema = &a->schema,
        .match = NEEDLE__BY_ID,
        .keys = set_path(&reading->key_path, &a->schema, a->lookup_key),
        .key_count = a->lookup_key >= 0,
        .time = set_path(&reading->time_path, &a->schema, a->time),
        .tenant = a->tenant_text.data && a->packing_key >= 0 ? &reading->tenant : NULL,
        .computed = a->pinned.table->computed_count > 0 ? a->pinned.table : NULL,
    };
    q->provider.owner = needle__lake_cache_owner(a->pinned.lake, a->pinned.seq);
    if (q->options.dimension)
        NEEDLE__TRY(needle__dimensions_show(a, &q->arena, &reading->table, err));
    needle__buf as_of = {0};
    needle__buf_byte(&as_of, '{');
    needle__json_uint(&as_of, "seq", a->pinned.seq);
    needle__buf_text(&as_of, ",\"committed_at\":\"");
    needle__text_instant(a->pinned.committed_ms, &as_of);
    needle__buf_text(&as_of, "\"}");
    reading->table.as_of = as_of.failed ? NULL : needle__arena_copy(&q->arena, as_of.data, as_of.size);
    needle__buf_release(&as_of);
    return reading->table.as_of ? NEEDLE_OK : needle__no_memory(err);
}

/* The postings' key for a pair: that of a compound key, in which the first part marks its own end. */
static void join_keys(const needle__field *packing, needle__bytes packing_key, needle__bytes lookup_key,
                      needle__buf *out)
{
    if (needle__key_is_bytes(packing))
        needle__key_put_bytes(packing_key, false, out);
    else if (needle__buf_append(out, packing_key.next, packing_key.left) && packing->type != NEEDLE__BOOL &&
             packing->type != NEEDLE__FLOAT)
        needle__buf_byte(out, 0);
    needle__buf_append(out, lookup_key.next, lookup_key.left);
}

static needle_status find_stored(const needle__table_def *table, const needle__sidecar *sidecar,
                                 const needle__search *search, needle__arena *arena, needle__row_ranges *out,
                                 const needle__control *control, needle_error *err)
{
    if (!search->packing_key) {
        *out = (needle__row_ranges){
            needle__arena_copy(arena, &(needle__row_range){0, sidecar->file.rows}, sizeof(needle__row_range)),
            sidecar->file.rows > 0};
        return out->items ? NEEDLE_OK : needle__no_memory(err);
    }
    if (!search->lookup_key) {
        size_t postings =
            table->packing_key == table->lookup_key ? NEEDLE__TABLE_KEYS : NEEDLE__TABLE_DIMENSIONS;
        return needle__sidecar_find(sidecar, postings, *search->packing_key, arena, out, control, err);
    }
    needle__buf key = {0};
    join_keys(&table->schema.children[table->packing_key], *search->packing_key, *search->lookup_key, &key);
    needle_status st = needle__buf_status(&key, err);
    if (st == NEEDLE_OK)
        st = needle__sidecar_find(sidecar, NEEDLE__TABLE_KEYS, needle__buf_bytes(&key), arena, out, control,
                                  err);
    needle__buf_release(&key);
    return st;
}

static needle_status find_visible(const needle__table_def *table, const needle__part *part,
                                  needle__sidecar *sidecar, const needle__search *search,
                                  needle__arena *arena, needle__row_ranges *out,
                                  const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__sidecar_load(sidecar, part, control, err));
    NEEDLE__TRY(find_stored(table, sidecar, search, arena, out, control, err));
    needle__row_ranges mask = {part->mask, part->mask_count};
    return needle__row_ranges_hide(out, mask, arena) ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__part_hits_find_rows(const needle__pinned *pinned, needle__live_part *part,
                                          needle__bytes packing_key, const needle__bytes *lookup_key,
                                          needle__arena *arena, const needle__row_range **row_ranges,
                                          size_t *range_count, const needle__control *control,
                                          needle_error *err)
{
    bool paired = pinned->table->packing_key != pinned->table->lookup_key;
    needle__search search = {.packing_key = &packing_key, .lookup_key = paired ? lookup_key : NULL};
    needle__row_ranges found = {0};
    needle__sidecar *sidecar = NULL;
    int64_t min_ms, max_ms;
    needle_status st = NEEDLE_OK;
    if (!paired && lookup_key && needle__bytes_compare(packing_key, *lookup_key) != 0)
        st = needle__fail(err, NEEDLE_EINVAL, "in this table a key is its own namespace");
    else if (needle__part_stats_spans(&part->info, packing_key, search.lookup_key, &min_ms, &max_ms))
        st = needle__sidecar_acquire(pinned->lake, &part->info, &sidecar, err);
    if (sidecar) {
        st = find_visible(pinned->table, &part->info, sidecar, &search, arena, &found, control, err);
        st = needle__object_confirm(sidecar->fragment->objects, st, err);
    }
    needle__sidecar_release(sidecar);
    *row_ranges = found.items;
    *range_count = found.count;
    return st;
}

/* A hit that has no row ranges yet, in a part that the part stats cannot rule out. */
typedef struct {
    const needle__part *part;
    const needle__search *search;
    needle__hit *hit;
} candidate;

typedef struct {
    needle_query *q;
    needle__part_hits *reading;
    candidate *candidates; /* those of one part stand together */
    size_t count;
    needle__bytes stored_schema; /* of the last file that was copied, and that decoded */
    const needle__schema *schema;
} finder;

static needle_status shortlist(finder *f, const needle__search *search, needle__hits *hits, needle_error *err)
{
    hits->items = needle__arena_alloc(&f->q->arena, search->part_count, sizeof *hits->items);
    if (!hits->items)
        return needle__no_memory(err);
    for (size_t i = 0; i < search->part_count; i++) {
        const needle__part *part = &search->parts[i]->info;
        needle__hit *hit = &hits->items[hits->count];
        hit->min_ms = part->min_ms;
        hit->max_ms = part->max_ms;
        if ((search->packing_key && !needle__part_stats_spans(part, *search->packing_key, search->lookup_key,
                                                              &hit->min_ms, &hit->max_ms)) ||
            !needle__query_may_match(f->q, hit->min_ms, hit->max_ms))
            continue;
        hit->null_times = part->null_times;
        hit->masked = part->mask_count > 0;
        f->candidates[f->count++] = (candidate){part, search, hit};
        hits->count++;
    }
    return NEEDLE_OK;
}

static int by_part(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return (a->part->id > b->part->id) - (a->part->id < b->part->id);
}

/* Copies what a file points to, so that it outlives its sidecar. */
static needle_status copy_file(finder *f, needle__mapped_file *file, needle_error *err)
{
    needle__arena *arena = &f->q->arena;
    needle__buf stored = {0};
    needle__schema_encode(file->schema, &stored);
    needle_status st = needle__buf_status(&stored, err);
    if (st == NEEDLE_OK &&
        (!f->schema || needle__bytes_compare(needle__buf_bytes(&stored), f->stored_schema) != 0)) {
        needle__schema *schema = NULL;
        f->stored_schema = (needle__bytes){needle__arena_copy(arena, stored.data, stored.size), stored.size};
        st = f->stored_schema.next ? needle__schema_decode(arena, f->stored_schema, &schema, err)
                                   : needle__no_memory(err);
        f->schema = schema;
    }
    needle__buf_release(&stored);
    file->schema = f->schema;
    file->uri = needle__arena_text(arena, file->uri);
    file->map.next = needle__arena_copy(arena, file->map.next, file->map.left);
    return st != NEEDLE_OK || (file->uri && file->map.next) ? st : needle__no_memory(err);
}

/* Opens up to `most` sidecars for the candidates from `first` on. *end is the first candidate left over. */
static needle_status open_sidecars(finder *f, size_t first, size_t most, size_t *end, needle_error *err)
{
    needle__part_hits *r = f->reading;
    needle__object_wave wave = {0};
    needle_status st = NEEDLE_OK;
    for (*end = first; st == NEEDLE_OK && *end < f->count; ++*end) {
        const needle__part *part = f->candidates[*end].part;
        if (*end > first && part->id == r->sidecars[r->sidecar_count - 1]->part_id)
            continue;
        if (r->sidecar_count == most)
            break;
        st = needle__sidecar_acquire(r->access.pinned.lake, part, &r->sidecars[r->sidecar_count], err);
        if (st == NEEDLE_OK)
            needle__sidecar_want(r->sidecars[r->sidecar_count++], &wave);
    }
    return needle__object_wave_finish(&wave, st, &f->q->control, err);
}

/* Keeps those of the rows that have a wanted value of the search's dimension, if the sidecar can tell. */
static needle_status keep_wanted(const finder *f, const needle__sidecar *sidecar, const candidate *c,
                                 needle__row_ranges *rows, needle_error *err)
{
    const needle__dimension *dimension = c->search->dimension;
    needle__row_ranges wanted, others = *rows;
    bool indexed;
    if (!dimension || rows->count == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__sidecar_find_values(sidecar, dimension->sidecar_table, dimension->sorted,
                                            c->search->interval, &f->q->arena, &wanted, &indexed,
                                            &f->q->control, err));
    c->hit->unconfirmed = !indexed;
    if (indexed && !(needle__row_ranges_hide(&others, wanted, &f->q->arena) &&
                     needle__row_ranges_hide(rows, others, &f->q->arena)))
        return needle__no_memory(err);
    return NEEDLE_OK;
}

/* Finishes the hits in the open sidecars. If more candidates follow, the hits get copies of their files, and
 * the sidecars are closed. */
static needle_status finish_hits(finder *f, size_t first, size_t end, needle_error *err)
{
    needle__part_hits *r = f->reading;
    const candidate *c = f->candidates + first;
    for (size_t i = 0; i < r->sidecar_count; i++) {
        NEEDLE__TRY(needle__sidecar_load(r->sidecars[i], c->part, &f->q->control, err));
        needle__mapped_file file = r->sidecars[i]->file;
        const needle__object *object = r->sidecars[i]->fragment->objects;
        needle_status st = end < f->count ? copy_file(f, &file, err) : NEEDLE_OK;
        for (; st == NEEDLE_OK && c < f->candidates + end && c->part->id == r->sidecars[i]->part_id; c++) {
            needle__row_ranges row_ranges = {0};
            st = find_visible(r->access.pinned.table, c->part, r->sidecars[i], c->search, &f->q->arena,
                              &row_ranges, &f->q->control, err);
            if (st == NEEDLE_OK)
                st = keep_wanted(f, r->sidecars[i], c, &row_ranges, err);
            if (st != NEEDLE_OK)
                break;
            c->hit->file = file;
            c->hit->map_source = end < f->count ? NULL : r->sidecars[i]->map_source;
            c->hit->row_ranges = row_ranges.items;
            c->hit->range_count = row_ranges.count;
            c->hit->rows = needle__row_ranges_rows(row_ranges);
        }
        NEEDLE__TRY(needle__object_confirm(object, st, err));
    }
    while (end < f->count && r->sidecar_count > 0)
        needle__sidecar_release(r->sidecars[--r->sidecar_count]);
    return needle__control_check(&f->q->control, err);
}

needle_status needle__part_hits_find(needle_query *q, needle__part_hits *reading,
                                     const needle__search *searches, needle_error *err)
{
    size_t parts = 0, most = needle__sidecar_pool_share(reading->access.pinned.lake->sidecars);
    for (size_t i = 0; i < q->answer_count; i++)
        parts += searches[i].part_count;
    finder f = {q, reading, .candidates = needle__arena_alloc(&q->arena, parts, sizeof *f.candidates)};
    reading->sidecars = (needle__sidecar **)needle__arena_alloc(&q->arena, NEEDLE__MIN(parts, most),
                                                                sizeof(needle__sidecar *));
    if (!f.candidates || !reading->sidecars)
        return needle__no_memory(err);
    for (size_t i = 0; i < q->answer_count; i++)
        NEEDLE__TRY(shortlist(&f, &searches[i], &q->answers[i].hits, err));
    if (q->answer_count > 1)
        qsort(f.candidates, f.count, sizeof *f.candidates, by_part);
    for (size_t first = 0, end; first < f.count; first = end) {
        NEEDLE__TRY(open_sidecars(&f, first, most, &end, err));
        NEEDLE__TRY(finish_hits(&f, first, end, err));
    }
    for (size_t i = 0; i < q->answer_count; i++)
        needle__hits_drop_empty(&q->answers[i].hits);
    return needle__control_check(&q->control, err);
}
