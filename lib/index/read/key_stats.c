#include "index/read/key_stats.h"

#include "base/json.h"
#include "base/memory.h"
#include "index/read/snapshot.h"

enum { KEYS_A_HASH_RANGE = 1 << 14, KEYS_A_DRAW = 2 };

typedef struct {
    uint64_t hash;
    size_t at, size; /* in `keys`; size SIZE_MAX: the slot is empty */
} slot;

/* The distinct keys with a visible row, in one range of hashes. */
typedef struct {
    const needle__snapshot *snapshot;
    const needle__control *control;
    uint64_t low, high;
    size_t fragment;
    const needle__object *object; /* whose postings are being walked */
    needle__buf keys;
    slot *slots;
    size_t slot_count, key_count;
    uint64_t entries;
    needle__buf row_ranges;
} key_set;

static needle_status is_visible(key_set *s, const needle__posting *posting, bool *out, needle_error *err)
{
    needle__mark mark;
    NEEDLE__TRY(needle__snapshot_mark(s->snapshot, s->fragment, posting->file, &mark, s->control, err));
    *out = !mark.dropped;
    if (mark.dropped || mark.deleted.count + mark.forgotten.count == 0)
        return NEEDLE_OK;
    if (!needle__buf_reserve(&s->row_ranges, posting->range_count * sizeof(needle__row_range)))
        return needle__no_memory(err);
    needle__row_range *row_ranges = (needle__row_range *)(void *)s->row_ranges.data;
    needle__posting_row_ranges(posting, row_ranges);
    /* Forgetting masks all of a key's rows or none. */
    needle__row_ranges list = {row_ranges, posting->range_count};
    *out = needle__row_ranges_subtract(list, mark.forgotten, NULL, 0) > 0 &&
           needle__row_ranges_subtract(list, mark.deleted, NULL, 0) > 0;
    return NEEDLE_OK;
}

static slot *slot_for(slot *slots, size_t count, const needle__buf *keys, uint64_t hash, needle__bytes key)
{
    for (size_t at = hash & (count - 1);; at = (at + 1) & (count - 1)) {
        slot *s = &slots[at];
        if (s->size == SIZE_MAX ||
            (s->hash == hash &&
             needle__bytes_compare((needle__bytes){keys->data + s->at, s->size}, key) == 0))
            return s;
    }
}

static bool grow_slots(key_set *s)
{
    size_t count = NEEDLE__MAX(2 * s->slot_count, 16);
    slot *slots = needle__malloc(count * sizeof *slots);
    if (!slots)
        return false;
    memset(slots, 0xff, count * sizeof *slots);
    for (const slot *old = s->slots; old < s->slots + s->slot_count; old++) {
        if (old->size != SIZE_MAX)
            *slot_for(slots, count, &s->keys, old->hash, (needle__bytes){s->keys.data + old->at, old->size}) =
                *old;
    }
    free(s->slots);
    s->slots = slots;
    s->slot_count = count;
    return true;
}

static needle_status take_entry(void *context, needle__bytes key, needle__bytes value, needle_error *err)
{
    key_set *s = context;
    uint64_t hash = needle__key_hash(key), counted = UINT64_MAX;
    if (hash < s->low || hash > s->high)
        return NEEDLE_OK;
    bool covering = needle__table_covers(&s->snapshot->registry.settings, NEEDLE__TABLE_KEYS), visible;
    const uint8_t *passed = value.next;
    for (needle__posting posting = {0}; value.left > 0;) {
        if (!needle__posting_next(&value, covering, &posting))
            return needle__object_damaged(s->object, "bad postings", err);
        NEEDLE__TRY(is_visible(s, &posting, &visible, err));
        s->entries += visible && posting.file != counted;
        counted = visible ? posting.file : counted;
        needle__object_evict_passed(s->object, &passed, value.next);
    }
    if (counted == UINT64_MAX)
        return NEEDLE_OK;
    if (2 * s->key_count >= s->slot_count && !grow_slots(s))
        return needle__no_memory(err);
    slot *place = slot_for(s->slots, s->slot_count, &s->keys, hash, key);
    if (place->size != SIZE_MAX)
        return NEEDLE_OK;
    if (!needle__buf_append(&s->keys, key.next, key.left))
        return needle__no_memory(err);
    *place = (slot){hash, s->keys.size - key.left, key.left};
    s->key_count++;
    return NEEDLE_OK;
}

