/* A probe is the search for one key in one fragment. Each step is taken for many probes at once. So their
 * cache misses overlap, and a remote index costs a round trip for each step instead of each probe. */
#include "index/read/probe.h"

#include "base/memory.h"

enum { PROBES_AT_ONCE = 8192 };

typedef struct {
    size_t key;
    size_t fragment;
    const needle__postings *table;
    uint64_t block;
    needle__span place; /* of the block, and then of the value */
} probe;

typedef struct {
    const needle__snapshot *snapshot;
    size_t table;
    needle__found_list *out;
    const needle__control *control;
    size_t key, fragment; /* of the value at hand */
} search;

static needle_status add_postings(void *context, needle__bytes value, bool certain, needle_error *err)
{
    search *s = context;
    bool covering = needle__table_covers(&s->snapshot->registry.settings, s->table);
    for (needle__posting posting = {0}; value.left > 0;) {
        if (!needle__posting_next(&value, covering, &posting))
            return needle__object_damaged(s->snapshot->fragments[s->fragment]->objects, "bad postings", err);
        if (!NEEDLE__GROW(s->out->items, s->out->capacity, s->out->count + 1))
            return needle__no_memory(err);
        s->out->items[s->out->count++] = (needle__found){s->key, s->fragment, posting, !certain};
    }
    return NEEDLE_OK;
}

static needle_status aim(const search *s, const needle__bytes *keys, size_t key, probe *probes, size_t *count,
                         needle__object_wave *wave, needle_error *err)
{
    bool sorted = needle__table_is_sorted(&s->snapshot->registry.settings, s->table);
    uint64_t hash = needle__key_hash(keys[key]);
    for (size_t i = 0; i < s->snapshot->registry.fragment_count; i++) {
        const needle__fragment *fragment = s->snapshot->fragments[i];
        const needle__postings *table =
            needle__fragment_table(fragment, needle__hash_range(hash, fragment->object_count), s->table);
        if (table->block_count == 0)
            continue;
        probe *p = &probes[(*count)++];
        *p = (probe){key, i, table, needle__postings_bucket(table, hash), {0}};
        if (sorted)
            NEEDLE__TRY(needle__postings_locate(table, keys[key], &p->block, s->control, err));
        needle__object_wave_want(wave, table->object, table->directory + 8 * p->block, 8);
    }
    return NEEDLE_OK;
}

/* The entries of one digest are in no order of files. */
static needle_status match_digests(search *s, const probe *p, needle__bytes key, needle_error *err)
{
    size_t before = s->out->count;
    NEEDLE__TRY(needle__postings_match(p->table, p->place, key, add_postings, s, s->control, err));
    if (s->out->count > before + 1)
        needle__probe_sort(
            &(needle__found_list){.items = s->out->items + before, .count = s->out->count - before});
    return NEEDLE_OK;
}

static needle_status run_probes(search *s, const needle__bytes *keys, probe *probes, size_t count,
                                needle__object_wave *wave, needle_error *err)
{
    NEEDLE__TRY(needle__object_wave_run(wave, s->control, err));
    for (probe *p = probes; p < probes + count; p++) {
        NEEDLE__TRY(needle__postings_block(p->table, p->block, &p->place, s->control, err));
        needle__object_wave_want(wave, p->table->object, p->place.offset, p->place.size);
    }
    NEEDLE__TRY(needle__object_wave_run(wave, s->control, err));
    for (probe *p = probes; p < probes + count; p++) {
        if (p->table->digests)
            continue;
        NEEDLE__TRY(needle__postings_search(p->table, p->place, keys[p->key], &p->place, s->control, err));
        needle__object_wave_want(wave, p->table->object, p->place.offset, p->place.size);
    }
    NEEDLE__TRY(needle__object_wave_run(wave, s->control, err));
    for (const probe *p = probes; p < probes + count; p++) {
        needle__bytes value;
        s->key = p->key;
        s->fragment = p->fragment;
        if (p->table->digests) {
            NEEDLE__TRY(match_digests(s, p, keys[p->key], err));
            continue;
        }
        NEEDLE__TRY(
            needle__object_bytes(p->table->object, p->place.offset, p->place.size, &value, s->control, err));
        NEEDLE__TRY(add_postings(s, value, true, err));
    }
    return needle__control_check(s->control, err);
}

needle_status needle__snapshot_probe(const needle__snapshot *snapshot, size_t table,
                                     const needle__bytes *keys, size_t key_count, needle__found_list *out,
                                     const needle__control *control, needle_error *err)
{
    size_t fragments = snapshot->registry.fragment_count;
    size_t keys_at_once = NEEDLE__MIN(PROBES_AT_ONCE / (fragments + 1) + 1, key_count);
    probe *probes = needle__malloc(keys_at_once * fragments * sizeof *probes);
    if (!probes)
        return needle__no_memory(err);
    search s = {.snapshot = snapshot, .table = table, .out = out, .control = control};
    needle__object_wave wave = {0};
    needle_status st = NEEDLE_OK;
    for (size_t key = 0; st == NEEDLE_OK && key < key_count;) {
        size_t count = 0;
        for (size_t end = NEEDLE__MIN(key + keys_at_once, key_count); st == NEEDLE_OK && key < end; key++)
            st = aim(&s, keys, key, probes, &count, &wave, err);
        if (st == NEEDLE_OK)
            st = run_probes(&s, keys, probes, count, &wave, err);
    }
    free(probes);
    return needle__object_wave_finish(&wave, st, control, err);
}

static needle_status add_entry(void *context, needle__bytes key, needle__bytes value, needle_error *err)
{
    (void)key;
    return add_postings(context, value, true, err);
}

static int compare_files(const void *left, const void *right)
{
    const needle__found *a = left, *b = right;
    if (a->fragment != b->fragment)
        return a->fragment < b->fragment ? -1 : 1;
    return (a->posting.file > b->posting.file) - (a->posting.file < b->posting.file);
}

void needle__probe_sort(needle__found_list *found)
{
    if (found->count > 1)
        qsort(found->items, found->count, sizeof *found->items, compare_files);
}

size_t needle__probe_end_of_file(const needle__found_list *found, size_t first)
{
    size_t end = first + 1;
    while (end < found->count && compare_files(&found->items[first], &found->items[end]) == 0)
        end++;
    return end;
}

needle_status needle__snapshot_probe_range(const needle__snapshot *snapshot, size_t table,
                                           const needle__key_interval *interval, needle__found_list *out,
                                           const needle__control *control, needle_error *err)
{
    search s = {.snapshot = snapshot, .table = table, .out = out, .control = control};
    bool sorted = needle__table_is_sorted(&snapshot->registry.settings, table);
    for (; s.fragment < snapshot->registry.fragment_count; s.fragment++) {
        const needle__fragment *fragment = snapshot->fragments[s.fragment];
        for (size_t i = 0; i < fragment->object_count; i++)
            NEEDLE__TRY(needle__postings_between(needle__fragment_table(fragment, i, table), sorted, interval,
                                                 add_entry, &s, control, err));
    }
    for (size_t i = 0; i < out->count; i++)
        out->items[i].posting.covering = (needle__bytes){0};
    needle__probe_sort(out);
    return NEEDLE_OK;
}
