#include "column/names.h"

#include <utf8proc.h>

#include "base/memory.h"
#include "base/utf8.h"

enum { NOT_UTF8 = 0x110000 }; /* plus a byte that starts no character */

/* Takes the next character, in lower case. */
static inline uint32_t take_lower(needle__bytes *name)
{
    uint32_t code = *name->next;
    size_t width = 1;
    if (code >= 'A' && code <= 'Z') {
        code += 'a' - 'A';
    } else if (code >= 0x80) {
        width = needle__utf8_next(name->next, name->left, &code);
        code = width ? (uint32_t)utf8proc_tolower(utf8proc_toupper((int32_t)code))
                     : NOT_UTF8 + (uint32_t)*name->next;
        width = NEEDLE__MAX(width, 1);
    }
    name->next += width;
    name->left -= width;
    return code;
}

static needle__bytes bytes_of(const char *name)
{
    return (needle__bytes){(const uint8_t *)name, strlen(name)};
}

static inline bool is_alike(needle__bytes name, const char *text)
{
    uint8_t first = (uint8_t)text[0];
    if (name.left > 0 && (first | *name.next) < 0x80 && (first | 0x20) != (*name.next | 0x20))
        return false;
    needle__bytes other = bytes_of(text);
    while (name.left > 0 && other.left > 0) {
        if (take_lower(&name) != take_lower(&other))
            return false;
    }
    return name.left == other.left;
}

bool needle__name_alike(const char *a, const char *b)
{
    return is_alike(bytes_of(a), b);
}

/* FNV-1a, which can take a character at a time. */
uint64_t needle__name_hash(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325ULL;
    for (needle__bytes rest = bytes_of(name); rest.left > 0;)
        hash = (hash ^ take_lower(&rest)) * 0x100000001b3ULL;
    return hash ^ hash >> 32;
}

/* -1 unless exactly one child is alike. */
static ptrdiff_t find_only(const needle__field *parent, needle__bytes name)
{
    ptrdiff_t found = -1;
    for (size_t i = 0; i < parent->child_count; i++) {
        if (!is_alike(name, parent->children[i].name))
            continue;
        if (found >= 0)
            return -1;
        found = (ptrdiff_t)i;
    }
    return found;
}

ptrdiff_t needle__name_find_sized(const needle__field *parent, const char *name, size_t size)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        const char *own = parent->children[i].name;
        if ((size == 0 || own[0] == name[0]) && strncmp(own, name, size) == 0 && own[size] == '\0')
            return (ptrdiff_t)i;
    }
    return find_only(parent, (needle__bytes){(const uint8_t *)name, size});
}

ptrdiff_t needle__name_counterpart(const needle__field *parent, const needle__field *other, size_t i)
{
    const char *name = other->children[i].name;
    if (i < parent->child_count && strcmp(parent->children[i].name, name) == 0) /* nearly always */
        return (ptrdiff_t)i;
    ptrdiff_t found = needle__name_find(parent, name);
    if (found < 0 || strcmp(parent->children[found].name, name) == 0)
        return found;
    return find_only(other, bytes_of(name)) >= 0 ? found : -1;
}

static needle_status find_twins(const needle__field *parent, bool *out, needle_error *err)
{
    size_t size = 2 * parent->child_count;
    const char **slots = needle__calloc(size, sizeof *slots);
    if (!slots)
        return needle__no_memory(err);
    for (size_t i = 0; !*out && i < parent->child_count; i++) {
        const char *name = parent->children[i].name;
        size_t at = needle__name_hash(name) % size;
        while (slots[at] && !needle__name_alike(slots[at], name))
            at = (at + 1) % size;
        *out = slots[at] != NULL;
        slots[at] = name;
    }
    free((void *)slots);
    return NEEDLE_OK;
}

needle_status needle__name_has_twins(const needle__field *field, bool *out, needle_error *err)
{
    *out = false;
    if (field->child_count > 1)
        NEEDLE__TRY(find_twins(field, out, err));
    for (size_t i = 0; !*out && i < field->child_count; i++)
        NEEDLE__TRY(needle__name_has_twins(&field->children[i], out, err));
    return NEEDLE_OK;
}
