#include "index/read/key_stats.h"

#include "base/json.h"
#include "base/memory.h"
#include "index/read/snapshot.h"

enum { KEYS_A_HASH_RANGE = 1 << 14, KEYS_A_DRAW = 2, MOST_KEYS_READ = 1 << 20 };

typedef struct {
    uint64_t hash;
    size_t at, size; /* in `keys`; size SIZE_MAX: the slot is empty */
} slot;

/* An entry that has only a digest, and one of its visible rows. */
typedef struct {
    uint64_t digest;
    size_t fragment;
    uint64_t file, row;
} unread_key;

/* The distinct keys with a visible row, in one range of hashes. */
typedef struct {
    needle__snapshot *snapshot;
    const needle__control *control;
    uint64_t low, high;
    size_t fragment;
    const needle__postings *table; /* that is being walked */
    needle__buf keys;
    slot *slots;
    size_t slot_count, key_count;
    unread_key *unread; /* are not among the slots, and may repeat any key with their digest */
    size_t unread_count, unread_capacity;
    uint64_t entries;
    needle__buf row_ranges;
} key_set;

/* Sets *row to a visible row of the posting, if it has any. */
static needle_status is_visible(key_set *s, const needle__posting *posting, bool *out, uint64_t *row,
                                needle_error *err)
{
    needle__mark mark;
    NEEDLE__TRY(needle__snapshot_mark(s->snapshot, s->fragment, posting->file, &mark, s->control, err));
    *out = !mark.dropped;
    *row = *out ? posting->last.first : *row;
    if (mark.dropped || mark.deleted.count + mark.forgotten.count == 0)
        return NEEDLE_OK;
    if (!needle__buf_reserve(&s->row_ranges, posting->range_count * sizeof(needle__row_range)))
        return needle__no_memory(err);
    needle__row_range *row_ranges = (needle__row_range *)(void *)s->row_ranges.data;
    needle__posting_row_ranges(posting, row_ranges);
    needle__row_ranges list = {row_ranges, posting->range_count};
    needle__arena scratch = {0};
    needle_status st = needle__mark_apply(&mark, &list, &scratch, err);
    *out = st == NEEDLE_OK && list.count > 0;
    *row = *out ? list.items->first : *row;
    needle__arena_release(&scratch);
    return st;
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

static needle_status add_key(key_set *s, needle__bytes key, uint64_t hash, needle_error *err)
{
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

static needle_status add_unread(key_set *s, unread_key key, needle_error *err)
{
    if (!NEEDLE__GROW(s->unread, s->unread_capacity, s->unread_count + 1))
        return needle__no_memory(err);
    s->unread[s->unread_count++] = key;
    return NEEDLE_OK;
}

static needle_status take_entry(void *context, needle__bytes stored, needle__bytes value, needle_error *err)
{
    key_set *s = context;
    needle__entry_key known = needle__postings_entry_key(s->table, stored);
    if (known.hash < s->low || known.hash > s->high)
        return NEEDLE_OK;
    bool covering = needle__table_covers(&s->snapshot->registry.settings, NEEDLE__TABLE_KEYS), visible;
    unread_key last = {known.hash, s->fragment, UINT64_MAX, 0};
    const uint8_t *passed = value.next;
    for (needle__posting posting = {0}; value.left > 0;) {
        uint64_t row = 0;
        if (!needle__posting_next(&value, covering, &posting))
            return needle__object_damaged(s->table->object, "bad postings", err);
        NEEDLE__TRY(is_visible(s, &posting, &visible, &row, err));
        if (visible && posting.file != last.file) {
            s->entries++;
            last.file = posting.file;
            last.row = row;
        }
        needle__object_evict_passed(s->table->object, &passed, value.next);
    }
    if (last.file == UINT64_MAX)
        return NEEDLE_OK;
    return known.key.next ? add_key(s, known.key, known.hash, err) : add_unread(s, last, err);
}

static void clear_keys(key_set *s)
{
    s->keys.size = s->key_count = s->unread_count = 0;
    if (s->slots)
        memset(s->slots, 0xff, s->slot_count * sizeof *s->slots);
}

/* Adds the keys of one of `count` ranges of hashes. No two ranges share a digest. */
static needle_status load_hash_range(key_set *s, uint64_t number, uint64_t count, needle_error *err)
{
    s->low = needle__hash_digest(needle__hash_range_start(number, count));
    s->high = needle__hash_digest(needle__hash_range_start(number + 1, count)) - 1;
    for (s->fragment = 0; s->fragment < s->snapshot->registry.fragment_count; s->fragment++) {
        const needle__fragment *fragment = s->snapshot->fragments[s->fragment];
        uint64_t first = needle__hash_range(s->low, fragment->object_count);
        uint64_t last = needle__hash_range(s->high, fragment->object_count);
        for (uint64_t i = first; i <= last; i++) {
            const needle__postings *table = needle__fragment_table(fragment, i, NEEDLE__TABLE_KEYS);
            s->table = table;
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
    free(s->unread);
}

static int compare_digests(const void *left, const void *right)
{
    const unread_key *a = left, *b = right;
    return (a->digest > b->digest) - (a->digest < b->digest);
}

static void sort_unread(key_set *s)
{
    if (s->unread_count > 1)
        qsort(s->unread, s->unread_count, sizeof *s->unread, compare_digests);
}

static unread_key *find_unread(const key_set *s, uint64_t hash)
{
    unread_key wanted = {.digest = needle__hash_digest(hash)};
    return s->unread_count > 0 ? bsearch(&wanted, s->unread, s->unread_count, sizeof wanted, compare_digests)
                               : NULL;
}

/* A row whose key is a list has other keys too. */
static needle_status take_read_key(void *context, size_t hit, uint64_t row, needle__bytes key,
                                   needle_error *err)
{
    (void)hit, (void)row;
    uint64_t hash = needle__key_hash(key);
    return find_unread(context, hash) ? add_key(context, key, hash, err) : NEEDLE_OK;
}

/* Puts the unread keys among the slots. */
static needle_status read_unread(key_set *s, needle__key_reader read_keys, needle_error *err)
{
    if (s->unread_count == 0)
        return NEEDLE_OK;
    needle__found_list found = {needle__calloc(s->unread_count, sizeof *found.items), s->unread_count,
                                s->unread_count};
    if (!found.items)
        return needle__no_memory(err);
    sort_unread(s);
    for (size_t i = 0; i < found.count; i++) {
        found.items[i].fragment = s->unread[i].fragment;
        found.items[i].posting =
            (needle__posting){.file = s->unread[i].file, .range_count = 1, .last = {s->unread[i].row, 1}};
    }
    needle__arena arena = {0};
    needle__hits hits;
    needle_status st = needle__snapshot_hits(s->snapshot, &found, &arena, &hits, err);
    if (st == NEEDLE_OK)
        st = read_keys(s->snapshot, hits, take_read_key, s, err);
    needle__arena_release(&arena);
    if (st == NEEDLE_OK)
        s->unread_count = 0;
    return st;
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

static bool any_table(const needle__snapshot *snapshot, bool doubtful)
{
    for (size_t i = 0; i < snapshot->registry.fragment_count; i++) {
        for (size_t j = 0; j < snapshot->fragments[i]->object_count; j++) {
            const needle__postings *table =
                needle__fragment_table(snapshot->fragments[i], j, NEEDLE__TABLE_KEYS);
            if (doubtful ? table->doubtful > 0 : table->digests)
                return true;
        }
    }
    return false;
}

bool needle__key_stats_has_digests(const needle__snapshot *snapshot)
{
    return any_table(snapshot, false);
}

/* Counts the keys of a range whose digests show them to be distinct, and puts the others in `doubtful`. */
static needle_status count_certain(key_set *s, key_set *doubtful, uint64_t *count, needle_error *err)
{
    const uint64_t shared = UINT64_MAX;
    sort_unread(s);
    *count += s->key_count;
    for (const slot *key = s->slots; s->unread_count > 0 && key < s->slots + s->slot_count; key++) {
        unread_key *twin = key->size == SIZE_MAX ? NULL : find_unread(s, key->hash);
        if (!twin)
            continue;
        NEEDLE__TRY(add_key(doubtful, (needle__bytes){s->keys.data + key->at, key->size}, key->hash, err));
        --*count;
        if (twin->file != shared)
            NEEDLE__TRY(add_unread(doubtful, *twin, err));
        twin->file = shared;
    }
    for (const unread_key *key = s->unread, *end = key + s->unread_count; key < end; key++) {
        bool repeats = (key > s->unread && key[-1].digest == key->digest) ||
                       (key + 1 < end && key[1].digest == key->digest);
        if (key->file != shared && repeats)
            NEEDLE__TRY(add_unread(doubtful, *key, err));
        else
            *count += key->file != shared;
    }
    return NEEDLE_OK;
}

static needle_status count_by_pass(key_set *s, key_set *doubtful, needle__key_reader read_keys,
                                   needle__key_counts *out, needle_error *err)
{
    uint64_t range_count = stored_keys(s->snapshot) / KEYS_A_HASH_RANGE + 1, certain = 0;
    for (uint64_t i = 0; i < range_count; i++) {
        clear_keys(s);
        NEEDLE__TRY(load_hash_range(s, i, range_count, err));
        NEEDLE__TRY(count_certain(s, doubtful, &certain, err));
        if (doubtful->unread_count > MOST_KEYS_READ)
            return NEEDLE_OK;
    }
    uint64_t most = doubtful->key_count + doubtful->unread_count;
    needle_status st = read_keys ? read_unread(doubtful, read_keys, NULL) : NEEDLE_OK;
    bool exact = doubtful->unread_count == 0;
    *out = (needle__key_counts){certain + (exact ? doubtful->key_count : most), s->entries, exact};
    return st == NEEDLE_ENOMEM ? needle__no_memory(err) : NEEDLE_OK;
}

needle_status needle__key_stats_count(needle__snapshot *snapshot, uint64_t most_entries,
                                      needle__key_reader read_keys, needle__key_counts *out,
                                      const needle__control *control, needle_error *err)
{
    uint64_t keys = stored_keys(snapshot), entries = snapshot->registry.totals.entries;
    bool plain = snapshot->registry.fragment_count <= 1 && snapshot->state.marks.size == 0;
    *out = (needle__key_counts){NEEDLE__MIN(keys, entries), entries, plain && !any_table(snapshot, true)};
    if (out->exact || NEEDLE__MAX(keys, entries) > most_entries)
        return NEEDLE_OK;
    needle_status st = NEEDLE_OK;
    pthread_mutex_lock(&snapshot->lock);
    if (snapshot->counts.exact) {
        *out = snapshot->counts;
    } else {
        key_set s = {.snapshot = snapshot, .control = control}, doubtful = s;
        st = count_by_pass(&s, &doubtful, read_keys, out, err);
        snapshot->counts = *out;
        release_key_set(&s);
        release_key_set(&doubtful);
    }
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

/* The draws are read from the lake together, so each round takes as many as are still wanted. */
needle_status needle__key_stats_sample(needle__snapshot *snapshot, size_t count, uint64_t seed,
                                       needle__key_reader read_keys, needle__buf *json, needle_error *err)
{
    uint64_t range_count = 1;
    while (range_count * KEYS_A_DRAW < stored_keys(snapshot))
        range_count *= 2;
    /* An odd step visits each of a power of two once. */
    uint64_t start = needle__hash(&seed, sizeof seed, 0), step = needle__hash(&seed, sizeof seed, 1) | 1;
    key_set s = {.snapshot = snapshot};
    needle__buf text = {0};
    needle_status st = NEEDLE_OK;
    for (uint64_t i = 0; st == NEEDLE_OK && count > 0 && i < range_count;) {
        clear_keys(&s);
        do
            st = load_hash_range(&s, (start + i++ * step) % range_count, range_count, err);
        while (st == NEEDLE_OK && i < range_count && s.unread_count > 0 &&
               s.key_count + s.unread_count < NEEDLE__MIN(count, MOST_KEYS_READ));
        if (st == NEEDLE_OK)
            st = read_unread(&s, read_keys, err);
        if (st == NEEDLE_OK)
            st = list_keys(&s, &count, &text, json, err);
    }
    needle__buf_release(&text);
    release_key_set(&s);
    return st;
}
