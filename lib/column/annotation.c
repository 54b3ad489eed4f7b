#include "column/annotation.h"

const needle__annotation *needle__annotation_of(const needle__field *field)
{
    static const needle__annotation none;
    return field->annotation ? field->annotation : &none;
}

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
static bool is_essential(const needle__field *field, needle__note note)
{
    return note == NEEDLE__NOTE_GEO || (note == NEEDLE__NOTE_LOGICAL_TYPE && !needle__field_is_text(field));
}

static needle__annotation merge(const needle__field *into, const needle__field *other)
{
    const needle__annotation *a = needle__annotation_of(into), *b = needle__annotation_of(other);
    needle__annotation merged = *a;
    for (needle__note note = 0; note < NEEDLE__NOTE_COUNT; note++) {
        if (!differ(a, b, note))
            continue;
        if (!is_essential(into, note) || !is_essential(other, note))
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

static bool is_same(const needle__annotation *a, const needle__annotation *b)
{
    for (needle__note note = 0; note < NEEDLE__NOTE_COUNT; note++) {
        if (differ(a, b, note))
            return false;
    }
    return a->storage == b->storage && a->converted == b->converted && a->list_size == b->list_size &&
           a->primary_geometry == b->primary_geometry && a->conflicting == b->conflicting;
}

bool needle__annotations_same(const needle__field *a, const needle__field *b)
{
    bool same =
        a->child_count == b->child_count && is_same(needle__annotation_of(a), needle__annotation_of(b));
    for (size_t i = 0; same && i < a->child_count; i++)
        same = needle__annotations_same(&a->children[i], &b->children[i]);
    return same;
}

needle_status needle__annotation_unify(needle__arena *arena, needle__field *into, const needle__field *other,
                                       needle_error *err)
{
    if (!into->annotation && !other->annotation)
        return NEEDLE_OK;
    needle__annotation merged = merge(into, other);
    if (is_same(&merged, needle__annotation_of(into)))
        return NEEDLE_OK;
    into->annotation = needle__annotation_copy(arena, &merged);
    return into->annotation ? NEEDLE_OK : needle__no_memory(err);
}
