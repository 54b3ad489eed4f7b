/* Searching and walking a table of postings in place. */
#include "base/memory.h"
#include "index/format/postings.h"

enum { WALK_BLOCKS = 2048 }; /* fetched at once */

typedef struct {
    uint64_t shared; /* bytes of the previous key */
    needle__bytes suffix;
    needle__span value;
} entry;

static inline bool read_length(needle__bytes *in, unsigned nibble, uint64_t *out)
{
    *out = nibble;
    return nibble < NEEDLE__NIBBLE_ESCAPE || needle__bytes_varint(in, out);
}

static inline bool read_entry(const needle__object *object, needle__bytes *in, entry *out)
{
    const uint8_t *head, *value;
    uint64_t suffix, size;
    if (!needle__bytes_take(in, 1, &head) || !read_length(in, *head >> 4, &out->shared) ||
        !read_length(in, *head & 15, &suffix) || !needle__bytes_take(in, suffix, &out->suffix.next) ||
        !needle__bytes_varint(in, &size))
        return false;
    out->suffix.left = suffix;
    out->value.size = size >> 1;
    if (size & 1)
        return needle__bytes_varint(in, &out->value.offset);
    out->value.offset = (uint64_t)(in->next - object->base);
    return needle__bytes_take(in, out->value.size, &value);
}

needle__postings needle__postings_of(const needle__object *object, uint32_t table, uint64_t ranges)
{
    bool digests =
        needle__object_section(object, NEEDLE__SECTION_DIRECTORY, table + NEEDLE__DIGEST_TABLE).size > 0;
    uint32_t number = digests ? table + NEEDLE__DIGEST_TABLE : table;
    needle__section directory = needle__object_section(object, NEEDLE__SECTION_DIRECTORY, number);
    return (needle__postings){.object = object,
                              .directory = directory.offset,
                              .block_count = directory.size / 8,
                              .key_count =
                                  needle__object_section(object, NEEDLE__SECTION_BLOCKS, number).count,
                              .ranges = ranges,
                              .exists = directory.kind == NEEDLE__SECTION_DIRECTORY,
                              .digests = digests,
                              .doubtful = digests ? directory.count : 0};
}

/* One byte parts the digest from the key, which may be empty. */
needle__entry_key needle__postings_entry_key(const needle__postings *table, needle__bytes stored)
{
    const uint8_t *digest;
    if (table->digests && !needle__bytes_take(&stored, NEEDLE__KEY_DIGEST_SIZE + 1, &digest))
        return (needle__entry_key){.hash = needle__key_prefix(stored)};
    if (!stored.next)
        stored.next = (const uint8_t *)"";
    return (needle__entry_key){stored, needle__key_hash(stored)};
}

bool needle__key_interval_through(needle__arena *arena, needle__bytes last, needle__key_interval *interval)
{
    /* A NUL follows the copy. */
    interval->end = (needle__bytes){needle__arena_copy(arena, last.next, last.left), last.left + 1};
    return interval->end.next != NULL;
}

bool needle__key_interval_of_prefix(needle__arena *arena, needle__bytes prefix, needle__key_interval *out)
{
    *out = (needle__key_interval){.low = prefix};
    while (prefix.left > 0 && prefix.next[prefix.left - 1] == UINT8_MAX)
        prefix.left--;
    if (prefix.left == 0)
        return true;
    uint8_t *end = needle__arena_copy(arena, prefix.next, prefix.left);
    if (end)
        end[prefix.left - 1]++;
    out->end = (needle__bytes){end, prefix.left};
    return end != NULL;
}

needle_status needle__postings_block(const needle__postings *table, uint64_t number, needle__span *block,
                                     const needle__control *control, needle_error *err)
{
    needle__bytes bytes;
    NEEDLE__TRY(needle__object_bytes(table->object, table->directory + 8 * number, 8, &bytes, control, err));
    uint64_t place = needle__load64(bytes.next);
    *block = (needle__span){place >> NEEDLE__BLOCK_SIZE_BITS, place % (1 << NEEDLE__BLOCK_SIZE_BITS)};
    return NEEDLE_OK;
}