static needle_status load_hash_range(key_set *s, uint64_t number, uint64_t count, needle_error *err)
{
    s->low = needle__hash_range_start(number, count);
    s->high = needle__hash_range_start(number + 1, count) - 1;
    s->keys.size = s->key_count = 0;
    if (s->slots)
        memset(s->slots, 0xff, s->slot_count * sizeof *s->slots);
    for (s->fragment = 0; s->fragment < s->snapshot->registry.fragment_count; s->fragment++) {
        const needle__fragment *fragment = s->snapshot->fragments[s->fragment];
        uint64_t first = needle__hash_range(s->low, fragment->object_count);
        uint64_t last = needle__hash_range(s->high, fragment->object_count);
        for (uint64_t i = first; i <= last; i++) {
            const needle__postings *table = needle__fragment_table(fragment, i, NEEDLE__TABLE_KEYS);
            s->object = table->object;
            if (table->block_count > 0)
                NEEDLE__TRY(needle__postings_walk(
                    table, i == first ? needle__postings_bucket(table, s->low) : 0,
                    i == last ? needle__postings_bucket(table, s->high) : table->block_count - 1,
                    NEEDLE__EVICT_PAGES, take_entry, s, s->control, err));
        }
    }
    return NEEDLE_OK;
}

static void release_key_set(key_set *s)
{
    needle__buf_release(&s->keys);
    needle__buf_release(&s->row_ranges);
    free(s->slots);
}

static uint64_t stored_keys(const needle__snapshot *snapshot)
{
    uint64_t keys = 0;
    for (size_t i = 0; i < snapshot->registry.fragment_count; i++) {
        for (size_t j = 0; j < snapshot->fragments[i]->object_count; j++)
            keys += needle__fragment_table(snapshot->fragments[i], j, NEEDLE__TABLE_KEYS)->key_count;
    }
    return keys;
}

needle_status needle__key_stats_count(needle__snapshot *snapshot, uint64_t most_entries,
                                      needle__key_counts *out, const needle__control *control,
                                      needle_error *err)
{
    uint64_t keys = stored_keys(snapshot), entries = snapshot->registry.totals.entries;
    *out = (needle__key_counts){NEEDLE__MIN(keys, entries), entries,
                                snapshot->registry.fragment_count <= 1 && snapshot->state.marks.size == 0};
    if (out->exact || NEEDLE__MAX(keys, entries) > most_entries)
        return NEEDLE_OK;
    needle_status st = NEEDLE_OK;
    pthread_mutex_lock(&snapshot->lock);
    if (!snapshot->counts.exact) {
        key_set s = {.snapshot = snapshot, .control = control};
        uint64_t range_count = keys / KEYS_A_HASH_RANGE + 1, distinct = 0;
        for (uint64_t i = 0; st == NEEDLE_OK && i < range_count; i++) {
            st = load_hash_range(&s, i, range_count, err);
            distinct += s.key_count;
        }
        snapshot->counts = (needle__key_counts){distinct, s.entries, st == NEEDLE_OK};
        release_key_set(&s);
    }
    *out = snapshot->counts;
    pthread_mutex_unlock(&snapshot->lock);
    return st;
}

static needle_status list_keys(const key_set *s, size_t *wanted, needle__buf *text, needle__buf *json,
                               needle_error *err)
{
    const needle__table *table = &s->snapshot->table;
    const needle__field *parts[NEEDLE__MAX_KEY_PARTS];
    for (size_t i = 0; i < table->key_count; i++)
        parts[i] = table->keys[i].field;
    for (const slot *key = s->slots; *wanted > 0 && key < s->slots + s->slot_count; key++) {
        if (key->size == SIZE_MAX)
            continue;
        text->size = 0;
        NEEDLE__TRY(needle__key_format(parts, table->key_count,
                                       (needle__bytes){s->keys.data + key->at, key->size}, text, err));
        needle__json_next(json, NULL);
        needle__json_quote(json, text->data, text->size);
        --*wanted;
    }
    return needle__buf_status(text, err);
}

needle_status needle_index_sample(needle_index *index, size_t count, uint64_t seed, char **report,
                                  needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(index, err);
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    uint64_t range_count = 1;
    while (range_count * KEYS_A_DRAW < stored_keys(snapshot))
        range_count *= 2;
    /* An odd step visits each of a power of two once. */
    uint64_t start = needle__hash(&seed, sizeof seed, 0), step = needle__hash(&seed, sizeof seed, 1) | 1;
    key_set s = {.snapshot = snapshot};
    needle__buf json = {0}, text = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_open(&json, "keys", '[');
    needle_status st = NEEDLE_OK;
    for (uint64_t i = 0; st == NEEDLE_OK && count > 0 && i < range_count; i++) {
        st = load_hash_range(&s, (start + i * step) % range_count, range_count, err);
        if (st == NEEDLE_OK)
            st = list_keys(&s, &count, &text, &json, err);
    }
    needle__buf_text(&json, "]}");
    st = needle__snapshot_confirm(snapshot, st, err);
    if (st == NEEDLE_OK)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    needle__buf_release(&text);
    release_key_set(&s);
    needle__snapshot_release(snapshot);
    return st;
}
