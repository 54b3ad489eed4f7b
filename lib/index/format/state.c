#include "index/format/state.h"

#include "base/memory.h"

needle_status needle__state_load(needle__state *state, const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__object_load(&state->object, control, err));
    state->marks = needle__object_section(&state->object, NEEDLE__SECTION_MARKS, 0);
    state->masks = needle__object_section(&state->object, NEEDLE__SECTION_MASKS, 0);
    return NEEDLE_OK;
}

static needle_status read_mask(const needle__state *state, needle__span row_ranges, needle__row_ranges *out,
                               needle__object_wave *wave, const needle__control *control, needle_error *err)
{
    uint64_t stored = state->masks.size / sizeof(needle__row_range);
    if (row_ranges.offset > stored || row_ranges.size > stored - row_ranges.offset)
        return needle__object_damaged(&state->object, "a mask is out of bounds", err);
    uint64_t offset = state->masks.offset + row_ranges.offset * sizeof(needle__row_range);
    if (wave) {
        needle__object_wave_want(wave, &state->object, offset, row_ranges.size * sizeof(needle__row_range));
        return NEEDLE_OK;
    }
    needle__bytes bytes;
    NEEDLE__TRY(needle__object_bytes(&state->object, offset, row_ranges.size * sizeof(needle__row_range),
                                     &bytes, control, err));
    *out = (needle__row_ranges){(const needle__row_range *)(const void *)bytes.next, row_ranges.size};
    return NEEDLE_OK;
}

int needle__state_compare_marks(const void *left, const void *right)
{
    const needle__stored_mark *a = left, *b = right;
    if (a->fragment != b->fragment)
        return a->fragment < b->fragment ? -1 : 1;
    return (a->file > b->file) - (a->file < b->file);
}

needle_status needle__state_mark(const needle__state *state, uint64_t fragment, uint64_t file,
                                 needle__mark *out, needle__object_wave *wave, const needle__control *control,
                                 needle_error *err)
{
    *out = (needle__mark){0};
    if (state->marks.size == 0)
        return NEEDLE_OK;
    needle__bytes marks;
    NEEDLE__TRY(
        needle__object_bytes(&state->object, state->marks.offset, state->marks.size, &marks, control, err));
    const needle__stored_mark wanted = {.fragment = fragment, .file = file};
    const needle__stored_mark *mark =
        bsearch(&wanted, marks.next, marks.left / sizeof wanted, sizeof wanted, needle__state_compare_marks);
    if (!mark)
        return NEEDLE_OK;
    out->dropped = mark->flags & NEEDLE__MARK_DROPPED;
    out->unchecked = mark->flags & NEEDLE__MARK_UNCHECKED;
    out->deletes = mark->deletes;
    NEEDLE__TRY(read_mask(state, mark->deleted, &out->deleted, wave, control, err));
    return read_mask(state, mark->forgotten, &out->forgotten, wave, control, err);
}

needle_status needle__mark_apply(const needle__mark *mark, needle__row_ranges *row_ranges,
                                 needle__arena *arena, needle_error *err)
{
    return needle__row_ranges_hide(row_ranges, mark->deleted, arena) &&
                   needle__row_ranges_hide(row_ranges, mark->forgotten, arena)
               ? NEEDLE_OK
               : needle__no_memory(err);
}

needle_status needle__state_forgotten(const needle__state *state, needle__forgotten *out,
                                      const needle__control *control, needle_error *err)
{
    needle__bytes in;
    NEEDLE__TRY(needle__object_read(&state->object, NEEDLE__SECTION_FORGOTTEN, 0, &in, control, err));
    if (!needle__bytes_copy(&in, out->salt, sizeof out->salt))
        return needle__object_damaged(&state->object, "it has no salt", err);
    out->keys = (const needle__forgotten_key *)in.next;
    out->count = in.left / sizeof *out->keys;
    return NEEDLE_OK;
}

static void make_filter(const needle__forgotten *list, needle__bytes key, needle__forgotten_key *out)
{
    uint64_t hash = needle__hash(key.next, key.left, needle__load64(list->salt));
    memcpy(out->filter, &hash, sizeof out->filter);
}

void needle__forgotten_make(const needle__forgotten *list, needle__bytes key, needle__forgotten_key *out)
{
    make_filter(list, key, out);
    needle__hmac_sha256(list->salt, sizeof list->salt, key.next, key.left, out->digest);
}

static int compare_filters(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(needle__forgotten_key, digest));
}

int needle__forgotten_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(needle__forgotten_key));
}

const needle__forgotten_key *needle__forgotten_find(const needle__forgotten *list, needle__bytes key)
{
    if (list->count == 0)
        return NULL;
    needle__forgotten_key wanted;
    make_filter(list, key, &wanted);
    if (!bsearch(&wanted, list->keys, list->count, sizeof wanted, compare_filters))
        return NULL;
    needle__forgotten_make(list, key, &wanted);
    return bsearch(&wanted, list->keys, list->count, sizeof wanted, needle__forgotten_compare);
}
