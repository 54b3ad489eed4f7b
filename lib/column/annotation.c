#include "column/annotation.h"

needle__annotation *needle__annotation_copy(needle__arena *arena, const needle__annotation *annotation)
{
    needle__annotation *copy = needle__arena_copy(arena, annotation, sizeof *annotation);
    for (size_t i = 0; copy && i < NEEDLE__NOTE_COUNT; i++) {
        needle__bytes *note = &copy->notes[i];
        if (note->left == 0)
            continue;
        note->next = needle__arena_copy(arena, note->next, note->left);
        if (!note->next)
            return NULL;
    }
    return copy;
}

static bool differ(const needle__annotation *a, const needle__annotation *b, needle__note note)
{
    return needle__bytes_compare(a->notes[note], b->notes[note]) != 0;
}

/* Whether the values cannot be understood without the note, as geometries cannot without their coordinate
 * system. Text can: an ENUM is a string. */
static bool is_essential(bool is_text, needle__note note)
{
    return note == NEEDLE__NOTE_GEO || (note == NEEDLE__NOTE_LOGICAL_TYPE && !is_text);
}

needle__annotation needle__annotation_merge(const needle__annotation *a, bool a_is_text,
                                            const needle__annotation *b, bool b_is_text)
{
    needle__annotation merged = *a;
    for (needle__note note = 0; note < NEEDLE__NOTE_COUNT; note++) {
        if (!differ(a, b, note))
            continue;
        if (!is_essential(a_is_text, note) || !is_essential(b_is_text, note))
            merged.notes[note].left = 0;
        else if (a->notes[note].left == 0)
            merged.notes[note] = b->notes[note];
        else
            merged.conflicting |= b->notes[note].left > 0;
    }
    if (differ(a, b, NEEDLE__NOTE_EXTENSION_DATA) || a->list_size != b->list_size)
        merged.notes[NEEDLE__NOTE_EXTENSION].left = 0;
    if (a->list_size != b->list_size)
        merged.list_size = 0;
    if (a->converted != b->converted)
        merged.converted = 0;
    if (a->storage != b->storage) {
        merged.storage = NEEDLE__STORAGE_USUAL;
        merged.conflicting |= a->storage == NEEDLE__STORAGE_VARIANT || b->storage == NEEDLE__STORAGE_VARIANT;
    }
    merged.primary_geometry |= b->primary_geometry;
    merged.conflicting |= b->conflicting;
    return merged;
}

bool needle__annotation_equal(const needle__annotation *a, const needle__annotation *b)
{
    for (needle__note note = 0; note < NEEDLE__NOTE_COUNT; note++) {
        if (differ(a, b, note))
            return false;
    }
    return a->storage == b->storage && a->converted == b->converted && a->list_size == b->list_size &&
           a->primary_geometry == b->primary_geometry && a->conflicting == b->conflicting;
}
