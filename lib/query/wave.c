#include "query/wave.h"

#include <assert.h>

#include "base/memory.h"
#include "parquet/read/byte_ranges.h"
#include "query/cache/recheck.h"
#include "query/cache/row_cache.h"
#include "query/sweep/sweep_state.h"
#include "store/request_cost.h"

enum { REMOTE_WAVE_BYTES = 64 << 20, LOCAL_WAVE_BYTES = 8 << 20, WAVE_RANGES = 4096 };
enum { PROBE_BYTES = 4 };             /* the magic number at the start of a file */
enum { SMALL_GROUP_BYTES = 1 << 20 }; /* no gap within a row group of the layout "row-groups" is wider */

static const needle__mapped_file *file_of(const needle__byte_range *range)
{
    return &range->unit->hit->file;
}

/* A snapshot holds each file's map once, so its address names the file. */
static int compare_ranges(const void *left, const void *right)
{
    const needle__byte_range *a = left, *b = right;
    uintptr_t x = (uintptr_t)file_of(a)->map.next, y = (uintptr_t)file_of(b)->map.next;
    return x != y ? (x > y) - (x < y) : (a->offset > b->offset) - (a->offset < b->offset);
}

static bool same_file(const needle__byte_range *a, const needle__byte_range *b)
{
    return file_of(a)->map.next == file_of(b)->map.next;
}

static needle_status add(needle__byte_ranges *list, needle__byte_range range, needle_error *err)
{
    needle__byte_range *last = list->items && list->count > 0 ? &list->items[list->count - 1] : NULL;
    if (range.offset > file_of(&range)->identity.size ||
        range.size > file_of(&range)->identity.size - range.offset)
        return needle__fail(err, NEEDLE_ECORRUPT, "the index's map of a file points past its end");
    if (last && last->unit == range.unit && !last->data && range.offset >= last->offset &&
        range.offset <= last->offset + last->size)
        last->size = NEEDLE__MAX(last->size, range.offset + range.size - last->offset);
    else if (NEEDLE__GROW(list->items, list->capacity, list->count + 1) && list->items)
        list->items[list->count++] = range;
    else
        return needle__no_memory(err);
    return NEEDLE_OK;
}

bool needle__read_wave_at_once(const needle_query *q, const needle__unit *unit)
{
    if (q->options.goal != NEEDLE_PLAN_AUTO)
        return q->options.goal != NEEDLE_PLAN_FEWEST_BYTES;
    return !needle__uri_is_local(unit->hit->file.uri) ||
           needle__map_flags(unit->hit->file.map) & NEEDLE__MAP_INTERLEAVED;
}

/* For assertions: whether the ranges are sorted, and no two of one file touch or overlap. */
static inline bool is_merged(const needle__byte_ranges *list)
{
    for (size_t i = 1; i < list->count; i++) {
        const needle__byte_range *last = &list->items[i - 1], *next = &list->items[i];
        if (compare_ranges(last, next) >= 0 ||
            (same_file(last, next) && next->offset <= last->offset + last->size))
            return false;
    }
    return true;
}

/* A caller that asks for the fewest rounds has local paths as slow to reach as a store. */
static uint64_t request_cost(const needle_query *q, const needle__unit *unit)
{
    if (!needle__read_wave_at_once(q, unit))
        return 0;
    bool local = q->options.goal == NEEDLE_PLAN_AUTO && needle__uri_is_local(unit->hit->file.uri);
    uint64_t cost = needle__request_cost_bytes(q->provider.store, local);
    if (needle__map_flags(unit->hit->file.map) & NEEDLE__MAP_SMALL_GROUPS)
        return NEEDLE__MAX(cost, SMALL_GROUP_BYTES);
    return cost;
}

void needle__read_wave_merge(const needle_query *q, needle__byte_ranges *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_ranges);
    needle__byte_range *last = list->items;
    for (const needle__byte_range *next = last + 1; next < list->items + list->count; next++) {
        uint64_t cost = request_cost(q, next->unit);
        if (same_file(last, next) && needle__reads_join(cost, last->offset, last->offset + last->size,
                                                        next->offset, next->offset + next->size)) {
            last->size = NEEDLE__MAX(last->size, next->offset + next->size - last->offset);
            last->unit = NEEDLE__MIN(last->unit, next->unit);
        } else {
            *++last = *next;
        }
    }
    list->count = (size_t)(last - list->items) + 1;
    assert(is_merged(list));
}