needle_status needle__postings_locate(const needle__postings *table, needle__bytes key, uint64_t *block,
                                      const needle__control *control, needle_error *err)
{
    *block = 0;
    for (uint64_t end = table->block_count; end - *block > 1;) {
        uint64_t middle = *block + (end - *block) / 2;
        needle__span place;
        needle__bytes in;
        entry first;
        NEEDLE__TRY(needle__postings_block(table, middle, &place, control, err));
        NEEDLE__TRY(needle__object_bytes(table->object, place.offset, place.size, &in, control, err));
        if (!read_entry(table->object, &in, &first))
            return needle__object_damaged(table->object, "bad postings", err);
        if (needle__bytes_compare(first.suffix, key) <= 0)
            *block = middle;
        else
            end = middle;
    }
    return NEEDLE_OK;
}

/* No key is rebuilt. `matched` bytes of the previous one, which is smaller, equal those of `key`: an entry
 * that shares more with it is smaller too, and one that shares less is larger. */
needle_status needle__postings_search(const needle__postings *table, needle__span block, needle__bytes key,
                                      needle__span *value, const needle__control *control, needle_error *err)
{
    needle__bytes in;
    NEEDLE__TRY(needle__object_bytes(table->object, block.offset, block.size, &in, control, err));
    *value = (needle__span){0};
    for (size_t matched = 0; in.left > 0;) {
        entry e;
        if (!read_entry(table->object, &in, &e))
            return needle__object_damaged(table->object, "bad postings", err);
        if (e.shared > matched)
            continue;
        if (e.shared < matched)
            break;
        size_t same = 0;
        for (; same < e.suffix.left && matched < key.left && e.suffix.next[same] == key.next[matched]; same++)
            matched++;
        if (same == e.suffix.left && matched == key.left) {
            *value = e.value;
            break;
        }
        if (same < e.suffix.left && (matched == key.left || e.suffix.next[same] > key.next[matched]))
            break;
    }
    return NEEDLE_OK;
}

/* Entries of digests share no more than their digest with the entry before. */
needle_status needle__postings_match(const needle__postings *table, needle__span block, needle__bytes key,
                                     needle__match_fn visit, void *context, const needle__control *control,
                                     needle_error *err)
{
    uint64_t wanted = needle__hash_digest(needle__key_hash(key)), digest = 0;
    needle__bytes in, value;
    NEEDLE__TRY(needle__object_bytes(table->object, block.offset, block.size, &in, control, err));
    while (in.left > 0 && digest <= wanted) {
        entry e;
        const uint8_t *own, *mark;
        if (!read_entry(table->object, &in, &e) || e.shared > NEEDLE__KEY_DIGEST_SIZE ||
            !needle__bytes_take(&e.suffix, NEEDLE__KEY_DIGEST_SIZE - e.shared, &own))
            return needle__object_damaged(table->object, "bad postings", err);
        digest &= ~(UINT64_MAX >> 8 * e.shared);
        digest |=
            needle__key_prefix((needle__bytes){own, NEEDLE__KEY_DIGEST_SIZE - e.shared}) >> 8 * e.shared;
        bool whole = needle__bytes_take(&e.suffix, 1, &mark);
        if (digest != wanted || (whole && needle__bytes_compare(e.suffix, key) != 0))
            continue;
        NEEDLE__TRY(needle__object_bytes(table->object, e.value.offset, e.value.size, &value, control, err));
        NEEDLE__TRY(visit(context, value, whole, err));
    }
    return NEEDLE_OK;
}

typedef struct {
    const needle__postings *table;
    needle__walk_pages pages;
    needle__entry_fn visit;
    void *context;
    const needle__control *control;
    needle__buf key;
} walk;