typedef struct {
    needle__range_planner base; /* first, so that it can be cast */
    needle_query *query;
    const needle__unit *unit;
    needle__byte_ranges *out;
    needle__deferred_reads *deferred;
} planner;

static needle_status plan_range(needle__range_planner *self, uint64_t offset, size_t size, needle_error *err)
{
    planner *p = (planner *)self;
    return add(p->out, (needle__byte_range){p->unit, offset, size, NULL}, err);
}

static void plan_cached(needle__range_planner *self, const needle__cache_key *key, needle__cached *block)
{
    needle__pins_add(&((planner *)self)->query->wave.pins, key, block);
}

static needle_status plan_dictionary(needle__range_planner *self, const needle__leaf *leaf,
                                     needle__page_ref ref, uint64_t rows, needle_error *err)
{
    planner *p = (planner *)self;
    needle__read_wave *wave = &p->query->wave;
    if (!needle__read_wave_at_once(p->query, p->unit) && !needle__page_read_whole(ref, 0)) {
        bool exact =
            leaf->width > 0 && needle__block_kind_of(ref.blocks) == NEEDLE__BLOCK_RAW && !self->cache;
        uint64_t reads = exact ? rows : NEEDLE__MIN(rows, ref.page->block_count);
        if (needle__block_continues(ref, 1))
            reads = ref.page->block_count;
        if (p->deferred) {
            p->deferred->reads += reads;
            p->deferred->bytes += NEEDLE__MIN(exact ? rows * NEEDLE__MAX(leaf->width, NEEDLE__EXTENT_BYTES)
                                                    : reads * ref.page->stored_size / ref.page->block_count,
                                              ref.page->stored_size);
        }
        return NEEDLE_OK;
    }
    if (self->cache) {
        if (!NEEDLE__GROW(wave->dictionaries, wave->dictionary_capacity, wave->dictionary_count + 1))
            return needle__no_memory(err);
        wave->dictionaries[wave->dictionary_count++] = (needle__fetched_dictionary){p->unit, ref};
    }
    return plan_range(self, ref.page->offset, ref.page->stored_size, err);
}

needle_status needle__read_wave_ranges(needle_query *q, const needle__unit *unit, needle__cache *cache,
                                       needle__byte_ranges *out, needle__deferred_reads *deferred,
                                       needle_error *err)
{
    const needle__mapped_file *file = &unit->hit->file;
    planner p = {{.range = plan_range, .dictionary = plan_dictionary, .cache = cache, .keep = plan_cached},
                 q,
                 unit,
                 out,
                 deferred};
    if (cache)
        p.base.key = needle__mapped_cache_key(file);

    const needle__origin *origins = needle__shape_bind(&q->shape, file->schema);
    for (size_t i = 0; i < q->shape.slot_count; i++) {
        if ((origins[i].kind != NEEDLE__FROM_FILE && origins[i].kind != NEEDLE__FROM_CAST) ||
            (needle__slot_is_time(&q->shape, i) && !needle__unit_needs_time(q, unit)))
            continue;
        const needle__node *node = &file->schema->node.children[origins[i].index];
        for (size_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++) {
            needle__leaf_map map;
            NEEDLE__TRY(needle__map_leaf(file->map, leaf, &map, err));
            NEEDLE__TRY(needle__byte_ranges_of_rows(&p.base, &file->schema->leaves[leaf], &map,
                                                    unit->row_ranges, unit->range_count, err));
        }
    }
    return NEEDLE_OK;
}

static void drop(needle__byte_ranges *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].data);
    list->count = 0;
}

void needle__read_wave_release(needle__read_wave *wave)
{
    drop(&wave->held);
    drop(&wave->wanted);
    needle__pins_release(&wave->pins);
    free(wave->held.items);
    free(wave->wanted.items);
    free(wave->dictionaries);
    needle__arena_release(&wave->arena);
    *wave = (needle__read_wave){0};
}