static needle_status walk_block(walk *w, uint64_t number, needle_error *err)
{
    const needle__object *object = w->table->object;
    needle__span place;
    needle__bytes in, value;
    NEEDLE__TRY(needle__postings_block(w->table, number, &place, w->control, err));
    NEEDLE__TRY(needle__object_bytes(object, place.offset, place.size, &in, w->control, err));
    for (w->key.size = 0; in.left > 0;) {
        entry e;
        if (!read_entry(object, &in, &e) || e.shared > w->key.size)
            return needle__object_damaged(object, "bad postings", err);
        w->key.size = e.shared;
        if (!needle__buf_append(&w->key, e.suffix.next, e.suffix.left))
            return needle__no_memory(err);
        NEEDLE__TRY(needle__object_bytes(object, e.value.offset, e.value.size, &value, w->control, err));
        NEEDLE__TRY(w->visit(w->context, needle__buf_bytes(&w->key), value, err));
    }
    return NEEDLE_OK;
}

static needle_status walk_blocks(walk *w, uint64_t first, uint64_t last, needle_error *err)
{
    const needle__object *object = w->table->object;
    needle__span from, to;
    needle__bytes places;
    needle__object_wave wave = {0};
    NEEDLE__TRY(needle__control_check(w->control, err));
    NEEDLE__TRY(needle__object_bytes(object, w->table->directory + 8 * first, 8 * (last - first + 1), &places,
                                     w->control, err));
    NEEDLE__TRY(needle__postings_block(w->table, first, &from, w->control, err));
    NEEDLE__TRY(needle__postings_block(w->table, last, &to, w->control, err));
    uint64_t size = to.offset + to.size - from.offset;
    needle__object_wave_want(&wave, object, from.offset, size);
    NEEDLE__TRY(needle__object_wave_run(&wave, w->control, err));
    for (uint64_t number = first; number <= last; number++)
        NEEDLE__TRY(walk_block(w, number, err));
    if (w->pages == NEEDLE__EVICT_PAGES && last - first >= WALK_BLOCKS / 8) {
        needle__object_evict(object, from.offset, size);
        needle__object_evict(object, w->table->directory + 8 * first, 8 * (last - first + 1));
    }
    return NEEDLE_OK;
}

needle_status needle__postings_walk(const needle__postings *table, uint64_t first, uint64_t last,
                                    needle__walk_pages pages, needle__entry_fn visit, void *context,
                                    const needle__control *control, needle_error *err)
{
    walk w = {table, pages, visit, context, control, {0}};
    needle_status st = NEEDLE_OK;
    for (; st == NEEDLE_OK && first <= last; first += WALK_BLOCKS)
        st = walk_blocks(&w, first, NEEDLE__MIN(last, first + WALK_BLOCKS - 1), err);
    needle__buf_release(&w.key);
    return st;
}

typedef struct {
    const needle__key_interval *interval;
    needle__entry_fn visit;
    void *context;
} filter;

static needle_status visit_if_inside(void *context, needle__bytes key, needle__bytes value, needle_error *err)
{
    const filter *f = context;
    return needle__key_interval_holds(f->interval, key) ? f->visit(f->context, key, value, err) : NEEDLE_OK;
}

needle_status needle__postings_between(const needle__postings *table, bool sorted,
                                       const needle__key_interval *interval, needle__entry_fn visit,
                                       void *context, const needle__control *control, needle_error *err)
{
    if (table->block_count == 0)
        return NEEDLE_OK;
    uint64_t first = 0, last = table->block_count - 1;
    if (sorted && interval->low.left > 0)
        NEEDLE__TRY(needle__postings_locate(table, interval->low, &first, control, err));
    if (sorted && interval->end.next)
        NEEDLE__TRY(needle__postings_locate(table, interval->end, &last, control, err));
    return needle__postings_walk(table, first, last, NEEDLE__KEEP_PAGES, visit_if_inside,
                                 &(filter){interval, visit, context}, control, err);
}