static uint64_t bytes_from(const needle__byte_ranges *list, size_t first)
{
    uint64_t bytes = 0;
    for (size_t i = first; i < list->count; i++)
        bytes += list->items[i].size;
    return bytes;
}

static needle_status plan_unit(needle_query *q, const needle__unit *unit, needle__deferred_reads *deferred,
                               needle_error *err)
{
    needle__byte_ranges *wanted = &q->wave.wanted;
    bool local = needle__uri_is_local(unit->hit->file.uri);
    size_t before = wanted->count;
    if (unit->hit->mapped)
        return NEEDLE_OK;
    if (!needle__row_cache_holds(q, unit))
        NEEDLE__TRY(needle__read_wave_ranges(q, unit, q->provider.cache, wanted, deferred, err));
    else if (q->own_io && local)
        return NEEDLE_OK; /* the row cache checks the file itself */
    if (wanted->count > before || q->provider.immutable || needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
        return NEEDLE_OK;
    /* A read is what checks a file's identity. On disk one is cheap enough to make every time. */
    if (local || needle__recheck_due(q, unit->hit))
        return add(wanted, (needle__byte_range){unit, 0, PROBE_BYTES, NULL}, err);
    return NEEDLE_OK;
}

needle_status needle__read_wave_plan(needle_query *q, needle_error *err)
{
    needle__read_wave *wave = &q->wave;
    assert(q->next_unit < q->unit_count);
    drop(&wave->held);
    needle__pins_release(&wave->pins);
    wave->dictionary_count = 0;

    /* Keys share pages, so the size of a wave shows only after merging. */
    uint64_t most = needle__uri_is_local(q->units[q->next_unit].hit->file.uri) ? LOCAL_WAVE_BYTES
                                                                               : REMOTE_WAVE_BYTES,
             bytes = 0;
    most = q->provider.memory_bytes ? NEEDLE__MIN(most, q->provider.memory_bytes / 2) : most;
    needle__deferred_reads deferred = {0};                      /* which the wave will come to hold too */
    size_t end = q->sweep ? q->sweep->end_unit : q->unit_count; /* the next sweep decides about the rest */
    for (wave->end_unit = q->next_unit; wave->end_unit < end;) {
        const needle__unit *unit = &q->units[wave->end_unit++];
        size_t before = wave->wanted.count;
        if (needle__unit_wanted(unit, q) && !needle__sweep_holds(q, wave->end_unit - 1))
            NEEDLE__TRY(plan_unit(q, unit, &deferred, err));
        bytes += bytes_from(&wave->wanted, before);
        if (bytes + deferred.bytes < most && wave->wanted.count < WAVE_RANGES)
            continue;
        needle__read_wave_merge(q, &wave->wanted);
        bytes = bytes_from(&wave->wanted, 0);
        if (bytes + deferred.bytes > most / 8 * 7 || wave->wanted.count > (size_t)WAVE_RANGES / 8 * 7)
            break;
    }
    assert(wave->end_unit > q->next_unit && wave->end_unit <= q->unit_count);
    return NEEDLE_OK;
}

/* A copy of a file is known by its size and checksums alone, but callers compare a local file's time. */
static int64_t time_to_expect(const needle_query *q, const needle__mapped_file *file)
{
    needle__identity found;
    if (file->identity.mtime_ns != NEEDLE__ANY_TIME)
        return file->identity.mtime_ns;
    bool known = !q->own_io && needle__uri_is_local(file->uri) &&
                 needle__store_stat(q->provider.store, file->uri, &found, NULL, NULL) == NEEDLE_OK;
    return known ? found.mtime_ns : 0;
}

needle_status needle__read_wave_hand_out(needle_query *q, needle_error *err)
{
    needle__read_wave *wave = &q->wave;
    if (wave->ranges || wave->wanted.count == 0)
        return NEEDLE_OK;
    needle__read_wave_merge(q, &wave->wanted);
    needle__arena_release(&wave->arena);
    needle_range *ranges = needle__arena_alloc(&wave->arena, wave->wanted.count, sizeof *ranges);
    needle_file *files = needle__arena_alloc(&wave->arena, wave->wanted.count, sizeof *files);
    if (!ranges || !files)
        return needle__no_memory(err);

    for (size_t i = 0; i < wave->wanted.count; i++) {
        needle__byte_range *range = &wave->wanted.items[i];
        const needle__mapped_file *file = file_of(range);
        files += i > 0 && !same_file(range - 1, range);
        *files = (needle_file){file->uri, file->identity.size, time_to_expect(q, file), file->identity.tag};
        range->data = needle__malloc(range->size + NEEDLE__BUF_SLACK);
        if (!range->data)
            return needle__no_memory(err);
        ranges[i] = (needle_range){files, range->offset, range->size, range->data};
    }
    wave->ranges = ranges;
    return NEEDLE_OK;
}

/* Each range counts for the first key that needs it, and the sums are the store's own. */
static void share_traffic(const needle__byte_ranges *list, needle__traffic left)
{
    for (size_t i = 0; i < list->count; i++) {
        needle__traffic *traffic = &list->items[i].unit->answer->traffic;
        bool last = i + 1 == list->count;
        needle__traffic share = left;
        if (!last)
            share = (needle__traffic){NEEDLE__MIN(left.bytes, list->items[i].size), left.requests > 0,
                                      .cache_hits = left.cache_hits > 0};
        needle__traffic_add(traffic, &share);
        left = (needle__traffic){left.bytes - share.bytes, left.requests - share.requests,
                                 .cache_hits = left.cache_hits - share.cache_hits};
    }
}

needle_status needle__read_wave_accept(needle_query *q, const needle__traffic *traffic, needle_error *err)
{
    needle__read_wave *wave = &q->wave;
    if (wave->wanted.count == 0)
        return NEEDLE_OK;
    assert(wave->ranges); /* the wanted ranges have their buffers */
    if (!NEEDLE__GROW(wave->held.items, wave->held.capacity, wave->held.count + wave->wanted.count))
        return needle__no_memory(err);
    for (size_t i = 0; !traffic && i < wave->wanted.count; i++) { /* the caller has checked the files */
        const needle__byte_range *range = &wave->wanted.items[i];
        if (i == 0 || !same_file(range - 1, range))
            needle__recheck_note(q, range->unit->hit, true);
    }
    share_traffic(&wave->wanted,
                  traffic ? *traffic
                          : (needle__traffic){bytes_from(&wave->wanted, 0), .requests = wave->wanted.count});
    memcpy(wave->held.items + wave->held.count, wave->wanted.items,
           wave->wanted.count * sizeof *wave->held.items);
    wave->held.count += wave->wanted.count;
    if (wave->held.count > wave->wanted.count)
        qsort(wave->held.items, wave->held.count, sizeof *wave->held.items, compare_ranges);
    wave->wanted.count = 0;
    wave->ranges = NULL;
    return NEEDLE_OK;
}

/* A part that is put back from a backup gets a new tag, and its checksums vouch for it. Reads ask for the
 * recorded version first, since the disk cache holds only bytes of a known one. False if none can change. */
static bool accept_copies(needle_query *q, needle__read *reads)
{
    needle__read_wave *wave = &q->wave;
    needle__identity *copy = NULL;
    for (size_t i = 0; i < wave->wanted.count; i++) {
        const needle__mapped_file *file = file_of(&wave->wanted.items[i]);
        if (!reads[i].expect || !needle__map_has_checksums(file->map))
            continue;
        needle__identity any = needle__identity_of_size(file->identity.size);
        if (!copy || copy->size != any.size)
            copy = needle__arena_copy(&wave->arena, &any, sizeof any);
        if (!copy)
            return false;
        reads[i].expect = copy;
    }
    return copy != NULL;
}

/* The first read of a file that is due for a recheck must reach the store. The pages of a part with a mask
 * may hold erased rows, so they stay out of the disk cache. */
static needle__read_caching caching_of(const needle_query *q, const needle__byte_range *range)
{
    const needle__hit *hit = range->unit->hit;
    if (hit->masked || (range->offset == 0 && range->size == PROBE_BYTES))
        return NEEDLE__READ_UNCACHED;
    bool first = range == q->wave.wanted.items || !same_file(range - 1, range);
    return first && needle__recheck_due(q, hit) ? NEEDLE__READ_REFRESHING : NEEDLE__READ_CACHED;
}

/* A failure does not say which file is stale, so all files of the wave are then due for a recheck. */
static void note_versions(const needle_query *q, const needle__read *reads, needle_status st)
{
    for (size_t i = 0; i < q->wave.wanted.count; i++) {
        const needle__byte_range *range = &q->wave.wanted.items[i];
        bool first = i == 0 || !same_file(range - 1, range);
        if (first && (st == NEEDLE_ESTALE || (st == NEEDLE_OK && reads[i].caching != NEEDLE__READ_CACHED)))
            needle__recheck_note(q, range->unit->hit, st == NEEDLE_OK);
    }
}

needle_status needle__read_wave_fetch(needle_query *q, needle_error *err)
{
    needle__read_wave *wave = &q->wave;
    NEEDLE__TRY(needle__read_wave_hand_out(q, err));
    if (wave->wanted.count == 0)
        return NEEDLE_OK;
    needle__read *reads = needle__arena_alloc(&wave->arena, wave->wanted.count, sizeof *reads);
    if (!reads)
        return needle__no_memory(err);
    for (size_t i = 0; i < wave->wanted.count; i++) {
        const needle__byte_range *s = &wave->wanted.items[i];
        bool any_version = needle__query_has(q, NEEDLE_QUERY_NO_VERIFY) ||
                           (q->provider.immutable && needle__uri_is_local(file_of(s)->uri));
        const needle__identity *expect = any_version ? NULL : &file_of(s)->identity;
        reads[i] = (needle__read){file_of(s)->uri, expect, s->offset, s->size, s->data, caching_of(q, s)};
    }
    needle__traffic traffic = {0};
    needle_status st =
        needle__store_read(q->provider.store, reads, wave->wanted.count, &traffic, &q->control, err);
    if (st == NEEDLE_ESTALE && q->provider.immutable && accept_copies(q, reads))
        st = needle__store_read(q->provider.store, reads, wave->wanted.count, &traffic, &q->control, err);
    note_versions(q, reads, st);
    NEEDLE__TRY(st);
    return needle__read_wave_accept(q, &traffic, err);
}

/* NULL unless one fetched range holds all the bytes. */
static const uint8_t *find_held(const needle__read_wave *wave, uint64_t offset, size_t size)
{
    needle__byte_range asked = {wave->unit, offset, size, NULL};
    size_t low = 0, high = wave->held.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_ranges(&wave->held.items[middle], &asked) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    /* Ranges of different rounds may overlap, so an earlier one can reach further. */
    for (; low > 0 && same_file(&wave->held.items[low - 1], &asked); low--) {
        const needle__byte_range *held = &wave->held.items[low - 1];
        if (offset + size <= held->offset + held->size)
            return held->data + (offset - held->offset);
    }
    return NULL;
}

static bool holds(needle__page_input *self, uint64_t offset, size_t size)
{
    return find_held((needle__read_wave *)self, offset, size) != NULL;
}

static needle_status read_held(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                               const uint8_t **out, needle_error *err)
{
    needle__read_wave *wave = (needle__read_wave *)self;
    const uint8_t *held = find_held(wave, offset, size);
    *out = held ? held : room;
    if (held || size == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(add(&wave->wanted, (needle__byte_range){wave->unit, offset, size, NULL}, err));
    return NEEDLE__NEED_MORE;
}

static needle__cached *find_pinned(needle__page_input *self, const needle__cache_key *key)
{
    return needle__pins_find(&((needle__read_wave *)self)->pins, key);
}

needle__page_input *needle__read_wave_input(needle_query *q, const needle__unit *unit)
{
    q->wave.unit = unit;
    q->wave.input = (needle__page_input){.read = read_held,
                                         .cache = q->provider.cache,
                                         .find_evicted = find_pinned,
                                         .holds = holds,
                                         .traffic = &unit->answer->traffic};
    if (q->provider.cache)
        q->wave.input.key = needle__mapped_cache_key(&unit->hit->file);
    return &q->wave.input;
}
